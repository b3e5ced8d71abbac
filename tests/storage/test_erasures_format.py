"""The erasure log as format 0008 wrote it must keep its meaning, in Postgres and in a file."""

from pathlib import Path
from uuid import UUID

import psycopg
from sqlalchemy import NullPool, create_engine

from serve_app.erasures.entries import mark_of
from serve_app.erasures.log_file import LogFile
from serve_app.storage.store import migrate
from tests.storage.test_formats import restore

BANK = "00000000-0000-0000-0000-000000000001"
MARK = "48afd66f-b1df-7701-fcb8-c32abaef5a16"
LOG = f"""\
{{"retentive_erasure_log":1,"store":"0123456789abcdef","complete_since_us":5}}
["7b1e6f0c-3a55-4c6e-9f59-0d6f2f3f8a11",1799000000000000,"memories",7,"{BANK}",["{MARK}"]]
{{"lineage":"c4a7e6a2-51d0-4a3e-8d53-5a3d0a4c9b22","snapshot":"800:802:800"}}
"""


def test_a_log_file_reads_as_it_was_written(tmp_path: Path) -> None:
    log = LogFile(tmp_path / "erasures.log")
    log.path.write_text(LOG)

    [entry] = log.entries()
    assert (entry.kind, entry.tenant_id, entry.parts) == ("memories", 7, [mark_of(UUID(entry.subject), "mem_1")])
    assert (log.heading().complete_since_us, log.bookmark().snapshot) == (5, "800:802:800")


def test_an_upgraded_store_logs_what_any_statement_erases(database_url: str) -> None:
    restore("0002", database_url)
    engine = create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(database_url), poolclass=NullPool)
    with engine.begin() as connection:
        migrate(connection, "0008")
        sql = connection.exec_driver_sql
        [(bank_id,)] = sql("DELETE FROM banks WHERE id = (SELECT id FROM banks LIMIT 1) RETURNING id::text")
        assert sql("SELECT kind, subject FROM erasures").all() == [("bank", bank_id)]
        sql("SELECT log_erasure('tenant', id, '') FROM tenants; DELETE FROM api_keys; DELETE FROM banks")
        assert sorted(sql("SELECT kind FROM erasures").scalars()) == ["bank", "tenant"]
        sql("DELETE FROM tenants")
        assert sql("SELECT kind, subject FROM erasures").all() == [("tenant", "")] * 2
