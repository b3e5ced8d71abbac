"""The whole product in one process, on real Postgres, links and models, with only Ray left out."""

import asyncio
import inspect
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

import httpx
import psycopg
import uvicorn

from serve_app.adapters.service import AdapterService
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.service import EncoderService
from serve_app.gateway.service import AdapterHosts
from serve_app.ingress.app import build_app
from serve_app.metadata.service import MetadataService
from serve_app.monitoring.metrics import Report
from serve_app.monitoring.scrape import Peers
from serve_app.plugins.registry import Plugins
from serve_app.records.memory import PARTITIONS, partition_of
from serve_app.settings import Settings
from serve_app.shard.service import ShardService
from serve_app.storage.database import conninfo_of
from serve_app.storage.store import open_store
from serve_app.tenants.repository import TenantRepository


async def eventually(condition: Callable[[], Any], timeout_s: float = 30) -> None:
    async with asyncio.timeout(timeout_s):
        while not (await held if inspect.isawaitable(held := condition()) else held):
            await asyncio.sleep(0.02)


class Api:
    """One key at one ingress. The short methods expect success; `http` is for everything else."""

    def __init__(self, app: Any, key: str) -> None:
        self.app = app
        self.key = key
        transport = httpx.ASGITransport(app)
        self.http = httpx.AsyncClient(
            transport=transport, base_url="http://test", headers={"Authorization": f"Bearer {key}"}
        )

    def with_key(self, key: str) -> "Api":
        return Api(self.app, key)

    def as_mem0_client(self) -> "Api":
        client = self.with_key(self.key)
        client.http.headers["Mem0-User-ID"] = ""
        return client

    async def call(self, method: str, path: str, **body: object) -> Any:
        return ok(await self.http.request(method, path, json=body or None))

    async def refusal(self, method: str, path: str, **body: object) -> tuple[int, str]:
        response = await self.http.request(method, path, json=body or None)
        assert response.status_code >= 400, response.text
        return response.status_code, response.json()["detail"]

    async def status(self, method: str, path: str, **body: object) -> int:
        return (await self.http.request(method, path, json=body or None)).status_code

    async def new_key(self, **ties: object) -> "Api":
        return self.with_key((await self.call("POST", "/api/v1/keys/", **ties))["key"])

    async def add(self, messages: object, **body: object) -> str:
        """Through Mem0's current route. Returns the first memory's id."""
        return (await self.call("POST", "/v3/memories/add/", messages=messages, **body))["results"][0]["id"]

    async def get(self, memory_id: str) -> dict[str, Any]:
        return await self.call("GET", f"/v1/memories/{memory_id}/")

    async def search(self, query: str, version: str = "v2", **body: object) -> list[dict[str, Any]]:
        found = await self.call("POST", f"/{version}/memories/search/", query=query, output_format="v1.1", **body)
        return found["results"]

    async def listed(self, version: str = "v2", **body: object) -> list[str]:
        """The texts, sorted, once a list and a search have been seen to agree on them."""
        page = await self.call("POST", f"/{version}/memories/?page_size=1000", **body)
        texts = sorted(memory["memory"] for memory in page["results"])
        found = await self.search("anything", version, top_k=1000, threshold=0, **body)
        assert (page["count"], sorted(memory["memory"] for memory in found)) == (len(texts), texts)
        return texts

    async def exported(self, **body: object) -> list[dict[str, Any]]:
        export = await self.call("POST", "/v1/exports/", **body)
        return (await self.call("POST", "/v1/exports/get/", export_id=export["id"]))["data"]["memories"]

    async def entities(self, query: str = "") -> dict[str, int]:
        page = await self.call("GET", f"/v1/entities/?{query}")
        return {f"{entity['type']}:{entity['name']}": entity["total_memories"] for entity in page["results"]}

    async def post(self, route: str, **body: object) -> httpx.Response:
        return await self.http.post(f"/v1/blink/{route}", json=body)

    async def delete(self, **parameters: str) -> httpx.Response:
        return await self.http.delete("/v1/blink/forget", params=parameters)

    async def ingest(self, text: str, user_id: object = "ana", **body: object) -> str:
        return ok(await self.post("ingest", text=text, user_id=user_id, **body))["id"]

    async def batch(self, memories: list[dict[str, Any]]) -> list[str]:
        return [result["id"] for result in ok(await self.post("ingest/batch", memories=memories))["results"]]

    async def query(self, query: str, user_id: object = "ana", **body: object) -> list[dict[str, Any]]:
        return ok(await self.post("query", query=query, user_id=user_id, **body))["results"]

    async def texts(self, user_id: object = "ana", **body: object) -> list[str]:
        """All of a small bank, sorted."""
        return sorted(result["text"] for result in await self.query("anything", user_id, top_k=100, **body))

    async def forget(self, **parameters: str) -> dict[str, Any]:
        return ok(await self.delete(**parameters))


def ok(response: httpx.Response) -> Any:
    assert response.status_code in (200, 201), response.text
    return response.json()


class Cluster:
    def __init__(self, settings: Settings, encoder: TextEncoder) -> None:
        self.settings = settings
        self.encoder = encoder
        self.shards: list[ShardService] = []
        self.adapters: list[AdapterService] = []
        self.ingresses: list[Any] = []
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> "Cluster":
        self.metadata = MetadataService(self.settings)
        await self.metadata.start()
        self._stack.push_async_callback(self.metadata.stop)
        self.store = store = self._stack.enter_context(open_store(self.settings))
        self.vault, self.tenants = store.vault, TenantRepository(store)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop_shards()
        await self._stack.aclose()

    async def add_shard(self, node_id: str = "here", bulk_encoder: Any = None, **settings: object) -> ShardService:
        bulk_encoder = bulk_encoder or EncoderService(self.encoder, self.vault.transit)
        shard = ShardService(self.settings.model_copy(update=settings), self.vault, self.encoder, bulk_encoder)
        await shard.start(node_id, "127.0.0.1")
        self.shards.append(shard)
        return shard

    async def stop_shards(self) -> None:
        while self.shards:
            await self.shards.pop().stop()

    async def restart_shards(self, **options: Any) -> None:
        """Afterwards, all that a search finds has come from Postgres."""
        await self.stop_shards()
        await self.add_shard(**options)
        await self.settled()

    async def settled(self) -> None:
        def shared_out() -> bool:
            shares = [len(shard.leases.epochs) for shard in self.shards]
            return all(shares) and sum(shares) == PARTITIONS

        await eventually(shared_out)

    async def add_adapters(self, settings: Settings, kind: type[AdapterService] = AdapterService) -> Any:
        self.adapters.append(adapters := kind(settings))
        await adapters.start(self.vault.link_authority, "here", "127.0.0.1")
        self._stack.push_async_callback(adapters.stop)
        return adapters

    async def api(
        self, tenant: str, vllm: AdapterService | None = None, plugins: Plugins | None = None, **settings: object
    ) -> Api:
        """A new key, at a new ingress replica."""
        changed = self.settings.model_copy(update=settings)
        hosts = AdapterHosts((await self.add_adapters(changed)).attend, (vllm or self.adapters[-1]).attend)
        peers = Peers(f"ingress{len(self.ingresses)}", self.reports)
        app = build_app(changed, self.vault, self.metadata, hosts, "here", lambda: 1, peers, plugins)
        self.ingresses.append(app)
        await self._stack.enter_async_context(app.router.lifespan_context(app))
        return Api(app, self.tenants.create_key(tenant))

    async def reports(self) -> list[Report]:
        ingresses = [app.state.scraper.own_report() for app in self.ingresses]
        shards = [shard.report(shard.address.id) for shard in self.shards]
        return [*ingresses, *shards, await self.metadata.watch.report("metadata")]

    async def serve(self, api: Api) -> str:
        """Put an ingress on a loopback port, for clients that need a real socket. Returns its URL."""
        listener = socket.create_server(("127.0.0.1", 0))
        # Or each reply on a kept connection waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(api.app, lifespan="off", log_config=None))
        serving = asyncio.create_task(server.serve([listener]))
        self._stack.push_async_callback(asyncio.wait, [serving])
        self._stack.callback(setattr, server, "should_exit", True)
        return f"http://127.0.0.1:{listener.getsockname()[1]}"

    def sql(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        with psycopg.connect(conninfo_of(self.settings), autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def count(self, table: str) -> int:
        return self.sql(f"SELECT count(*) FROM {table}")[0][0]

    def user_on(self, shard: ShardService, tenant: str = "acme") -> str:
        [(tenant_id,)] = self.sql("SELECT id FROM tenants WHERE name = %s", tenant)
        return next(f"user{n}" for n in range(999) if partition_of(tenant_id, f"user{n}") in shard.leases.epochs)
