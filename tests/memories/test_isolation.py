import asyncio
import random

from serve_app.ingress.gate import PUBLIC_PATHS
from serve_app.tenants.schemas import KeyRequest
from tests.support.cluster import Api, Cluster, ok


async def test_every_route_but_health_refuses_a_missing_or_unknown_key(api: Api, cluster: Cluster) -> None:
    paths = api.app.openapi()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods if path not in PUBLIC_PATHS]
    assert len(routes) > 60

    for method, path in routes:
        for authorization in ("", "Bearer", "Bearer rtv_nothing", f"Basic {api.key}", api.key, b"Bearer \xff"):
            body = {"text": "x", "query": "x", "user_id": "ana"}
            response = await api.http.request(method, path, json=body, headers={"Authorization": authorization})
            assert response.status_code == 401
            assert response.json().keys() & {"detail", "error"}
    assert cluster.count("memories") == 0


async def test_nothing_crosses_tenants(api: Api, cluster: Cluster) -> None:
    other = api.with_key(cluster.tenants.create_key("globex"))
    memory_id = await api.ingest("acme's secret")

    assert await other.texts() == []
    assert (await other.delete(memory_id=memory_id)).status_code == 404
    assert (await other.delete(memory_id=memory_id, user_id="ana")).status_code == 404
    assert await other.ingest("acme's secret") != memory_id
    assert (await other.forget(user_id="ana"))["deleted_count"] == 1
    assert await api.texts() == ["acme's secret"]


async def test_nothing_crosses_users_projects_or_orgs(api: Api) -> None:
    memory_id = await api.ingest("ana's secret")

    for filters in (None, {"user_id": "ana"}, {"OR": [{"user_id": "*"}, {"NOT": {"kind": "code"}}]}):
        assert await api.texts("Ana", filters=filters) == []
    assert await api.texts(project_id="other") == await api.texts(org_id="other") == []
    assert (await api.delete(memory_id=memory_id, user_id="bob")).status_code == 404
    assert (await api.delete(memory_id=memory_id, project_id="other")).status_code == 404
    assert await api.texts(project_id="default_project", org_id="default_org") == ["ana's secret"]


async def test_ties_supply_defaults_and_bound_every_route(api: Api, cluster: Cluster) -> None:
    tied = api.with_key(cluster.tenants.create_key("acme", KeyRequest(project_id="app", user_id="ana")))
    beyond = [await api.ingest("bob's", "bob", project_id="app"), await api.ingest("elsewhere", "ana")]

    stored = ok(await tied.post("ingest", text="mine"))
    assert (stored["user_id"], stored["project_id"]) == ("ana", "app")
    assert await tied.texts(None) == ["mine"]
    for wider in (
        {"user_id": "bob"},
        {"user_id": "ana", "project_id": "default_project"},
        {"user_id": "ana", "org_id": "x"},
    ):
        assert (await tied.post("ingest", text="x", **wider)).status_code == 403
        assert (await tied.post("ingest/batch", memories=[{"text": "x"}, {"text": "x", **wider}])).status_code == 403
        assert (await tied.post("query", query="x", **wider)).status_code == 403
        assert (await tied.delete(**wider)).status_code == 403
    assert [(await tied.delete(memory_id=memory_id)).status_code for memory_id in beyond] == [404, 404]
    assert (await tied.delete()).status_code == 400
    assert (await tied.forget(user_id="ana"))["deleted_count"] == 1
    assert await api.texts() == ["elsewhere"]


async def test_a_viewer_only_reads(api: Api, cluster: Cluster) -> None:
    viewer = api.with_key(cluster.tenants.create_key("acme", KeyRequest(role="VIEWER")))
    memory_id = await api.ingest("fact")

    refused = [
        await viewer.post("ingest", text="x", user_id="ana"),
        await viewer.post("ingest/batch", memories=[{"text": "x", "user_id": "ana"}]),
        await viewer.delete(memory_id=memory_id),
        await viewer.delete(user_id="ana"),
    ]
    assert [response.status_code for response in refused] == [403] * 4
    assert await viewer.texts() == ["fact"]


async def test_concurrent_tenants_and_users_each_see_exactly_their_own(cluster: Cluster) -> None:
    """Each follows a seeded run of writes against a model, while a shard joins and memory is short."""

    async def live(api: Api, tenant: str, users: list[str]) -> dict[str, dict[str, str]]:
        chance, model = random.Random(tenant + users[0]), {user: {} for user in users}
        for _ in range(40):
            user, action = chance.choice(users), chance.random()
            if action < 0.65:
                owners = [user] if action < 0.4 else chance.choices(users, k=4)
                memories = [{"text": f"{tenant} {owner} {chance.randrange(8)}", "user_id": owner} for owner in owners]
                for memory, memory_id in zip(memories, await api.batch(memories), strict=True):
                    model[memory["user_id"]][memory["text"]] = memory_id
            elif action < 0.92 and model[user]:
                await api.forget(memory_id=model[user].pop(chance.choice(sorted(model[user]))))
            else:
                assert (await api.forget(user_id=user))["deleted_count"] == len(model[user])
                model[user].clear()
            assert await api.texts(user) == sorted(model[user])
        return model

    async def join_soon() -> None:
        await asyncio.sleep(0.3)
        await cluster.add_shard(shard_ram_bytes=20_000)

    apis = {tenant: await cluster.api(tenant) for tenant in ("acme", "globex", "initech")}
    lives = [(api, tenant, [f"{group}{n}" for n in range(3)]) for tenant, api in apis.items() for group in "ab"]
    *models, _ = await asyncio.gather(*(live(*life) for life in lives), join_soon())

    await cluster.restart_shards()
    for (api, _, users), model in zip(lives, models, strict=True):
        for user in users:
            assert await api.texts(user) == sorted(model[user])
