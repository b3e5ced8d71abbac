from ipaddress import ip_network

import pytest
from playwright.async_api import expect

from serve_app.routes.governance import ORGS
from serve_app.settings import Settings
from tests.console.visitor import MARKUP, Visitor
from tests.support.cluster import Api, Cluster, eventually
from tests.support.providers import Providers, Refuse


@pytest.fixture
def settings(settings: Settings) -> Settings:
    return settings.model_copy(update={"webhook_allowed_networks": (ip_network("127.0.0.1/32"),)})


async def test_an_admin_manages_a_project_with_its_webhook_and_keys(
    providers: Providers, api: Api, cluster: Cluster, visitor: Visitor
) -> None:
    page = visitor.page
    await api.new_key(project_id="..")
    await visitor.arrive(await cluster.serve(api), api.key)
    await visitor.open("Projects")
    await visitor.press("New project")
    await visitor.answer("Save", Name=MARKUP, Categories="pets: Animals: at home\nfood")
    await page.get_by_label("Project", exact=True).select_option(label=MARKUP)
    [shop] = [each for each in await api.call("GET", f"{ORGS}/default_org/projects") if each["name"] == MARKUP]
    assert shop["custom_categories"] == [{"pets": "Animals: at home"}, "food"]
    await visitor.press(f"Members of {MARKUP}")
    await visitor.press("Add member", visitor.dialog)
    await visitor.answer("Save", **{"E-mail address": "ana@example.com"})
    await visitor.sees("ana@example.comMember", within=visitor.dialog)
    await page.keyboard.press("Escape")
    await visitor.press("Delete ..")
    await visitor.sees("cannot address an id that is only dots", within=page.locator(".toast"))

    await visitor.open("Webhooks")
    await visitor.press("Add the first webhook")
    with visitor.expecting(400):
        await visitor.answer("Save", Name=MARKUP, URL="ftp://hooks.invalid")
        await visitor.sees("must be an HTTPS address", within=visitor.dialog)
    await visitor.answer("Save", URL=f"{providers.url}/hook")
    await visitor.sees("whsec_", within=visitor.dialog)
    await visitor.press("Done", visitor.dialog)
    providers.will(Refuse(500))
    await api.ingest("I have a cat", project_id=shop["id"])
    await eventually(lambda: not cluster.count("outbox"))
    await visitor.press("Deliveries")
    await visitor.sees("0 waiting", "memory_addDelivered 2", within=visitor.dialog)
    await page.keyboard.press("Escape")
    await visitor.press("Pause")
    await visitor.sees("paused")

    await visitor.open("Keys")
    await visitor.press("New key")
    await visitor.dialog.get_by_label("Reaches").select_option(label=MARKUP)
    await visitor.answer("Create", Name="Shop bot")
    made = api.with_key(await visitor.dialog.locator("code").inner_text())
    assert await made.texts() == ["I have a cat"]
    await visitor.press("Done", visitor.dialog)
    await visitor.press("Revoke", page.get_by_role("row", name="Shop bot"))
    await visitor.answer("Revoke")
    await visitor.sees("revoked")
    assert await made.status("GET", "/v1/ping") == 401

    await visitor.open("Projects")
    await visitor.press(f"Delete {MARKUP}")
    await visitor.dialog.get_by_label("Also erase its memories").check()
    await visitor.answer("Delete")
    await expect(visitor.main).not_to_contain_text(MARKUP)
    assert cluster.count("memories") == 0
    with visitor.expecting(401):
        cluster.tenants.revoke_key(api.key)
        await eventually(lambda: is_refused(api))
        await page.get_by_role("link", name="Users").click()
        await visitor.sees("The key is no longer accepted")


async def is_refused(api: Api) -> bool:
    return await api.status("GET", "/v1/ping") == 401
