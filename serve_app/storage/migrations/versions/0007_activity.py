"""Each tenant's traffic over time, and what became of webhooks' deliveries. Neither holds content or a user's id.

Each bank's tallies now also count its memories that have feedback.
"""

from alembic import op

revision = "0007"
down_revision = "0006"

ACTIVITY = """
CREATE TABLE traffic (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    step_s integer NOT NULL,
    start_us bigint NOT NULL,
    kind varchar NOT NULL,
    refused bigint NOT NULL,
    failed bigint NOT NULL,
    latencies bigint[] NOT NULL,
    expires_us bigint NOT NULL,
    PRIMARY KEY (tenant_id, step_s, start_us, kind)
) WITH (fillfactor = 70);
CREATE INDEX ix_traffic_expires_us ON traffic (expires_us);

-- No foreign key, which would fail a delivery that races its webhook's deletion.
CREATE TABLE deliveries (
    webhook_id varchar NOT NULL,
    id bigint NOT NULL,
    event varchar NOT NULL,
    memory_id varchar NOT NULL,
    status varchar NOT NULL,
    attempts integer NOT NULL,
    fault varchar,
    latency_ms float8 NOT NULL,
    created_us bigint NOT NULL,
    tried_us bigint NOT NULL,
    PRIMARY KEY (webhook_id, id)
);
CREATE INDEX ix_deliveries_created_us ON deliveries (created_us);

-- Feedback is sealed, so any of the memories stored by now may have some. A count that is too high hides none.
INSERT INTO tallies (bank_id, field, name, tenant_id, size, created_us, updated_us)
SELECT id, 'feedback', '', tenant_id, size, version, version FROM banks WHERE size > 0;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(ACTIVITY)
