"""For each operation of the API, a request that succeeds: real ids, and the least body that will do."""

import itertools
from typing import Any, NamedTuple

import httpx

from tests.support.blocks import OLLAMA
from tests.support.cluster import ok

ORGS = "/api/v1/orgs/organizations"
FILE = {"path": "shop/cart.py", "content": "def total(prices):\n    return sum(prices)\n"}
TURN = {"role": "user", "content": "I like tea."}
ANA = {"user_id": "ana"}


class Sound(NamedTuple):
    parts: dict[str, str]
    query: dict[str, str]
    body: dict[str, Any] | None


class SoundRequests:
    """Each gets records of its own, so that none depends on what another has deleted. No key is the caller's."""

    def __init__(self, http: httpx.Client, receiver_url: str) -> None:
        self._http, self._receiver_url = http, receiver_url
        self._numbers = itertools.count()

    def of(self, method: str, path: str) -> Sound:
        name, parts = f"n{next(self._numbers)}", {}
        if "{org_id}" in path:
            parts["org_id"] = self._post(ORGS, name=name)["id"]
            parts["project_id"] = self._post(f"{ORGS}/{parts['org_id']}/projects", name=name)["id"]
        if path.endswith("/members"):
            member = {"email": "ana@example.com", "role": "ADMIN"}
            if method != "POST":
                self._post(path.format_map(parts), **member)
            return Sound(parts, {"email": member["email"]} if method == "DELETE" else {}, member)
        if "/webhooks/" in path:
            hook = {"name": name, "url": self._receiver_url}
            parts = {"project_id": name, "webhook_id": self._post(f"/api/v1/webhooks/projects/{name}", **hook)["id"]}
            return Sound(parts, {}, hook)
        if path.startswith(("/api/blocks/", "/api/archive/")):
            self._post("/api/blocks", name=name, adapter=OLLAMA)
            if "/archive/" in path:
                name = ok(self._http.delete(f"/api/blocks/{name}"))["message"].split()[-1].rstrip(".")
            return Sound({"name": name}, {}, {"message": "Hello."} if path.endswith("/chat") else {})
        if "{key_id}" in path:
            return Sound({"key_id": self._post("/api/v1/keys", name=name)["id"]}, {}, None)
        if path.startswith("/v1/code/"):
            repo = ANA | {"repo": "shop"}
            self._post("/v1/code/index", **repo, files=[FILE])
            asked = {"files": [FILE], "query": "total", "bug_description": "The total is wrong."}
            return Sound({}, repo, repo | asked)
        if path.startswith(("/api/", "/v1/chat", "/v1/adapters", "/v1/models")):
            parts |= {"provider": "openai", "model": "openai/gpt-4o"}
            chat = {"adapter": "ollama", "model": "ollama/m", "messages": [TURN], "memory": ANA}
            return Sound(parts, {}, {"name": name, "apiKey": "sk-1"} | (chat if "/chat" in path else {}))
        return self._on_memories(path, name)

    def _on_memories(self, path: str, name: str) -> Sound:
        added = self._post("/v3/memories/add", text=f"I like tea {name}.", agent_id="bot", **ANA)
        target = {"memory_id": added["results"][0]["id"]}
        parts = target | {"event_id": added["event_id"], "type": "agent", "name": "bot"}
        item = ANA | target | {"text": "I like coffee.", "memory": "I like milk."}
        body = item | {"query": "tea", "memories": [item], "memory_ids": [target["memory_id"]], "feedback": "POSITIVE"}
        if path == "/v1/exports/get":
            body["export_id"] = self._post("/v1/exports", **ANA)["id"]
        return Sound(parts, ANA, body)

    def _post(self, path: str, **body: object) -> Any:
        return ok(self._http.post(path, json=body))
