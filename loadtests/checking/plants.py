"""Damage done behind the product's back, to show that the checker finds it. Each is named for what it must report."""

import time
from collections.abc import Callable
from typing import Any

from loadtests.checking.journal import Bank, State
from loadtests.checking.load import TENANTS, Load
from loadtests.checking.writer import Writer
from serve_app.desk.view import MAX_AGE_S

Sql = Callable[..., list[tuple[Any, ...]]]


def drop_a_write(writer: Writer, bank: Bank, sql: Sql) -> None:
    [(_, memory_id)] = writer.add([bank])
    sql("DELETE FROM memories WHERE id = %s", memory_id)


def undo_a_delete(writer: Writer, bank: Bank, sql: Sql) -> None:
    doomed, _ = writer.add([bank, bank])
    [(row,)] = sql("SELECT to_json(memories)::text FROM memories WHERE id = %s", doomed[1])
    writer.delete([doomed])
    sql("INSERT INTO memories SELECT * FROM json_populate_record(NULL::memories, %s::json)", row)


def store_twice(writer: Writer, bank: Bank, _: Sql) -> None:
    """As a server would that did not know a repeated write."""
    [(_, memory_id)] = writer.add([bank])
    again = {"user_id": bank.user, "text": writer.memories[bank][memory_id], "metadata": {"attempt": 2}}
    writer.caller.call("POST", "/v1/blink/ingest", again)


def halve_a_batch(writer: Writer, bank: Bank, _: Sql) -> None:
    """As a proxy would that passed on the first half, and hung up."""
    texts = {each: writer.new_text(each) for each in (bank, bank._replace(user=f"{bank.user}-2"))}
    writer.caller.journal.begin_write(writer.name, {each: State([text]) for each, text in texts.items()})
    writer.caller.call("POST", "/v1/blink/ingest", {"user_id": bank.user, "text": texts[bank]})


def give_a_key_to_another_tenant(writer: Writer, bank: Bank, sql: Sql) -> None:
    """A row that is moved to another tenant does not decrypt, so it is a key that moves."""
    writer.add([bank])
    ours, theirs = (sql("SELECT id FROM tenants WHERE name = %s", tenant)[0][0] for tenant in TENANTS[:2])
    sql("UPDATE api_keys SET tenant_id = %s WHERE tenant_id = %s", ours, theirs)
    # So that the audit asks for the other tenant's user of that name.
    writer.caller.journal.begin_read(bank._replace(tenant=TENANTS[1]), from_postgres=True)
    sql("UPDATE keys_version SET version = version + 1")
    time.sleep(MAX_AGE_S)


PLANTS = {
    "lost": drop_a_write,
    "revived": undo_a_delete,
    "duplicate": store_twice,
    "half-batch": halve_a_batch,
    "foreign": give_a_key_to_another_tenant,
}


def plant(kind: str, load: Load, sql: Sql) -> None:
    writer = Writer("planter", load.caller(TENANTS[0]), seed=0)
    PLANTS[kind](writer, Bank(TENANTS[0], kind), sql)
