"""Stores written by released formats must open in every later release. Never regenerate their files."""

import json
from pathlib import Path

import psycopg
from pydantic import SecretStr
from sqlalchemy import NullPool, create_engine

from serve_app.encoding.encoder import TextEncoder
from serve_app.settings import Settings
from serve_app.storage.store import migrate
from tests.support.cluster import Cluster

BEES = {"metadata": {"hives": 3}, "kind": "fact", "agent_id": "bot", "app_id": "app", "run_id": "r1"}


def restore(revision: str, database_url: str) -> dict:
    dump = json.loads(Path(__file__).with_name(f"format_{revision}.json").read_text())
    engine = create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(database_url), poolclass=NullPool)
    with engine.begin() as connection:
        migrate(connection, revision)
        for table, rows in dump["tables"].items():
            insert = f"INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, %s::json)"
            connection.exec_driver_sql(insert, (json.dumps(rows),))
        connection.exec_driver_sql("SELECT setval('history_id_seq', max(id)) FROM history")
    return dump


async def test_format_0001_opens_whole(settings: Settings, database_url: str, encoder: TextEncoder) -> None:
    dump = restore("0001", database_url)
    async with Cluster(settings.model_copy(update={"root_key": SecretStr(dump["root_key"])}), encoder) as cluster:
        await cluster.add_shard()
        api = (await cluster.api("acme")).with_key(dump["api_key"])
        [bees] = await api.query("honey", filters={"run_id": "r1"})
        [long] = await api.query("heart medication", "bob", project_id="health")

        assert (bees["text"], bees["metadata"], bees["kind"]) == ("I keep bees in Kraków", {"hives": 3}, "fact")
        assert bees["created_at"] == "2026-10-24T19:35:10Z"
        assert long["text"].endswith("beta blockers.")
        assert await api.ingest(bees["text"], timestamp=bees["created_at"], **BEES) == bees["id"]
        assert (await api.forget(memory_id=long["id"]))["user_id"] == "bob"
        assert (await api.forget(user_id="ana"))["deleted_count"] == 1
