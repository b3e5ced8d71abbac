"""Joins the console's modules into one script, since a browser fetches one file much sooner than forty.

It knows the forms that they use: `import { names } from "./path.js"`, and `export` before a `const` or a function.
"""

import re
from graphlib import TopologicalSorter
from pathlib import Path

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:const|(?:async )?function\*?) (\w+))", re.MULTILINE)


def bundled(folder: Path) -> str:
    """Each module becomes a function that returns its exports, after those that it imports."""
    sources = {path.resolve(): path.read_text("utf-8") for path in sorted(folder.rglob("*.js"))}
    names = {path: f"module{number}" for number, path in enumerate(sources)}

    def wrapped(path: Path) -> str:
        body = _IMPORT.sub(lambda found: f"const {found[1]} = {names[_beside(path, found[2])]};", sources[path])
        exports = ", ".join(_EXPORT.findall(body))
        return f"const {names[path]} = (() => {{\n{_EXPORT.sub('', body)}return {{ {exports} }};\n}})();\n"

    imports = {path: [_beside(path, name) for _, name in _IMPORT.findall(source)] for path, source in sources.items()}
    return "".join(map(wrapped, TopologicalSorter(imports).static_order()))


def _beside(path: Path, name: str) -> Path:
    return (path.parent / name).resolve()
