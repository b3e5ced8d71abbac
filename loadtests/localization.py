"""How often bug localisation puts the fixed file first, and in the top five, beside BM25.

    python -m loadtests.localization dev.jsonl clones/ [--no-vectors] [--signals signals.jsonl]

Every file of each report's commit is indexed, through a server of its own unless `--url` names one on loopback.
"""

import argparse
import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np

from loadtests.baselines import bm25_scores
from loadtests.client import Client
from loadtests.code_index import CodeIndex
from loadtests.server import scratch_server
from loadtests.swebench import BugReport, Clone, read_reports
from serve_app.code.service import MAX_TOP_K
from serve_app.outlining.features import WORD, terms_in
from serve_app.outlining.languages import is_source
from serve_app.settings import Settings

FIXES_PER_REPORT = 8


def rank_of(paths: list[str], fixed: list[str]) -> int:
    return next((rank for rank, path in enumerate(paths, 1) if path in fixed), MAX_TOP_K + 1)


def hit_rates(ranks: list[int]) -> str:
    return "  ".join(f"top {top}: {100 * np.mean(np.array(ranks) <= top):.1f}%" for top in (1, 5, 10))


@lru_cache(8192)
def _counted(path: str, text: str) -> Counter:
    return Counter(terms_in(f"{path}\n{text}"))


def bm25_rank(texts: dict[str, str], report: BugReport) -> int:
    """Over whole files. It is given only the source files, so that tests and documents do not distract it."""
    paths = list(filter(is_source, texts))
    words = Counter(WORD.findall(report.problem_statement))
    scores = list(words.values()) @ bm25_scores([_counted(path, texts[path]) for path in paths], list(words))
    return rank_of([paths[place] for place in np.argsort(-scores)], report.files)


def localized(index: CodeIndex, report: BugReport) -> dict:
    description = report.problem_statement[: Settings().max_query_chars]
    results = index.call("localize", bug_description=description, top_k=MAX_TOP_K, explain=True)["results"]
    rank = rank_of([result["path"] for result in results], report.files)
    return {"id": report.instance_id, "repo": report.repo, "rank": rank, "signals": [r["signals"] for r in results]}


@contextmanager
def connected(url: str | None) -> Iterator[Client]:
    if url:
        if urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
            raise SystemExit("--url must be on loopback.")
        yield Client(url, os.environ["BLINK_API_KEY"])
        return
    with scratch_server() as server:
        server.start()
        yield server.client()


def evaluate(client: Client, options: argparse.Namespace) -> list[dict]:
    saved = options.signals.read_text().splitlines() if options.signals and options.signals.exists() else []
    rows = {row["id"]: row for row in map(json.loads, saved)}
    reports = read_reports(options.reports)
    for report in (each for each in reports if each.instance_id not in rows):
        clone, index = Clone(options.clones, report.repo), CodeIndex(client, report.repo)
        texts = clone.texts(clone.blobs(report.base_commit))
        index.refresh(texts)
        baseline = bm25_rank(texts, report)
        if not options.no_vectors:
            index.wait_for_vectors()
        found = [row := localized(index, report) | {"bm25_rank": baseline}]
        if options.signals:
            fixes = (
                fix for fix in clone.earlier_fixes(report) if fix.instance_id not in rows and fix.files[0] in texts
            )
            found += [localized(index, fix) for fix in islice(fixes, FIXES_PER_REPORT)]
            with options.signals.open("a") as file:
                file.writelines(json.dumps(each) + "\n" for each in found)
        rows |= {each["id"]: each for each in found}
        print(f"{report.instance_id:32} ours {row['rank']:3}  BM25 {baseline:3}", flush=True)
    return [rows[report.instance_id] for report in reports]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reports", type=Path, help="JSON lines, each with repo, base_commit, problem_statement, files")
    parser.add_argument("clones", type=Path, help="a folder with a clone of each repository, as name or owner/name")
    parser.add_argument("--no-vectors", action="store_true", help="ask at once, while the vectors are being made")
    parser.add_argument("--signals", type=Path, help="keep what fit_localization needs here, and resume from it")
    parser.add_argument("--url", help="a running server, with its key in BLINK_API_KEY")
    options = parser.parse_args()
    with connected(options.url) as client:
        rows = evaluate(client, options)
    print(f"{len(rows)} reports")
    for method, field in (("BM25", "bm25_rank"), ("Retentive", "rank")):
        print(f"{method:10} {hit_rates([row[field] for row in rows])}")


if __name__ == "__main__":
    main()
