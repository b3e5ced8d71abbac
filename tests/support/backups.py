from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from serve_app.encoding.encoder import TextEncoder
from serve_app.erasures.log_file import LogFile
from serve_app.erasures.mirror import write_out
from serve_app.settings import Settings
from serve_app.storage.store import Store
from tests.support.cluster import Api, Cluster


def latest_log(store: Store, settings: Settings) -> LogFile:
    write_out(store, path := settings.data_dir / "erasures.log")
    return LogFile(path)


@asynccontextmanager
async def serving(settings: Settings, encoder: TextEncoder, key: str) -> AsyncIterator[tuple[Cluster, Api]]:
    async with Cluster(settings, encoder) as cluster:
        await cluster.add_shard()
        await cluster.settled()
        yield cluster, (await cluster.api("acme")).with_key(key)
