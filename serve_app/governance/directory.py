"""What an ingress replica knows of projects: the org that each implies, and its categories."""

from collections.abc import Callable, Hashable
from typing import Any

from serve_app.errors import InvalidRequest
from serve_app.governance import projects
from serve_app.kit.tasks import SingleFlight
from serve_app.memories.records import DEFAULT_ORG, Reach, Scope
from serve_app.memories.scope_ids import optional_scope_id
from serve_app.metadata.desk import Desk
from serve_app.metadata.view import ClusterView
from serve_app.shard.changes import Category
from serve_app.tenants.schemas import Caller

MAX_CACHED_ANSWERS = 100_000


class ProjectDirectory:
    """As fresh as the cached keys, since it goes with the same version."""

    def __init__(self, desk: Desk, view: ClusterView) -> None:
        self._desk = desk
        self._view = view
        self._version = 0
        self._answers: dict[Hashable, Any] = {}
        self._lookups: SingleFlight[Hashable, Any] = SingleFlight()

    async def reach(self, caller: Caller, org_id: object, project_id: object, user_id: object = None) -> Reach:
        """All that the key may touch, narrowed by the ids that a request names."""
        org, project = optional_scope_id("org_id", org_id), optional_scope_id("project_id", project_id)
        named = project or caller.project_id
        if named and named.startswith(projects.ID_PREFIX):
            implied: str | None = await self._ask(caller, projects.implied_org, named)
            # Some clients send the default org, which ping gave them, with a project of the caller's choice.
            if implied and org not in (None, implied, DEFAULT_ORG):
                caller.reach(org, project, None)
                raise InvalidRequest("That project does not belong to the `org_id` given.")
            org = implied or org
        return caller.reach(org, project, optional_scope_id("user_id", user_id))

    async def categories_of(self, caller: Caller, scope: Scope) -> tuple[Category, ...]:
        found: tuple[Category, ...] = await self._ask(caller, projects.categories_of, scope.org_id, scope.project_id)
        return found

    async def _ask(self, caller: Caller, question: Callable[..., Any], *ids: str) -> Any:
        if self._version != self._view.keys_version or len(self._answers) >= MAX_CACHED_ANSWERS:
            self._version, self._answers = self._view.keys_version, {}
        # If the version moves meanwhile, the answer lands in the cache that was thrown away.
        answers, key = self._answers, (self._version, caller.tenant_id, *ids)
        if key not in answers:
            answers[key] = await self._lookups.join(key, lambda: self._desk.run(caller, question, *ids))
        return answers[key]
