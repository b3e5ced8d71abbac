"""Estimates tokens, where no provider has counted them."""

import msgspec

from serve_app.gateway.conversation import Prompt, Usage

_BYTES_PER_TOKEN = 3
"""On the safe side for English, where it is about 4, and about right for code and Chinese."""


def tokens_in(text: str | bytes) -> int:
    return -(-len(text.encode() if isinstance(text, str) else text) // _BYTES_PER_TOKEN)


def estimated_usage(prompt: Prompt, written: str) -> Usage:
    read = tokens_in(msgspec.json.encode((prompt.messages, prompt.tools)))
    return Usage(read, tokens_in(written), read + tokens_in(written))
