import pytest

from tests.code.support import Code
from tests.support.cluster import Api


@pytest.fixture
def code(api: Api) -> Code:
    return Code(api)
