"""Bounds on a body that its size does not give: how slowly it may come, and how much it may decode to."""

import asyncio
import re
import time

from starlette.types import Message, Receive, Scope

from serve_app.access.admission import Ticket
from serve_app.errors import TooLarge, TooSlow
from serve_app.kit.pacing import paced

TICKET_KEY = "retentive.ticket"
VALUE_BYTES = 64
MIN_BYTES_PER_S = 16 * 2**10
_UNCOUNTED_BYTES = 2**14
_STEP_BYTES = 2**16
_CONTAINER = re.compile(rb"(\xef\xbb\xbf)?[ \t\r\n]{0,4096}[\[{ \t\r\n]")
"""A plug-in's body need not be JSON. One that begins with a great deal of white space is taken to be."""
_NO_MARK = bytes(set(range(256)) - set(b'"[{,:'))


async def next_part(receive: Receive, due_at: float, received_bytes: int) -> Message:
    """A request holds a place in its tenant's queue. What has come earns it more time, so a slow line is enough."""
    try:
        async with asyncio.timeout(due_at + received_bytes / MIN_BYTES_PER_S - time.monotonic()):
            return await receive()
    except TimeoutError:
        raise TooSlow(f"The request body came too slowly: under {MIN_BYTES_PER_S:,} bytes a second.") from None


async def admit_values(scope: Scope, name: str, text: bytes, max_values: int) -> None:
    """Two bytes of JSON can decode to eighty. So values have a limit, and count towards the tenant's bytes."""
    if len(text) <= min(_UNCOUNTED_BYTES, max_values) or not _CONTAINER.match(text):
        return
    count = await count_values(text, max_values)
    if count > max_values:
        raise TooLarge(f"{name} holds more than {max_values:,} JSON keys and values; split it.")
    ticket: Ticket = scope[TICKET_KEY]
    ticket.take_bytes(max(0, count * VALUE_BYTES - len(text)))


async def count_values(text: bytes, enough: int) -> int:
    """By the marks that stand before keys and values, outside strings, so with no decoding."""
    count, in_string, escape = 0, 0, b""
    async for start in paced(range(0, len(text), _STEP_BYTES)):
        part = (escape + text[start : start + _STEP_BYTES]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" * part.endswith(b"\\")
        between_quotes = part.translate(None, _NO_MARK).split(b'"')
        count += sum(map(len, between_quotes[in_string::2]))
        in_string = (in_string + len(between_quotes) - 1) % 2
        if count > enough:
            break
    return count
