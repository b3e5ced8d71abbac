import asyncio
import os
from typing import Any

from deployments.handles import Handle, open_vault, remote
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.encoding.service import EncoderService
from serve_app.settings import load_settings


class Encoder(EncoderService):
    async def __init__(self, config_args: dict[str, Any], metadata: Handle) -> None:  # type: ignore[misc]
        settings = load_settings(config_args)
        model = await asyncio.to_thread(prepare_model, settings)
        if model.device == "cpu":
            # Where they share cores, queries come before bulk work.
            os.nice(10)
        encoder = await asyncio.to_thread(TextEncoder, model, bulk=True)
        super().__init__(encoder, (await open_vault(settings, remote(metadata))).transit)
