import asyncio
import time
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from serve_app.doctor import machine, postgres
from serve_app.settings import Settings
from serve_app.webhooks.outbox import Outbox
from tests.storage.test_formats import restore
from tests.support.cluster import Api, Cluster
from tests.support.commands import run


async def faults(settings: Settings, **variables: str | None) -> dict[str, str]:
    """The lines that are not `ok`, by check. None may hold a secret, and the exit code must agree with them."""
    result = await run(settings, "doctor", **variables)
    password = conninfo_to_dict(settings.database_url.get_secret_value())["password"]
    assert not any(secret in result.output for secret in (password, settings.root_key.get_secret_value(), "hunter2"))
    assert result.exit_code == ("FAIL" in result.stdout), result.exception
    lines = [line for line in result.stdout.splitlines() if not line.startswith("ok")]
    return {line[6:17].strip(): f"{line[:4]} {line[19:]}" for line in lines}


@pytest.fixture(autouse=True)
def any_free_space(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(machine, "LOW_DISK_BYTES", 0)


async def test_a_sound_cluster_passes_and_each_planted_fault_is_named(
    api: Api, cluster: Cluster, monkeypatch: pytest.MonkeyPatch
) -> None:
    settings = cluster.settings
    hook = await api.call("POST", "/api/v1/webhooks/projects/unused/", name="n", url="https://hooks.invalid")
    ids = await api.batch([{"text": f"hunter2 {n}", "user_id": f"user{n}"} for n in range(3)])
    assert await faults(settings) == {}

    cluster.sql("UPDATE project_sizes SET size = size + 1")
    assert (await faults(settings)).keys() == {"counts"}

    monkeypatch.setattr(Outbox, "due_webhooks", lambda _: asyncio.sleep(0, []))
    cluster.tenants.create_tenant("leaving")
    cluster.tenants.erasure_of(cluster.tenants.named("leaving").id).shut_out()
    cluster.sql("DELETE FROM memories WHERE id = %s", ids[0])
    cluster.sql("UPDATE memories SET sealed_vectors = sealed_content WHERE id = %s", ids[1])
    cluster.sql("UPDATE banks SET encoder = 'another' WHERE user_id = 'user2'")
    cluster.sql("INSERT INTO outbox VALUES (1, %s, 'ADD', 'm', 'o', 'u', NULL, NULL, NULL, 0, 0, 0)", hook["id"])
    cluster.sql(f"ALTER DATABASE {cluster.sql('SELECT current_database()')[0][0]} SET synchronous_commit = off")
    cluster.shards[0]._link.stop()
    found = await faults(settings, RETENTIVE_DATABASE_CONNECTIONS="500")

    expected = {
        "counts": "FAIL Of 3 banks, 1 miscount",
        "rows": f"FAIL Of 2 memories, 1 do not open, as {ids[1]}",
        "shards": f"FAIL Of 2, these do not answer over the link: 127.0.0.1:{cluster.shards[0].address.port}.",
        "durability": "FAIL A crash can lose acknowledged writes. Turn on: synchronous_commit.",
        "connections": "FAIL",
        "outbox": "warn 1 webhook deliveries wait",
        "encoding": "warn 1 banks",
        "tenants": "warn The erasure of leaving",
    }
    assert {check: line[: len(expected.get(check, line))] for check, line in found.items()} == expected

    await cluster.stop_shards()
    found = await faults(settings, RETENTIVE_ROOT_KEY="hunter2" * 9)
    assert ("is wrong" in found["root key"], "256 of 256" in found["leases"], "rows" in found) == (True, True, False)


async def test_it_neither_makes_nor_migrates_a_store(settings: Settings, database_url: str, tmp_path: Path) -> None:
    nowhere = {"RETENTIVE_DATA_DIR": str(tmp_path / "data"), "RETENTIVE_MODEL_CACHE_DIR": str(tmp_path / "models")}
    found = await faults(settings, RETENTIVE_DATABASE_URL=None, **nowhere)
    assert ("There is no store" in found["postgres"], found["model"][:4]) == (True, "warn")
    assert list(tmp_path.iterdir()) == []

    assert "holds no store" in (await faults(settings))["format"]
    restore("0002", database_url)
    assert (await faults(settings))["format"].startswith("warn The store is in format 0002.")
    with psycopg.connect(database_url, autocommit=True) as connection:
        assert connection.execute("UPDATE alembic_version SET version_num = '9999' WHERE version_num = '0002'").rowcount
    assert "does not know" in (await faults(settings))["format"]


async def test_faults_of_the_machine_and_the_settings_are_named(
    settings: Settings, database_url: str, monkeypatch: pytest.MonkeyPatch
) -> None:
    (settings.data_dir / "root.key").touch()
    (settings.data_dir / "root.key").chmod(0o644)
    monkeypatch.setattr(machine, "LOW_DISK_BYTES", 2**62)
    monkeypatch.setattr(machine, "FULL_DISK_BYTES", 2**62)
    monkeypatch.setattr(machine, "has_gpu", lambda: False)
    wrong = make_conninfo(database_url, password="hunter2")

    found = await faults(settings, RETENTIVE_ROOTKEY="hunter2", RETENTIVE_DEVICE="cuda", RETENTIVE_DATABASE_URL=wrong)

    assert found["variables"] == "FAIL RETENTIVE_ROOTKEY is not a setting. Did you mean RETENTIVE_ROOT_KEY?"
    assert "password was refused" in found["postgres"]
    assert [found[check][:4] for check in ("key file", "disk", "device")] == ["FAIL"] * 3
    assert "RETENTIVE_SHARDS" in (await faults(settings, RETENTIVE_SHARDS="hunter2"))["settings"]
    assert "not a Postgres URL" in (await faults(settings, RETENTIVE_DATABASE_URL="hunter2"))["postgres"]


def test_a_skewed_clock_fails(database_url: str, monkeypatch: pytest.MonkeyPatch) -> None:
    with postgres.connect(database_url) as connection:
        monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9 + 60)

        assert postgres.check_clock(connection).verdict == "FAIL"
