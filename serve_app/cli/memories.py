"""`retentive add`, `search`, `forget` and `status`. They talk to a running server, with one of its keys."""

import json
import sys
import time
from typing import Annotated, Any

import typer

from serve_app.cli.connection import LOCAL_URL, Key, Url, server_at
from serve_app.cli.options import json_object, printable
from serve_app.errors import InvalidRequest

PATIENCE_S = 5
"""Someone is waiting, so a busy server is not asked again for long."""

Text = str | None
User = Annotated[Text, typer.Option("--user", "-u", help="A user_id. By default, the key's own.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, on one line.")]


def add(
    text: Annotated[str, typer.Argument(help="What to remember, or - to read it from stdin.")],
    user: User = None,
    kind: Annotated[Text, typer.Option(help="memory, fact, decision or code.")] = None,
    metadata: Annotated[Text, typer.Option(help="A JSON object.")] = None,
    agent: Text = None,
    app: Text = None,
    run: Text = None,
    org: Text = None,
    project: Text = None,
    as_json: AsJson = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Store a memory, and print its id. Running it again stores nothing twice."""
    body = _ids(user=user, agent=agent, app=app, run=run, org=org, project=project)
    fields = {"metadata": json_object("--metadata", metadata), "kind": kind, "text": _text_of(text)}
    added = server_at(url, key, PATIENCE_S).post("/v1/blink/ingest", body | fields)
    _show(as_json, added, added["id"])


def search(
    query: Annotated[str, typer.Argument(help="What to look for, or - to read it from stdin.")],
    user: Annotated[Text, typer.Option("--user", "-u", help="A user_id. By default, the whole project.")] = None,
    top_k: Annotated[int, typer.Option("--top-k", "-n", min=1, help="The most results to show.")] = 10,
    filters: Annotated[Text, typer.Option(help="A filter, as JSON.")] = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show the signals behind each score.")] = False,
    agent: Text = None,
    app: Text = None,
    run: Text = None,
    org: Text = None,
    project: Text = None,
    as_json: AsJson = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Find memories by meaning and keyword, best first."""
    body = _ids(user=user, agent=agent, app=app, run=run, org=org, project=project)
    asked = {"filters": json_object("--filters", filters), "top_k": top_k, "explain": explain, "query": _text_of(query)}
    results = server_at(url, key, PATIENCE_S).post("/v2/memories/search/", body | asked)["results"]
    lines = [line for result in results for line in _result_lines(result)]
    _show(as_json, {"results": results}, *lines or ["No memories were found."])


def forget(
    memory_id: Annotated[Text, typer.Argument(help="Without it, all of --user is erased.")] = None,
    user: Annotated[Text, typer.Option("--user", "-u", help="A user_id.")] = None,
    org: Text = None,
    project: Text = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Erase a whole user without asking.")] = False,
    as_json: AsJson = False,
    url: Url = LOCAL_URL,
    key: Key = None,
) -> None:
    """Erase one memory, or all of a user's, for good."""
    if memory_id is None and user is None:
        raise InvalidRequest("Give a memory's id, or --user to erase all of a user.")
    server = server_at(url, key, PATIENCE_S)
    if memory_id is None and not yes:
        if not sys.stdin.isatty():
            raise InvalidRequest("This would erase all of that user's memories. Add --yes if that is meant.")
        where = f"in {project}" if project else "in every project" + (f" of {org}" if org else "")
        typer.confirm(printable(f"Erase all memories of {user} {where}?"), abort=True, err=True)
    done = server.delete("/v1/blink/forget", _ids(memory=memory_id, user=user, org=org, project=project))
    _show(as_json, done, f"Forgot {_memories(done['deleted_count'])}.")


def status(as_json: AsJson = False, url: Url = LOCAL_URL, key: Key = None) -> None:
    """Show the server's health, and what the key reaches. The exit code is 1 unless all is well."""
    server = server_at(url, key, PATIENCE_S)
    account, started_at = server.get("/api/v1/account"), time.perf_counter()
    cluster = server.get("/api/v1/shards")
    latency_ms, unserved = round((time.perf_counter() - started_at) * 1000, 1), cluster["unserved_partitions"]
    health = f"{unserved} of {cluster['partitions']} partitions have no shard" if unserved else "healthy"
    ties = "".join(f", tied to {tie} {account[tie]}" for tie in ("org_id", "project_id", "user_id") if account[tie])
    lines = [
        f"Server   {server.name}, version {account['version']}: {health} ({latency_ms} ms)",
        f"Key      {account['role']} of the tenant {account['tenant']}{ties}",
        *(
            f"Project  {place['org_id']}/{place['project_id']}: {_memories(place['memories'])}"
            for place in account["projects"]
        ),
        *(
            f"Shard    {shard['name']}: {shard['status']}, {shard['partitions']} partitions"
            for shard in cluster["shards"]
        ),
    ]
    _show(as_json, {"status": "degraded" if unserved else "ok", "latency_ms": latency_ms} | account | cluster, *lines)
    raise typer.Exit(1 if unserved else 0)


def _ids(**given: Text) -> dict[str, Any]:
    """A blank one is sent too, and refused, so that an unset shell variable widens nothing."""
    return {f"{name}_id": value for name, value in given.items() if value is not None}


def _text_of(argument: str) -> str:
    if argument != "-":
        return argument
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        raise InvalidRequest("The text on stdin is not UTF-8.") from None


def _memories(count: int) -> str:
    return "1 memory" if count == 1 else f"{count:,} memories"


def _result_lines(result: dict[str, Any]) -> list[str]:
    first, *rest = result["memory"].replace("\r\n", "\n").expandtabs(4).split("\n")
    about = [result["id"], result["user_id"] or "(no user)", result["created_at"][:10]]
    signals = sorted(result.get("signals", {}).items(), key=lambda signal: -abs(signal[1]))
    parts = [f"{part:+6.2f} {name}" for name, part in signals]
    return [f"{result['score']:.2f}  {first}", *(f"      {line}" for line in [*rest, "  ".join(about), *parts])]


def _show(as_json: bool, answer: object, *lines: str) -> None:
    # The JSON is ASCII, so that it too holds no character that a terminal would act on.
    typer.echo(json.dumps(answer).replace("\x7f", "\\u007f") if as_json else "\n".join(map(printable, lines)))
