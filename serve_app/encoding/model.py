"""A model made ready once, in a cache folder, so that serving needs no hub and, on a CPU, no torch."""

import hashlib
import importlib.metadata
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from serve_app.errors import SetupError
from serve_app.kit.files import locked
from serve_app.settings import Settings

Device = Literal["cpu", "cuda"]
CACHE_FORMAT = 2
MANIFEST, TOKENIZER, ONNX_MODEL, TORCH_MODEL = "manifest.json", "tokenizer.json", "model.onnx", "torch"
TOKEN_KINDS = "token-kinds"


class Manifest(msgspec.Struct, frozen=True):
    encoder_id: str
    """Names the vector space: a hash of the weights, tokenizer, pooling and prompts."""
    dimension: int
    max_tokens: int
    pad_id: int
    special_tokens: bool
    query_prompt: str
    document_prompt: str


@dataclass(frozen=True)
class PreparedModel:
    folder: Path
    device: Device
    manifest: Manifest


def pick_device(settings: Settings) -> Device:
    if settings.device != "auto":
        return settings.device
    return "cuda" if has_gpu() else "cpu"


def has_gpu() -> bool:
    if not shutil.which("nvidia-smi") or importlib.metadata.version("torch").endswith("+cpu"):
        return False
    probe = [sys.executable, "-c", "import torch; raise SystemExit(not torch.cuda.is_available())"]
    return not subprocess.run(probe, capture_output=True).returncode


def prepare_model(settings: Settings) -> PreparedModel:
    """Download and convert the model, unless the cache has it."""
    device = pick_device(settings)
    folder = model_folder(settings, device)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder.with_suffix(".lock")):
        if not folder.exists():
            _convert(settings.model, device, folder)
    return PreparedModel(folder, device, msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest))


def model_folder(settings: Settings, device: Device) -> Path:
    return settings.model_cache_dir / _cache_name(settings.model, device)


def _cache_name(model: str, device: Device) -> str:
    source = Path(model)
    files = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(source.rglob("*.*"))]
    return f"{device}-{hashlib.sha256(repr((CACHE_FORMAT, model, files)).encode()).hexdigest()[:16]}"


def _convert(model: str, device: Device, folder: Path) -> None:
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    # In a process of its own, which takes torch's 400 MB with it when it ends.
    command = [sys.executable, "-m", "serve_app.encoding.convert", model, device, str(draft)]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        shutil.rmtree(draft)
        raise SetupError(f"The model {model!r} could not be prepared. {result.stdout.strip()}")
    draft.rename(folder)
