"""An adapter replica: calls providers for the ingress, off the ingress's event loop."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import msgspec

from serve_app.adapters.assembly import Assembly
from serve_app.adapters.interface import Adapter, unreachable
from serve_app.errors import ProviderFailed
from serve_app.gateway.calls import AdapterCall, Chat, Claim, FindAwsCredentials, Invitation, ListModels, Target
from serve_app.kit.tasks import SingleFlight
from serve_app.link.server import Hangup, Listener
from serve_app.link.streams import OnText, StreamConnection
from serve_app.providers import PROVIDERS
from serve_app.settings import Settings

CLAIM_TIMEOUT_S = 30
LIST_TIMEOUT_S = 15
MAX_FAULT_CHARS = 500
_CLASSES = {"openai": "OpenAiAdapter", "anthropic": "AnthropicAdapter", "bedrock": "BedrockAdapter"}
_decode_call = msgspec.json.Decoder(AdapterCall).decode


class AdapterService:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._adapters: dict[str, Any] = {}
        self._loading: SingleFlight[str, None] = SingleFlight()
        self._invited: dict[str, asyncio.Future[Hangup]] = {}
        self._listener = Listener(partial(StreamConnection, self._handle))

    async def start(self, authority: bytes, node_id: str, host: str) -> None:
        self._address = await self._listener.start(authority, node_id, host)

    async def stop(self) -> None:
        self._listener.stop()
        for adapter in self._adapters.values():
            await adapter.close()

    async def attend(self) -> AsyncGenerator[Invitation]:
        """One seat: see `gateway.seats`. It ends with its connection, so also when its ingress dies."""
        token = secrets.token_hex(12)
        self._invited[token] = claimed = asyncio.get_running_loop().create_future()
        try:
            yield self._address, token
            await asyncio.wait([claimed], timeout=CLAIM_TIMEOUT_S)
            if claimed.done():
                await asyncio.wait([claimed.result()])
        finally:
            del self._invited[token]

    async def adapter_for(self, target: Target) -> Adapter:
        adapter: Adapter = await self._speaking(target.provider if target.provider in _CLASSES else "openai")
        return adapter

    async def _handle(self, body: bytearray, on_text: OnText, hangup: Hangup) -> object:
        match _decode_call(body):
            case Chat(target, prompt, stream) as call:
                into = Assembly(prompt, on_text if stream else None, self._settings.max_turn_chars)
                with _named_faults(target):
                    await (await self.adapter_for(target)).chat(call, into)
                    return into.reply()
            case ListModels(target):
                adapter = await self.adapter_for(target)
                with _named_faults(target):
                    async with asyncio.timeout(LIST_TIMEOUT_S):
                        return await adapter.models(target)
            case FindAwsCredentials():
                return await (await self._speaking("bedrock")).chain_credentials() is not None
            case Claim(token) if token in self._invited:
                self._invited[token].set_result(hangup)
        return None

    async def _speaking(self, protocol: str) -> Any:
        """Each SDK takes a second or two and some 50 MB, so it is imported when it is first needed."""

        async def load() -> None:
            module = await asyncio.to_thread(import_module, f"serve_app.adapters.{protocol}")
            self._adapters[protocol] = getattr(module, _CLASSES[protocol])(self._settings)

        if protocol not in self._adapters:
            await self._loading.join(protocol, load)
        return self._adapters[protocol]


@contextmanager
def _named_faults(target: Target) -> Iterator[None]:
    """Says whose fault it is, and takes out any key that the provider has echoed."""
    try:
        yield
    except (ProviderFailed, TimeoutError) as error:
        fault = error if isinstance(error, ProviderFailed) else unreachable(timed_out=True)
        detail = fault.detail
        for secret in target.credentials.secrets:
            detail = detail.replace(secret, "[key]")
        raise type(fault)(f"{PROVIDERS[target.provider].display_name} {detail[:MAX_FAULT_CHARS]}") from None
