"""Routes and small bodies, and ways to bring a body to an exact size."""

import json
from collections.abc import Iterator

INGEST, BATCH, QUERY = "POST /v1/blink/ingest", "POST /v1/blink/ingest/batch", "POST /v1/blink/query"
ADD, LIST, CODE = "POST /v3/memories/add", "POST /v2/memories", "POST /v1/code/index"
CHAT, IMPORT = "POST /v1/chat/completions", "POST /v1/memories/import"
ORGS = "POST /api/v1/orgs/organizations"
HOOKS = "POST /api/v1/webhooks/projects/quiet"
ANA, REPO = {"user_id": "ana"}, {"user_id": "ana", "repo": "shop"}
TEA, ASK = ANA | {"text": "tea"}, ANA | {"query": "tea"}
HELLO = {"model": "ollama/m", "messages": [{"role": "user", "content": "Hello."}]}


def compact(body: object) -> bytes:
    return body if isinstance(body, bytes) else json.dumps(body, separators=(",", ":")).encode()


def prose(chars: int, seed: int = 0) -> str:
    """No word comes twice, which is the most work for the index."""
    return " ".join(f"w{seed}x{number}" for number in range(chars // 4 + 1))[:chars]


def padded(body: object, size: int) -> bytes:
    return compact(body).ljust(size)


def with_values(body: dict[str, object], count: int, value: bytes = b"{}") -> bytes:
    """In the place of "@" stands a list that brings the body's count to `count`."""
    text = compact(body)
    each = 1 + value.count(b"[") + value.count(b"{")
    copies, rest = divmod(count - sum(map(text.count, (b"[", b"{", b",", b":"))), each)
    return text.replace(b'"@"', b"[" + b",".join([value] * copies + [b"0"] * rest) + b"]")


def keys(size: int, seed: int = 0) -> dict[str, object]:
    """Metadata of `size` bytes. Each key of its own costs a shard an index."""
    many = {f"{seed:03x}{number:03x}": 1 for number in range(min(size // 11 - 1, 4096))}
    return many | {"z": "x" * (size - len(compact(many | {"z": ""})))}


def spread(total: int, each: int) -> Iterator[int]:
    return (min(each, total - start) for start in range(0, total, each))
