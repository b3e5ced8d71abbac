"""Stores written by released formats must open in every later release. Never regenerate their files."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import psycopg
import pytest
from pydantic import SecretStr
from sqlalchemy import NullPool, create_engine

from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.service import EncoderService
from serve_app.routes.governance import ORGS
from serve_app.settings import Settings
from serve_app.storage.store import migrate
from tests.support.blocks import history, idle
from tests.support.cluster import Api, Cluster, eventually
from tests.support.providers import Providers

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


@asynccontextmanager
async def opened(revision: str, settings: Settings, encoder: TextEncoder) -> AsyncIterator[tuple[Api, dict]]:
    dump = restore(revision, settings.database_url.get_secret_value())
    async with Cluster(settings.model_copy(update={"root_key": SecretStr(dump["root_key"])}), encoder) as cluster:
        await cluster.add_shard()
        yield (await cluster.api("acme")).with_key(dump["api_key"]), dump


async def test_format_0001_opens_whole(settings: Settings, encoder: TextEncoder) -> None:
    async with opened("0001", settings, encoder) as (api, _):
        [bees] = await api.query("honey", filters={"run_id": "r1"})
        [long] = await api.query("heart medication", "bob", project_id="health")

        assert (bees["text"], bees["metadata"], bees["kind"]) == ("I keep bees in Kraków", {"hives": 3}, "fact")
        assert bees["created_at"] == "2026-10-24T19:35:10Z"
        assert long["text"].endswith("beta blockers.")
        assert await api.ingest(bees["text"], timestamp=bees["created_at"], **BEES) == bees["id"]
        assert (await api.forget(memory_id=long["id"]))["user_id"] == "bob"
        assert (await api.forget(user_id="ana"))["deleted_count"] == 1


async def test_format_0001_gains_its_counts(settings: Settings, encoder: TextEncoder) -> None:
    async with opened("0001", settings, encoder) as (api, _):
        assert await api.entities() == dict.fromkeys(["user:ana", "user:bob", "agent:bot", "app:app", "run:r1"], 1)
        assert await api.listed() == await api.listed(run_id="r1") == ["I keep bees in Kraków"]
        assert (await api.call("GET", f"{ORGS}/default_org/projects/default_project/"))["name"] == "default_project"
        for memory in await api.exported():
            [entry] = await api.call("GET", f"/v1/memories/{memory['id']}/history/")
            assert entry["new_memory"] == memory["memory"]
        assert len(await api.exported()) == 2


@pytest.mark.parametrize("revision", ["0002", "0003"])
async def test_a_later_format_opens_whole(settings: Settings, encoder: TextEncoder, revision: str) -> None:
    async with opened(revision, settings, encoder) as (api, dump):
        ids = {memory["memory"]: memory["id"] for memory in dump["memories"]}
        project = await api.call("GET", "{}/{org_id}/projects/{project_id}/".format(ORGS, **dump["memories"][0]))

        for then, now in zip(dump["memories"], await api.exported(include_merged=True), strict=True):
            assert then.items() <= now.items()
        assert (await api.search("pets", user_id="ana"))[0]["id"] == ids["I have a cat"]
        assert (await api.call("GET", f"/v1/memories/{ids['Open at ten']}/history/"))[1]["old_memory"] == "Open at nine"
        assert (project["name"], project["custom_categories"]) == ("Shop", [{"pets": "Animals at home"}])
        assert [(key["name"], key["member"]) for key in await api.call("GET", "/api/v1/keys/")] == [
            ("ana's", "ana@example.com")
        ]
        assert (await api.call("GET", f"/api/v1/webhooks/projects/{project['id']}/"))[0][
            "url"
        ] == "https://hooks.invalid/"
        talk = [
            {"role": "assistant", "content": "Any pets?"},
            {"role": "user", "content": "I have a cat", "name": "Ana"},
        ]
        assert await api.add(talk, user_id="ana", agent_id="bot") == ids["I have a cat"]
        assert await api.add(None, text="Open at nine", agent_id="bot") == ids["Open at nine"]


async def test_older_formats_gain_their_words_bits_and_are_searched_by_meaning_meanwhile(
    settings: Settings, encoder: TextEncoder, monkeypatch: pytest.MonkeyPatch
) -> None:
    proceed, encode = asyncio.Event(), EncoderService.encode

    async def held(*arguments: object) -> bytes:
        await proceed.wait()
        return await encode(*arguments)

    monkeypatch.setattr(EncoderService, "encode", held)
    async with opened("0002", settings, encoder) as (api, _):
        [before] = await api.search("kitten", user_id="ana")
        proceed.set()

        async def has_changed() -> bool:
            return (await api.search("kitten", user_id="ana"))[0]["score"] != before["score"]

        await eventually(has_changed)
        assert before["score"] > 0.3


async def test_format_0004_opens_whole_and_its_queued_extraction_runs(
    settings: Settings, encoder: TextEncoder, providers: Providers
) -> None:
    providers.will('{"facts": ["Keeps bees"]}')
    async with opened("0004", settings, encoder) as (api, dump):

        async def is_done() -> bool:
            return (await api.call("GET", f"/v1/event/{dump['pending_event']}/"))["status"] == "SUCCEEDED"

        await eventually(is_done)
        now = {memory["memory"]: memory for memory in await api.exported(include_merged=True)}
        usage = await api.call("GET", "/api/usage?from=2020-01-01&to=2999-01-01")

        for then in dump["memories"]:
            assert then["memory"] == "I keep bees" or then.items() <= now[then["memory"]].items()
        assert [now[text]["lifecycle_state"] for text in ("I live in Paris", "Lives in Paris")] == [
            "distilled",
            "superseded",
        ]
        assert now["Keeps bees"]["created_at"] == "2026-05-01T00:00:00Z"
        assert providers.seen[0].headers["authorization"] == "Bearer format-0004-provider-key"
        assert all(words in providers.seen[0].text for words in ("Note places.", "health"))
        assert (await api.call("GET", "/api/auth/bedrock"))["region"] == "eu-west-1"
        assert usage["limits"] == {"monthlyTokens": 5000, "models": {"openai/reader": 4000}}
        assert (usage["total"]["requests"], usage["operatorMonthlyTokens"]) == (3, 9000)


async def test_format_0005_opens_whole_and_its_waiting_message_is_answered(
    settings: Settings, encoder: TextEncoder, providers: Providers
) -> None:
    providers.will("Blue.", "# Newer notes")
    async with opened("0005", settings, encoder) as (api, dump):
        details = await idle(api, "/api/blocks/helper")
        *earlier, asked, reply = await history(api, "/api/blocks/helper")

        assert (details["config"], details["costs"]["totalInput"]) == (dump["config"], 44)
        assert [*earlier, asked | {"processed": False}] == dump["chat"]
        assert (reply["content"], len(reply["memoriesUsed"]), "# Notes" in providers.seen[0].text) == ("Blue.", 1, True)
        assert await api.call("GET", "/api/archive") == dump["archives"]
        await api.call("POST", "/api/archive/old/restore")
        old = await api.call("GET", "/api/blocks/old")
        assert (old["config"]["monitorEmoji"], "I keep bees" in old["memory"]) == ("🐝", True)
