from urllib.parse import quote

from tests.support.cluster import Api, Cluster


async def test_counts_are_live_and_a_mem0_client_sees_one_project(api: Api) -> None:
    memory_id = await api.add("one", user_id="ana", agent_id="bot", run_id="r1")
    await api.add("two", user_id="bob", agent_id="bot", app_id="shop")
    await api.add("three", user_id="ana", project_id="other")
    await api.call("DELETE", f"/v1/memories/{memory_id}/")

    assert await api.entities() == {"user:ana": 1, "user:bob": 1, "agent:bot": 1, "app:shop": 1}
    assert await api.as_mem0_client().entities() == {"user:bob": 1, "agent:bot": 1, "app:shop": 1}
    assert (
        await api.entities("project_id=other") == await (await api.new_key(user_id="ana")).entities() == {"user:ana": 1}
    )
    page = await api.call("GET", "/v1/users/?page=2&page_size=3")
    assert (page["count"], page["total_users"], page["next"], len(page["results"])) == (4, 2, None, 1)


async def test_reset_leaves_other_projects_alone(api: Api) -> None:
    for project_id in ("default_project", "other"):
        await api.add("x", user_id="a/b #1%", agent_id="bot", project_id=project_id)
        await api.add("y", agent_id="bot", project_id=project_id)
    client = api.as_mem0_client()
    for kind, _, name in (entity.partition(":") for entity in await client.entities()):
        await client.call("DELETE", f"/v2/entities/{kind}/{quote(name, safe='')}/")

    assert (await api.listed(), await api.listed(project_id="other")) == ([], ["x", "y"])


async def test_erasure_leaves_no_row_that_names_the_entity(api: Api, cluster: Cluster) -> None:
    for project_id in ("default_project", "other"):
        memory_id = await api.add("mine", user_id="zanzibar", project_id=project_id)
        await api.call("PUT", f"/v1/memories/{memory_id}/", text="edited")
    told = await api.add("told to the agent", user_id="ana", agent_id="quokka")
    await api.add("kept", user_id="ana")

    erased = await api.call("DELETE", "/v1/entities/user/zanzibar/")
    assert erased["message"] == "Entity user:zanzibar and 2 memories deleted successfully!"
    assert (await api.call("DELETE", "/v1/entities/agent/quokka/"))["deleted_count"] == 1
    assert [await api.status("GET", f"/v1/memories/{id_}/history/") for id_ in (memory_id, told)] == [404, 404]
    assert (await api.listed(), cluster.count("history")) == (["kept"], 1)
    for (table,) in cluster.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
        assert not cluster.sql(f"SELECT 1 FROM {table} t WHERE t::text ~ 'zanzibar|quokka'"), table
    assert "zanzibar" not in str(await api.call("GET", "/v1/events/"))


async def test_entities_are_searched_by_name_and_ordered(api: Api) -> None:
    for number, user in enumerate(["Ana", "hannah", "hannah", "100%", "dan"]):
        await api.ingest(f"note {number}", user, agent_id="planner")

    assert list(await api.entities("search=AN&type=user&order=memories")) == ["user:hannah", "user:Ana", "user:dan"]
    assert list(await api.entities("type=user&order=updated&page=2&page_size=2")) == ["user:hannah", "user:Ana"]
    assert list(await api.entities("search=%25")) == ["user:100%"]
    page = await api.call("GET", "/v1/entities/?search=ann&page=9")
    assert (page["count"], page["total_users"], page["total_agents"], page["results"]) == (2, 1, 1, [])
