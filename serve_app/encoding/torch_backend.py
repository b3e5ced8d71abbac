"""The model on a GPU: fp16, replayed as one CUDA graph for each (batch, length) bucket."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from serve_app.encoding.model import TORCH_MODEL, Manifest
from serve_app.encoding.vectors import Bits
from serve_app.kit.arrays import Floats, Rows

LENGTHS = (16, 32, 64, 96, 144, 256, 512)
BATCHES = (1, 4, 16, 64, 256)
MAX_BUCKET_TOKENS = 16_384
PADDING = -1
MIN_HALF_COSINE = 0.99

STRONG_SHARE = 0.75
"""Of the mean size of a token's dimensions. About half of them pass it."""

Replay = Callable[[Rows], tuple[Floats, Bits]]
"""From padded tokens to vectors and bits, which are good until the next run."""


def is_static(model: SentenceTransformer) -> bool:
    return isinstance(getattr(model[0], "embedding", None), torch.nn.EmbeddingBag)


class Embedder(torch.nn.Module):
    """A sentence-transformers model as a function from padded tokens to unit vectors, and to each token's bits."""

    place_values: torch.Tensor

    def __init__(self, model: SentenceTransformer) -> None:
        super().__init__()
        self.model = model
        self.register_buffer("place_values", torch.tensor([2**place for place in range(8)], dtype=torch.int32))

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if is_static(self.model):
            tokens = self.model.get_parameter("0.embedding.weight")[input_ids]
            vectors = (tokens * attention_mask.unsqueeze(-1)).float().sum(dim=1)
        else:
            features = self.model({"input_ids": input_ids, "attention_mask": attention_mask})
            tokens, vectors = features["token_embeddings"], features["sentence_embedding"].float()
        return torch.nn.functional.normalize(vectors, dim=-1), self._bits(tokens)

    def _bits(self, tokens: torch.Tensor) -> torch.Tensor:
        if spare := -tokens.shape[-1] % 64:
            tokens = torch.nn.functional.pad(tokens, (0, spare))
        sizes = tokens.abs()
        bits = torch.cat([tokens > 0, sizes > STRONG_SHARE * sizes.mean(dim=-1, keepdim=True)], dim=-1)
        octets: torch.Tensor = bits.unflatten(-1, (-1, 8)) * self.place_values
        return octets.sum(dim=-1, dtype=torch.int32).to(torch.uint8)


class TorchBackend:
    """Off CUDA, the same buckets run eagerly."""

    def __init__(self, model: SentenceTransformer, manifest: Manifest, device: torch.device) -> None:
        self._manifest = manifest
        self._device = device
        self._embedder = Embedder(model).to(device).eval()
        self._lower_precision()
        self._lengths = [*(length for length in LENGTHS if length < manifest.max_tokens), manifest.max_tokens]
        self._batches = {
            length: [batch for batch in BATCHES if batch * length <= MAX_BUCKET_TOKENS] for length in self._lengths
        }
        buckets = [(batch, length) for length, batches in self._batches.items() for batch in batches]
        on_gpu = device.type == "cuda"
        self._replays = self._capture_all(buckets) if on_gpu else dict.fromkeys(buckets, self._run_eagerly)

    @classmethod
    def load(cls, folder: Path, manifest: Manifest, device: str) -> "TorchBackend":
        model = SentenceTransformer(str(folder / TORCH_MODEL), device="cpu", local_files_only=True)
        return cls(model, manifest, torch.device(device))

    def embed(self, token_ids: list[list[int]]) -> tuple[Floats, list[Bits]]:
        bits: dict[int, Bits] = {}
        vectors = np.empty((len(token_ids), self._manifest.dimension), np.float32)
        for length, texts in self._by_length(token_ids).items():
            batches = self._batches[length]
            for start in range(0, len(texts), batches[-1]):
                chosen = texts[start : start + batches[-1]]
                batch = batches[bisect_left(batches, len(chosen))]
                padded = np.full((batch, length), PADDING, np.int64)
                # A filler row needs one real token: attention over none gives NaN.
                padded[:, 0] = self._manifest.pad_id
                for row, text in enumerate(chosen):
                    padded[row, : len(token_ids[text])] = token_ids[text]
                batch_vectors, batch_bits = self._replays[batch, length](padded)
                vectors[chosen] = batch_vectors[: len(chosen)]
                bits.update(zip(chosen, batch_bits[: len(chosen)].copy(), strict=True))
        return vectors, [bits[text] for text in range(len(token_ids))]

    @torch.no_grad()
    def forward(self, padded: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The mask is derived on the device, so that a run needs one upload."""
        real = padded != PADDING
        vectors, bits = self._embedder(torch.where(real, padded, self._manifest.pad_id), real.long())
        return vectors, bits

    def _run_eagerly(self, padded: Rows) -> tuple[Floats, Bits]:
        vectors, bits = self.forward(torch.from_numpy(padded))
        return vectors.numpy(), bits.numpy()

    def _lower_precision(self) -> None:
        probe = torch.arange(5, 21, device=self._device).unsqueeze(0)
        weights = self._embedder.float().state_dict()
        expected = self.forward(probe)[0]
        self._embedder.half()
        # Some models overflow in fp16, which gives NaN.
        if not (self.forward(probe)[0] * expected).sum() > MIN_HALF_COSINE:
            # Widening alone would keep what fp16 has rounded off, or made infinite.
            self._embedder.float().load_state_dict(weights)

    def _by_length(self, token_ids: list[list[int]]) -> dict[int, list[int]]:
        longest = self._lengths[bisect_left(self._lengths, max(map(len, token_ids)))]
        if longest * len(token_ids) <= MAX_BUCKET_TOKENS // 8:
            # A small batch is bound by launches, not by padding.
            return {longest: list(range(len(token_ids)))}
        groups = defaultdict(list)
        for text, ids in enumerate(token_ids):
            groups[self._lengths[bisect_left(self._lengths, len(ids))]].append(text)
        return groups

    def _capture_all(self, buckets: list[tuple[int, int]]) -> dict[tuple[int, int], Replay]:
        # A stream of its own, so that a text never waits for a large bank's scan. Only one, since cuBLAS keeps a
        # workspace of up to 32 MiB for each stream that it has run on.
        stream, pool = torch.cuda.Stream(priority=-1), torch.cuda.graph_pool_handle()
        stream.wait_stream(torch.cuda.current_stream())
        # The graphs share one memory pool, so the largest is captured first.
        buckets = sorted(buckets, key=lambda bucket: -bucket[0] * bucket[1])
        return {bucket: self._capture(bucket, stream, pool) for bucket in buckets}

    def _capture(self, bucket: tuple[int, int], stream: torch.cuda.Stream, pool: "torch.cuda._POOL_HANDLE") -> Replay:
        sent = torch.full(bucket, self._manifest.pad_id, dtype=torch.int64).pin_memory()
        # Warm up with padding, so that the kernels for masked attention are the ones loaded.
        sent[:, -1] = PADDING
        with torch.cuda.stream(stream):
            for _ in range(2):
                examples = self.forward(sent.to(self._device))
        # The copies are part of the graph, so that a run is one launch and one wait.
        received = [torch.empty(each.shape, dtype=each.dtype, pin_memory=True) for each in examples]
        graph, usual = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
        with torch.cuda.graph(graph, pool=pool, stream=stream, capture_error_mode="thread_local"):
            for target, output in zip(received, self.forward(sent.to(self._device, non_blocking=True)), strict=True):
                target.copy_(output, non_blocking=True)
        tokens, vectors, bits = (each.numpy() for each in (sent, *received))

        def replay(padded: Rows) -> tuple[Floats, Bits]:
            tokens[:] = padded
            torch.cuda.set_stream(stream)
            try:
                graph.replay()
            finally:
                torch.cuda.set_stream(usual)
            stream.synchronize()
            return vectors, bits

        # The first launch uploads the graph, which no request should wait for.
        replay(tokens)
        return replay
