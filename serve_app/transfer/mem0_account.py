"""Pages through the memories of a Mem0 project."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from serve_app.errors import InvalidRequest, SetupError
from serve_app.records.memory import ENTITY_FIELDS
from serve_app.transfer.remote import Remote
from serve_app.transfer.sources import SourceRow

PAGE_SIZE = 200


class Mem0Account:
    def __init__(self, remote: Remote, since: str | None) -> None:
        self._remote = remote
        conditions: list[object] = [{"OR": [{field: "*"} for field in ENTITY_FIELDS]}]
        if since:
            conditions.append({"OR": [{field: {"gte": since}} for field in ("created_at", "updated_at")]})
        self._body = {"filters": {"AND": conditions}, "show_expired": True, "include_merged": True}
        self._first = self._page(f"page=1&page_size={PAGE_SIZE}")
        self.count: int = self._first["count"]

    def rows(self) -> Iterator[SourceRow]:
        page = self._first
        while True:
            for memory in page["results"]:
                yield SourceRow(f"memory {memory.get('id')}", memory)
            if not (page["results"] and page.get("next")):
                return
            # Only the link's query is followed, so that the key goes to no other host.
            page = self._page(urlsplit(page["next"]).query)

    def _page(self, query: str) -> dict[str, Any]:
        try:
            page = self._remote.post(f"/v3/memories/?{query}", self._body)
        except InvalidRequest as error:
            raise SetupError(f"Mem0 refused to list its memories: {error.detail}") from None
        if not isinstance(page, dict) or not {"count", "results"} <= page.keys():
            raise SetupError("Mem0's answer is not a page of memories.")
        return page
