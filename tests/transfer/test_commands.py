import asyncio
import json
import os
from pathlib import Path

from loadtests.server import RETENTIVE
from tests.support.cluster import Api, Cluster

UUID = "0b1c2d3e-aaaa-4bbb-8ccc-0123456789ab"


async def retentive(url: str, api: Api, *arguments: object, **environment: str) -> tuple[int, str]:
    process = await asyncio.create_subprocess_exec(
        *RETENTIVE,
        *map(str, arguments),
        env=os.environ | {"RETENTIVE_URL": url, "RETENTIVE_API_KEY": api.key} | environment,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def everything(api: Api) -> dict[str, dict]:
    return {memory["id"]: memory for memory in await api.exported(include_merged=True)}


async def test_an_export_imports_whole_into_another_tenant_and_again(
    api: Api, cluster: Cluster, tmp_path: Path
) -> None:
    url, other = await cluster.serve(api), await cluster.api("globex")
    talk = [{"role": "assistant", "content": "Pets?"}, {"role": "user", "content": "A cat", "name": "Ana"}]
    rated = await api.add(talk, user_id="ana", agent_id="bot", metadata={"big": 2**63, "f": 0.1}, timestamp=1e9)
    await api.call("POST", "/v1/feedback/", memory_id=rated, feedback="NEGATIVE", feedback_reason="old")
    await api.add("expired", run_id="r", project_id="p", org_id="o", expiration_date="2001-01-01", immutable=True)
    await api.batch([{"text": text, "user_id": "bob", "kind": "fact"} for text in ("I like tea", "I like tea.")])
    await api.call("POST", "/v1/memories/consolidate/")

    for name, fate in (("all.json", "4 created"), ("all.jsonl", "4 unchanged")):
        assert await retentive(url, api, "export", tmp_path / name) == (0, "Exported 4 memories.\n")
        status, output = await retentive(url, other, "import", tmp_path / name)
        assert (status, fate in output, "counts match" in output) == (0, True, True), output
        assert await everything(other) == await everything(api)
    assert (tmp_path / "all.json").stat().st_mode & 0o777 == 0o600
    assert (await retentive(url, api, "export", tmp_path / "all.json"))[0] == 1


async def test_each_refused_row_is_named_and_the_rest_go_in_despite_the_limits(
    cluster: Cluster, tmp_path: Path
) -> None:
    api = await cluster.api("acme", rate_limit_per_second=4, max_batch_memories=2)
    rows = [
        {"id": UUID, "memory": "kept", "user_id": "ana", "session_id": "r", "created_at": "2024-07-01T12:00:00-07:00"},
        {"id": UUID, "memory": "same id", "user_id": "bob"},
        {"memory": "no owner"},
        {"memory": "bad date", "user_id": "ana", "created_at": "01/02/2026"},
        {"id": "a/b", "memory": "bad id", "user_id": "ana"},
        *({"text": f"note {n}", "user_id": "ana"} for n in range(4)),
    ]
    (path := tmp_path / "rows.jsonl").write_text("\n".join([*map(json.dumps, rows), "{broken"]))
    status, output = await retentive(await cluster.serve(api), api, "import", path)

    assert status == 1
    assert sorted(int(line.split()[2][:-1]) for line in output.splitlines() if line.startswith("Refused")) == [
        2,
        3,
        4,
        5,
        10,
    ]
    assert "The source has 10 memories, and the server holds 5 of them. The counts DIFFER." in output
    kept = await (await cluster.api("acme")).get(UUID)
    assert (kept["run_id"], kept["created_at"]) == ("r", "2024-07-01T19:00:00Z")


async def test_a_mem0_account_is_paged_through_and_then_caught_up_with(api: Api, cluster: Cluster) -> None:
    url, ours = await cluster.serve(api), await cluster.api("globex")
    ids = await api.batch([{"text": "x", "user_id": f"u{n % 5}", "metadata": {"n": n}} for n in range(450)])
    await api.add("the agent's", agent_id="bot", infer=False, expiration_date="2001-01-01", categories=["c"])
    mem0 = {"MEM0_BASE_URL": url, "MEM0_API_KEY": api.key}
    status, output = await retentive(url, ours, "import", "--from-mem0", **mem0)
    assert (status, "451 created" in output, "--since 20" in output) == (0, True, True), output

    since = (await api.call("PUT", f"/v1/memories/{ids[0]}/", text="edited"))["updated_at"]
    await api.ingest("new")
    status, output = await retentive(url, ours, "import", "--from-mem0", "--since", since, **mem0)
    assert (status, "Read 2 rows: 1 created, 1 updated" in output) == (0, True), output
    assert (await ours.search("edited", user_id="u0"))[0]["id"] == ids[0]
    assert {id_: memory | {"role": 0} for id_, memory in (await everything(ours)).items()} == {
        id_: memory | {"role": 0} for id_, memory in (await everything(api)).items()
    }


async def test_an_add_whose_id_an_import_has_taken_gets_another(api: Api) -> None:
    memory_id = await api.ingest("tea", "ana")
    await api.forget(memory_id=memory_id)
    await api.call("POST", "/v1/memories/import/", memories=[{"id": memory_id, "memory": "tea", "user_id": "bob"}])

    assert memory_id != await api.ingest("tea", "ana") == await api.ingest("tea", "ana")
    assert await api.entities() == {"user:ana": 1, "user:bob": 1}
