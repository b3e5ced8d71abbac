import asyncio
import shutil
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from pydantic import SecretStr

from serve_app.encoding.encoder import TextEncoder
from serve_app.errors import SetupError
from serve_app.kit.files import run_dir_of
from serve_app.scrub import scrubber
from serve_app.scrub.service import scrub_if_due, scrub_now
from serve_app.scrub.session import SCRUB_LOCK
from serve_app.settings import Settings
from serve_app.storage.store import open_store
from serve_app.tenants.repository import TenantRepository
from tests.support.cluster import Cluster, eventually

ERASED = "erased-person-4711"
UNSCRUBBED = "SELECT 1 FROM erasures, erasure_state WHERE xact >= scrubbed_xact"
# A page may split a value, so each is sought by two of its pieces.
PIECES = """
SELECT substr(value, start, 24) FROM memories m JOIN banks b ON b.id = m.bank_id,
unnest(ARRAY[sealed_content, sealed_vectors, CASE WHEN user_id <> 'ana' THEN wrapped_key END]) value,
unnest(ARRAY[2, 30]) start WHERE m.id = ANY (%s) AND value IS NOT NULL
"""


def holders(folder: Path, needles: list[bytes]) -> set[str]:
    """The folders of the files that hold any of them."""
    found = set()
    for path in folder.rglob("*"):
        try:
            content = path.read_bytes()
        except (IsADirectoryError, FileNotFoundError):
            continue
        if any(needle in content for needle in needles):
            found.add(path.parent.name)
    return found


def erase_something(settings: Settings) -> None:
    with open_store(settings) as store:
        tenants = TenantRepository(store)
        tenants.revoke_key(tenants.create_key("acme"))


async def test_erased_bytes_leave_every_file_on_demand_and_on_schedule(
    encoder: TextEncoder, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # A busy machine must not make small tables seem large.
    monkeypatch.setattr(scrubber, "ONLINE_HOLD_MS", 60_000)
    monkeypatch.setattr(scrubber, "LOCK_WAIT_MS", 10_000)
    settings = Settings(data_dir=tmp_path, device="cpu", scrub_hours=0)
    async with Cluster(settings, encoder) as cluster:
        await cluster.add_shard()
        api = await cluster.api("acme")

        async def on_schedule() -> None:
            await cluster.metadata.stop()
            cluster.metadata._settings = settings.model_copy(update={"scrub_hours": 1e-5})
            await cluster.metadata.start()
            await eventually(lambda: not cluster.sql(UNSCRUBBED), timeout_s=120)

        async def on_demand() -> None:
            assert (await scrub_now(settings)).shortfalls() == []

        for number, scrub in enumerate((on_demand, on_schedule)):
            texts = [f"Stays {number}", f"Goes {number}", "A long one goes too. " * 150, f"Stays too {number}"]
            ids = await api.batch([{"text": text, "user_id": user} for user in ("ana", ERASED) for text in texts])
            await api.call("PUT", f"/v1/memories/{ids[1]}/", metadata={"edited": True})
            gone = [piece for (piece,) in cluster.sql(PIECES, ids[1:3] + ids[4:])] + [ERASED.encode()]
            gone += [past for (past,) in cluster.sql("SELECT sealed_content FROM history") if past]
            cluster.sql("ANALYZE")
            cluster.sql("CHECKPOINT")
            for memory_id in ids[1:3]:
                await api.forget(memory_id=memory_id)
            await api.forget(user_id=ERASED)
            cluster.sql("VACUUM")
            cluster.sql("CHECKPOINT")
            assert holders(tmp_path, gone) >= {"5", "pg_wal"}

            await scrub()

            assert holders(tmp_path, gone) == set()
            assert holders(tmp_path / "postgres/data/base", [cluster.sql(PIECES, ids[:1])[0][0]]) == {"5"}
        await cluster.restart_shards()
        assert await api.texts() == ["Stays 0", "Stays 1", "Stays too 0", "Stays too 1"]
    shutil.rmtree(run_dir_of(tmp_path))


async def test_the_schedule_waits_its_turn_and_never_for_a_lock(
    settings: Settings, database_url: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(scrubber, "ONLINE_TRIES", 1)
    hourly, always = settings, settings.model_copy(update={"scrub_hours": 1e-9})
    with open_store(settings):
        assert await scrub_if_due(always) is None
    erase_something(settings)
    assert await scrub_if_due(hourly) is None

    with psycopg.connect(database_url, autocommit=True) as other:
        other.execute(f"SELECT pg_advisory_lock({SCRUB_LOCK})")
        assert await scrub_if_due(always) is None
        with pytest.raises(SetupError, match="Another scrub"):
            await scrub_now(settings)
        other.execute("SELECT pg_advisory_unlock_all()")

        with other.transaction(), monkeypatch.context() as impatient:
            impatient.setattr(scrubber, "PATIENCE_S", 0.1)
            other.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT FROM tenants")
            assert "can still see" in (await scrub_if_due(always)).obstacles[0]
        with other.transaction():
            other.execute("LOCK memories IN ACCESS SHARE MODE")
            assert "The table memories: it was never free. Try later." in (await scrub_if_due(always)).obstacles

        monkeypatch.setattr(scrubber, "ONLINE_TABLE_BYTES", 0)
        with other.transaction():
            other.execute("LOCK memories IN ROW EXCLUSIVE MODE")
            report = await asyncio.wait_for(scrub_if_due(always), 60)
        assert ("memories" in report.too_large, report.rewritten, report.obstacles) == (True, [], [])
    assert await scrub_if_due(always) is None


async def test_an_owner_who_is_no_superuser_is_told_what_is_left(settings: Settings, database_url: str) -> None:
    name = conninfo_to_dict(database_url)["dbname"]
    with psycopg.connect(database_url, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD 'test'; ALTER DATABASE {name} OWNER TO {name}")
    url = SecretStr(make_conninfo(database_url, user=name, password="test"))
    erase_something(settings := settings.model_copy(update={"database_url": url}))

    report = await scrub_now(settings)

    assert {"memories", "banks", "pg_statistic"} <= set(report.rewritten) and report.obstacles == []
    assert [line.partition(":")[0] for line in report.out_of_reach] == [
        "The planner's samples of emptied tables",
        "The write-ahead log",
    ]
