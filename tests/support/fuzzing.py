"""What must hold for any bytes. The suite feeds these from Hypothesis, and `loadtests.fuzz` from Atheris."""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import msgspec

from serve_app.errors import InvalidRequest, NotFound, RetentiveError, TooLarge
from serve_app.filters.analysis import has_empty_part, required_tags, simplified, without_users_facts
from serve_app.filters.evaluator import Evaluator
from serve_app.filters.fields import FieldIndex
from serve_app.filters.grammar import Filter, View
from serve_app.http.values import filters_of
from serve_app.link import frames
from serve_app.link.client import Link
from serve_app.link.server import LinkServer
from serve_app.link.streams import StreamConnection, StreamLink
from serve_app.settings import Settings
from tests.support.memories import memory

SETTINGS = Settings()
CALLS = 3
_VALUES = [None, True, 0, -1.5, 2**70, 1e308, "", "ab", "2024-05-01", [1, "a", [2], {"b": None}], {"a": {}}]


def _banks() -> list[FieldIndex]:
    banks = [FieldIndex("ana"), FieldIndex(""), FieldIndex("empty")]
    for row, value in enumerate(_VALUES * 2):
        banks[row % 2].append(memory(row, f"Text {row}", {"x": value}, row, agent_id="bot" if row % 3 else None))
    return banks


_BANKS = _banks()


async def filter_is_refused_or_evaluated(source: bytes) -> bool:
    """Says whether it was evaluated. A refusal is a 4xx, and the shorter form of a filter selects the same."""
    try:
        conditions = filters_of(msgspec.Raw(source), SETTINGS)
    except (InvalidRequest, TooLarge):
        return False
    for condition in conditions:
        selected = await _selected(condition)
        assert await _selected(simplified(condition)) == selected
        assert await _selected(simplified(condition, "ana"), 1) == await _selected(condition, 1)
        await _selected(without_users_facts(condition))
        has_empty_part(condition)
        if (tags := required_tags(condition)) is not None:
            assert all(("agent_id", agent_id) in tags for _, agent_id in selected)
    return True


async def _selected(condition: Filter, banks: int | None = None) -> list[tuple[str, str | None]]:
    over_the_link = msgspec.json.decode(msgspec.json.encode(View(condition)), type=View)
    return [(found.id, found.agent_id) for _, found in await Evaluator(_BANKS[:banks]).matching(over_the_link)]


def frame(call: int, kind: int, body: bytes, length: int | None = None) -> bytes:
    return frames._HEADER.pack(len(body) if length is None else length, call, kind) + body


class Wire(asyncio.Transport):
    """A connection whose other end is the test."""

    def __init__(self, protocol: frames.FrameProtocol) -> None:
        super().__init__({"socket": SimpleNamespace(family=socket.AF_UNIX)})
        self.protocol, self.written, self._closing = protocol, b"", False
        protocol.connection_made(self)

    def write(self, data: Any) -> None:
        self.written += data

    def is_closing(self) -> bool:
        return self._closing

    def abort(self) -> None:
        if not self._closing:
            self._closing = True
            asyncio.get_running_loop().call_soon(self.protocol.connection_lost, None)

    async def deliver(self, chunks: Sequence[bytes]) -> None:
        """Afterwards, the time for an unfinished frame has run out."""
        for chunk in chunks:
            if not self._closing:
                self.protocol.data_received(chunk)
        await _settle()
        if self.protocol._buffer and not self._closing:
            assert self.protocol._overdue, "Nothing would end the wait for the rest of this frame."
            self.abort()
            await _settle()
        if self.protocol._overdue:
            self.protocol._overdue.cancel()


async def callers_get_an_end(chunks: Sequence[bytes], streams: bool) -> list[object]:
    """Each call ends, or is still answered by a sound frame. Returns what each gave."""
    link = StreamLink() if streams else Link()
    wire, call = Wire(link), (lambda *asked: link.stream(*asked, len)) if streams else link.call
    calls = [asyncio.create_task(call("request", str)) for _ in range(CALLS)]
    await _settle()
    await wire.deliver(chunks)
    await wire.deliver([frame(number, frames.WHOLE, b'"late"') for number in range(CALLS)])
    assert all(call.done() for call in calls), "A caller hangs."
    assert not link._waiting
    for call in calls:
        with suppress(RetentiveError, ValueError):
            assert isinstance(call.result(), str)
    return [type(call.exception()) if call.exception() else call.result() for call in calls]


async def answerer_goes_on_or_hangs_up(chunks: Sequence[bytes], streams: bool) -> None:
    """And once the connection is gone, none of its work is left."""
    faults: list[object] = []
    asyncio.get_running_loop().set_exception_handler(lambda _, fault: faults.append(fault))
    before = asyncio.all_tasks()
    wire = Wire(StreamConnection(_stream) if streams else LinkServer(_answer)._accept())
    await wire.deliver(chunks)
    await wire.deliver([frame(2**63 + 12345, frames.WHOLE, b'"sound"')])
    assert wire.is_closing() or wire.written.endswith(b'"sound"')
    wire.abort()
    await _settle()
    assert (faults, asyncio.all_tasks() - before) == ([], set())


async def _answer(body: bytearray, hangup: asyncio.Future[None]) -> object:
    if body == b'"hang"':
        await asyncio.wait([hangup])
    try:
        return msgspec.json.decode(body, type=str)
    except ValueError:
        raise NotFound("No such thing.") from None


async def _stream(body: bytearray, on_text: Callable[[str], None], hangup: asyncio.Future[None]) -> object:
    on_text("piece")
    if body == b'"hang"':
        await asyncio.Event().wait()
    return await _answer(body, hangup)


async def _settle() -> None:
    for _ in range(6):
        await asyncio.sleep(0)
