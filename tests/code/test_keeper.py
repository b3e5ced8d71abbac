import asyncio
import random
from typing import Any

import pytest

from serve_app.code import keeper, segments
from serve_app.code.repository import CodeChange, CodeRepository
from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.errors import TryAgain, Unavailable
from serve_app.routes.governance import ORGS
from tests.code.support import CART, SHOP, Code
from tests.support.cluster import Cluster

TABLES = ("code_repos", "code_files", "code_vectors")


class Encoding:
    """Records what is sent to the Encoder, and holds it while `open` is clear."""

    def __init__(self, monkeypatch: pytest.MonkeyPatch) -> None:
        self.texts: list[str] = []
        self.open, self.asked = asyncio.Event(), asyncio.Event()
        self.open.set()
        bulk = EncodingDispatcher.bulk

        async def watched(dispatcher: EncodingDispatcher, texts: list[str]) -> Any:
            self.asked.set()
            await self.open.wait()
            self.texts += texts
            return await bulk(dispatcher, texts)

        monkeypatch.setattr(EncodingDispatcher, "bulk", watched)


@pytest.fixture
def encoding(monkeypatch: pytest.MonkeyPatch) -> Encoding:
    return Encoding(monkeypatch)


async def test_words_are_found_at_once_and_each_vector_is_made_once(
    cluster: Cluster, code: Code, encoding: Encoding
) -> None:
    encoding.open.clear()
    await code.index(SHOP)
    assert (await code.search("marmalade"))[0]["path"] == "README.md"
    assert (await code.listing())["pending_vectors"] == 8
    await cluster.restart_shards()
    encoding.open.set()
    await code.encoded()
    found = await code.search("post a letter")
    assert len(encoding.texts) == 8

    encoding.texts.clear()
    work_tree = Code(code.api, repo="shop-feature")
    await work_tree.index({f"moved/{path}": text for path, text in SHOP.items()})
    await work_tree.index({"moved/shop/cart.py": "\n" + CART.replace("with tax", "with duty")})
    await work_tree.encoded()
    await work_tree.delete()
    await cluster.restart_shards()
    assert await code.search("post a letter") == found
    assert ["duty" in text for text in encoding.texts] == [True]
    assert cluster.count("code_vectors") == 8

    stored = repr([cluster.sql(f"SELECT * FROM {table}") for table in TABLES])
    assert not any(word in stored for word in ("shop", "Cart", "README", "marmalade"))
    cluster.sql("UPDATE code_vectors SET encoder = 'an earlier model'")
    await cluster.restart_shards()
    await code.encoded()
    assert (len(encoding.texts), await code.search("post a letter")) == (9, found)


async def test_every_erasure_of_a_user_takes_their_code_even_while_it_is_being_encoded(
    cluster: Cluster, code: Code, encoding: Encoding
) -> None:
    api = code.api
    org = (await api.call("POST", f"{ORGS}/", name="Org"))["id"]
    project = (await api.call("POST", f"{ORGS}/{org}/projects/", name="Project"))["id"]
    erasures = [
        (code, "/v1/blink/forget?user_id=ana"),
        (code, "/v1/entities/user/ana/"),
        (Code(api, project_id=project), f"{ORGS}/{org}/projects/{project}/?purge=true"),
        (Code(api, org_id=org), f"{ORGS}/{org}/?purge=true"),
    ]
    for erased, path in erasures:
        encoding.open.clear()
        encoding.asked.clear()
        await erased.index(SHOP)
        await encoding.asked.wait()
        await api.call("DELETE", path)
        encoding.open.set()

        assert [shard.shelf.ram_bytes for shard in cluster.shards] == [0, 0]
        assert (await erased.listing())["files"] == {}
        assert [cluster.count(table) for table in TABLES] == [0, 0, 0]


async def test_memory_is_bounded_and_an_evicted_repository_comes_back(cluster: Cluster, code: Code) -> None:
    await cluster.restart_shards(shard_code_bytes=20_000)
    repos = [Code(code.api, repo=name) for name in "abc"]
    for repo in repos:
        await repo.index(SHOP)
    for repo in repos:
        assert (await repo.search("marmalade"))[0]["path"] == "README.md"
        assert 0 < cluster.shards[0].shelf.ram_bytes <= 20_000

    status, detail = await code.api.refusal("POST", "/v1/code/index", **repos[0].body({"more.py": CART * 5}))
    assert (status, "RETENTIVE_SHARD_CODE_BYTES" in detail) == (413, True)
    assert (await repos[0].listing())["files"].keys() == SHOP.keys()


async def test_a_write_of_unknown_outcome_or_under_a_lost_lease_cannot_land_later(
    cluster: Cluster, code: Code, monkeypatch: pytest.MonkeyPatch
) -> None:
    await code.index(SHOP)
    await code.encoded()
    commit, held = CodeRepository.commit, []

    async def lost(repository: CodeRepository, change: CodeChange) -> None:
        held.append((repository, change))
        raise Unavailable("The database is not available.")

    with monkeypatch.context() as patch:
        patch.setattr(CodeRepository, "commit", lost)
        assert await code.api.status("POST", "/v1/code/index", **code.body({"late.py": "x = 1"})) == 503
    assert (await code.listing())["files"].keys() == SHOP.keys()
    [(repository, change)] = held
    with pytest.raises(TryAgain):
        await commit(repository, change)

    [(change.old_version,)] = cluster.sql("SELECT version FROM code_repos")
    cluster.sql("UPDATE leases SET epoch = epoch + 1")
    with pytest.raises(TryAgain):
        await commit(repository, change)
    assert cluster.count("code_files") == len(SHOP)


async def test_any_run_of_concurrent_changes_ends_like_one_fresh_index(
    cluster: Cluster, code: Code, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(segments, "FULL_ENTRIES", 80)
    monkeypatch.setattr(keeper, "REMOVALS_PER_COMMIT", 2)
    chance, paths, texts = random.Random(0), [f"m{number}.py" for number in range(40)], [*SHOP.values(), ""]
    expected = {path: chance.choice(texts) for path in paths}
    await asyncio.gather(code.api.ingest("tea"), *(code.index({path: text}) for path, text in expected.items()))
    for _ in range(10):
        first, second, third, *removed = chance.sample(paths, chance.randint(3, 6))
        changes = [{path: chance.choice(texts) for path in some} for some in ([first], [second, third])]
        await asyncio.gather(code.index(changes[0], removed=removed), code.index(changes[1]))
        expected = {path: text for path, text in expected.items() if path not in removed} | changes[0] | changes[1]
    fresh = Code(code.api, user_id="bob")
    await fresh.index(expected)

    async def answers(repo: Code) -> object:
        await repo.encoded()
        return (
            await repo.listing(),
            await repo.search("cart total", top_k=100),
            await repo.localize("Cart.remove m3.py"),
        )

    assert await answers(code) == await answers(fresh)
    await cluster.restart_shards()
    assert await answers(code) == await answers(fresh)
    await asyncio.gather(code.delete(), fresh.delete())
    assert [cluster.count(table) for table in TABLES] == [0, 0, 0]
    assert await code.api.texts() == ["tea"]
