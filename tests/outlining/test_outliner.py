import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.code.files import CodeFile
from serve_app.outlining.outline import SourceFile
from serve_app.outlining.outliner import MAX_CHUNK_BYTES, Outliner

PYTHON = """import os

# Why it is cached.
@cache
async def load():
    def inner(): ...

class Store:
    limit = 3  # A remark.
    @property
    def size(self): ...

if os.name:
    def fallback(): ...
"""
TYPESCRIPT = """/** Options. */
export interface Options { retries: number }
export type Id = string
export const send = async (id: Id) => {
  await post(id)
}
export default abstract class Queue<T> {
  onTick = () => this.drain()
  @logged
  drain(): void {}
}
"""
JAVASCRIPT = """(function () {
  function hidden() {}
  Queue.prototype.push = function () {}
})()
module.exports = {
  start() {},
  stop: () => {},
}
"""
RUST = """mod other;
/// A point.
#[derive(Debug)]
pub struct Point<T>(T);
impl<T> Display for Point<T> {
    fn fmt(&self) {}
}
macro_rules! square { () => {} }
"""
GO = """package queue

// Queue holds jobs.
type Queue[T any] struct{}

func (q *Queue[T]) Push(job T) {}

func New() {}
"""
SYMBOLS = {
    "a.py": (PYTHON, ":1 load:3 Store:8 Store.size:10 :13 fallback:14"),
    "a.ts": (TYPESCRIPT, "Options:1 Id:3 send:4 Queue:7 Queue.onTick:8 Queue.drain:9"),
    "a.TSX": ("const App = () => <b>it's {1}</b>\nfunction Row() { return <i /> }\n", "App:1 Row:2"),
    "a.mjs": (JAVASCRIPT, ":1 hidden:2 Queue.push:3 :4 start:6 stop:7"),
    "a.rs": (RUST, ":1 Point:2 Point:5 Point.fmt:6 square:8"),
    "a.go": (GO, ":1 Queue:3 Queue.Push:6 New:8"),
    "a.java": ("class Other {\n  void run() {}\n}\n", ":1"),
}


def outlined(path: str, content: str) -> tuple[CodeFile, list[str]]:
    file = CodeFile(Outliner(b"salt").outline(SourceFile(path, content)), 1)
    return file, file.texts(list(range(len(file.chunks))))


@pytest.mark.parametrize("path", SYMBOLS)
def test_each_language_is_cut_by_symbol_however_the_file_was_saved(path: str) -> None:
    source, expected = SYMBOLS[path]
    for saved in (source, "\ufeff" + source.replace("\n", "\r\n"), source.replace("\n", "\r")):
        file, _ = outlined(path, saved)
        starts = file.chunks["start_line"].tolist()
        assert " ".join(f"{symbol}:{line}" for symbol, line in zip(file.symbols, starts, strict=True)) == expected


AWKWARD = {
    "empty.py": "",
    "broken.py": "def (:\n  ]] class needle",
    "indented.py": "".join(f"{' ' * depth}if needle:\n" for depth in range(700)).replace("if", "\nif"),
    "strings.py": "x = " + 'f"{\n' * 600 + "needle",
    "classes.py": "".join(f"{' ' * depth}class needle:\n" for depth in range(200)),
    "brackets.js": "needle(\n" * 20_000 + ")" * 20_000,
    "minified.js": "function needle(){}" * 5_000,
    "crowded.go": "func needle(){}\n" * 11_000,
    "unspaced.md": "針" * 5_000,
}


@pytest.mark.parametrize("path", AWKWARD)
def test_awkward_source_loses_no_text(path: str) -> None:
    _, texts = outlined(path, AWKWARD[path])

    assert re.findall(r"\w", "".join(texts)) == re.findall(r"\w", AWKWARD[path])
    assert max(len(text.strip().encode()) for text in texts) <= MAX_CHUNK_BYTES


@settings(max_examples=150)
@given(st.sampled_from(list(SYMBOLS)), st.data())
def test_chunks_hold_every_word_once_on_the_lines_that_they_name(path: str, data: st.DataObject) -> None:
    lines = [*SYMBOLS[path][0].splitlines(), "", "é = '針'", "{", "x " * 900]
    lines = data.draw(st.lists(st.sampled_from(lines), min_size=1, max_size=30))
    file, texts = outlined(path, "\n".join(lines))

    assert re.findall(r"\w", "".join(texts)) == re.findall(r"\w", "".join(lines))
    for (first, last), text in zip(file.chunks[["start_line", "end_line"]].tolist(), texts, strict=True):
        assert text in "\n".join(lines[first - 1 : last])
        assert text.count("\n") == last - first
