import uuid

import numpy as np
import pytest
from cryptography.exceptions import InvalidTag
from msgspec.structs import replace

from serve_app.crypto.sealing import Sealer, new_key
from serve_app.encoding.vectors import Passages
from serve_app.records.envelope import Envelope
from tests.support.memories import memory

TENANT, BANK = Sealer(new_key()), uuid.uuid4()
PASSAGES = Passages([(0, 4)], np.arange(8, dtype=np.int16)[None])


def test_a_row_opens_only_under_its_own_identity() -> None:
    envelope = Envelope(TENANT, BANK, None)
    row = envelope.seal(memory(1), "encoder", PASSAGES)
    reopened = Envelope(TENANT, BANK, envelope.wrapped_key)
    opened, passages = reopened.open(row), reopened.open_vectors(row)
    assert (opened, passages.to_bytes()) == (memory(1), PASSAGES.to_bytes())

    for change in (
        {"id": "mem_2"},
        {"sealed_content": row.sealed_vectors},
        {"sealed_content": envelope.seal_past(opened, 0)},
    ):
        with pytest.raises(InvalidTag):
            envelope.open(replace(row, **change))
    with pytest.raises(InvalidTag):
        envelope.open_vectors(replace(row, encoder="other"))
    with pytest.raises(InvalidTag):
        Envelope(TENANT, BANK, None).open(row)


def test_a_bank_key_opens_only_for_its_own_tenant_and_bank() -> None:
    wrapped_key = Envelope(TENANT, BANK, None).wrapped_key

    for tenant, bank in ((Sealer(new_key()), BANK), (TENANT, uuid.uuid4())):
        with pytest.raises(InvalidTag):
            Envelope(tenant, bank, wrapped_key)
