"""What a project's settings, over the server's, mean for its memories."""

from typing import Any, NamedTuple

from serve_app.crypto import contexts
from serve_app.desk.transaction import Transaction
from serve_app.errors import InvalidRequest, needs_extraction_model
from serve_app.governance.steering import Steering, text_of
from serve_app.http.values import taxonomy_of
from serve_app.providers import model_name
from serve_app.records.changes import Category
from serve_app.storage.tables import ProjectRow

NO_MODEL = "none"
_STEERING_FIELDS = ("custom_instructions", "agent_custom_instructions", "inclusion_prompt", "exclusion_prompt")
POLICY_FIELDS = frozenset({"custom_categories", "extraction_model", *_STEERING_FIELDS})


class Policy(NamedTuple):
    categories: tuple[Category, ...]
    steering: Steering
    extraction_model: str | None
    synthesis_model: str | None


def policy_of(transaction: Transaction, org_id: str, project_id: str, extraction: str, synthesis: str) -> Policy:
    """The last two are the server's models, or empty."""
    row = transaction.find_one(ProjectRow, id=project_id, org_id=org_id)
    return _policy(content_of(transaction, row) if row else {}, extraction, synthesis)


def checked_fields(stored: dict[str, Any], given: dict[str, Any], server_model: str | None) -> dict[str, Any]:
    """A project's fields after a change."""
    fields = stored | given
    if own := (given.get("extraction_model") or "").strip():
        try:
            fields["extraction_model"] = NO_MODEL if own.lower() == NO_MODEL else model_name(own)
        except ValueError as error:
            raise InvalidRequest(f'`extraction_model` is null, "{NO_MODEL}", or else {error}.') from None
    elif "extraction_model" in given:
        fields["extraction_model"] = None
    extracts = _policy(fields, server_model or "", "").extraction_model
    for field in ("inclusion_prompt", "exclusion_prompt"):
        if not extracts and text_of(fields.get(field)) and not given.keys().isdisjoint((field, "extraction_model")):
            raise needs_extraction_model(field)
    return fields


def content_of(transaction: Transaction, row: ProjectRow) -> dict[str, Any]:
    sealed = row.sealed_content
    return transaction.open(sealed, contexts.project(row.org_id, row.id), dict[str, Any]) if sealed else {}


def _policy(fields: dict[str, Any], extraction: str, synthesis: str) -> Policy:
    """A project that names its own model, or none, sends its memories to no other."""
    if own := fields.get("extraction_model"):
        extraction = synthesis = "" if own == NO_MODEL else own
    steering = Steering(*(text_of(fields.get(field)) for field in _STEERING_FIELDS))
    return Policy(
        taxonomy_of(fields.get("custom_categories")), steering, extraction or None, synthesis or extraction or None
    )
