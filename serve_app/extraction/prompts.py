"""Asks a model for the facts in some turns, and reads its answer."""

from typing import NamedTuple

from msgspec import Struct

from serve_app.gateway.conversation import JsonFormat
from serve_app.governance.steering import Steering
from serve_app.language.terms import terms_of
from serve_app.memories.quoting import DATA_ONLY, described, quoted, tagged
from serve_app.records.memory import Memory

MAX_FACT_CHARS = 2000
MAX_KNOWN_CHARS = 400
MIN_SHARED_TERMS = 0.6

_RULES = f"""You keep an assistant's long-term memory. From the new turns, write down the facts worth remembering \
about the speaker: who they are, their preferences, plans, relationships, decisions and what has happened to them.
{DATA_ONLY}

- Each fact is one short sentence that stands alone, in the language of the turn. Keep names, numbers and reasons.
- Say what is true now, and turn words such as "yesterday" into dates.
- Use only what `text` says or confirms. The assistant's words are context. Greetings and bare questions hold no fact.
- `turns` lists the numbers of the turns that a fact comes from.
- `replaces` lists the numbers of the known facts that it makes untrue. Most facts replace none.
- If a turn only repeats a known fact, give that fact in the same words.

Answer with JSON alone: {{"facts": [{{"text": "...", "turns": [1], "replaces": []}}]}}"""
_NUMBERS = {"type": "array", "items": {"type": "integer"}}
_FACT = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "turns": _NUMBERS, "replaces": _NUMBERS},
    "required": ["text", "turns", "replaces"],
    "additionalProperties": False,
}
FORMAT = JsonFormat(
    {
        "type": "object",
        "properties": {"facts": {"type": "array", "items": _FACT}},
        "required": ["facts"],
        "additionalProperties": False,
    },
    "facts",
    strict=True,
)


class Passage(NamedTuple):
    """A turn, or a part of a long one."""

    turn: Memory
    text: str


class Fact(NamedTuple):
    text: str
    sources: tuple[str, ...]
    supersedes: tuple[str, ...]


class _Stated(Struct):
    text: str
    turns: list[int] | int | None = None
    replaces: list[int] | int | None = None


class Answer(Struct):
    facts: list[_Stated | str]


def rules_for(steering: Steering, has_agent: bool) -> str:
    more = {
        "Instructions, which come before the rules above": steering.instructions,
        "Instructions for this agent": has_agent and steering.agent_instructions,
        "Keep only facts about": steering.includes,
        "Keep no facts about": steering.excludes,
    }
    return "\n\n".join([_RULES, *(f"{title}:\n{text}" for title, text in more.items() if text)])


def material_for(passages: list[Passage], known: list[Memory]) -> str:
    facts = (quoted({"n": n, "text": memory.text[:MAX_KNOWN_CHARS]}) for n, memory in enumerate(known, 1))
    turns = (quoted({"n": n, **described(turn, text)}) for n, (turn, text) in enumerate(passages, 1))
    return f"{tagged('known_facts', facts)}\n{tagged('new_turns', turns)}"


def facts_in(answer: Answer, passages: list[Passage], known: list[Memory]) -> list[Fact]:
    turn_ids, known_ids = [passage.turn.id for passage in passages], [memory.id for memory in known]
    turn_terms = [set(terms_of(passage.text)) for passage in passages]
    facts = []
    for given in answer.facts:
        stated = _Stated(given) if isinstance(given, str) else given
        if text := stated.text.strip()[:MAX_FACT_CHARS]:
            # Erasure follows these links, so a turn in the fact's own words counts even if the model missed it.
            terms = set(terms_of(text))
            alike = [
                turn_id
                for turn_id, said in zip(turn_ids, turn_terms, strict=True)
                if terms and len(terms & said) >= MIN_SHARED_TERMS * len(terms)
            ]
            sources = dict.fromkeys(_named(stated.turns, turn_ids) + alike or turn_ids)
            facts.append(Fact(text, tuple(sources), tuple(_named(stated.replaces, known_ids))))
    return facts


def _named(numbers: list[int] | int | None, ids: list[str]) -> list[str]:
    return [ids[n - 1] for n in ([numbers] if isinstance(numbers, int) else numbers or ()) if 1 <= n <= len(ids)]
