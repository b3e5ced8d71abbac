import asyncio

from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.encoding.progress import count_encoded
from serve_app.encoding.service import EncoderService
from serve_app.settings import Settings
from tests.support.cluster import Api, Cluster, eventually
from tests.support.models import save_narrowed_model


async def test_a_new_model_reencodes_every_bank_while_keyword_search_goes_on(
    api: Api, cluster: Cluster, tmp_path
) -> None:
    await api.batch(
        [{"text": text, "user_id": user} for text in ("I adore dogs", "Taxes are due") for user in ("ana", "cold")]
    )
    doomed = await api.ingest("Forgotten halfway")
    old_id = cluster.encoder.model.manifest.encoder_id
    folder = save_narrowed_model(tmp_path / "model")
    cluster.encoder = TextEncoder(prepare_model(Settings(model=str(folder), model_cache_dir=tmp_path, device="cpu")))
    new_id, proceed = cluster.encoder.model.manifest.encoder_id, asyncio.Event()

    class HeldEncoder(EncoderService):
        async def encode(self, encoder_id: str, sealed_texts: bytes) -> bytes:
            await proceed.wait()
            return await super().encode(encoder_id, sealed_texts)

    await cluster.restart_shards(bulk_encoder=HeldEncoder(cluster.encoder, cluster.vault.transit))

    assert (await api.query("taxes"))[0]["text"] == "Taxes are due"
    assert len({result["score"] for result in await api.query("puppy")}) == 1
    await api.ingest("Stored under the new model")
    await api.forget(memory_id=doomed)
    assert set(cluster.sql("SELECT encoder FROM memories")) == {(old_id,), (new_id,)}

    assert count_encoded(cluster.store.engine, new_id) == (1, 5)

    proceed.set()
    await eventually(lambda: cluster.sql("SELECT encoder FROM memories UNION SELECT encoder FROM banks") == [(new_id,)])
    assert count_encoded(cluster.store.engine, new_id) == (5, 5)
    await cluster.restart_shards()
    assert [(await api.query("puppy", user))[0]["text"] for user in ("ana", "cold")] == ["I adore dogs"] * 2
    assert (cluster.count("memories"), cluster.count("history")) == (5, 7)
