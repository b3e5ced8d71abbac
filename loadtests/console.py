"""Times each page of the console in headless Chromium, with 100,000 memories of 10,000 users.

python -m loadtests.console [--memories 100000] [--users 10000]
"""

import argparse
import asyncio
import statistics
from collections.abc import Sequence

import psycopg
from playwright.async_api import Browser, Page

from loadtests.blends import Seeder
from loadtests.browser import chromium
from loadtests.client import Client
from loadtests.server import LocalServer, scratch_server
from serve_app.storage.embedded import EmbeddedPostgres

TENANT = "benchmark"
REPEATS = 5
USERS_PER_FLAG = 100
SETTLE_S = 1
"""For a new browser window's own start, which is no part of a page's time."""
PAGES = [
    *("overview", "users", "memories", "memories?user_id=user7", "search", "ledger", "blocks", "blocks?name=guide"),
    *("projects", "keys", "webhooks", "models", "flagged", "chat"),
]
# Usable: drawn, with no part still waiting for the server, and one more frame painted.
_UNTIL_USABLE = """async (act) => {
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  const startedAt = act ? performance.now() : 0;
  if (act === "submit") document.querySelector("main form").requestSubmit();
  else if (act) await new Promise((resolve) => { onhashchange = resolve; location.hash = act; });
  while (!document.querySelector("h1") || document.querySelector("[aria-busy]")) await frame();
  await frame();
  const fault = document.querySelector(".notice");
  if (fault) throw new Error(fault.textContent);
  return performance.now() - startedAt;
}"""
# The seeder commits in bulk. A real store has an event for each add.
_EVENTS = """
INSERT INTO events (id, tenant_id, org_id, project_id, bank_id, event_type, memory_ids, latency_ms, created_us)
SELECT gen_random_uuid(), b.tenant_id, org_id, project_id, b.id, 'ADD', ARRAY[m.id], 7, m.created_us
FROM memories m JOIN banks b ON b.id = m.bank_id
"""


def seed(server: LocalServer, client: Client, memories: int, users: int) -> None:
    Seeder(server).seed(TENANT, {f"user{number}": memories // users for number in range(users)}, "assistant")
    with psycopg.connect(EmbeddedPostgres(server.data_dir).conninfo()) as connection:
        connection.execute(_EVENTS)
    client.call("POST", "/api/blocks", {"name": "guide"})
    for number in range(0, users, USERS_PER_FLAG):
        memory = client.call("GET", f"/v1/memories/?user_id=user{number}")["results"][0]
        client.call("POST", "/v1/feedback/", {"memory_id": memory["id"], "feedback": "NEGATIVE"})


async def arrive(browser: Browser, url: str, key: str) -> tuple[Page, float, float]:
    """In a new profile, with nothing cached. Also gives the times to the sign-in page, and on to the overview."""
    page = await browser.new_page()
    await asyncio.sleep(SETTLE_S)
    await page.goto(f"{url}/console", wait_until="commit")
    loaded_ms = await page.evaluate(_UNTIL_USABLE)
    await page.get_by_label("API key").fill(key)
    return page, loaded_ms, await page.evaluate(_UNTIL_USABLE, "submit")


def summary(times_ms: Sequence[float]) -> str:
    return f"first {times_ms[0]:.0f}, then {statistics.median(times_ms[1:]):.0f} (at most {max(times_ms[1:]):.0f})"


async def measure(url: str, key: str) -> None:
    async with chromium() as browser:
        arrivals = []
        for _ in range(1 + REPEATS):
            for context in browser.contexts:
                await context.close()
            page, *times_ms = await arrive(browser, url, key)
            arrivals.append(times_ms)
        for step, times_ms in zip(
            ("sign-in, with nothing cached", "on to the overview"), zip(*arrivals, strict=True), strict=True
        ):
            print(f"{step}: {summary(times_ms)}")
        for name in PAGES:
            opened_ms, loaded_ms = [], []
            for _ in range(1 + REPEATS):
                await page.evaluate(_UNTIL_USABLE, "#/nowhere")
                opened_ms.append(await page.evaluate(_UNTIL_USABLE, f"#/{name}"))
            for _ in range(REPEATS):
                await page.reload(wait_until="commit")
                loaded_ms.append(await page.evaluate(_UNTIL_USABLE))
            print(
                f"{name}: from the menu {summary(opened_ms)}; reloaded {statistics.median(loaded_ms):.0f}", flush=True
            )
        await page.evaluate(_UNTIL_USABLE, "#/search")
        for whose in ("user7", ""):
            await page.get_by_label("User").fill(whose)
            await page.get_by_label("Query").fill("Where did I go on holiday?")
            searches_ms = [await page.evaluate(_UNTIL_USABLE, "submit") for _ in range(1 + REPEATS)]
            print(f"a search of {whose or 'all users'}: {summary(searches_ms)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=100_000)
    parser.add_argument("--users", type=int, default=10_000)
    options = parser.parse_args()
    with scratch_server() as server:
        server.start()
        key = server.new_key(TENANT)
        seed(server, Client(server.url, key), options.memories, options.users)
        # So that each page's first visit finds no memory loaded.
        server.stop()
        server.start()
        asyncio.run(measure(server.url, key))


if __name__ == "__main__":
    main()
