import asyncio

import msgspec
import pytest

from serve_app.errors import TryAgain, Unavailable
from serve_app.records.repository import MemoryRepository
from serve_app.records.rows import BankChange
from serve_app.storage.database import Database
from tests.support.cluster import Api, Cluster


async def held_back_commit(api: Api, monkeypatch: pytest.MonkeyPatch, text: str) -> list[BankChange]:
    """Ingest, with the statement lost on its way to Postgres. Returns that statement."""
    held = []

    async def lose(_: MemoryRepository, changes: list[BankChange]) -> None:
        held.extend(changes)
        raise Unavailable("lost")

    with monkeypatch.context() as fault:
        fault.setattr(MemoryRepository, "commit", lose)
        assert (await api.post("ingest", text=text, user_id="ana")).status_code == 503
    return held


@pytest.mark.parametrize("earlier", [[], ["earlier"]])
async def test_a_statement_in_doubt_cannot_land_after_the_reload(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch, earlier: list[str]
) -> None:
    for text in earlier:
        await api.ingest(text)
    late = await held_back_commit(api, monkeypatch, "late")
    assert await api.texts() == earlier

    with pytest.raises(TryAgain):
        await cluster.metadata.commit(late)
    await api.ingest("next")
    await cluster.restart_shards()
    assert await api.texts() == [*earlier, "next"]


async def test_a_commit_whose_answer_was_lost_is_shown(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    await api.ingest("earlier")
    await cluster.metadata.commit(await held_back_commit(api, monkeypatch, "landed"))

    assert await api.texts() == ["earlier", "landed"]


async def test_a_former_owner_cannot_write(api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch) -> None:
    [change] = await held_back_commit(api, monkeypatch, "from the old owner")
    await cluster.restart_shards()

    with pytest.raises(TryAgain):
        await cluster.metadata.commit([change])
    assert cluster.count("banks") == 0
    [(epoch,)] = cluster.sql("SELECT epoch FROM leases WHERE partition = %s", change.partition)
    await cluster.metadata.commit([msgspec.structs.replace(change, epoch=epoch)])
    assert [cluster.count(table) for table in ("memories", "history", "events")] == [1, 1, 1]


async def test_a_write_is_neither_shown_nor_acknowledged_before_its_commit(
    api: Api, monkeypatch: pytest.MonkeyPatch
) -> None:
    commit, reached, proceed = MemoryRepository.commit, asyncio.Event(), asyncio.Event()

    async def commit_later(repository: MemoryRepository, changes: list[BankChange]) -> None:
        reached.set()
        await proceed.wait()
        await commit(repository, changes)

    monkeypatch.setattr(MemoryRepository, "commit", commit_later)
    writing = asyncio.create_task(api.ingest("pending"))
    await reached.wait()

    assert await api.texts() == []
    assert not writing.done()
    proceed.set()
    await writing
    assert await api.texts() == ["pending"]


async def test_of_two_forgets_of_one_memory_exactly_one_succeeds(api: Api) -> None:
    memory_id = await api.ingest("once")
    responses = await asyncio.gather(
        api.delete(memory_id=memory_id), api.delete(memory_id=memory_id), api.ingest("other")
    )

    assert sorted(response.status_code for response in responses[:2]) == [200, 404]
    assert await api.texts() == ["other"]


async def test_a_warm_query_does_not_touch_postgres(api: Api, monkeypatch: pytest.MonkeyPatch) -> None:
    await api.ingest("warm")
    run, statements = Database.run, []

    async def record(database: Database, statement: str, parameters: tuple = ()) -> list:
        statements.append(statement)
        return await run(database, statement, parameters)

    monkeypatch.setattr(Database, "run", record)
    assert await api.texts(filters={"kind": "memory"}) == ["warm"]
    assert [statement for statement in statements if "keys_version" not in statement] == []


async def test_writes_resume_after_postgres_drops_every_connection(api: Api, cluster: Cluster) -> None:
    await api.ingest("before")
    cluster.sql(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE datname = current_database() AND pid <> pg_backend_pid()"
    )

    await api.ingest("after")
    assert await api.texts() == ["after", "before"]
