"""Plain searches to hold the ranking against: BM25, our encoder's cosine, and the two fused by reciprocal rank."""

import math
from collections import Counter

import numpy as np

from loadtests.locomo import Conversation
from serve_app.encoding.encoder import TextEncoder
from serve_app.language.terms import terms_of

K1, B, FUSION_OFFSET = 1.2, 0.75, 60


def plain_rankings(conversation: Conversation, encoder: TextEncoder) -> dict[str, list[list[str]]]:
    """For each method and question, the turns best first."""
    texts, questions = [turn["text"] for turn in conversation.turns], [each.text for each in conversation.questions]
    keywords = bm25_scores([Counter(terms_of(text)) for text in texts], questions)
    queries = np.array([query.vector for query in encoder.queries(questions)])
    cosines = np.array([(passages.vectors @ queries.T).max(axis=0) for passages in encoder.documents(texts)]).T

    def reciprocal_ranks(scores: np.ndarray) -> np.ndarray:
        return 1 / (FUSION_OFFSET + (-scores).argsort(axis=1).argsort(axis=1))

    hybrid = reciprocal_ranks(cosines) + reciprocal_ranks(keywords) * (keywords > 0)
    ids = np.array([turn["metadata"]["turn"] for turn in conversation.turns])
    methods = {"BM25": keywords, "Dense alone": cosines, "Plain hybrid": hybrid}
    return {name: ids[(-scores).argsort(axis=1, kind="stable")].tolist() for name, scores in methods.items()}


def bm25_scores(documents: list[Counter], questions: list[str]) -> np.ndarray:
    lengths, scores = np.array([each.total() for each in documents]), np.zeros((len(questions), len(documents)))
    for number, question in enumerate(questions):
        for term in set(terms_of(question)):
            counts = np.array([each[term] for each in documents])
            idf = math.log(1 + (len(documents) - (held := np.count_nonzero(counts)) + 0.5) / (held + 0.5))
            scores[number] += idf * counts * (K1 + 1) / (counts + K1 * (1 - B + B * lengths / lengths.mean()))
    return scores
