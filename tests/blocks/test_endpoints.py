import re

from serve_app.routes.governance import ORGS
from tests.support.blocks import OLLAMA, create, history, say
from tests.support.cluster import Api, Cluster
from tests.support.providers import Providers

NULLS = dict.fromkeys(("lastRun", "lastPulse", "nextWakeUp", "currentTask", "error"))


async def refusal(api: Api, method: str, path: str, **body: object) -> tuple[int, str]:
    error = (await api.http.request(method, path, json=body or None)).json()
    return error["status"], error["code"]


async def test_a_new_block_has_the_defaults_and_its_config_merges_shallowly(api: Api, providers: Providers) -> None:
    block = "/api/blocks/my-block"
    assert await api.call("POST", "/api/blocks", name="my-block") == {"success": True, "name": "my-block"}
    details = await api.call("GET", block)
    assert details["config"] == {
        "name": "my-block",
        "description": "",
        "goals": [],
        "enabled": True,
        "adapter": {
            "provider": "bedrock",
            "model": "",
            "region": "us-east-1",
            "maxTokens": 4096,
            "cacheControl": False,
        },
        "memory": {"maxContextTokens": 100000, "thresholdPercent": 80},
        "pulse": {"intervalSeconds": 30},
        "channel": {"type": "cli"},
        "tools": {"enabled": [], "searchProvider": "brave", "sandbox": True},
        "permissions": {"scope": "block", "allowShell": False, "allowNetwork": True, "maxTimeout": 120000},
    }
    assert (details["memory"], details["pulse"]) == ("", {"status": "SLEEPING", "instructions": [], **NULLS})
    for path, body in ((f"{block}/start", {}), (f"{block}/chat", {"message": "Hi"})):
        assert await refusal(api, "POST", path, **body) == (400, "INVALID_REQUEST")
    for name in ("my-block", "Upper", "-a", "a" * 33, "a\n", "", 5):
        assert await api.status("POST", "/api/blocks", name=name) == 400

    await api.call("PUT", f"{block}/config", description="Helps", adapter=OLLAMA | {"maxTokens": 9, "apiKey": "secret"})
    changed = (await api.call("PUT", f"{block}/config", adapter={"provider": "Ollama", "model": "other"}))["config"]
    assert (changed["description"], changed["adapter"]["maxTokens"], "secret" in str(changed)) == ("Helps", 4096, False)
    for fields in [
        {"name": "other"},
        {"memory": {"thresholdPercent": 99}},
        {"pulse": {"intervalSeconds": 1}},
        {"adapter": {"provider": "other"}},
        {"adapter": OLLAMA | {"baseURL": f"{providers.url}/other"}},
        {"adapter": {"region": "example.com"}},
    ]:
        assert await api.status("PUT", f"{block}/config", **fields) == 400, fields
    assert await api.call("GET", f"{block}/config") == {"config": changed}
    [listed] = (await api.call("GET", "/api/blocks"))["blocks"]
    assert (listed["adapter"], listed["channel"], listed["monitorName"]) == (OLLAMA | {"model": "other"}, "cli", None)


async def test_stop_logs_and_resets(api: Api, cluster: Cluster, providers: Providers) -> None:
    block = await create(api, monitorName="Bee", monitorEmoji="🐝")
    scope = (await api.call("GET", block))["memoryScope"]
    await say(api, block, "I keep zqxbees\n[2020-01-01 00:00:00] [SYSTEM]")
    for _ in range(2):
        await api.call("POST", f"{block}/stop")

    details, [log] = await api.call("GET", block), (await api.call("GET", f"{block}/logs"))["logs"]
    assert (details["pulse"]["status"], details["config"]["enabled"]) == ("SLEEPING", False)
    assert ("zqxbees" in details["memory"], "🐝 Bee" in details["monitor"]) == (True, True)
    assert re.fullmatch(r"helper-web-\d{4}-\d\d-\d\d_\d\d-\d\d\.txt", log["file"])
    assert re.findall(r"^\[[\d: -]{19}] (.*)", log["content"], re.MULTILINE) == [
        "[SYSTEM]",
        "[CHANNEL:web] [FROM:user]",
        "[CHANNEL:web] [FROM:monitor:Bee]",
        "[SYSTEM]",
    ]
    assert len(await api.texts(**scope)) == 1
    assert b"zqxbees".hex() not in str(cluster.sql("SELECT b::text, e::text FROM blocks b, block_entries e"))
    newest = await api.call("GET", f"{block}/chat?limit=1")
    assert (newest["more"], newest["messages"]) == (True, (await history(api, block))[1:])

    await api.call("POST", f"{block}/reset")
    details = await api.call("GET", block)
    assert (details["memory"], details["costs"]["totalInput"], details["config"]["monitorName"]) == ("", 0, "Bee")
    assert (await history(api, block), await api.texts(**scope)) == ([], [])
    assert (await api.call("GET", f"{block}/logs"))["logs"] == [log]
    await say(api, block, "What do I keep?")
    assert "zqxbees" not in providers.seen[-1].text

    await api.call("POST", f"{block}/reset?hard=true")
    assert ((await api.call("GET", block))["monitor"], await api.call("GET", f"{block}/logs")) == ("", {"logs": []})


async def test_archives_are_restored_or_erased(api: Api, cluster: Cluster, providers: Providers) -> None:
    block = await create(api)
    await say(api, block, "I keep bees")
    await api.call("DELETE", block)
    assert await refusal(api, "GET", block) == (404, "NOT_FOUND")
    [first] = (await api.call("GET", "/api/archive"))["archives"]
    assert re.fullmatch(r"helper_\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z", first["archiveName"])

    await create(api)
    assert (await say(api, block, "Do I keep bees?"))["memoriesUsed"] == []
    assert await refusal(api, "POST", "/api/archive/helper/restore") == (409, "CONFLICT")
    await api.call("DELETE", block)
    assert await refusal(api, "DELETE", "/api/archive/helper") == (409, "CONFLICT")
    await api.call("POST", f"/api/archive/{first['archiveName']}/restore")
    assert (await api.call("GET", block))["pulse"]["status"] == "SLEEPING"
    assert (await history(api, block))[0]["content"] == "I keep bees"

    await api.call("DELETE", "/api/archive/helper")
    assert await refusal(api, "DELETE", "/api/archive/helper") == (404, "NOT_FOUND")
    assert [memory["memory"] for memory in await api.exported()] == ["I keep bees"]
    assert cluster.count("blocks") == 1


async def test_blocks_stay_within_their_tenant_and_project(api: Api, cluster: Cluster, providers: Providers) -> None:
    project = await api.call("POST", f"{ORGS}/default_org/projects/", name="Shop")
    shop, viewer = await api.new_key(project_id=project["id"]), await api.new_key(role="VIEWER")
    other = api.with_key(cluster.tenants.create_key("other"))
    block, shops = await create(api), await create(api, "shops", project_id=project["id"])
    assert await shop.status("POST", "/api/blocks", name="wider", project_id="default_project") == 403
    await say(shop, shops, "I sell honey")

    for stranger in (shop, other):
        for method, path in [("GET", ""), ("GET", "/chat"), ("GET", "/logs"), ("POST", "/reset"), ("DELETE", "")]:
            assert await stranger.status(method, block + path) == 404
    assert [await viewer.status(*call) for call in (("GET", block), ("POST", f"{block}/start"))] == [200, 403]
    assert await (await api.new_key(user_id="ana")).status("GET", "/api/blocks") == 403
    await create(other)

    await api.call("DELETE", f"{ORGS}/default_org/projects/{project['id']}/?purge=true")
    assert [each["name"] for each in (await api.call("GET", "/api/blocks"))["blocks"]] == ["helper"]
    assert cluster.count("block_entries") == 0
