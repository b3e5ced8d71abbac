"""The six providers, and how a model is named: `provider/model`."""

from typing import Literal, NamedTuple

ProviderId = Literal["bedrock", "openai", "google", "anthropic", "ollama", "vllm"]
MAX_MODEL_CHARS = 512
"""Room for a Bedrock ARN, within what Postgres can index."""


class Provider(NamedTuple):
    id: ProviderId
    display_name: str
    base_url: str | None
    url_variable: str | None
    key_variables: tuple[str, ...]
    models: tuple[str, ...]
    """The first is the default."""
    is_local: bool = False
    """It needs no key, and says itself which models it has."""


PROVIDERS: dict[str, Provider] = {
    provider.id: provider
    for provider in (
        Provider(
            "bedrock",
            "AWS Bedrock",
            None,
            None,
            (),
            (
                "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
                "us.anthropic.claude-haiku-4-5-20251001-v1:0",
                "us.amazon.nova-pro-v1:0",
                "us.amazon.nova-lite-v1:0",
            ),
        ),
        Provider(
            "openai",
            "OpenAI",
            "https://api.openai.com/v1",
            "OPENAI_BASE_URL",
            ("OPENAI_API_KEY",),
            ("gpt-4o-mini", "gpt-4o", "gpt-5.4-mini", "gpt-5.5"),
        ),
        Provider(
            "google",
            "Google Gemini",
            "https://generativelanguage.googleapis.com/v1beta/openai",
            "GOOGLE_BASE_URL",
            ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
            ("gemini-2.5-flash", "gemini-2.5-pro"),
        ),
        Provider(
            "anthropic",
            "Anthropic",
            "https://api.anthropic.com/v1/messages",
            "ANTHROPIC_BASE_URL",
            ("ANTHROPIC_API_KEY",),
            ("claude-sonnet-4-6", "claude-haiku-4-5", "claude-sonnet-5", "claude-opus-5"),
        ),
        Provider("ollama", "Ollama (local)", "http://localhost:11434/v1", "OLLAMA_BASE_URL", (), ("llama3.2",), True),
        Provider("vllm", "vLLM (local)", None, "VLLM_BASE_URL", ("VLLM_API_KEY",), (), True),
    )
}
KNOWN = ", ".join(PROVIDERS)


def provider_named(name: str) -> Provider | None:
    name = name.strip().lower()
    return PROVIDERS.get("google" if name == "gemini" else name)


def split_model(name: str) -> tuple[Provider, str]:
    prefix, _, model = name.partition("/")
    provider, model = provider_named(prefix), model.strip()
    if provider is None or not 0 < len(model) <= MAX_MODEL_CHARS:
        raise ValueError(f"must be a provider, a slash and a model, such as ollama/llama3.2; the providers are {KNOWN}")
    return provider, model


def model_name(name: str) -> str:
    """In its one spelling."""
    provider, model = split_model(name)
    return f"{provider.id}/{model}"
