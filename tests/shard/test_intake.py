import asyncio

from serve_app.encoding.service import EncoderService
from tests.support.cluster import Cluster, eventually

LONG_TEXT = "A long text for the encoders. " * 40


class SlowEncoder(EncoderService):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster.encoder, cluster.vault.transit)
        self.reached, self.resume = asyncio.Event(), asyncio.Event()

    async def encode(self, encoder_id: str, sealed_texts: bytes) -> bytes:
        self.reached.set()
        await self.resume.wait()
        return await super().encode(encoder_id, sealed_texts)


async def test_a_write_in_hand_goes_to_the_next_owner_when_its_shard_leaves(empty_cluster: Cluster) -> None:
    await empty_cluster.add_shard(bulk_encoder=(slow := SlowEncoder(empty_cluster)))
    api = await empty_cluster.api("acme")
    writing = asyncio.create_task(api.ingest(LONG_TEXT))
    await slow.reached.wait()
    await empty_cluster.restart_shards()
    await writing

    assert await api.texts() == [LONG_TEXT]


async def test_a_write_whose_ingress_has_gone_does_not_land_later(empty_cluster: Cluster) -> None:
    shard = await empty_cluster.add_shard(bulk_encoder=(slow := SlowEncoder(empty_cluster)))
    api = await empty_cluster.api("acme")
    writing = asyncio.create_task(api.post("ingest", text=LONG_TEXT, user_id="ana"))
    await slow.reached.wait()
    for connection in shard._link._connections:
        connection.close()
    assert (await writing).status_code == 503

    await api.forget(user_id="ana")
    slow.resume.set()
    await eventually(lambda: not shard._requests_in_hand)
    assert await api.texts() == []
