import json
from hashlib import sha256

from tests.code.support import CART, SHOP, Code
from tests.support.cluster import Cluster


async def test_code_is_indexed_found_changed_and_deleted(code: Code) -> None:
    assert await code.listing() == {"files": {}, "pending_vectors": 0}
    assert await code.index(SHOP) == {"indexed": 5, "unchanged": 0, "removed": 0, "skipped": []}
    await code.encoded()

    assert (await code.listing())["files"] == {path: sha256(text.encode()).hexdigest() for path, text in SHOP.items()}
    assert await code.api.call("GET", "/v1/code/index?user_id=ana") == {"repos": ["shop"]}
    [total] = await code.search("Cart.total", top_k=1)
    assert 0 < total.pop("score") <= 1
    lines = "\n".join(CART.splitlines()[8:11])
    assert total == {"path": "shop/cart.py", "symbol": "Cart.total", "start_line": 9, "end_line": 11, "snippet": lines}
    assert (await code.search("post a letter"))[0]["symbol"] == "send_receipt"
    assert {each["path"] for each in await code.search("wait for the cart", language="TS")} == {"web/backoff.ts"}
    assert {each["path"] for each in await code.search("total", path_prefix=".\\tests")} == {"tests/test_cart.py"}
    assert (await code.localize("The total has no tax"))[0]["path"] == "shop/cart.py"

    changed = {"shop/cart.py": CART.replace("total", "amount_due"), "README.md": SHOP["README.md"]}
    answer = await code.index(changed, removed=["shop/mail.py", "never/there.py"])
    assert answer == {"indexed": 1, "unchanged": 1, "removed": 1, "skipped": []}
    symbols = [each["symbol"] for each in await code.search("amount_due send_receipt total", top_k=100)]
    assert "Cart.amount_due" in symbols
    assert not {"Cart.total", "send_receipt"} & set(symbols)

    assert await code.delete() == {"message": "Deleted the index of 4 files."}
    assert await code.api.call("GET", "/v1/code/index?user_id=ana") == {"repos": []}
    status, detail = await code.api.refusal("POST", "/v1/code/search", query="total", **code.scope)
    assert (status, "index it first" in detail) == (404, True)


async def test_secrets_binaries_and_large_files_are_skipped_and_their_earlier_versions_go(cluster: Cluster) -> None:
    code = Code(await cluster.api("acme", max_code_file_bytes=300))
    header = "-----BEGIN RSA PRIVATE KEY-----"
    await code.index({"config.json": "{}"})
    skipped = {
        "app/.env.local": ("TOKEN=1", "secrets"),
        "deploy/id_ed25519": ("key", "secrets"),
        "config.json": (f'{{"key": "{header}\\n{"A" * 64}"}}', "private key"),
        "locked.pem": (f"{header}\r\nProc-Type: 4,ENCRYPTED\r\n\r\n{'A' * 64}", "private key"),
        "logo.png": ("PNG\0", "binary"),
        "long.txt": ("é" * 151, "larger than 300 bytes"),
    }
    kept = {".env.example": "TOKEN=", "pem.py": f"HEADER = '{header}'", ".\\src\\env.ts": ""}
    answer = await code.index({path: content for path, (content, _) in skipped.items()} | kept)

    assert [each["path"] for each in answer["skipped"]] == list(skipped)
    assert all(skipped[each["path"]][1] in each["reason"] for each in answer["skipped"])
    assert (answer["indexed"], answer["removed"]) == (3, 1)
    assert (await code.listing())["files"].keys() == {".env.example", "pem.py", "src/env.ts"}


async def test_bad_input_is_refused_by_name_and_changes_nothing(code: Code) -> None:
    await code.index({"a.py": "x = 1"})
    bad_paths = ("", "/etc/a", "C:\\a.py", "a/../b", "a//b", "a/", "a\0", "a" * 1025, "./b.py")
    cases = [
        *(("index", code.body({"b.py": "", path: ""}), "files[1]") for path in bad_paths),
        ("index", code.body({f"{number}.py": "" for number in range(501)}), "500"),
        ("index", code.body({"a.py": ""}, removed=["a.py"]), "removed[0]"),
        ("index", code.body({}, repo=" "), "repo"),
        ("index", code.body({}, user_id=None), "user_id"),
        ("search", code.body({}, query=" "), "query"),
        ("search", code.body({}, query="x", top_k=0), "top_k"),
        ("search", code.body({}, query="x", language="cobol"), "python, typescript"),
        ("localize", code.body({}, stack_trace=" "), "bug_description"),
        ("localize", code.body({}, bug_description="x", stack_trace="x" * 32_001), "stack_trace"),
    ]
    for route, body, named in cases:
        status, detail = await code.api.refusal("POST", f"/v1/code/{route}", **body)
        assert (status, named in detail) == (400, True), detail
    surrogate = await code.api.http.post("/v1/code/index", content=json.dumps(code.body({"b.py": "\ud800"})))
    assert surrogate.status_code == 400
    for query in ("user_id=ana", "user_id=ana&repo=shop&path=a.py", "user_id=ana&repo=*"):
        assert await code.api.status("DELETE", f"/v1/code/index?{query}") == 400
    assert list((await code.listing())["files"]) == ["a.py"]


async def test_code_stays_with_its_tenant_project_and_user_and_out_of_memories(cluster: Cluster, code: Code) -> None:
    api = code.api
    assert await api.texts() == []
    await code.index(SHOP)
    await api.ingest("I like marmalade")

    strangers = [Code(await cluster.api("rival")), Code(api, user_id="bob"), Code(api, project_id="other")]
    strangers += [Code(api, org_id="other"), Code(await api.new_key(project_id="other"))]
    for stranger in strangers:
        assert (await stranger.listing())["files"] == {}
        assert await stranger.api.status("POST", "/v1/code/localize", bug_description="cart", **stranger.scope) == 404
        await stranger.delete()
    viewer, bob = await api.new_key(role="VIEWER", user_id="ana"), await api.new_key(user_id="bob")
    assert (await viewer.call("POST", "/v1/code/search", repo="shop", query="marmalade"))["results"]
    for key, status in ((viewer, 403), (bob, 403), (api.with_key("none"), 401)):
        assert await key.status("POST", "/v1/code/index", **code.body(SHOP)) == status
        assert await key.status("DELETE", "/v1/code/index?user_id=ana&repo=shop") == status
    assert await bob.status("GET", "/v1/code/index?user_id=ana") == 403

    await cluster.restart_shards()
    assert await api.texts() == await api.listed() == ["I like marmalade"]
    assert (await api.entities(), len(await api.exported())) == ({"user:ana": 1}, 1)
    await api.call("DELETE", "/v1/memories/?user_id=ana")
    assert (await code.listing())["files"].keys() == SHOP.keys()
