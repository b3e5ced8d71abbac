"""Keeps one repository's index in step with a clone's commits, as a client would."""

import time
from urllib.parse import urlencode

from loadtests.client import Client
from serve_app.code.service import MAX_FILES
from serve_app.outlining.outline import hash_of


class CodeIndex:
    def __init__(self, client: Client, repo: str) -> None:
        self._client = client
        self._scope = {"user_id": "benchmark", "repo": repo}

    def call(self, route: str, **body: object) -> dict:
        return self._client.call("POST", f"/v1/code/{route}", self._scope | body)

    def listing(self) -> dict:
        return self._client.call("GET", f"/v1/code/index?{urlencode(self._scope)}")

    def refresh(self, texts: dict[str, str]) -> None:
        held = self.listing()["files"]
        files = [{"path": path, "content": text} for path, text in texts.items() if held.get(path) != hash_of(text)]
        for start in range(0, len(files), MAX_FILES):
            self.call("index", files=files[start : start + MAX_FILES])
        if removed := list(held.keys() - texts.keys()):
            self.call("index", removed=removed)

    def wait_for_vectors(self) -> None:
        while self.listing()["pending_vectors"]:
            time.sleep(0.5)
