"""Builds a faiss inverted file of a bank's vectors, at four bits a dimension. It runs in a thread.

PyPI's faiss-gpu has no cuVS, and so no graph index. The lists are filled in RAM and then copied, since on the device
each would be moved many times as it grew, and freeing memory there stalls every stream.
"""

import math
from collections.abc import Callable
from typing import Any

import faiss
import numpy as np
import torch
from faiss.contrib.ivf_tools import add_preassigned

from serve_app.kit.arrays import Floats, Rows

PROBED_SHARE, MAX_PROBES = 8, 1024
"""A search reads one list in so many."""
SAMPLE_ROWS_PER_LIST = 40
READ_ROWS = 4096
"""Searches on the device wait for one such copy at most."""
SCRATCH_BYTES = 2**26
_ID_BYTES, _GROUP_ROWS = 8, 32


def _count_lists(rows: int) -> int:
    return max(1, min(2 * math.isqrt(rows), rows // SAMPLE_ROWS_PER_LIST))


def device_bytes(rows: int, dimension: int) -> int:
    """Each list is padded to whole groups, and its centre is held twice."""
    row_bytes = (dimension + 1) // 2 + _ID_BYTES
    return rows * row_bytes + _count_lists(rows) * (_GROUP_ROWS * row_bytes + 2 * 4 * dimension) + SCRATCH_BYTES


def build_index(read: Callable[[Rows], Floats], rows: int, dimension: int, device: torch.device) -> Any:
    """The index on `device`, or `None` if too few of the rows have vectors."""
    faiss.omp_set_num_threads(1)
    lists, place = _count_lists(rows), _placer(device)
    chosen = np.sort(np.random.default_rng(0).choice(rows, min(rows, lists * SAMPLE_ROWS_PER_LIST), replace=False))
    sample = np.concatenate([_filled(read, some)[1] for some in np.array_split(chosen, len(chosen) // READ_ROWS + 1)])
    if len(sample) < lists:
        return None
    assigner, centres = place(faiss.IndexFlatIP(dimension)), faiss.IndexFlatIP(dimension)
    clustering = faiss.Clustering(dimension, lists)
    clustering.spherical, clustering.niter, clustering.min_points_per_centroid = True, 10, 1
    clustering.train(sample, assigner)
    centres.add(faiss.vector_to_array(clustering.centroids).reshape(lists, dimension))

    four_bits = faiss.ScalarQuantizer.QT_4bit
    index = faiss.IndexIVFScalarQuantizer(centres, dimension, lists, four_bits, faiss.METRIC_INNER_PRODUCT, False)
    index.train(sample)
    index.nprobe = min(-(-lists // PROBED_SHARE), MAX_PROBES)
    for start in range(0, rows, READ_ROWS):
        ids, vectors = _filled(read, np.arange(start, min(start + READ_ROWS, rows)))
        if len(ids):
            add_preassigned(index, vectors, assigner.search(vectors, 1)[1].ravel(), ids)
    return place(index)


def _filled(read: Callable[[Rows], Floats], rows: Rows) -> tuple[Rows, Floats]:
    """Free rows are zero, and would all crowd into one list."""
    vectors = read(rows)
    filled = vectors.any(axis=1)
    return rows[filled], vectors[filled]


def _placer(device: torch.device) -> Callable[[Any], Any]:
    if device.type == "cpu":
        return lambda index: index
    # Faiss cannot use the memory that torch keeps in reserve.
    torch.cuda.empty_cache()
    # Resources serve one thread at a time, so each index has its own. By default they would take 1.5 GiB.
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(SCRATCH_BYTES)
    resources.setPinnedMemory(0)
    return lambda index: faiss.index_cpu_to_gpu(resources, device.index or 0, index)
