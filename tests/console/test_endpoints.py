import re

from tests.support.cluster import Api


async def test_the_page_needs_no_key_and_its_files_are_its_own_and_kept_until_they_change(api: Api) -> None:
    visitor = api.with_key("none").http
    page = await visitor.get("/console/")
    addresses = re.findall(r'(?:src|href)="([^"]+)"', page.text)

    assert "default-src 'none'; script-src 'self';" in page.headers["content-security-policy"]
    assert "access-control-allow-origin" not in page.headers
    assert addresses
    for address in addresses:
        assert address.startswith("/console/")
        assert "immutable" in (await visitor.get(address)).headers["cache-control"]
    assert (await visitor.get("/console/older/main.js")).headers["cache-control"] == "no-store"
    assert (await visitor.get("/console/older/missing.js")).status_code == 404
