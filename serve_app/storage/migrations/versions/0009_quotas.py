"""A quota on each tenant's stored memories, and a mark on the tenants whose erasure has begun."""

from alembic import op

revision = "0009"
down_revision = "0008"

QUOTAS = """
ALTER TABLE tenants ADD max_memories bigint, ADD erasing_us bigint;

-- Returns the quota, having changed nothing, if the changes would pass it.
CREATE FUNCTION commit_within_quota(of_tenant bigint, growth bigint, changes jsonb) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    quota bigint := (SELECT max_memories FROM tenants WHERE id = of_tenant);
BEGIN
    IF quota IS NOT NULL THEN
        -- Held until the commit, so the next in line counts these too. The id itself is governance's lock.
        PERFORM pg_advisory_xact_lock(-of_tenant);
        IF growth + (SELECT coalesce(sum(size), 0) FROM project_sizes WHERE tenant_id = of_tenant) > quota THEN
            RETURN quota;
        END IF;
    END IF;
    PERFORM commit_bank_changes(changes);
    RETURN NULL;
END $$;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(QUOTAS)
