"""Every column of ciphertext, by the key that it is under. A test holds this equal to the database's."""

from collections.abc import Callable
from typing import Any, NamedTuple

from serve_app.crypto import contexts

_OF_TENANT = "tenant_id = :tenant_id"


class SealedColumn(NamedTuple):
    table: str
    name: str
    context_of: Callable[[Any], str]
    """From a row that has the columns of `identity`."""
    identity: tuple[str, ...] = ("id",)
    """A unique key of the table."""
    belongs: str = _OF_TENANT
    """The condition for one tenant's rows."""
    batch_rows: int = 50


BANK_KEYS = SealedColumn("banks", "wrapped_key", lambda row: contexts.bank_key(row.id), batch_rows=500)

UNDER_ROOT_KEY = (
    SealedColumn("secrets", "sealed_value", lambda row: contexts.secret(row.name), ("name",), "name <> :guarded"),
    SealedColumn("tenants", "wrapped_key", lambda row: contexts.tenant_key(row.id), belongs="true", batch_rows=500),
    SealedColumn("api_keys", "sealed_token", lambda row: contexts.server_token(row.id), belongs="true"),
)

UNDER_TENANT_KEY = (
    BANK_KEYS,
    SealedColumn("api_keys", "sealed_name", lambda row: contexts.key_name(row.id)),
    SealedColumn("organizations", "sealed_content", lambda row: contexts.org(row.id), ("tenant_id", "id")),
    SealedColumn(
        "projects", "sealed_content", lambda row: contexts.project(row.org_id, row.id), ("tenant_id", "id", "org_id")
    ),
    SealedColumn("members", "sealed_email", lambda row: contexts.member(row.id)),
    SealedColumn("webhooks", "sealed_content", lambda row: contexts.webhook(row.id)),
    SealedColumn("exports", "sealed_content", lambda row: contexts.export(row.id)),
    SealedColumn("gateway_accounts", "sealed_content", lambda _: contexts.GATEWAY_ACCOUNT, ("tenant_id",)),
    SealedColumn("extractions", "sealed_content", lambda row: contexts.extraction(row.event_id), ("event_id",)),
    SealedColumn("blocks", "sealed_config", lambda row: contexts.block_config(row.id)),
    SealedColumn("blocks", "sealed_state", lambda row: contexts.block_state(row.id)),
    SealedColumn(
        "block_entries",
        "sealed_content",
        lambda row: contexts.block_entry(row.block_id, row.number),
        ("block_id", "number"),
        f"block_id IN (SELECT id FROM blocks WHERE {_OF_TENANT})",
    ),
)

UNDER_BANK_KEY = (
    "memories.sealed_content",
    "memories.sealed_vectors",
    "history.sealed_content",
    "code_repos.sealed_name",
    "code_files.sealed_outline",
    "code_vectors.sealed_vector",
)
"""A bank's key lasts as long as the bank, so no rotation touches these."""
