import asyncio
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import httpx2
import pytest

from retentive_client import ApiError, Client, RetentiveError, Unreachable
from retentive_client.settings import api_key, server_url
from tests.client.support import dead_address
from tests.support.cluster import Api, Cluster


async def test_the_native_api(cluster: Cluster, api: Api) -> None:
    def use(client: Client) -> None:
        stored = client.ingest("I avoid peanuts", user_id="ana", kind="fact", metadata={"a": 1}, timestamp="2026-01-02")
        batch = client.ingest_batch({"text": text, "user_id": "a&b/é"} for text in ("Tea", "Coffee"))
        found = client.query("Which foods?", user_id="ana", filters={"a": 1}, mode="synthesize")
        [memory] = found.results
        assert (memory.id, memory.kind, memory.created_at) == (stored.id, "fact", datetime(2026, 1, 2, tzinfo=UTC))
        assert found.citations is not None

        with pytest.raises(ApiError, match="`memory_id` must not be blank") as refusal:
            client.forget(None, user_id="ana")
        assert refusal.value.status == 400
        with pytest.raises(RetentiveError, match="`projectid`"):
            client.ingest("x", user_id="ana", projectid="p")
        assert client.forget(batch[0].id).user_id == "a&b/é"
        assert client.forget_user("a&b/é").deleted_count == 1

        scope = {"user_id": "ana", "project_id": "web"}
        indexed = client.index_code("shop", {"cart.py": "def total(items): return 1 / 0", ".env": "A=1"}, **scope)
        assert (indexed.indexed, [each.path for each in indexed.skipped]) == (1, [".env"])
        assert (client.code_repos(**scope), list(client.code_index("shop", **scope).files)) == (["shop"], ["cart.py"])
        assert client.search_code("shop", "total", language="python", **scope)[0].symbol == "total"
        assert client.localize("shop", "`total` divides by zero", **scope)[0].reason
        client.delete_code_index("shop", **scope)
        assert client.code_repos(**scope) == []

    with Client(f" {await cluster.serve(api)}/mcp/", f"Bearer {api.key}\n") as client:
        await asyncio.to_thread(use, client)
    assert await api.entities() == {"user:ana": 1}


def test_it_backs_off_while_the_server_is_busy(monkeypatch: pytest.MonkeyPatch) -> None:
    def answers() -> Iterator[httpx2.Response]:
        yield from (httpx2.Response(503), httpx2.Response(429), httpx2.Response(429, headers={"Retry-After": "7"}))
        yield httpx2.Response(200, json={"repos": ["shop"]})
        yield httpx2.Response(429, headers={"Retry-After": "3600"}, json={"detail": "Over the limit."})
        yield httpx2.Response(502, text="<html>")
        yield httpx2.Response(200, text="<html>")

    with dead_address() as (url, _), Client(url, "key") as client:
        with pytest.raises(Unreachable, match="retentive up"):
            client.code_repos()
        pauses, script = [], answers()
        monkeypatch.setattr(time, "sleep", pauses.append)
        monkeypatch.setattr(httpx2.HTTPTransport, "handle_request", lambda *_: next(script))
        assert client.code_repos() == ["shop"]
        for message in ("Over the limit", "502 Bad Gateway", "does not answer as Retentive"):
            with pytest.raises(RetentiveError, match=message):
                client.code_repos()
    assert all(least <= pause <= 1.2 * least for pause, least in zip(pauses, (0.25, 0.5, 7), strict=True))


def test_addresses_and_keys_as_people_type_them() -> None:
    for typed in (
        "localhost:8420",
        '"http://localhost:8420/"',
        "HTTP://LocalHost:8420/mcp",
        "localhost:8420/v1/blink/",
    ):
        assert server_url(typed) == "http://localhost:8420"
    assert server_url("https://mcp/memory/mcp/") == "https://mcp/memory"
    for typed in ("memory.example.com", "rtv_secret", "http://", "http://a:b@host", "http://host:port"):
        with pytest.raises(RetentiveError, match="BLINK_API_URL") as refusal:
            server_url(typed)
        assert "secret" not in str(refusal.value)
    for typed in (" rtv_1\r\n", "bearer  rtv_1", "'Token rtv_1'", "Authorization: Bearer rtv_1"):
        assert api_key(typed) == "rtv_1"
    for typed in ("", "rtv 1", "${BLINK_API_KEY}", "“rtv_1”"):
        with pytest.raises(RetentiveError, match="BLINK_API_KEY"):
            api_key(typed)
