"""Finds where definitions start and end, with tree-sitter. One set of tables serves all the grammars."""

import time
from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_go
import tree_sitter_javascript
import tree_sitter_python
import tree_sitter_rust
import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

from serve_app.outlining.languages import language_of

MAX_DEPTH = 16
MAX_NAME_CHARS = 200
MAX_MARKS = 20_000
MAX_MEAN_LINE_BYTES = 400
"""Longer lines are minified, and their names mean nothing."""
MAX_PARSE_S = 3.0
READ_BYTES = 4096

_GRAMMARS = {
    "python": Language(tree_sitter_python.language()),
    "typescript": Language(tree_sitter_typescript.language_typescript()),
    "tsx": Language(tree_sitter_typescript.language_tsx()),
    "javascript": Language(tree_sitter_javascript.language()),
    "rust": Language(tree_sitter_rust.language()),
    "go": Language(tree_sitter_go.language()),
}


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


_WITH_MEMBERS = _kinds(
    "class_definition class_declaration abstract_class_declaration internal_module impl_item trait_item mod_item"
)
_DEFINITIONS = _WITH_MEMBERS | _kinds(
    """function_definition function_declaration generator_function_declaration method_definition method_declaration
    interface_declaration type_alias_declaration enum_declaration function_item struct_item enum_item union_item
    type_item macro_definition type_spec type_alias"""
)
_BINDINGS = _kinds("variable_declarator assignment_expression pair field_definition public_field_definition")
_FUNCTIONS = _kinds("arrow_function function_expression generator_function class")
_WRAPPERS = _kinds(
    """decorated_definition export_statement ambient_declaration lexical_declaration variable_declaration
    type_declaration expression_statement"""
)
_MAY_HOLD_DEFINITIONS = (
    _WRAPPERS
    | _BINDINGS
    | _FUNCTIONS
    | _kinds(
        """ERROR block if_statement elif_clause else_clause try_statement except_clause with_statement statement_block
        class_body declaration_list call_expression arguments parenthesized_expression unary_expression object"""
    )
)
_PREAMBLES = _kinds("comment line_comment block_comment attribute_item decorator")


class Mark(NamedTuple):
    """From this byte on, the text belongs to `symbol`."""

    offset: int
    symbol: str
    defines: bool = False


def marks_of(path: str, source: bytes) -> list[Mark]:
    """In order. There are none in a file that is to be indexed as text."""
    grammar = _GRAMMARS.get("tsx" if path.lower().endswith(".tsx") else language_of(path))
    if grammar is None or len(source) > MAX_MEAN_LINE_BYTES * (source.count(b"\n") + 1):
        return []
    deadline = time.thread_time() + MAX_PARSE_S

    def read(offset: int, _: object) -> bytes:
        # Reading by pieces lets other threads run, and ends a parse that error recovery has made endless.
        return source[offset : offset + READ_BYTES] if time.thread_time() < deadline else b""

    marks = list(_walk(Parser(grammar).parse(read).root_node, source, "", MAX_DEPTH))
    return marks if len(marks) <= MAX_MARKS else []


def _walk(parent: Node, source: bytes, owner: str, depth: int) -> Iterator[Mark]:
    preamble: int | None = None
    last_row = -1
    for child in parent.named_children if depth else ():
        first_row, _ = child.start_point
        start = child.start_byte if preamble is None or first_row > last_row + 1 else preamble
        # A comment at the end of a line is about that line.
        preamble = start if child.type in _PREAMBLES and (preamble is not None or first_row > last_row) else None
        last_row, _ = child.end_point
        node = _unwrapped(child)
        if name := _name_of(node, source):
            symbol = f"{owner}.{name}" if owner else name
            yield Mark(start, symbol, defines=True)
            if node.type in _WITH_MEMBERS:
                yield from _walk(node, source, symbol, depth - 1)
            yield Mark(child.end_byte, owner)
        elif child.type in _MAY_HOLD_DEFINITIONS and (last_row > first_row or child.type == "block"):
            yield from _walk(child, source, owner, depth - 1)


def _unwrapped(node: Node) -> Node:
    """The definition in `export const f = …` or under decorators."""
    while node.type in _WRAPPERS:
        inner = [child for child in node.named_children if child.type not in _PREAMBLES]
        if len(inner) != 1:
            break
        [node] = inner
    return node


def _name_of(node: Node, source: bytes) -> str:
    def text(*fields: str) -> str:
        part = _field(node, *fields)
        return source[part.start_byte : part.end_byte][:MAX_NAME_CHARS].decode(errors="ignore") if part else ""

    if node.type in _BINDINGS:
        value = _field(node, "value", "right")
        if value is None or value.type not in _FUNCTIONS:
            return ""
        return text("name", "left", "key", "property").replace(".prototype.", ".").strip("'\"")
    # Rust's `mod name;` only points to a file.
    if node.type not in _DEFINITIONS or (node.type == "mod_item" and not _field(node, "body")):
        return ""
    if node.type == "method_declaration":
        receiver = text("receiver").partition("[")[0].strip("()").replace("*", " ").split()
        return ".".join([*receiver[-1:], text("name")])
    return text("name", "type").partition("<")[0]


def _field(node: Node, *names: str) -> Node | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)
