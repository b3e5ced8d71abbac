import json

from serve_app.records.memory import Memory


def memory(number: int, text: str = "text", metadata: object = None, created_us: int = 0, **ids: str | None) -> Memory:
    entities = ids.get("agent_id"), None, ids.get("run_id")
    return Memory(
        f"mem_{number}", text, "memory", json.dumps(metadata or {}), *entities, created_us, created_us, number
    )
