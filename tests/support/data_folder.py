"""Fills a real data folder, and packs it with what must be read back from it. See `scripts/write-data-folder`."""

import asyncio
import json
import os
import shutil
import sys
import tarfile
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ipaddress import ip_network
from pathlib import Path
from typing import Any

from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.kit.files import run_dir_of
from serve_app.routes.governance import ORGS
from serve_app.settings import Settings
from tests.support import blocks
from tests.support.cluster import Api, Cluster, eventually
from tests.support.providers import Providers

ARCHIVES = Path(__file__).parents[1] / "storage"
PROVIDER_KEY = "sk-made-up-for-this-folder"
CODE = {"user_id": "ana", "repo": "shop"}
SOURCE = {"path": "shop/cart.py", "content": "def total_price(items):\n    return sum(item.price for item in items)\n"}
Read = tuple[str, str, dict[str, Any]]


@asynccontextmanager
async def started_on(data_dir: Path, encoder: TextEncoder) -> AsyncIterator[Cluster]:
    own = {"data_dir": data_dir, "database_url": None, "root_key": None, "device": "cpu"}
    own["webhook_allowed_networks"] = (ip_network("127.0.0.1"),)
    try:
        async with Cluster(Settings().model_copy(update=own), encoder) as cluster:
            await cluster.add_shard()
            await cluster.settled()
            yield cluster
    finally:
        shutil.rmtree(run_dir_of(data_dir))


async def _memories(api: Api, tenant: str) -> tuple[list[Read], list[str]]:
    """Returns what to read, and the ids of what was deleted."""
    metadata = {"tenant": tenant, "hives": 3, "tags": ["é", None], "place": {"city": "Kraków"}}
    bees = await api.ingest(f"I keep bees at {tenant}", metadata=metadata, kind="fact", agent_id="bot", run_id="r1")
    long = await api.ingest("The garden needs water every day. " * 30 + "I take beta blockers.", "bob", timestamp=1e9)
    turns = [{"role": "assistant", "content": "Where do you live?"}, {"role": "user", "content": "In Lisbon."}]
    edited = await api.add(turns, user_id="ana", categories=["places"])
    await api.call("PUT", f"/v1/memories/{edited}", text="I live in Porto.", metadata={"moved": True})
    await api.call("POST", "/v1/feedback", memory_id=bees, feedback="NEGATIVE", feedback_reason="They are wasps.")
    expired = await api.add("The sale ends soon.", agent_id="bot", expiration_date="2020-01-01", immutable=True)
    await api.forget(memory_id=(deleted := await api.ingest("Forget that I said this.")))
    kept = [bees, long, edited, expired]
    paths = [f"/v1/memories/{id_}" for id_ in kept] + [f"/v1/memories/{id_}/history" for id_ in (*kept, deleted)]
    listing = ("POST", "/v2/memories?page=1", {"filters": {"hives": {"gte": 3}}})
    return [("GET", path, {}) for path in (*paths, "/v1/memories?user_id=ana", "/v1/entities")] + [listing], [deleted]


async def _account(api: Api) -> tuple[list[Read], dict[str, Any]]:
    org = f"{ORGS}/{(await api.call('POST', ORGS, name='Shop', description='Sells honey.'))['id']}"
    project_id = (await api.call("POST", f"{org}/projects", name="App", custom_categories=["bees", "bills"]))["id"]
    project, hooks = f"{org}/projects/{project_id}", f"/api/v1/webhooks/projects/{project_id}"
    await api.call("POST", f"{project}/members", email="ana@example.com", role="VIEWER")
    await api.ingest("The invoice is due on Friday.", project_id=project_id)
    # Switched off, so that whoever opens the folder posts nowhere.
    hook = await api.call("POST", hooks, name="audit", url="https://hooks.invalid/audit", is_active=False)
    await api.call("PUT", "/api/auth/openai", apiKey=PROVIDER_KEY)
    await api.call("PUT", "/api/usage/limits", models={"openai/gpt-4o": 10**9})
    block = await blocks.create(api, description="Keeps the books.")
    await blocks.say(api, block, "Remember that the till opens at nine.")
    await api.call("POST", f"{block}/stop")
    await api.call("POST", "/v1/code/index", **CODE, files=[SOURCE])
    code = "/v1/code/index?user_id=ana&repo=shop"

    async def is_encoded() -> bool:
        return not (await api.call("GET", code))["pending_vectors"]

    await eventually(is_encoded)
    viewer = await api.call("POST", "/api/v1/keys", name="viewer", role="VIEWER", project_id=project_id, user_id="ana")
    revoked = await api.call("POST", "/api/v1/keys", name="old")
    await api.call("DELETE", f"/api/v1/keys/{revoked['id']}")
    paths = (org, project, f"{project}/members", hooks, "/api/auth/openai", f"{block}/config", f"{block}/chat", code)
    secrets = {"webhook": hook, "viewer_key": viewer["key"], "revoked_key": revoked["key"], "block": block}
    return [("GET", path, {}) for path in (*paths, "/api/v1/keys")], secrets


async def _fill(data_dir: Path) -> dict[str, Any]:
    providers, tenants = Providers(), {}
    await providers.start()
    os.environ.update(providers.variables)
    async with started_on(data_dir, TextEncoder(prepare_model(Settings(device="cpu")))) as cluster:
        for name in ("acme", "beta"):
            api = await cluster.api(name)
            (memories, deleted), (account, secrets) = await _memories(api, name), await _account(api)
            reads = [(*read, await api.call(*read[:2], **read[2])) for read in memories + account]
            tenants[name] = {"key": api.key, "reads": reads, "deleted": deleted} | secrets
    await providers.stop()
    return tenants


def main(release: str) -> None:
    archive = ARCHIVES / f"folder_{release}.tar.xz"
    if archive.exists():
        sys.exit(f"{archive} exists. A released folder is never written again.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "expected.json").write_text(json.dumps(asyncio.run(_fill(folder / "data")), indent=1))
        with tarfile.open(archive, "w:xz", preset=9) as packed:
            for entry in folder.iterdir():
                packed.add(entry, entry.name)
    print(f"{archive}: {archive.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(sys.argv[1])
