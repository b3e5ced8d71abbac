import asyncio
import itertools
import shutil
import stat
from collections import Counter
from pathlib import Path

import psycopg
import pytest
from pydantic import SecretStr
from typer.testing import CliRunner

from serve_app.backup.dump import back_up
from serve_app.backup.restore import restore
from serve_app.cli.main import app
from serve_app.encoding.encoder import TextEncoder
from serve_app.erasures.log_file import LogFile
from serve_app.erasures.mirror import PRUNING
from serve_app.errors import SetupError
from serve_app.kit.files import run_dir_of
from serve_app.kit.times import DAY_US, now_us
from serve_app.settings import Settings
from serve_app.storage.catalog import columns_by_table
from serve_app.storage.database import conninfo_of
from serve_app.storage.store import open_store
from serve_app.tenants.repository import TenantRepository
from tests.storage.test_formats import restore as load_sample
from tests.support.backups import latest_log, serving
from tests.support.cluster import Api, Cluster, eventually

USERS = ("ana", "bob", "chen", "dara")


def tables_of(settings: Settings) -> list[str]:
    with psycopg.connect(conninfo_of(settings)) as connection:
        return list(columns_by_table(connection))


async def run(*arguments: object) -> str:
    result = await asyncio.to_thread(CliRunner().invoke, app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


async def test_a_backup_under_writes_restores_into_an_empty_folder(
    api: Api, cluster: Cluster, settings: Settings, encoder: TextEncoder, tmp_path: Path
) -> None:
    file, folder, root_key = tmp_path / "backup", tmp_path / "machine", settings.root_key.get_secret_value()
    numbers, acknowledged = itertools.count(), []
    await api.ingest("I keep bees", "eve")
    forgotten = await api.ingest("My PIN is 1234", "eve")

    async def write() -> None:
        while not file.exists():
            number = next(numbers)
            await api.batch([{"text": f"batch {number}", "user_id": user, "run_id": "r"} for user in USERS])
            acknowledged.append(f"batch {number}")

    writers = [asyncio.create_task(write()) for _ in range(3)]
    await eventually(lambda: len(acknowledged) >= 3)
    before = set(acknowledged)
    await asyncio.to_thread(back_up, settings, file)
    await asyncio.gather(*writers)
    await api.forget(memory_id=forgotten)
    log = LogFile(tmp_path / "erasures.log")
    await eventually(lambda: list(log.entries()))

    assert stat.S_IMODE(file.stat().st_mode) == stat.S_IMODE(log.path.stat().st_mode) == 0o600
    assert not any(secret.encode() in file.read_bytes() for secret in (root_key, "bees", cluster.shards[0].address.id))
    with pytest.raises(SetupError, match="root key is missing"):
        await run("restore", file, "--data-dir", folder, "--erasure-log", log.path)
    assert not folder.exists()
    folder.mkdir()
    (folder / "root.key").write_text(root_key)
    assert "Reapplied 1 later" in await run("restore", file, "--data-dir", folder, "--erasure-log", log.path)

    async with serving(Settings(data_dir=folder, device="cpu"), encoder, api.key) as (_, restored):
        copies = Counter(await restored.listed(run_id="r"))
        assert set(copies.values()) == {len(USERS)} and copies.keys() >= before
        counts = {f"user:{user}": len(copies) for user in USERS} | {"user:eve": 1, "run:r": copies.total()}
        assert await restored.entities() == counts
        assert [found["text"] for found in await restored.query("honey", "eve")] == ["I keep bees"]
        await restored.ingest("And hens", "eve")
        assert "Wrote" in await run("backup", file, "--data-dir", folder)
        assert "1 erasures" in await run("erasure-log", tmp_path / "copy.log", "--data-dir", folder)
    shutil.rmtree(run_dir_of(folder))


def test_a_refused_restore_names_the_cause_and_leaves_nothing(
    settings: Settings, target: Settings, tmp_path: Path
) -> None:
    file = tmp_path / "backup"
    with open_store(settings) as store:
        TenantRepository(store).create_key("acme")
        log = latest_log(store, settings)
    back_up(settings, file)
    whole = file.read_bytes()
    spoilt = {
        whole[:-8]: "cut off",
        whole[:40]: "cut off",
        whole.replace(b"acme", b"acne"): "damaged",
        whole + b"\n": "damaged",
        b"PGDMP\x01": "not a file that",
        b"": "not a file that",
        whole.replace(b"backup 1", b"backup 2"): "later release",
    }
    for content, cause in spoilt.items():
        (tmp_path / "spoilt").write_bytes(content)
        with pytest.raises(SetupError, match=cause):
            restore(target, tmp_path / "spoilt", log)
    logged = log.path.read_bytes()
    for content, cause in {
        whole: "not an erasure log",
        logged.replace(log.heading().store.encode(), b"0" * 16): "another store's",
        logged + b'["what"]\n': "damaged at line 3",
    }.items():
        (tmp_path / "spoilt").write_bytes(content)
        with pytest.raises(SetupError, match=cause):
            restore(target, file, LogFile(tmp_path / "spoilt"), allow_missing=True)
    with pytest.raises(SetupError, match="root key is wrong"):
        restore(target.model_copy(update={"root_key": SecretStr("0" * 64)}), file, log)
    with pytest.raises(SetupError, match="no erasure log"):
        restore(target, file, None)
    with pytest.raises(SetupError, match="no Retentive store"):
        back_up(target, file)
    with pytest.raises(SetupError, match="is not a backup"):
        back_up(settings, log.path)
    assert (tables_of(target), file.read_bytes(), list(tmp_path.glob(".*"))) == ([], whole, [])

    with psycopg.connect(conninfo_of(settings), autocommit=True) as connection:
        connection.execute("CREATE TABLE of_a_plugin AS SELECT 1 AS one")
        back_up(settings, file)
        assert restore(target, file, None, allow_missing=True).foreign_tables == ["of_a_plugin"]
        with pytest.raises(SetupError, match="already holds a store"):
            restore(target, file, log)
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    back_up(settings, file)
    with pytest.raises(SetupError, match="format 9999"):
        restore(target, file, log)


def test_a_log_that_may_lack_erasures_is_refused(settings: Settings, target: Settings, tmp_path: Path) -> None:
    file, early = tmp_path / "backup", LogFile(tmp_path / "early.log")
    with open_store(settings) as store, psycopg.connect(conninfo_of(settings), autocommit=True) as connection:
        tenants = TenantRepository(store)
        shutil.copy(latest_log(store, settings).path, early.path)
        tenants.revoke_key(tenants.create_key("acme"))
        connection.execute("UPDATE erasures SET erased_us = erased_us - %s", [DAY_US])
        back_up(settings, file)
        tenants.revoke_key(tenants.create_key("acme"))
        connection.execute(PRUNING, [now_us() + 2 * DAY_US])
        pruned = latest_log(store, settings)

    for log, cause in ((early, "older than the backup"), (pruned, "goes back only to")):
        with pytest.raises(SetupError, match=cause):
            restore(target, file, log)
    assert restore(target, file, pruned, allow_missing=True).reapplied == 0


async def test_a_backup_in_an_older_format_is_migrated_and_meets_later_erasures(
    settings: Settings, target: Settings, encoder: TextEncoder, tmp_path: Path
) -> None:
    sample = load_sample("0001", conninfo_of(settings))
    settings, target = (
        each.model_copy(update={"root_key": SecretStr(sample["root_key"])}) for each in (settings, target)
    )
    assert back_up(settings, tmp_path / "backup").revision == "0001"
    assert "erasures" not in tables_of(settings)
    async with serving(settings, encoder, sample["api_key"]) as (cluster, api):
        [long] = await api.query("heart medication", "bob", project_id="health")
        await api.forget(memory_id=long["id"])
        log = latest_log(cluster.store, settings)

    await asyncio.to_thread(restore, target, tmp_path / "backup", log)

    async with serving(target, encoder, sample["api_key"]) as (_, api):
        assert [memory["memory"] for memory in await api.exported()] == ["I keep bees in Kraków"]
