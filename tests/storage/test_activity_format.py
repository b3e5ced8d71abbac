"""Rows as format 0007 wrote them must keep their meaning, and must be pruned."""

from serve_app.encoding.encoder import TextEncoder
from serve_app.kit.times import DAY_US, now_us
from serve_app.records.memory import Scope
from serve_app.settings import Settings
from tests.storage.test_formats import opened
from tests.support.cluster import Api, Cluster, eventually


async def test_format_0007_reads_as_it_was_written_until_it_is_pruned(api: Api, cluster: Cluster) -> None:
    hook = await api.call("POST", "/api/v1/webhooks/projects/unused/", name="n", url="https://hooks.invalid")
    minute, old = now_us() // 60_000_000 * 60_000_000, now_us() - 8 * DAY_US
    for number, at in enumerate((old, minute)):
        delivery = "INSERT INTO deliveries VALUES (%s, %s, 'ADD', 'mem_1', 'FAILED', 80, 'status 500', 2.5, %s, %s)"
        cluster.sql(delivery, hook["id"], number, at, at)
        traffic = "INSERT INTO traffic SELECT id, 60, %s, 'search', 1, 2, %s, %s FROM tenants"
        cluster.sql(traffic, at, [0] * 19 + [5, 5], at + DAY_US // 24)
    await cluster.metadata.stop()
    await cluster.metadata.start()
    await eventually(lambda: cluster.sql("SELECT min(start_us) FROM traffic WHERE step_s = 60")[0][0] > old)

    searches = (await api.call("GET", "/api/v1/traffic"))["totals"]["search"]
    [tried] = (await api.call("GET", f"/api/v1/webhooks/webhooks/{hook['id']}/deliveries"))["results"]
    assert {"requests": 10, "refused": 1, "failed": 2, "p50_ms": 4.0}.items() <= searches.items()
    assert {"event_type": "memory_add", "status": "FAILED", "error": "status 500"}.items() <= tried.items()


async def test_feedback_from_an_older_format_is_still_listed(settings: Settings, encoder: TextEncoder) -> None:
    async with opened("0002", settings, encoder) as (api, dump):
        flagged = [memory["memory"] for memory in dump["memories"] if "NEGATIVE" in memory.get("feedback", "")]

        assert await api.listed(flagged=True) == flagged != []


async def test_a_list_of_the_flagged_loads_only_the_banks_that_have_feedback(api: Api, cluster: Cluster) -> None:
    ids = await api.batch([{"text": user, "user_id": user} for user in ("ana", "bob", "chen")])
    for memory_id, feedback in ((ids[0], "POSITIVE"), (ids[0], "NEGATIVE"), (ids[1], "NEGATIVE"), (ids[1], None)):
        await api.call("POST", "/v1/feedback/", memory_id=memory_id, feedback=feedback)
    await cluster.restart_shards()

    assert await api.listed(flagged=True) == ["ana"]
    scopes = [Scope(*row) for row in cluster.sql("SELECT tenant_id, org_id, project_id, user_id FROM banks")]
    assert [scope.user_id for scope in scopes if scope in cluster.shards[0].cache] == ["ana"]
    assert await api.listed(flagged=False) == ["bob", "chen"]
    assert list(await api.entities()) == ["user:ana", "user:bob", "user:chen"]
