"""Recall@10 on LoCoMo through the HTTP API, with the time of each add and search; beside Mem0 if asked.

python -m loadtests.recall locomo.json [--mem0-python /path/to/venv/bin/python]
"""

import argparse
import json
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean, median

from loadtests.client import Client
from loadtests.locomo import Conversation, read_conversations
from loadtests.server import scratch_server
from loadtests.timing import Timings
from serve_app.settings import load_settings

TOP_K = 10


@dataclass
class Run:
    adds: Timings = field(default_factory=Timings)
    searches: Timings = field(default_factory=Timings)
    recalls: dict[int, list[float]] = field(default_factory=dict)

    def score(self, conversation: Conversation, found: list[list[str]]) -> None:
        for question, turns in zip(conversation.questions, found, strict=True):
            share = len(question.evidence.intersection(turns)) / len(question.evidence)
            self.recalls.setdefault(question.category, []).append(100 * share)

    def report(self, name: str) -> None:
        everything = [recall for recalls in self.recalls.values() for recall in recalls]
        by_category = ", ".join(
            f"{category}: {mean(recalls):.1f}" for category, recalls in sorted(self.recalls.items())
        )
        print(f"{name}\n  Recall@{TOP_K} {mean(everything):.1f} on {len(everything)} questions ({by_category})")
        print(f"  add     {self.adds}\n  search  {self.searches}")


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
    ours, theirs = Run(), Run()
    with scratch_server() as server:
        server.start()
        key = server.new_key("benchmark")
        # In turns, so that a slow spell on the machine hits both.
        for conversation in read_conversations(arguments.data):
            run_retentive(Client(server.url, key), conversation, ours)
            if arguments.mem0_python:
                run_mem0(arguments.mem0_python, conversation, theirs)
    ours.report("Retentive, over HTTP")
    if arguments.mem0_python:
        theirs.report("Mem0, in process")
        add = median(theirs.adds.client_ms) / median(ours.adds.client_ms)
        search = median(theirs.searches.client_ms) / median(ours.searches.client_ms)
        print(f"Retentive adds {add:.2f} and searches {search:.2f} times as fast")


if __name__ == "__main__":
    main()
