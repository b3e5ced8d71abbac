"""AWS Bedrock's Converse protocol."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import aiohttp
from aiobotocore.config import AioConfig
from aiobotocore.credentials import AioCredentials
from aiobotocore.session import AioSession
from botocore import exceptions
from botocore.eventstream import ParserError
from botocore.parsers import ResponseParserError

from serve_app.adapters.assembly import Assembly
from serve_app.adapters.bedrock_prompts import request_for
from serve_app.adapters.interface import CONNECT_TIMEOUT_S, broke_off, malformed, refusal, unreachable
from serve_app.errors import NoCredentials, ProviderFailed
from serve_app.gateway.calls import Chat, Target
from serve_app.kit.tasks import SingleFlight
from serve_app.settings import Settings

DEFAULT_REGION = "us-east-1"
MAX_POOLED_CLIENTS = 64

_TIMEOUTS = exceptions.ConnectTimeoutError, exceptions.ReadTimeoutError, TimeoutError
_signing_as: ContextVar[Any] = ContextVar("signing_as")


class BedrockAdapter:
    """One client for each region, which signs each request with that request's own keys."""

    def __init__(self, settings: Settings) -> None:
        self._session = AioSession()
        self._session.register("before-call", _sign_as_caller)
        self._config = AioConfig(
            # Named, or the SDK would prefer the operator's AWS_BEARER_TOKEN_BEDROCK to the caller's keys.
            signature_version="v4",
            connect_timeout=CONNECT_TIMEOUT_S,
            read_timeout=settings.provider_timeout_s,
            max_pool_connections=settings.provider_connections,
            retries={"total_max_attempts": 1},
            parameter_validation=False,
        )
        self._clients: dict[tuple[str, str], Any] = {}
        self._opening: SingleFlight[tuple[str, str], None] = SingleFlight()
        self._resources = AsyncExitStack()

    async def chat(self, call: Chat, into: Assembly) -> None:
        async with self._client("bedrock-runtime", call.target) as client:
            if not call.stream:
                _take_whole(await client.converse(**request_for(call.prompt)), into)
                return
            events = (await client.converse_stream(**request_for(call.prompt)))["stream"]
            try:
                async for event in events:
                    _take_event(event, into)
            finally:
                events.close()

    async def models(self, target: Target) -> list[str]:
        async with self._client("bedrock", target) as client:
            return [model["modelId"] for model in (await client.list_foundation_models())["modelSummaries"]]

    async def chain_credentials(self) -> Any:
        try:
            return await self._session.get_credentials()
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            raise NoCredentials(f"The server's AWS credentials cannot be read ({type(error).__name__}).") from None

    async def close(self) -> None:
        await self._resources.aclose()

    @asynccontextmanager
    async def _client(self, service: str, target: Target) -> AsyncIterator[Any]:
        keys = target.credentials
        own = keys.access_key_id and AioCredentials(keys.access_key_id, keys.secret_access_key, keys.session_token)
        if not (signer := own or await self.chain_credentials()):
            raise NoCredentials("The server has no AWS credentials.")
        _signing_as.set(signer)
        try:
            key = service, keys.region or self._session.get_config_variable("region") or DEFAULT_REGION
            if key not in self._clients and len(self._clients) < MAX_POOLED_CLIENTS:
                await self._opening.join(key, partial(self._pool, key))
            async with AsyncExitStack() as passing:
                yield self._clients.get(key) or await passing.enter_async_context(self._new_client(*key))
        except exceptions.EventStreamError as error:
            raise broke_off(error.response["Error"].get("Message")) from None
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            raise refusal(status, error.response["Error"].get("Message")) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, aiohttp.ClientError, TimeoutError) as error:
            raise unreachable(isinstance(error, _TIMEOUTS)) from None
        except (ParserError, ResponseParserError, KeyError, ValueError):
            raise malformed() from None
        except exceptions.BotoCoreError as error:
            raise ProviderFailed(f"could not be called ({type(error).__name__}).") from None

    async def _pool(self, key: tuple[str, str]) -> None:
        self._clients[key] = await self._resources.enter_async_context(self._new_client(*key))

    def _new_client(self, service: str, region: str) -> Any:
        # These keys sign nothing; they only keep the SDK from looking for the operator's.
        return self._session.create_client(
            service, region, aws_access_key_id="unused", aws_secret_access_key="unused", config=self._config
        )


def _sign_as_caller(context: dict[str, Any], model: Any, **_: object) -> None:
    # The SDK's own calls, as to assume a role, keep their credentials.
    if model.service_model.service_name.startswith("bedrock"):
        context.setdefault("signing", {})["request_credentials"] = _signing_as.get()


def _take_whole(response: dict[str, Any], into: Assembly) -> None:
    for place, block in enumerate(response["output"]["message"]["content"]):
        if text := block.get("text"):
            into.add_text(text)
        elif use := block.get("toolUse"):
            into.add_whole_call(place, use["toolUseId"], use["name"], use.get("input"))
    into.reason = response["stopReason"]
    _take_usage(response.get("usage"), into)


def _take_event(event: dict[str, Any], into: Assembly) -> None:
    match event:
        case {"contentBlockDelta": {"delta": {"text": text}}} if text:
            into.add_text(text)
        case {"contentBlockDelta": {"delta": {"toolUse": {"input": json}}, "contentBlockIndex": place}}:
            into.add_arguments(into.call_at(place), json)
        case {"contentBlockStart": {"start": {"toolUse": use}, "contentBlockIndex": place}}:
            into.call_at(place, use["toolUseId"], use["name"])
        case {"messageStop": {"stopReason": reason}}:
            into.reason = reason
        case {"metadata": {"usage": usage}}:
            _take_usage(usage, into)


def _take_usage(usage: dict[str, int] | None, into: Assembly) -> None:
    if usage:
        cached = usage.get("cacheReadInputTokens", 0) + usage.get("cacheWriteInputTokens", 0)
        into.input_tokens, into.output_tokens = usage["inputTokens"] + cached, usage["outputTokens"]
