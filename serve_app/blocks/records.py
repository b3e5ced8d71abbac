"""A block and its entries, as they are sealed and as the ingress is handed them."""

from datetime import datetime
from typing import Literal, NamedTuple
from uuid import UUID

from msgspec import Struct, field

from serve_app.blocks.config import BlockConfig
from serve_app.gateway.conversation import Usage
from serve_app.kit.times import as_datetime
from serve_app.records.memory import Scope

Role = Literal["user", "assistant", "system"]


class Costs(Struct, rename="camel"):
    """In tokens. A session runs from a start or a summary."""

    session_input: int = 0
    session_output: int = 0
    total_input: int = 0
    total_output: int = 0
    last_updated: datetime | None = None

    def add(self, usage: Usage, now_us: int) -> None:
        self.session_input += usage.input_tokens
        self.session_output += usage.output_tokens
        self.total_input += usage.input_tokens
        self.total_output += usage.output_tokens
        self.last_updated = as_datetime(now_us)


class State(Struct, omit_defaults=True):
    """The field names are part of the stored format."""

    summary: str = ""
    recent: str = ""
    """The last exchanges, as they were when the block was stopped."""
    context_after: int = 0
    """The number of the last message that the summary covers."""
    context_tokens: int = 0
    costs: Costs = field(default_factory=Costs)
    error: str | None = None
    last_run_us: int | None = None
    last_pulse_us: int | None = None


class Said(Struct, omit_defaults=True):
    """The field names are part of the stored format."""

    text: str
    reply_to: int | None = None
    usage: Usage | None = None
    memories_used: list[str] | None = None


class Entry(NamedTuple):
    number: int
    role: Role
    said: Said
    is_waiting: bool
    run_us: int
    created_us: int


class Block(NamedTuple):
    id: UUID
    scope: Scope
    """Of its own memories."""
    config: BlockConfig
    state: State
    is_started: bool
    is_busy: bool
    archived_us: int | None

    @property
    def archive_name(self) -> str:
        archived = as_datetime(self.archived_us or 0)
        return f"{self.config.name}_{archived:%Y-%m-%dT%H-%M-%S}-{archived.microsecond // 1000:03}Z"


class Exchange(NamedTuple):
    number: int
    """The message's."""
    message: str
    reply: str


class Turn(NamedTuple):
    """A block's next piece of work: to answer `message` or, with none, to summarise `context`."""

    lease: UUID
    block: Block
    context: list[Exchange]
    message: Entry | None
