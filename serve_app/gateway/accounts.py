"""A tenant's account with the gateway: its own providers' keys, and its caps on tokens."""

from typing import Annotated

from msgspec import Meta, Struct

from serve_app.crypto import contexts
from serve_app.desk.transaction import Transaction
from serve_app.gateway.calls import Credentials
from serve_app.kit.times import now_us
from serve_app.providers import ProviderId
from serve_app.storage.tables import GatewayAccountRow, Tenant

TokenCount = Annotated[int, Meta(ge=0, le=2**62)]


class Caps(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """Tokens in a calendar month, in UTC. A misspelt field would cap nothing, so it is refused."""

    monthly_tokens: TokenCount | None = None
    models: Annotated[dict[str, TokenCount], Meta(max_length=1000, description="By provider/model.")] = {}


class _Content(Struct):
    """The field names are part of the stored format."""

    credentials: dict[ProviderId, Credentials] = {}
    caps: Caps = Caps()


class Account(Struct, frozen=True):
    tenant_id: int
    name: str
    credentials: dict[ProviderId, Credentials]
    caps: Caps
    operators_cap: int | None


def read_account(transaction: Transaction) -> Account:
    tenant = transaction.session.get_one(Tenant, transaction.caller.tenant_id)
    content = _content(transaction)
    return Account(tenant.id, tenant.name, content.credentials, content.caps, tenant.monthly_tokens)


def store_credentials(transaction: Transaction, provider: ProviderId, credentials: Credentials | None) -> None:
    content = _for_change(transaction)
    content.credentials.pop(provider, None)
    if credentials:
        content.credentials[provider] = credentials
    _save(transaction, content)


def store_caps(transaction: Transaction, caps: Caps) -> None:
    content = _for_change(transaction)
    content.caps = caps
    _save(transaction, content)


def _for_change(transaction: Transaction) -> _Content:
    transaction.govern()
    transaction.caller.require_whole_tenant()
    return _content(transaction)


def _content(transaction: Transaction) -> _Content:
    row = transaction.find_one(GatewayAccountRow)
    return transaction.open(row.sealed_content, contexts.GATEWAY_ACCOUNT, _Content) if row else _Content()


def _save(transaction: Transaction, content: _Content) -> None:
    sealed, tenant_id = transaction.seal(content, contexts.GATEWAY_ACCOUNT), transaction.caller.tenant_id
    row = transaction.find_one(GatewayAccountRow) or GatewayAccountRow(tenant_id=tenant_id, created_us=now_us())
    row.sealed_content = sealed
    transaction.session.add(row)
    transaction.outdate_caches()
