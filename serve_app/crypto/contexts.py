"""What binds a sealed value to its row, for those that a rotation seals anew. Part of the stored format."""

from uuid import UUID

GATEWAY_ACCOUNT = "gateway account"


def secret(name: str) -> str:
    return f"secret:{name}"


def tenant_key(tenant_id: int) -> str:
    return f"tenant:{tenant_id}"


def server_token(key_id: str) -> str:
    return f"token:{key_id}"


def bank_key(bank_id: UUID) -> str:
    return f"bank:{bank_id.hex}"


def key_name(key_id: str) -> str:
    return f"key name:{key_id}"


def org(org_id: str) -> str:
    return f"org:{org_id}"


def project(org_id: str, project_id: str) -> str:
    return f"project:{org_id!r}:{project_id!r}"


def member(member_id: str) -> str:
    return f"member:{member_id}"


def webhook(webhook_id: str) -> str:
    return f"webhook:{webhook_id}"


def export(export_id: str) -> str:
    return f"export:{export_id}"


def extraction(event_id: UUID) -> str:
    return f"extraction:{event_id}"


def block_config(block_id: UUID) -> str:
    return f"block config:{block_id}"


def block_state(block_id: UUID) -> str:
    return f"block state:{block_id}"


def block_entry(block_id: UUID, number: int) -> str:
    return f"block entry:{block_id}:{number}"
