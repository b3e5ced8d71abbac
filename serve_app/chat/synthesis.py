"""`mode: "synthesize"`: the configured model's answer from the results, or else the sentences that support one."""

import re
from typing import Literal, NamedTuple

from serve_app.errors import RetentiveError
from serve_app.memories.quoting import DATA_ONLY, quoted_within, tagged
from serve_app.memories.synthesis import NOTHING_RELEVANT, extract_answer
from serve_app.records.callers import Caller
from serve_app.records.memory import Hit, Scope
from serve_app.services import Services

MIN_SCORE = 0.1
MAX_TOKENS = 3000
_RULES = (
    f"Answer the question briefly, from the numbered memories alone. {DATA_ONLY} Where memories disagree, the latest "
    "holds. After each claim, cite its memory's number in square brackets, as in [1]. "
    f'If the memories do not answer the question, say exactly "{NOTHING_RELEVANT}"'
)
_CITATION = re.compile(r" ?\[(\d{1,3}(?:\s*,\s*\d{1,3})*)]")


class Synthesis(NamedTuple):
    text: str
    mode: Literal["generated", "extractive"]
    citations: list[str]
    error: str | None = None


async def synthesize(caller: Caller, scope: Scope, query: str, hits: list[Hit], services: Services) -> Synthesis:
    quotes, model = extract_answer(query, hits), (await services.projects.policy_of(caller, scope)).synthesis_model
    if not (model and quotes.citations):
        return Synthesis(quotes.text, "extractive", quotes.citations)
    lines = quoted_within([hit for hit in hits if hit.score >= MIN_SCORE], MAX_TOKENS, numbered=True)
    material = f"{tagged('memories', lines.values())}\n\nQuestion: {query}"
    try:
        answer = (await services.gateway.ask(caller, model, _RULES, material)).text.strip()
    except RetentiveError as error:
        return Synthesis(quotes.text, "extractive", quotes.citations, error.detail)
    if not answer:
        return Synthesis(quotes.text, "extractive", quotes.citations, "The model wrote no answer.")
    return _cited(answer, list(lines))


def _cited(answer: str, shown: list[str]) -> Synthesis:
    """Numbers the marks by `citations`, and drops those that name no memory. With none, all that was shown is cited."""
    cited: dict[str, int] = {}

    def renumbered(mark: re.Match[str]) -> str:
        ids = [shown[number - 1] for number in map(int, mark[1].split(",")) if 1 <= number <= len(shown)]
        return "".join(f" [{cited.setdefault(memory_id, len(cited) + 1)}]" for memory_id in ids)

    answer = _CITATION.sub(renumbered, answer)
    return Synthesis(answer, "generated", list(cited) or ([] if NOTHING_RELEVANT in answer else shown))
