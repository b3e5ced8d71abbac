"""Binds the deployments into the one graph that both configs and `retentive up` run."""

from typing import Any

from ray import serve
from ray.serve import Application, Deployment

from deployments.adapters import Adapters, Vllm
from deployments.encoder import Encoder
from deployments.ingress import Ingress
from deployments.metadata import Metadata
from deployments.shard import IndexShard
from serve_app.errors import SetupError
from serve_app.settings import SECRET_SETTINGS, load_settings


def build(args: dict[str, Any]) -> Application:
    """The `import_path` of a Serve config, whose `args` are settings."""
    return bind(args, {})


def bind(args: dict[str, Any], options: dict[str, dict[str, Any]], plugins: bytes | None = None) -> Application:
    """`options` holds Serve's deployment options, by deployment name. `plugins` are an embedding program's."""
    for name in SECRET_SETTINGS:
        if name in map(str.lower, args):
            raise SetupError(f"Ray stores and shows a config's args: set RETENTIVE_{name.upper()} on each node.")
    load_settings(args)

    def configured(box: type) -> Deployment:
        return serve.deployment(box).options(**options.get(box.__name__, {}))

    metadata = configured(Metadata).bind(args)
    encoder = configured(Encoder).bind(args, metadata)
    shards = configured(IndexShard).bind(args, metadata, encoder)
    adapters, vllm = (configured(box).bind(args, metadata) for box in (Adapters, Vllm))
    return configured(Ingress).bind(args, metadata, shards, adapters, vllm, plugins)
