"""The bodies of the webhook routes, and of a delivery."""

from datetime import datetime
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType

DEFAULT_EVENTS = ("memory_add", "memory_update", "memory_delete")
EVENTS = (
    *DEFAULT_EVENTS,
    "memory_categorize",
    *(f"ingest_job_{end}" for end in ("completed", "partially_completed", "failed", "cancelled")),
)


class WebhookFields(Struct):
    """Null leaves a field as it is."""

    name: Annotated[str, Meta(max_length=256, pattern=r"\S")] | None = None
    url: Annotated[str, Meta(max_length=4096)] | None = None
    event_types: Annotated[list[str], Meta(max_length=64)] | None = None
    is_active: bool | None = None


class Receiver(Struct):
    """What is sealed of a webhook. The field names are part of the stored format."""

    name: str
    url: str
    secret: bytes


class Webhook(Struct):
    id: str
    webhook_id: str
    project_id: str
    project: str
    owner: str
    name: str
    url: str
    event_types: list[str]
    is_active: bool
    created_at: datetime
    updated_at: datetime
    secret: str | UnsetType = UNSET
    """Only when it is made."""
    message: str | UnsetType = UNSET


class TriedDelivery(Struct):
    id: Annotated[str, Meta(description="Its `webhook-id` header.")]
    event_type: str
    memory_id: str
    status: Annotated[str, Meta(description="DELIVERED, RETRYING or FAILED.")]
    attempts: int
    error: str | None
    latency_ms: float
    created_at: datetime
    tried_at: datetime


class Deliveries(Struct):
    waiting: int
    results: list[TriedDelivery]
