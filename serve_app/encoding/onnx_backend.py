"""The model on a CPU: ONNX Runtime, int8."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from serve_app.encoding.vectors import Bits
from serve_app.kit.arrays import Floats


class OnnxBackend:
    """Runs each text alone. Activations are scaled per run, so batch mates would shift each other's vectors.

    `threads` share one text, for latency; `workers` take a text each, for throughput.
    """

    def __init__(self, path: Path, threads: int, workers: int = 1) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Idle threads would otherwise spin on cores that the ingress and Postgres need next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            path,
            options,
            providers=["CPUExecutionProvider"],
            # That fused kernel is not vectorised: it takes three times as long as its parts.
            disabled_optimizers=["SkipLayerNormFusion"],
        )
        self._workers = ThreadPoolExecutor(workers) if workers > 1 else None

    def embed(self, token_ids: list[list[int]]) -> tuple[Floats, list[Bits]]:
        runs = list(self._workers.map(self._run, token_ids) if self._workers else map(self._run, token_ids))
        return np.concatenate([vector for vector, _ in runs]), [bits[0] for _, bits in runs]

    def _run(self, token_ids: list[int]) -> tuple[Floats, Bits]:
        ids = np.array([token_ids], np.int64)
        vector, bits = self._session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
        return vector, bits
