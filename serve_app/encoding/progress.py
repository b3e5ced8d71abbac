"""How far the re-encoding of a store has come."""

from sqlalchemy import Engine, text

# A bank names its encoder once all of it is done. Until then its memories are counted one by one.
_PROGRESS = text("""
SELECT coalesce(sum(CASE
    WHEN encoder = :encoder THEN size
    ELSE least(size - 1, (SELECT count(*) FROM memories WHERE bank_id = b.id AND encoder = :encoder))
END), 0), coalesce(sum(size), 0) FROM banks b WHERE size > 0
""")


def count_encoded(engine: Engine, encoder_id: str) -> tuple[int, int]:
    """How many memories have this encoder's vectors, and how many there are."""
    with engine.connect() as connection:
        done, total = connection.execute(_PROGRESS, {"encoder": encoder_id}).one()
    return int(done), int(total)
