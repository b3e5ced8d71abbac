"""The `retentive` and `retentive-mcp` commands. Each call starts Python, as it does at a prompt."""

import json
import os
import subprocess
import sys
from pathlib import Path

from loadtests.benchmark.rows import TOP_K, Narrowing, Row, found_in, ids_in
from loadtests.server import RETENTIVE


class Commands:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def use(self, url: str, key: str, user_id: str) -> None:
        ours = {"RETENTIVE_URL": url, "RETENTIVE_API_KEY": key, "BLINK_API_URL": url, "BLINK_API_KEY": key}
        self._environment, self._user = os.environ | ours, ("--user", user_id)

    def query(self, text: str, narrowing: Narrowing) -> dict:
        return self._search(text, *self._user, "--filters", json.dumps(narrowing.as_filter()))

    def across(self, text: str) -> dict:
        return self._search(text)

    def add(self, row: Row) -> dict:
        output = self._run(*RETENTIVE, "add", row.text, *self._user, "--metadata", json.dumps(row.metadata), "--json")
        return ids_in([json.loads(output)])

    def import_rows(self, rows: list[Row]) -> dict:
        memories = [{"id": f"row-{row.number}", "text": row.text, "metadata": row.metadata} for row in rows]
        (file := self._folder / "import.json").write_text(json.dumps(memories))
        self._run(*RETENTIVE, "import", str(file), *self._user)
        return ids_in(memories)

    def delete(self, memory_id: str) -> None:
        self._run(*RETENTIVE, "forget", memory_id, *self._user)

    def erase(self) -> None:
        self._run(*RETENTIVE, "forget", *self._user, "--yes")

    def export(self) -> None:
        self._run(*RETENTIVE, "export", str(self._folder / "export.jsonl"), *self._user, "--force")

    def index_folder(self, folder: Path) -> dict:
        output = self._run(sys.executable, "-m", "retentive_client", "index", str(folder))
        return dict(line.split(": ", 1) for line in output.splitlines())

    def _search(self, text: str, *options: str) -> dict:
        output = self._run(*RETENTIVE, "search", text, "--top-k", str(TOP_K), "--json", *options)
        return found_in(json.loads(output)["results"])

    def _run(self, *command: str) -> str:
        result = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(result.stdout + result.stderr)
        return result.stdout
