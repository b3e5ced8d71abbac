"""Recall on LoCoMo and on plain notes through the HTTP API, beside plain searches and Mem0."""

import argparse
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean

from loadtests.baselines import plain_rankings
from loadtests.benchmark.rows import TOP_K, Narrowing, Row
from loadtests.benchmark.systems import MEM0, PEERS
from loadtests.benchmark.worker import CHECKOUT, Worker, worker
from loadtests.client import Client
from loadtests.locomo import Conversation, Question, read_conversations
from loadtests.notes import read_notes
from loadtests.server import scratch_server
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.settings import load_settings

OURS = "Retentive, over HTTP"


@dataclass
class Run:
    answers: list[tuple[Question, list[str]]] = field(default_factory=list)

    def score(self, conversation: Conversation, found: list[list[str]]) -> None:
        self.answers += zip(conversation.questions, found, strict=True)

    def recall(self, top_k: int, category: int | None = None) -> float:
        asked = [(question, turns) for question, turns in self.answers if category in (None, question.category)]
        return mean(100 * len(each.evidence.intersection(turns[:top_k])) / len(each.evidence) for each, turns in asked)

    def report(self, name: str) -> None:
        print(f"  {name}: " + ", ".join(f"Recall@{top_k} {self.recall(top_k):.1f}" for top_k in (1, 5, TOP_K)))
        categories = sorted({question.category for question, _ in self.answers})
        if len(categories) > 1:
            parts = (f"{each}: {self.recall(5, each):.1f} / {self.recall(TOP_K, each):.1f}" for each in categories)
            print(f"    by category, @5 / @{TOP_K}  {',  '.join(parts)}")


def by_retentive(client: Client, conversation: Conversation) -> list[list[str]]:
    for turn in conversation.turns:
        client.ingest(**turn)
    answers = [
        client.query(query=question.text, user_id=conversation.user_id, top_k=TOP_K)
        for question in conversation.questions
    ]
    return [[result["metadata"]["turn"] for result in answer["results"]] for answer in answers]


def by_mem0(mem0: Worker, conversation: Conversation) -> list[list[str]]:
    turns = conversation.turns
    mem0.call("empty")
    for number, turn in enumerate(turns):
        mem0.call("add", Row(number, turn["text"]))
    answers = [mem0.call("query", question.text, Narrowing()).answer for question in conversation.questions]
    return [[turns[number]["metadata"]["turn"] for number in answer["found"]] for answer in answers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--mem0", action="store_true", help="also Mem0's library, which scripts/setup-peers installs")
    arguments = parser.parse_args()
    encoder = TextEncoder(prepare_model(load_settings()), bulk=True)
    with scratch_server() as server, ExitStack() as stack:
        server.start()
        key, peer = server.new_key("benchmark"), f"loadtests.benchmark.peers.{PEERS[MEM0]}"
        mem0 = arguments.mem0 and stack.enter_context(worker(CHECKOUT / ".venv-peers", peer, server.folder / "mem0"))
        for title, conversations in (("LoCoMo", read_conversations(arguments.data)), ("Notes", [read_notes()])):
            runs: defaultdict[str, Run] = defaultdict(Run)
            for conversation in conversations:
                runs[OURS].score(conversation, by_retentive(Client(server.url, key), conversation))
                if mem0:
                    runs[MEM0].score(conversation, by_mem0(mem0, conversation))
                for name, found in plain_rankings(conversation, encoder).items():
                    runs[name].score(conversation, found)
            print(f"{title}: {len(runs[OURS].answers)} questions")
            for name, run in runs.items():
                run.report(name)


if __name__ == "__main__":
    main()
