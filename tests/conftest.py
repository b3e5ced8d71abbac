import os
import secrets
import shutil
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from psycopg.conninfo import make_conninfo

from loadtests.server import LocalServer
from serve_app import leases
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.model import prepare_model
from serve_app.kit.files import run_dir_of
from serve_app.settings import Settings
from serve_app.storage.embedded import EmbeddedPostgres
from tests.support.cluster import Api, Cluster
from tests.support.providers import Providers

# A developer's own settings must not point the tests at a real store, or at a real provider.
OWN_SETTINGS = ("RETENTIVE_", "OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_", "VLLM_", "AWS_")
for name in [name for name in os.environ if name.startswith(OWN_SETTINGS)]:
    del os.environ[name]
os.environ.update(AWS_EC2_METADATA_DISABLED="true", HF_HUB_DISABLE_TELEMETRY="1", TOKENIZERS_PARALLELISM="false")
os.environ.update(AWS_CONFIG_FILE=os.devnull, AWS_SHARED_CREDENTIALS_FILE=os.devnull, BOTO_CONFIG=os.devnull)

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """The tests that start Ray keep to one worker: two starts at once would starve a small machine."""
    for item in items:
        if item.path.parent.name in ("deployments", "clients") or item.path.name == "test_up.py":
            item.add_marker(pytest.mark.xdist_group("ray"))


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def postgres(tmp_path_factory: pytest.TempPathFactory) -> Iterator[EmbeddedPostgres]:
    folder = tmp_path_factory.mktemp("postgres")
    server = EmbeddedPostgres(folder)
    with server.running():
        yield server
    shutil.rmtree(run_dir_of(folder))


@pytest.fixture
def database_url(postgres: EmbeddedPostgres) -> Iterator[str]:
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(postgres.conninfo(), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield make_conninfo(postgres.conninfo(), dbname=name)
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def settings(database_url: str, tmp_path: Path) -> Settings:
    return Settings(database_url=database_url, root_key=secrets.token_hex(32), data_dir=tmp_path, device="cpu")


@pytest.fixture(scope="session")
def encoder() -> TextEncoder:
    return TextEncoder(prepare_model(Settings(device="cpu")))


@pytest.fixture
async def empty_cluster(settings: Settings, encoder: TextEncoder) -> AsyncIterator[Cluster]:
    """Metadata alone; the test adds shards and ingresses."""
    async with Cluster(settings, encoder) as cluster:
        yield cluster


@pytest.fixture
async def cluster(empty_cluster: Cluster) -> Cluster:
    """Two shards, one reached by Unix socket and one by TLS."""
    with pytest.MonkeyPatch.context() as hurry:
        # Or the first would sleep for half a second before it saw the second.
        hurry.setattr(leases, "TICK_S", 0.02)
        await empty_cluster.add_shard(node_id="here")
        await empty_cluster.add_shard(node_id="elsewhere")
        await empty_cluster.settled()
    return empty_cluster


@pytest.fixture
async def api(cluster: Cluster) -> Api:
    return await cluster.api("acme")


@pytest.fixture
async def providers(monkeypatch: pytest.MonkeyPatch) -> AsyncIterator[Providers]:
    """Every adapter's configured URL leads here."""
    server = Providers()
    await server.start()
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    yield server
    await server.stop()


@pytest.fixture
def unstarted_server(tmp_path: Path) -> Iterator[LocalServer]:
    server = LocalServer(tmp_path)
    yield server
    server.remove()
