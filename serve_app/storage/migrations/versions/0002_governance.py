"""Counts, updates and hidden memories; organisations, projects and members; webhooks and exports."""

from alembic import op

revision = "0002"
down_revision = "0001"

MEMORIES = """
CREATE FUNCTION project_key(tenant_id bigint, org_id varchar, project_id varchar) RETURNS uuid
LANGUAGE sql STABLE RETURN encode(substr(sha256(
    convert_to(tenant_id::text || ':' || length(org_id)::text || ':' || org_id || project_id, 'UTF8')
), 1, 16), 'hex')::uuid;

CREATE FUNCTION clock_us() RETURNS bigint
LANGUAGE sql RETURN (extract(epoch FROM clock_timestamp()) * 1000000)::bigint;

ALTER TABLE banks ADD project_key uuid, ADD size bigint, ADD created_us bigint;
UPDATE banks b SET project_key = project_key(tenant_id, org_id, project_id), (size, created_us) = (
    SELECT count(*), coalesce(min(updated_us), b.version) FROM memories WHERE bank_id = b.id);
ALTER TABLE banks ALTER project_key SET NOT NULL, ALTER size SET NOT NULL, ALTER created_us SET NOT NULL;
CREATE INDEX ix_banks_project_key ON banks (project_key);

ALTER TABLE memories ADD project_key uuid, ADD stored_us bigint, ADD hidden_us bigint;
UPDATE memories m SET project_key = b.project_key, stored_us = m.updated_us FROM banks b WHERE b.id = m.bank_id;
ALTER TABLE memories ALTER project_key SET NOT NULL, ALTER stored_us SET NOT NULL;
CREATE INDEX ix_memories_project ON memories (project_key, created_us, id);
CREATE INDEX ix_memories_bank_hidden ON memories (bank_id, hidden_us) WHERE hidden_us IS NOT NULL;
CREATE INDEX ix_memories_project_hidden ON memories (project_key, hidden_us) WHERE hidden_us IS NOT NULL;

CREATE TABLE project_sizes (
    project_key uuid NOT NULL,
    partition integer NOT NULL,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    org_id varchar NOT NULL,
    project_id varchar NOT NULL,
    size bigint NOT NULL,
    PRIMARY KEY (project_key, partition)
) WITH (fillfactor = 50);
CREATE INDEX ix_project_sizes_tenant_id ON project_sizes (tenant_id);
INSERT INTO project_sizes
SELECT project_key, partition, tenant_id, org_id, project_id, sum(size) FROM banks GROUP BY 1, 2, 3, 4, 5;

CREATE TABLE tallies (
    bank_id uuid NOT NULL REFERENCES banks ON DELETE CASCADE,
    field varchar NOT NULL,
    name varchar NOT NULL,
    tenant_id bigint NOT NULL,
    size bigint NOT NULL,
    created_us bigint NOT NULL,
    updated_us bigint NOT NULL,
    PRIMARY KEY (bank_id, field, name)
) WITH (fillfactor = 70);
CREATE INDEX ix_tallies_name ON tallies (tenant_id, field, name);
INSERT INTO tallies
SELECT bank_id, field, name, tenant_id, count(*), min(updated_us), max(updated_us)
FROM memories, LATERAL (VALUES ('agent_id', agent_id), ('app_id', app_id), ('run_id', run_id)) AS tag(field, name)
WHERE name IS NOT NULL GROUP BY 1, 2, 3, 4;

ALTER TABLE history ADD sealed_content bytea;
CREATE INDEX ix_history_deleted ON history (memory_id) WHERE event = 'DELETE';

ALTER TABLE events ALTER org_id DROP NOT NULL, ALTER project_id DROP NOT NULL, ADD error varchar;
DROP INDEX ix_events_created_us;
CREATE INDEX ix_events_tenant ON events (tenant_id, created_us);
"""

GOVERNANCE = """
CREATE TABLE organizations (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    id varchar NOT NULL,
    owner_id varchar,
    sealed_content bytea,
    created_us bigint NOT NULL,
    updated_us bigint NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
INSERT INTO organizations (tenant_id, id, created_us, updated_us)
SELECT tenant_id, org_id, min(created_us), min(created_us) FROM (
    SELECT id AS tenant_id, 'default_org' AS org_id, created_us FROM tenants
    UNION ALL SELECT tenant_id, org_id, created_us FROM api_keys WHERE org_id IS NOT NULL
) named GROUP BY 1, 2;

CREATE TABLE projects (
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    id varchar NOT NULL,
    org_id varchar NOT NULL,
    implies_org boolean NOT NULL,
    sealed_content bytea,
    created_us bigint NOT NULL,
    updated_us bigint NOT NULL,
    deleted_us bigint,
    PRIMARY KEY (tenant_id, id, org_id)
);
INSERT INTO projects (tenant_id, id, org_id, implies_org, created_us, updated_us)
SELECT tenant_id, project_id, org_id, false, min(created_us), min(created_us) FROM (
    SELECT id AS tenant_id, 'default_project' AS project_id, 'default_org' AS org_id, created_us FROM tenants
    UNION ALL SELECT tenant_id, coalesce(project_id, 'default_project'), org_id, created_us
    FROM api_keys WHERE org_id IS NOT NULL
) named GROUP BY 1, 2, 3;

CREATE TABLE members (
    id varchar PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    org_id varchar NOT NULL,
    project_id varchar,
    email_digest bytea NOT NULL,
    sealed_email bytea NOT NULL,
    role varchar NOT NULL,
    created_us bigint NOT NULL,
    updated_us bigint NOT NULL
);
CREATE INDEX ix_members_org ON members (tenant_id, org_id, email_digest);

ALTER TABLE api_keys ADD member_id varchar, ADD sealed_name bytea;

CREATE TABLE webhooks (
    id varchar PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    org_id varchar,
    project_id varchar NOT NULL,
    owner_id varchar NOT NULL,
    event_types text[] NOT NULL,
    is_active boolean NOT NULL,
    sealed_content bytea NOT NULL,
    created_us bigint NOT NULL,
    updated_us bigint NOT NULL
);
CREATE INDEX ix_webhooks_project ON webhooks (tenant_id, project_id);

-- No foreign key, which would fail a write that races a webhook's deletion.
CREATE TABLE outbox (
    id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY,
    webhook_id varchar NOT NULL,
    event varchar NOT NULL,
    memory_id varchar NOT NULL,
    org_id varchar NOT NULL,
    user_id varchar NOT NULL,
    agent_id varchar,
    app_id varchar,
    run_id varchar,
    created_us bigint NOT NULL,
    due_us bigint NOT NULL,
    attempts integer NOT NULL DEFAULT 0
);
CREATE INDEX ix_outbox_due ON outbox (webhook_id, due_us, id);

CREATE TABLE exports (
    id varchar PRIMARY KEY,
    tenant_id bigint NOT NULL REFERENCES tenants ON DELETE CASCADE,
    key_id varchar NOT NULL,
    org_id varchar,
    project_id varchar,
    filters_digest bytea NOT NULL,
    sealed_content bytea NOT NULL,
    created_us bigint NOT NULL
);
CREATE INDEX ix_exports_key ON exports (key_id, created_us);
"""

# Bitmap scans let an erasure visit each page once.
COMMIT_FUNCTION = """
CREATE OR REPLACE FUNCTION commit_bank_changes(changes jsonb) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_bitmapscan = on AS $$
DECLARE
    bank record;
    edit record;
    hook record;
    of_project uuid;
    now_us bigint := clock_us();
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    FOR bank IN SELECT * FROM jsonb_to_recordset(changes) AS b(
        id uuid, tenant_id bigint, org_id varchar, project_id varchar, user_id varchar, partition integer,
        epoch bigint, old_version bigint, version bigint, wrapped_key text, encoder varchar, growth bigint,
        erase text, removals varchar[], puts jsonb, edits jsonb, tallies jsonb, history jsonb, events jsonb
    ) LOOP
        PERFORM FROM leases
        WHERE partition = bank.partition AND epoch = bank.epoch AND shard_id IS NOT NULL FOR SHARE;
        IF NOT FOUND THEN
            RAISE 'lease lost' USING ERRCODE = 'RT001';
        END IF;

        IF bank.old_version = 0 THEN
            INSERT INTO banks (id, tenant_id, org_id, project_id, user_id, partition, version, wrapped_key, encoder,
                               project_key, size, created_us)
            VALUES (bank.id, bank.tenant_id, bank.org_id, bank.project_id, bank.user_id, bank.partition,
                    bank.version, decode(bank.wrapped_key, 'base64'), bank.encoder,
                    project_key(bank.tenant_id, bank.org_id, bank.project_id), coalesce(bank.growth, 0), bank.version)
            ON CONFLICT DO NOTHING RETURNING project_key INTO of_project;
        ELSE
            UPDATE banks SET version = bank.version, encoder = bank.encoder, size = size + coalesce(bank.growth, 0)
            WHERE id = bank.id AND version = bank.old_version RETURNING project_key INTO of_project;
        END IF;
        IF NOT FOUND THEN
            RAISE 'bank has moved on' USING ERRCODE = 'RT001';
        END IF;

        FOR hook IN SELECT id, event_types FROM webhooks WHERE tenant_id = bank.tenant_id
            AND project_id = bank.project_id AND coalesce(org_id, bank.org_id) = bank.org_id AND is_active
        LOOP
            INSERT INTO outbox (webhook_id, event, memory_id, org_id, user_id, agent_id, app_id, run_id,
                                created_us, due_us)
            SELECT hook.id, e.event, h.memory_id, bank.org_id, bank.user_id, h.agent_id, h.app_id, h.run_id,
                   h.created_us, now_us
            FROM jsonb_to_recordset(bank.history) AS h(
                memory_id varchar, event varchar, created_us bigint, agent_id varchar, app_id varchar,
                run_id varchar, categorized boolean
            ), LATERAL (VALUES (h.event), (CASE WHEN h.categorized THEN 'CATEGORIZE' END)) AS e(event)
            WHERE 'memory_' || lower(e.event) = ANY (hook.event_types);
            IF bank.erase IS NOT NULL AND 'memory_delete' = ANY (hook.event_types) THEN
                INSERT INTO outbox (webhook_id, event, memory_id, org_id, user_id, agent_id, app_id, run_id,
                                    created_us, due_us)
                SELECT hook.id, 'DELETE', id, bank.org_id, bank.user_id, agent_id, app_id, run_id, bank.version, now_us
                FROM memories WHERE bank_id = bank.id;
            END IF;
        END LOOP;

        IF bank.removals IS NOT NULL THEN
            DELETE FROM memories WHERE tenant_id = bank.tenant_id AND id = ANY (bank.removals);
        END IF;
        IF bank.puts IS NOT NULL THEN
            INSERT INTO memories (tenant_id, id, bank_id, project_key, agent_id, app_id, run_id, created_us,
                                  updated_us, stated_us, stored_us, hidden_us, sealed_content, encoder, sealed_vectors)
            SELECT bank.tenant_id, p.id, bank.id, of_project, p.agent_id, p.app_id, p.run_id, p.created_us,
                   p.updated_us, p.stated_us, now_us, p.hidden_us, decode(p.sealed_content, 'base64'), p.encoder,
                   decode(p.sealed_vectors, 'base64')
            FROM jsonb_to_recordset(bank.puts) AS p(
                id varchar, agent_id varchar, app_id varchar, run_id varchar, created_us bigint, updated_us bigint,
                stated_us bigint, hidden_us bigint, sealed_content text, encoder varchar, sealed_vectors text);
        END IF;
        IF bank.edits IS NOT NULL THEN
            FOR edit IN SELECT * FROM jsonb_to_recordset(bank.edits) AS e(
                id varchar, agent_id varchar, app_id varchar, run_id varchar, created_us bigint, updated_us bigint,
                stated_us bigint, hidden_us bigint, sealed_content text, encoder varchar, sealed_vectors text
            ) LOOP
                UPDATE memories SET agent_id = edit.agent_id, app_id = edit.app_id, run_id = edit.run_id,
                    created_us = edit.created_us, updated_us = edit.updated_us, stated_us = edit.stated_us,
                    hidden_us = edit.hidden_us, sealed_content = decode(edit.sealed_content, 'base64'),
                    encoder = coalesce(edit.encoder, encoder),
                    sealed_vectors = coalesce(decode(edit.sealed_vectors, 'base64'), sealed_vectors)
                WHERE tenant_id = bank.tenant_id AND id = edit.id;
            END LOOP;
        END IF;

        IF bank.tallies IS NOT NULL THEN
            FOR edit IN
                INSERT INTO tallies AS old_tally (bank_id, field, name, tenant_id, size, created_us, updated_us)
                SELECT bank.id, t.field, t.name, bank.tenant_id, t.growth, bank.version, bank.version
                FROM jsonb_to_recordset(bank.tallies) AS t(field varchar, name varchar, growth bigint)
                ON CONFLICT (bank_id, field, name)
                DO UPDATE SET size = old_tally.size + excluded.size, updated_us = excluded.updated_us
                RETURNING field, name, size
            LOOP
                CONTINUE WHEN edit.size > 0;
                DELETE FROM tallies WHERE bank_id = bank.id AND field = edit.field AND name = edit.name;
            END LOOP;
        END IF;

        IF bank.history IS NOT NULL THEN
            FOR edit IN SELECT * FROM jsonb_to_recordset(bank.history)
                AS h(memory_id varchar, event varchar, traceless boolean) WHERE event = 'DELETE'
            LOOP
                IF edit.traceless THEN
                    DELETE FROM history WHERE bank_id = bank.id AND memory_id = edit.memory_id;
                ELSE
                    UPDATE history SET sealed_content = NULL
                    WHERE bank_id = bank.id AND memory_id = edit.memory_id AND sealed_content IS NOT NULL;
                END IF;
            END LOOP;
            INSERT INTO history (bank_id, memory_id, event, created_us, sealed_content)
            SELECT bank.id, h.memory_id, h.event, h.created_us, decode(h.sealed_content, 'base64')
            FROM jsonb_to_recordset(bank.history)
                AS h(memory_id varchar, event varchar, created_us bigint, sealed_content text, traceless boolean)
            WHERE h.traceless IS NULL;
        END IF;

        IF bank.events IS NOT NULL THEN
            INSERT INTO events AS part (tenant_id, id, event_type, org_id, project_id, bank_id, memory_ids,
                                        latency_ms, created_us)
            SELECT bank.tenant_id, e.* FROM jsonb_to_recordset(bank.events) AS e(
                id uuid, event_type varchar, org_id varchar, project_id varchar, bank_id uuid, memory_ids text[],
                latency_ms float8, created_us bigint)
            ON CONFLICT (id) DO UPDATE SET memory_ids = part.memory_ids || excluded.memory_ids,
                latency_ms = greatest(part.latency_ms, excluded.latency_ms);
        END IF;

        IF bank.erase = 'bank' THEN
            DELETE FROM banks WHERE id = bank.id;
        ELSIF bank.erase = 'memories' THEN
            UPDATE history SET sealed_content = NULL WHERE bank_id = bank.id AND sealed_content IS NOT NULL;
            WITH erased AS (DELETE FROM memories WHERE bank_id = bank.id RETURNING id)
            INSERT INTO history (bank_id, memory_id, event, created_us)
            SELECT bank.id, id, 'DELETE', bank.version FROM erased;
            DELETE FROM tallies WHERE bank_id = bank.id;
        END IF;
    END LOOP;

    -- Last and in order, since a shard's commits share these rows.
    INSERT INTO project_sizes AS counted (project_key, partition, tenant_id, org_id, project_id, size)
    SELECT project_key(tenant_id, org_id, project_id), partition, tenant_id, org_id, project_id, sum(growth)
    FROM jsonb_to_recordset(changes)
        AS b(tenant_id bigint, org_id varchar, project_id varchar, partition integer, growth bigint)
    WHERE growth IS NOT NULL GROUP BY 2, 3, 4, 5 ORDER BY 2, 3, 4, 5
    ON CONFLICT (project_key, partition) DO UPDATE SET size = counted.size + excluded.size;
END $$;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(MEMORIES + GOVERNANCE + COMMIT_FUNCTION)
