"""The gateway, as every route and feature that needs a model uses it."""

import asyncio
import os
from typing import NamedTuple, TypeVar

import msgspec

from serve_app.desk.cache import DeskCache
from serve_app.errors import NoCredentials, ProviderFailed, Unavailable
from serve_app.gateway.accounts import Account, read_account
from serve_app.gateway.calls import Chat, Credentials, FindAwsCredentials, ListModels, Target
from serve_app.gateway.conversation import JsonFormat, Message, Prompt, Reply
from serve_app.gateway.credentials import NONE
from serve_app.gateway.meter import Meter
from serve_app.gateway.seats import Attend, Seats
from serve_app.gateway.targets import Targets, missing_credentials
from serve_app.gateway.tokens import estimated_usage
from serve_app.link.client import Links
from serve_app.link.streams import OnText
from serve_app.providers import Provider, split_model
from serve_app.records.callers import Caller
from serve_app.settings import Settings

Shape = TypeVar("Shape")
_AWS_HINTS = ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_ROLE_ARN")


class AdapterHosts(NamedTuple):
    """The two deployments that hold adapters."""

    providers: Attend
    vllm: Attend


class Route(NamedTuple):
    """A call that has passed every check that needs no provider."""

    tenant_id: int
    target: Target
    model: str
    """As `provider/model`."""


class Gateway:
    def __init__(
        self, settings: Settings, targets: Targets, cache: DeskCache, meter: Meter, hosts: AdapterHosts, links: Links
    ) -> None:
        self._settings = settings
        self._targets = targets
        self._cache = cache
        self.meter = meter
        self._providers, self._vllm = (Seats(attend, links) for attend in hosts)
        self._aws_chain_has_keys = False

    def start(self) -> None:
        self.meter.start()

    async def stop(self) -> None:
        self._providers.stop()
        self._vllm.stop()
        await self.meter.stop()

    async def account_of(self, caller: Caller) -> Account:
        return await self._cache.ask(caller, read_account)

    async def resolve(
        self, caller: Caller, provider: Provider, given: Credentials = NONE, base_url: str | None = None
    ) -> Target:
        """It asks nobody. The AWS SDK's search for keys can reach the instance metadata address."""
        return self._targets.resolve(await self.account_of(caller), provider, given, base_url)

    async def is_usable(self, caller: Caller, provider: Provider) -> bool:
        """As far as is known, with no key in the request."""
        try:
            target = await self.resolve(caller, provider)
        except NoCredentials:
            return False
        has_aws_keys = target.credentials.access_key_id or self._aws_chain_has_keys or any(map(os.getenv, _AWS_HINTS))
        return provider.id != "bedrock" or bool(has_aws_keys)

    async def target_of(
        self, caller: Caller, provider: Provider, given: Credentials = NONE, base_url: str | None = None
    ) -> Target:
        target = await self.resolve(caller, provider, given, base_url)
        if provider.id == "bedrock" and not (target.credentials.access_key_id or self._aws_chain_has_keys):
            self._aws_chain_has_keys = await self._providers.call(FindAwsCredentials(), bool)
            if not self._aws_chain_has_keys:
                raise missing_credentials(provider, may_spend_operators=True)
        return target

    async def route(
        self, caller: Caller, provider: Provider, model: str, given: Credentials = NONE, base_url: str | None = None
    ) -> Route:
        route = Route(
            caller.tenant_id, await self.target_of(caller, provider, given, base_url), f"{provider.id}/{model}"
        )
        await self.meter.admit(await self.account_of(caller), route.model)
        return route

    async def chat(self, route: Route, prompt: Prompt, on_text: OnText | None = None) -> Reply:
        """With `on_text`, the provider is asked to stream. Cancelling this cancels the provider's call."""
        pieces: list[str] = []

        def note(text: str) -> None:
            pieces.append(text)
            if on_text:
                on_text(text)

        try:
            reply = await self._seats_for(route.target).call(Chat(route.target, prompt, bool(on_text)), Reply, note)
        except BaseException as error:
            # The provider bills these too, and hanging up must be no way around a cap.
            if pieces or isinstance(error, asyncio.CancelledError):
                self.meter.count(route.tenant_id, route.model, estimated_usage(prompt, "".join(pieces)))
            raise
        self.meter.count(route.tenant_id, route.model, reply.usage)
        return reply

    async def ask(
        self, caller: Caller, model: str, rules: str, material: str, json_format: JsonFormat | None = None
    ) -> Reply:
        """One question of the server's own to a configured model, which the caller's tenant pays for."""
        provider, name = split_model(model)
        prompt = Prompt(name, [Message("system", rules), Message("user", material)])
        # Not every hosted model takes these options; small local ones need them.
        if provider.is_local:
            prompt.temperature, prompt.max_tokens = 0, 2048
        if provider.id not in ("anthropic", "bedrock"):
            prompt.json_format = json_format
        return await self.chat(await self.route(caller, provider, name), prompt)

    async def ask_for(
        self, shape: type[Shape], caller: Caller, model: str, rules: str, material: str, json_format: JsonFormat
    ) -> Shape:
        """As `ask`, for a JSON object, around which a model may have put a fence or some words."""
        text = (await self.ask(caller, model, rules, material, json_format)).text.rpartition("</think>")[2]
        try:
            return msgspec.json.decode(text[text.find("{") : text.rfind("}") + 1], type=shape, strict=False)
        except (msgspec.DecodeError, RecursionError):
            raise ProviderFailed("The model did not answer with the JSON that was asked for.") from None

    def fixed_models(self, provider: Provider) -> list[str]:
        served = [self._settings.vllm_model] if provider.id == "vllm" and self._settings.vllm_model else []
        return self._settings.provider_models.get(provider.id) or served or list(provider.models)

    async def models(self, caller: Caller, provider: Provider) -> list[str]:
        """A local provider's own list, which is empty if it cannot be had. The others' are fixed."""
        if not provider.is_local:
            return self.fixed_models(provider)
        try:
            return await self.served_models(await self.target_of(caller, provider))
        except (NoCredentials, ProviderFailed, Unavailable):
            return []

    async def served_models(self, target: Target) -> list[str]:
        return await self._seats_for(target).call(ListModels(target), list[str])

    def _seats_for(self, target: Target) -> Seats:
        return self._vllm if target.is_in_cluster else self._providers
