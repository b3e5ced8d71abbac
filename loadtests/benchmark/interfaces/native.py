"""Retentive's HTTP routes, at a plain client. Where the native API has no route, this takes Mem0's."""

import http.client
import json
from urllib.parse import urlsplit

from loadtests.benchmark.rows import PAGE_SIZE, TOP_K, Narrowing, Row, found_in, ids_in
from loadtests.client import Client
from loadtests.code_index import CodeIndex


class Native:
    def use(self, url: str, key: str, user_id: str) -> None:
        self._url, self._key, self._user_id, self._client = url, key, user_id, Client(url, key)

    def query(self, text: str, narrowing: Narrowing) -> dict:
        answer = self._client.query(query=text, user_id=self._user_id, top_k=TOP_K, filters=narrowing.as_filter())
        return answer | found_in(answer["results"])

    wake = query

    def across(self, text: str) -> dict:
        body = {"query": text, "filters": {"user_id": "*"}, "top_k": TOP_K}
        return found_in(self._client.call("POST", "/v2/memories/search/", body)["results"])

    def page(self, narrowing: Narrowing) -> dict:
        body = {"filters": {"user_id": self._user_id} | narrowing.as_filter()}
        return found_in(self._client.call("POST", f"/v3/memories/?page_size={PAGE_SIZE}", body)["results"])

    def add(self, row: Row) -> dict:
        answer = self._client.ingest(**self._body(row))
        return answer | ids_in([answer])

    def batch(self, rows: list[Row]) -> dict:
        answer = self._client.ingest_batch([self._body(row) for row in rows])
        return answer | ids_in(answer["results"])

    def import_rows(self, rows: list[Row]) -> dict:
        memories = [{"memory": row.text, "user_id": self._user_id, "metadata": row.metadata} for row in rows]
        return ids_in(self._client.call("POST", "/v1/memories/import/", {"memories": memories})["results"])

    def update(self, memory_id: str, row: Row) -> dict:
        return ids_in([self._client.call("PUT", f"/v1/memories/{memory_id}/", {"text": row.text})])

    def delete(self, memory_id: str) -> None:
        self._client.forget(memory_id=memory_id, user_id=self._user_id)

    def remove(self, ids: list[str]) -> None:
        for start in range(0, len(ids), 1000):
            memories = [{"memory_id": each} for each in ids[start : start + 1000]]
            self._client.call("DELETE", "/v1/batch/", {"memories": memories})

    def erase(self) -> None:
        self._client.forget(user_id=self._user_id)

    def export(self) -> None:
        export = self._client.call("POST", "/v1/exports/", {"user_id": self._user_id})
        connection = http.client.HTTPConnection(urlsplit(self._url).netloc)
        body, headers = json.dumps({"export_id": export["id"]}), {"Authorization": f"Bearer {self._key}"}
        connection.request("POST", "/v1/exports/get/", body, headers)
        with connection.getresponse() as response:
            if response.status != 200:
                raise RuntimeError(response.read())
            while response.read(2**20):
                pass

    def consolidate(self) -> None:
        self._client.call("POST", f"/v1/memories/consolidate/?user_id={self._user_id}")

    def chat(self, text: str, remembering: bool) -> dict:
        body = {"adapter": "ollama", "model": "mock", "messages": [{"role": "user", "content": text}]}
        memory = {"memory": {"user_id": self._user_id}} if remembering else {}
        answer = self._client.call("POST", "/v1/chat", body | memory)
        return {"ids": answer["memory"]["stored"] if remembering else []}

    def index(self, files: dict[str, str]) -> None:
        self._code().refresh(files)

    def await_vectors(self) -> None:
        self._code().wait_for_vectors()

    def localise(self, report: str) -> None:
        self._code().call("localize", bug_description=report)

    def _code(self) -> CodeIndex:
        return CodeIndex(self._client, "packages")

    def _body(self, row: Row) -> dict:
        return {"text": row.text, "user_id": self._user_id, "metadata": row.metadata}
