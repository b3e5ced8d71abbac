"""The one encoder, which a shard uses for short texts and the Encoder deployment for the rest."""

import math
import os
from contextlib import suppress
from pathlib import Path

from serve_app.encoding.model import ONNX_MODEL, PreparedModel
from serve_app.encoding.tokens import TextTokenizer
from serve_app.encoding.vectors import Backend, Passages
from serve_app.kit.arrays import Floats, pack

MAX_THREADS_PER_TEXT = 4


class TextEncoder:
    def __init__(self, model: PreparedModel, *, bulk: bool = False) -> None:
        self.model = model
        self._tokenizer = TextTokenizer(model.folder, model.manifest)
        self._backend = _backend(model, bulk)

    def queries(self, texts: list[str]) -> Floats:
        return self._backend.embed([self._tokenizer.query(text) for text in texts])

    def documents(self, texts: list[str]) -> list[Passages]:
        split = [self._tokenizer.passages(text) for text in texts]
        vectors = pack(self._backend.embed([ids for passages in split for _, ids in passages]))
        encoded, start = [], 0
        for passages in split:
            encoded.append(Passages([span for span, _ in passages], vectors[start : start + len(passages)]))
            start += len(passages)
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
