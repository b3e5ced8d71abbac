"""From Mem0's ways of naming memories to the memory service's."""

from serve_app.errors import InvalidRequest
from serve_app.filters.grammar import AllOf, Filter
from serve_app.filters.parser import parse_filter
from serve_app.http.call import Call
from serve_app.http.values import filter_object, filters_of
from serve_app.mem0.options import Filtered, Scoped
from serve_app.records.changes import Taxonomy
from serve_app.records.memory import Reach
from serve_app.services import Services
from serve_app.settings import Settings


async def named_reach(call: Call, options: Scoped, services: Services) -> Reach:
    """All that the key may touch, narrowed by the org, project and user that the request names."""
    for place in ("org", "project"):
        if getattr(options, f"{place}_name") and getattr(options, f"{place}_id") is None:
            raise InvalidRequest(f"`{place}_name` is not supported; give `{place}_id`.")
    user_id = options.entity_ids(wildcards=True).get("user_id")
    return await services.projects.reach(
        call.caller, options.org_id, options.project_id, None if user_id == "*" else user_id
    )


async def project_reach(call: Call, options: Scoped, services: Services) -> Reach:
    return (await named_reach(call, options, services)).in_one_project()


async def account_reach(call: Call, options: Scoped, services: Services) -> Reach:
    """Mem0's clients take their project to be all that there is, so `reset()` must not see another."""
    reach = await named_reach(call, options, services)
    return reach.in_one_project() if call.from_mem0_client else reach


def condition_of(options: Filtered, settings: Settings, *more: Filter) -> Filter | None:
    """The ids at the top level, `filters` and `metadata`, all of which must hold."""
    conditions = [*more, *filters_of(options.filters, settings)]
    if ids := options.entity_ids(wildcards=True):
        conditions.append(parse_filter(ids, settings))
    if metadata := filter_object("metadata", options.metadata, settings):
        conditions.append(parse_filter({"metadata": metadata}, settings))
    return AllOf(conditions) if conditions else None


def default_categories(call: Call) -> Taxonomy | None:
    """For a project that has none of its own."""
    return "standard" if call.from_mem0_client else None
