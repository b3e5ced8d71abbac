import logging
from uuid import UUID

import httpx
import pytest
from websockets.asyncio.client import connect

from serve_app.http.request_ids import screening
from serve_app.kit.faults import logger
from serve_app.kit.logs import LINES_PER_SECOND, Throttle, name_origin
from serve_app.search.pool import Pool
from serve_app.shard.participant import Participant
from tests.support.chats import request
from tests.support.cluster import Api, Cluster
from tests.support.providers import Providers

HARMFUL_IDS = [b"", b"x" * 129, b'a"b', b"a b", b"\xff", b"\x1b[2J", b"%s"]


@pytest.fixture
def lines(monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture) -> pytest.LogCaptureFixture:
    """Those that name a request, whatever other tests have just logged."""
    monkeypatch.setattr(logger, "filters", [name_origin, lambda line: hasattr(line, "request_id")])
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    return caplog


async def test_every_answer_has_one_id_which_is_the_callers_if_that_is_harmless(
    providers: Providers, cluster: Cluster, api: Api
) -> None:
    own, visitor = {"X-Request-ID": "trace_1-a.b"}, api.with_key("none").http
    answers = [
        await api.http.post("/v1/blink/query", json={"query": "x", "user_id": "u"}, headers=own),
        await api.http.post("/v1/chat", json=request("ollama", stream=True), headers=own),
        await api.http.get("/nothing", headers=own),
        await visitor.get("/api/v1/keys", headers=own),
        await visitor.options("/api/v1/keys", headers=own),
        await visitor.get("/health/live", headers=own | {"Origin": "https://app.invalid"}),
    ]
    url = (await cluster.serve(api)).replace("http", "ws")
    async with connect(f"{url}/api/ws?token={api.key}", additional_headers=own, proxy=None) as socket:
        assert socket.response.headers["x-request-id"] == "trace_1-a.b"
    made = [await visitor.get("/health/live", headers={"X-Request-ID": given}) for given in HARMFUL_IDS]

    assert [answer.status_code for answer in answers] == [200, 200, 404, 401, 204, 200]
    assert {answer.headers["x-request-id"] for answer in answers} == {"trace_1-a.b"}
    assert answers[-1].headers["access-control-expose-headers"] == "x-request-id"
    assert len({UUID(answer.headers["x-request-id"]) for answer in made}) == len(made)


async def test_serve_is_shown_no_harmful_id() -> None:
    async def serve(scope: dict, *_: object) -> None:
        shown.append(httpx.Headers(scope["headers"]).get_list("x-request-id"))

    shown, [screen] = [], screening()
    for ids in ([b"fine"], [], [b"one", b"two"], *([harmful] for harmful in HARMFUL_IDS)):
        await screen.cls(serve)({"headers": [(b"x-request-id", each) for each in ids]}, None, None)

    assert shown[0] == ["fine"]
    assert len({UUID(made) for [made] in shown[1:]}) == len(shown) - 1


async def test_a_fault_anywhere_is_logged_with_its_request_and_tenant_and_nothing_that_was_sent(
    api: Api, cluster: Cluster, lines: pytest.LogCaptureFixture, monkeypatch: pytest.MonkeyPatch
) -> None:
    def fail(*arguments: object, **_: object) -> None:
        raise KeyError("zqx", arguments)

    await api.ingest("zqxtext", "zqxuser")
    batch = {"memories": [{"text": "zqxtext", "user_id": cluster.user_on(shard)} for shard in cluster.shards]}
    faults = {
        "shard": (Pool, "search", "POST /v1/blink/query", {"query": "zqxquery", "user_id": "zqxuser"}, "search"),
        "shards": (Participant, "hold", "POST /v1/blink/ingest/batch", batch, "write"),
        "metadata": ("serve_app.desk.client", "Transaction", "GET /api/v1/orgs/organizations/zqxorg", None, "other"),
        "ingress": ("serve_app.memories.service.MemoryService", "locate", "DELETE /v1/memories/zqxid", None, "forget"),
    }
    for place, (owner, name, route, body, kind) in faults.items():
        lines.clear()
        method, path = route.split()
        with monkeypatch.context() as broken:
            broken.setattr(*([f"{owner}.{name}"] if isinstance(owner, str) else [owner, name]), fail)
            query = {} if method == "DELETE" else {"zqxname": "zqxvalue"}
            response = await api.http.request(method, path, json=body, params=query, headers={"X-Request-ID": place})

        assert (response.status_code, response.json()["detail"].count(f"Request id: {place}")) == (500, 1), place
        fault, summary = lines.records
        assert fault.getMessage().startswith("Unexpected KeyError")
        assert (summary.kind, summary.status, summary.duration_ms > 0) == (kind, 500, True)
        assert {(line.request_id, line.tenant) for line in lines.records} == {(place, "acme")}
        logged = repr([vars(line) for line in lines.records]).replace('KeyError("zqx", arguments)', "")
        assert "zqx" not in logged + response.text
        assert api.key not in logged


async def test_only_a_slow_request_is_logged(api: Api, cluster: Cluster, lines: pytest.LogCaptureFixture) -> None:
    patient, hasty = await cluster.api("acme", slow_request_s=600), await cluster.api("globex", slow_request_s=1e-9)
    await patient.query("tea")
    response = await hasty.post("query", query="tea", user_id="ana")

    [line] = lines.records
    assert line.getMessage().startswith("Slow request: search, 200, ")
    assert (line.request_id, line.tenant) == (response.headers["x-request-id"], "globex")


def test_a_flood_of_one_line_is_cut_and_counted_and_hides_no_other() -> None:
    def line(number: int) -> logging.LogRecord:
        return logging.makeLogRecord({"pathname": "gate.py", "lineno": number})

    now = [0.0]
    throttle = Throttle(lambda: now[0])
    assert sum(throttle(line(1)) for _ in range(1000)) == LINES_PER_SECOND
    assert throttle(line(2))
    now[0] += 1
    assert throttle(next_line := line(1))
    assert next_line.skipped == 1000 - LINES_PER_SECOND
    assert [type(logger.filters[0]), *logger.filters[1:]] == [Throttle, name_origin]
