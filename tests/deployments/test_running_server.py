"""One `retentive up` with two ingress replicas and two shards, taken through its life in order."""

import http.client
import ipaddress
import json
import os
import re
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import grpc
import httpx
import psutil
import psycopg
import pytest
from websockets import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from loadtests.checking.load import Load
from loadtests.client import Client, HttpError
from loadtests.server import LocalServer
from serve_app.cli.processes import processes_of
from serve_app.storage.embedded import EmbeddedPostgres
from tests.support.chats import request
from tests.support.metrics import TOKEN, Scrape
from tests.support.providers import Break, Providers, Refuse, providers_in_a_thread
from tests.support.waiting import wait_until

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def providers() -> Iterator[Providers]:
    with providers_in_a_thread() as providers:
        yield providers


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory, providers: Providers) -> Iterator[LocalServer]:
    replicas = {"RETENTIVE_SHARDS": "2", "RETENTIVE_INGRESS_REPLICAS": "2", "RETENTIVE_METRICS_TOKEN": TOKEN}
    server = LocalServer(tmp_path_factory.mktemp("up"), **replicas, **providers.variables)
    try:
        server.start()
        yield server
    finally:
        server.remove()


@pytest.fixture(scope="module")
def key(server: LocalServer) -> str:
    return server.new_key("acme")


@pytest.fixture
def client(server: LocalServer, key: str) -> Client:
    return Client(server.url, key)


def status_of(call, **arguments: object) -> int:
    try:
        call(**arguments)
    except HttpError as error:
        return error.status
    return 200


def count_listeners(server: LocalServer) -> int:
    """An ingress replica listens to Postgres from its first socket on."""
    with psycopg.connect(EmbeddedPostgres(server.data_dir).conninfo()) as connection:
        return connection.execute("SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN %'").fetchone()[0]


def test_up_makes_a_private_root_key_and_ends_with_a_curl_line_that_works(server: LocalServer) -> None:
    answer = subprocess.run(server.output().splitlines()[-1], shell=True, capture_output=True, check=True)

    assert json.loads(answer.stdout)["status"] == "indexed"
    assert "Back it up" in server.output()
    assert stat.S_IMODE((server.data_dir / "root.key").stat().st_mode) == 0o600


def test_every_deployment_runs_and_none_has_loaded_what_it_does_not_need(server: LocalServer) -> None:
    replicas = {name: server.replicas(name) for name in ("Ingress", "IndexShard", "Encoder", "Metadata")}

    assert {name: len(found) for name, found in replicas.items()} == {
        "Ingress": 2,
        "IndexShard": 2,
        "Encoder": 1,
        "Metadata": 1,
    }
    on_cpu = ["IndexShard", "Encoder"] if "on the CPU" in server.output() else []
    for name in ("Ingress", "Metadata", *on_cpu):
        assert not any("libtorch" in mapping.path for mapping in replicas[name][0].memory_maps())
    with_numba = [each for each in server.processes() if any("llvmlite" in part.path for part in each.memory_maps())]
    assert set(with_numba) == set(replicas["IndexShard"])


def test_only_rays_token_guarded_ports_listen_beyond_loopback_and_nothing_calls_out(server: LocalServer) -> None:
    def is_local(address) -> bool:
        return ipaddress.ip_address(address.ip.removeprefix("::ffff:")).is_loopback

    sockets = [(process.cmdline()[0], found) for process in server.processes() for found in process.net_connections()]
    assert [(title, found) for title, found in sockets if found.raddr and not is_local(found.raddr)] == []

    exposed = [(title, found.laddr.port) for title, found in sockets if not found.raddr and not is_local(found.laddr)]
    assert sorted(title.split(":")[2].split(".")[0] for title, _ in exposed) == [
        "HAProxyManager",
        *["ServeReplica"] * 6,
    ]
    for title, port in exposed:
        if "HAProxy" in title:
            assert httpx.get(f"http://127.0.0.1:{port}/metrics").status_code in (401, 403)
            continue
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel, pytest.raises(grpc.RpcError) as refusal:
            channel.unary_unary("/ray.serve.ASGIService/HandleRequest")(b"", timeout=10)
        assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_tenants_and_users_stay_apart_under_concurrent_load(server: LocalServer, key: str) -> None:
    keys = {"acme": key, "globex": server.new_key("globex")}

    def live(tenant: str, user: str) -> None:
        client, mine = Client(server.url, keys[tenant]), set()
        for step in range(25):
            mine.add(text := f"{tenant} {user} {step}")
            client.ingest(text=text, user_id=user)
            assert {result["text"] for result in client.query(query="step", user_id=user, top_k=100)["results"]} == mine
        assert client.forget(user_id=user)["deleted_count"] == 25

    with ThreadPoolExecutor(8) as pool:
        for life in [pool.submit(live, tenant, f"user{n}") for tenant in keys for n in range(4)]:
            life.result()


def test_the_first_chat_starts_an_adapter_and_a_disconnect_reaches_the_provider(
    server: LocalServer, client: Client, key: str, providers: Providers
) -> None:
    assert server.replicas("Adapters") == []
    assert client.call("POST", "/v1/chat", request(memory={"user_id": "chatty"}))["message"]["content"] == "Hello."

    for stream in (False, True) * 5:
        providers.will(Break("hang"))
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("POST", "/v1/chat", json.dumps(request(stream=stream)), {"Authorization": f"Bearer {key}"})
        wait_until(lambda: providers.hanging, 20)
        connection.close()
        wait_until(lambda: not providers.hanging, 20)

    server.replicas("Adapters")[0].kill()
    wait_until(lambda: status_of(lambda: client.call("POST", "/v1/chat", request())) == 200)


def test_the_readme_examples_run(server: LocalServer, providers: Providers, tmp_path: Path) -> None:
    """In one shell, as a reader would. tests/clients runs the Python block, which needs Mem0's client."""
    section = (REPOSITORY / "README.md").read_text().split("## Use it")[1].split("\n## ")[0]
    blocks = re.findall(r"```(\w*)\n(.*?)```", section, re.DOTALL)
    script = "".join(code for language, code in blocks if language == "sh").replace("http://127.0.0.1:8420", server.url)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    own = {"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": "", "RETENTIVE_DATA_DIR": str(server.data_dir)}
    options = {"env": os.environ | own | {"BLINK_API_URL": server.url}, "cwd": tmp_path, "stdin": subprocess.DEVNULL}
    done = subprocess.run(["bash", "-ec", script], text=True, capture_output=True, **options)
    assert (done.returncode, done.stderr) == (0, "")
    answers = done.stdout.partition("Saved the key")[0]
    stored, found, forgotten, chat = map(json.loads, answers.replace("}{", "}\n{").splitlines())

    assert [language for language, _ in blocks if language != "sh"] == ["python"]
    assert found["results"][0]["id"] == stored["id"]
    assert forgotten["deleted_count"] == 1
    assert (chat["choices"][0]["message"]["content"], providers.seen[-1].body["model"]) == ("Hello.", "llama3.2")
    assert "retentive" in json.loads((tmp_path / ".claude.json").read_text())["mcpServers"]


def test_sockets_at_both_replicas_follow_a_block_and_close_with_their_token(server: LocalServer) -> None:
    old, url = server.cli("server", "token").strip(), server.url.replace("http", "ws") + "/api/ws?token="
    client = Client(server.url, old)
    client.call("POST", "/api/blocks", {"name": "helper", "adapter": {"provider": "ollama", "model": "m"}})
    with pytest.raises(InvalidStatus, match="401"):
        connect(url + "zqxtextmarker", proxy=None)
    with ExitStack() as stack:
        # HAProxy gives each to the replica with the fewest connections.
        sockets = [stack.enter_context(connect(url + old, proxy=None)) for _ in range(4)]
        for socket in sockets:
            socket.send(json.dumps({"type": "subscribe", "block": "helper"}))
            assert json.loads(socket.recv(30))["type"] == "refresh"
        client.call("POST", "/api/blocks/helper/chat", {"message": "zqxtextmarker"})
        for socket in sockets:
            text = ""
            while text != "Hello.":
                text += json.loads(socket.recv(60)).get("chunk", "")
        assert count_listeners(server) == 2

        new = server.cli("server", "token", "--new-token").strip()
        for socket in sockets:
            with pytest.raises(ConnectionClosedError, match="1008"):
                list(socket)
    assert not any(old.encode() in log.read_bytes() for log in server.run_dir.rglob("*.*") if log.is_file())
    for token, status in [(old, 401), (new, 200)] * 4:
        assert status_of(Client(server.url, token).query, query="x", user_id="ana") == status


def test_an_oversized_body_is_refused_through_the_proxy(server: LocalServer, key: str) -> None:
    command = ["curl", "-sS", "-w", "%{http_code}", "-H", f"Authorization: Bearer {key}", "--data-binary", "@-"]
    answer = subprocess.run(
        [*command, f"{server.url}/v1/blink/ingest"], input=b" " * 2**26 + b"{}", capture_output=True
    )

    assert answer.stdout == b'{"detail":"The request body is larger than 67,108,864 bytes."}413'


def test_a_batch_over_both_shards_may_pass_the_size_at_which_grpc_would_stop(server: LocalServer) -> None:
    client, metadata = server.client("wide"), {"padding": "x" * 60_000}

    client.ingest_batch([{"text": "tea", "user_id": user, "metadata": metadata} for user in range(100)])

    assert client.query(query="tea", user_id=99)["results"][0]["metadata"] == metadata


def test_each_scrape_has_every_replica_and_a_failure_is_logged_under_its_one_id(server: LocalServer) -> None:
    watched = server.client("watched")
    for count in range(1, 5):
        watched.query(query="tea", user_id="ana")
        page = Scrape(httpx.get(f"{server.url}/metrics", headers={"Authorization": f"Bearer {TOKEN}"}).text)
        assert (page.values("replicas"), page.total("requests_total", tenant="watched")) == ([2, 2, 1], count)

    # It has no key for the provider.
    headers = {"Authorization": f"Bearer {server.new_key('watched')}", "X-Request-ID": "not harmless"}
    failed = httpx.post(f"{server.url}/v1/chat", json=request("openai"), headers=headers)
    [request_id] = failed.headers.get_list("x-request-id")
    logs = server.run_dir.glob("ray/session_latest/logs/serve/replica_*.log")
    lines = [json.loads(line) for log in logs for line in log.read_text().splitlines()]
    [line] = [line for line in lines if line.get("request_id") == request_id]
    assert (len(request_id), line["tenant"], line["status"]) == (32, "watched", failed.status_code)


def test_the_operator_lists_limits_and_revokes_keys(server: LocalServer) -> None:
    key = server.new_key("initech")
    query = Client(server.url, key).query
    [row] = [line.split() for line in server.cli("key", "list", "--tenant", "initech").splitlines()[1:]]
    assert (row[1], row[2], row[5]) == ("initech", key[:10] + "...", "active")

    server.cli("tenant", "limit", "initech", "--per-second", "0.01")
    assert [status_of(query, query="x", user_id="u") for _ in range(8)].count(429) >= 6
    server.cli("key", "revoke", row[0])
    assert {status_of(query, query="x", user_id="u") for _ in range(8)} == {401}
    assert "revoked" in server.cli("key", "list", "--tenant", "initech")


def test_the_operator_sees_how_far_encoding_has_come(server: LocalServer) -> None:
    done, _, total, *_ = server.cli("server", "reencoding").split()

    assert done == total != "0"


def test_a_second_up_on_the_same_folder_or_port_is_refused(server: LocalServer, unstarted_server: LocalServer) -> None:
    for data_dir, fault in ((server.data_dir, "Another `retentive up`"), (unstarted_server.data_dir, "Cannot listen")):
        command = [sys.executable, "-m", "serve_app", "up", "--data-dir", data_dir, "--port", str(server.port)]
        refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (refused.returncode, fault in refused.stderr) == (1, True)
    assert httpx.get(f"{server.url}/health").json() == {"status": "ok"}


def test_the_locust_workload_runs_without_failures(server: LocalServer, key: str) -> None:
    options = ["--headless", "--only-summary", "-u", "3", "-r", "3", "-t", "3s", "-H", server.url]
    command = [sys.executable, "-m", "locust", "-f", "loadtests/locustfile.py", *options]
    run = subprocess.run(
        command, env={"RETENTIVE_API_KEY": key}, cwd=REPOSITORY, capture_output=True, text=True, timeout=120
    )

    assert run.returncode == 0, run.stderr
    assert "query, filtered" in run.stderr


@pytest.mark.parametrize("victim", ["Metadata", "Encoder", "postgres"])
def test_the_other_parts_come_back_after_being_killed(server: LocalServer, client: Client, victim: str) -> None:
    client.ingest(text="before", user_id=victim)
    postmaster = int((server.data_dir / "postgres/data/postmaster.pid").read_text().split()[0])
    (psutil.Process(postmaster) if victim == "postgres" else server.replicas(victim)[0]).kill()
    time.sleep(1.2)

    def stored() -> bool:
        status = status_of(client.ingest, text="A long text for the encoders. " * 80, user_id=victim)
        assert status in (200, 503)
        return status == 200

    wait_until(stored)
    wait_until(lambda: status_of(client.query, query="before", user_id=victim) == 200)
    assert len(client.query(query="before", user_id=victim)["results"]) == 2


def test_no_content_or_key_reaches_the_disk_in_the_clear(
    server: LocalServer, client: Client, key: str, providers: Providers
) -> None:
    text, value, name, asked = markers = ["zqxtextmarker", "zqxvaluemarker", "zqxnamemarker", "zqxquerymarker"]
    memory = {"text": f"The {text} is here", "user_id": "zqxreadableid", "metadata": {name: value}}
    client.ingest(**memory)
    client.forget(memory_id=client.ingest(**memory | {"text": f"{text} at length. " * 1000})["id"])
    client.ingest_batch([memory | {"text": f"{text} {n}", "user_id": n % 9} for n in range(200)])
    assert client.query(query=asked, user_id=memory["user_id"], filters={name: value}, mode="synthesize")["results"]
    assert status_of(client.ingest, **memory | {"kind": text, "timestamp": value}) == 400
    client.call("PUT", "/api/auth/openai", {"apiKey": value})
    providers.will(text, Refuse(400, text))
    chat = request("openai", text, memory={"user_id": "chatty"})
    assert [status_of(lambda: client.call("POST", "/v1/chat", chat)) for _ in range(2)] == [200, 502]
    secrets = [key, server.cli("server", "token").strip(), (server.data_dir / "root.key").read_text().strip()]

    # A clean stop flushes every buffer and log.
    assert server.stop() == 0
    files = [path for folder in (server.folder, server.run_dir) for path in folder.rglob("*") if path.is_file()]
    needles = [needle.encode() for needle in (*markers, *secrets, memory["user_id"])]
    found = {
        (needle.decode(), path.name)
        for path in files
        for content in [path.read_bytes()]
        for needle in needles
        if needle in content
    }

    assert any(path.name.startswith("replica_") for path in files)
    assert any(needle == memory["user_id"] for needle, _ in found), "the scan must be able to see stored rows"
    assert {pair for pair in found if pair[0] != memory["user_id"]} == {(secrets[2], "root.key")}
    assert server.processes() == []


def test_after_kill_9_of_everything_each_acknowledged_write_holds(server: LocalServer, key: str) -> None:
    if server.process.poll() is not None:
        server.start()
    load = Load({"acme": key}, [server.url], seed=2)
    with load.running():
        load.await_progress(100)
        server.kill()
        load.hurry.clear()
        server.start()
        load.await_progress(10)
    load.audit()

    assert load.tally.counts()["broken"]
    assert load.journal.findings == []


def test_killing_only_the_launcher_leaves_nothing_behind(server: LocalServer) -> None:
    assert processes_of(server.run_dir)
    server.process.kill()

    wait_until(lambda: server.processes() == [])
