"""Serve handles behind the plain interfaces that `serve_app` knows."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import partial
from typing import Any

from grpc.aio import AioRpcError
from ray.exceptions import RayError, RayTaskError
from ray.serve.exceptions import RayServeException
from ray.serve.handle import DeploymentHandle

from serve_app.crypto.vault import Vault
from serve_app.desk.interface import Metadata
from serve_app.errors import RetentiveError, Unavailable
from serve_app.gateway.calls import Invitation
from serve_app.gateway.seats import Attend
from serve_app.kit.faults import logger
from serve_app.kit.hedging import hedged
from serve_app.settings import Settings
from serve_app.storage.unlocking import unlock_latest

CALL_TIMEOUT_S = 300
_PATIENCE_S = {"pulse": 0.2, "find_caller": 0.5, "sealed_secrets": 10, "encode": 30, "outline": 30}
"""How long a call that changes nothing waits for one replica before it also asks another. Serve goes on routing to a
replica that is frozen or cut off until its health checks have failed, and never ends the calls it has sent there."""
_SLOWEST_BYTES_PER_S = 10_000
"""Of text through one core's encoder."""
_LOST = RayError, RayServeException, AioRpcError

Handle = DeploymentHandle[Any]


class _Remote:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        method = self._handle.options(method_name=name)

        async def call(*arguments: object) -> Any:
            try:
                async with asyncio.timeout(CALL_TIMEOUT_S):
                    return await method.remote(*arguments)
            except RayTaskError as error:
                if isinstance(error.cause, RetentiveError):
                    raise error.cause from None
                raise
            except (*_LOST, TimeoutError) as error:
                raise _restarting(self._handle, name, error) from None

        async def hedged_call(*arguments: object) -> Any:
            sent_bytes = sum(len(argument) for argument in arguments if isinstance(argument, bytes))
            return await hedged(partial(call, *arguments), _PATIENCE_S[name] + sent_bytes / _SLOWEST_BYTES_PER_S)

        setattr(self, name, chosen := hedged_call if name in _PATIENCE_S else call)
        return chosen


def remote(handle: Handle) -> Any:
    """An object whose coroutine methods are those of the deployment."""
    return _Remote(handle)


def attending(handle: Handle) -> Attend:
    async def attend() -> AsyncGenerator[Invitation]:
        call: Any = handle.options(method_name="attend", stream=True).remote()
        try:
            async for invitation in call:
                yield invitation
        except _LOST as error:
            raise _restarting(handle, "attend", error) from None
        finally:
            call.cancel()

    return attend


def _restarting(handle: Handle, method: str, error: Exception) -> Unavailable:
    logger.warning("%s.%s failed: %s", handle.deployment_name, method, type(error).__name__)
    return Unavailable("A part of the service is restarting; try again shortly.")


async def open_vault(settings: Settings, metadata: Metadata) -> Vault:
    """Waits for Metadata, which may still be making the root key or migrating."""
    sealed = await metadata.sealed_secrets()
    return await asyncio.to_thread(unlock_latest, settings, sealed)
