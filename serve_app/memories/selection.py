"""Turns what a request asks for into the memories that it may have."""

from msgspec import Struct
from msgspec.structs import replace

from serve_app.filters.analysis import required_tags, simplified, tests_in, without_users_facts
from serve_app.filters.grammar import ALWAYS, NEVER, Equals, Filter, View
from serve_app.messages.banks import FindBanks
from serve_app.records.callers import Caller
from serve_app.records.memory import NO_USER, Reach


class Selection(Struct, frozen=True):
    reach: Reach
    view: View = View()
    user_ids: list[str] | None = None
    """Where the filter names several users, the only ones whose banks are asked."""

    def banks(self, with_empty: bool = False) -> FindBanks:
        condition = self.view.condition
        return FindBanks(self.reach, self.user_ids, required_tags(condition) if condition else None, with_empty)


def select(caller: Caller, reach: Reach, view: View, *, as_mem0_does: bool = False) -> Selection:
    """`reach` has been checked against the key's ties. The view's filter can only narrow it."""
    condition = view.condition
    if condition is None:
        return Selection(reach, view)
    on_users = [test for test, wanted in tests_in(condition) if wanted and test.field == "user_id"]
    named = list(dict.fromkeys(user for test in on_users if isinstance(test, Equals) for user in test.values))
    for user_id in named:
        caller.reach(None, None, user_id)

    user_ids = None
    if reach.user_id is None and named:
        # Whatever else it allows, a request for named users never matches another user's record.
        user_ids = named if simplified(condition, NO_USER) == NEVER else [*named, NO_USER]
        if len(user_ids) == 1:
            reach, user_ids = replace(reach, user_id=user_ids[0]), None
    elif reach.user_id is None and as_mem0_does and not on_users:
        condition = without_users_facts(condition)
    return Selection(reach, replace(view, condition=_unless_always(simplified(condition, reach.user_id))), user_ids)


def _unless_always(condition: Filter) -> Filter | None:
    return None if condition == ALWAYS else condition
