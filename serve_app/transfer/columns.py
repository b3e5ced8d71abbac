"""The names that a memory's fields go by, in any letter case and with any separator."""

import re

_NAMES = {
    "memory": ("text", "content", "memory_text"),
    "id": ("memory_id",),
    "user_id": ("user",),
    "agent_id": ("agent",),
    "app_id": ("app",),
    "run_id": ("run", "session_id"),
    "org_id": (),
    "project_id": (),
    "created_at": ("timestamp", "created"),
    "updated_at": ("updated",),
    "expiration_date": ("expires", "expires_at", "expiry"),
    "categories": ("category",),
    "name": ("actor_id",),
    **dict.fromkeys(("metadata", "kind", "immutable", "inferred", "role", "input"), ()),
    **dict.fromkeys(("lifecycle_state", "replaced_by", "source_turn_ids", "feedback", "feedback_reason"), ()),
}
_DERIVED = ("structured_attributes", "synthesized", "hash", "score", "score_breakdown", "owner", "organization")


def _squeezed(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).lower()


_FIELDS = {_squeezed(name): field for field, others in _NAMES.items() for name in (field, *others)}
_IGNORED = set(map(_squeezed, _DERIVED))


def field_named(name: str) -> str | None:
    return _FIELDS.get(_squeezed(name))


def is_own_name(name: str, field: str) -> bool:
    return _squeezed(name) == _squeezed(field)


def is_derived(name: str) -> bool:
    """Mem0 works these out, and they mean nothing elsewhere."""
    return _squeezed(name) in _IGNORED
