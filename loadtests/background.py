"""What blocks and extraction add to a model's own time, against a mock: `python -m loadtests.background`."""

import json
import sys
import time
from collections.abc import Callable

from websockets.sync.client import connect

from loadtests.client import Client
from loadtests.listening import listening
from loadtests.server import free_port, scratch_server
from loadtests.texts import questions
from loadtests.timing import percentiles

TIMED = 40
_TEXTS = questions(2)


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def time_block(client: Client, url: str, key: str) -> None:
    def post_and_hear() -> None:
        client.call("POST", "/api/blocks/timed/chat", {"message": next(_TEXTS)})
        while json.loads(socket.recv())["type"] != "stream":
            pass

    def settle() -> None:
        while client.call("GET", "/api/blocks/timed")["pulse"]["status"] == "BUSY":
            time.sleep(0.05)
        socket.send(json.dumps({"type": "subscribe", "block": "marker"}))
        while json.loads(socket.recv())["block"] != "marker":
            pass

    client.call("POST", "/api/blocks", {"name": "timed", "adapter": {"provider": "ollama", "model": "mock"}})
    with connect(f"{url.replace('http', 'ws')}/api/ws?token={key}", proxy=None, max_queue=None) as socket:
        socket.send(json.dumps({"type": "subscribe", "block": "timed"}))
        for earlier in (1, 9 * TIMED):
            for _ in range(earlier):
                client.call("POST", "/api/blocks/timed/chat", {"message": next(_TEXTS)})
            settle()
            times_ms = [(timed(post_and_hear), settle())[0] for _ in range(TIMED)]
            entries = len(client.call("GET", "/api/blocks/timed/chat")["messages"])
            print(
                f"From a block's message to its first streamed piece, up to {entries} entries:", percentiles(times_ms)
            )


def time_adds(client: Client) -> None:
    for name, options in {"verbatim": {"infer": False}, "with its facts": {}, "pending": {"async_mode": True}}.items():
        bodies = ({"messages": next(_TEXTS), "user_id": "ana", **options} for _ in range(TIMED))
        times_ms = [timed(lambda body=body: client.call("POST", "/v1/memories", body)) for body in bodies]
        print(f"An add, {name}:", percentiles(times_ms))


def main() -> None:
    port = free_port()
    mock = listening([sys.executable, "-m", "loadtests.mock_provider", str(port)], port)
    variables = {"OLLAMA_BASE_URL": f"http://127.0.0.1:{port}", "RETENTIVE_EXTRACTION_MODEL": "ollama/mock"}
    with mock, scratch_server(**variables) as server:
        server.start()
        key, project = server.new_key("benchmark"), "/api/v1/orgs/organizations/default_org/projects/default_project"
        client = Client(server.url, key)
        client.call("PATCH", project, {"extraction_model": "none"})
        time_block(client, server.url, key)
        client.call("PATCH", project, {"extraction_model": None})
        time_adds(client)


if __name__ == "__main__":
    main()
