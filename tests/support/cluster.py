"""The whole product in one process, on real Postgres, links and models, with only Ray left out."""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Any

import httpx
import psycopg

from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.service import EncoderService
from serve_app.http.app import build_app
from serve_app.memories.records import PARTITIONS, partition_of
from serve_app.metadata.service import MetadataService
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
    assert response.status_code == 200, response.text
    return response.json()


class Cluster:
    def __init__(self, settings: Settings, encoder: TextEncoder) -> None:
        self.settings = settings
        self.encoder = encoder
        self.shards: list[ShardService] = []
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> "Cluster":
        self.metadata = MetadataService(self.settings)
        await self.metadata.start()
        self._stack.push_async_callback(self.metadata.stop)
        store = self._stack.enter_context(open_store(self.settings))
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

    async def api(self, tenant: str, **settings: object) -> Api:
        """A new key, at a new ingress replica."""
        app = build_app(self.settings.model_copy(update=settings), self.vault, self.metadata, "here", lambda: 1)
        await self._stack.enter_async_context(app.router.lifespan_context(app))
        return Api(app, self.tenants.create_key(tenant))

    def sql(self, statement: str, *parameters: object) -> list[tuple[Any, ...]]:
        with psycopg.connect(conninfo_of(self.settings), autocommit=True) as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def count(self, table: str) -> int:
        return self.sql(f"SELECT count(*) FROM {table}")[0][0]

    def user_on(self, shard: ShardService, tenant: str = "acme") -> str:
        [(tenant_id,)] = self.sql("SELECT id FROM tenants WHERE name = %s", tenant)
        return next(f"user{n}" for n in range(999) if partition_of(tenant_id, f"user{n}") in shard.leases.epochs)
