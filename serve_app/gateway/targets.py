"""Decides where a call goes and whose key it spends: the request's, then the tenant's, then the operator's."""

import os
import re
from functools import lru_cache
from urllib.parse import urlsplit

from msgspec.structs import replace

from serve_app.crypto.vault import Vault
from serve_app.errors import InvalidRequest, NoCredentials
from serve_app.gateway.accounts import Account
from serve_app.gateway.calls import Credentials, Target
from serve_app.gateway.credentials import NONE, OperatorKeys, checked_credentials
from serve_app.providers import Provider
from serve_app.settings import Settings
from serve_app.tenants.schemas import FIRST_TENANT

MAX_URL_CHARS = 2048
_PLAIN_PATH = re.compile(r"[\w.~:@%+=/-]*", re.ASCII)


class Targets:
    def __init__(self, settings: Settings, vault: Vault) -> None:
        self._settings = settings
        self._vault = vault
        self._operator = OperatorKeys(settings.data_dir)

    def resolve(self, account: Account, provider: Provider, given: Credentials, base_url: str | None) -> Target:
        given = checked_credentials(provider, given) if given is not NONE else NONE
        if provider.id == "bedrock":
            return Target("bedrock", None, self._for_aws(account, provider, given))
        configured = configured_url(provider)
        url = self._allowed(provider, base_url, configured) if base_url and base_url.strip() else configured
        credentials = given
        if url == configured and not given.api_key:
            credentials = account.credentials.get(provider.id) or self._operators(account, provider)
            if not (credentials.api_key or provider.is_local):
                raise self._missing(account, provider)
        elif not (given.api_key or provider.is_local):
            raise InvalidRequest("Stored keys never go to another `baseURL`: give `apiKey` in `config` too.")
        if provider.id != "vllm":
            return Target(provider.id, url, credentials)
        if url is None and not self._settings.vllm_model:
            raise NoCredentials("No vLLM is set up. The operator sets RETENTIVE_VLLM_MODEL or VLLM_BASE_URL.")
        # Keyed, so that no tenant can learn another's salt and then time its cached prompts.
        return Target("vllm", url, credentials, self._vault.digest(b"cache salt", b"%d" % account.tenant_id).hex())

    def may_spend_operators(self, account: Account) -> bool:
        return account.name == FIRST_TENANT or not {"*", account.name}.isdisjoint(self._settings.operator_key_tenants)

    def _operators(self, account: Account, provider: Provider) -> Credentials:
        return self._operator.of(provider) if self.may_spend_operators(account) else NONE

    def _for_aws(self, account: Account, provider: Provider, given: Credentials) -> Credentials:
        sources = [given, account.credentials.get("bedrock", NONE), self._operators(account, provider)]
        keys = next((source for source in sources if source.access_key_id), NONE)
        if keys is NONE and not self.may_spend_operators(account):
            raise self._missing(account, provider)
        return replace(keys, region=next((source.region for source in sources if source.region), None))

    def _allowed(self, provider: Provider, given: str, configured: str | None) -> str:
        url = _endpoint(provider, given) if len(given) <= MAX_URL_CHARS else None
        if url is None:
            raise InvalidRequest("`baseURL` must be an http or https URL, with no password, query or fragment.")
        listed = (each.rstrip("/") + path for each in self._settings.allowed_base_urls for path in ("", "/v1"))
        if url != configured and url not in (_endpoint(provider, each) for each in listed):
            raise InvalidRequest(
                "That `baseURL` is not allowed. The operator can list it in RETENTIVE_ALLOWED_BASE_URLS."
            )
        return url

    def _missing(self, account: Account, provider: Provider) -> NoCredentials:
        return missing_credentials(provider, self.may_spend_operators(account))


def missing_credentials(provider: Provider, may_spend_operators: bool) -> NoCredentials:
    by_operator = "have the operator list this tenant in RETENTIVE_OPERATOR_KEY_TENANTS"
    if may_spend_operators:
        by_operator = f"give the server {next(iter(provider.key_variables), 'AWS credentials')} or an auth.json"
    return NoCredentials(
        f"There are no credentials for {provider.display_name}. Send them in `config`, "
        f"store them with PUT /api/auth/{provider.id}, or {by_operator}."
    )


def configured_url(provider: Provider) -> str | None:
    given = os.environ.get(provider.url_variable or "", "").strip()
    if not given:
        return provider.base_url
    if url := _endpoint(provider, given):
        return url
    raise NoCredentials(f"The server's {provider.url_variable} is not an http or https URL with no password or query.")


@lru_cache(maxsize=1024)
def _endpoint(provider: Provider, given: str) -> str | None:
    """In one spelling, so that URLs can be compared. People give Ollama, vLLM and Anthropic as bare hosts too."""
    given = given.strip()
    try:
        parts = urlsplit(given if "://" in given or not provider.is_local else f"http://{given}")
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return None
    is_plain = not (parts.query or parts.fragment or "@" in parts.netloc) and _PLAIN_PATH.fullmatch(parts.path)
    if parts.scheme not in ("http", "https") or not has_host or not is_plain:
        return None
    path = parts.path.rstrip("/") or ("/v1" if provider.is_local or provider.id == "anthropic" else "")
    if provider.id == "anthropic" and path.endswith("/v1"):
        path += "/messages"
    return f"{parts.scheme}://{parts.netloc.lower()}{path}"
