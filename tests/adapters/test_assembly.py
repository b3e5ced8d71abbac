import pytest

from serve_app.adapters.assembly import Assembly
from serve_app.errors import ProviderFailed
from serve_app.gateway.conversation import Prompt


def stuck_in_a_call(reason: str) -> Assembly:
    """As a model that repeats one token until it is stopped."""
    into = Assembly(Prompt("m", []), None, 1_000_000)
    into.add_text("So")
    into.add_arguments(into.call_at(0, "call_1", "weather"), '{"city": ' + "[" * 100_000)
    into.reason = reason
    return into


def test_arguments_nested_without_end_are_dropped_at_the_output_limit_and_else_the_providers_fault() -> None:
    reply = stuck_in_a_call("length").reply()

    assert (reply.text, reply.tool_calls, reply.stop_reason) == ("So", [], "max_tokens")
    with pytest.raises(ProviderFailed, match="not a JSON object"):
        stuck_in_a_call("stop").reply()
