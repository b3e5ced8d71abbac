import asyncio
from typing import Any

import pytest

from serve_app.shard.draft import Draft
from serve_app.storage.database import Database
from tests.support.cluster import Api, Cluster

VIEWS = [{}, {"show_expired": True}, {"show_expired": True, "include_merged": True}, {"metadata": {"n": {"gte": 3}}}]


async def pages(api: Api, view: dict[str, Any]) -> list[dict[str, Any]]:
    """By cursor to the end, and then by number."""
    found, url = [], "/v3/memories/?page_size=4"
    while url:
        found.append(await api.call("POST", url, user_id="ana", **view))
        url = found[-1]["next"]
    return found + [
        await api.call("POST", f"/v3/memories/?page_size=4&page={n}", user_id="ana", **view) for n in (2, 9)
    ]


async def test_a_warm_bank_answers_as_postgres_does_without_asking_it(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    rows = [{"text": f"note {n}", "user_id": "ana", "metadata": {"n": n}, "timestamp": n % 3} for n in range(11)]
    ids = await api.batch([*rows, {"text": "I like tea", "user_id": "ana"}, {"text": "I love tea", "user_id": "ana"}])
    await api.add("expired", user_id="ana", expiration_date="2001-01-01")
    elsewhere = await api.ingest("another project's", project_id="other")
    assert (await api.call("POST", "/v1/memories/consolidate/", user_id="ana"))["consolidated_count"] == 1
    await api.forget(memory_id=ids[5], user_id="ana")
    run, statements = Database.run, []

    async def record(database: Database, statement: str, parameters: tuple = ()) -> list:
        statements.extend([statement] * ("memories" in statement.replace("max_memories", "")))
        return await run(database, statement, parameters)

    async def answers() -> list[object]:
        one = await api.call("GET", f"/v1/memories/{ids[0]}/?user_id=ana")
        return [one, *[await pages(api, view) for view in VIEWS]]

    monkeypatch.setattr(Database, "run", record)
    warm = await answers()
    assert statements == []
    assert [each[0]["count"] for each in warm[1:]] == [11, 12, 13, 7]
    assert (await api.call("GET", f"/v1/memories/{elsewhere}/?user_id=ana"))["project_id"] == "other"
    assert await api.status("GET", f"/v1/memories/{ids[5]}/?user_id=ana") == 404
    await cluster.restart_shards()
    unfiltered = await pages(api, VIEWS[2])
    assert (unfiltered, cluster.shards[0].cache.count_banks()) == (warm[3], 0)
    assert await answers() == warm


async def test_a_shard_whose_lease_may_have_lapsed_does_not_answer_from_its_bank(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    user = cluster.user_on(shard := cluster.shards[0])
    memory_id = await api.ingest("deleted by the next owner", user)
    monkeypatch.setattr(shard.leases, "valid_epochs", dict)
    cluster.sql("DELETE FROM memories")

    assert (await api.call("POST", "/v3/memories/", user_id=user))["results"] == []
    assert await api.status("GET", f"/v1/memories/{memory_id}/?user_id={user}") == 404


async def test_a_list_shows_a_commit_that_the_bank_does_not_show_yet(api: Api, monkeypatch: pytest.MonkeyPatch) -> None:
    await api.ingest("first")
    apply, committed, go_on = Draft.apply, asyncio.Event(), asyncio.Event()

    async def apply_later(draft: Draft) -> None:
        committed.set()
        await go_on.wait()
        await apply(draft)

    monkeypatch.setattr(Draft, "apply", apply_later)
    writing = asyncio.create_task(api.ingest("second"))
    await committed.wait()
    page = await api.call("POST", "/v3/memories/", user_id="ana")
    go_on.set()
    await writing

    assert [each["memory"] for each in page["results"]] == ["second", "first"]
