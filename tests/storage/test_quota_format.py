import psycopg
from sqlalchemy import NullPool, create_engine

from serve_app.storage.store import migrate
from tests.storage.test_formats import restore


def test_format_0009_gives_no_tenant_a_quota_and_counts_what_was_stored_before(database_url: str) -> None:
    restore("0001", database_url)
    engine = create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(database_url), poolclass=NullPool)
    with engine.begin() as connection:
        migrate(connection, "0009")
        sql = connection.exec_driver_sql
        assert sql("SELECT max_memories, erasing_us FROM tenants").all() == [(None, None)]

        sql("UPDATE tenants SET max_memories = 3")
        passed = [sql(f"SELECT commit_within_quota(id, {growth}, '[]') FROM tenants").scalar() for growth in (1, 2)]
        assert passed == [None, 3]
