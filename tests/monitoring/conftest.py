import pytest
from pydantic import SecretStr

from tests.support.cluster import Api, Cluster
from tests.support.metrics import TOKEN


@pytest.fixture
async def api(cluster: Cluster) -> Api:
    # A mounted secret often ends in a newline.
    return await cluster.api("acme", metrics_token=SecretStr(f"{TOKEN}\n"))
