"""Made-up memories in any number. Every text is distinct; its vector blends three real ones, so it does not rank."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from loadtests.seeding import Seed, seed
from loadtests.server import LocalServer
from loadtests.texts import statements
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.settings import load_settings

ENCODED_TEXTS = 2000


class Seeder:
    def __init__(self, server: LocalServer) -> None:
        self._server, self._chance = server, np.random.default_rng(0)
        encoder = TextEncoder(prepare_model(load_settings()), bulk=True)
        encoded = encoder.documents(list(islice(statements(0), ENCODED_TEXTS)))
        self._stock = np.concatenate([passages.vectors for passages in encoded]).astype(np.float32)
        self._words = [passages.words[0] for passages in encoded]

    def seed(self, tenant: str, sizes: dict[str, int], agent_id: str | None = None) -> None:
        """`sizes` has each user's number of memories."""
        texts = statements(sum(sizes.values()))
        seed(self._server, tenant, ((user, self._seeds(islice(texts, size), agent_id)) for user, size in sizes.items()))

    def _seeds(self, texts: Iterator[str], agent_id: str | None) -> Iterator[Seed]:
        for place, text in enumerate(texts):
            sources = self._chance.integers(ENCODED_TEXTS, size=3)
            blend, metadata = self._stock[sources].sum(axis=0), {"team": place % 10, "rank": place}
            yield Seed(text, metadata, blend / np.linalg.norm(blend), self._words[sources[0]], agent_id)
