"""Answers from Metadata that an ingress replica keeps. They go with the keys' version, and so are as fresh as those."""

from collections.abc import Callable, Hashable
from typing import Any

from serve_app.desk.client import Desk, Result
from serve_app.desk.view import ClusterView
from serve_app.kit.tasks import SingleFlight
from serve_app.records.callers import Caller

MAX_CACHED_ANSWERS = 100_000


class DeskCache:
    def __init__(self, desk: Desk, view: ClusterView) -> None:
        self._desk = desk
        self._view = view
        self._version = 0
        self._answers: dict[Hashable, Any] = {}
        self._lookups: SingleFlight[Hashable, Any] = SingleFlight()

    async def ask(self, caller: Caller, question: Callable[..., Result], *ids: str) -> Result:
        """The answer must be the same for all of a tenant's keys."""
        if self._version != self._view.keys_version or len(self._answers) >= MAX_CACHED_ANSWERS:
            self._version, self._answers = self._view.keys_version, {}
        # If the version moves meanwhile, the answer lands in the cache that was thrown away.
        answers, key = self._answers, (self._version, caller.tenant_id, question, *ids)
        if key not in answers:
            answers[key] = await self._lookups.join(key, lambda: self._desk.run(caller, question, *ids))
        answer: Result = answers[key]
        return answer
