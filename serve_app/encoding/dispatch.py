"""Decides where a shard's texts are encoded: short ones at once, the rest by Encoder replicas. Tenants take turns."""

import asyncio
from typing import NamedTuple

from msgspec import msgpack

from serve_app.crypto.sealing import Sealer
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.parcels import parcels_of
from serve_app.encoding.service import BulkEncoder
from serve_app.encoding.vectors import EncodedQuery, Passages
from serve_app.kit.batching import Batcher
from serve_app.kit.tasks import Turns
from serve_app.outlining.outline import Outline, SourceFile


class _Sizes(NamedTuple):
    local_bytes: int
    """The most text that one request may encode on the shard's event loop."""
    local_batch: int
    parcel_bytes: int
    """Small enough that one tenant's bulk write does not keep an Encoder from the next."""
    parcels_at_once: int
    """Of one request. All of a tenant's requests may have twice as many."""


_SIZES = {"cpu": _Sizes(640, 1, 8_000, 2), "cuda": _Sizes(2_048, 64, 32_000, 8)}


class EncodingDispatcher:
    def __init__(self, local: TextEncoder, remote: BulkEncoder, transit: Sealer) -> None:
        self.encoder_id = local.model.manifest.encoder_id
        self._local = local
        self._remote = remote
        self._transit = transit
        self._sizes = _SIZES[local.model.device]
        self.dimension = local.model.manifest.dimension
        self.parcel_bytes = self._sizes.parcel_bytes
        self._queries: Batcher[None, str, EncodedQuery] = Batcher(self._run_queries, self._sizes.local_batch)
        self._documents: Batcher[None, str, Passages] = Batcher(self._run_documents, self._sizes.local_batch)
        self._tenants: Turns[int | None] = Turns(2 * self._sizes.parcels_at_once)

    def query(self, text: str, tenant_id: int) -> asyncio.Future[EncodedQuery]:
        return self._queries.submit(None, text, tenant_id)

    async def documents(self, texts: list[str], tenant_id: int | None = None) -> list[Passages]:
        if len(texts) > 8 or sum(len(text.encode()) for text in texts) > self._sizes.local_bytes:
            return await self.bulk(texts, tenant_id)
        return [await encoded for encoded in [self._documents.submit(None, text, tenant_id) for text in texts]]

    async def bulk(self, texts: list[str], tenant_id: int | None = None) -> list[Passages]:
        """Work in the background names no tenant, and all of it counts as one."""
        turns = asyncio.Semaphore(self._sizes.parcels_at_once)

        async def send(parcel: list[str]) -> list[Passages]:
            async with turns, self._tenants.of(tenant_id):
                reply = await self._remote.encode(self.encoder_id, self._transit.seal(msgpack.encode(parcel), "texts"))
            return list(map(Passages.from_bytes, msgpack.decode(self._transit.open(reply, "vectors"))))

        parcels = parcels_of(texts, lambda text: len(text.encode()), self.parcel_bytes)
        return [passages for parcel in await asyncio.gather(*map(send, parcels)) for passages in parcel]

    async def outlines(self, files: list[SourceFile], salt: bytes) -> list[Outline]:
        reply = await self._remote.outline(self._transit.seal(msgpack.encode((files, salt)), "files"))
        return msgpack.decode(self._transit.open(reply, "outlines"), type=list[Outline])

    # These run on the event loop: a hop to a thread and back would cost more than a GPU run.
    async def _run_queries(self, _: None, texts: list[str]) -> list[EncodedQuery]:
        return self._local.queries(texts)

    async def _run_documents(self, _: None, texts: list[str]) -> list[Passages]:
        return self._local.documents(texts)
