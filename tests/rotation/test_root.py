import asyncio
import secrets
import stat
from pathlib import Path
from typing import Any

import psycopg
import pytest
from cryptography.exceptions import InvalidTag
from pydantic import SecretStr
from typer.testing import CliRunner

from serve_app.cli.main import app
from serve_app.crypto import root_sealer
from serve_app.crypto.key_ring import KeyRing
from serve_app.crypto.kms import ENCRYPTION_CONTEXT
from serve_app.crypto.providers import RootSecret
from serve_app.crypto.root_key import key_of
from serve_app.errors import InvalidRequest, SetupError, TryAgain
from serve_app.rotation import root
from serve_app.settings import Settings
from serve_app.storage.store import open_store
from serve_app.storage.unlocking import unlock_latest
from serve_app.tenants.repository import TenantRepository
from tests.rotation.support import Traffic, rotate_root_key, rotate_tenant
from tests.support.cluster import Api, Cluster, eventually
from tests.support.kms import ARN, Kms


class Killed(BaseException):
    pass


@pytest.fixture
def settings(settings: Settings) -> Settings:
    (settings.data_dir / "root.key").write_text(secrets.token_hex(32))
    return changed(settings, root_key=None)


def changed(settings: Settings, **changes: object) -> Settings:
    return settings.model_copy(update=changes)


def server_token(settings: Settings) -> str:
    with open_store(settings) as store:
        return TenantRepository(store).server_token()


def new_key() -> SecretStr:
    return SecretStr(secrets.token_hex(32))


async def test_no_request_fails_while_the_root_key_rotates_and_tenants_are_made(api: Api, cluster: Cluster) -> None:
    settings, traffic, token = cluster.settings, Traffic(api), cluster.tenants.server_token()
    old_key, old_secrets = (settings.data_dir / "root.key").read_text(), await cluster.metadata.sealed_secrets()
    late_tenant_key, made = cluster.vault.new_tenant_key(1), []
    async with traffic.flowing():
        for _ in range(2):
            rotation = asyncio.create_task(asyncio.to_thread(rotate_root_key, settings, ready=True))
            while not rotation.done():
                made.append(await asyncio.to_thread(cluster.tenants.create_key, f"tenant{len(made)}"))
            assert "root.key.retired-" in await rotation
            await traffic.goes_on()
            await asyncio.to_thread(rotate_tenant, settings)

    with pytest.raises(psycopg.Error, match="key was rotated"):
        cluster.sql(
            "INSERT INTO tenants (id, name, wrapped_key, created_us) VALUES (1, 'late', %s, 0)", late_tenant_key
        )
    # Shards that start now know only the latest key, even if they are handed the secrets of an earlier day.
    cluster.vault = unlock_latest(settings, old_secrets)
    await traffic.check(cluster)
    for key in (made[0], made[-1], token):
        await api.with_key(key).ingest("tea")
    assert server_token(settings) == token
    assert min(settings.data_dir.glob("root.key.retired-*")).read_text() == old_key
    assert stat.S_IMODE((settings.data_dir / "root.key").stat().st_mode) == 0o600
    old = KeyRing({2: key_of(RootSecret(old_key.encode()))})
    for sealed, context in cluster.sql(
        "SELECT sealed_value, 'secret:' || name FROM secrets UNION SELECT wrapped_key, 'tenant:' || id FROM tenants "
        "UNION SELECT sealed_token, 'token:' || id FROM api_keys WHERE sealed_token IS NOT NULL"
    ):
        assert cluster.vault.root.open(sealed, context)
        with pytest.raises(InvalidTag):
            old.open(sealed, context)


@pytest.mark.parametrize("step", ["before the commit", "before the first rename", "between the renames"])
def test_a_rerun_finishes_a_rotation_that_was_killed(
    settings: Settings, monkeypatch: pytest.MonkeyPatch, step: str
) -> None:
    token, path = server_token(settings), settings.data_dir / "root.key"
    old_key, move, rename = path.read_text(), root._move, Path.rename

    def moved_and_killed(*arguments: Any) -> None:
        move(*arguments)
        raise Killed

    def renamed_or_killed(source: Path, target: Any) -> Path:
        if (source == path) == (step == "before the first rename"):
            raise Killed
        return rename(source, target)

    with monkeypatch.context() as killer, pytest.raises(Killed):
        killer.setattr(root, "_move", moved_and_killed if step == "before the commit" else move)
        killer.setattr(Path, "rename", renamed_or_killed)
        rotate_root_key(settings)
    staged = path.with_name("root.key.next").read_text()
    assert server_token(settings) == token

    rotate_root_key(settings)
    assert [each.read_text() for each in sorted(settings.data_dir.iterdir())] == [staged, old_key]
    assert server_token(settings) == token


async def test_it_refuses_to_strand_running_servers(cluster: Cluster, kms: Kms) -> None:
    settings, before = cluster.settings, await cluster.metadata.sealed_secrets()
    for changes in ({}, {"next_root_key": new_key()}, {"kms_key_id": f"{ARN}one"}):
        with pytest.raises(SetupError, match=r"Servers are running.*--servers-are-ready"):
            await asyncio.to_thread(rotate_root_key, changed(settings, **changes))
    assert await cluster.metadata.sealed_secrets() == before


def test_a_store_moves_through_every_provider(settings: Settings, kms: Kms, tmp_path: Path) -> None:
    token, key, mounted = server_token(settings), new_key(), tmp_path / "mounted"
    cluster = changed(settings, standalone=False)
    rotate_root_key(changed(settings, next_root_key=key))
    assert "Move it to RETENTIVE_ROOT_KEY" in rotate_root_key(changed(settings, next_root_key=key))
    assert server_token(changed(cluster, root_key=key)) == token
    with pytest.raises(SetupError, match="root key is wrong"):
        server_token(settings)

    rotate_root_key(changed(cluster, root_key=key, kms_key_id=f"{ARN}one"))
    rotate_root_key(in_kms := changed(cluster, kms_key_id=f"{ARN}two"))
    kms.enabled.remove(f"{ARN}one")
    assert server_token(in_kms) == token
    with pytest.raises(SetupError, match="Set RETENTIVE_KMS_KEY_ID"):
        server_token(changed(cluster, root_key=key))

    with pytest.raises(SetupError, match=r"Put the new root key in .*mounted.next"):
        rotate_root_key(changed(in_kms, root_key_file=mounted), "file")
    (staged := tmp_path / "mounted.next").write_text(secrets.token_hex(32))
    assert f"Move it to {mounted}" in rotate_root_key(changed(in_kms, root_key_file=mounted), "file")
    staged.rename(mounted)
    assert server_token(changed(cluster, root_key_file=mounted)) == token
    assert rotate_tenant(changed(cluster, root_key_file=mounted), None) == ["default"]


def test_a_bad_next_key_changes_nothing(settings: Settings, kms: Kms) -> None:
    settings = changed(settings, root_key=new_key())
    token = server_token(settings)
    for changes, to, fault in (
        ({}, None, "Set RETENTIVE_NEXT_ROOT_KEY"),
        ({}, "kms", "Set RETENTIVE_KMS_KEY_ID"),
        ({"next_root_key": SecretStr("short")}, None, "next root key is too short"),
        ({"next_root_key": settings.root_key}, None, "same as the present"),
        ({"kms_key_id": f"{ARN}absent"}, None, "NotFoundException"),
    ):
        with pytest.raises(SetupError, match=fault):
            rotate_root_key(changed(settings, **changes), to)
    assert server_token(settings) == token


async def test_kms_is_asked_at_a_start_and_after_a_rotation_and_never_holds_up_the_event_loop(
    settings: Settings, kms: Kms, encoder: Any
) -> None:
    async with Cluster(changed(settings, kms_key_id=f"{ARN}one", standalone=False), encoder) as cluster:
        await cluster.add_shard()
        api, calls = await cluster.api("acme"), len(kms.calls)
        await api.ingest("tea")
        await api.new_key(name="named")
        assert len(kms.calls) == calls

        await asyncio.to_thread(rotate_root_key, cluster.settings)
        [tenant], calls = cluster.sql("SELECT id, wrapped_key FROM tenants"), len(kms.calls)
        kms.answering.clear()
        waiting = asyncio.create_task(api.ingest("jam", "bob"))
        await eventually(lambda: len(kms.calls) > calls)
        assert await api.texts() == ["tea"]
        with pytest.raises(TryAgain):
            cluster.vault.tenant_sealer(*tenant)
        kms.answering.set()
        await waiting
        await api.ingest("figs", "chen")
        assert len(kms.calls) == calls + 1
        assert all(body["EncryptionContext"] == ENCRYPTION_CONTEXT for _, body in kms.calls)


def test_a_process_without_the_new_key_says_so_once_and_recovers_when_it_arrives(
    settings: Settings, monkeypatch: pytest.MonkeyPatch
) -> None:
    key, faults = new_key(), []
    monkeypatch.setattr(root_sealer.logger, "error", lambda *arguments: faults.append(arguments))
    server_token(settings)
    with open_store(settings) as store, store.engine.connect() as connection:
        rotate_root_key(changed(settings, next_root_key=key))
        [tenant] = connection.exec_driver_sql("SELECT id, wrapped_key FROM tenants").all()
        monkeypatch.setattr(root_sealer, "ASK_INTERVAL_S", 3600)
        for _ in range(3):
            with pytest.raises(TryAgain):
                store.vault.tenant_sealer(*tenant)
        with pytest.raises(SetupError, match="root key is wrong"):
            TenantRepository(store).create_key("new")
        assert len(faults) == 1

        (settings.data_dir / "root.key").write_text(key.get_secret_value())
        store.vault.root._quiet_until = 0
        assert store.vault.tenant_sealer(*tenant).generation == 0


def test_the_commands(settings: Settings) -> None:
    token = server_token(settings)
    environment = {"RETENTIVE_DATABASE_URL": settings.database_url.get_secret_value()}

    def run(*words: str) -> Any:
        return CliRunner().invoke(app, ["rotate", *words, "--data-dir", str(settings.data_dir)], env=environment)

    assert "Back it up" in run("root", "--to", "file").output
    assert run("tenant", "default").output == run("tenant", "--all").output == "Rotated the key of default.\n"
    assert [type(run("tenant", *words).exception) for words in ([], ["default", "--all"])] == [InvalidRequest] * 2
    assert server_token(settings) == token
