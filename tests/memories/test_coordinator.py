import asyncio

import pytest

from serve_app.errors import Unavailable
from serve_app.memories import coordinator
from tests.support.cluster import Api, Cluster, eventually


def across_shards(cluster: Cluster, text: str) -> list[dict[str, str]]:
    return [{"text": text, "user_id": cluster.user_on(shard)} for shard in cluster.shards]


async def texts_of(api: Api, memories: list[dict[str, str]]) -> list[list[str]]:
    return [await api.texts(memory["user_id"]) for memory in memories]


@pytest.mark.parametrize("commits", [False, True])
async def test_shards_follow_postgres_when_the_outcome_is_unknown(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch, commits: bool
) -> None:
    commit = cluster.metadata.commit

    async def lose_the_answer(changes: list) -> None:
        if commits:
            await commit(changes)
        raise Unavailable("lost")

    memories = across_shards(cluster, "together")
    monkeypatch.setattr(cluster.metadata, "commit", lose_the_answer)

    assert (await api.post("ingest/batch", memories=memories)).status_code == 503
    assert await texts_of(api, memories) == [["together"] * commits] * 2


async def test_a_database_refusal_on_one_shard_stores_nothing_on_the_other(api: Api, cluster: Cluster) -> None:
    memories = across_shards(cluster, "together")
    cluster.sql("ALTER TABLE memories ADD CHECK (run_id IS NULL)")

    response = await api.post("ingest/batch", memories=[memories[0], {**memories[1], "run_id": "refused"}])
    assert response.status_code == 503
    assert await texts_of(api, memories) == [[], []]
    assert [cluster.count(table) for table in ("memories", "history", "events")] == [0, 0, 0]


async def test_a_write_finishes_after_its_client_has_left(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    commit, reached, client_left = cluster.metadata.commit, asyncio.Event(), asyncio.Event()

    async def commit_later(changes: list) -> None:
        reached.set()
        await client_left.wait()
        await commit(changes)

    monkeypatch.setattr(cluster.metadata, "commit", commit_later)
    memories = across_shards(cluster, "shielded")
    request = asyncio.create_task(api.batch(memories))
    await reached.wait()
    request.cancel()
    await asyncio.sleep(0)
    client_left.set()

    async def stored() -> bool:
        return await texts_of(api, memories) == [["shielded"]] * 2

    await eventually(stored)


async def test_batches_in_opposite_orders_do_not_deadlock(api: Api, cluster: Cluster) -> None:
    other_ingress = await cluster.api("acme")
    batches = [[{"text": f"batch {n}", "user_id": user} for user in range(8)][:: 1 if n % 2 else -1] for n in range(12)]

    async with asyncio.timeout(25):
        await asyncio.gather(*((api if n % 3 else other_ingress).batch(batch) for n, batch in enumerate(batches)))
    assert cluster.count("memories") == 12 * 8


async def test_a_commit_that_is_never_answered_lets_go_of_its_banks(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    memories = across_shards(cluster, "together")
    monkeypatch.setattr(coordinator, "COMMIT_TIMEOUT_S", 0.1)
    monkeypatch.setattr(cluster.metadata, "commit", lambda _: asyncio.Event().wait())

    assert (await api.post("ingest/batch", memories=memories)).status_code == 503
    await api.ingest("alone", memories[0]["user_id"])
    assert await texts_of(api, memories) == [["alone"], []]
