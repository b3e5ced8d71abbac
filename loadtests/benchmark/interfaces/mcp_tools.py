"""Retentive's MCP tools, over streamable HTTP."""

import json

from loadtests.benchmark.rows import PAGE_SIZE, TOP_K, Narrowing, Row, found_in, ids_in
from retentive_client.remote_tools import RemoteTools
from retentive_client.transport import Transport


class McpTools:
    def use(self, url: str, key: str, user_id: str) -> None:
        self._tools, self._user_id = RemoteTools(Transport(url, key, timeout_s=600, patience_s=0)), user_id

    def query(self, text: str, narrowing: Narrowing) -> dict:
        return self._search(text, {"user_id": self._user_id} | narrowing.as_filter())

    def across(self, text: str) -> dict:
        return self._search(text, {"user_id": "*"})

    def page(self, narrowing: Narrowing) -> dict:
        return found_in(self._call("get_memories", page_size=PAGE_SIZE, filters=narrowing.as_filter())["results"])

    def add(self, row: Row) -> dict:
        return ids_in(self._call("add_memory", text=row.text, metadata=row.metadata)["results"])

    def batch(self, rows: list[Row]) -> dict:
        messages = [{"role": "user", "content": row.text} for row in rows]
        return ids_in(self._call("add_memory", messages=messages)["results"])

    def update(self, memory_id: str, row: Row) -> dict:
        self._call("update_memory", memory_id=memory_id, text=row.text)
        return {"ids": [memory_id]}

    def delete(self, memory_id: str) -> None:
        self._call("delete_memory", memory_id=memory_id)

    def erase(self) -> None:
        self._call("delete_entities")

    def localise(self, report: str) -> None:
        self._call("find_bug_candidates", bug_description=report)

    def _search(self, text: str, filters: dict) -> dict:
        answer = self._tools.call("search_memories", {"query": text, "limit": TOP_K, "filters": filters}, None)
        return found_in(json.loads(answer)["results"])

    def _call(self, tool: str, **arguments: object) -> dict:
        return json.loads(self._tools.call(tool, {"user_id": self._user_id} | arguments, None))
