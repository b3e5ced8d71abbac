import pytest

from serve_app.ingress.gate import PUBLIC_PATHS
from serve_app.routes.governance import ORGS
from tests.support.cluster import Api, Cluster
from tests.support.providers import Providers


@pytest.fixture
async def shop(api: Api) -> dict:
    org = await api.call("POST", f"{ORGS}/", name="Quokka Ltd")
    project = await api.call("POST", f"{ORGS}/{org['id']}/projects/", name="Quokka shop", custom_instructions="quokka")
    return {
        "ids": {"org_id": org["id"], "project_id": project["id"]},
        "org": f"{ORGS}/{org['id']}/",
        "project": f"{ORGS}/{org['id']}/projects/{project['id']}/",
    }


async def test_orgs_and_projects_are_listed_changed_and_kept_sealed(api: Api, cluster: Cluster, shop: dict) -> None:
    await api.call("POST", shop["org"] + "members/", email="quokka@example.com")
    await api.new_key(name="quokka")
    changed = await api.call("PATCH", shop["project"], description="d", custom_categories=[{"a": "b"}], decay=True)

    assert [org["name"] for org in await api.call("GET", f"{ORGS}/")] == ["Quokka Ltd", "default_org"]
    assert (changed["name"], changed["custom_instructions"], changed["decay"]) == ("Quokka shop", "quokka", True)
    assert (await api.call("GET", shop["project"] + "?fields=custom_categories"))["custom_categories"] == [{"a": "b"}]
    assert [each["id"] for each in await api.call("GET", f"{ORGS}/default_org/projects/")] == ["default_project"]
    assert "EXTRACTION_MODEL" in (await api.refusal("PATCH", shop["project"], exclusion_prompt="cards"))[1]
    assert await api.status("DELETE", f"{ORGS}/default_org/") == 400
    assert [await api.status("GET", f"{ORGS}/org_x/{part}") for part in ("", "members/", "projects/")] == [404] * 3
    assert await (await cluster.api("globex")).status("GET", shop["project"]) == 404
    for table in ("organizations", "projects", "members", "api_keys"):
        assert not cluster.sql(f"SELECT 1 FROM {table} t WHERE t::text ~* %s", f"uokka|{b'uokka'.hex()}")


async def test_a_project_implies_its_org_even_once_both_are_deleted(api: Api, shop: dict) -> None:
    project_id = shop["ids"]["project_id"]
    await api.ingest("kept", project_id=project_id)
    await api.call("POST", f"/api/v1/webhooks/projects/{project_id}/", name="n", url="https://hooks.invalid")
    assert await (await api.new_key(project_id=project_id)).listed() == await api.listed(**shop["ids"]) == ["kept"]
    assert await api.status("POST", "/v2/memories/", project_id=project_id, org_id="another") == 400

    assert (await api.call("DELETE", shop["org"]))["memories_remaining"] == 1
    assert await api.status("GET", shop["project"]) == 404
    assert await api.call("GET", f"/api/v1/webhooks/projects/{project_id}/") == []
    assert await api.texts(project_id=project_id) == await api.listed(**shop["ids"]) == ["kept"]


async def test_a_purge_takes_one_projects_memories(api: Api, cluster: Cluster, shop: dict) -> None:
    await api.batch([{"text": "x", "user_id": f"u{n}", **shop["ids"]} for n in range(5)])
    await api.add("y", agent_id="bot", **shop["ids"])
    await api.ingest("kept")

    assert (
        await (await api.new_key(project_id="other", role="ADMIN")).status("DELETE", shop["project"] + "?purge=true")
        == 404
    )
    assert await api.status("DELETE", shop["project"] + "?purge=maybe") == 400
    deleted = await api.call("DELETE", shop["project"] + "?purge=True")
    assert (deleted["message"], deleted["memories_deleted"]) == ("Project deleted successfully", 6)
    assert (cluster.count("memories"), cluster.count("banks")) == (1, 1)


async def test_a_members_keys_follow_the_role_and_end_with_the_membership(api: Api, shop: dict) -> None:
    org_members, project_members = shop["org"] + "members/", shop["project"] + "members/"
    await api.call("POST", org_members, email="Ana@example.com", role="viewer")
    await api.call("POST", project_members, email="ana@example.com", role="OWNER")
    await api.call("POST", project_members, email="bob@example.com")
    owner = await api.new_key(member="ANA@example.com", **shop["ids"])
    reader, made_by_owner = (
        await api.new_key(member="ana@example.com", org_id=shop["ids"]["org_id"]),
        await owner.new_key(),
    )
    bob = await api.new_key(member="bob@example.com", **shop["ids"])

    assert [(m["username"], m["role"]) for m in (await bob.call("GET", project_members))["members"]] == [
        ("ana@example.com", "OWNER"),
        ("bob@example.com", "MEMBER"),
    ]
    assert await reader.status("POST", "/v1/memories/", text="x", user_id="u") == 403
    assert await owner.status("POST", "/api/v1/keys/", member="bob@example.com") == 403
    assert await api.status("POST", "/api/v1/keys/", member="bob@example.com", role="ADMIN", **shop["ids"]) == 403
    await bob.add("x", user_id="u")
    await owner.call("PUT", project_members, email="bob@example.com", role="READER")
    assert await bob.status("POST", "/v1/memories/", text="x", user_id="u") == 403

    await api.call("DELETE", org_members, email="ana@example.com")
    assert [await key.status("GET", "/v1/ping/") for key in (owner, reader, made_by_owner, bob)] == [401, 401, 401, 200]
    await api.call("DELETE", shop["project"])
    assert await bob.status("GET", "/v1/ping/") == 401


async def test_no_key_makes_or_reaches_a_wider_one(api: Api, shop: dict) -> None:
    admin = await api.new_key(role="ADMIN", project_id=shop["ids"]["project_id"])
    child = await admin.call("POST", "/api/v1/keys/", name="child", user_id="ana")
    [widest, *_] = await api.call("GET", "/api/v1/keys/")

    assert {field: child[field] for field in ("org_id", "project_id", "role")} == shop["ids"] | {"role": "MEMBER"}
    assert [key["name"] for key in await admin.call("GET", "/api/v1/keys/")] == [None, "child"]
    assert await admin.status("POST", "/api/v1/keys/", project_id="other") == 403
    assert await admin.status("POST", "/api/v1/keys/", userId="ana") == 400
    assert await admin.status("DELETE", f"/api/v1/keys/{widest['id']}/") == 404
    for method, path in (("POST", f"{ORGS}/"), ("POST", shop["org"] + "projects/"), ("DELETE", shop["org"])):
        assert await admin.status(method, path, **{"name": "n"} if method == "POST" else {}) == 403
    assert await admin.status("GET", shop["org"] + "members/") == 403
    await admin.call("DELETE", f"/api/v1/keys/{child['id']}/")
    assert await api.with_key(child["key"]).status("GET", "/v1/ping/") == 401


async def test_each_route_enforces_the_role_and_the_user_tie(api: Api, shop: dict, providers: Providers) -> None:
    memory_id = await api.add("ana's", user_id="ana")
    viewer, member = await api.new_key(role="VIEWER"), await api.new_key(role="MEMBER")
    tied = await api.new_key(role="ADMIN", user_id="bob")
    item = {"memory_id": memory_id, "text": "x", "memory": "x", "user_id": "ana", "repo": "r", "files": []}
    parts = {**shop["ids"], "memory_id": memory_id, "type": "user", "name": "ana", "key_id": "k", "webhook_id": "w"}
    for_any_key = ("/api/v1/account", "/api/v1/shards")
    reads = ("/query", "/search", "/v2/memories", "/v3/memories", "/exports", "/exports/get", "/localize")

    for path, operations in api.app.openapi()["paths"].items():
        for method in map(str.upper, operations):
            url = (
                path.format(event_id="e", provider="ollama", model="m", **parts)
                + "/"
                + "?user_id=ana" * (method == "DELETE" and "forget" in path)
            )
            url += "?user_id=ana&repo=r" * (method == "DELETE" and "/code/" in path)
            body = (
                {"memories": [item]}
                if "batch" in path or "import" in path
                else {}
                if method in ("GET", "DELETE")
                else item
            )
            if path in PUBLIC_PATHS:
                continue
            if method != "GET" and not path.endswith(reads):
                assert await viewer.status(method, url, **body) == 403, url
            if path.startswith("/api/") and path not in for_any_key:
                assert await tied.status(method, url, **body) == 403, url
            if path.startswith(("/api/v1/", "/api/auth")) and path not in (*for_any_key, "/api/v1/traffic"):
                assert await member.status(method, url, **body) == (200 if method == "GET" and ORGS in url else 403), (
                    url
                )
            else:
                response = await tied.http.request(method, url, json=body | {"query": "x"} if "query" in path else body)
                assert "ana's" not in response.text, url
    assert await tied.status("POST", "/v2/memories/", filters={"OR": [{"user_id": "ana"}, {"user_id": "bob"}]}) == 403
    assert (await tied.call("DELETE", "/v1/memories/?user_id=*&agent_id=*&app_id=*&run_id=*"))["deleted_count"] == 0
    assert [entry["new_memory"] for entry in await viewer.call("GET", f"/v1/memories/{memory_id}/history/")] == [
        "ana's"
    ]
