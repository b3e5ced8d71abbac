"""What stands in front of a peer: sentence-transformers, as its users have it, or Retentive's own encoder."""

import textwrap

import numpy as np
from sentence_transformers import SentenceTransformer

from loadtests.benchmark.bank import unit
from loadtests.benchmark.rows import Row
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.kit.arrays import Floats
from serve_app.settings import load_settings

PIECE_CHARS = 1000
"""About what the default model reads at once. It would drop the rest of a longer text."""


def pieces_of(rows: list[Row]) -> list[Row]:
    return [
        row._replace(text=text)
        for row in rows
        for text in (textwrap.wrap(row.text, PIECE_CHARS) if len(row.text) > PIECE_CHARS else [row.text])
    ]


class Usual:
    def __init__(self) -> None:
        self._model = SentenceTransformer(load_settings().model)

    def query(self, text: str) -> Floats:
        return self._model.encode(text, normalize_embeddings=True)

    def documents(self, texts: list[str]) -> Floats:
        return self._model.encode(texts, normalize_embeddings=True)


class Ours:
    def __init__(self) -> None:
        model = prepare_model(load_settings())
        self._single, self._bulk = TextEncoder(model), TextEncoder(model, bulk=True)

    def query(self, text: str) -> Floats:
        return unit(self._single.queries([text])[0].vector)

    def documents(self, texts: list[str]) -> Floats:
        encoder = self._bulk if len(texts) > 1 else self._single
        return unit(np.array([each.vectors[0] for each in encoder.documents(texts)]))


class Encoding:
    """Lets one store be timed behind either encoder."""

    def __init__(self) -> None:
        self._encoders = {False: Usual(), True: Ours()}
        self.choose_encoder(False)

    def choose_encoder(self, is_ours: bool) -> None:
        self.encoder = self._encoders[is_ours]

    def query_vectors(self, texts: list[str]) -> dict:
        return {"vectors": np.array([self.encoder.query(text) for text in texts])}
