"""Data folders of released versions, with Postgres's own files, must open in every later one. Never regenerate them."""

import json
import tarfile
from pathlib import Path
from typing import Any

import msgspec
import pytest
from standardwebhooks import Webhook

from serve_app.encoding.encoder import TextEncoder
from tests.support import blocks
from tests.support.cluster import Api, eventually
from tests.support.data_folder import ARCHIVES, CODE, PROVIDER_KEY, SOURCE, started_on
from tests.support.providers import Providers

FOLDERS = sorted(ARCHIVES.glob("folder_*.tar.xz"))


def known_part(answer: Any, expected: Any) -> Any:
    """A later release may add fields."""
    if isinstance(answer, dict) and isinstance(expected, dict):
        return {name: known_part(value, expected[name]) for name, value in answer.items() if name in expected}
    if isinstance(answer, list) and isinstance(expected, list) and len(answer) == len(expected):
        return list(map(known_part, answer, expected))
    return answer


async def read_back(api: Api, name: str, tenant: dict[str, Any]) -> None:
    for method, path, body, expected in tenant["reads"]:
        assert known_part(await api.call(method, path, **body), expected) == expected, path
    for memory_id in tenant["deleted"]:
        assert await api.status("GET", f"/v1/memories/{memory_id}") == 404
    # These share no word with what they find, so the stored vectors are read.
    assert (await api.query("honey"))[0]["text"] == f"I keep bees at {name}"
    assert (await api.query("heart medication", "bob"))[0]["score"] > 0
    assert (await api.call("POST", "/v1/code/search", **CODE, query="cost"))["results"][0]["path"] == SOURCE["path"]
    viewer = api.with_key(tenant["viewer_key"])
    assert await viewer.texts() == ["The invoice is due on Friday."]
    assert (await viewer.post("ingest", text="No.")).status_code == 403
    assert await api.with_key(tenant["revoked_key"]).status("GET", "/v1/entities") == 401


async def write_on(api: Api, tenant: dict[str, Any], providers: Providers) -> None:
    [bees] = await api.query("bees", filters={"hives": 3})
    await api.call("PUT", f"/v1/memories/{bees['id']}", text="I keep wasps")
    assert [entry["event"] for entry in await api.call("GET", f"/v1/memories/{bees['id']}/history")][-1] == "UPDATE"
    assert (await api.forget(user_id="bob"))["deleted_count"] == 1
    assert (await api.call("POST", "/v1/code/index", **CODE, removed=[SOURCE["path"]]))["removed"] == 1
    providers.will("At nine.")
    assert (await blocks.say(api, tenant["block"], "When does the till open?"))["content"] == "At nine."
    await api.call("POST", "/v1/chat/completions", model="openai/gpt-4o", messages=[{"role": "user", "content": "Hi"}])
    assert providers.seen[-1].headers["Authorization"] == f"Bearer {PROVIDER_KEY}"

    hook = tenant["webhook"]
    await api.call("PUT", f"/api/v1/webhooks/{hook['id']}", url=f"{providers.url}/hook", is_active=True)
    await api.ingest("The invoice is paid.", project_id=hook["project_id"])
    await eventually(lambda: providers.seen[-1].path == "/hook")
    delivery = providers.seen[-1]
    Webhook(hook["secret"]).verify(msgspec.json.encode(delivery.body), dict(delivery.headers))


def test_there_is_a_folder() -> None:
    assert FOLDERS, "Run scripts/write-data-folder."


@pytest.mark.parametrize("archive", FOLDERS, ids=lambda path: path.name)
async def test_a_released_folder_opens_whole_and_takes_writes(
    archive: Path, tmp_path: Path, encoder: TextEncoder, providers: Providers
) -> None:
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    tenants = json.loads((tmp_path / "expected.json").read_text())

    async with started_on(tmp_path / "data", encoder) as cluster:
        newcomer = await cluster.api("newcomer")
        for name, tenant in tenants.items():
            await read_back(newcomer.with_key(tenant["key"]), name, tenant)
            await write_on(newcomer.with_key(tenant["key"]), tenant, providers)
        await newcomer.ingest("I am new here.")
        await cluster.restart_shards()

        assert await newcomer.texts() == ["I am new here."]
        for tenant in tenants.values():
            assert await newcomer.with_key(tenant["key"]).texts() == ["I keep wasps", "I live in Porto."]
