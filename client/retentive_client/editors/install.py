"""`retentive-mcp install`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from retentive_client.client import Client
from retentive_client.editors.configuration import Editor, hooks_file, servers_file, with_hook, with_server
from retentive_client.editors.launching import launch_command
from retentive_client.errors import RetentiveError, Unreachable
from retentive_client.remote_tools import RemoteTools
from retentive_client.settings import DEFAULT_URL, KEY_VARIABLE, URL_VARIABLE, api_key, server_url
from retentive_client.state import key_for, replace_file, save_state, state_file
from retentive_client.workspace import Workspace

Url = Annotated[str | None, typer.Option(help=f"The server. By default {URL_VARIABLE}, or {DEFAULT_URL}.")]
_OFFER = "Show Claude Code a repository's decisions at the start of each session?"


def install(
    editor: Annotated[Editor, typer.Argument(case_sensitive=False)],
    url: Url = None,
    key: Annotated[str | None, typer.Option(help=f"By default {KEY_VARIABLE}, or it is asked for.")] = None,
    project: Annotated[bool, typer.Option("--project", help="Write this repository's files, not your own.")] = False,
    hook: Annotated[bool | None, typer.Option(help="Print decisions when Claude Code starts.")] = None,
    source: Annotated[str | None, typer.Option("--from", help="Where uvx is to get this program.")] = None,
) -> None:
    """Add Retentive to an editor's configuration, and save the key in a private file of its own."""
    if hook and editor != Editor.CLAUDE_CODE:
        raise RetentiveError("Only Claude Code has the hook; leave out `--hook`.")
    url, command, can_ask = server_url(url), launch_command(source, shared=project), sys.stdin.isatty()
    folder = Workspace.around(Path.cwd()).folder if project else None
    servers, hooks = servers_file(editor, folder), hooks_file(folder)
    if can_ask and not (key or os.environ.get(KEY_VARIABLE) or state_file(url, "key").exists()):
        key = typer.prompt("API key, from `retentive key create`", hide_input=True)
    key = api_key(key) if key else key_for(url)
    _try_key(url, key)
    if hook is None and editor == Editor.CLAUDE_CODE and can_ask:
        hook = typer.confirm(_OFFER, default=True)

    texts = {servers: with_server(servers, editor, command, url)}
    if hook:
        texts[hooks] = with_hook(hooks, command, url)
    print(f"Saved the key in {save_state(url, 'key', key)}")
    for path, text in texts.items():
        replace_file(path, text)
        print(f"Wrote {path}")
    if hook is None and editor == Editor.CLAUDE_CODE:
        print("With --hook, Claude Code is also shown a repository's decisions at the start of each session.")
    print("Restart the editor to use it.")


def _try_key(url: str, key: str) -> None:
    """A server that is down may be started later, but a refused key would never work."""
    try:
        with Client(url, key, timeout_s=10, patience_s=5) as client:
            RemoteTools(client.transport).catalog()
    except Unreachable as error:
        print(f"The key was not checked. {error}", file=sys.stderr)
