"""Answers blocks' queues through the gateway, and summarises their contexts."""

import asyncio
from contextlib import suppress
from uuid import UUID

from serve_app.blocks import documents, queue
from serve_app.blocks.records import Block, Entry, Role, Said, Turn
from serve_app.chat.remembering import MemoryOptions, recall, remember
from serve_app.desk.interface import Metadata
from serve_app.desk.jobs import JobRunner
from serve_app.errors import NotFound, ProviderBusy, ProviderFailed, RetentiveError, Unavailable
from serve_app.gateway.conversation import Message, Prompt, Reply
from serve_app.gateway.retries import with_retries
from serve_app.kit.faults import reportable
from serve_app.live.channel import Channel
from serve_app.live.notices import Notice
from serve_app.live.relay import Relay
from serve_app.memories.service import UNPLACED
from serve_app.providers import PROVIDERS
from serve_app.records.callers import Caller
from serve_app.records.changes import Remove
from serve_app.services import Services


class _Halted(Exception):
    """The block was stopped, reset or deleted while its model wrote."""


class Monitor:
    def __init__(self, services: Services, channel: Channel, metadata: Metadata) -> None:
        self._services = services
        self._channel = channel
        self._writing: dict[UUID | None, asyncio.Task[Reply]] = {}
        self.jobs: JobRunner[Turn] = JobRunner(metadata, "blocks", self._claim, self._take)
        channel.listeners.append(self._halt_if_taken)

    async def _claim(self, caller: Caller) -> list[Turn]:
        return await self._services.desk.run(caller, queue.claim, self._services.settings.max_tenant_busy_blocks)

    async def _take(self, caller: Caller, turn: Turn) -> None:
        await self._channel.opened()
        with suppress(_Halted):
            await (self._answer(caller, turn, turn.message) if turn.message else self._summarise(caller, turn))

    async def _answer(self, caller: Caller, turn: Turn, message: Entry) -> None:
        services, block, stored = self._services, turn.block, []
        options = MemoryOptions(
            user_id=block.scope.user_id, org_id=block.scope.org_id, project_id=block.scope.project_id
        )
        try:
            prompt = _prompt(block, documents.conversation(block, turn.context, message.said.text))
            recalled = await recall(caller, options, prompt, services)
            async with Relay(self._channel, _notice(turn)) as relay:
                reply = await self._ask(caller, turn, recalled.prompt, relay)
            stored = (await remember(caller, recalled, reply, services)).stored
            role: Role = "assistant"
            said = Said(reply.text, message.number, reply.usage, recalled.used)
        except (Unavailable, _Halted):
            raise
        except Exception as error:
            role, said = "system", Said(f"There is no reply. {reportable(error).detail}", message.number)
        if not await services.desk.run(caller, queue.commit_reply, block.id, turn.lease, role, said):
            # A reset or a deletion came between the reply and its commit, and may have erased too early.
            for memory_id in stored:
                with suppress(NotFound):
                    await services.memories.write_by_id(
                        caller, block.scope.reach(), [Remove(UNPLACED, memory_id)], None
                    )

    async def _summarise(self, caller: Caller, turn: Turn) -> None:
        block, context, summary, fault = turn.block, turn.context, None, None
        material = documents.summary_material(block, context)
        prompt = _prompt(block, [Message("system", documents.SUMMARY_RULES), Message("user", material)])
        try:
            if context:
                reply = await self._ask(caller, turn, prompt, None)
                if not reply.text.strip():
                    raise ProviderFailed("The model wrote nothing.")
                summary = Said(reply.text.strip(), usage=reply.usage)
        except Unavailable:
            raise
        except RetentiveError as error:
            fault = f"The conversation could not be summarised. {error.detail}"
        through = context[-1].number if context else 0
        await self._services.desk.run(caller, queue.commit_summary, block.id, turn.lease, through, summary, fault)

    async def _ask(self, caller: Caller, turn: Turn, prompt: Prompt, relay: Relay | None) -> Reply:
        gateway, adapter = self._services.gateway, turn.block.config.adapter

        async def attempt() -> Reply:
            route = await gateway.route(caller, PROVIDERS[adapter.provider], adapter.model, *adapter.access)
            try:
                return await gateway.chat(route, prompt, relay.add if relay else None)
            except ProviderBusy as error:
                if relay and relay.has_begun:
                    # Another try would show its watchers the start of the reply twice.
                    raise ProviderFailed(error.detail) from None
                raise

        self._writing[turn.lease] = writing = asyncio.create_task(with_retries(attempt))
        try:
            return await writing
        except asyncio.CancelledError:
            if turn.lease in self._writing:
                raise
            raise _Halted from None
        finally:
            self._writing.pop(turn.lease, None)

    def _halt_if_taken(self, notice: Notice | None) -> None:
        if notice and notice.ended_lease in self._writing:
            self._writing.pop(notice.ended_lease).cancel()


def _prompt(block: Block, messages: list[Message]) -> Prompt:
    adapter = block.config.adapter
    return Prompt(adapter.model, messages, max_tokens=adapter.max_tokens, cache_control=adapter.cache_control)


def _notice(turn: Turn) -> Notice:
    scope = turn.block.scope
    return Notice(scope.tenant_id, scope.org_id, scope.project_id, turn.block.config.name)
