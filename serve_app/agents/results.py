"""What an agent is shown of a route's answer. Each field costs it context, so empty ones are left out."""

from typing import Any

from msgspec import Struct

MAX_LISTED_CHARS = 2_000


class Compact(Struct, omit_defaults=True):
    pass


class ShownMemory(Compact):
    id: str
    memory: str
    score: float | None = None
    user_id: str | None = None
    agent_id: str | None = None
    app_id: str | None = None
    run_id: str | None = None
    metadata: dict[str, Any] = {}
    categories: list[str] = []
    updated_at: str | None = None
    truncated: bool = False


class Memories(Compact):
    results: list[ShownMemory]
    count: int | None = None
    event_id: str | None = None
    status: str | None = None

    def brief(self, known_ids: dict[str, str]) -> "Memories":
        """Without the ids that all of them share, and with long texts cut short."""
        for memory in self.results:
            for entity in known_ids:
                setattr(memory, entity, None)
            memory.truncated = len(memory.memory) > MAX_LISTED_CHARS
            memory.memory = memory.memory[:MAX_LISTED_CHARS]
            memory.score = memory.score and round(memory.score, 3)
            memory.updated_at = memory.updated_at and memory.updated_at[: len("2026-10-24T19:35")] + "Z"
        return self


class Deleted(Compact):
    message: str
    deleted_count: int
    event_id: str
