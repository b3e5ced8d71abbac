"""Finds the erasures that came after a backup: exactly those that the log has and the backup's own copy lacks."""

from msgspec.structs import astuple

from serve_app.backup.file import Manifest
from serve_app.crypto.vault import Vault
from serve_app.erasures.log_file import LogFile, store_id_of
from serve_app.errors import SetupError
from serve_app.kit.times import as_datetime
from serve_app.storage.catalog import Connection

LONGEST_COMMIT_US = 3_600_000_000
"""An entry is stamped before it commits, so one from just before a backup may not be in it."""
LONGEST_LAG_US = 60_000_000

_OR_ALLOW = "or give --allow-missing-erasures to restore all the same. What was erased since may then come back."
_STAGING = """
CREATE TEMP TABLE logged (id uuid, erased_us bigint, kind varchar, tenant_id bigint, subject varchar, parts uuid[])
ON COMMIT DROP
"""
# Erasing a tenant takes its other entries out of Postgres, so either side may lack them.
_OF_LIVING_TENANT = "tenant_id NOT IN (SELECT tenant_id FROM logged WHERE kind = 'tenant')"
_UNLOGGED = f"""
SELECT count(*) > 0 FROM erasures e
WHERE erased_us BETWEEN %s AND %s AND NOT EXISTS (SELECT FROM logged WHERE id = e.id) AND {_OF_LIVING_TENANT}
"""
_LATER = f"""
CREATE TEMP TABLE later ON COMMIT DROP AS SELECT DISTINCT ON (id) * FROM logged l
WHERE erased_us >= (SELECT complete_since_us FROM erasure_state) AND NOT EXISTS (SELECT FROM erasures WHERE id = l.id)
AND (kind = 'tenant' OR {_OF_LIVING_TENANT})
"""
_ADOPT = """
CREATE INDEX ON later (subject);
ANALYZE later;
UPDATE erasures SET xact = 0;
INSERT INTO erasures (id, erased_us, kind, tenant_id, subject, parts, xact) SELECT *, 0 FROM later;
UPDATE erasure_state SET lineage = gen_random_uuid(), scrubbed_xact = 0
"""


def check_log(log: LogFile | None, vault: Vault, manifest: Manifest, allow_missing: bool) -> None:
    if log is None:
        if allow_missing:
            return
        raise SetupError(f"There is no erasure log. Name the store's latest with --erasure-log, {_OR_ALLOW}")
    heading = log.heading()
    if heading.store != store_id_of(vault):
        raise SetupError(f"{log.path} is another store's erasure log. Name the right one with --erasure-log.")
    if heading.complete_since_us > manifest.taken_us - LONGEST_COMMIT_US and not allow_missing:
        raise SetupError(
            f"The erasure log goes back only to {as_datetime(heading.complete_since_us):%Y-%m-%d}, and the backup is "
            f"from {as_datetime(manifest.taken_us):%Y-%m-%d}. Use a newer backup, {_OR_ALLOW}"
        )


def gather_later(
    connection: Connection, log: LogFile | None, manifest: Manifest, allow_missing: bool
) -> tuple[int, int | None]:
    """Put them in the table `later`, and in the store's own log. Returns their number, and the log's last time."""
    connection.execute(_STAGING)
    if log:
        with connection.cursor().copy("COPY logged FROM STDIN") as rows:
            for entry in log.entries():
                rows.write_row(astuple(entry))
        connection.execute("ANALYZE logged")
        since_us = log.heading().complete_since_us
        [(is_stale,)] = connection.execute(_UNLOGGED, [since_us, manifest.taken_us - LONGEST_LAG_US])
        if is_stale and not allow_missing:
            raise SetupError(f"{log.path} is older than the backup. Name the store's latest erasure log, {_OR_ALLOW}")
    connection.execute(_LATER)
    connection.execute(_ADOPT)
    [(count, last_us)] = connection.execute("SELECT (SELECT count(*) FROM later), max(erased_us) FROM logged")
    return count, last_us
