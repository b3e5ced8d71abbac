"""Finds the paths in a bug report, and among them the frames of stack traces."""

import re
from typing import NamedTuple

MAX_MENTIONS = 400

_MENTION = re.compile(
    r"""
    (?<![\w./\\@+~-]) (?P<path> [\w./\\@+~-]{1,500} \. [A-Za-z]\w{0,5} ) (?! [\w/\\(] | \.\w )
    (?: ",\ line\ (?P<quoted_line>\d{1,9})      # Python
      | (?:\?[\w=&]{0,40})? :(?P<line>\d{1,9})  # pytest, Node.js, browsers, Rust and Go
      | \#L(?P<linked_line>\d{1,9})             # A link to the source
    )?
    (?= [,:]?\ in\ (?:\w+\.)* (?P<function>\w+) (?P<call>\()? | )
    """,
    re.VERBOSE,
)


class Mention(NamedTuple):
    path: str
    line: int | None
    function: str | None
    is_frame: bool


def mentions_in(report: str) -> list[Mention]:
    """Frames come innermost first. Python prints that one last, and the other languages print it first."""
    python: list[Mention] = []
    others: list[Mention] = []
    for match in _MENTION.finditer(report):
        path, line = match["path"].replace("\\", "/"), match["quoted_line"] or match["line"]
        # Older IPython names a file and a call, and no line.
        is_frame = bool(line or match["call"])
        line = line or match["linked_line"]
        mention = Mention(path, int(line) if line else None, match["function"] if is_frame else None, is_frame)
        (python if path.endswith(".py") else others).append(mention)
    return list(dict.fromkeys([*reversed(python), *others]))[:MAX_MENTIONS]
