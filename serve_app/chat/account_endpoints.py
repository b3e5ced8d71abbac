"""The routes for a tenant's own provider keys, its use of tokens, and its caps."""

from datetime import date

from fastapi import APIRouter, Request, Response
from msgspec import Struct, field
from msgspec.structs import replace

from serve_app.chat.discovery import provider_in_path
from serve_app.errors import InvalidRequest
from serve_app.gateway.accounts import Account, Caps, store_caps, store_credentials
from serve_app.gateway.calls import Credentials
from serve_app.gateway.credentials import NONE, checked_credentials
from serve_app.gateway.meter import today
from serve_app.gateway.usage import Tally, read_usage
from serve_app.http.bodies import json_response
from serve_app.http.call import Call, call_of
from serve_app.http.dialects import GatewayError
from serve_app.http.openapi import documented
from serve_app.http.roles import admin_call
from serve_app.http.values import period_of
from serve_app.kit.times import as_datetime
from serve_app.providers import PROVIDERS, Provider, model_name
from serve_app.services import Services

_SHOWN_CHARS, _MIN_HIDDEN_CHARS = 4, 12


class StoredKeys(Credentials, frozen=True, kw_only=True):
    provider: str
    configured: bool


class AllStoredKeys(Struct):
    providers: list[StoredKeys]


class TokenUse(Struct, rename="camel"):
    total: Tally
    models: dict[str, Tally]
    limits: Caps
    operator_monthly_tokens: int | None
    first: date = field(name="from")
    last: date = field(name="to")


def add_gateway_account_routes(router: APIRouter, services: Services) -> None:
    gateway, run = services.gateway, services.desk.run

    @router.get("/api/auth", **documented(AllStoredKeys, error=GatewayError))
    async def all_keys(request: Request) -> Response:
        """The tenant's own keys, masked. The operator's are never shown."""
        account = await gateway.account_of(_by_admin(request).caller)
        return json_response(AllStoredKeys([_shown(account, provider) for provider in PROVIDERS.values()]))

    @router.get("/api/auth/{provider}", **documented(StoredKeys, error=GatewayError))
    async def keys(request: Request) -> Response:
        return json_response(_shown(await gateway.account_of(_by_admin(request).caller), provider_in_path(request)))

    @router.put("/api/auth/{provider}", **documented(StoredKeys, Credentials, error=GatewayError))
    @router.post("/api/auth/{provider}", **documented(StoredKeys, Credentials, error=GatewayError))
    async def store_keys(request: Request) -> Response:
        """Store the tenant's key for a provider, encrypted. It goes only to that provider's configured URL."""
        call, provider = _by_admin(request), provider_in_path(request)
        credentials = checked_credentials(provider, call.decode_record(Credentials))
        if credentials == NONE:
            needed = "`accessKeyId` and `secretAccessKey`" if provider.id == "bedrock" else "`apiKey`"
            raise InvalidRequest(f"Give {needed}. DELETE clears what is stored.")
        if any(secret.startswith("****") for secret in credentials.secrets):
            raise InvalidRequest("That is a masked key, as GET shows it. Give the whole key.")
        await run(call.caller, store_credentials, provider.id, credentials)
        return json_response(_masked(provider, credentials))

    @router.delete("/api/auth/{provider}", **documented(StoredKeys, error=GatewayError))
    async def clear_keys(request: Request) -> Response:
        call, provider = _by_admin(request), provider_in_path(request)
        call.delete_parameters(())
        await run(call.caller, store_credentials, provider.id, None)
        return json_response(_masked(provider, NONE))

    @router.get("/api/usage", **documented(TokenUse, parameters=("from", "to"), error=GatewayError))
    async def usage(request: Request) -> Response:
        """Tokens by model, between two UTC days inclusive. By default, this month so far."""
        call = call_of(request)
        call.caller.require_whole_tenant()
        given = call.parameters()
        last = _day("to", given["to"]) if "to" in given else today()
        first = _day("from", given["from"]) if "from" in given else last.replace(day=1)
        if first > last:
            raise InvalidRequest("`from` is after `to`.")
        await gateway.meter.write(call.caller.tenant_id)
        models, total = await run(call.caller, read_usage, first, last), Tally()
        for tally in models.values():
            total.merge(tally)
        account = await gateway.account_of(call.caller)
        return json_response(TokenUse(total, models, account.caps, account.operators_cap, first, last))

    @router.put("/api/usage/limits", **documented(Caps, Caps, error=GatewayError))
    async def set_limits(request: Request) -> Response:
        """Replaces the tenant's own caps. The operator's cap holds as well."""
        call = _by_admin(request)
        caps = call.decode_record(Caps)
        try:
            caps = replace(caps, models={model_name(name): cap for name, cap in caps.models.items()})
        except ValueError as error:
            raise InvalidRequest(f"Each key of `models` {error}.") from None
        await run(call.caller, store_caps, caps)
        return json_response(caps)


def _by_admin(request: Request) -> Call:
    call = admin_call(request)
    call.caller.require_whole_tenant()
    return call


def _day(field: str, given: str) -> date:
    return as_datetime(period_of(field, given)[0]).date()


def _shown(account: Account, provider: Provider) -> StoredKeys:
    return _masked(provider, account.credentials.get(provider.id, NONE))


def _masked(provider: Provider, keys: Credentials) -> StoredKeys:
    def mask(secret: str | None, hinted: bool = False) -> str | None:
        shows_end = hinted and secret and len(secret) >= _SHOWN_CHARS + _MIN_HIDDEN_CHARS
        return secret and "****" + (secret[-_SHOWN_CHARS:] if shows_end else "")

    masks = mask(keys.api_key, True), mask(keys.access_key_id, True), mask(keys.secret_access_key)
    return StoredKeys(*masks, mask(keys.session_token), keys.region, provider=provider.id, configured=keys != NONE)
