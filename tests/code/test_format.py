"""Code stored in format 0006 must open in every later release. Never regenerate its file."""

import json
from pathlib import Path

import psycopg
from pydantic import SecretStr
from sqlalchemy import NullPool, create_engine

from serve_app.encoding.encoder import TextEncoder
from serve_app.settings import Settings
from serve_app.storage.store import migrate
from tests.code.support import CART, Code
from tests.support.cluster import Cluster


async def test_format_0006_opens_whole(settings: Settings, database_url: str, encoder: TextEncoder) -> None:
    dump = json.loads(Path(__file__).with_name("format_0006.json").read_text())
    with create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(database_url), poolclass=NullPool
    ).begin() as store:
        for revision, tables in dump["tables"].items():
            migrate(store, revision)
            for table, rows in tables.items():
                source = f"json_populate_recordset(NULL::{table}, %s::json)"
                store.exec_driver_sql(f"INSERT INTO {table} SELECT * FROM {source}", (json.dumps(rows),))

    async with Cluster(settings.model_copy(update={"root_key": SecretStr(dump["root_key"])}), encoder) as cluster:
        await cluster.add_shard()
        api = (await cluster.api("acme")).with_key(dump["api_key"])
        code, copy = Code(api), Code(api, repo="copy")
        assert await api.call("GET", "/v1/code/index?user_id=ana") == {"repos": ["shop"]}
        assert (await code.listing())["pending_vectors"] == 0
        assert (await code.search("post a letter"))[0]["symbol"] == "send_receipt"
        report = "Cart.remove in shop/cart.py: no such article in this basket"
        [found] = await code.localize(report, top_k=1, explain=True)
        assert found["snippet"].endswith("self.items.remove(item)")
        assert {name for name, part in found["signals"].items() if not part} == {"in_trace", "prior"}

        assert (await code.index({"shop/cart.py": CART}))["unchanged"] == 1
        await copy.index({"shop/cart.py": CART})
        assert cluster.count("code_vectors") == 5
        await copy.delete()
        await code.delete()
        assert cluster.count("code_files") == cluster.count("code_vectors") == 0
