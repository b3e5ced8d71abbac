"""The environment that keeps a local Ray private, quiet, and apart from any other."""

import os
import random
import secrets
import shutil
import site
import socket
from collections.abc import Iterator
from pathlib import Path

from serve_app.settings import Settings

MARKER = "RETENTIVE_PROCESS_OF"
"""Names the run folder in every process that a server starts, so that each can be found again."""
_REPLICA_PORTS = 40


def ray_environment(settings: Settings, run_dir: Path) -> dict[str, str]:
    """Empties the last run's scratch folders, and returns all the variables for the next."""
    home, scratch, proxy, ray = (run_dir / name for name in ("home", "tmp", "proxy", "ray"))
    for folder in (home, scratch, proxy, ray):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
    # Without this file, Ray probes cloud metadata addresses.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    ports = _port_blocks()
    http_ports, grpc_ports, single_ports = next(ports), next(ports), next(ports)
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("RAY_ADDRESS", "RAY_AUTH_TOKEN_PATH")
    }
    return {
        # What is normally found through HOME.
        "HF_HOME": str(cache_home / "huggingface"),
        "AWS_CONFIG_FILE": str(Path.home() / ".aws" / "config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(Path.home() / ".aws" / "credentials"),
        "VLLM_CACHE_ROOT": str(cache_home / "vllm"),
        "PYTHONUSERBASE": site.getuserbase(),
        **inherited,
        MARKER: str(run_dir),
        "HOME": str(home),
        "TMPDIR": str(scratch),
        "RAY_TMPDIR": str(run_dir),
        "RETENTIVE_DATA_DIR": str(settings.data_dir),
        "RETENTIVE_MODEL_CACHE_DIR": str(settings.model_cache_dir),
        "RETENTIVE_MODEL": settings.model,
        # Process titles would otherwise overwrite the marker.
        "SPT_NOENV": "1",
        "RAY_USAGE_STATS_ENABLED": "0",
        # At Ray's default of 15, any busy program on the machine would starve the replicas.
        "RAY_worker_niceness": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_SERVE_DIRECT_INGRESS_MIN_HTTP_PORT": str(http_ports[0]),
        "RAY_SERVE_DIRECT_INGRESS_MAX_HTTP_PORT": str(http_ports[-1]),
        "RAY_SERVE_DIRECT_INGRESS_MIN_GRPC_PORT": str(grpc_ports[0]),
        "RAY_SERVE_DIRECT_INGRESS_MAX_GRPC_PORT": str(grpc_ports[-1]),
        "RAY_SERVE_FALLBACK_PROXY_HTTP_PORT": str(single_ports[0]),
        "RAY_SERVE_FALLBACK_PROXY_GRPC_PORT": str(single_ports[1]),
        "RAY_SERVE_HAPROXY_METRICS_PORT": str(single_ports[2]),
        "RAY_SERVE_HAPROXY_STATS_PORT": str(single_ports[3]),
        "RAY_SERVE_HAPROXY_CONFIG_FILE_LOC": str(proxy / "haproxy.cfg"),
        # Serve adds a 56-digit folder, and HAProxy allows a socket 97 characters.
        "RAY_SERVE_HAPROXY_SOCKET_PATH": str(proxy / "admin"),
        "RAY_SERVE_HAPROXY_EXPORTER_SOCKET_PATH": str(proxy / "export"),
        "RAY_SERVE_HAPROXY_METRICS_SOCKET_PATH": str(proxy / "metric"),
        "RAY_SERVE_HAPROXY_SERVER_STATE_BASE": str(proxy),
        "RAY_SERVE_HAPROXY_SERVER_STATE_FILE": str(proxy / "server-state"),
    }


def bind_fault(host: str, port: int) -> str | None:
    """Why nothing could listen there. HAProxy would share a taken port without a word."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        return str(error.strerror).partition(" (")[0]
    return None


def _port_blocks() -> Iterator[range]:
    """Free runs of ports, below those that the kernel hands to outgoing connections."""
    starts = range(20_000, 32_000, _REPLICA_PORTS)
    for start in random.sample(starts, len(starts)):
        block = range(start, start + _REPLICA_PORTS)
        if not any(bind_fault("127.0.0.1", port) for port in block):
            yield block
