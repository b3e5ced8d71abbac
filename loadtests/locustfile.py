"""A mixed workload: mostly queries, with ingests, batches and forgets. Full banks are erased, so the data stays level.

RETENTIVE_API_KEY=... locust -f loadtests/locustfile.py --headless -u 32 -r 8 -t 60s -H http://127.0.0.1:8420
"""

import os
import random
from collections import deque
from itertools import count, islice

from locust import FastHttpUser, events, task

from loadtests.texts import questions, statements

BANKS = 32
MEAN_FULL_BANK = 200
REFUSED = "refused"

_seed = random.randrange(2**40)
_texts, _questions, _user_ids = statements(_seed), questions(_seed), (f"locust-{_seed}-{n}" for n in count())


class Bank:
    def __init__(self) -> None:
        self.user_id = next(_user_ids)
        self.full = random.randrange(2 * MEAN_FULL_BANK)
        self.stored: list[str] = []

    def memory(self, text: str) -> dict:
        return {"text": text, "user_id": self.user_id, "metadata": {"team": random.randrange(4)}}


_banks = [Bank() for _ in range(BANKS)]
_retired: deque[Bank] = deque()


@events.init_command_line_parser.add_listener
def add_options(parser) -> None:
    parser.add_argument("--pause", type=float, default=0, help="Mean seconds between one user's requests.")


class Agent(FastHttpUser):
    def wait_time(self) -> float:
        return random.uniform(0, 2 * self.environment.parsed_options.pause)

    def on_start(self) -> None:
        self.wait()

    @task(60)
    def query(self) -> None:
        self.send("query", "POST", "query", {"query": next(_questions), "user_id": random.choice(_banks).user_id})

    @task(15)
    def filtered_query(self) -> None:
        body = {"query": next(_questions), "user_id": random.choice(_banks).user_id}
        self.send("query, filtered", "POST", "query", body | {"filters": {"team": random.randrange(4)}})

    @task(20)
    def ingest(self) -> None:
        bank = self.bank_with_room()
        if answer := self.send("ingest", "POST", "ingest", bank.memory(next(_texts))):
            bank.stored.append(answer["id"])

    @task(1)
    def ingest_batch(self) -> None:
        bank = self.bank_with_room()
        if answer := self.send("batch", "POST", "ingest/batch", {"memories": [*map(bank.memory, islice(_texts, 20))]}):
            bank.stored += [result["id"] for result in answer["results"]]

    @task(4)
    def forget(self) -> None:
        # Not at once, so that the requests on their way to a bank end first.
        if len(_retired) > BANKS // 4:
            self.send("forget a user", "DELETE", f"forget?user_id={_retired.popleft().user_id}")
        elif stored := random.choice(_banks).stored:
            self.send("forget", "DELETE", f"forget?memory_id={stored.pop()}")

    def bank_with_room(self) -> Bank:
        place = random.randrange(BANKS)
        if len(_banks[place].stored) > _banks[place].full:
            _retired.append(_banks[place])
            _banks[place] = Bank()
        return _banks[place]

    def send(self, name: str, method: str, route: str, body: dict | None = None) -> dict | None:
        options = {"headers": {"Authorization": f"Bearer {os.environ['RETENTIVE_API_KEY']}"}, "catch_response": True}
        with self.client.request(method, f"/v1/blink/{route}", name, json=body, **options) as response:
            if response.status_code == 429 and "Retry-After" in response.headers:
                response.request_meta["name"] = REFUSED
                response.success()
            return response.json() if response.status_code == 200 else None
