"""Root and tenant keys have generations, and Postgres refuses what is sealed under one that is being dropped.

A writer holds a key's advisory lock shared until it commits, and a rotation takes it alone to retire the key.
"""

from alembic import op

revision = "0010"
down_revision = "0009"

FUNCTIONS = """
ALTER TABLE tenants ADD min_key_generation integer NOT NULL DEFAULT 0;

CREATE FUNCTION generation_of(sealed bytea) RETURNS integer LANGUAGE sql IMMUTABLE RETURN CASE
    WHEN substr(sealed, 1, 1) = '\\x02'
        THEN ('x' || encode(substr(sealed, length(sealed) - 3), 'hex'))::bit(32)::integer
    WHEN length(sealed) > 0 THEN 0 END;

-- A bank's key keeps its nonce when it is wrapped anew, so that tells it from a later bank's.
CREATE FUNCTION nonce_of(sealed bytea) RETURNS bytea LANGUAGE sql IMMUTABLE RETURN substr(sealed, 2, 12);

-- Tenants share 64 locks, so that a transaction over many of them cannot fill the lock table. Null is the root key.
CREATE FUNCTION lock_key(tenant_id bigint, alone boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    slot integer := coalesce(tenant_id & 63, -1);
BEGIN
    IF alone THEN
        PERFORM pg_advisory_xact_lock(1381256025, slot);
    ELSE
        PERFORM pg_advisory_xact_lock_shared(1381256025, slot);
    END IF;
END $$;

CREATE FUNCTION tenant_key_is_retired(tenant_id bigint, sealed bytea) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_key(tenant_id, false);
    RETURN EXISTS (SELECT FROM tenants WHERE id = tenant_id AND min_key_generation > generation_of(sealed));
END $$;

CREATE FUNCTION root_key_is_retired(sealed bytea) RETURNS boolean LANGUAGE plpgsql STRICT AS $$
BEGIN
    PERFORM lock_key(NULL, false);
    RETURN EXISTS (SELECT FROM secrets WHERE name = 'id_key' AND generation_of(sealed_value) > generation_of(sealed));
END $$;

CREATE FUNCTION tenant_of_block(block_id uuid) RETURNS bigint
LANGUAGE sql RETURN (SELECT tenant_id FROM blocks WHERE id = block_id);

CREATE FUNCTION refuse_retired_key() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'key was rotated' USING ERRCODE = 'RT001';
END $$;

DO $$ BEGIN
    EXECUTE replace(pg_get_functiondef('commit_code_change'::regproc),
        'wrapped_key = decode(change.wrapped_key, ''base64'')',
        'nonce_of(wrapped_key) = nonce_of(decode(change.wrapped_key, ''base64''))');
END $$;
"""

UNDER_ROOT_KEY = ["tenants.wrapped_key", "api_keys.sealed_token"]
UNDER_TENANT_KEY = [
    "banks.wrapped_key",
    "api_keys.sealed_name",
    "organizations.sealed_content",
    "projects.sealed_content",
    "members.sealed_email",
    "webhooks.sealed_content",
    "exports.sealed_content",
    "gateway_accounts.sealed_content",
    "extractions.sealed_content",
    "blocks.sealed_config",
    "blocks.sealed_state",
    "block_entries.sealed_content",
]


def _trigger(name: str) -> str:
    table, column = name.split(".")
    tenant = "tenant_of_block(NEW.block_id)" if table == "block_entries" else "NEW.tenant_id"
    check = "root_key_is_retired(" if name in UNDER_ROOT_KEY else f"tenant_key_is_retired({tenant}, "
    return f"""
    CREATE TRIGGER {column}_in_force AFTER INSERT OR UPDATE OF {column} ON {table}
    FOR EACH ROW WHEN ({check}NEW.{column})) EXECUTE FUNCTION refuse_retired_key();
    """


def upgrade() -> None:
    op.get_bind().exec_driver_sql(FUNCTIONS + "".join(map(_trigger, UNDER_ROOT_KEY + UNDER_TENANT_KEY)))
