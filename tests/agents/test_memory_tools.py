import asyncio
import logging
import subprocess
import sys

import pytest
from mcp import MCPError

from serve_app.search.pool import Pool
from tests.agents.support import over_http
from tests.support.cluster import Api, Cluster, ok

READING = {"search_memories", "get_memories", "get_memory", "search_code_by_behavior", "find_bug_candidates"}
READING |= {"get_scope", "list_entities", "list_events", "get_event_status"}
DESTRUCTIVE = {"update_memory", "forget_memory", "delete_memory", "delete_all_memories", "delete_entities"}


async def test_an_agent_remembers_corrects_and_forgets(cluster: Cluster, api: Api) -> None:
    async with over_http(await cluster.serve(api), api.key, "legacy", Host="memory.example.com") as agent:
        tools = await agent.tools()
        assert tools.keys() == {"add_memory", *READING, *DESTRUCTIVE}
        assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == READING
        assert {name for name, tool in tools.items() if tool.annotations.destructive_hint} == DESTRUCTIVE
        assert "search_memories" in agent.client.instructions and "add_memory" in agent.client.instructions

        added = await agent.call("add_memory", text="We keep sessions in Redis", metadata={"area": "auth"})
        memory_id = added["results"][0]["id"]
        long_id = await agent.add("Releases go out on Tuesdays. " * 100, metadata='{"area": "ops"}')
        best, other = (await agent.call("search_memories", query="where are logins stored?", limit="2"))["results"]
        assert best.keys() == {"id", "memory", "score", "metadata", "updated_at"}
        assert (best["id"], other["truncated"], len(other["memory"])) == (memory_id, True, 2000)
        assert len((await agent.call("get_memory", memory_id=long_id))["memory"]) == 2900
        assert await agent.texts(filters={"area": "auth"}, user_id=None) == ["We keep sessions in Redis"]
        assert (await agent.call("get_memories", page=2, page_size=1))["results"][0]["id"] == memory_id

        await agent.call("update_memory", memory_id=memory_id, text="We keep sessions in Postgres")
        await agent.call("delete_memory", memory_id=long_id)
        assert await api.texts("default") == ["We keep sessions in Postgres"]
        event = await agent.call("get_event_status", event_id=added["event_id"])
        assert (event["status"], event["results"][0]["id"]) == ("SUCCEEDED", memory_id)
        events = (await agent.call("list_events"))["results"]
        assert [event["event_type"] for event in events] == ["DELETE", "UPDATE", "ADD", "ADD"]
        assert (await agent.call("forget_memory", memory_id=memory_id))["deleted_count"] == 1
        assert "search_memories" in await agent.refusal("forget_memory", memory_id=memory_id)


async def test_mem0s_arguments_work_and_no_delete_is_wider_than_it_says(cluster: Cluster, api: Api) -> None:
    await api.ingest("Kept in another project", "ana", project_id="other")
    async with over_http(await cluster.serve(api), api.key) as agent:
        turns = [{"role": "user", "content": "I cycle to work"}, {"role": "assistant", "content": "Noted"}]
        await agent.call("add_memory", text="Ana cycles", messages=turns, user_id="ana", enable_graph=False)
        await agent.add("Be brief", agent_id="bot")
        await agent.add("Seven likes tea", user_id=7)
        await agent.add("Nobody's in particular")
        assert await agent.texts(filters={"AND": [{"user_id": "ana"}]}) == ["Ana cycles", "I cycle to work"]
        assert await agent.texts(filters={"agent_id": "bot"}) == ["Be brief"]
        assert await agent.texts(filters={"NOT": {"user_id": "ana"}}) == ["Nobody's in particular"]

        before = await agent.call("list_entities")
        assert [entity["name"] for entity in before["results"]] == ["7", "ana", "default", "bot"]
        doubtful = [{}, {"user_id": None}, {"user_id": " "}, {"user_id": "*"}, {"userId": "ana"}, {"memory_id": ""}]
        for tool in DESTRUCTIVE:
            for arguments in (*doubtful, {"user_id": "ana", "runid": "x"}, {"user_id": "ana", "run_id": ""}):
                await agent.refusal(tool, **arguments)
        assert "exactly one" in await agent.refusal("delete_entities", user_id="ana", agent_id="bot")
        assert "`userid`" in await agent.refusal("add_memory", text="x", userid="ana")
        assert "`limit`" in await agent.refusal("search_memories", query="x", limit=0)
        assert "retentive-mcp" in await agent.refusal("index_repository", path=".")
        assert await agent.call("list_entities") == before

        assert (await agent.call("delete_all_memories", user_id="ana"))["deleted_count"] == 2
        assert (await agent.call("delete_entities", agent_id="bot"))["deleted_count"] == 1
        assert await api.entities() == {"user:7": 1, "user:ana": 1, "user:default": 1}


async def test_a_name_stands_for_one_memory_in_each_scope(cluster: Cluster, api: Api) -> None:
    other_replica = await cluster.serve(await cluster.api("acme"))
    async with over_http(await cluster.serve(api), api.key) as agent, over_http(other_replica, api.key) as second:
        first = await agent.add("We use MySQL", memory_id="database choice", metadata={"draft": True})
        bobs = await agent.add("Bob uses SQLite", memory_id="database choice", user_id="bob")
        created_at = (await api.get(first))["created_at"]
        assert await second.add("We use Postgres", memory_id="database choice") == first != bobs
        assert await agent.add("We use Postgres 17", memory_id=first) == first
        stored = await api.get(first)
        assert (stored["metadata"], stored["created_at"]) == ({"memory_name": "database choice"}, created_at)
        history = await api.call("GET", f"/v1/memories/{first}/history/")
        assert [entry["old_memory"] for entry in history] == [None, "We use MySQL", "We use Postgres"]
        assert [hit["text"] for hit in await api.query("Postgres", "default")] == ["We use Postgres 17"]

        assert "another user" in await agent.refusal("add_memory", text="Mine now", memory_id=bobs)
        await agent.refusal("forget_memory", memory_id=bobs, user_id="ana")
        await api.call("PUT", f"/v1/memories/{bobs}/", immutable=True)
        assert "immutable" in await agent.refusal("add_memory", text="x", memory_id="database choice", user_id="bob")

        await agent.call("forget_memory", memory_id="database choice")
        racers = (each.add(f"Port {port}", memory_id="port") for port in range(3) for each in (agent, second))
        assert len(set(await asyncio.gather(*racers))) == len(await agent.texts()) == 1
        assert await agent.texts(user_id="bob") == ["Bob uses SQLite"]


async def test_keys_ties_and_roles_hold(cluster: Cluster, api: Api) -> None:
    url, bobs = await cluster.serve(api), await api.ingest("Bob's own", "bob")
    tied, viewer, stranger = await api.new_key(user_id="ana"), await api.new_key(role="VIEWER"), await cluster.api("b")
    async with (
        over_http(url, tied.key, Retentive_Scope="host/shop") as shop,
        over_http(url, tied.key, Retentive_Scope="host/caf%C3%A9") as cafe,
    ):
        assert await cafe.call("get_scope") == {"user_id": "ana", "app_id": "host/café"}
        await shop.add("Tabs", memory_id="style", agent_id="bot")
        await cafe.add("Spaces", memory_id="style", agent_id="bot")
        assert (await shop.texts(), await shop.texts(user_id="ana")) == (["Tabs"], ["Spaces", "Tabs"])
        for tool in ("get_memories", "delete_all_memories", "delete_entities"):
            assert "tied" in await shop.refusal(tool, user_id="bob")
        await shop.refusal("delete_all_memories")
        await shop.refusal("get_memory", memory_id=bobs)
        await shop.call("delete_all_memories", agent_id="bot")
        assert await api.texts("ana") == ["Spaces"]
    async with over_http(url, viewer.key) as agent:
        assert await agent.texts(user_id="bob") == ["Bob's own"]
        for tool, arguments in [("add_memory", {"text": "x"}), ("forget_memory", {}), ("update_memory", {"text": "x"})]:
            assert await agent.refusal(tool, memory_id=bobs, user_id="bob", **arguments) == "This key may only read."
    async with over_http(url, stranger.key) as agent:
        assert await agent.texts(user_id="bob") == []
        await agent.refusal("forget_memory", memory_id=bobs)
    for mode in ("legacy", "auto"):
        with pytest.RaisesGroup(pytest.RaisesExc(MCPError, match="unknown.*put a valid key"), flatten_subgroups=True):
            async with over_http(url, "rtv_wrong", mode):
                pass


async def test_nothing_that_was_sent_is_logged(
    api: Api, monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    def fail(_: Pool, questions: list) -> None:
        raise KeyError(questions[0].terms)

    await api.ingest("something", "default")
    monkeypatch.setattr(Pool, "search", fail)
    monkeypatch.setattr(logging.getLogger("ray.serve"), "handlers", [caplog.handler])
    caplog.set_level(logging.DEBUG)
    search = {"name": "search_memories", "arguments": {"query": "zebra"}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}

    assert ok(await api.http.post("/mcp/", json=message | {"params": search}))["result"]["isError"]
    for malformed in ({"zebra": 1}, message | {"params": {"name": ["zebra"]}}, message | {"method": "zebra"}):
        assert "error" in (await api.http.post("/mcp", json=malformed)).json()
    assert (await api.http.get("/mcp")).status_code == 405
    assert "KeyError" in caplog.text
    assert "zebra" not in caplog.text and api.key not in caplog.text


def test_the_ingress_starts_without_the_sdk() -> None:
    check = "import sys, serve_app.ingress.app; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
