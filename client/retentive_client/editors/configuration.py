"""Each editor's configuration files, and our entries in them. No key goes into any: people commit them all."""

import json
import os
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Any

from retentive_client.editors.launching import COMMAND, MODULE
from retentive_client.errors import RetentiveError
from retentive_client.settings import KEY_VARIABLE, URL_VARIABLE

SERVER_NAME = "retentive"
HOOK_TIMEOUT_S = 15
Document = dict[str, Any]


class Editor(StrEnum):
    CLAUDE_CODE = "claude-code"
    CURSOR = "cursor"
    WINDSURF = "windsurf"


def servers_file(editor: Editor, project: Path | None) -> Path:
    match editor:
        case Editor.CLAUDE_CODE:
            return project / ".mcp.json" if project else (_claude_folder() or Path.home()) / ".claude.json"
        case Editor.CURSOR:
            return (project or Path.home()) / ".cursor/mcp.json"
        case Editor.WINDSURF if project:
            raise RetentiveError("Windsurf has no configuration for one project; leave out `--project`.")
    return Path.home() / ".codeium/windsurf/mcp_config.json"


def hooks_file(project: Path | None) -> Path:
    return (project / ".claude" if project else _claude_folder() or Path.home() / ".claude") / "settings.json"


def with_server(path: Path, editor: Editor, command: list[str], url: str) -> str:
    """The file's new text."""
    # Cursor starts its servers outside the project.
    where = ["--path", "${workspaceFolder}"] if editor == Editor.CURSOR else []
    entry = {"command": command[0], "args": [*command[1:], "serve", *where], "env": {URL_VARIABLE: url}}
    document = _read(path, {"mcpServers": {SERVER_NAME: entry}})
    servers = _part(path, document, "mcpServers", {})
    old = _part(path, servers, SERVER_NAME, {})
    environment = {name: value for name, value in _part(path, old, "env", {}).items() if name != KEY_VARIABLE}
    kept = {name: value for name, value in old.items() if name not in ("type", "url", "serverUrl", "headers")}
    servers[SERVER_NAME] = kept | entry | {"env": environment | {URL_VARIABLE: url}}
    return _text(document)


def with_hook(path: Path, command: list[str], url: str) -> str:
    hook = {"type": "command", "command": shlex.join([*command, "recall", "--url", url]), "timeout": HOOK_TIMEOUT_S}
    document = _read(path, {"hooks": {"SessionStart": [{"hooks": [hook]}]}})
    groups = _part(path, _part(path, document, "hooks", {}), "SessionStart", [])
    hooks = (each for group in groups if isinstance(group, dict) for each in _part(path, group, "hooks", []))
    if ours := next(filter(_is_ours, hooks), None):
        ours["command"] = hook["command"]
    else:
        groups.append({"hooks": [hook]})
    return _text(document)


def _claude_folder() -> Path | None:
    chosen = os.environ.get("CLAUDE_CONFIG_DIR")
    return Path(chosen).expanduser() if chosen else None


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and any(f"{name} recall" in str(hook.get("command")) for name in (COMMAND, MODULE))


def _read(path: Path, addition: Document) -> Document:
    content = path.read_bytes().strip() if path.exists() else b""
    try:
        document = json.loads(content or "{}")
    except ValueError as error:
        # Writing it back would lose its comments.
        raise RetentiveError(
            f"Nothing was changed, because {path} is not plain JSON ({error}). Take out any comments and trailing "
            f"commas and run this again, or set {KEY_VARIABLE} and add this by hand:\n{_text(addition)}"
        ) from None
    if not isinstance(document, dict):
        raise RetentiveError(f"Nothing was changed, because {path} does not hold a JSON object.")
    return document


def _part(path: Path, parent: Document, name: str, empty: Document | list[Any]) -> Any:
    if parent.get(name) is None:
        parent[name] = empty
    if not isinstance(parent[name], type(empty)):
        kind = "an object" if isinstance(empty, dict) else "a list"
        raise RetentiveError(f"Nothing was changed, because `{name}` in {path} is not {kind}.")
    return parent[name]


def _text(document: Document) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
