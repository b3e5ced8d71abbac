"""Where nothing but erasures followed a backup, the restored store must equal the live one."""

import asyncio
from pathlib import Path

import pytest

from serve_app.backup import bank_replay
from serve_app.backup.dump import back_up
from serve_app.backup.restore import restore
from serve_app.encoding.encoder import TextEncoder
from serve_app.routes.governance import ORGS
from serve_app.settings import Settings
from tests.code.support import SHOP, Code
from tests.support import blocks
from tests.support.backups import latest_log, serving
from tests.support.cluster import Api, Cluster, eventually, ok
from tests.support.providers import Providers

ROWS = {
    "memories": "id, hidden_us, length(sealed_content)",
    "history": "memory_id, event, sealed_content",
    "banks": "id, size, wrapped_key, encoder",
    "tallies": "bank_id, field, name, size",
    "project_sizes": "project_key, partition, size",
    "code_repos": "id",
    "code_files": "id",
    "code_vectors": "key, uses",
    "blocks": "id, length(sealed_state)",
    "block_entries": "block_id, number, is_in_chat",
    "tenants": "id",
    "organizations": "id",
    "projects": "id, org_id, deleted_us IS NULL, sealed_content",
    "members": "id",
    "webhooks": "id",
    "erasures": "id, erased_us, kind, subject, parts",
}


def rows_of(cluster: Cluster) -> dict[str, list]:
    return {table: sorted(map(str, cluster.sql(f"SELECT {what} FROM {table}"))) for table, what in ROWS.items()}


def chat(*turns: str) -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[number % 2], "content": turn} for number, turn in enumerate(turns)]


async def test_deleted_memories_take_along_all_that_they_did_when_live(
    api: Api, cluster: Cluster, target: Settings, encoder: TextEncoder, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(bank_replay, "STEPS_PER_COMMIT", 1)
    again = await api.ingest("Said, forgotten and said again")
    await api.forget(memory_id=again)
    assert await api.ingest("Said, forgotten and said again") == again
    pin = await api.add(chat("My PIN is 1234", "Noted: 1234", "I like tea", "Lovely", "And cake"), user_id="ana")
    edited = await api.ingest("Open at nine", agent_id="shop")
    await api.call("PUT", f"/v1/memories/{edited}/", text="Open at ten")
    await api.batch([{"text": text, "user_id": "dara"} for text in ("I have a cat", "I have a cat.")])
    assert (await api.call("POST", "/v1/memories/consolidate/", user_id="dara"))["consolidated_count"] == 1
    [cat] = await api.query("cat", "dara")
    await api.batch([{"text": "Hello", "user_id": user, "agent_id": "bot"} for user in ("ana", "bob", "chen")])
    await api.ingest("Another", "chen")
    hook = {"name": "n", "url": "https://hooks.invalid", "event_types": ["memory_delete"]}
    await api.call("POST", "/api/v1/webhooks/projects/default_project/", **hook)
    await asyncio.to_thread(back_up, cluster.settings, tmp_path / "backup")

    cluster.sql("UPDATE webhooks SET is_active = false")
    for memory_id in (pin, edited, cat["id"]):
        await api.call("DELETE", f"/v1/memories/{memory_id}/")
    await api.forget(user_id="bob")
    await api.call("DELETE", "/v2/entities/agent/bot/")
    await api.call("DELETE", "/v1/memories/?user_id=chen")
    log = latest_log(cluster.store, cluster.settings)
    await asyncio.to_thread(restore, target, tmp_path / "backup", log)

    assert not any(word in log.path.read_text() for word in ("bob", "chen", "bot", "mem_"))
    async with serving(target, encoder, api.key) as (twin, restored):
        assert twin.count("outbox") == twin.count("deliveries") == 0
        assert rows_of(twin) == rows_of(cluster)
        assert await restored.exported(include_merged=True) == await api.exported(include_merged=True)
        assert await restored.listed() == ["And cake", "I like tea", "Said, forgotten and said again"]
        assert twin.sql("SELECT nextval('outbox_id_seq')") > cluster.sql("SELECT nextval('outbox_id_seq') + 1000")


async def test_code_blocks_keys_projects_and_tenants_stay_erased(
    providers: Providers, api: Api, cluster: Cluster, target: Settings, encoder: TextEncoder, tmp_path: Path
) -> None:
    for repo in ("shop", "fork"):
        await api.call("POST", "/v1/code/index", **Code(api, repo=repo).body(SHOP))
    await eventually(lambda: not cluster.sql("SELECT 1 FROM code_vectors WHERE encoder IS NULL"))
    for name in ("soft", "hard", "gone", "kept"):
        providers.will("Noted.")
        await blocks.say(api, await blocks.create(api, name), "I keep bees")
    orgs = [f"{ORGS}/{(await api.call('POST', ORGS + '/', name=name))['id']}/" for name in ("one", "two")]
    project = await api.call("POST", orgs[0] + "projects/", name="Shop")
    await api.ingest("Of the shop", project_id=project["id"])
    await api.call("POST", orgs[0] + "members/", email="ana@example.com")
    hook = await api.call("POST", "/api/v1/webhooks/projects/unused/", name="n", url="https://hooks.invalid")
    revoked, other = await api.new_key(), await cluster.api("other")
    await other.batch([{"text": "Theirs", "user_id": user} for user in ("ana", "bob")])
    await other.forget(user_id="bob")
    await asyncio.to_thread(back_up, cluster.settings, tmp_path / "backup")

    await api.call("DELETE", "/v1/code/index?user_id=ana&repo=fork")
    await api.call("POST", "/v1/code/index", **Code(api).body({}, removed=["shop/mail.py"]))
    await api.call("POST", "/api/blocks/soft/reset")
    await api.call("POST", "/api/blocks/hard/reset?hard=true")
    await api.call("DELETE", "/api/blocks/gone")
    await api.call("DELETE", "/api/archive/gone")
    await api.call("DELETE", f"{orgs[0]}projects/{project['id']}/?purge=true")
    ok(await api.http.delete(orgs[0] + "members/", params={"email": "ana@example.com"}))
    await api.call("DELETE", orgs[1])
    await api.call("DELETE", f"/api/v1/webhooks/{hook['id']}/")
    cluster.tenants.revoke_key(revoked.key)
    [(other_id,)] = cluster.sql("DELETE FROM tenants WHERE name = 'other' RETURNING id")
    assert cluster.sql("SELECT kind FROM erasures WHERE tenant_id = %s", other_id) == [("tenant",)]
    await asyncio.to_thread(restore, target, tmp_path / "backup", latest_log(cluster.store, cluster.settings))

    async with serving(target, encoder, api.key) as (twin, restored):
        assert rows_of(twin) == rows_of(cluster)
        assert twin.sql("SELECT 1 FROM events WHERE tenant_id = %s", other_id) == []
        statuses = [await restored.with_key(each.key).status("GET", "/v1/ping/") for each in (api, revoked, other)]
        assert statuses == [200, 401, 401]
        assert (await restored.call("GET", "/v1/code/index?user_id=ana"))["repos"] == ["shop"]
        assert [len(await blocks.history(restored, f"/api/blocks/{name}")) for name in ("soft", "kept")] == [0, 2]
