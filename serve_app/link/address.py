from msgspec import Struct


class LinkAddress(Struct, frozen=True, cache_hash=True):
    """Where a shard or an adapter listens: on a Unix socket for its own node, on mutual TLS for the others."""

    id: str
    node_id: str
    socket_path: str
    host: str
    port: int
