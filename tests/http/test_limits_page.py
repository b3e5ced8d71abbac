"""The table in docs/reference/limits.md, against the settings and constants that the code enforces."""

import re
from pathlib import Path
from pkgutil import resolve_name

from msgspec.json import schema_components

from serve_app.settings import GIB, KIB, MIB, Settings

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "limits.md"
UNITS = {"": 1, "s": 1, "days": 1, "KiB": KIB, "MiB": MIB, "GiB": GIB}
# A constant, a pattern's most repeats, or after `#` the bound on a field of a body.
FIXED = {
    "Requests that start at once": "access.starts:AT_ONCE",
    "Bytes received that add": "http.intake:MIN_BYTES_PER_S",
    "Its size on the routes": "http.call:MAX_RECORD_BYTES",
    "Its levels of nesting": "http.call:MAX_RECORD_NESTING",
    "Characters in an id": "records.scope_ids:MAX_CHARS",
    "Categories": "http.values:MAX_CATEGORIES",
    "Characters in a category's name": "http.values:MAX_NAME_CHARS",
    "Characters in a category's description": "http.values:MAX_DESCRIPTION_CHARS",
    "Characters in a feedback reason": "mem0.feedback:MAX_REASON_CHARS",
    "`source_turn_ids`": "imports.rows:ImportRow#source_turn_ids",
    "`top_k` on the native": "memories.schemas:QueryRequest#top_k code.service:MAX_TOP_K "
    "chat.remembering:MemoryOptions#top_k",
    "Characters in `keywords`": "mem0.finding:MAX_KEYWORDS_CHARS",
    "Names in `fields`": "mem0.finding:ListRequest#fields",
    "Values in all of a filter's": "filters.parser:MAX_FULL_LISTS",
    "Characters in a filter sent": "mem0.options:MAX_LITERAL_CHARS",
    "Characters in an object sent": "agents.tools:MAX_OBJECT_CHARS",
    "Characters of a memory in an MCP": "agents.results:MAX_LISTED_CHARS",
    "Files in a request": "code.service:MAX_FILES",
    "Removed paths": "code.service:MAX_REMOVED",
    "Characters in a path": "code.screening:MAX_PATH_CHARS",
    "Processor time to parse": "outlining.symbols:MAX_PARSE_S",
    "Tools in a chat": "chat.exchange:MAX_TOOLS",
    "Characters in a model's name": "providers:MAX_MODEL_CHARS",
    "Characters in a `baseURL`": "gateway.targets:MAX_URL_CHARS",
    "Characters in a provider's key": "gateway.credentials:_SECRET",
    "Models with a token cap": "gateway.accounts:Caps#models",
    "A provider's reply": "adapters.sdk:MAX_BODY_BYTES",
    "Such calls to fill": "exports.filling:MAX_READINGS",
    "Characters in a block's name": "blocks.config:NAME",
    "A block's goals": "blocks.config:BlockConfig#goals",
    "Messages waiting in a block": "blocks.lifecycle:MAX_WAITING",
    "Entries in a page": "routes.blocks:MAX_ENTRIES",
    "Characters waiting for a WebSocket": "live.watcher:MAX_UNSENT_CHARS",
    "Characters in the name of": "governance.schemas:OrgFields#name governance.schemas:ProjectFields#name "
    "tenants.schemas:KeyRequest#name webhooks.schemas:WebhookFields#name mem0.turns:ChatMessage#name",
    "Characters in a description": "governance.schemas:OrgFields#description blocks.config:BlockConfig#description "
    "governance.steering:MAX_INSTRUCTION_CHARS",
    "Characters in an e-mail": "governance.schemas:MemberFields#email",
    "Characters in a webhook's URL": "webhooks.schemas:WebhookFields#url",
    "A webhook's `event_types`": "webhooks.schemas:WebhookFields#event_types",
    "Deliveries to one webhook": "webhooks.courier:MAX_AT_ONCE",
    "The wait for a webhook's": "webhooks.courier:TIMEOUT_S",
    "Retries of a delivery": "webhooks.courier:RETRY_DAYS",
    "The age of a delivery's": "webhooks.deliveries:DELIVERY_DAYS",
    "The age of an export": "exports.repository:EXPORT_DAYS",
    "The age of an event": "ledger.repository:LEDGER_DAYS",
    "Unknown keys being looked up": "access.authenticator:MAX_LOOKUPS_AT_ONCE",
    "The wait for a bank": "memories.routing:PATIENCE_S",
    "One message between": "link.frames:MAX_FRAME_BYTES",
    "The wait for the rest": "link.frames:FRAME_TIMEOUT_S",
}


def rows() -> list[tuple[str, str, int | None]]:
    found = re.findall(r"^\| (.+?) \| (fixed|`\w+`) \| (off|[\d,]+) ?(\w*) \|", PAGE.read_text(), re.MULTILINE)
    assert len(found) == len(re.findall(r"^\| (?!Limit \||\*\*)", PAGE.read_text(), re.MULTILINE))
    return [
        (limit, setting.strip("`"), None if number == "off" else int(number.replace(",", "")) * UNITS[unit])
        for limit, setting, number, unit in found
    ]


def enforced(place: str) -> float:
    name, _, field = place.partition("#")
    value = resolve_name(f"serve_app.{name}")
    if field:
        shape = schema_components([value])[1][value.__name__]["properties"][field]
        [bound] = [form[key] for form in shape.get("anyOf", [shape]) for key in form if key.startswith("max")]
        return bound
    if isinstance(value, re.Pattern):
        return next(length for length in range(10_000, 0, -1) if value.fullmatch("a" * length))
    return value


def test_each_setting_that_is_a_limit_stands_there_with_its_default() -> None:
    stated = {setting: value for _, setting, value in rows() if setting != "fixed"}

    assert stated == {name: Settings.model_fields[name].default for name in stated}
    assert {name for name in Settings.model_fields if re.search("^max_|_bytes$|limit", name)} <= stated.keys()


def test_each_fixed_limit_is_the_one_that_is_enforced() -> None:
    stated = {limit: value for limit, setting, value in rows() if setting == "fixed"}

    for start, places in FIXED.items():
        [limit] = [limit for limit in stated if limit.startswith(start)]
        assert set(map(enforced, places.split())) == {stated.pop(limit)}, limit
    assert stated == {}
