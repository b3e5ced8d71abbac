"""The gateway beside LiteLLM's proxy, in one run and against one mock: `python -m loadtests.gateway --litellm PATH`."""

import argparse
import asyncio
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import aiohttp
import psutil

from loadtests.server import LocalServer, free_port, scratch_server
from loadtests.texts import questions
from loadtests.timing import percentiles

ROUNDS = 5
LONG_HISTORY = 200
_QUESTIONS = questions(1)


class Endpoint(NamedTuple):
    url: str
    key: str
    fields: dict[str, object]


async def ask(session: aiohttp.ClientSession, endpoint: Endpoint, history: int = 0, **fields: object) -> float:
    """Milliseconds to the whole reply or, in a stream, to its first token."""
    earlier = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}. " * 60} for n in range(history)]
    body = json.dumps(
        {**endpoint.fields, "messages": [*earlier, {"role": "user", "content": next(_QUESTIONS)}], **fields}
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
        body = {"query": next(_QUESTIONS), "user_id": "ana"}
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


@contextmanager
def listening(command: list[str], port: int, **environment: str) -> Iterator[None]:
    process = psutil.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.2)
        yield
    finally:
        for each in [*process.children(recursive=True), process]:
            each.kill()


def start_litellm(stack: ExitStack, program: str, mock_url: str, folder: Path, workers: int) -> Endpoint:
    """As its production guide has it, with no database or callbacks, which would only slow it."""
    port, key, config = free_port(), "sk-benchmark-" + os.urandom(16).hex(), folder / "litellm.yaml"
    model = {"model_name": "mock", "litellm_params": {"model": "openai/mock", "api_base": mock_url, "api_key": "k"}}
    settings = {"general_settings": {"master_key": key}, "litellm_settings": {"telemetry": False}}
    config.write_text(json.dumps({"model_list": [model], **settings}))
    command = [
        program,
        "--config",
        str(config),
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--num_workers",
        str(workers),
    ]
    quiet = {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    stack.enter_context(listening(command, port, **quiet, LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True"))
    return Endpoint(f"http://127.0.0.1:{port}/v1/chat/completions", key, {"model": "mock"})


async def measure(server: LocalServer, endpoints: dict[str, Endpoint], options: argparse.Namespace) -> None:
    ours = endpoints["/v1/chat/completions"]
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2)) as session:
        print(f"The first chat, which starts the adapter: {await ask(session, ours):.0f} ms")
        print("Added ms, whole reply", await latencies(session, endpoints, options.requests))
        print("Added ms, first token", await latencies(session, endpoints, options.requests // 4, stream=True))
        print(
            "Added ms, 100 KB prompt", await latencies(session, endpoints, options.requests // 4, history=LONG_HISTORY)
        )
        remembering = ours._replace(fields=ours.fields | {"memory": {"user_id": "ana"}})
        print(
            "Added ms, with memory", await latencies(session, {"direct": endpoints["direct"], "ours": remembering}, 100)
        )
        for stream in (False, True):
            print(f"{'Streams' if stream else 'Whole replies'} a second, {options.clients} clients")
            for name in ("/v1/chat/completions", "LiteLLM"):
                if name in endpoints:
                    rate = await throughput(session, endpoints[name], options.clients, options.seconds, stream=stream)
                    print(f"  {name}: {rate:.0f}")
        print(await open_streams(session, server, ours, options.streams))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", help="The `litellm` program, installed apart with the extra `proxy`.")
    parser.add_argument("--litellm-workers", type=int, default=os.cpu_count())
    parser.add_argument("--requests", type=int, default=400)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--streams", type=int, default=500)
    options, port = parser.parse_args(), free_port()
    mock_url = f"http://127.0.0.1:{port}/v1"
    with ExitStack() as stack:
        stack.enter_context(listening([sys.executable, "-m", "loadtests.mock_provider", str(port)], port))
        server = stack.enter_context(scratch_server(OLLAMA_BASE_URL=mock_url))
        server.start()
        client, key = server.client(), server.new_key("benchmark")
        client.ingest_batch([{"text": next(_QUESTIONS), "user_id": "ana"} for _ in range(1000)])
        endpoints = {
            "direct": Endpoint(f"{mock_url}/chat/completions", "k", {"model": "mock"}),
            "/v1/chat": Endpoint(f"{server.url}/v1/chat", key, {"adapter": "ollama", "model": "mock"}),
            "/v1/chat/completions": Endpoint(f"{server.url}/v1/chat/completions", key, {"model": "ollama/mock"}),
        }
        if options.litellm:
            endpoints["LiteLLM"] = start_litellm(
                stack, options.litellm, mock_url, server.folder, options.litellm_workers
            )
        asyncio.run(measure(server, endpoints, options))


if __name__ == "__main__":
    main()
