import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

from serve_app.rotation.root import rotate_root
from serve_app.rotation.tenants import rotate_tenants
from serve_app.routes.governance import ORGS
from serve_app.settings import Settings
from serve_app.storage.store import open_store
from tests.support.cluster import Api, Cluster, eventually


def rotate_tenant(settings: Settings, name: str | None = "acme") -> list[str]:
    """With a vault of its own, as the command has."""
    with open_store(settings) as store:
        return list(rotate_tenants(store, name))


def rotate_root_key(settings: Settings, to: str | None = None, *, ready: bool = False) -> str:
    with open_store(settings) as store:
        return rotate_root(store, settings, to, servers_are_ready=ready)


class Traffic:
    """Clients that expect every request to succeed, and remember what was acknowledged."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self.texts: dict[str, list[str]] = {}
        self.orgs: dict[str, str] = {}
        self.rounds = [0, 0, 0]
        self._is_over = False

    @asynccontextmanager
    async def flowing(self) -> AsyncIterator[None]:
        async with asyncio.TaskGroup() as clients:
            for place in range(len(self.rounds)):
                clients.create_task(self._repeat(place))
            await self.goes_on()
            yield
            self._is_over = True

    async def goes_on(self) -> None:
        before = list(self.rounds)
        await eventually(lambda: all(now > then + 1 for now, then in zip(self.rounds, before, strict=True)))

    async def check(self, cluster: Cluster) -> None:
        await cluster.restart_shards()
        assert {user: await self.api.texts(user) for user in self.texts} == self.texts
        assert self.orgs.items() <= {org["id"]: org["name"] for org in await self.api.call("GET", f"{ORGS}/")}.items()

    async def _repeat(self, place: int) -> None:
        for number in count():
            if self._is_over:
                return
            await (self._new_user, self._batch, self._govern)[place](number)
            self.rounds[place] += 1

    async def _new_user(self, number: int) -> None:
        # The search leaves an empty bank in the cache for the next round to write to.
        assert await self.api.texts(f"single{number + 1}") == []
        memory_id = await self.api.ingest(f"note {number}", f"single{number}")
        self.texts[f"single{number}"] = [f"note {number}"]
        assert (await self.api.get(memory_id))["memory"] == f"note {number}"

    async def _batch(self, number: int) -> None:
        users = [f"batched{number}-{each}" for each in range(3)]
        await self.api.batch([{"text": user, "user_id": user} for user in users])
        self.texts |= {user: [user] for user in users}

    async def _govern(self, number: int) -> None:
        org = await self.api.call("POST", f"{ORGS}/", name=f"org {number}")
        self.orgs[org["id"]] = org["name"]
        await self.api.call("GET", f"{ORGS}/")
