"""The command with which an editor starts this program."""

import json
import re
import shutil
import sys
from importlib.metadata import distributions

from retentive_client.errors import RetentiveError

COMMAND = "retentive-mcp"
MODULE = "retentive_client"


def launch_command(source: str | None, shared: bool) -> list[str]:
    """`shared` is for a file that other people's machines will read."""
    uvx = shutil.which("uvx")
    if source := source or (_installed_from(shared) if uvx or shared else None):
        without_password = re.sub(r"(https?://)[^/]*@", r"\1", source)
        # An editor that is started from a desktop has a short PATH.
        return [uvx if uvx and not shared else "uvx", "--from", without_password, COMMAND]
    if shared:
        raise RetentiveError("A project's file must work on other machines; give `--from git+URL#subdirectory=client`.")
    # With -P, a module in the editor's folder cannot stand in for one of ours.
    return [sys.executable, "-P", "-m", MODULE]


def _installed_from(shared: bool) -> str | None:
    """uvx's own environment may be cleaned away, so the editor is told to make it again, from the same source."""
    records = (found.read_text("direct_url.json") for found in distributions(name="retentive-client"))
    origin = json.loads(next(records, None) or "{}")
    if "vcs_info" in origin:
        # Given a commit, uvx starts without asking the git host.
        return f"git+{origin['url']}@{origin['vcs_info']['commit_id']}#subdirectory=client"
    return None if shared or origin.get("dir_info", {}).get("editable") else origin.get("url")
