"""The gateway beside LiteLLM's proxy, in one run and against one mock: `python -m loadtests.gateway --litellm PATH`."""

import argparse
import asyncio
import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import aiohttp

from loadtests.chat_timing import QUESTIONS, Endpoint, ask, latencies, open_streams, throughput
from loadtests.listening import listening
from loadtests.server import LocalServer, free_port, scratch_server

LONG_HISTORY = 200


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
        client.ingest_batch([{"text": next(QUESTIONS), "user_id": "ana"} for _ in range(1000)])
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
