"""Puts a changed fact ahead of the one that it replaces. Being newer is never enough."""

import re

from serve_app.language.readings import CHANGE, MAX_CHARS
from serve_app.language.terms import terms_of
from serve_app.ranking.cues import speaker_of
from serve_app.records.memory import Hit

CONSIDERED = 8
"""Of the best matches, and again of those that tell of a change."""
MIN_MEANING = 0.25
MIN_SHARE_OF_MEANING = 0.4
MIN_SHARED_TERMS = 0.3
CLOSE_STRENGTH = 5.0
FULL_MATCH = 0.9
_LEAD = 0.01
_FILLERS = set(terms_of("user just recently finally actually already last week month year yesterday today got ago"))
_SELVES = ("i ", "i'", "i’", "we ", "we'", "we’", "user ", "the user ")
_NEED_A_TOPIC = ("joined", "hired")
# The commonest changes, which name little but a place or a firm, and so lie far from the question.
_TOPICS = [
    (re.compile(r"\b(moved|relocated) (back )?to [A-Z]"), set(terms_of("live home address based reside city"))),
    (re.compile(r"\b(joined|hired by|hired at|new job at) [A-Z]"), set(terms_of("work job employer company"))),
]


def with_latest_first(hits: list[Hit], changes: list[Hit], query_terms: list[str]) -> list[Hit]:
    """`hits` is best first, for a query about the present."""
    best, said_at = hits[0], hits[0].memory.said_at
    restating = [hit for hit in hits[1:CONSIDERED] if hit.keywords >= FULL_MATCH]
    later = [hit for hit in (*restating, *changes) if hit.memory.said_at > said_at]
    updates = [hit for hit in later if _updates(hit, best, query_terms)]
    if not updates:
        return hits
    latest = max(updates, key=lambda hit: hit.memory.said_at)
    if latest.signals is not None:
        latest.signals["updates the best match"] = round(best.strength + _LEAD - latest.strength, 4)
    latest.strength, latest.prior = best.strength + _LEAD, best.prior
    return [latest, *(hit for hit in hits if hit.memory is not latest.memory)]


def _updates(later: Hit, earlier: Hit, query_terms: list[str]) -> bool:
    if later.user_id != earlier.user_id or later.memory.traits.is_flagged:
        return False
    new, old = (hit.memory.text[hit.span[0] : hit.span[1]][:MAX_CHARS] for hit in (later, earlier))
    changes = (_bears_on(change, later, earlier, old, query_terms) for change in CHANGE.finditer(new))
    is_update = any(changes) or _restates(later, earlier, new, old)
    return is_update and speaker_of(later.memory) == speaker_of(earlier.memory)


def _bears_on(change: re.Match[str], later: Hit, earlier: Hit, old: str, query_terms: list[str]) -> bool:
    said, verb = change.string[change.end("lead") :], (change["verb"] or "").lower()
    is_near = later.meaning >= max(MIN_MEANING, MIN_SHARE_OF_MEANING * earlier.meaning) and verb not in _NEED_A_TOPIC
    if not (is_near or any(not terms.isdisjoint(query_terms) and pattern.search(said) for pattern, terms in _TOPICS)):
        return False
    # It must be about the same one: the speaker, or what the earlier memory names.
    if not verb and change["lead"].lower().startswith(_SELVES):
        return True
    return set(terms_of(change["lead"])) - _FILLERS <= set(terms_of(old))


def _restates(later: Hit, earlier: Hit, new: str, old: str) -> bool:
    """The same statement with another value in it, where both hold all of the query."""
    if earlier.strength - later.strength > CLOSE_STRENGTH or min(earlier.keywords, later.keywords) < FULL_MATCH:
        return False
    # It must open with the same words, and so be about the same one.
    if new.lower().split(None, 2)[:2] != old.lower().split(None, 2)[:2]:
        return False
    new_terms, old_terms = set(terms_of(new)), set(terms_of(old))
    return new_terms != old_terms and len(new_terms & old_terms) >= MIN_SHARED_TERMS * len(new_terms | old_terms)
