"""Fits the ranking's weights on LoCoMo, and shows what each group of signals adds. No server is needed.

python -m loadtests.fit_ranking locomo.json
"""

import argparse
import asyncio
import json
import re
from collections.abc import Callable
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from loadtests.locomo import Conversation, read_conversations
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.filters.grammar import View
from serve_app.ranking.queries import read_query
from serve_app.ranking.weights import MATCHES, SIGNALS, WEIGHTS
from serve_app.records.memory import Memory
from serve_app.search.cpu_vectors import CpuVectors
from serve_app.search.index import SearchIndex
from serve_app.search.pool import Pool, Question
from serve_app.settings import load_settings

TOP_K = 10
RIDGE = 3e-5
PULL = 0.004
RIVALS = 40
SET_BY_HAND = ("exact", "verbatim", "keywords of the assistant's turns", "keywords in other scripts", "feedback")
"""LoCoMo has nothing that would move these."""
LEAST = {"meaning": 4.0, "keywords": 1.0, "words": 2.0}
"""A memory's own words must outweigh its neighbours', and keywords must count whatever the model."""
GROUPS = {
    "meaning and keywords": "^(meaning|keywords)$",
    "the turns nearby, the question answered, the session": "^(meaning|keywords) (nearby|of)",
    "the speaker named": "(another|second) speaker",
    "the date named": "on the|the date",
    "the kind of answer asked for": "if asked",
    "the form of the turn": "^turn",
    "word by word": "^words",
}
"""Each with a pattern for the names of its signals."""


class Shortlists(NamedTuple):
    """For each of a conversation's questions, padded to one length."""

    signals: np.ndarray
    padding: np.ndarray
    evidence: np.ndarray
    """Each row's share of the question's evidence."""
    memories: np.ndarray


def indexed(conversation: Conversation, encoder: TextEncoder) -> SearchIndex:
    index = SearchIndex(conversation.user_id, CpuVectors(encoder.model.manifest.dimension))
    encoded = encoder.documents([turn["text"] for turn in conversation.turns])
    for number, (turn, passages) in enumerate(zip(conversation.turns, encoded, strict=True), 1):
        created_us = int(datetime.fromisoformat(turn["timestamp"]).astimezone(UTC).timestamp() * 1e6)
        fields = turn["text"], "memory", json.dumps(turn["metadata"]), None, None, turn["run_id"]
        index.add([(Memory(turn["metadata"]["turn"], *fields, created_us, number, number), passages)])
    return index


async def shortlists_of(conversation: Conversation, index: SearchIndex, encoder: TextEncoder) -> Shortlists:
    queries = [read_query(question.text, date.today(), index.threads.names) for question in conversation.questions]
    encoded = encoder.queries([query.meaning for query in queries])
    rankings = await Pool([index]).rank(
        [Question(*pair, View(), TOP_K) for pair in zip(queries, encoded, strict=True)], None
    )
    shape = len(rankings), max(len(ranked.rows) for ranked in rankings)
    lists = Shortlists(np.zeros((*shape, len(SIGNALS))), np.full(shape, -1e4), np.zeros(shape), np.zeros(shape, object))
    for number, (question, ranked) in enumerate(zip(conversation.questions, rankings, strict=True)):
        ids, filled = [index.passage_at(row)[0].id for row in ranked.rows], np.s_[number, : len(ranked.rows)]
        lists.signals[filled], lists.padding[filled], lists.memories[filled] = ranked.signals, 0, ids
        lists.evidence[filled] = [(id_ in question.evidence) / len(question.evidence) for id_ in ids]
    return lists


def fit(data: list[Shortlists], used: list[str]) -> np.ndarray:
    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        total, gradient, count = 0.0, np.zeros(len(weights)), sum(len(each.signals) for each in data)
        for signals, padding, evidence, _ in data:
            logs = log_softmax(signals @ weights + padding, axis=1)
            total -= (evidence * logs).sum()
            gradient += np.tensordot(np.exp(logs) * evidence.sum(axis=1, keepdims=True) - evidence, signals)
        return total / count + RIDGE * weights @ weights, gradient / count + 2 * RIDGE * weights

    def bounds(name: str, now: float) -> tuple[float | None, float | None]:
        if name in SET_BY_HAND or name not in used:
            return (now, now) if name in SET_BY_HAND else (0, 0)
        return (LEAST.get(name, 0) if name in MATCHES else None, None)

    limits = list(map(bounds, SIGNALS, WEIGHTS.tolist()))
    solve = partial(minimize, jac=True, method="L-BFGS-B", bounds=limits, options={"ftol": 1e-6})
    rough = solve(loss, np.zeros(len(SIGNALS))).x
    return solve(recall_loss(data, rough), rough).x


def recall_loss(data: list[Shortlists], rough: np.ndarray) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """A softmax cares most for first place. This is a smooth Recall@10, with a pull back to the softmax's weights."""
    leads, shares = [], []
    for signals, padding, evidence, _ in data:
        rivals = np.argsort(-np.where(evidence > 0, -1e9, signals @ rough + padding), axis=1)[:, :RIVALS]
        questions, rows = evidence.nonzero()
        leads.append(signals[questions, rows, None] - np.take_along_axis(signals, rivals[..., None], axis=1)[questions])
        shares.append(evidence[questions, rows])
    lead, share = np.concatenate(leads), np.concatenate(shares) / sum(len(each.signals) for each in data)
    pull = PULL * lead.var(axis=(0, 1))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        beaten = expit(-1.5 * lead @ weights)
        found = expit((TOP_K - 1 - beaten.sum(axis=1)) / 3)
        slopes = (share * found * (1 - found) / 3)[:, None] * -1.5 * beaten * (1 - beaten)
        return pull @ (weights - rough) ** 2 - share @ found, 2 * pull * (weights - rough) + np.tensordot(slopes, lead)

    return loss


def recalls(lists: Shortlists, weights: np.ndarray) -> list[float]:
    orders = np.argsort(-(lists.signals @ weights + lists.padding), axis=1)
    shares = (
        dict(zip(ids[order], share[order], strict=True))
        for order, ids, share in zip(orders, lists.memories, lists.evidence, strict=True)
    )
    return [100 * sum(list(by_memory.values())[:TOP_K]) for by_memory in shares]


def left_out(data: list[Shortlists], used: list[str]) -> list[list[float]]:
    return [recalls(lists, fit([other for other in data if other is not lists], used)) for lists in data]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    conversations = read_conversations(parser.parse_args().data)
    encoder = TextEncoder(prepare_model(load_settings()), bulk=True)
    data = [asyncio.run(shortlists_of(each, indexed(each, encoder), encoder)) for each in conversations]

    print(f"Recall@{TOP_K}, each conversation with weights fitted on the others")
    used: list[str] = []
    for group, pattern in GROUPS.items():
        used += [name for name in SIGNALS if re.search(pattern, name)]
        held = left_out(data, used)
        print(f"  + {group:<56}{np.concatenate(held).mean():.1f}", flush=True)
    for conversation, each in zip(conversations, held, strict=True):
        print(f"  {conversation.user_id}: {np.mean(each):.1f}")
    weights = fit(data, SIGNALS)
    for name, each in (("the present weights", WEIGHTS), ("weights fitted on all", weights)):
        print(f"With {name}: {np.mean([recall for lists in data for recall in recalls(lists, each)]):.1f}")
    print(json.dumps(dict(zip(SIGNALS, weights.round(1).tolist(), strict=True)), indent=4))


if __name__ == "__main__":
    main()
