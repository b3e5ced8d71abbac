"""Delivers the outbox. Each webhook has a lane of its own, so that a dead receiver holds up no other."""

import asyncio
import base64
import hmac
import time
from collections import defaultdict
from functools import partial

import aiohttp
import msgspec
from aiohttp.abc import AbstractResolver

from serve_app.archive.service import Archive
from serve_app.crypto import contexts
from serve_app.crypto.vault import Vault
from serve_app.errors import TryAgain
from serve_app.kit.chores import repeat
from serve_app.kit.faults import logger
from serve_app.kit.tasks import SingleFlight
from serve_app.kit.times import DAY_US, as_datetime, now_us
from serve_app.records.memory import Reach
from serve_app.settings import Settings
from serve_app.storage.database import Database
from serve_app.webhooks.deliveries import event_type_of, message_id_of
from serve_app.webhooks.guard import AddressGuard
from serve_app.webhooks.outbox import Delivery, Outbox, Try
from serve_app.webhooks.schemas import Receiver

RETRY_DAYS = 3
POLL_INTERVAL_S = 0.2
TIMEOUT_S = 10
CLAIM_S = 15
MAX_AT_ONCE = 16
FIRST_RETRY_S = 1
MAX_RETRY_S = 3600


class Courier:
    def __init__(self, database: Database, vault: Vault, settings: Settings) -> None:
        self._outbox = Outbox(database)
        self._archive = Archive(database, vault)
        self._vault = vault
        self._allowed_networks = settings.webhook_allowed_networks
        self._lanes: SingleFlight[str, None] = SingleFlight()
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self.resolver: AbstractResolver | None = None

    async def run(self) -> None:
        try:
            await repeat(self._open_lanes, POLL_INTERVAL_S)
        finally:
            self._lanes.cancel_all()
            for session in self._sessions.values():
                await session.close()

    async def _open_lanes(self) -> None:
        for webhook_id in await self._outbox.due_webhooks():
            self._lanes.start(webhook_id, partial(self._drain, webhook_id))

    async def _drain(self, webhook_id: str) -> None:
        """Starts with one delivery and doubles while they arrive, so that a dead receiver holds one connection."""
        at_once = 1
        while deliveries := await self._outbox.claim(webhook_id, at_once, CLAIM_S):
            by_memory = defaultdict(list)
            for delivery in deliveries:
                by_memory[delivery.memory_id].append(delivery)
            tries = [each for chain in await asyncio.gather(*map(self._in_order, by_memory.values())) for each in chain]
            await self._outbox.settle(tries)
            if all(each.status == "RETRYING" for each in tries):
                await asyncio.sleep(FIRST_RETRY_S)
                return
            at_once = min(2 * at_once, MAX_AT_ONCE)

    async def _in_order(self, deliveries: list[Delivery]) -> list[Try]:
        """The later ones wait for the first, and meanwhile the webhook or its tenant may go."""
        first, *later = deliveries
        tries = [await self._try(first)]
        return tries + [await self._try(each) for each in later if await self._outbox.is_active(each.webhook_id)]

    async def _try(self, delivery: Delivery) -> Try:
        started_at = time.perf_counter()
        try:
            fault = await self._send(delivery)
        except TryAgain:
            fault = "key rotation"
        if fault and delivery.attempts == 1:
            logger.warning("Webhook %s failed (%s), and will be tried again.", delivery.webhook_id, fault)
        is_too_old = now_us() - delivery.created_us > RETRY_DAYS * DAY_US
        return Try(
            delivery.id,
            "DELIVERED" if fault is None else "FAILED" if is_too_old else "RETRYING",
            fault,
            (time.perf_counter() - started_at) * 1000,
            min(FIRST_RETRY_S << delivery.attempts - 1, MAX_RETRY_S) * 1_000_000,
        )

    async def _send(self, delivery: Delivery) -> str | None:
        """Returns what went wrong, without the URL, which may hold a secret."""
        tenant = await self._archive.keys.of(delivery.tenant_id, delivery.sealed_receiver)
        opened = tenant.open(delivery.sealed_receiver, contexts.webhook(delivery.webhook_id))
        receiver, body = msgspec.json.decode(opened, type=Receiver), await self._body(delivery)
        message_id = message_id_of(self._vault, delivery.webhook_id, delivery.id)
        sent_at = str(int(time.time()))
        signature = hmac.digest(receiver.secret, f"{message_id}.{sent_at}.".encode() + body, "sha256")
        headers = {
            "content-type": "application/json",
            "user-agent": "Retentive",
            "webhook-id": message_id,
            "webhook-timestamp": sent_at,
            "webhook-signature": "v1," + base64.b64encode(signature).decode(),
        }
        session = self._session(secure=receiver.url.lower().startswith("https:"))
        try:
            async with session.post(receiver.url, data=body, headers=headers, allow_redirects=False) as response:
                return None if 200 <= response.status < 300 else f"status {response.status}"
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            return "address not allowed" if isinstance(error.__cause__, PermissionError) else type(error).__name__

    async def _body(self, delivery: Delivery) -> bytes:
        """The text is read now, so that what has been deleted is never sent."""
        reach = Reach(delivery.tenant_id, delivery.org_id, delivery.project_id, delivery.user_id)
        found = [] if delivery.event == "DELETE" else await self._archive.fetch(reach, [delivery.memory_id])
        memory = found[0].memory if found else None
        details = {
            "id": delivery.memory_id,
            "memory_id": delivery.memory_id,
            "event": delivery.event,
            "data": {"memory": memory and memory.text},
            "metadata": memory and msgspec.Raw(memory.metadata_json),
            "categories": memory.traits.categories if memory else (),
            "org_id": delivery.org_id,
            "project_id": delivery.project_id,
            "user_id": delivery.user_id or None,
            "agent_id": delivery.agent_id,
            "app_id": delivery.app_id,
            "run_id": delivery.run_id,
        }
        kind, happened_at = event_type_of(delivery.event), as_datetime(delivery.created_us)
        return msgspec.json.encode({"type": kind, "timestamp": happened_at, "event_details": details})

    def _session(self, secure: bool) -> aiohttp.ClientSession:
        if secure not in self._sessions:
            guard = AddressGuard(self._allowed_networks, secure)
            self._sessions[secure] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, resolver=self.resolver, socket_factory=guard.socket_for),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(TIMEOUT_S),
            )
        return self._sessions[secure]
