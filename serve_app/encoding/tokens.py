"""Tokenises queries, and splits texts into passages that the model reads whole."""

from pathlib import Path

from tokenizers import Tokenizer

from serve_app.encoding.model import TOKEN_KINDS, TOKENIZER, Manifest
from serve_app.language.periods import MONTHS
from serve_app.language.readings import Span
from serve_app.language.terms import FRAME_WORDS, STOP_WORDS

WHOLE_TOKENS = 128
"""A text up to this long is about one thing, and gets one vector."""
PASSAGE_TOKENS = 64
"""A longer one is cut this small, because a larger passage drowns out any one sentence."""
OVERLAP_SHARE = 8
MAX_CHARS_PER_TOKEN = 16
MAX_QUERY_WORDS = 32
_SENTENCE_ENDS = frozenset(".!?")
_HARD_ENDS = frozenset("。！？")
SPECIAL, FUNCTION, FRAME, CONTENT = range(4)
"""Kinds of token, by how much they mean. In a query, a frame word only shapes the question."""


def token_kinds(tokenizer: Tokenizer) -> bytes:
    """For each id in the vocabulary."""

    def kind(text: str) -> int:
        if not any(map(str.isalnum, text)) or text in STOP_WORDS:
            return FUNCTION if text else SPECIAL
        return FRAME if text in FRAME_WORDS or text in MONTHS or text.isdigit() else CONTENT

    ids = range(max(tokenizer.get_vocab().values()) + 1)
    return bytes(kind(text.strip().lower()) for text in tokenizer.decode_batch([[id_] for id_ in ids]))


class TextTokenizer:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self._manifest = manifest
        self._whole = Tokenizer.from_file(str(folder / TOKENIZER))
        self._truncating = Tokenizer.from_file(str(folder / TOKENIZER))
        self._truncating.enable_truncation(manifest.max_tokens)
        overhead = len(self._ids(manifest.document_prompt))
        room = manifest.max_tokens - overhead - 4
        self._window = min(PASSAGE_TOKENS, room)
        self._fits = min(WHOLE_TOKENS, room) + overhead
        self._token_kinds = (folder / TOKEN_KINDS).read_bytes()
        self._query_prompt_tokens = self._prompt_tokens(manifest.query_prompt)
        self._document_prompt_tokens = self._prompt_tokens(manifest.document_prompt)

    def query_words(self, ids: list[int]) -> list[int]:
        return self._words(ids, self._query_prompt_tokens, CONTENT)[:MAX_QUERY_WORDS]

    def readable_share(self, ids: list[int]) -> float:
        """Of its tokens. To a model, all the words that it cannot spell look alike."""
        kinds = bytes(map(self._token_kinds.__getitem__, ids[self._query_prompt_tokens :]))
        readable = len(kinds) - kinds.count(SPECIAL)
        return readable / max(readable, len(kinds) - 2, 1)

    def document_words(self, ids: list[int]) -> list[int]:
        return self._words(ids, self._document_prompt_tokens, FRAME)

    def query(self, text: str) -> list[int]:
        return self._ids(self._manifest.query_prompt + text[: self._manifest.max_tokens * MAX_CHARS_PER_TOKEN])

    def passages(self, text: str) -> list[tuple[Span, list[int]]]:
        prompt = self._manifest.document_prompt
        if len(text) <= self._fits * MAX_CHARS_PER_TOKEN and len(ids := self._ids(prompt + text)) <= self._fits:
            return [((0, len(text)), ids)]
        offsets = self._whole.encode(text, add_special_tokens=False).offsets
        return [(span, self._ids(prompt + text[span[0] : span[1]])) for span in split(text, offsets, self._window)]

    def _words(self, ids: list[int], start: int, least: int) -> list[int]:
        """The places of the tokens of at least that kind, or else of the best kind that there is."""
        kinds = self._token_kinds
        places = [place for place in range(start, len(ids)) if kinds[ids[place]] >= least]
        return places if places or least == FUNCTION else self._words(ids, start, least - 1)

    def _prompt_tokens(self, prompt: str) -> int:
        ids = self._ids(prompt)
        return (
            max((place + 1 for place, id_ in enumerate(ids) if self._token_kinds[id_] != SPECIAL), default=0)
            if prompt
            else 0
        )

    def _ids(self, text: str) -> list[int]:
        ids: list[int] = self._truncating.encode(text, add_special_tokens=self._manifest.special_tokens).ids
        return ids or [self._manifest.pad_id]


def split(text: str, tokens: list[Span], window: int) -> list[Span]:
    """Spans of at most `window` tokens that cover `text`: whole sentences, or else overlapping words."""

    def gap_before(token: int) -> str:
        return text[tokens[token - 1][1] : tokens[token][0] + 1]

    def starts_word(token: int) -> bool:
        return any(map(str.isspace, gap_before(token)))

    def starts_sentence(token: int) -> bool:
        last = text[tokens[token - 1][1] - 1]
        return last in _HARD_ENDS or "\n" in gap_before(token) or (last in _SENTENCE_ENDS and starts_word(token))

    spans, first, start = [], 0, 0
    while len(tokens) - first > window:
        cuts = range(first + window, first + window // 2, -1)
        if cut := next(filter(starts_sentence, cuts), None):
            first = cut
        else:
            cut = next(filter(starts_word, cuts), cuts[0])
            overlaps = range(cut - window // OVERLAP_SHARE, cut + 1)
            first = next(filter(starts_word, overlaps), overlaps[0])
        spans.append((start, tokens[cut][0]))
        start = tokens[first][0]
    return [*spans, (start, len(text))]
