"""Finds the memories of one bank that say the same thing, in time that grows with their number."""

from collections import defaultdict
from collections.abc import Callable, Hashable

import numpy as np

from serve_app.consolidation.gist import fingerprinter, gist_of
from serve_app.kit.arrays import Floats
from serve_app.kit.pacing import paced
from serve_app.records.identity import canonical_metadata
from serve_app.records.memory import Memory
from serve_app.search.index import SearchIndex

MAX_SURVIVORS_COMPARED = 16
_ROUNDING = 1e-4


async def duplicates_among(memories: list[Memory], index: SearchIndex, threshold: float) -> list[tuple[Memory, Memory]]:
    """Each duplicate, with the newer memory that replaces it."""
    # A gist is slow to work out, so two quicker tests first leave out most of those that can have no twin.
    fingerprint = fingerprinter()
    memories = await _sharing(memories, lambda memory: hash(_what_must_agree(memory)))
    memories = await _sharing(memories, lambda memory: fingerprint(memory.text))
    alike = defaultdict(list)
    async for memory in paced(memories):
        if not memory.traits.immutable:
            alike[_what_must_agree(memory), gist_of(memory.text)].append(memory)
    pairs = []
    async for group in paced(group for group in alike.values() if len(group) > 1):
        survivors: list[tuple[Memory, Floats]] = []
        async for memory in paced(sorted(group, key=lambda each: each.said_at, reverse=True)):
            if index.get(memory.id) is not memory:
                continue
            vector = _direction(index, memory)
            close = (newer for newer, other in survivors if vector @ other >= threshold - _ROUNDING)
            if survivor := next(close, None):
                pairs.append((memory, survivor))
            elif len(survivors) < MAX_SURVIVORS_COMPARED:
                survivors.append((memory, vector))
    return pairs


async def _sharing(memories: list[Memory], key: Callable[[Memory], int]) -> list[Memory]:
    """Those whose key is not theirs alone. It is a number, which takes little RAM to keep for each memory."""
    firsts: dict[int, Memory] = {}
    shared: dict[str, Memory] = {}
    async for memory in paced(memories):
        if (first := firsts.setdefault(key(memory), memory)) is not memory:
            shared[first.id], shared[memory.id] = first, memory
    return list(shared.values())


def _what_must_agree(memory: Memory) -> Hashable:
    traits = memory.traits
    given_categories = () if traits.classified else traits.categories
    facts = traits.expires_us, traits.role or "user", traits.name, given_categories
    # Whether it was inferred decides only whether a search by its agent finds it.
    visibility = bool(memory.agent_id) and traits.inferred
    return memory.tags, memory.kind, canonical_metadata(memory.metadata_json), facts, visibility


def _direction(index: SearchIndex, memory: Memory) -> Floats:
    total: Floats = index.vectors_of(memory).sum(axis=0, dtype=np.float32)
    return total / (np.linalg.norm(total) or np.float32(1))
