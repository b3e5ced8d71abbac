"""The signals that a file holds a reported bug. Each lies in about 0 to 1."""

from collections.abc import Iterable

import numpy as np

from serve_app.code.corpus import Corpus, Matches, Scores, bm25, rarity
from serve_app.code.places import Place, places_of
from serve_app.code.report import Report
from serve_app.kit.arrays import Floats, Rows
from serve_app.outlining import features

SHARPNESS = 10
"""How much a file's best chunk outweighs its other good ones."""
HALF_CERTAIN_PHRASES = 2
LEAST_ENCODED = 0.95
"""With fewer of the source's vectors made, meaning would favour the files that happened to come first."""


class Evidence:
    def __init__(self, corpus: Corpus, report: Report, title_vector: Floats) -> None:
        self.corpus = corpus
        self.report = report
        self._files = len(corpus.files)
        in_chunks = corpus.in_chunks(report.terms)
        self.words = corpus.by_file(in_chunks)
        self.word_rarity = rarity(self.words.holders_per_feature(len(report.terms)), self._files)
        self.chunk_words = bm25(in_chunks, report.stressed, corpus.chunk_terms)
        self.chunk_words /= self._best(corpus.best_per_file(self.chunk_words))
        in_symbols = corpus.in_chunks(map(features.symbol_term, report.terms))
        self.chunk_symbols = bm25(in_symbols, report.weights, np.ones(len(corpus.file_of)))
        self.chunk_symbols /= self._best(corpus.best_per_file(self.chunk_symbols))
        self.chunk_meanings = corpus.cosines(title_vector)
        of_source = self.chunk_meanings[corpus.is_source[corpus.file_of]]
        if np.count_nonzero(of_source) < LEAST_ENCODED * len(of_source):
            self.chunk_meanings[:] = 0
        self.chunk_quotes = self._quotes()
        self.definitions = self._definitions()
        self.frames: dict[int, Place] = {}
        """Each file's innermost frame, innermost first."""
        self.named: dict[int, Place] = {}
        for place in places_of(corpus, report.mentions):
            for file in place.files:
                (self.frames if place.mention.is_frame else self.named).setdefault(file, place)

    def of_all_files(self) -> dict[str, Scores]:
        corpus, report = self.corpus, self.report
        in_paths = corpus.in_files(map(features.path_term, report.terms))
        peaks = np.add.reduceat(np.expm1(SHARPNESS * self.chunk_words.clip(max=1)), corpus.first_chunks[:-1])
        quotes = corpus.best_per_file(self.chunk_quotes)
        return {
            "file_words": self._relative(bm25(self.words, report.stressed, corpus.file_terms)),
            "chunk_words": np.log1p(peaks) / SHARPNESS,
            "symbol_words": corpus.best_per_file(self.chunk_symbols).clip(max=1),
            "path_words": self._relative(bm25(in_paths, report.weights, np.ones(self._files))),
            "meaning": 2 * corpus.best_per_file(self.chunk_meanings).clip(0),
            "defines": np.log1p(np.bincount(self.definitions.holders, self.definitions.counts, self._files)),
            "quoted": quotes / (quotes + HALF_CERTAIN_PHRASES),
            "in_trace": self._in_trace(),
            "named": self._spread((file, place.certainty) for file, place in self.named.items()),
        }

    def of_shortlist(self, files: Rows, signals: dict[str, Scores]) -> dict[str, Scores]:
        """The signals that only tell suspects apart."""
        paths = [self.corpus.files[file].path for file in files]
        folders = np.unique([path.rpartition("/")[0] for path in paths], return_inverse=True)[1]
        likeness = sum(signals[name] for name in ("file_words", "chunk_words", "symbol_words")) * self.corpus.is_source
        best_in_folder = np.zeros(len(files))
        np.maximum.at(best_in_folder, folders, self._relative(likeness)[files])
        return {
            "folder": best_in_folder[folders],
            "well_used": np.log1p(self._files_using(features.module_parts(path)[-1] for path in paths))
            / np.log1p(self._files),
        }

    def _quotes(self) -> Scores:
        """A phrase counts for less the more files have it in a string."""
        found = self.corpus.in_chunks(self.report.phrases)
        files = self.corpus.by_file(found).holders_per_feature(len(self.report.phrases))
        worth = self.report.phrase_weights / files.clip(1)
        return found.totals(worth, len(self.corpus.file_of))

    def _definitions(self) -> Matches:
        """With each one's worth as its count: more for a rare name, and for one that few files define."""
        found = self.corpus.in_files(map(features.definition, self.report.names))
        found = found.where(self.corpus.is_source[found.holders])
        defined, which, definers = np.unique(found.features, return_inverse=True, return_counts=True)
        uses = self._files_using(self.report.names[number] for number in defined)
        worth = rarity(uses, self._files) / np.log1p(self._files) / np.sqrt(definers)
        return found._replace(counts=worth[which])

    def _files_using(self, names: Iterable[str]) -> Rows:
        terms = ["".join(features.terms_in(name.rpartition(".")[2])[:1]) for name in names]
        return self.corpus.in_files(terms).holders_per_feature(len(terms))

    def _in_trace(self) -> Scores:
        inner_files, values = 0, []
        for file, place in self.frames.items():
            values.append((file, place.certainty / (1 + inner_files)))
            inner_files += self.corpus.is_source[file] * place.certainty
        return self._spread(values)

    def _spread(self, values: Iterable[tuple[int, float]]) -> Scores:
        scores = np.zeros(self._files)
        for file, value in values:
            scores[file] = value
        return scores

    def _relative(self, scores: Scores) -> Scores:
        return (scores / self._best(scores)).clip(max=1)

    def _best(self, scores: Scores) -> float:
        """Among source files, so that a changelog which repeats the report does not flatten them."""
        return float(scores.max(where=self.corpus.is_source, initial=0) or scores.max() or 1)
