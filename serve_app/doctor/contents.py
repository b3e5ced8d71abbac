"""Checks of what is stored. Rows are sampled, so that a large store is not read whole."""

from uuid import uuid4

from cryptography.exceptions import InvalidTag

from serve_app.crypto.vault import Vault
from serve_app.doctor.findings import Finding, failure, ok, warning
from serve_app.doctor.postgres import Connection, one_row
from serve_app.records.envelope import Envelope
from serve_app.records.rows import SealedMemory
from serve_app.storage.store import known_formats

SAMPLED_BANKS = 100
ROWS_PER_BANK = 5
_RESTORE = "Check the disk, and restore from a backup."

_STANDING = "tenant_id IN (SELECT id FROM tenants WHERE erasing_us IS NULL)"
# Banks' ids are hashes, so those that follow a random one are a fair sample.
_SAMPLE = f"""
(SELECT * FROM banks WHERE id >= %(start)s AND {_STANDING} ORDER BY id LIMIT {SAMPLED_BANKS}) UNION ALL
(SELECT * FROM banks WHERE id < %(start)s AND {_STANDING} ORDER BY id LIMIT {SAMPLED_BANKS}) LIMIT {SAMPLED_BANKS}
"""
_BANK_COUNTS = f"SELECT id, size = (SELECT count(*) FROM memories WHERE bank_id = b.id) FROM ({_SAMPLE}) b"
_WRONG_PROJECT_COUNTS = f"""
SELECT count(*) FROM (SELECT FROM (
    SELECT project_key, partition, tenant_id, size FROM banks
    UNION ALL SELECT project_key, partition, tenant_id, -size FROM project_sizes
) sizes WHERE {_STANDING} GROUP BY project_key, partition HAVING sum(size) <> 0) wrong
"""
_ROWS = f"""
SELECT t.id, t.wrapped_key, b.id, b.wrapped_key, m.* FROM ({_SAMPLE}) b JOIN tenants t ON t.id = b.tenant_id, LATERAL (
    SELECT id, agent_id, app_id, run_id, created_us, updated_us, stated_us, sealed_content, encoder, sealed_vectors
    FROM memories WHERE bank_id = b.id ORDER BY created_us DESC LIMIT {ROWS_PER_BANK}) m
"""


def check_format(connection: Connection) -> Finding:
    known = known_formats()
    [has_table] = one_row(connection, "SELECT to_regclass('alembic_version') IS NOT NULL")
    stored = one_row(connection, "SELECT max(version_num) FROM alembic_version")[0] if has_table else None
    if stored is None:
        return failure("format", "The database holds no store. Check its name, or start the server to make one.")
    if stored not in known:
        return failure("format", f"The store is in format {stored}, which this release does not know. Upgrade it.")
    if stored != known[0]:
        advice = f"The next start migrates it to {known[0]}; until then its contents are not checked."
        return warning("format", f"The store is in format {stored}. {advice}")
    return ok("format", f"The store is in format {stored}.")


def check_counts(connection: Connection) -> Finding:
    banks = connection.execute(_BANK_COUNTS, {"start": uuid4()}).fetchall()
    if wrong := [bank_id for bank_id, is_right in banks if not is_right]:
        return failure("counts", f"Of {len(banks)} banks, {len(wrong)} miscount their rows, as {wrong[0]}. {_RESTORE}")
    if projects := one_row(connection, _WRONG_PROJECT_COUNTS)[0]:
        return failure("counts", f"{projects:,} counts of projects differ from those of their banks. {_RESTORE}")
    return ok("counts", f"Projects agree with their banks, and {len(banks)} sampled banks with their rows.")


def check_rows(connection: Connection, vault: Vault) -> Finding:
    rows, damaged = connection.execute(_ROWS, {"start": uuid4()}).fetchall(), []
    for tenant_id, tenant_key, bank_id, bank_key, *columns in rows:
        row = SealedMemory(*columns)
        try:
            envelope = Envelope(vault.tenant_sealer(tenant_id, tenant_key), bank_id, bank_key)
            envelope.open(row)
            envelope.open_vectors(row)
        except (InvalidTag, ValueError):
            damaged.append(row.id)
    if damaged:
        return failure("rows", f"Of {len(rows)} memories, {len(damaged)} do not open, as {damaged[0]}. {_RESTORE}")
    return ok("rows", f"{len(rows)} sampled memories open.")


def check_tenants(connection: Connection) -> Finding:
    tenants = connection.execute("SELECT name, erasing_us FROM tenants ORDER BY name").fetchall()
    if erasing := [name for name, erasing_us in tenants if erasing_us]:
        advice = "Unless it is still running, run `retentive tenant erase` again."
        return warning("tenants", f"The erasure of {', '.join(erasing)} has not finished. {advice}")
    return ok("tenants", f"There are {len(tenants):,}, and no erasure is unfinished.")
