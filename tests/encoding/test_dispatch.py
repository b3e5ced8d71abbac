from serve_app.crypto.sealing import Sealer, new_key
from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.service import EncoderService


async def test_only_bulk_work_leaves_the_shard_and_it_leaves_sealed(encoder: TextEncoder) -> None:
    transit, through_ray = Sealer(new_key()), []

    class Watched(EncoderService):
        async def encode(self, encoder_id: str, sealed_texts: bytes) -> bytes:
            through_ray.extend([sealed_texts, await super().encode(encoder_id, sealed_texts)])
            return through_ray[-1]

    dispatcher = EncodingDispatcher(encoder, Watched(encoder, transit), transit)
    await dispatcher.documents(["a short marker"])
    assert through_ray == []

    texts = [f"marker {n} " * 60 for n in range(30)]
    encoded = await dispatcher.documents(texts)
    assert [passages.to_bytes() for passages in encoded] == [
        passages.to_bytes() for passages in encoder.documents(texts)
    ]
    assert len(through_ray) > 2
    assert b"marker" not in b"".join(through_ray)
    assert encoded[0].vectors[0].tobytes() not in b"".join(through_ray)
