"""Kills a server in the middle of writing, then looks for lost, doubled, half-written and revived memories.

python -m loadtests.crash [--rounds 5]
"""

import argparse
import http.client
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from loadtests.client import Client, HttpError
from loadtests.server import LocalServer, scratch_server

WRITERS = 4
MAX_WRITES_EACH = 2000
MAX_WAIT_S = 60

Note = tuple[str, str]
"""A user, and a tag that is unique to one memory."""


@dataclass
class Journal:
    """What clients were told. A note with a request in flight at the crash is in neither set."""

    kept: set[Note] = field(default_factory=set)
    forgotten: set[Note] = field(default_factory=set)
    unanswered: list[list[Note]] = field(default_factory=list)


def write_until(stop: threading.Event, client: Client, journal: Journal, seed: int) -> None:
    chance, mine = random.Random(seed), {}
    for step in range(MAX_WRITES_EACH):
        if stop.is_set():
            return
        forgetting = mine and chance.random() < 0.3
        users = chance.sample(range(12), chance.choice((1, 1, 4)))
        notes = [chance.choice(list(mine))] if forgetting else [(f"u{user}", f"t{seed}x{step}") for user in users]
        try:
            if forgetting:
                journal.kept.discard(notes[0])
                client.forget(memory_id=mine.pop(notes[0]))
                journal.forgotten.add(notes[0])
            else:
                bodies = [{"user_id": user, "text": f"Note {tag}", "metadata": {"tag": tag}} for user, tag in notes]
                results = client.ingest_batch(bodies)["results"] if len(bodies) > 1 else [client.ingest(**bodies[0])]
                mine.update(zip(notes, (result["id"] for result in results), strict=True))
                journal.kept.update(notes)
        except (OSError, http.client.HTTPException, HttpError) as error:
            if isinstance(error, HttpError) and error.status < 500:
                raise
            journal.unanswered.append(notes)
            time.sleep(0.05)


def write_through_fault(server: LocalServer, key: str, journal: Journal, seed: int, fault: Callable[[], None]) -> None:
    stop, enough = threading.Event(), len(journal.kept) + random.Random(seed).randint(100, 200)
    with ThreadPoolExecutor(WRITERS) as pool:
        seeds = range(seed * WRITERS, (seed + 1) * WRITERS)
        writers = [pool.submit(write_until, stop, Client(server.url, key), journal, own) for own in seeds]
        try:
            deadline = time.monotonic() + MAX_WAIT_S
            while len(journal.kept) < enough and time.monotonic() < deadline:
                time.sleep(0.01)
            fault()
        finally:
            stop.set()
        for writer in writers:
            writer.result()


def faults_in(client: Client, journal: Journal) -> list[str]:
    notes = sorted(journal.kept | journal.forgotten | {note for group in journal.unanswered for note in group})
    found: Counter[Note] = Counter()
    for user in {user for user, _ in notes}:
        tags = [tag for owner, tag in notes if owner == user]
        for start in range(0, len(tags), 40):
            answer = client.query(
                query="Note", user_id=user, top_k=100, filters={"tag": {"in": tags[start : start + 40]}}
            )
            found.update((user, result["metadata"]["tag"]) for result in answer["results"])
    return [
        *(f"lost: {note}" for note in journal.kept if not found[note]),
        *(f"doubled: {note}" for note in found if found[note] > 1),
        *(f"revived: {note}" for note in journal.forgotten if found[note]),
        *(f"half written: {group}" for group in journal.unanswered if len({found[note] for note in group}) > 1),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    journal = Journal()
    with scratch_server(RETENTIVE_SHARDS="2", RETENTIVE_INGRESS_REPLICAS="2") as server:
        server.start()
        key = server.new_key("crash")
        for seed in range(parser.parse_args().rounds):
            write_through_fault(server, key, journal, seed, server.kill)
            server.start()
            if faults := faults_in(Client(server.url, key), journal):
                raise SystemExit("\n".join(faults))
            print(f"Round {seed + 1}: {len(journal.kept)} kept and {len(journal.forgotten)} forgotten, as acknowledged")


if __name__ == "__main__":
    main()
