"""Mem0's feedback."""

import hashlib
from datetime import datetime
from typing import Annotated, get_args

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct

from serve_app.http import values
from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.openapi import documented
from serve_app.kit.times import as_datetime, now_us
from serve_app.mem0.options import Scoped
from serve_app.mem0.scoping import named_reach
from serve_app.memories.service import UNPLACED
from serve_app.records.changes import Rate
from serve_app.records.memory import Verdict
from serve_app.services import Services

MAX_REASON_CHARS = 10_000


class FeedbackRequest(Scoped, kw_only=True):
    memory_id: str
    feedback: Annotated[str | None, Meta(description="POSITIVE, NEGATIVE or VERY_NEGATIVE; null clears it.")] = None
    feedback_reason: Annotated[str, Meta(max_length=MAX_REASON_CHARS)] | None = None


class Feedback(Struct):
    id: str
    memory_id: str
    feedback: str | None
    feedback_reason: str | None
    created_at: datetime
    updated_at: datetime


def add_feedback_routes(router: APIRouter, services: Services) -> None:
    @router.post("/v1/feedback", **documented(Feedback, FeedbackRequest))
    async def feedback(request: Request) -> Response:
        """Replaces the memory's feedback, which moves its score a little."""
        call = call_of(request)
        body = call.decode_loosely(FeedbackRequest)
        verdict = verdict_of(body.feedback)
        rate = Rate(UNPLACED, body.memory_id, verdict, body.feedback_reason)
        await services.memories.write_by_id(call.caller, await named_reach(call, body, services), [rate], None)
        feedback_id, now = "fb_" + hashlib.sha256(body.memory_id.encode()).hexdigest()[:24], as_datetime(now_us())
        return json_response(Feedback(feedback_id, body.memory_id, verdict, body.feedback_reason, now, now))


def verdict_of(feedback: str | None) -> Verdict | None:
    verdicts: tuple[Verdict, ...] = get_args(Verdict)
    return None if feedback is None else values.choose("feedback", feedback, verdicts)
