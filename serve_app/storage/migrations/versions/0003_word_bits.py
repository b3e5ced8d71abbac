"""Vectors now come with their words' bits. This has each bank encoded again, in the background."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("UPDATE banks SET encoder = NULL")
