import logging
import re

import pytest

from serve_app.search.pool import Pool
from tests.support.cluster import Api, ok


async def test_paths_work_with_or_without_slashes_and_either_scheme(api: Api) -> None:
    for path in ("/v1/blink/query/", "http://test//v1/blink/query"):
        response = await api.http.post(
            path, json={"query": "x", "user_id": "u"}, headers={"Authorization": f"token {api.key}"}
        )
        assert ok(response)["results"] == []


async def test_unknown_routes_and_methods_get_a_detail(api: Api) -> None:
    assert (await api.http.get("/v1/nothing")).json()["detail"] == "There is no such route."
    response = await api.http.get("/v1/blink/query")
    assert (response.status_code, response.headers["allow"]) == (405, "POST")


async def test_the_api_pages_are_complete_and_load_nothing_from_outside(api: Api) -> None:
    visitor = api.with_key("none").http
    schema, page = await visitor.get("/openapi.json"), await visitor.get("/docs")

    assert set(re.findall(r'#/components/schemas/([^"]+)"', schema.text)) <= ok(schema)["components"]["schemas"].keys()
    assert "IngestRequest" in str(ok(schema)["paths"]["/v1/blink/ingest"])
    assert "422" not in schema.text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert len(assets) == 3
    for asset in assets:
        assert asset.startswith("/docs/")
        assert (await visitor.get(asset)).status_code == 200


async def test_an_unexpected_fault_reveals_no_content(
    api: Api, monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    def fail(_: Pool, questions: list) -> None:
        raise KeyError(questions[0].terms)

    await api.ingest("something")
    monkeypatch.setattr(Pool, "search", fail)
    monkeypatch.setattr(logging.getLogger("ray.serve"), "handlers", [caplog.handler])
    response = await api.post("query", query="zebra", user_id="ana")

    assert response.status_code == 500
    assert "KeyError" in caplog.text
    assert "zebra" not in caplog.text + response.json()["detail"]
