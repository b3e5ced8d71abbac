from ipaddress import ip_network
from pathlib import Path

import pytest

from serve_app.errors import SetupError
from serve_app.settings import GIB, MIB, load_settings


@pytest.mark.parametrize(
    ("name", "typed", "meant"),
    [
        ("data_dir", '"/srv/my data"\r', Path("/srv/my data")),
        ("device", " 'CPU' ", "cpu"),
        ("standalone", "False\r", False),
        ("shard_ram_bytes", "4 GiB", 4 * GIB),
        ("shard_ram_bytes", "512Mi", 512 * MIB),
        ("shard_ram_bytes", "1.5gb", 1_500_000_000),
        ("max_body_bytes", "1,048,576", MIB),
        ("provider_connections", "2,048", 2048),
        ("shards", " \r", None),
        ("metrics_token", "none", None),
        ("erasure_log", "None", None),
        ("operator_key_tenants", "none", ()),
        ("operator_key_tenants", '["acme", "big co"]', ("acme", "big co")),
        ("operator_key_tenants", '"acme", "beta"', ("acme", "beta")),
        ("allowed_base_urls", "[http://a/v1, http://[::1]]", ("http://a/v1", "http://[::1]")),
        ("webhook_allowed_networks", "'10.0.0.0/8 ::1'", (ip_network("10.0.0.0/8"), ip_network("::1"))),
        ("vllm_arguments", '["--max-model-len", 4096]', ("--max-model-len", "4096")),
        ("vllm_command", '"/my tools/vllm"', ("/my tools/vllm",)),
        ("routers", '\'{"/a": "b:c"}\'', {"/a": "b:c"}),
    ],
)
def test_a_variable_is_read_as_meant(monkeypatch: pytest.MonkeyPatch, name: str, typed: str, meant: object) -> None:
    monkeypatch.setenv(f"RETENTIVE_{name.upper()}", typed)

    assert getattr(load_settings(), name) == meant


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("shard_ram_bytes", "1,5 GB", "a size such as"),
        ("shard_ram_bytes", "0MB", "greater than 0"),
        ("max_page_size", "1.000", "reads two ways"),
        ("max_page_size", "1,5", "valid integer"),
        ("shards", True, "must be a number"),
    ],
)
def test_a_doubtful_value_is_refused(name: str, typed: object, cause: str) -> None:
    with pytest.raises(SetupError, match=f"RETENTIVE_{name.upper()}: .*{cause}"):
        load_settings({name: typed})


def test_a_variable_overrides_the_config_unless_it_is_blank(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("RETENTIVE_STANDALONE", '""')
    monkeypatch.setenv("RETENTIVE_VLLM_MODEL", "none")
    settings = load_settings({"standalone": False, "vllm_model": "org/model"})

    assert (settings.standalone, settings.vllm_model) == (False, None)


def test_a_comment_does_not_become_part_of_a_path(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("RETENTIVE_DATA_DIR", "/srv/data  # the big disk")

    with pytest.raises(SetupError, match="RETENTIVE_DATA_DIR: move its comment"):
        load_settings()


def test_a_root_key_keeps_its_quotes(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("RETENTIVE_ROOT_KEY", '"key"')

    assert load_settings().root_key.get_secret_value() == '"key"'
