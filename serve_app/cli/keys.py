"""Commands for keys. They go straight to the store, so the server need not be running."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from serve_app.cli.options import DataDir, printable, settings_for, store_for
from serve_app.desk.view import MAX_AGE_S
from serve_app.kit.times import as_datetime
from serve_app.records.callers import Role
from serve_app.records.scope_ids import clean_scope_id, optional_scope_id
from serve_app.tenants.schemas import KeyRequest

if TYPE_CHECKING:
    from serve_app.tenants.repository import TenantRepository

key_commands = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)


@contextmanager
def tenants_in(data_dir: Path | None, *, may_create: bool = False) -> Iterator["TenantRepository"]:
    from serve_app.tenants.repository import TenantRepository

    with store_for(settings_for(data_dir), may_create=may_create) as store:
        yield TenantRepository(store)


def echo_table(rows: list[list[str]]) -> None:
    shown = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for row in shown:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@key_commands.command()
def create(
    tenant: Annotated[str, typer.Option(help="Made if it does not exist.")],
    role: Annotated[Role, typer.Option(case_sensitive=False, help="A VIEWER may only read.")] = Role.ADMIN,
    org: Annotated[str | None, typer.Option(help="Tie the key to one org_id.")] = None,
    project: Annotated[str | None, typer.Option(help="Tie the key to one project_id.")] = None,
    user: Annotated[str | None, typer.Option(help="Tie the key to one user_id.")] = None,
    member: Annotated[str | None, typer.Option(help="Tie the key to a member, by e-mail address.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Print a new key. It is stored hashed, so it cannot be shown again."""
    name = clean_scope_id("--tenant", tenant)
    ties = (
        optional_scope_id("--org", org),
        optional_scope_id("--project", project),
        optional_scope_id("--user", user),
    )
    with tenants_in(data_dir, may_create=True) as tenants:
        typer.echo(tenants.create_key(name, KeyRequest(None, role.value, *ties, member)))


@key_commands.command("list")
def list_keys(
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's keys.")] = None,
    data_dir: DataDir = None,
) -> None:
    """Show each key's id, tenant, first characters, role and ties."""
    rows = [["ID", "TENANT", "KEY", "ROLE", "CREATED", "STATUS", "TIES"]]
    with tenants_in(data_dir) as tenants:
        for owner, key in tenants.list_keys(optional_scope_id("--tenant", tenant)):
            ties = {"org": key.org_id, "project": key.project_id, "user": key.user_id, "member": key.member_id}
            tied = " ".join(f"{name}={value}" for name, value in ties.items() if value)
            created = f"{as_datetime(key.created_us):%Y-%m-%d}"
            status = "revoked" if key.revoked_us else "active"
            rows.append([key.id, owner.name, f"{key.hint}...", key.role, created, status, tied])
    echo_table(rows)


@key_commands.command()
def revoke(
    key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")], data_dir: DataDir = None
) -> None:
    """Revoke a key. Once this returns, no replica accepts it."""
    with tenants_in(data_dir) as tenants:
        key_id = tenants.revoke_key(key.strip())
    time.sleep(MAX_AGE_S)
    typer.echo(f"Revoked {key_id}.")
