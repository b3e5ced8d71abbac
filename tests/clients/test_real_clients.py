"""Mem0's own clients, from `scripts/setup-clients`, against a `retentive up` with two of each replica."""

import json
import os
import secrets
import shutil
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest
from standardwebhooks import Webhook

from loadtests.server import LocalServer
from serve_app.routes.governance import ORGS
from tests.support.waiting import wait_until

HERE = Path(__file__).parent
CLIENTS = HERE.parents[1] / ".venv-clients"


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[LocalServer]:
    settings = {"SHARDS": "2", "INGRESS_REPLICAS": "2", "WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1/32"}
    server = LocalServer(
        tmp_path_factory.mktemp("up"), **{f"RETENTIVE_{name}": value for name, value in settings.items()}
    )
    try:
        server.start()
        yield server
    finally:
        server.remove()


class Tenant:
    def __init__(self, server: LocalServer, home: Path) -> None:
        self.url, self.key, self._home = server.url, server.new_key(secrets.token_hex(4)), home
        self.http = httpx.Client(base_url=server.url, headers={"Authorization": f"Bearer {self.key}"}, timeout=60)

    def post(self, path: str, **body: object) -> dict:
        return self.http.post(path, json=body).raise_for_status().json()

    def drive(self, program: list[object], release: str, **environment: str) -> str:
        project = self.post(f"{ORGS}/{self.post(ORGS, name='org')['id']}/projects", name="project")
        project_key = self.post("/api/v1/keys", role="ADMIN", project_id=project["id"])["key"]
        return self.run([*program, self.url, self.key, project_key, release], **environment)

    def run(self, command: list[object], **environment: str) -> str:
        quiet = {"MEM0_TELEMETRY": "false", "HOME": str(self._home), "PATH": os.environ["PATH"], "COLUMNS": "200"}
        result = subprocess.run(
            list(map(str, command)), env=quiet | environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@pytest.fixture
def tenant(server: LocalServer, tmp_path: Path) -> Tenant:
    return Tenant(server, tmp_path)


@pytest.mark.parametrize(
    ("version", "mode"), [("2.2.1", "sync"), ("2.2.1", "async"), ("1.0.11", "sync"), ("0.1.118", "sync")]
)
def test_the_python_client(tenant: Tenant, version: str, mode: str) -> None:
    program = [CLIENTS / "bin/python", HERE / "drive_python.py"]

    assert tenant.drive(program, mode, PYTHONPATH=str(CLIENTS / f"mem0ai-{version}")) == f"drove {version}\n"


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
@pytest.mark.parametrize("release", ["3", "2", "vercel"])
def test_the_javascript_client(tenant: Tenant, release: str) -> None:
    output = tenant.drive(["node", HERE / "drive_javascript.cjs"], release, NODE_PATH=str(CLIENTS / "node_modules"))

    assert output.endswith(f"drove {release}\n")


def test_the_readme_example_runs(tenant: Tenant) -> None:
    example = (HERE.parents[1] / "README.md").read_text().split("```python\n")[1].split("```")[0]
    command = [CLIENTS / "bin/python", "-c", example.replace("http://127.0.0.1:8420", tenant.url)]

    assert tenant.run(command, MEM0_API_KEY=tenant.key) == "I am allergic to peanuts\n"


def test_the_mem0_cli(tenant: Tenant) -> None:
    def mem0(*arguments: str) -> object:
        command = [CLIENTS / "bin/mem0", "--json", *arguments]
        return json.loads(tenant.run(command, MEM0_BASE_URL=tenant.url, MEM0_API_KEY=tenant.key))["data"]

    assert mem0("status")["connected"]
    [added] = mem0("add", "I am allergic to peanuts", "--user-id", "ana")
    mem0("add", "I like jazz", "--user-id", "bob", "--no-infer", "--expires", "2999-01-01")
    assert [found["id"] for found in mem0("search", "What are my allergies?", "--user-id", "ana")] == [added["id"]]
    assert mem0("update", added["id"], "I am allergic to cashews")["memory"] == mem0("get", added["id"])["memory"]
    assert [each["memory"] for each in mem0("list", "--user-id", "ana", "--after", "2020-01-01")] == [
        "I am allergic to cashews"
    ]
    assert [each["name"] for each in mem0("entity", "list", "users")] == ["ana", "bob"]
    [latest, *_] = mem0("event", "list")
    assert mem0("event", "status", latest["id"])["results"][0]["memory"] == "I am allergic to cashews"
    mem0("delete", added["id"], "--force")
    mem0("delete", "--all", "--user-id", "ana", "--force")
    mem0("entity", "delete", "--user-id", "bob", "--force")
    assert tenant.http.get("/v1/entities/").json()["count"] == 0


def test_a_revoked_key_and_new_categories_reach_every_replica_at_once(tenant: Tenant) -> None:
    def on_a_new_connection(key: str, text: str) -> httpx.Response:
        body, headers = {"text": text, "user_id": "ana"}, {"Authorization": f"Token {key}"}
        return httpx.post(f"{tenant.url}/v1/memories/", json=body, headers=headers, timeout=60)

    key = tenant.post("/api/v1/keys")
    assert {on_a_new_connection(key["key"], "x").status_code for _ in range(8)} == {200}
    tenant.http.patch(f"{ORGS}/default_org/projects/default_project/", json={"custom_categories": ["pets"]})
    added = [on_a_new_connection(key["key"], f"I have {n} pets").json()["results"][0] for n in range(8)]
    tenant.http.delete(f"/api/v1/keys/{key['id']}/")

    assert [memory["categories"] for memory in added] == [["pets"]] * 8
    assert {on_a_new_connection(key["key"], "x").status_code for _ in range(8)} == {401}


def test_a_webhook_outlives_the_killing_of_metadata(tenant: Tenant, server: LocalServer) -> None:
    arrived = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            arrived.append(
                Webhook(hook["secret"]).verify(self.rfile.read(int(self.headers["Content-Length"])), self.headers)
            )
            self.send_response(200)
            self.end_headers()

    # Bound, but refusing connections until it is activated.
    with HTTPServer(("127.0.0.1", 0), Receiver, bind_and_activate=False) as receiver:
        receiver.server_bind()
        hook = tenant.post(
            "/api/v1/webhooks/projects/default_project/", name="n", url=f"http://127.0.0.1:{receiver.server_port}"
        )
        tenant.post("/v1/memories/", text="tea", user_id="ana")
        server.replicas("Metadata")[0].kill()
        receiver.server_activate()
        threading.Thread(target=receiver.handle_request, daemon=True).start()
        wait_until(lambda: arrived)

    assert arrived[0]["event_details"]["data"] == {"memory": "tea"}
