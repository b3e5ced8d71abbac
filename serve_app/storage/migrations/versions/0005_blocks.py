"""Blocks, and their chats, which are also their queues and their logs."""

from alembic import op

revision = "0005"
down_revision = "0004"

BLOCKS = """
CREATE TABLE blocks (
    id uuid PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    org_id varchar NOT NULL,
    project_id varchar NOT NULL,
    name varchar NOT NULL,
    sealed_config bytea NOT NULL,
    sealed_state bytea NOT NULL,
    created_us bigint NOT NULL,
    started_us bigint,
    archived_us bigint,
    due_us bigint,
    lease uuid
);
CREATE INDEX ix_blocks_name ON blocks (tenant_id, name);
CREATE UNIQUE INDEX ix_blocks_live_name ON blocks (tenant_id, name) WHERE archived_us IS NULL;
CREATE INDEX ix_blocks_due ON blocks (tenant_id, due_us) WHERE due_us IS NOT NULL;
CREATE INDEX ix_blocks_lease ON blocks (lease) WHERE lease IS NOT NULL;

CREATE TABLE block_entries (
    block_id uuid NOT NULL REFERENCES blocks ON DELETE CASCADE,
    number bigint NOT NULL,
    role varchar NOT NULL,
    is_waiting boolean NOT NULL,
    is_in_chat boolean NOT NULL,
    run_us bigint NOT NULL,
    created_us bigint NOT NULL,
    sealed_content bytea NOT NULL,
    PRIMARY KEY (block_id, number)
);
CREATE INDEX ix_block_entries_waiting ON block_entries (block_id, number) WHERE is_waiting;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(BLOCKS)
