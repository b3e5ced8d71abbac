from typing import Any

from tests.support.cluster import Api, eventually

OLLAMA = {"provider": "ollama", "model": "m"}


async def create(api: Api, name: str = "helper", **config: object) -> str:
    """Returns its path."""
    await api.call("POST", "/api/blocks", name=name, **{"adapter": OLLAMA} | config)
    return f"/api/blocks/{name}"


async def history(api: Api, block: str) -> list[dict[str, Any]]:
    return (await api.call("GET", f"{block}/chat"))["messages"]


async def idle(api: Api, block: str) -> dict[str, Any]:
    """Its details, once it has done all its work."""

    async def is_idle() -> bool:
        return (await api.call("GET", block))["pulse"]["status"] != "BUSY"

    await eventually(is_idle)
    return await api.call("GET", block)


async def say(api: Api, block: str, message: str) -> dict[str, Any]:
    """Returns the reply."""
    await api.call("POST", f"{block}/chat", message=message)
    await idle(api, block)
    return (await history(api, block))[-1]
