"""The bodies of the routes for blocks."""

from msgspec import UNSET, Struct, UnsetType, field

from serve_app.blocks import wire
from serve_app.blocks.config import BlockConfig
from serve_app.memories.schemas import ScopeId


class Success(Struct):
    success: bool
    message: str | UnsetType = UNSET
    name: str | UnsetType = UNSET
    config: BlockConfig | UnsetType = UNSET


class Blocks(Struct):
    blocks: list[wire.BlockSummary]


class Archives(Struct):
    archives: list[wire.Archive]


class Configured(Struct):
    config: BlockConfig


class NewBlock(BlockConfig):
    org_id: ScopeId = field(default=None, name="org_id")
    project_id: ScopeId = field(default=None, name="project_id")


class Posting(Struct):
    message: str


class Queued(Struct):
    queued: bool
    block: str
    note: str
    id: int


class History(Struct):
    messages: list[wire.ChatEntry]
    more: bool | UnsetType = UNSET


class Logs(Struct):
    logs: list[dict[str, str]]
