"""What approximate search needs, checked as a shard starts rather than when a bank first grows large."""

import importlib.util

from serve_app.encoding.model import Device
from serve_app.errors import SetupError


def has_faiss_gpu() -> bool:
    return importlib.util.find_spec("faiss") is not None and hasattr(importlib.import_module("faiss"), "GpuIndex")


def require_faiss_gpu(device: Device) -> None:
    if device != "cuda":
        raise SetupError("RETENTIVE_GPU_APPROXIMATE_ROWS is set, but search runs on the CPU. Unset it, or use a GPU.")
    if not has_faiss_gpu():
        raise SetupError(
            "RETENTIVE_GPU_APPROXIMATE_ROWS needs faiss-gpu. Uninstall faiss-cpu, and install Retentive's `gpu` extra."
        )
