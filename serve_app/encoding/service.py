"""The Encoder deployment's work. Texts, code and vectors are sealed on their way through Ray."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

from msgspec import msgpack

from serve_app.crypto.sealing import Sealer
from serve_app.encoding.encoder import TextEncoder
from serve_app.errors import TryAgain
from serve_app.kit.faults import reportable
from serve_app.outlining.outline import SourceFile


class BulkEncoder(Protocol):
    async def encode(self, encoder_id: str, sealed_texts: bytes) -> bytes: ...

    async def outline(self, sealed_files: bytes) -> bytes: ...


class EncoderService:
    def __init__(self, encoder: TextEncoder, transit: Sealer) -> None:
        self._encoder = encoder
        self._transit = transit
        # One thread: a CUDA graph's buffers serve one run at a time.
        self._thread = ThreadPoolExecutor(1)
        self._parsing_thread = ThreadPoolExecutor(1)

    async def encode(self, encoder_id: str, sealed_texts: bytes) -> bytes:
        if encoder_id != self._encoder.model.manifest.encoder_id:
            raise TryAgain("The encoders are changing their model; try again shortly.")
        return await _run(self._thread, self._encode, sealed_texts)

    async def outline(self, sealed_files: bytes) -> bytes:
        return await _run(self._parsing_thread, self._outline, sealed_files)

    def _encode(self, sealed_texts: bytes) -> bytes:
        texts = msgpack.decode(self._transit.open(sealed_texts, "texts"), type=list[str])
        encoded = [passages.to_bytes() for passages in self._encoder.documents(texts)]
        return self._transit.seal(msgpack.encode(encoded), "vectors")

    def _outline(self, sealed_files: bytes) -> bytes:
        # Imported here, so that only an Encoder that is given code loads tree-sitter.
        from serve_app.outlining.outliner import Outliner

        files, salt = msgpack.decode(self._transit.open(sealed_files, "files"), type=tuple[list[SourceFile], bytes])
        return self._transit.seal(msgpack.encode(list(map(Outliner(salt).outline, files))), "outlines")


async def _run(thread: ThreadPoolExecutor, work: Callable[[bytes], bytes], sealed: bytes) -> bytes:
    try:
        return await asyncio.get_running_loop().run_in_executor(thread, work, sealed)
    except Exception as error:
        safe = reportable(error)
    # Outside the handler, so that Ray finds no cause to log.
    raise safe
