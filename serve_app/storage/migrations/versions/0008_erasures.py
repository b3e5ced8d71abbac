"""The erasure log, which a restore reapplies, and when the store was last scrubbed. It holds ids and hashes only."""

from alembic import op

revision = "0008"
down_revision = "0007"

TABLES = """
CREATE TABLE erasures (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    xact bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
    erased_us bigint NOT NULL DEFAULT clock_us(),
    kind varchar NOT NULL,
    tenant_id bigint NOT NULL,
    subject varchar NOT NULL,
    parts uuid[] NOT NULL DEFAULT '{}'
);
CREATE INDEX ix_erasures_xact ON erasures (xact);
CREATE INDEX ix_erasures_erased_us ON erasures (erased_us);
CREATE INDEX ix_erasures_tenants ON erasures (tenant_id) WHERE kind = 'tenant';
-- Hashes do not compress.
ALTER TABLE erasures ALTER parts SET STORAGE EXTERNAL;

CREATE TABLE erasure_state (
    lineage uuid PRIMARY KEY,
    complete_since_us bigint NOT NULL,
    scrubbed_us bigint NOT NULL,
    scrubbed_xact bigint NOT NULL
);
INSERT INTO erasure_state VALUES (gen_random_uuid(), 0, clock_us(), 0);
"""

# Memories and files of code are logged by the statement that commits their removal, so ingest meets no trigger.
TRIGGERS = """
-- What goes with its tenant needs no entry of its own, whether by cascade or after the tenant's own entry.
CREATE FUNCTION log_erasure(what varchar, of_tenant bigint, named varchar) RETURNS void LANGUAGE sql AS $$
    INSERT INTO erasures (kind, tenant_id, subject) SELECT what, id, named FROM tenants
    WHERE id = of_tenant AND NOT EXISTS (SELECT FROM erasures WHERE tenant_id = of_tenant AND kind = 'tenant')
$$;

CREATE FUNCTION log_erased_tenant() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM erasures WHERE tenant_id = OLD.id AND kind <> 'tenant';
    INSERT INTO erasures (kind, tenant_id, subject) VALUES ('tenant', OLD.id, '');
    RETURN NULL;
END $$;
CREATE TRIGGER log_erasure AFTER DELETE ON tenants FOR EACH ROW EXECUTE FUNCTION log_erased_tenant();

CREATE FUNCTION log_erased_row() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    named varchar := OLD.id;
BEGIN
    -- Callers choose the ids of orgs and projects, so those are hashed.
    IF TG_ARGV[0] = 'project' THEN
        named := project_key(OLD.tenant_id, OLD.org_id, OLD.id);
    ELSIF TG_ARGV[0] = 'org' THEN
        named := project_key(OLD.tenant_id, OLD.id, '');
    END IF;
    PERFORM log_erasure(TG_ARGV[0], OLD.tenant_id, named);
    RETURN NULL;
END $$;
CREATE TRIGGER log_erasure AFTER DELETE ON banks FOR EACH ROW EXECUTE FUNCTION log_erased_row('bank');
CREATE TRIGGER log_erasure AFTER DELETE ON blocks FOR EACH ROW EXECUTE FUNCTION log_erased_row('block');
CREATE TRIGGER log_erasure AFTER DELETE ON members FOR EACH ROW EXECUTE FUNCTION log_erased_row('member');
CREATE TRIGGER log_erasure AFTER DELETE ON webhooks FOR EACH ROW EXECUTE FUNCTION log_erased_row('webhook');
CREATE TRIGGER log_erasure AFTER DELETE ON organizations FOR EACH ROW EXECUTE FUNCTION log_erased_row('org');
CREATE TRIGGER log_erasure AFTER DELETE ON projects FOR EACH ROW EXECUTE FUNCTION log_erased_row('project');
CREATE TRIGGER log_retirement AFTER UPDATE OF deleted_us ON projects FOR EACH ROW
    WHEN (OLD.deleted_us IS NULL AND NEW.deleted_us IS NOT NULL) EXECUTE FUNCTION log_erased_row('project');
CREATE TRIGGER log_erasure AFTER DELETE ON api_keys FOR EACH ROW EXECUTE FUNCTION log_erased_row('key');
CREATE TRIGGER log_revocation AFTER UPDATE OF revoked_us ON api_keys FOR EACH ROW
    WHEN (OLD.revoked_us IS NULL AND NEW.revoked_us IS NOT NULL) EXECUTE FUNCTION log_erased_row('key');

CREATE FUNCTION log_hard_resets() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM log_erasure('hard_reset', tenant_id, id::text) FROM blocks
    WHERE id = ANY (ARRAY(SELECT DISTINCT block_id FROM gone));
    RETURN NULL;
END $$;
CREATE TRIGGER log_erasure AFTER DELETE ON block_entries REFERENCING OLD TABLE AS gone
    FOR EACH STATEMENT EXECUTE FUNCTION log_hard_resets();

CREATE FUNCTION log_soft_resets() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM log_erasure('soft_reset', tenant_id, id::text) FROM blocks
    WHERE id = ANY (ARRAY(SELECT DISTINCT block_id FROM changed WHERE NOT is_in_chat));
    RETURN NULL;
END $$;
CREATE TRIGGER log_reset AFTER UPDATE ON block_entries REFERENCING NEW TABLE AS changed
    FOR EACH STATEMENT EXECUTE FUNCTION log_soft_resets();
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(TABLES + TRIGGERS)
