"""Indexed code: repositories, their files, and the vectors that they share."""

from alembic import op

revision = "0006"
down_revision = "0005"

TABLES = """
CREATE TABLE code_repos (
    id uuid PRIMARY KEY,
    bank_id uuid NOT NULL REFERENCES banks ON DELETE CASCADE,
    version bigint NOT NULL,
    sealed_name bytea NOT NULL
);
CREATE INDEX ix_code_repos_bank_id ON code_repos (bank_id);

CREATE TABLE code_files (
    repo_id uuid NOT NULL REFERENCES code_repos ON DELETE CASCADE,
    id uuid NOT NULL,
    sealed_outline bytea NOT NULL,
    PRIMARY KEY (repo_id, id)
);
ALTER TABLE code_files ALTER sealed_outline SET STORAGE EXTERNAL;

CREATE TABLE code_vectors (
    bank_id uuid NOT NULL REFERENCES banks ON DELETE CASCADE,
    key bigint NOT NULL,
    uses integer NOT NULL,
    encoder varchar,
    sealed_vector bytea,
    PRIMARY KEY (bank_id, key)
);
"""

COMMIT_FUNCTION = """
CREATE FUNCTION commit_code_change(given jsonb) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    change record;
    item record;
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    SELECT * INTO change FROM jsonb_to_record(given) AS c(
        partition integer, epoch bigint, bank_id uuid, wrapped_key text, repo_id uuid, old_version bigint,
        version bigint, sealed_name text, removals uuid[], encoder varchar);
    PERFORM FROM leases WHERE partition = change.partition AND epoch = change.epoch AND shard_id IS NOT NULL FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'lease lost' USING ERRCODE = 'RT001';
    END IF;
    PERFORM FROM banks WHERE id = change.bank_id AND wrapped_key = decode(change.wrapped_key, 'base64') FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE 'bank was erased' USING ERRCODE = 'RT001';
    END IF;
    -- A bank's repositories share vectors, so they take turns.
    PERFORM pg_advisory_xact_lock(uuid_hash_extended(change.bank_id, 0));

    FOR item IN SELECT * FROM jsonb_to_recordset(given->'vectors') AS v(key bigint, sealed_vector text) LOOP
        UPDATE code_vectors SET encoder = change.encoder, sealed_vector = decode(item.sealed_vector, 'base64')
        WHERE bank_id = change.bank_id AND key = item.key;
    END LOOP;
    IF change.version IS NULL THEN
        RETURN;
    END IF;

    IF change.old_version = 0 THEN
        INSERT INTO code_repos VALUES (
            change.repo_id, change.bank_id, change.version, decode(change.sealed_name, 'base64')
        ) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE code_repos SET version = change.version WHERE id = change.repo_id AND version = change.old_version;
    END IF;
    IF NOT FOUND THEN
        RAISE 'repository has moved on' USING ERRCODE = 'RT001';
    END IF;

    DELETE FROM code_files WHERE repo_id = change.repo_id AND id = ANY (change.removals);
    INSERT INTO code_files SELECT change.repo_id, f.id, decode(f.sealed_outline, 'base64')
    FROM jsonb_to_recordset(given->'puts') AS f(id uuid, sealed_outline text);
    DELETE FROM code_repos WHERE id = change.repo_id
        AND NOT EXISTS (SELECT FROM code_files WHERE repo_id = change.repo_id);

    FOR item IN
        INSERT INTO code_vectors AS shared (bank_id, key, uses)
        SELECT change.bank_id, u.key::bigint, u.value::integer FROM jsonb_each_text(given->'growth') u
        ON CONFLICT (bank_id, key) DO UPDATE SET uses = shared.uses + excluded.uses RETURNING key, uses
    LOOP
        CONTINUE WHEN item.uses > 0;
        DELETE FROM code_vectors WHERE bank_id = change.bank_id AND key = item.key;
    END LOOP;
END $$;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(TABLES + COMMIT_FUNCTION)
