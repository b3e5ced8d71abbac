"""Format 0010's sample has a rotated root key, and a tenant that is half way through its second rotation."""

import asyncio

import pytest
from pydantic import SecretStr

from serve_app.encoding.encoder import TextEncoder
from serve_app.rotation import tenants
from serve_app.routes.governance import ORGS
from serve_app.settings import Settings
from tests.rotation.support import rotate_tenant
from tests.storage.test_formats import opened


async def test_format_0010_opens_whole_and_its_rotation_can_be_finished(
    settings: Settings, encoder: TextEncoder, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(tenants, "GRACE_S", 0)
    async with opened("0010", settings, encoder) as (api, dump):

        async def shown() -> list[str]:
            orgs = [org["name"] for org in await api.call("GET", f"{ORGS}/")]
            return sorted(orgs + [memory["memory"] for memory in await api.exported()])

        before = await shown()
        await asyncio.to_thread(rotate_tenant, settings.model_copy(update={"root_key": SecretStr(dump["root_key"])}))

        assert before == await shown() == ["I keep bees", "I keep hens", "Quokka", "Wombat", "default_org"]
