from serve_app.routes.governance import ORGS
from tests.support.cluster import Api, Cluster


async def test_a_key_sees_the_projects_and_counts_within_its_ties_and_no_address(api: Api, cluster: Cluster) -> None:
    async def seen_by(key: Api) -> dict[str, int]:
        projects = (await key.call("GET", "/api/v1/account"))["projects"]
        shards = (await key.call("GET", "/api/v1/shards"))["shards"]
        assert sum(shard["memories"] for shard in shards) == sum(project["memories"] for project in projects)
        return {project["name"]: project["memories"] for project in projects}

    shop = (await api.call("POST", f"{ORGS}/default_org/projects/", name="Shop"))["id"]
    places = [("ana", shop), ("bob", shop), ("bob", "unregistered")]
    await api.batch([{"text": "x", "user_id": user, "project_id": project} for user, project in places])
    stranger = await cluster.api("globex")
    await stranger.ingest("theirs")
    shards = await api.http.get("/api/v1/shards")

    assert await seen_by(api) == {"default_project": 0, "Shop": 2, "unregistered": 1}
    assert await seen_by(await api.new_key(role="VIEWER", project_id=shop)) == {"Shop": 2}
    assert await seen_by(await api.new_key(user_id="ana")) == {"default_project": 0, shop: 1}
    assert await seen_by(stranger) == {"default_project": 1}
    assert [shard["status"] for shard in shards.json()["shards"]] == ["up", "up"]
    for address in (shard.address for shard in cluster.shards):
        assert not any(part in shards.text for part in (address.id, address.node_id, address.host, address.socket_path))
    assert await api.with_key("none").status("GET", "/api/v1/shards") == 401
