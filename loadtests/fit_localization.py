"""Fits the weights in `serve_app/code/localizer.py`, and says how they do on a repository that they have not seen.

    python -m loadtests.fit_localization signals.jsonl

The file comes from `loadtests.localization --signals`. Besides the reports it has the messages of earlier fixes,
which are less like reports but far more numerous, and steady the fit.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from loadtests.localization import hit_rates
from serve_app.code.localizer import WEIGHTS
from serve_app.code.service import MAX_TOP_K

FIX_WEIGHT = 0.25
RIDGE = 0.1


class Sample:
    def __init__(self, rows: list[dict]) -> None:
        self.signals = np.zeros((len(rows), MAX_TOP_K, len(WEIGHTS)))
        self.priors = np.full((len(rows), MAX_TOP_K), -np.inf)
        for number, row in enumerate(rows):
            for place, parts in enumerate(row["signals"]):
                self.signals[number, place] = [parts[name] / weight for name, weight in WEIGHTS.items()]
                self.priors[number, place] = parts["prior"]
        self.found = np.array([row["rank"] <= MAX_TOP_K for row in rows])
        self.fixed = np.arange(len(rows)), np.array([row["rank"] - 1 for row in rows]) * self.found
        self.repos = np.array([row["repo"] for row in rows])
        self.is_report = np.array(["bm25_rank" in row for row in rows])

    def fit(self, used: np.ndarray) -> np.ndarray:
        shares = used * self.found * np.where(self.is_report, 1, FIX_WEIGHT)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            strengths = self.signals @ weights + self.priors
            expected = np.einsum("qf,qfs->qs", softmax(strengths, axis=1), self.signals)
            value = shares @ (logsumexp(strengths, axis=1) - strengths[self.fixed]) + RIDGE * ((weights - 1) ** 2).sum()
            return value, shares @ (expected - self.signals[self.fixed]) + 2 * RIDGE * (weights - 1)

        return minimize(loss, np.ones(len(WEIGHTS)), jac=True).x.round(1)

    def ranks(self, weights: np.ndarray) -> np.ndarray:
        strengths = self.signals @ weights + self.priors
        return np.where(self.found, (strengths >= strengths[self.fixed][:, None]).sum(axis=1), MAX_TOP_K + 1)


def main() -> None:
    sample = Sample(list(map(json.loads, Path(sys.argv[1]).read_text().splitlines())))
    weights = sample.fit(np.ones_like(sample.found))
    fitted, held_out = sample.ranks(weights), np.zeros(len(sample.repos))
    for repo in set(sample.repos):
        own = sample.repos == repo
        held_out[own] = sample.ranks(sample.fit(~own))[own]
    print(dict(zip(WEIGHTS, weights.tolist(), strict=True)))
    for name, rows in (("reports", sample.is_report), ("earlier fixes", ~sample.is_report)):
        print(f"{rows.sum()} {name}\n  fitted on all        {hit_rates(fitted[rows])}")
        print(f"  own repository out   {hit_rates(held_out[rows])}")


if __name__ == "__main__":
    main()
