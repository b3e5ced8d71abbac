"""The Encoder deployment's work. Texts and vectors are sealed on their way through Ray."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from msgspec import msgpack

from serve_app.crypto.sealing import Sealer
from serve_app.encoding.encoder import TextEncoder
from serve_app.errors import TryAgain
from serve_app.kit.faults import reportable


class BulkEncoder(Protocol):
    async def encode(self, encoder_id: str, sealed_texts: bytes) -> bytes: ...


class EncoderService:
    def __init__(self, encoder: TextEncoder, transit: Sealer) -> None:
        self._encoder = encoder
        self._transit = transit
        # One thread: a CUDA graph's buffers serve one run at a time.
        self._thread = ThreadPoolExecutor(1)

    async def encode(self, encoder_id: str, sealed_texts: bytes) -> bytes:
        if encoder_id != self._encoder.model.manifest.encoder_id:
            raise TryAgain("The encoders are changing their model; try again shortly.")
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, self._encode, sealed_texts)
        except Exception as error:
            safe = reportable(error)
        # Outside the handler, so that Ray finds no cause to log.
        raise safe

    def _encode(self, sealed_texts: bytes) -> bytes:
        texts = msgpack.decode(self._transit.open(sealed_texts, "texts"), type=list[str])
        encoded = [passages.to_bytes() for passages in self._encoder.documents(texts)]
        return self._transit.seal(msgpack.encode(encoded), "vectors")
