"""Fills a cache folder from a sentence-transformers model: `python -m ... MODEL DEVICE FOLDER`."""

import hashlib
import logging
import sys
import tempfile
import warnings
from pathlib import Path

import msgspec
import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer

from serve_app.encoding.model import MANIFEST, ONNX_MODEL, TOKEN_KINDS, TOKENIZER, TORCH_MODEL, Manifest
from serve_app.encoding.onnx_backend import OnnxBackend
from serve_app.encoding.tokens import TextTokenizer, token_kinds
from serve_app.encoding.torch_backend import Embedder, TorchBackend, is_static
from serve_app.encoding.vectors import Backend

MAX_TOKENS = 512
MIN_COSINE = 0.97
ONNX_MAX_BYTES = 2_000_000_000
PROBES = [
    "Hi",
    "Where does Ana live now?",
    "The deploy failed with ERR_CONN_RESET in auth_service.py, so we rolled back on Friday night. " * 3,
]


def convert(name: str, device: str, folder: Path) -> None:
    # Weights that a checkpoint lacks are drawn at random, and every node must arrive at the same fingerprint.
    torch.manual_seed(0)
    model = SentenceTransformer(name, device="cpu").float().eval()
    tokenizer = Tokenizer.from_str(getattr(model.tokenizer, "backend_tokenizer", model.tokenizer).to_str())
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.save(str(folder / TOKENIZER))
    (folder / TOKEN_KINDS).write_bytes(token_kinds(tokenizer))
    manifest = _describe(model, tokenizer)
    (folder / MANIFEST).write_bytes(msgspec.json.encode(manifest))

    probes = list(map(TextTokenizer(folder, manifest).query, PROBES))
    expected = model.encode(PROBES, prompt=manifest.query_prompt, normalize_embeddings=True)

    def agrees(backend: Backend) -> bool:
        return bool((backend.embed(probes)[0] * expected).sum(axis=1).min() >= MIN_COSINE)

    if device == "cuda":
        model.save(str(folder / TORCH_MODEL), create_model_card=False)
        faithful = agrees(TorchBackend(model, manifest, torch.device("cpu")))
    else:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _export(model, Path(scratch) / ONNX_MODEL)
            _quantise(Path(scratch) / ONNX_MODEL, folder / ONNX_MODEL)
        faithful = agrees(OnnxBackend(folder / ONNX_MODEL, threads=1))
        if not faithful:
            # Outliers in some models' activations do not survive int8.
            _export(model, folder / ONNX_MODEL)
            faithful = agrees(OnnxBackend(folder / ONNX_MODEL, threads=1))
    if not faithful:
        raise ValueError("Its converted form does not reproduce the output of sentence-transformers.")


def _describe(model: SentenceTransformer, tokenizer: Tokenizer) -> Manifest:
    def prompt(*names: str) -> str:
        return next(filter(None, map(model.prompts.get, [*names, model.default_prompt_name or ""])), "")

    prompts = prompt("query"), prompt("document", "passage", "corpus")
    # Only what defines the vectors, in a form that a new library version leaves alone.
    pooling = [getattr(module, "pooling_mode", None) for module in model]
    fingerprint = hashlib.sha256(repr((prompts, pooling, sorted(tokenizer.get_vocab().items()))).encode())
    for name, weights in model.named_parameters():
        if ".pooler." not in name:
            fingerprint.update(np.ascontiguousarray(weights.detach().numpy()).data)
    return Manifest(
        encoder_id=fingerprint.hexdigest()[:16],
        dimension=len(model.encode(PROBES[0])),
        max_tokens=int(min(model.max_seq_length or MAX_TOKENS, MAX_TOKENS)),
        pad_id=getattr(model.tokenizer, "pad_token_id", None) or 0,
        special_tokens=not is_static(model),
        query_prompt=prompts[0],
        document_prompt=prompts[1],
    )


def _export(model: SentenceTransformer, path: Path) -> None:
    if not is_static(model):
        model[0].auto_model.set_attn_implementation("eager")  # type: ignore[operator, union-attr]
    example = torch.full((2, 9), 5), torch.ones(2, 9, dtype=torch.int64)
    axes = {0: "batch", 1: "tokens"}
    torch.onnx.export(
        Embedder(model).eval(),
        example,
        path,
        input_names=["input_ids", "attention_mask"],
        dynamic_shapes=(axes, axes),
        verbose=False,
    )


def _quantise(source: Path, target: Path) -> None:
    # Without `reduce_range`, sums saturate on processors that lack VNNI.
    quantize_dynamic(
        source,
        target,
        op_types_to_quantize=["MatMul"],
        weight_type=QuantType.QInt8,
        per_channel=True,
        reduce_range=True,
        # Weights in a file of their own are paged in as rare words arrive, so only a huge model gets one.
        use_external_data_format=sum(file.stat().st_size for file in source.parent.iterdir()) > ONNX_MAX_BYTES,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    try:
        convert(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
    except Exception as error:
        print(f"{type(error).__name__}: {str(error)[:600]}")
        sys.exit(1)
