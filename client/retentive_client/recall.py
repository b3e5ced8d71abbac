"""A repository's decisions, for the start of a session."""

from dataclasses import dataclass, field
from typing import Any

from retentive_client.remote_tools import RemoteTools

MAX_MEMORIES = 50
MAX_MEMORY_CHARS = 600
MAX_CHARS = 8_000


@dataclass(frozen=True)
class _Memory:
    memory: str
    updated_at: str
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Page:
    count: int
    results: list[_Memory]


def decisions(remote: RemoteTools, scope: str | None) -> str:
    """The newest that fit; empty if there are none."""
    page = remote.read("get_memories", {"page_size": MAX_MEMORIES}, scope, _Page)
    lines, room = [], MAX_CHARS
    for line in map(_line, sorted(page.results, key=lambda memory: memory.updated_at, reverse=True)):
        if (room := room - len(line)) < 0:
            break
        lines.append(line)
    if not lines:
        return ""
    if page.count > len(lines):
        lines.append(f"search_memories finds {page.count - len(lines):,} more.")
    subject = f" on {scope}" if scope else ""
    return "\n".join([f"Notes from earlier sessions{subject}, kept in Retentive:", *lines, ""])


def _line(memory: _Memory) -> str:
    text, name = " ".join(memory.memory.split()), memory.metadata.get("memory_name")
    label = f"{memory.updated_at[:10]}, {' '.join(str(name).split())}" if name else memory.updated_at[:10]
    return f"- ({label}) {text[:MAX_MEMORY_CHARS]}{'...' * (len(text) > MAX_MEMORY_CHARS)}"
