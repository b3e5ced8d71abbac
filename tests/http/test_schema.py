"""Schemathesis over every operation in the OpenAPI schema. For a longer run, set `SCHEMA_EXAMPLES=60`."""

import asyncio
import os
import socket
from collections import Counter
from collections.abc import Iterator
from ipaddress import ip_network
from typing import Any
from urllib.parse import quote, urlsplit

import httpx
import pytest
import requests
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from schemathesis import Case, GenerationMode

from serve_app.encoding.encoder import TextEncoder
from serve_app.settings import Settings
from tests.support.cluster import Api, Cluster
from tests.support.providers import Providers
from tests.support.sound_requests import SoundRequests

EXAMPLES = int(os.environ.get("SCHEMA_EXAMPLES", "3"))
OPERATOR_KEYS = ("OPENAI_API_KEY", "GOOGLE_API_KEY", "ANTHROPIC_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")


@pytest.fixture
def open_ports(monkeypatch: pytest.MonkeyPatch) -> Iterator[set[int]]:
    """Nothing else can be dialled, and no name looked up, whatever the generated data says."""
    ports, strays, connect, look_up = set(), [], socket.socket.connect, socket.getaddrinfo

    def require(is_ours: bool, address: object) -> None:
        if not is_ours:
            strays.append(address)
            raise PermissionError("Not one of this test's servers.")

    def guarded_connect(self: socket.socket, address: Any) -> None:
        require(self.family == socket.AF_UNIX or (address[0] == "127.0.0.1" and address[1] in ports), address)
        connect(self, address)

    def guarded_look_up(host: Any, *arguments: Any, **keywords: Any) -> Any:
        require(host == "127.0.0.1", host)
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    monkeypatch.setattr(socket, "getaddrinfo", guarded_look_up)
    yield ports
    assert strays == []


class Run:
    def __init__(self, url: str, key: str, receiver_url: str) -> None:
        self._url, self._receiver_url, self._headers = url, receiver_url, {"Authorization": f"Bearer {key}"}
        http = httpx.Client(base_url=url, headers=self._headers, timeout=60, trust_env=False)
        self._sound, self._session = SoundRequests(http, receiver_url), requests.Session()
        self._session.trust_env = False
        self.document = http.get("/openapi.json").json()
        self.statuses: Counter[int] = Counter()
        self.faults: list[object] = []
        self.operations = [result.ok() for result in schemathesis.openapi.from_dict(self.document).get_all_operations()]

    def everything(self) -> None:
        for operation in self.operations:
            self._renew(operation)
            if (response := self._send(operation, *self._request)).status_code >= 300:
                self.faults.append(("A sound request failed.", operation.label, response.text))
            if operation.body or operation.query or operation.path_parameters:
                self._fuzz(operation)
            print(operation.label, f"{self.statuses.total()} requests and {len(self.faults)} faults so far", flush=True)

    def _fuzz(self, operation: Any) -> None:
        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode]), st.booleans())
        def send(case: Case, with_its_path: bool) -> None:
            parts, query, _ = self._request
            self._send(operation, case.path_parameters if with_its_path else parts, case.query, case.body)
            # Few generated requests are right in every field, so each field also goes alone into one that is.
            for name, value in (case.query or {}).items():
                self._send(operation, self._request[0], query | {name: value}, self._request[2])
            for name, value in case.body.items() if isinstance(case.body, dict) else ():
                self._send(operation, self._request[0], query, self._request[2] | {name: value})

        send()

    def _renew(self, operation: Any) -> None:
        """Of a sound request, only what the schema describes is sent: so it must describe all that is needed."""
        parts, query, body = self._sound.of(operation.method.upper(), operation.path)
        described = self.document["paths"][operation.path][operation.method]
        names = [parameter["name"] for parameter in described["parameters"]]
        if "requestBody" in described:
            shape = described["requestBody"]["content"]["application/json"]["schema"]
            fields = self.document["components"]["schemas"][shape["$ref"].split("/")[-1]]["properties"]
            body = {name: value for name, value in body.items() if name in fields}
            Draft202012Validator(self.document | shape).validate(body)
        else:
            body = schemathesis.core.NOT_SET
        self._request = *({name: given[name] for name in names if name in given} for given in (parts, query)), body

    def _send(self, operation: Any, parts: Any, query: Any, body: Any) -> Any:
        if isinstance(body, dict) and isinstance(body.get("url"), str):
            body = body | {"url": f"{self._receiver_url}/{quote(body['url'], safe='', errors='replace')}"}
        case = operation.Case(path_parameters=parts, query=query, body=body)
        response = case.call(self._url, self._session, self._headers, timeout=60)
        self.statuses[response.status_code] += 1
        if response.status_code >= 500 or response.status_code == 401:
            self.faults.append((operation.label, parts, query, body, response.text))
        uses_up = operation.method == "delete" or operation.path.endswith(("/restore", "/members", "/blocks"))
        if response.status_code < 300 and uses_up:
            self._renew(operation)
        return response


async def test_every_operation_can_succeed_and_none_is_a_server_fault(
    open_ports: set[int],
    providers: Providers,
    settings: Settings,
    encoder: TextEncoder,
    monkeypatch: pytest.MonkeyPatch,
    caplog: pytest.LogCaptureFixture,
) -> None:
    for name in OPERATOR_KEYS:
        monkeypatch.setenv(name, "made-up")
    own = {"operator_key_tenants": ("acme",), "webhook_allowed_networks": (ip_network("127.0.0.1"),)}
    async with Cluster(settings.model_copy(update=own), encoder) as cluster:
        await cluster.add_shard()
        await cluster.settled()
        api = await cluster.api("acme")
        url = await cluster.serve(api)
        open_ports.update(urlsplit(each).port for each in (url, providers.url))
        run = await asyncio.to_thread(Run, url, api.key, f"{providers.url}/hook")
        await asyncio.to_thread(run.everything)

    print(f"{len(run.operations)} operations; statuses: {dict(sorted(run.statuses.items()))}")
    assert run.faults == []
    assert "Unexpected" not in caplog.text
    assert len(run.operations) == sum(map(len, run.document["paths"].values()))


async def test_two_types_of_one_name_are_described_apart(api: Api) -> None:
    document = api.app.openapi()

    def fields_of(shape: dict[str, Any]) -> dict[str, Any]:
        return document["components"]["schemas"][shape["$ref"].split("/")[-1]]["properties"]

    chat = document["paths"]["/v1/chat"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    done = document["paths"]["/v1/code/index"]["delete"]["responses"]["200"]["content"]["application/json"]["schema"]
    assert "role" in fields_of(fields_of(chat)["messages"]["items"])
    assert list(fields_of(done)) == ["message"]
