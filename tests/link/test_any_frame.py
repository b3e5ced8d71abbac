"""Both ends of the link, sent what no sound peer sends."""

import asyncio
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.errors import NotFound, RetentiveError, TooLarge
from serve_app.link import frames
from serve_app.link.client import Link, LinkLost, Links
from serve_app.link.frames import FAILURE, PART, WHOLE
from tests.support.cluster import Api, Cluster
from tests.support.fuzzing import CALLS, Wire, answerer_goes_on_or_hangs_up, callers_get_an_end, frame

BODIES = st.binary(max_size=20) | st.sampled_from(
    [b'"text"', b'"hang"', b'"\xff"', b"[" * 5000, b"null", b"{}", b'["NotFound","x"]', b'["Unheard","x"]', b"[1,2]"]
)
LENGTHS = st.none() | st.none() | st.integers(0, 40) | st.sampled_from([2**30, 2**30 + 1, 2**32 - 1])
FRAMES = st.builds(frame, st.integers(0, CALLS), st.sampled_from([0, 0, 0, 1, 1, 2, 3, 4, 5, 255]), BODIES, LENGTHS)
CUTS = st.lists(st.integers(0, 120), max_size=8)


def split(data: bytes, cuts: list[int]) -> list[bytes]:
    return [data[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), None])]


@settings(max_examples=400)
@given(st.lists(FRAMES, max_size=5), CUTS, st.booleans())
def test_no_frames_hang_a_caller_or_an_answerer(sent: list[bytes], cuts: list[int], streams: bool) -> None:
    data = b"".join(sent)

    async def check() -> None:
        assert await callers_get_an_end(split(data, cuts), streams) == await callers_get_an_end([data], streams)
        await answerer_goes_on_or_hangs_up(split(data, cuts), streams)

    asyncio.run(check())


@pytest.mark.parametrize(
    ("sent", "outcomes"),
    [
        (frame(1, WHOLE, b'"one"') + frame(0, FAILURE, b'["NotFound","x"]'), [NotFound, "one", "late"]),
        (frame(0, FAILURE, b'["Unheard","x"]'), [RetentiveError, "late", "late"]),
        (frame(0, FAILURE, b"<html>"), [LinkLost] * 3),
        (frame(0, PART, b'"a piece is no reply"'), [LinkLost] * 3),
        (frame(0, WHOLE, b'"zero"') + frame(1, 9, b'"one"'), ["zero", LinkLost, LinkLost]),
    ],
)
async def test_what_callers_get_of_frames_that_come_a_byte_at_a_time(sent: bytes, outcomes: list[object]) -> None:
    assert await callers_get_an_end(split(sent, list(range(len(sent)))), streams=False) == outcomes


async def test_a_length_that_lies_ends_the_calls_behind_it(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(frames, "FRAME_TIMEOUT_S", 0.01)
    link = Wire(Link()).protocol
    link.data_received(frame(0, WHOLE, b'"short"', length=1000))

    with pytest.raises(LinkLost):
        await link.call("request", str)


async def test_too_large_a_frame_is_neither_sent_nor_awaited(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(frames, "MAX_FRAME_BYTES", 10)
    link = Wire(Link()).protocol

    with pytest.raises(TooLarge, match="10 bytes"):
        await link.call("x" * 9, str)
    assert link.is_open()
    link.data_received(frame(0, WHOLE, b"", length=11))
    assert not link.is_open()


async def test_bad_frames_at_a_shard_hurt_no_other_connection(api: Api, cluster: Cluster) -> None:
    await api.ingest("tea")
    for shard in cluster.shards:
        link = await Links(cluster.vault.link_authority, "here").to(shard.address)
        for request in (None, "text", {}, [], ["Search"], ["Unheard", 1], {"type": "Search"}):
            with pytest.raises(RetentiveError):
                await link.call(request, object)
        link.send(0, None, 9)
        await link.closed

    assert await api.texts() == ["tea"]
