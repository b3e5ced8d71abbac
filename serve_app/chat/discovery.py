"""The gateway's routes that say what it offers, and whether it is up."""

from fastapi import APIRouter, Request, Response
from msgspec import UNSET, Struct, UnsetType, field

from serve_app.chat.exchange import Config
from serve_app.errors import NoCredentials, ProviderFailed, Unauthorized, UnknownAdapter
from serve_app.gateway.credentials import NONE, holder_named
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of, path_part
from serve_app.http.dialects import GATEWAY_VERSIONS, GatewayError
from serve_app.http.events import while_connected
from serve_app.http.openapi import documented
from serve_app.providers import KNOWN, PROVIDERS, Provider
from serve_app.services import Services


class GatewayHealth(Struct):
    status: str
    version: str
    adapters: list[str] | UnsetType = UNSET


class AuthStatus(Struct):
    authenticated: bool


class AdapterInfo(Struct, rename="camel"):
    id: str
    display_name: str
    auth_required: bool
    default_model: str
    env_vars: list[str]
    default_base_url: str | UnsetType = field(default=UNSET, name="defaultBaseURL")
    supports_streaming: bool = True


class Adapters(Struct):
    adapters: list[AdapterInfo]


class Models(Struct):
    provider: str
    models: list[str]
    count: int


class VerifyRequest(Struct):
    config: Config | None = None


class Verdict(Struct):
    provider: str
    ok: bool
    detail: str


def provider_in_path(request: Request) -> Provider:
    if provider := holder_named(path_part(request, "provider")):
        return provider
    raise UnknownAdapter(f"There is no such adapter. There are {KNOWN}.")


def add_discovery_routes(router: APIRouter, services: Services) -> None:
    gateway = services.gateway

    @router.get("/v1/health", **documented(GatewayHealth, public=True, error=GatewayError))
    async def health(_: Request) -> Response:
        return json_response(GatewayHealth("ok", GATEWAY_VERSIONS["v1"], list(PROVIDERS)))

    @router.get("/api/health", **documented(GatewayHealth, public=True, error=GatewayError))
    async def api_health(_: Request) -> Response:
        return json_response(GatewayHealth("ok", GATEWAY_VERSIONS["api"]))

    @router.get("/api/auth/status", **documented(AuthStatus, public=True, error=GatewayError))
    async def status(request: Request) -> Response:
        """Whether the key, if one is sent, is in force."""
        try:
            await services.authenticator.authenticate(request.headers.get("authorization", ""))
        except Unauthorized:
            return json_response(AuthStatus(False))
        return json_response(AuthStatus(True))

    @router.get("/v1/adapters", **documented(Adapters, error=GatewayError))
    async def adapters(request: Request) -> Response:
        caller, described = call_of(request).caller, []
        for provider in PROVIDERS.values():
            models = gateway.fixed_models(provider) or await gateway.models(caller, provider)
            variables = [str(provider.url_variable)] if provider.is_local else list(provider.key_variables)
            about = provider.id, provider.display_name, not provider.is_local, next(iter(models), ""), variables
            described.append(AdapterInfo(*about, provider.base_url or UNSET))
        return json_response(Adapters(described))

    @router.get("/v1/adapters/{provider}/models", **documented(Models, error=GatewayError))
    async def models(request: Request) -> Response:
        """Ollama and vLLM are asked; the other lists are fixed, and `model` is never checked against them."""
        provider = provider_in_path(request)
        names = await gateway.models(call_of(request).caller, provider)
        return json_response(Models(provider.id, names, len(names)))

    @router.post("/v1/adapters/{provider}/verify", **documented(Verdict, VerifyRequest, error=GatewayError))
    async def verify(request: Request) -> Response:
        """Lists the provider's models, which proves the credentials and runs no inference. 503 if that fails."""
        call, provider = call_of(request), provider_in_path(request)
        call.caller.require_writer()
        config = call.decode_loosely(VerifyRequest).config
        try:
            target = await gateway.target_of(call.caller, provider, config or NONE, config.url if config else None)
            count = len(await while_connected(request, gateway.served_models(target)))
        except (NoCredentials, ProviderFailed) as error:
            return json_response(Verdict(provider.id, False, error.detail), 503)
        return json_response(Verdict(provider.id, True, f"{provider.display_name} answered. Models listed: {count}."))
