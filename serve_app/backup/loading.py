"""Fills tables that the migrations have just built with a backup's rows."""

from collections import deque

from psycopg.sql import SQL, Identifier

from serve_app.backup.dump import copying
from serve_app.backup.file import BackupReader
from serve_app.storage.catalog import Connection

_FOREIGN_KEYS = """
SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
       format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, pg_get_constraintdef(oid))
FROM pg_constraint WHERE contype = 'f' AND conrelid IN (SELECT quote_ident(unnest(%s::text[]))::regclass)
"""


def load(connection: Connection, backup: BackupReader, built: set[str]) -> list[str]:
    """Returns the tables that were passed over, because they are not Retentive's."""
    manifest = backup.manifest
    # Without these, tables load in any order, and each key is checked in one pass.
    foreign_keys = connection.execute(_FOREIGN_KEYS, [list(built)]).fetchall()
    for drop, _ in foreign_keys:
        connection.execute(drop)
    for table, columns in manifest.tables.items():
        if table not in built:
            deque(backup.part(), maxlen=0)
            continue
        # What triggers would add is in the backup already.
        connection.execute(SQL("ALTER TABLE {0} DISABLE TRIGGER USER; TRUNCATE {0}").format(Identifier(table)))
        with connection.cursor().copy(copying(table, columns, SQL("FROM STDIN"))) as rows:
            for data in backup.part():
                rows.write(data)
        connection.execute(SQL("ALTER TABLE {0} ENABLE TRIGGER USER; ANALYZE {0}").format(Identifier(table)))
    backup.require_end()
    for _, add in foreign_keys:
        connection.execute(add)
    for sequence, value in manifest.sequences.items():
        connection.execute("SELECT setval(to_regclass(quote_ident(%s)), %s)", [sequence, value])
    return [table for table in manifest.tables if table not in built]
