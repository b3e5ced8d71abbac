import asyncio
import json
from pathlib import Path

from mcp import types

from tests.agents.support import over_http
from tests.client.support import COMMAND, dead_address, git, over_stdio, repository, run, write
from tests.support.cluster import Api, Cluster, eventually

SHOP = {
    "shop/cart.py": "def total_price(items):\n    return sum(item.price for item in items) / len(items)\n"
    + "    log.debug(items)\n" * 35,
    "shop/mail.ts": "export function sendWelcomeEmail(address: string) {\n  return smtp.deliver(address);\n}\n",
    "docs/guide.md": "# Guide\n\nHow to deploy the shop.\n",
    ".env": "PASSWORD=hunter2",
    ".gitignore": "scratch.py",
    "scratch.py": "pass",
}
TRACE = 'Traceback (most recent call last):\n  File "/srv/shop/cart.py", line 2, in total_price\nZeroDivisionError'


async def test_worktrees_share_decisions_and_each_searches_its_own_code(
    cluster: Cluster, api: Api, tmp_path: Path
) -> None:
    url, branch = await cluster.serve(api), tmp_path / "branch"
    shop = repository(tmp_path / "shop", SHOP, "https://ana:hunter2@git.example/acme/shop.git")
    git(shop, "worktree", "add", branch)
    async with (
        over_stdio(shop / "docs", f"{url}/", f"Bearer {api.key}") as agent,
        over_stdio(branch, url, api.key, mode="legacy") as other,
    ):
        assert {"add_memory", "index_repository", "find_bug_candidates"} <= (await agent.tools()).keys()
        assert "search_memories" in other.client.instructions
        await agent.add("Prices are whole cents")
        assert await other.texts() == ["Prices are whole cents"]
        assert await api.entities() == {"user:git.example/acme/shop": 1}

        found = await agent.call("find_bug_candidates", bug_description="An empty cart crashes", stack_trace=TRACE)
        assert found["results"][0]["path"] == "shop/cart.py" and found["results"][0]["reason"]
        assert found["results"][0]["snippet"].endswith("log.debug(items)\n...")
        report = await agent.call("index_repository")
        assert (report["files"], report["sent"], report["skipped"]) == (4, 0, {"secret": 1})

        (shop / "shop/mail.ts").unlink()
        write(shop, {"shop/tax.go": "package shop\n\nfunc ValueAddedTax(net int) int { return net / 5 }\n"})
        for each, query, path in [(agent, "value added tax", "shop/tax.go"), (other, "welcome email", "shop/mail.ts")]:
            assert (await each.call("search_code_by_behavior", query=query))["results"][0]["path"] == path
        index = await api.call("GET", f"/v1/code/index?user_id=git.example/acme/shop&repo={report['repo']}")
        assert index["files"].keys() == {".gitignore", "docs/guide.md", "shop/cart.py", "shop/tax.go"}
        write(shop, {"docs/guide.md": "# Guide\n\nHow to deploy the SHOP.\n"})
        assert [(await agent.call("index_repository", force=force))["sent"] for force in (False, True)] == [1, 4]

    async with over_http(url, api.key, Retentive_Scope="git.example/acme/shop") as agent:
        assert report["repo"] in await agent.refusal("search_code_by_behavior", query="tax")
        assert "retentive-mcp index" in await agent.refusal("search_code_by_behavior", query="tax", user_id="ana")
        assert (await run([*COMMAND, "index", "--delete"], branch, BLINK_API_URL=url, BLINK_API_KEY=api.key)).stdout
        found = await agent.call("search_code_by_behavior", query="price", language="python")
        assert {place["path"] for place in found["results"]} == {"shop/cart.py"}
    async with over_stdio(shop, url, (await api.new_key(role="VIEWER")).key) as viewer:
        write(shop, {"new.py": "pass"})
        assert (await viewer.call("search_code_by_behavior", query="value added tax"))["results"]


async def test_a_tied_key_outside_any_repository(cluster: Cluster, api: Api, tmp_path: Path, home: Path) -> None:
    files = {f"part{number}.py": f"def step_{number}(): pass" for number in range(250)}
    plain, progress = write(tmp_path / "plain", files | {"README": "Read me"}), []

    async def note(done: float, total: float | None, _: str | None) -> None:
        progress.append((done, total))

    async with over_stdio(home, await cluster.serve(api), (await api.new_key(user_id="ana")).key) as agent:
        assert "path" in (await agent.tools())["add_memory"].input_schema["properties"]
        await agent.add("About the plain folder", path=str(plain))
        await agent.add("About Ana")
        assert await agent.texts(path=str(plain)) == ["About the plain folder"]
        assert len(await api.texts("ana")) == 2

        assert "too wide" in await agent.refusal("search_code_by_behavior", query="x")
        assert "index_repository" in await agent.refusal("search_code_by_behavior", query="x", path=str(plain))
        assert f"no folder {home}/gone; give" in await agent.refusal("index_repository", path="~/gone")
        assert "`maxfiles`" in await agent.refusal("index_repository", maxfiles=1)
        limited = {"path": str(plain), "max_files": 250}
        result = await agent.client.call_tool("index_repository", limited, progress_callback=note)
        assert json.loads(result.content[0].text)["skipped"] == {"over max_files": 1}
        assert sorted(progress) == [(0, 250), (200, 250), (250, 250)]
        assert (await agent.call("search_code_by_behavior", query="step_17"))["results"][0]["path"] == "part17.py"
        assert (await agent.call("index_repository", path=str(plain), max_files=1))["removed"] == 0


async def test_a_wrong_key_and_a_server_that_is_down(cluster: Cluster, api: Api, tmp_path: Path) -> None:
    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def copy(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
            while chunk := await source.read(2**16):
                target.write(chunk)
            target.close()

        far_reader, far_writer = await asyncio.open_connection(*url.removeprefix("http://").split(":"))
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async def note(message: object) -> None:
        heard.append(type(message))

    url, shop, heard = await cluster.serve(api), repository(tmp_path / "shop", SHOP), []
    async with over_stdio(shop, url, "rtv_wrong") as agent:
        assert "refused the API key" in (await agent.tools())["check_connection"].description
        for tool in ("check_connection", "get_memories", "index_repository"):
            assert "refused the API key; set BLINK_API_KEY" in await agent.refusal(tool)

    with dead_address() as (address, port):
        async with over_stdio(shop, address, api.key, mode="legacy", message_handler=note) as agent:
            assert (await agent.tools()).keys() == {"check_connection", "index_repository"}
            assert "start it with `retentive up`" in await agent.refusal("check_connection")
            late = await asyncio.start_server(relay, sock=port.dup())
            assert not (await agent.client.call_tool("check_connection")).is_error
            await eventually(lambda: types.ToolListChangedNotification in heard)
            tools = await agent.tools()
        late.close()
    async with over_stdio(shop, address, api.key) as agent:
        assert await agent.tools() == tools and "add_memory" in tools
        assert f"could not be reached at {address}" in await agent.refusal("add_memory", text="x")
