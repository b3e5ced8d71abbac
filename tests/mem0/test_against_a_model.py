"""Seeded runs of adds, updates, batches and deletes, checked after each step against a dictionary."""

import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from tests.support.cluster import Api, Cluster

WORDS = ["tea", "bees", "rain", "chess", "jazz"]
UNKNOWN = "mem_" + "0" * 32


@dataclass
class Stored:
    user_id: str | None
    agent_id: str | None
    memory: str
    metadata: dict
    immutable: bool
    expired: bool
    texts: list[str] = field(default_factory=list)


class Run:
    def __init__(self, api: Api, users: list[str], seed: int) -> None:
        self.api, self.users, self.chance = api, users, random.Random(seed)
        self.model: dict[str, Stored] = {}

    def some_ids(self, most: int) -> list[str]:
        ids = self.chance.sample(list(self.model), min(len(self.model), self.chance.randint(1, most)))
        return ids + [UNKNOWN] * (not ids or self.chance.random() < 0.15)

    async def add(self) -> None:
        pick, user_id = self.chance.choice, self.chance.choice([*self.users, None])
        body = {
            "user_id": user_id,
            "agent_id": pick(["bot", None]) if user_id else "bot",
            "metadata": {"n": pick([0, 1])},
        }
        text, immutable = pick(WORDS), self.chance.random() < 0.1
        memory_id = await self.api.add(None, text=text, infer=False, immutable=immutable, **body)
        stored = self.model.setdefault(
            memory_id, Stored(**body, memory=text, immutable=False, expired=False, texts=[text])
        )
        assert (stored.memory, stored.metadata, stored.user_id) == (text, body["metadata"], user_id)
        stored.texts += [text] * stored.expired
        stored.immutable, stored.expired = stored.immutable or immutable, False

    async def update(self) -> None:
        edits = [{"text": self.chance.choice(WORDS)}, {"metadata": {"n": 2}}, {"expiration_date": "2001-01-01"}]
        items = [{"memory_id": id_, **self.chance.choice(edits)} for id_ in self.some_ids(4)]
        if len(items) == 1:
            status = await self.api.status("PUT", f"/v1/memories/{items[0]['memory_id']}/", **items[0])
        else:
            status = await self.api.status("PUT", "/v1/batch/", memories=items)
        targets = [self.model.get(item["memory_id"]) for item in items]
        assert status == (404 if None in targets else 400 if any(each.immutable for each in targets) else 200)
        for stored, item in zip(targets, items, strict=True) if status == 200 else ():
            stored.memory, stored.metadata = item.get("text", stored.memory), item.get("metadata", stored.metadata)
            stored.expired |= "expiration_date" in item
            stored.texts.append(stored.memory)

    async def delete(self) -> None:
        ids = self.some_ids(3)
        assert await self.api.status("DELETE", "/v1/batch/", memories=ids) == (404 if UNKNOWN in ids else 200)
        for memory_id in () if UNKNOWN in ids else ids:
            del self.model[memory_id]

    async def delete_all(self) -> None:
        user = self.chance.choice(self.users)
        path, doomed = self.chance.choice(
            [
                (f"/v1/memories/?user_id={user}", lambda stored: stored.user_id == user),
                (f"/v2/entities/user/{user}/", lambda stored: stored.user_id == user),
                ("/v2/entities/agent/bot/", lambda stored: stored.agent_id),
                (
                    "/v1/memories/?user_id=*&metadata={'n': 1}",
                    lambda stored: stored.user_id and stored.metadata["n"] == 1,
                ),
            ]
        )
        kept = {memory_id: stored for memory_id, stored in self.model.items() if not doomed(stored)}
        assert (await self.api.call("DELETE", path))["deleted_count"] == len(self.model) - len(kept)
        self.model = kept

    async def check(self) -> None:
        shown, user = [stored for stored in self.model.values() if not stored.expired], self.chance.choice(self.users)
        assert await self.api.listed() == sorted(stored.memory for stored in shown)
        assert await self.api.texts(user) == sorted(stored.memory for stored in shown if stored.user_id == user)
        assert await self.api.listed(agent_id="bot", filters={"n": {"gt": 0}}) == sorted(
            stored.memory for stored in shown if stored.agent_id and stored.metadata["n"]
        )
        names = [(f"user:{stored.user_id}", f"agent:{stored.agent_id}") for stored in self.model.values()]
        assert await self.api.entities() == Counter(name for pair in names for name in pair if "None" not in name)
        for memory_id in self.chance.sample(list(self.model), min(1, len(self.model))):
            history = await self.api.call("GET", f"/v1/memories/{memory_id}/history/")
            assert [entry["new_memory"] for entry in history if entry["new_memory"]] == self.model[memory_id].texts


@pytest.mark.parametrize("seed", range(3))
async def test_random_writes_leave_what_a_model_says(api: Api, cluster: Cluster, seed: int) -> None:
    run = Run(api, [*map(cluster.user_on, cluster.shards), "ana"], seed)
    for action in run.chance.choices([run.add, run.update, run.delete, run.delete_all], [12, 6, 2, 1], k=90):
        await action()
        await run.check()
    await cluster.restart_shards()
    await run.check()

    assert {memory["id"]: memory["metadata"] for memory in await api.exported()} == {
        memory_id: stored.metadata for memory_id, stored in run.model.items()
    }
