"""Commands for tenants. They go straight to the store, so the server need not be running."""

import math
import time
from collections import Counter
from typing import Annotated

import typer

from serve_app.cli.keys import echo_table, tenants_in
from serve_app.cli.options import DataDir, printable
from serve_app.desk.view import MAX_AGE_S
from serve_app.errors import InvalidRequest
from serve_app.kit.times import as_datetime
from serve_app.records.scope_ids import clean_scope_id

REPORT_INTERVAL_S = 5
_LIMIT_WORDS = {
    "rate_limit_per_second": ("Limited to {:g} requests a second.", "The default limit applies."),
    "monthly_tokens": ("Capped at {:,} tokens a month.", "Tokens are not capped."),
    "max_memories": ("The quota is {:,} memories.", "Memories have no quota."),
}

tenant_commands = typer.Typer(help="List, create, limit and erase tenants.", no_args_is_help=True)

PerSecond = Annotated[float | None, typer.Option(help="Requests a second; 0 returns to the default.")]
MonthlyTokens = Annotated[
    int | None, typer.Option(min=0, max=2**62, help="Model tokens in a calendar month; 0 lifts the cap.")
]
Memories = Annotated[int | None, typer.Option(min=0, max=2**62, help="Stored memories; 0 lifts the quota.")]


@tenant_commands.command("list")
def list_tenants(data_dir: DataDir = None) -> None:
    """Show each tenant's memories and limits."""
    rows = [["TENANT", "CREATED", "STATUS", "MEMORIES", "QUOTA", "PER-SECOND", "MONTHLY-TOKENS"]]
    with tenants_in(data_dir) as tenants:
        for tenant, memories in tenants.list_tenants():
            created, status = f"{as_datetime(tenant.created_us):%Y-%m-%d}", "erasing" if tenant.erasing_us else "active"
            limits = tenant.max_memories, tenant.rate_limit_per_second, tenant.monthly_tokens
            rows.append([tenant.name, created, status, str(memories), *(_figure(each, "-") for each in limits)])
    echo_table(rows)


@tenant_commands.command()
def show(tenant: str, data_dir: DataDir = None) -> None:
    """Show what a tenant holds and uses, and its limits."""
    with tenants_in(data_dir) as tenants:
        found = tenants.named(clean_scope_id("TENANT", tenant))
        holdings = tenants.holdings(found.id)
    echo_table(
        [
            ["Tenant", found.name],
            ["Id", str(found.id)],
            ["Created", f"{as_datetime(found.created_us):%Y-%m-%d}"],
            ["Status", "erasing: `retentive tenant erase` finishes it" if found.erasing_us else "active"],
            *([name.replace("_", " ").capitalize(), str(count)] for name, count in holdings._asdict().items()),
            ["Quota of memories", _figure(found.max_memories, "none")],
            ["Requests a second", _figure(found.rate_limit_per_second, "the default")],
            ["Tokens a month", _figure(found.monthly_tokens, "no cap")],
        ]
    )


@tenant_commands.command()
def create(
    tenant: str,
    per_second: PerSecond = None,
    monthly_tokens: MonthlyTokens = None,
    memories: Memories = None,
    data_dir: DataDir = None,
) -> None:
    """Make a tenant, with its limits and no key. `retentive key create` gives it one."""
    name, limits = clean_scope_id("TENANT", tenant), _limits(per_second, monthly_tokens, memories)
    with tenants_in(data_dir, may_create=True) as tenants:
        tenants.create_tenant(name, **limits)
    typer.echo(f"Made the tenant {printable(name)}.")
    _echo_limits(limits)


@tenant_commands.command()
def limit(
    tenant: str,
    per_second: PerSecond = None,
    monthly_tokens: MonthlyTokens = None,
    memories: Memories = None,
    data_dir: DataDir = None,
) -> None:
    """Set a tenant's rate limit, cap on tokens or quota of memories. Once this returns, every replica applies it."""
    if not (limits := _limits(per_second, monthly_tokens, memories)):
        raise InvalidRequest("Give one or more of `--per-second`, `--monthly-tokens` and `--memories`.")
    with tenants_in(data_dir) as tenants:
        tenants.set_limits(clean_scope_id("TENANT", tenant), **limits)
    time.sleep(MAX_AGE_S)
    _echo_limits(limits)


@tenant_commands.command()
def erase(
    tenant: str,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Delete a tenant and all that it holds, for good. If it is cut short, run it again."""
    name = clean_scope_id("TENANT", tenant)
    with tenants_in(data_dir) as tenants:
        tenant_id = tenants.named(name).id
        if not yes:
            memories = tenants.holdings(tenant_id).memories
            question = f"This erases {printable(name)} and its {memories:,} memories for good. Type its name to go on"
            if typer.prompt(question, err=True).strip() != name:
                raise InvalidRequest("That is not its name, so nothing was erased.")
        erasure, report_at = tenants.erasure_of(tenant_id), time.monotonic() + REPORT_INTERVAL_S
        erasure.shut_out()
        time.sleep(MAX_AGE_S)
        typer.echo("Its keys no longer work.", err=True)
        deleted: Counter[str] = Counter()
        for table, rows in erasure.delete_rows():
            deleted[table] += rows
            if time.monotonic() > report_at:
                report_at = time.monotonic() + REPORT_INTERVAL_S
                typer.echo(f"Deleted {deleted.total():,} rows so far.", err=True)
        erasure.finish()
    typer.echo(f"Erased {printable(name)}: {deleted['memories']:,} memories.")


def _limits(per_second: float | None, monthly_tokens: int | None, memories: int | None) -> dict[str, float | None]:
    """Those that were given, by their columns."""
    if not 0 <= (per_second or 0) < math.inf:
        raise InvalidRequest("`--per-second` must be a number, 0 or more.")
    given = zip(_LIMIT_WORDS, (per_second, monthly_tokens, memories), strict=True)
    return {column: value or None for column, value in given if value is not None}


def _echo_limits(limits: dict[str, float | None]) -> None:
    for column, value in limits.items():
        limited, lifted = _LIMIT_WORDS[column]
        typer.echo(limited.format(value) if value else lifted)


def _figure(value: float | None, unset: str) -> str:
    return unset if value is None else str(value).removesuffix(".0")
