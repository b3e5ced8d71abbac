"""A block's configuration. The field names are part of the stored format."""

import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType, field

from serve_app.errors import InvalidRequest
from serve_app.gateway.calls import Credentials
from serve_app.gateway.conversation import DEFAULT_MAX_TOKENS
from serve_app.http.bodies import decode_body
from serve_app.providers import KNOWN, MAX_MODEL_CHARS, provider_named, split_model

NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,31}")
Label = Annotated[str, Meta(max_length=256)]
Prose = Annotated[str, Meta(max_length=100_000)]
Count = Annotated[int, Meta(ge=1, le=2**31)]


class _Part(Struct, rename="camel"):
    pass


class AdapterConfig(_Part):
    provider: str = "bedrock"
    model: Annotated[str, Meta(max_length=MAX_MODEL_CHARS, pattern=r"^[^\x00-\x1f]*$")] = ""
    region: str = "us-east-1"
    max_tokens: Count = DEFAULT_MAX_TOKENS
    cache_control: bool = False
    base_url: str | UnsetType | None = field(default=UNSET, name="baseURL")

    @property
    def access(self) -> tuple[Credentials, str | None]:
        """As a chat's `config` would give it."""
        return Credentials(region=self.region), self.base_url or None


class MemoryConfig(_Part):
    max_context_tokens: Count = 100_000
    threshold_percent: Annotated[float, Meta(ge=50, le=95)] | Annotated[int, Meta(ge=50, le=95)] = 80

    @property
    def threshold_tokens(self) -> float:
        return self.max_context_tokens * self.threshold_percent / 100


class PulseConfig(_Part):
    interval_seconds: Annotated[int, Meta(ge=5, le=2**31)] = 30


class ChannelConfig(_Part):
    type: Label = "cli"
    telegram: dict[str, Label | int] | UnsetType = UNSET


class ToolsConfig(_Part):
    enabled: list[Label] = []
    search_provider: Label = "brave"
    sandbox: bool = True
    working_dir: Prose | UnsetType = UNSET


class PermissionsConfig(_Part):
    scope: Literal["block", "workspace", "system"] = "block"
    allow_shell: bool = False
    allow_network: bool = True
    max_timeout: Count = 120_000


class BlockConfig(_Part):
    """`pulse`, `channel`, `tools` and `permissions` are kept for Memoryblock's clients, and grant nothing."""

    name: str = ""
    description: Prose = ""
    goals: Annotated[list[Prose], Meta(max_length=1000)] = []
    enabled: bool = True
    monitor_name: Label | UnsetType | None = UNSET
    monitor_emoji: Label | UnsetType | None = UNSET
    adapter: AdapterConfig = field(default_factory=AdapterConfig)
    memory: MemoryConfig = field(default_factory=MemoryConfig)
    pulse: PulseConfig = field(default_factory=PulseConfig)
    channel: ChannelConfig = field(default_factory=ChannelConfig)
    tools: ToolsConfig = field(default_factory=ToolsConfig)
    permissions: PermissionsConfig = field(default_factory=PermissionsConfig)


def default_config(server_model: str | None) -> BlockConfig:
    if server_model is None:
        return BlockConfig()
    provider, model = split_model(server_model)
    return BlockConfig(adapter=AdapterConfig(provider.id, model))


def merged(config: BlockConfig, given: dict[str, Any]) -> BlockConfig:
    """Shallow: a part that is given replaces the whole of the old one."""
    changed = decode_body(msgspec.json.encode(msgspec.to_builtins(config) | given), BlockConfig)
    provider = provider_named(changed.adapter.provider)
    if provider is None:
        raise InvalidRequest(f"`adapter.provider` must be one of {KNOWN}.")
    changed.adapter.provider, changed.adapter.model = provider.id, changed.adapter.model.strip()
    if config.name and changed.name != config.name:
        raise InvalidRequest("A block's `name` cannot change.")
    return changed
