"""A mixed workload: mostly queries, with ingests, batches and forgets. Each simulated user has a bank.

RETENTIVE_API_KEY=... locust -f loadtests/locustfile.py --headless -u 32 -r 8 -t 60s -H http://127.0.0.1:8420
"""

import os
import random
from itertools import islice

from locust import FastHttpUser, task

from loadtests.texts import questions, statements


class Agent(FastHttpUser):
    def on_start(self) -> None:
        seed = random.randrange(2**40)
        self.user_id = f"locust-{seed}"
        self.texts, self.questions = statements(seed), questions(seed)
        self.stored: list[str] = []
        self.headers = {"Authorization": f"Bearer {os.environ['RETENTIVE_API_KEY']}"}
        self.ingest_batch()

    def on_stop(self) -> None:
        self.forget_where("user_id", self.user_id)

    @task(60)
    def query(self) -> None:
        self.post("query", {"query": next(self.questions), "user_id": self.user_id})

    @task(15)
    def filtered_query(self) -> None:
        body = {"query": next(self.questions), "user_id": self.user_id, "filters": {"team": random.randrange(4)}}
        self.post("query", body, name="query, filtered")

    @task(20)
    def ingest(self) -> None:
        response = self.post("ingest", self.memory(next(self.texts)))
        if response.status_code == 200:
            self.stored.append(response.json()["id"])

    @task(1)
    def ingest_batch(self) -> None:
        self.post("ingest/batch", {"memories": [self.memory(text) for text in islice(self.texts, 20)]})

    @task(4)
    def forget(self) -> None:
        if self.stored:
            self.forget_where("memory_id", self.stored.pop())

    def memory(self, text: str) -> dict:
        return {"text": text, "user_id": self.user_id, "metadata": {"team": random.randrange(4)}}

    def post(self, route: str, body: dict, name: str | None = None):
        return self.client.post(f"/v1/blink/{route}", json=body, headers=self.headers, name=name or route)

    def forget_where(self, parameter: str, value: str) -> None:
        self.client.delete(f"/v1/blink/forget?{parameter}={value}", headers=self.headers, name=f"forget by {parameter}")
