"""Gives chunks their vectors: stored ones at once, and new ones in the background."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from itertools import islice

import numpy as np
from msgspec.structs import replace

from serve_app.code.files import CodeFile
from serve_app.code.repository import CodeRepository
from serve_app.code.shelf import Repo
from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.encoding.parcels import parcels_of
from serve_app.kit.arrays import Packed, pack
from serve_app.kit.faults import reportable
from serve_app.kit.pacing import paced
from serve_app.kit.tasks import SingleFlight
from serve_app.outlining.features import gist_of

KEYS_PER_READ = 256
GIST_BYTES = 250
RETRY_S = 2.0

Wanted = dict[int, list[tuple[CodeFile, int]]]
"""By key, the chunks that lack that vector."""


class VectorMaker:
    def __init__(self, repository: CodeRepository, encoder: EncodingDispatcher) -> None:
        self._repository = repository
        self._encoder = encoder
        self._tasks: SingleFlight[Repo, None] = SingleFlight()
        # One parcel at a time, by turns: a memory that needs the Encoder waits for no more than that.
        self._turn = asyncio.Lock()

    async def reuse(self, repo: Repo, files: Iterable[CodeFile]) -> None:
        async for keys in paced(parcels_of(_lacking(files), lambda _: 1, KEYS_PER_READ)):
            await self._read(repo, _by_key(keys))

    def make_the_rest(self, repo: Repo) -> None:
        if repo.unencoded:
            self._tasks.start(repo, partial(self._run, repo))

    def stop(self) -> None:
        self._tasks.cancel_all()

    async def _run(self, repo: Repo) -> None:
        # Writes come first, since searches by keyword wait for them. The last one starts this again.
        while repo.unencoded and not repo.discarded and not repo.writes:
            try:
                async with self._turn:
                    await self._make_some(repo)
            except Exception as error:
                reportable(error)
                await asyncio.sleep(RETRY_S)

    async def _make_some(self, repo: Repo) -> None:
        wanted = _by_key(islice(_lacking(repo.unencoded.values()), self._encoder.parcel_bytes // GIST_BYTES))
        # Another of the user's repositories may have made them since.
        await self._read(repo, wanted)
        if not wanted or repo.discarded:
            return
        gists, encoder_id = await _gists(wanted), self._encoder.encoder_id
        encoded = await self._encoder.bulk(list(gists.values()))
        made = {key: _mean(passages.vectors) async for key, passages in paced(zip(gists, encoded, strict=True))}
        sealed = [repo.envelope.seal_vector(key, encoder_id, vector) for key, vector in made.items()]
        await self._repository.commit(replace(repo.change(), encoder=encoder_id, vectors=sealed))
        for key, vector in made.items():
            repo.give_vector(wanted[key], vector)

    async def _read(self, repo: Repo, wanted: Wanted) -> None:
        """Takes those that are stored out of `wanted`."""
        envelope, encoder_id = repo.envelope, self._encoder.encoder_id
        async for row in paced(await self._repository.read_vectors(envelope.bank_id, list(wanted), encoder_id)):
            repo.give_vector(wanted.pop(row.key), envelope.open_vector(encoder_id, row))


def _lacking(files: Iterable[CodeFile]) -> Iterable[tuple[int, CodeFile, int]]:
    for file in files:
        rows = np.flatnonzero(file.lacks_vector)
        for key, row in zip(file.chunks["key"][rows].tolist(), rows.tolist(), strict=True):
            yield key, file, row


def _by_key(chunks: Iterable[tuple[int, CodeFile, int]]) -> Wanted:
    wanted: Wanted = {}
    for key, file, row in chunks:
        wanted.setdefault(key, []).append((file, row))
    return wanted


async def _gists(wanted: Wanted) -> dict[int, str]:
    rows: defaultdict[CodeFile, dict[int, int]] = defaultdict(dict)
    for key, [(file, row), *_] in wanted.items():
        rows[file][key] = row
    return {
        key: gist_of(file.symbols[row], text)
        for file, keyed in rows.items()
        async for (key, row), text in paced(zip(keyed.items(), file.texts(list(keyed.values())), strict=True))
    }


def _mean(passages: Packed) -> Packed:
    total = passages.sum(axis=0, dtype=np.float32)
    return pack(total / (np.linalg.norm(total) or 1))
