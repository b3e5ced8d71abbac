"""The tools that an editor is shown: the server's, as it last described them, and the local ones."""

from contextlib import suppress
from copy import deepcopy
from typing import Annotated, Any

from mcp import types
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from retentive_client.errors import RetentiveError
from retentive_client.indexing.indexer import DEFAULT_MAX_FILES
from retentive_client.remote_tools import Catalog, RemoteTools
from retentive_client.settings import server_url
from retentive_client.state import save_state, saved_client, state_file

INDEX_TOOL = "index_repository"
CHECK_TOOL = "check_connection"
CODE_TOOLS = ("search_code_by_behavior", "find_bug_candidates")
TIMEOUT_S = 3

_CATALOG = TypeAdapter(Catalog)
_PATH = "The repository's absolute path."
_IN_A_REPOSITORY = "Memories are this repository's own, and its code is indexed by itself before each search."
_ELSEWHERE = "Give each tool the `path` of the repository that you work in, so that its memories are kept apart."
_NEVER_REACHED = f"Retentive is your memory from one session to the next. Call {CHECK_TOOL} to get its tools."


class IndexArguments(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: Annotated[str, Field(description=f"{_PATH} By default, the one that you were started in.")] = ""
    max_files: Annotated[int, Field(ge=1, description="Source files are taken first.")] = DEFAULT_MAX_FILES
    force: Annotated[bool, Field(description="Send unchanged files too.")] = False


class ToolCatalog:
    def __init__(self, url: str | None, in_a_repository: bool) -> None:
        self._url = url
        self._in_a_repository = in_a_repository
        self._known: Catalog | None = None
        self.fault: str | None = None
        """Why the server did not answer when it was last asked."""

    def load(self) -> None:
        """An editor lists tools once, at its start, so they must not depend on the server being up just then."""
        try:
            url = server_url(self._url)
            with suppress(OSError, ValidationError):
                self._known = self._known or _CATALOG.validate_json(state_file(url, "tools").read_bytes())
            with saved_client(url, timeout_s=TIMEOUT_S, patience_s=0) as client:
                fresh = RemoteTools(client.transport).catalog()
        except RetentiveError as error:
            self.fault = str(error)
            return
        if fresh != self._known:
            # A home folder that is read-only costs only this copy.
            with suppress(OSError):
                save_state(url, "tools", _CATALOG.dump_json(fresh).decode())
        self._known, self.fault = fresh, None

    def instructions(self) -> str:
        if self._known is None:
            return _NEVER_REACHED
        return f"{self._known.instructions}\n\n{_IN_A_REPOSITORY if self._in_a_repository else _ELSEWHERE}"

    def tools(self) -> list[types.Tool]:
        if self._known is None:
            description = f"Connect to Retentive, to get its memory and code search tools. So far: {self.fault}"
            return [_local_tool(CHECK_TOOL, description, {"type": "object", "properties": {}}, True), _index_tool()]
        return [*map(self._with_path, deepcopy(self._known.tools)), _index_tool()]

    def _with_path(self, tool: dict[str, Any]) -> types.Tool:
        properties = tool["inputSchema"]["properties"]
        if tool["name"] in CODE_TOOLS:
            # The folder decides both.
            del properties["repo"], properties["user_id"]
            properties["path"] = {"type": "string", "description": f"{_PATH} By default, the one last indexed."}
        elif not self._in_a_repository:
            properties["path"] = {"type": "string", "description": _PATH}
        return types.Tool.model_validate(tool)


def _index_tool() -> types.Tool:
    description = (
        "Index a repository for search_code_by_behavior and find_bug_candidates, which then search it. They index the "
        "git repository that you were started in by themselves, so this is for any other folder, or to see progress on "
        "a large one. Sends only changed files, and no ignored, binary, generated or secret ones."
    )
    return _local_tool(INDEX_TOOL, description, IndexArguments.model_json_schema(), False)


def _local_tool(name: str, description: str, schema: dict[str, Any], read_only: bool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=read_only, destructive_hint=False, idempotent_hint=True, open_world_hint=False
    )
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)
