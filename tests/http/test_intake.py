import asyncio
import json
from collections.abc import AsyncIterator
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from serve_app.http import intake
from tests.support.cluster import Cluster, eventually, ok
from tests.support.providers import Break, Providers

TEXTS = st.text('\\"[{,:aé', max_size=6)
DOCUMENTS = st.recursive(TEXTS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=9)
TEA = {"text": "tea", "user_id": "ana"}


def values_in(document: object) -> int:
    """An empty list or object counts as holding one."""
    if isinstance(document, dict):
        document = [*document, *document.values()]
    return max(1, len(document)) + sum(map(values_in, document)) if isinstance(document, list) else 0


def chat_with(arguments: object) -> dict[str, object]:
    call = {"id": "c", "function": {"name": "t", "arguments": json.dumps({"a": arguments})}}
    return {"model": "ollama/m", "messages": [{"role": "assistant", "tool_calls": [call]}]}


@given(DOCUMENTS, st.integers(1, 9))
def test_values_are_counted_wherever_a_step_ends(document: object, step_bytes: int) -> None:
    with patch.object(intake, "_STEP_BYTES", step_bytes):
        assert asyncio.run(intake.count_values(json.dumps(document).encode(), 10**9)) == values_in(document)


async def test_a_body_of_too_many_values_is_refused_on_any_route(cluster: Cluster) -> None:
    api = await cluster.api("acme", max_body_values=100)

    ok(await api.post("ingest", text="[,{:" * 100, user_id="ana", unread=[0] * 94))
    for path, body in (
        ("/v1/blink/ingest", " " * 5000 + json.dumps(TEA | {"unread": [0] * 95})),
        ("/mcp", json.dumps([{}] * 100)),
        ("/v1/chat/completions", json.dumps(chat_with([0] * 100))),
    ):
        response = await api.http.post(path, content=body)
        assert (response.status_code, "100 JSON keys and values" in response.text) == (413, True), path


async def test_values_count_towards_a_tenants_bytes(providers: Providers, cluster: Cluster) -> None:
    api, chat = await cluster.api("acme", max_tenant_body_bytes=1_000_000), chat_with([0] * 10_000)
    providers.will(Break("hang"))
    first = asyncio.create_task(api.status("POST", "/v1/chat/completions", **chat))
    await eventually(lambda: providers.hanging)

    assert await api.status("POST", "/v1/chat/completions", **chat) == 429
    assert await api.status("POST", "/v1/chat/completions", **chat_with("0," * 10_000)) == 200
    await providers.stop()
    await first


async def test_a_body_that_stalls_gives_up_its_place(cluster: Cluster) -> None:
    api = await cluster.api("acme", max_body_wait_s=0.05, max_tenant_requests=1)

    async def trickle() -> AsyncIterator[bytes]:
        while True:
            yield b" "
            await asyncio.sleep(0.01)

    async def large_and_slow() -> AsyncIterator[bytes]:
        yield b" " * 60 * intake.MIN_BYTES_PER_S
        await asyncio.sleep(0.1)
        yield json.dumps(TEA).encode()

    response = await api.http.post("/v1/blink/ingest", content=trickle())
    assert (response.status_code, "too slowly" in response.text) == (408, True)
    ok(await api.http.post("/v1/blink/ingest", content=large_and_slow()))
