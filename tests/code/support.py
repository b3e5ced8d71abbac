from typing import Any

from tests.support.cluster import Api, eventually, ok

CART = '''"""The shopping cart."""

TAX = 0.2


class Cart:
    """What a customer is about to buy."""

    def total(self):
        """Add up the prices of the items, with tax."""
        return sum(item.price for item in self.items) * (1 + TAX)

    def remove(self, item):
        if item not in self.items:
            raise KeyError(f"no such article in this basket: {item}")
        self.items.remove(item)
'''
SHOP = {
    "shop/cart.py": CART,
    "shop/mail.py": 'def send_receipt(address):\n    """Deliver a message by mail."""\n    smtp(address)\n',
    "web/backoff.ts": "// Waits longer after each failure.\nexport function retryRequest(n: number) {\n  wait(n)\n}\n",
    "tests/test_cart.py": "def test_total():\n    assert Cart().total() == 0\n",
    "README.md": "# Shop\n\nSells marmalade.\n",
}


class Code:
    """One repository of one user."""

    def __init__(self, api: Api, **scope: str) -> None:
        self.api = api
        self.scope = {"user_id": "ana", "repo": "shop"} | scope

    def body(self, files: dict[str, str], **more: object) -> dict[str, Any]:
        return self.scope | {"files": [{"path": path, "content": text} for path, text in files.items()]} | more

    async def index(self, files: dict[str, str], **more: object) -> dict[str, Any]:
        return await self.api.call("POST", "/v1/code/index", **self.body(files, **more))

    async def listing(self) -> dict[str, Any]:
        return ok(await self.api.http.get("/v1/code/index", params=self.scope))

    async def delete(self) -> dict[str, Any]:
        return ok(await self.api.http.delete("/v1/code/index", params=self.scope))

    async def encoded(self) -> None:
        async def is_done() -> bool:
            return not (await self.listing())["pending_vectors"]

        await eventually(is_done)

    async def search(self, query: str, **more: object) -> list[dict[str, Any]]:
        return (await self.api.call("POST", "/v1/code/search", query=query, **self.scope, **more))["results"]

    async def localize(self, report: str, **more: object) -> list[dict[str, Any]]:
        found = await self.api.call("POST", "/v1/code/localize", bug_description=report, **self.scope, **more)
        return found["results"]
