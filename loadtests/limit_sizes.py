"""For each limit on one request, a costly request of a given size."""

import json
from collections.abc import Callable
from typing import NamedTuple

from loadtests.limit_bodies import (
    ADD,
    ANA,
    ASK,
    BATCH,
    CHAT,
    CODE,
    HELLO,
    HOOKS,
    IMPORT,
    INGEST,
    LIST,
    ORGS,
    QUERY,
    REPO,
    TEA,
    compact,
    keys,
    padded,
    prose,
    spread,
    with_values,
)
from serve_app.filters.parser import MAX_FULL_LISTS
from serve_app.settings import KIB, MIB, Settings


class Size(NamedTuple):
    name: str
    limit: int
    route: str
    body: Callable[[int], object]
    status: int = 400
    """Past the limit. A 200 is for an item that is skipped."""
    cause: str | None = None
    """In the refusal; by default, the limit itself."""


def sizes(limits: Settings, receiver_url: str) -> list[Size]:
    def tool(parameters: object) -> dict[str, object]:
        return HELLO | {"tools": [{"name": "t", "parameters": {"a": parameters}}]}

    def called(arguments: str) -> dict[str, object]:
        call = {"id": "c", "function": {"name": "t", "arguments": arguments}}
        return HELLO | {"messages": [{"role": "assistant", "tool_calls": [call]}]}

    def nested(levels: int) -> object:
        return {"NOT": nested(levels - 1)} if levels > 1 else {"a": 1}

    def listing(field: str, value: object, count: int) -> dict[str, object]:
        return {"OR": [{field: {"in": [value] * size}} for size in spread(count, limits.max_filter_values)]}

    def large_filter(size: int) -> bytes:
        source = compact(listing("a", json.loads("[" * 18 + "]" * 18), all_values))
        return compact(ASK | {"filters": "@"}).replace(b'"@"', source[:-1].ljust(size - 1) + b"}")

    def wide_batch(count: int) -> bytes:
        memories = [TEA | {"user_id": "wide", "metadata": keys(10_900, seed)} for seed in range(1000)]
        return with_values({"memories": memories, "unread": "@"}, count, b"0")

    values, hook = limits.max_body_values, {"name": "n", "url": receiver_url}
    all_values = MAX_FULL_LISTS * limits.max_filter_values
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"a": "@"}}
    return [
        Size("max_body_bytes: white space", limits.max_body_bytes, INGEST, lambda n: padded(TEA, n), 413),
        Size(
            "max_body_bytes: a tool's text",
            limits.max_body_bytes,
            CHAT,
            lambda n: padded(tool("x" * (n - 999)), n),
            413,
        ),
        Size("max_body_values: objects", values, CHAT, lambda n: with_values(tool("@"), n), 413),
        Size("max_body_values: nests", values, CHAT, lambda n: with_values(tool("@"), n, b"[" * 99 + b"]" * 99), 413),
        Size("max_body_values: MCP", values, "POST /mcp", lambda n: with_values(ping, n), 413),
        Size(
            "max_body_values: arguments", values, CHAT, lambda n: called(with_values({"a": "@"}, n - 1).decode()), 413
        ),
        Size("max_body_values: metadata keys", values, BATCH, wide_batch, 413),
        Size("a record's body", MIB, ORGS, lambda n: padded({"name": "n"}, n), 413),
        Size("a record's nesting", 32, ORGS, lambda n: {"name": "n", "unread": nested(n - 1)}),
        Size("max_text_chars", limits.max_text_chars, INGEST, lambda n: TEA | {"text": prose(n)}),
        Size("max_query_chars", limits.max_query_chars, QUERY, lambda n: ASK | {"query": prose(n)}),
        Size("max_turn_chars", limits.max_turn_chars, ADD, lambda n: ANA | {"text": ("tea and milk. " * n)[:n]}),
        Size(
            "max_batch_memories",
            limits.max_batch_memories,
            BATCH,
            lambda n: {"memories": [{"user_id": user, "text": "tea"} for user in range(n)]},
        ),
        Size(
            "max_batch_chars",
            limits.max_batch_chars,
            BATCH,
            lambda n: {
                "memories": [
                    ANA | {"text": f"{at}".ljust(size, "x")} for at, size in enumerate(spread(n, limits.max_text_chars))
                ]
            },
            413,
        ),
        Size(
            "max_messages",
            limits.max_messages,
            ADD,
            lambda n: {"user_id": "talker", "messages": list(map(str, range(n)))},
        ),
        Size("max_metadata_bytes", limits.max_metadata_bytes, INGEST, lambda n: TEA | {"metadata": keys(n)}),
        Size(
            "metadata times turns",
            limits.max_body_bytes // (64 * KIB),
            ADD,
            lambda n: {
                "user_id": "copier",
                "messages": list(map(str, range(n))),
                "metadata": {"a": "x" * (64 * KIB - 8)},
            },
            cause="metadata",
        ),
        Size("max_nesting", limits.max_nesting, QUERY, lambda n: ASK | {"filters": nested(n)}),
        Size("max_filter_bytes", limits.max_filter_bytes, QUERY, large_filter, 413),
        Size("all of a filter's values", all_values, QUERY, lambda n: ASK | {"filters": listing("created_at", 1, n)}),
        Size(
            "max_filter_conditions",
            limits.max_filter_conditions,
            QUERY,
            lambda n: ASK | {"filters": {"OR": [{"keywords": f"word {at}"} for at in range(n)]}},
        ),
        Size(
            "max_filter_values",
            limits.max_filter_values,
            LIST,
            lambda n: {"filters": {"user_id": {"in": list(range(n))}}},
        ),
        Size("max_page_size", limits.max_page_size, LIST, lambda n: {"user_id": "copier", "page_size": n}),
        Size("keywords", 1_000_000, LIST, lambda n: ANA | {"keywords": "x" * n}),
        Size("fields", 100, LIST, lambda n: ANA | {"fields": ["id"] * n}),
        Size("top_k", 100, QUERY, lambda n: ASK | {"user_id": "talker", "top_k": n}),
        Size("an id", 256, INGEST, lambda n: TEA | {"user_id": "é" * n}),
        Size("a name", 256, ORGS, lambda n: {"name": "é" * n}),
        Size("a description", 100_000, ORGS, lambda n: {"name": "n", "description": prose(n)}),
        Size("categories", 200, ADD, lambda n: TEA | {"custom_categories": {f"c{at}": prose(200) for at in range(n)}}),
        Size("a category's name", 256, ADD, lambda n: TEA | {"categories": ["c" * n]}),
        Size("a category's description", 2000, ADD, lambda n: TEA | {"custom_categories": {"c": prose(n)}}),
        Size(
            "a feedback reason",
            10_000,
            IMPORT,
            lambda n: {"memories": [ANA | {"memory": "a", "feedback_reason": "x" * n}]},
            200,
        ),
        Size(
            "source turns",
            100_000,
            IMPORT,
            lambda n: {"memories": [ANA | {"memory": "b", "source_turn_ids": list(map(str, range(n)))}]},
            200,
        ),
        Size("tools", 1024, CHAT, lambda n: HELLO | {"tools": [{"name": f"t{at}"} for at in range(n)]}),
        Size("a model's name", 512, CHAT, lambda n: HELLO | {"model": "ollama/" + "m" * n}, cause="model"),
        Size("a provider's key", 8192, "PUT /api/auth/openai", lambda n: {"apiKey": "k" * n}, cause="too long"),
        Size("token caps", 1000, "PUT /api/usage/limits", lambda n: {"models": {f"openai/{at}": 1 for at in range(n)}}),
        Size("a block's name", 32, "POST /api/blocks", lambda n: {"name": "b" * n}),
        Size("a block's goals", 1000, "POST /api/blocks", lambda n: {"name": "keen", "goals": [prose(1000)] * n}),
        Size("a webhook's URL", 4096, HOOKS, lambda n: hook | {"url": f"{receiver_url}/".ljust(n, "x")}),
        Size("a webhook's events", 64, HOOKS, lambda n: hook | {"event_types": ["memory_add"] * n}),
        Size("a path", 1024, CODE, lambda n: REPO | {"files": [{"path": "p" * n, "content": "x"}]}),
        Size("paths removed", 100_000, CODE, lambda n: REPO | {"removed": list(map(str, range(n)))}),
        Size(
            "files",
            500,
            CODE,
            lambda n: REPO | {"files": [{"path": f"{at}.py", "content": "x = 1"} for at in range(n)]},
        ),
        Size(
            "max_code_file_bytes",
            limits.max_code_file_bytes,
            CODE,
            lambda n: REPO | {"files": [{"path": "deep.py", "content": ("[\n" * n)[:n]}]},
            200,
        ),
    ]
