"""All settings. `RETENTIVE_*` variables win over the `args` of a Serve config."""

import re
import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic.fields import FieldInfo
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from serve_app import spellings
from serve_app.errors import SetupError
from serve_app.providers import ProviderId, model_name

KIB, MIB, GIB = 2**10, 2**20, 2**30
SECRET_SETTINGS = ("database_url", "pooler_url", "root_key", "next_root_key", "metrics_token")


def _name_or_absolute_folder(model: str) -> str:
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model.strip()


Whole = Annotated[int, BeforeValidator(spellings.whole_number)]
Count = Annotated[Whole, Field(gt=0)]
Size = Annotated[int, Field(gt=0), BeforeValidator(spellings.size_in_bytes)]
AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Networks = Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(spellings.addresses)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(spellings.names)]
Urls = Annotated[tuple[str, ...], NoDecode, BeforeValidator(spellings.addresses)]
Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(spellings.words)]
ModelName = Annotated[str, AfterValidator(model_name)]
ModelLists = dict[ProviderId, Annotated[list[str], Field(min_length=1)]]
Device = Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(lambda name: str(name).strip().lower())]


class _Variables(EnvSettingsSource):
    def prepare_field_value(self, field_name: str, field: FieldInfo, value: Any, value_is_complex: bool) -> Any:
        # Every character of a root key counts, and quotes mean something in a command.
        if value and field_name not in ("root_key", "next_root_key"):
            if spellings.has_comment(value):
                raise SetupError(f"Invalid setting. RETENTIVE_{field_name.upper()}: move its comment to another line.")
            value = value if field_name in ("vllm_command", "vllm_arguments") else spellings.unquoted(value)
        is_set = value and not value.isspace()
        return super().prepare_field_value(field_name, field, value, value_is_complex) if is_set else None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RETENTIVE_", coerce_numbers_to_str=True, frozen=True)

    data_dir: AbsolutePath = Path("~/.local/share/retentive")
    database_url: SecretStr | None = None
    pooler_url: SecretStr | None = None
    root_key: SecretStr | None = None
    next_root_key: SecretStr | None = None
    root_key_file: AbsolutePath | None = None
    kms_key_id: Annotated[str, AfterValidator(str.strip)] | None = None
    standalone: bool = True
    database_connections: Count = 8
    erasure_log: AbsolutePath | None = None
    erasure_log_days: Annotated[Whole, Field(gt=0, le=36_500)] = 365
    scrub_hours: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 24

    model: Annotated[str, AfterValidator(_name_or_absolute_folder)] = "sentence-transformers/all-MiniLM-L6-v2"
    model_cache_dir: AbsolutePath = Path("~/.cache/retentive")
    device: Device = "auto"

    shards: Count | None = None
    ingress_replicas: Count | None = None
    encoder_replicas: Count = 1
    shard_ram_bytes: Size = 4 * GIB
    shard_gpu_bytes: Size = 4 * GIB
    gpu_approximate_rows: Annotated[Whole, Field(ge=10_000)] | None = None
    shard_code_bytes: Size = 2 * GIB

    metrics_token: SecretStr | None = None
    metrics_tenants: Annotated[Whole, Field(ge=0)] = 50
    slow_request_s: Annotated[float, Field(gt=0)] = 1.0

    rate_limit_per_second: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    max_tenant_requests: Count = 512
    max_tenant_body_bytes: Size = 256 * MIB

    webhook_allowed_networks: Networks = ()
    max_tenant_webhooks: Count = 1_000

    extraction_model: ModelName | None = None
    synthesis_model: ModelName | None = None
    operator_key_tenants: Names = ()
    allowed_base_urls: Urls = ()
    provider_models: ModelLists = Field(default_factory=dict)
    provider_timeout_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 300
    provider_connections: Count = 2_048
    max_tenant_chats: Count = 1_024
    max_tenant_extractions: Count = 8
    extraction_chars: Annotated[Whole, Field(ge=1_000)] = 6_000

    block_model: ModelName | None = None
    max_tenant_blocks: Count = 10_000
    max_tenant_busy_blocks: Count = 64
    max_tenant_sockets: Count = 2_048

    routers: dict[str, str] = Field(default_factory=dict)
    public_paths: Names = ()

    vllm_model: str | None = None
    vllm_command: Annotated[Words, Field(min_length=1)] = (f"{sys.prefix}-vllm/bin/vllm",)
    vllm_arguments: Words = ()

    max_body_bytes: Size = 64 * MIB
    max_body_values: Count = 2_000_000
    max_body_wait_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 30
    max_text_chars: Count = 32_000
    max_turn_chars: Count = 1_000_000
    max_messages: Count = 10_000
    max_page_size: Count = 1_000
    max_query_chars: Count = 32_000
    max_batch_memories: Count = 1_000
    max_batch_chars: Count = 4_000_000
    max_code_file_bytes: Size = 2 * MIB
    max_metadata_bytes: Size = 64 * KIB
    max_nesting: Annotated[Whole, Field(gt=0, le=128)] = 32
    max_filter_bytes: Size = 4 * MIB
    max_filter_conditions: Count = 1_000
    max_filter_values: Count = 10_000

    @field_validator("*", mode="before")
    @classmethod
    def _none_turns_off(cls, value: object, info: ValidationInfo) -> object:
        """Or the word would be taken for a file's name, a tenant or a token."""
        default = cls.model_fields[str(info.field_name)].default
        return default if default in (None, ()) and spellings.is_nothing(value) else value

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return _Variables(settings_cls), init_settings


def load_settings(config_args: dict[str, Any] | None = None) -> Settings:
    try:
        return Settings(**(config_args or {}))
    except ValidationError as error:
        # Pydantic's own message repeats the value, which may be a secret.
        faults = (_fault(str(fault["loc"][0]), fault["msg"]) for fault in error.errors())
        raise SetupError(f"Invalid setting. {'; '.join(faults)}.") from None
    except SettingsError as error:
        name = re.findall(r'"(\w+)"', str(error))[0]
        raise SetupError(f"Invalid setting. RETENTIVE_{name.upper()} must be a JSON object.") from None


def _fault(name: str, message: str) -> str:
    if name in Settings.model_fields:
        return f"RETENTIVE_{name.upper()}: {message.removeprefix('Value error, ')}"
    meant = get_close_matches(name.lower().removeprefix("retentive_"), Settings.model_fields, n=1)
    return f"`{name}` in the config's args is not a setting" + (f" (`{meant[0]}` is)" if meant else "")
