import json

import pytest

from tests.support.cluster import Api, Cluster, ok


def nested(levels: int, opening: str = '{"a":', closing: str = "}") -> str:
    return opening * levels + "1" + closing * levels


def ingest(fields: str) -> tuple[str, str]:
    return "ingest", '{"text":"x","user_id":"u",' + fields + "}"


def query(fields: str) -> tuple[str, str]:
    return "query", '{"query":"x","user_id":"u",' + fields + "}"


REFUSED = [
    ("ingest", "", 400, "JSON"),
    ("ingest", '{"text":', 400, "JSON"),
    ("ingest", b'{"text":"\xff","user_id":"u"}', 400, "UTF-8"),
    ("ingest", "[]", 400, "object"),
    ("ingest", '{"user_id":"u"}', 400, "text"),
    ("ingest", '{"text":"x"}', 400, "user_id"),
    (*ingest('"text":5'), 400, "text"),
    (*ingest('"text":" "'), 400, "text"),
    (*ingest(f'"text":"{"x" * 32_001}"'), 400, "32,000"),
    (*ingest(r'"text":"\ud800 "'), 400, "JSON"),
    (*ingest(r'"metadata":{"\udc00":1}'), 400, "JSON"),
    *(
        (*ingest(f'"user_id":{value}'), 400, "user_id")
        for value in ('""', '"*"', "true", "1.5", "[]", r'"a\u0000"', f'"{"u" * 257}"')
    ),
    *((*ingest(f'"{name}":" "'), 400, name) for name in ("project_id", "org_id", "agent_id", "app_id", "run_id")),
    (*ingest('"kind":"poem"'), 400, "kind"),
    (*ingest('"metadata":[1]'), 400, "metadata"),
    (*ingest('"metadata":{"a":NaN}'), 400, "JSON"),
    (*ingest('"metadata":{"a":1e999}'), 400, "metadata"),
    (*ingest(f'"metadata":{{"a":{"9" * 5000}}}'), 400, "metadata"),
    (*ingest(f'"metadata":{{"a":"{"x" * 66_000}"}}'), 400, "metadata"),
    (*ingest(f'"metadata":{nested(33)}'), 400, "nested"),
    (*ingest(f'"metadata":{nested(200_000)}'), 400, "nested"),
    (*ingest(f'"unknown":{nested(200_000, "[", "]")}'), 400, "nested"),
    *(
        (*ingest(f'"timestamp":{value}'), 400, "timestamp")
        for value in ('"01/02/2024"', '"20240102"', "1e300", "1700000000000", "true")
    ),
    ("ingest/batch", '{"memories":[]}', 400, "memories"),
    ("ingest/batch", '{"memories":[{"text":1}]}', 400, "memories[0].text"),
    ("ingest/batch", json.dumps({"memories": [{"text": "x", "user_id": "u"}] * 1001}), 400, "1,000"),
    ("ingest/batch", json.dumps({"memories": [{"text": "x" * 32_000, "user_id": "u"}] * 126}), 413, "4,000,000"),
    *((*query(f'"top_k":{value}'), 400, "top_k") for value in ("0", "101", '"many"', "1.5")),
    (*query('"query":""'), 400, "query"),
    (*query('"mode":"dream"'), 400, "mode"),
    (*query('"filters":"a"'), 400, "filters"),
    (*query('"filters":{"a":{"near":1}}'), 400, "near"),
    (*query('"filters":{"AND":[1]}'), 400, "AND"),
    (*query('"filters":{"user_id":""}'), 400, "blank"),
    (*query('"filters":{"created_at":{"gt":"soon"}}'), 400, "created_at"),
    (*query(f'"filters":{nested(40, """{"NOT":""")}'), 400, "nested"),
    (*query(f'"filters":{json.dumps({"OR": [{"a": 1}] * 1001})}'), 400, "1,000"),
    (*query(f'"filters":{json.dumps({"OR": [{}] * 1001})}'), 400, "1,000"),
    (*query(f'"filters":{json.dumps({"a": {"in": [1] * 10_001}})}'), 400, "10,000"),
    (*query(f'"filters":{json.dumps({"OR": [{"a": {"in": [1] * 9091}}] * 11})}'), 400, "100,000"),
]


async def test_bad_bodies_are_refused_with_their_cause(api: Api, cluster: Cluster) -> None:
    for route, body, status, cause in REFUSED:
        response = await api.http.post(f"/v1/blink/{route}", content=body)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), (body[:80], response.text)
    assert cluster.count("memories") == 0


async def test_no_text_of_a_request_is_bounded_by_its_body_alone(api: Api) -> None:
    for path, field, value in (
        ("/v3/memories/add", "includes", ["x" * 60_000] * 2),
        ("/v2/memories", "keywords", "x" * 2**20),
    ):
        status, detail = await api.refusal("POST", path, text="x", user_id="u", **{field: value})
        assert (status, field in detail, "100000" in detail.replace(",", "")) == (400, True, True)


async def test_input_at_the_limits_is_served(api: Api) -> None:
    ok(await api.http.post("/v1/blink/ingest", content="\ufeff" + ingest(f'"metadata":{nested(32)},"kind":null')[1]))
    deep = '"filters":' + '{"NOT":' * 30 + '{"a":"*"}' + "}" * 30

    assert len(ok(await api.http.post("/v1/blink/query", content=query(deep)[1]))["results"]) == 1
    for text in ("word " * 6400, "\0", "?!", "x" * 32_000, "\u200b"):
        memory_id = await api.ingest(text, "edge")
        assert memory_id in [result["id"] for result in await api.query(text, "edge")]


async def test_an_oversized_body_is_refused_whether_or_not_it_says_its_length(cluster: Cluster) -> None:
    api = await cluster.api("acme", max_body_bytes=1000)

    async def without_end():
        for _ in range(100):
            yield b" " * 600
        pytest.fail("The body was read past the limit.")

    for body in (b" " * 1001, without_end()):
        response = await api.http.post("/v1/blink/ingest", content=body)
        assert (response.status_code, response.json()) == (
            413,
            {"detail": "The request body is larger than 1,000 bytes."},
        )
