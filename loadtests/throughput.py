"""Queries a second from many closed-loop clients on loopback, with as little work in the client as can be."""

import asyncio
import json
import os
import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from loadtests.texts import questions
from loadtests.timing import percentiles


def measure_throughput(port: int, key: str, user_ids: list[str], clients: int, seconds: float) -> str:
    processes = max(1, (os.cpu_count() or 1) // 4)
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        shares = [range(first, clients, processes) for first in range(processes)]
        runs = [pool.submit(_run_clients, port, key, user_ids, share, seconds) for share in shares]
        times_ms = [time_ms for run in runs for time_ms in run.result()]
    return f"{len(times_ms) / seconds:,.0f} queries/s, {percentiles(times_ms)}"


def _run_clients(port: int, key: str, user_ids: list[str], seeds: range, seconds: float) -> list[float]:
    times_ms = []
    head = f"POST /v1/blink/query HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\nContent-Length: "

    async def client(seed: int, deadline: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for query in questions(seed + 1):
            body = json.dumps({"query": query, "user_id": user_ids[seed % len(user_ids)], "top_k": 10})
            started = time.perf_counter()
            writer.write(f"{head}{len(body)}\r\n\r\n{body}".encode())
            headers = await reader.readuntil(b"\r\n\r\n")
            answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers, re.I)[1]))
            if not headers.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(headers + answer)
            if time.perf_counter() > deadline:
                break
            times_ms.append((time.perf_counter() - started) * 1000)
        writer.close()

    async def all_clients() -> None:
        deadline = time.perf_counter() + seconds
        await asyncio.gather(*(client(seed, deadline) for seed in seeds))

    asyncio.run(all_clients())
    return times_ms
