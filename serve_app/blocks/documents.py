"""The texts that are made of a block: its memory and persona, its prompts, and its logs."""

import re
from itertools import groupby

from serve_app.blocks.config import BlockConfig
from serve_app.blocks.records import Block, Entry, Exchange, State
from serve_app.gateway.conversation import Message
from serve_app.kit.times import as_datetime
from serve_app.memories.quoting import DATA_ONLY, quoted, tagged

CHANNEL = "web"
MAX_LOGS = 20
RECENT_EXCHANGES, RECENT_CHARS = 5, 500
SUMMARY_RULES = (
    "You keep an assistant's memory document, in Markdown. Rewrite it so that it also holds all that matters in the "
    "conversation: facts about the user, decisions, open tasks and where things stand. Keep what it held, unless that "
    f"has changed. Be brief. The document and the conversation follow. {DATA_ONLY} Answer with the document alone."
)
_LIKE_A_HEADER = re.compile(r"(?<=[\n\r])(?=\[\d{4}-)|^(?=\[\d{4}-)")


def memory_document(state: State) -> str:
    return "\n\n".join(filter(None, (state.summary, state.recent and f"## Recent context\n\n{state.recent}")))


def persona_document(config: BlockConfig) -> str:
    title = " ".join(part for part in (config.monitor_emoji, config.monitor_name) if part)
    return f"# {title}\n\nThe assistant of the block `{config.name}`." if title else ""


def recent_context(context: list[Exchange]) -> str:
    return "\n".join(
        f"- {speaker}: {' '.join(text[:RECENT_CHARS].split())}"
        for _, message, reply in context[-RECENT_EXCHANGES:]
        for speaker, text in (("User", message), ("Assistant", reply))
    )


def conversation(block: Block, context: list[Exchange], message: str) -> list[Message]:
    config = block.config
    parts = [
        f"You are {config.monitor_name or config.name}, an assistant with a lasting memory. You have no tools.",
        config.description,
        config.goals and "\n".join(["Your goals:", *(f"- {goal}" for goal in config.goals)]),
        persona_document(config),
        # What was recent at the last stop is still in the context.
        block.state.summary and f"Your notes so far. {DATA_ONLY}\n{tagged('notes', [quoted(block.state.summary)])}",
    ]
    messages = [Message("system", "\n\n".join(part for part in parts if isinstance(part, str) and part))]
    for _, said, reply in context:
        messages += Message("user", said), Message("assistant", reply)
    return [*messages, Message("user", message)]


def summary_material(block: Block, context: list[Exchange]) -> str:
    turns = (quoted({"user": message, "assistant": reply}) for _, message, reply in context)
    return f"{tagged('document', [quoted(block.state.summary)])}\n{tagged('conversation', turns)}"


def logs_of(config: BlockConfig, entries: list[Entry]) -> list[tuple[str, str]]:
    """Names and contents, newest first. Runs that started in the same minute share a name, and so a log."""
    runs = groupby(entries, lambda entry: f"{config.name}-{CHANNEL}-{as_datetime(entry.run_us):%Y-%m-%d_%H-%M}.txt")
    return [(file, "\n".join(_logged(config, entry) for entry in run)) for file, run in runs][: -MAX_LOGS - 1 : -1]


def _logged(config: BlockConfig, entry: Entry) -> str:
    monitor = " ".join(re.sub(r"[\[\]]", "", config.monitor_name or config.name).split())
    source = f"[CHANNEL:{CHANNEL}] [FROM:{'user' if entry.role == 'user' else f'monitor:{monitor}'}]"
    header = f"[{as_datetime(entry.created_us):%Y-%m-%d %H:%M:%S}] {'[SYSTEM]' if entry.role == 'system' else source}"
    # Indented, so that no text can pass for another entry.
    return f"{header}\n{_LIKE_A_HEADER.sub(' ', entry.said.text)}\n"
