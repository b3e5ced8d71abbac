"""Recall on LoCoMo and on plain notes through the HTTP API, with each call's time, beside plain searches and Mem0.

python -m loadtests.recall locomo.json [--mem0-python /path/to/venv/bin/python]
"""

import argparse
import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median

from loadtests.baselines import plain_rankings
from loadtests.client import Client
from loadtests.locomo import Conversation, Question, read_conversations
from loadtests.notes import read_notes
from loadtests.server import scratch_server
from loadtests.timing import Timings
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.settings import load_settings

TOP_K = 10
OURS, THEIRS = "Retentive, over HTTP", "Mem0, in process"


@dataclass
class Run:
    adds: Timings = field(default_factory=Timings)
    searches: Timings = field(default_factory=Timings)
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
        if self.adds.client_ms:
            print(f"    add     {self.adds}\n    search  {self.searches}")


def run_retentive(client: Client, conversation: Conversation, run: Run) -> None:
    for turn in conversation.turns:
        run.adds.time(client.ingest, **turn)
    answers = [
        run.searches.time(client.query, query=question.text, user_id=conversation.user_id, top_k=TOP_K)
        for question in conversation.questions
    ]
    run.score(conversation, [[result["metadata"]["turn"] for result in answer["results"]] for answer in answers])


def run_mem0(python: Path, conversation: Conversation, run: Run) -> None:
    """Each conversation gets an empty store, which is Mem0's quickest case."""
    questions = [question.text for question in conversation.questions]
    job = {"model": load_settings().model, "turns": conversation.turns, "questions": questions, "top_k": TOP_K}
    peer = subprocess.run(
        [python, "-P", Path(__file__).with_name("mem0_peer.py")], input=json.dumps(job), capture_output=True, text=True
    )
    if peer.returncode:
        raise RuntimeError(peer.stderr)
    result = json.loads(peer.stdout.splitlines()[-1])
    run.adds.client_ms += result["add_ms"]
    run.searches.client_ms += result["search_ms"]
    run.score(conversation, result["found"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--mem0-python", type=Path, help="a Python with mem0ai and sentence-transformers")
    arguments = parser.parse_args()
    encoder = TextEncoder(prepare_model(load_settings()), bulk=True)
    with scratch_server() as server:
        server.start()
        key = server.new_key("benchmark")
        for title, conversations in (("LoCoMo", read_conversations(arguments.data)), ("Notes", [read_notes()])):
            runs: defaultdict[str, Run] = defaultdict(Run)
            # In turns, so that a slow spell on the machine hits both.
            for conversation in conversations:
                run_retentive(Client(server.url, key), conversation, runs[OURS])
                if arguments.mem0_python:
                    run_mem0(arguments.mem0_python, conversation, runs[THEIRS])
                for name, found in plain_rankings(conversation, encoder).items():
                    runs[name].score(conversation, found)
            print(f"{title}: {len(runs[OURS].answers)} questions")
            for name, run in runs.items():
                run.report(name)
            if arguments.mem0_python:
                add = median(runs[THEIRS].adds.client_ms) / median(runs[OURS].adds.client_ms)
                search = median(runs[THEIRS].searches.client_ms) / median(runs[OURS].searches.client_ms)
                print(f"  Retentive adds {add:.2f} and searches {search:.2f} times as fast as Mem0", flush=True)


if __name__ == "__main__":
    main()
