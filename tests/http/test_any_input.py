"""Every route, with seeded nonsense in each field that it reads: the fault is never the server's."""

import json
import random
import re
from unittest.mock import AsyncMock
from urllib.parse import quote

import pytest

from serve_app.webhooks.outbox import Outbox
from tests.support.cluster import Api
from tests.support.providers import Providers

ODD = [
    *(None, True, 0, -1, 1.5, 2**70, 1e308, "", " ", "*", "x", "\0", "é/%#", "x" * 300, "2026-02-30", "0001-01-01"),
    *("9999-12-31", [], [None], ["x", "x"], [{}], [[]], {}, {"": ""}, {"AND": [1]}, {"user_id": {"in": []}}),
    *({"created_at": {"gt": 1e30}}, {"categories": {"ne": "x"}}, {"agent_id": {"contains": "\0"}}, [{"memory": 1}]),
    *(
        [{"role": "user", "content": [{"text": None}]}],
        {"NOT": {"memory_ids": ["\0"]}},
        [{"name": None, "description": 1}],
    ),
]


async def test_no_value_in_any_field_is_a_server_fault(
    api: Api, providers: Providers, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(Outbox, "due_webhooks", AsyncMock(return_value=[]))
    chance, schema = random.Random(0), api.app.openapi()
    shapes = schema["components"]["schemas"]
    hook = await api.call("POST", "/api/v1/webhooks/projects/unused/", name="n", url="https://hooks.invalid")
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            memory_id = await api.add("tea", user_id="ana", agent_id="bot")
            parts = {"memory_id": memory_id, "org_id": "default_org", "type": "agent", "webhook_id": hook["id"]}
            parts["project_id"] = "unused" if "webhooks" in path else "default_project"
            sound = {"text": "x", "query": "x", "user_id": "ana", "memory_id": memory_id, "name": "n", "email": "a@b"}
            sound |= {"memory": "x", "url": "https://hooks.invalid"}
            if "chat" in path:
                parts, sound = {}, {"adapter": "ollama", "model": "ollama/m", "memory": {"user_id": "ana"}}
                sound["messages"] = [{"role": "user", "content": "x"}]
            parts |= {"provider": "ollama"}
            if "/blocks/" in path:
                await api.status("POST", "/api/blocks", name="x", adapter={"provider": "ollama", "model": "m"})
                sound = {"message": "x"}
            sound["memories"] = [dict(sound)]
            shape = re.findall(r"schemas/(\w+)", json.dumps(operation.get("requestBody")))
            fields = list(shapes[shape[0]]["properties"]) if shape else []
            inner = list(shapes["BatchItem"]["properties"]) + ["created_at", "input", "role"] * ("memories" in fields)
            names = [parameter["name"] for parameter in operation["parameters"]]
            for name in (fields + names + inner * ("memories" in fields) + ["cursor", "filters"]) * 2:
                odd = chance.choice(ODD)
                as_text = odd if isinstance(odd, str) else json.dumps(odd)
                url = path.format_map({part: parts.get(part, "x") for part in names} | {name: quote(as_text, safe="")})
                body = (
                    {field: sound[field] for field in fields if field in sound} | {name: odd}
                    if name in fields
                    else None
                )
                if fields and body is None:
                    body = {field: sound[field] for field in fields if field in sound}
                    body |= {"memories": [sound["memories"][0] | {name: odd}]} if "memories" in fields else {}
                query = {} if name in fields + inner and fields else {name: as_text}
                response = await api.http.request(method, url + "/", json=body, params=query)
                assert response.status_code < 500, (method, url, query, body)
                assert response.is_success or response.json().keys() & {"detail", "error"}
