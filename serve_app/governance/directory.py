"""What an ingress replica knows of projects: the org that each implies, its categories and its models."""

from serve_app.access.quota import quota_of
from serve_app.desk.cache import DeskCache
from serve_app.errors import InvalidRequest
from serve_app.governance import projects
from serve_app.governance.policy import Policy, policy_of
from serve_app.records.callers import Caller
from serve_app.records.memory import DEFAULT_ORG, Reach, Scope
from serve_app.records.scope_ids import optional_scope_id
from serve_app.settings import Settings


class ProjectDirectory:
    def __init__(self, cache: DeskCache, settings: Settings) -> None:
        self._cache = cache
        self._server_models = settings.extraction_model or "", settings.synthesis_model or ""

    async def reach(self, caller: Caller, org_id: object, project_id: object, user_id: object = None) -> Reach:
        """All that the key may touch, narrowed by the ids that a request names."""
        org, project = optional_scope_id("org_id", org_id), optional_scope_id("project_id", project_id)
        named = project or caller.project_id
        if named and named.startswith(projects.ID_PREFIX):
            implied = await self._cache.ask(caller, projects.implied_org, named)
            # Some clients send the default org, which ping gave them, with a project of the caller's choice.
            if implied and org not in (None, implied, DEFAULT_ORG):
                caller.reach(org, project, None)
                raise InvalidRequest(projects.OF_ANOTHER_ORG)
            org = implied or org
        return caller.reach(org, project, optional_scope_id("user_id", user_id))

    async def users_bank(
        self, caller: Caller, org_id: object, project_id: object, user_id: object, field: str = "user_id"
    ) -> Reach:
        """One bank, whose user the request or the key must name."""
        reach = await self.reach(caller, org_id, project_id, user_id)
        if reach.user_id is None:
            raise InvalidRequest(f"`{field}` is required.")
        return reach.in_one_project()

    async def quota_of(self, caller: Caller) -> int | None:
        return await self._cache.ask(caller, quota_of)

    async def policy_of(self, caller: Caller, scope: Scope) -> Policy:
        return await self._cache.ask(caller, policy_of, scope.org_id, scope.project_id, *self._server_models)
