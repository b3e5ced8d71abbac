"""An OpenAI-format provider that costs next to nothing: `python -m loadtests.mock_provider PORT`.

The model `slow` streams a token every 100 ms; any other answers at once. Asked for JSON, it gives one fact.
"""

import asyncio
import json
import sys

from aiohttp import web

TOKENS = 50
SLOW_TOKENS, SLOW_PAUSE_S = 150, 0.1
_ABOUT = {"id": "chatcmpl-mock", "created": 1, "model": "mock"}
_USAGE = {"prompt_tokens": 20, "completion_tokens": TOKENS, "total_tokens": 20 + TOKENS}


def _chunk(choices: list[dict], **more: object) -> bytes:
    return f"data: {json.dumps({**_ABOUT, 'object': 'chat.completion.chunk', 'choices': choices, **more})}\n\n".encode()


_CHOICE = {"index": 0, "message": {"role": "assistant", "content": " word" * TOKENS}, "finish_reason": "stop"}
_WHOLE = json.dumps({**_ABOUT, "object": "chat.completion", "choices": [_CHOICE], "usage": _USAGE}).encode()
_END = _chunk([{"index": 0, "delta": {}, "finish_reason": "stop"}]) + _chunk([], usage=_USAGE) + b"data: [DONE]\n\n"
# Distinct, since LiteLLM ends a stream that repeats itself.
_TOKENS = [_chunk([{"index": 0, "delta": {"content": f" word{n}"}, "finish_reason": None}]) for n in range(SLOW_TOKENS)]


async def _complete(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    if "response_format" in body:
        message = {"role": "assistant", "content": json.dumps({"facts": [body["messages"][-1]["content"][-100:]]})}
        return web.json_response({"choices": [_CHOICE | {"message": message}], "usage": _USAGE})
    if not body.get("stream"):
        return web.Response(body=_WHOLE, content_type="application/json")
    is_slow = body["model"] == "slow"
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for place, token in enumerate(_TOKENS if is_slow else _TOKENS[:TOKENS]):
        await response.write(token)
        if is_slow or not place:
            # As with a real model, the first token comes alone.
            await asyncio.sleep(SLOW_PAUSE_S if is_slow else 0.02)
    await response.write(_END)
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/chat/completions", _complete)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None, backlog=4096)
