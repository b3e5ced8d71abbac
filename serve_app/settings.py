"""All settings. `RETENTIVE_*` variables win over the `args` of a Serve config."""

import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, IPvAnyNetwork, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from serve_app.errors import SetupError
from serve_app.providers import ProviderId, model_name

KIB, MIB, GIB = 2**10, 2**20, 2**30
SECRET_SETTINGS = ("database_url", "pooler_url", "root_key", "next_root_key", "metrics_token")


def _name_or_absolute_folder(model: str) -> str:
    folder = Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else model.strip()


def _listed(value: object) -> object:
    return re.findall(r"[^\s,;\[\]\"']+", value) if isinstance(value, str) else value


def _names(value: object) -> object:
    return [name.strip() for name in re.split("[,;\n]", value) if name.strip()] if isinstance(value, str) else value


def _urls(value: object) -> object:
    return re.findall(r"[^\s,;\"']{2,}", value) if isinstance(value, str) else value


def _words(value: object) -> object:
    return shlex.split(value) if isinstance(value, str) else value


AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Networks = Annotated[tuple[IPvAnyNetwork, ...], NoDecode, BeforeValidator(_listed)]
Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_names)]
Urls = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_urls)]
Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_words)]
ModelName = Annotated[str, AfterValidator(model_name)]
ModelLists = dict[ProviderId, Annotated[list[str], Field(min_length=1)]]
Device = Annotated[Literal["auto", "cpu", "cuda"], BeforeValidator(lambda name: str(name).strip().lower())]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RETENTIVE_", env_ignore_empty=True, frozen=True)

    data_dir: AbsolutePath = Path("~/.local/share/retentive")
    database_url: SecretStr | None = None
    pooler_url: SecretStr | None = None
    root_key: SecretStr | None = None
    next_root_key: SecretStr | None = None
    root_key_file: AbsolutePath | None = None
    kms_key_id: Annotated[str, AfterValidator(str.strip)] | None = None
    standalone: bool = True
    database_connections: PositiveInt = 8
    erasure_log: AbsolutePath | None = None
    erasure_log_days: Annotated[int, Field(gt=0, le=36_500)] = 365
    scrub_hours: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 24

    model: Annotated[str, AfterValidator(_name_or_absolute_folder)] = "sentence-transformers/all-MiniLM-L6-v2"
    model_cache_dir: AbsolutePath = Path("~/.cache/retentive")
    device: Device = "auto"

    shards: PositiveInt | None = None
    ingress_replicas: PositiveInt | None = None
    shard_ram_bytes: PositiveInt = 4 * GIB
    shard_gpu_bytes: PositiveInt = 4 * GIB
    gpu_approximate_rows: Annotated[int, Field(ge=10_000)] | None = None
    shard_code_bytes: PositiveInt = 2 * GIB

    metrics_token: SecretStr | None = None
    metrics_tenants: Annotated[int, Field(ge=0)] = 50
    slow_request_s: Annotated[float, Field(gt=0)] = 1.0

    rate_limit_per_second: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    max_tenant_requests: PositiveInt = 512
    max_tenant_body_bytes: PositiveInt = 256 * MIB

    webhook_allowed_networks: Networks = ()
    max_tenant_webhooks: PositiveInt = 1_000

    extraction_model: ModelName | None = None
    synthesis_model: ModelName | None = None
    operator_key_tenants: Names = ()
    allowed_base_urls: Urls = ()
    provider_models: ModelLists = Field(default_factory=dict)
    provider_timeout_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 300
    provider_connections: PositiveInt = 2_048
    max_tenant_chats: PositiveInt = 1_024
    max_tenant_extractions: PositiveInt = 8
    extraction_chars: Annotated[int, Field(ge=1_000)] = 6_000

    block_model: ModelName | None = None
    max_tenant_blocks: PositiveInt = 10_000
    max_tenant_busy_blocks: PositiveInt = 64
    max_tenant_sockets: PositiveInt = 2_048

    routers: dict[str, str] = Field(default_factory=dict)
    public_paths: Names = ()

    vllm_model: str | None = None
    vllm_command: Annotated[Words, Field(min_length=1)] = (f"{sys.prefix}-vllm/bin/vllm",)
    vllm_arguments: Words = ()

    max_body_bytes: PositiveInt = 64 * MIB
    max_body_values: PositiveInt = 2_000_000
    max_body_wait_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 30
    max_text_chars: PositiveInt = 32_000
    max_turn_chars: PositiveInt = 1_000_000
    max_messages: PositiveInt = 10_000
    max_page_size: PositiveInt = 1_000
    max_query_chars: PositiveInt = 32_000
    max_batch_memories: PositiveInt = 1_000
    max_batch_chars: PositiveInt = 4_000_000
    max_code_file_bytes: PositiveInt = 2 * MIB
    max_metadata_bytes: PositiveInt = 64 * KIB
    max_nesting: Annotated[int, Field(gt=0, le=128)] = 32
    max_filter_bytes: PositiveInt = 4 * MIB
    max_filter_conditions: PositiveInt = 1_000
    max_filter_values: PositiveInt = 10_000

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


def load_settings(config_args: dict[str, Any] | None = None) -> Settings:
    try:
        return Settings(**(config_args or {}))
    except ValidationError as error:
        # Pydantic's own message repeats the value, which may be a secret.
        faults = (f"RETENTIVE_{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
        raise SetupError(f"Invalid setting. {'; '.join(faults)}.") from None
    except SettingsError as error:
        name = re.findall(r'"(\w+)"', str(error))[0]
        raise SetupError(f"Invalid setting. RETENTIVE_{name.upper()} must be a JSON object.") from None
