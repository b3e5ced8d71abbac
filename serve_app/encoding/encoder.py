"""The one encoder, which a shard uses for short texts and the Encoder deployment for the rest."""

import math
import os
from contextlib import suppress
from pathlib import Path

from serve_app.encoding.model import ONNX_MODEL, PreparedModel
from serve_app.encoding.tokens import TextTokenizer
from serve_app.encoding.vectors import Backend, EncodedQuery, Passages
from serve_app.kit.arrays import pack
from serve_app.language.readings import readings_of

MAX_THREADS_PER_TEXT = 4


class TextEncoder:
    def __init__(self, model: PreparedModel, *, bulk: bool = False) -> None:
        self.model = model
        self._tokenizer = TextTokenizer(model.folder, model.manifest)
        self._backend = _backend(model, bulk)

    def queries(self, texts: list[str]) -> list[EncodedQuery]:
        token_ids = [self._tokenizer.query(text) for text in texts]
        return [
            EncodedQuery(
                vector * self._tokenizer.readable_share(ids), bits.take(self._tokenizer.query_words(ids), axis=0)
            )
            for ids, vector, bits in zip(token_ids, *self._backend.embed(token_ids), strict=True)
        ]

    def documents(self, texts: list[str]) -> list[Passages]:
        split = [self._tokenizer.passages(text) for text in texts]
        token_ids = [ids for passages in split for _, ids in passages]
        unit_vectors, all_bits = self._backend.embed(token_ids)
        vectors, sign_bytes = pack(unit_vectors), all_bits[0].shape[1] // 2
        words = [
            bits.take(self._tokenizer.document_words(ids), axis=0)[:, :sign_bytes].tobytes()
            for ids, bits in zip(token_ids, all_bits, strict=True)
        ]
        encoded, start = [], 0
        for text, passages in zip(texts, split, strict=True):
            rows, start = slice(start, start + len(passages)), start + len(passages)
            spans = [span for span, _ in passages]
            encoded.append(Passages(spans, vectors[rows], words[rows], readings_of(text, spans)))
        return encoded


def _backend(model: PreparedModel, bulk: bool) -> Backend:
    # Imported here, so that a CPU process never loads torch.
    if model.device == "cuda":
        from serve_app.encoding.torch_backend import TorchBackend

        return TorchBackend.load(model.folder, model.manifest, "cuda")

    from serve_app.encoding.onnx_backend import OnnxBackend

    cores = _usable_cores()
    threads, workers = (1, cores) if bulk else (min(cores, MAX_THREADS_PER_TEXT), 1)
    return OnnxBackend(model.folder / ONNX_MODEL, threads, workers)


def _usable_cores() -> int:
    """A container sees all of its host's cores, and is throttled if it uses more than its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores
