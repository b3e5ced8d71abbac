"""A loopback server that plays every provider from a script, and notes what it is sent."""

import asyncio
import json
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from aiohttp import web
from anyio.from_thread import start_blocking_portal

from tests.support.wire_formats import Anthropic, Bedrock, Gemini, OpenAi, Say

MODELS = ["first-model", "second-model"]


@dataclass
class Refuse:
    status: int
    message: str = "No."


@dataclass
class Break:
    """In a stream, after a few words."""

    how: Literal["hang", "drop", "end", "error", "garble"]


class Seen(NamedTuple):
    path: str
    headers: Any
    body: Any

    @property
    def text(self) -> str:
        return json.dumps(self.body, ensure_ascii=False)


Step = Say | Refuse | Break


class Providers:
    def __init__(self) -> None:
        self.script: list[Step | Callable[[Seen], Awaitable[Step]]] = []
        self.seen: list[Seen] = []
        self.hanging = 0

    async def start(self, socket_path: str | None = None) -> None:
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._answer)
        self._runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await (
            web.UnixSite(self._runner, socket_path) if socket_path else web.TCPSite(self._runner, "127.0.0.1", 0)
        ).start()
        self.url = "" if socket_path else f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def stop(self) -> None:
        await self._runner.cleanup()

    @property
    def variables(self) -> dict[str, str]:
        """They point the server at this one."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/openai/v1",
            "GOOGLE_BASE_URL": f"{self.url}/google/v1beta/openai/",
            "ANTHROPIC_BASE_URL": self.url,
            "OLLAMA_BASE_URL": self.url.removeprefix("http://"),
            "VLLM_BASE_URL": f"{self.url}/vllm/v1",
            "AWS_ENDPOINT_URL": self.url,
        }

    def will(self, *steps: Any) -> None:
        self.script += [Say(step) if isinstance(step, str) else step for step in steps]

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        path = request.path
        self.seen.append(seen := Seen(path, request.headers, await request.json() if request.can_read_body else None))
        wire = (
            Bedrock() if path.startswith(("/model/", "/foundation")) else Gemini() if "/google/" in path else OpenAi()
        )
        wire = Anthropic() if "anthropic-version" in request.headers else wire
        step = self.script.pop(0) if self.script else Say("Hello.")
        step = await step(seen) if callable(step) else step
        if isinstance(step, Refuse):
            headers = {"Location": f"{self.url}/elsewhere"}
            return web.json_response(wire.error(step.message), status=step.status, headers=headers)
        if request.method == "GET":
            listed = {"data": [{"id": name} for name in MODELS], "modelSummaries": [{"modelId": m} for m in MODELS]}
            return web.json_response(listed)
        is_stream = seen.body.get("stream") or path.endswith("-stream")
        response = web.StreamResponse(headers={"Content-Type": wire.stream_type if is_stream else "application/json"})
        response.set_cookie("session", "one-tenants")
        await response.prepare(request)
        if isinstance(step, Break):
            await response.write(b"".join(wire.text_frames(Say("So far"))) if is_stream else b'{"choices": [')
            await self._break(step, request, response, wire)
        elif is_stream:
            frames = b"".join([*wire.text_frames(step), *wire.last_frames(step)])
            # Reads end inside frames, and inside characters.
            for start in range(0, len(frames), 37):
                await response.write(frames[start : start + 37])
                await asyncio.sleep(0)
        else:
            await response.write(json.dumps(wire.whole(step)).encode())
        return response

    async def _break(self, step: Break, request: web.Request, response: web.StreamResponse, wire: Any) -> None:
        await asyncio.sleep(0.05)
        if step.how == "drop":
            request.transport.abort()
        elif step.how == "error":
            await response.write(wire.error_frame("Overloaded."))
        elif step.how == "garble":
            await response.write(b"data: <html>Not what was promised</html>\n\n")
        elif step.how == "hang":
            self.hanging += 1
            try:
                await asyncio.Event().wait()
            finally:
                self.hanging -= 1


@contextmanager
def providers_in_a_thread() -> Iterator[Providers]:
    providers = Providers()
    with start_blocking_portal() as portal:
        portal.call(providers.start)
        yield providers
        portal.call(providers.stop)


async def _stand_in_for_vllm() -> None:
    """Takes `vllm serve`'s arguments, and says them back in each answer."""

    async def say_arguments(seen: Seen) -> Say:
        providers.will(say_arguments)
        return Say(json.dumps({"arguments": sys.argv[1:], "cache_salt": (seen.body or {}).get("cache_salt")}))

    providers = Providers()
    providers.will(say_arguments)
    await providers.start(next(word.removeprefix("--uds=") for word in sys.argv if word.startswith("--uds=")))
    await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(_stand_in_for_vllm())
