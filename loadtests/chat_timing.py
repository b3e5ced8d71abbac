"""Times chats at any endpoint in OpenAI's format or Memoryblock's."""

import asyncio
import json
import statistics
import time
from typing import NamedTuple

import aiohttp

from loadtests.server import LocalServer
from loadtests.texts import questions
from loadtests.timing import percentiles

ROUNDS = 5
QUESTIONS = questions(1)


class Endpoint(NamedTuple):
    url: str
    key: str
    fields: dict[str, object]


async def ask(session: aiohttp.ClientSession, endpoint: Endpoint, history: int = 0, **fields: object) -> float:
    """Milliseconds to the whole reply or, in a stream, to its first token."""
    earlier = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " * 60} for n in range(history)]
    body = json.dumps(
        {**endpoint.fields, "messages": [*earlier, {"role": "user", "content": next(QUESTIONS)}], **fields}
    )
    headers = {"Authorization": f"Bearer {endpoint.key}", "Content-Type": "application/json"}
    started, answered, last = time.perf_counter(), None, b""
    async with session.post(endpoint.url, data=body, headers=headers) as response:
        async for chunk in response.content.iter_any():
            last = (last + chunk)[-2000:]
            if answered is None and b" word" in chunk:
                answered = time.perf_counter()
    if answered is None or (fields.get("stream") and b"[DONE]" not in last and b"event: done" not in last):
        raise RuntimeError(f"{response.status}: {last.decode()}")
    return (answered - started) * 1000


async def latencies(session: aiohttp.ClientSession, endpoints: dict[str, Endpoint], count: int, **fields) -> str:
    """Taken in turns, so that a drift in the machine's speed falls on all alike."""
    times_ms: dict[str, list[float]] = {name: [] for name in endpoints}
    for round_ in range(ROUNDS + 1):
        for name, endpoint in endpoints.items():
            timed = [await ask(session, endpoint, **fields) for _ in range(count // ROUNDS)]
            times_ms[name] += timed if round_ else []
    direct = statistics.median(times_ms.pop("direct"))
    added = (f"  {name}: {percentiles([ms - direct for ms in each])}" for name, each in times_ms.items())
    return "\n".join([f"(direct: {direct:.2f})", *added])


async def throughput(
    session: aiohttp.ClientSession, endpoint: Endpoint, clients: int, seconds: float, **fields
) -> float:
    async def client() -> int:
        count = 0
        while time.perf_counter() < started + seconds:
            await ask(session, endpoint, **fields)
            count += 1
        return count

    started = time.perf_counter()
    return sum(await asyncio.gather(*(client() for _ in range(clients)))) / (time.perf_counter() - started)


async def open_streams(session: aiohttp.ClientSession, server: LocalServer, endpoint: Endpoint, count: int) -> str:
    def resident_mb() -> float:
        return sum(each.memory_info().rss for each in replicas) / 2**20

    replicas = server.replicas("Ingress") + server.replicas("Adapters")
    before = peak = resident_mb()
    streams = asyncio.gather(*(ask(session, endpoint, model="ollama/slow", stream=True) for _ in range(count)))
    started, query_ms, headers = time.perf_counter(), [], {"Authorization": f"Bearer {endpoint.key}"}
    while not streams.done():
        asked = time.perf_counter()
        body = {"query": next(QUESTIONS), "user_id": "ana"}
        async with session.post(f"{server.url}/v1/blink/query", json=body, headers=headers) as response:
            response.raise_for_status()
            await response.read()
        query_ms.append((time.perf_counter() - asked) * 1000)
        peak = max(peak, resident_mb())
        await asyncio.sleep(0.05)
    return (
        f"{len(await streams)} streams of 15 s completed in {time.perf_counter() - started:.1f} s; the ingress and the "
        f"adapter grew by {peak - before:.0f} MB; {len(query_ms)} memory queries meanwhile, {percentiles(query_ms)}"
    )
