"""Someone at the console. Any error in the browser, or a request that leaves the server, counts as a fault."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.async_api import Locator, Page, Request, expect

MARKUP = '<img src="x" onerror="alert(1)"><script>alert(2)</script><b>bold</b>'
PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)


class Visitor:
    def __init__(self, page: Page) -> None:
        self.page, self.main, self.dialog = page, page.get_by_role("main"), page.get_by_role("dialog").last
        self.faults: list[str] = []
        page.on("console", lambda said: said.type in ("error", "warning") and self.faults.append(said.text))
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("dialog", lambda dialog: self.faults.append(f"A script ran: {dialog.message}"))
        page.on("request", self._check)
        page.on("websocket", lambda socket: self._check_host(socket.url))

    async def arrive(self, url: str, key: str) -> None:
        self._host, self._key = urlsplit(url).netloc, key
        await self.page.goto(f"{url}/console")
        await self.sign_in(key)

    async def sign_in(self, key: str) -> None:
        self._key = key
        await self.page.get_by_label("API key").fill(key)
        await self.page.keyboard.press("Enter")

    async def open(self, name: str) -> None:
        await self.page.get_by_role("navigation", name="Main").get_by_role("link", name=name).click()
        await expect(self.page.get_by_role("heading", level=1)).to_have_text(name)

    async def press(self, name: str, within: Locator | None = None) -> None:
        await (within or self.main).get_by_role("button", name=name, exact=True).click()

    async def answer(self, action: str, **fields: str) -> None:
        """Fills in the dialog by its labels, and sends it."""
        for label, value in fields.items():
            await self.dialog.get_by_label(label, exact=True).fill(value)
        await self.press(action, self.page.locator("dialog[open] form").last)

    async def sees(self, *texts: str, within: Locator | None = None) -> None:
        for text in texts:
            await expect(within or self.main).to_contain_text(text)
        assert await self.page.locator("body script, body img[src=x], body b:text('bold')").count() == 0

    @contextmanager
    def expecting(self, status: int) -> Iterator[None]:
        """The browser reports each refused request as an error."""
        yield
        self.faults = [fault for fault in self.faults if f"responded with a status of {status}" not in fault]

    def _check(self, request: Request) -> None:
        self._check_host(request.url)
        if self._key in request.url:
            self.faults.append("The key is in a URL.")

    def _check_host(self, url: str) -> None:
        if urlsplit(url).netloc != self._host:
            self.faults.append(f"A request went to {url}.")
