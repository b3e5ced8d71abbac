"""Times indexing and localisation on one report's repository, and another tenant's queries meanwhile.

python -m loadtests.code_timing dev.jsonl clones/ sympy__sympy-24213
"""

import argparse
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from loadtests.client import Client
from loadtests.code_index import CodeIndex
from loadtests.server import scratch_server
from loadtests.swebench import Clone, read_reports
from loadtests.timing import Timings

QUERY_INTERVAL_S = 0.05


@contextmanager
def timed(step: str, neighbour: Client) -> Iterator[None]:
    done, queries = Event(), Timings()

    def ask() -> None:
        while True:
            queries.time(neighbour.query, query="Where do I live?", user_id="ana")
            if done.wait(QUERY_INTERVAL_S):
                return

    with ThreadPoolExecutor(1) as thread:
        asking, started = thread.submit(ask), time.perf_counter()
        try:
            yield
        finally:
            took_s = time.perf_counter() - started
            done.set()
        asking.result()
    print(f"{step}: {took_s:.2f} s. Another tenant's queries: {queries}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reports", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("instance_id")
    parser.add_argument("--vectors", action="store_true", help="wait for all the vectors before the warm timings")
    options = parser.parse_args()
    reports = read_reports(options.reports)
    [report] = [each for each in reports if each.instance_id == options.instance_id]
    clone = Clone(options.clones, report.repo)
    texts = clone.texts(clone.blobs(report.base_commit))
    print(f"{len(texts):,} files, {sum(map(len, texts.values())) / 1e6:.1f} million characters")

    with scratch_server() as server:
        server.start()
        index, neighbour = CodeIndex(server.client(), report.repo), server.client("neighbour")
        neighbour.ingest(text="I moved to Berlin in May.", user_id="ana")
        with timed("Idle", neighbour):
            time.sleep(3)
        with timed("From starting to index to the first localisation", neighbour):
            index.refresh(texts)
            index.call("localize", bug_description=report.problem_statement)
        print(f"{index.listing()['pending_vectors']:,} vectors to make")
        if options.vectors:
            with timed("Making them", neighbour):
                index.wait_for_vectors()
        localizing, searching = Timings(), Timings()
        with timed("Warm questions", neighbour):
            for text in [each.problem_statement for each in reports if each.repo == report.repo] * 3:
                localizing.time(index.call, "localize", bug_description=text)
                searching.time(index.call, "search", query=text.partition("\n")[0])
        print(f"Localisation: {localizing}\nSearch: {searching}")
        with timed("Listing, hashing and indexing after one edit", neighbour):
            index.refresh(texts | {report.files[0]: texts[report.files[0]] + "\n\ndef added():\n    pass\n"})
        server.stop()
        server.start()
        with timed("First localisation after a restart", Client(server.url, server.new_key("neighbour"))):
            CodeIndex(server.client(), report.repo).call("localize", bug_description=report.problem_statement)


if __name__ == "__main__":
    main()
