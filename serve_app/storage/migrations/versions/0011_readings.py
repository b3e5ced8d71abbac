"""Vectors now come with their passages' readings. A short memory then passes 2 KB, but is still read in one piece."""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.execute("ALTER TABLE memories SET (toast_tuple_target = 8160)")
