import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.code.corpus import Corpus
from serve_app.code.files import CodeFile
from serve_app.code.localizer import localize
from serve_app.code.schemas import CodeResult
from serve_app.code.segments import EMPTY, Arrival
from serve_app.messages.code import Localize
from serve_app.outlining.outline import SourceFile
from serve_app.outlining.outliner import Outliner
from tests.code.support import SHOP, Code

FILES = SHOP | {
    "shop/utils.py": "def first():\n    pass\n\ndef second():\n    pass\n",
    "shop/views.py": "def checkout():\n    pass\n",
    "web/src/store.ts": "function open() {}\n\nfunction save() {\n  write()\n}\n",
    "web/src/app.js": "function start() {}\n",
    "src/parser/mod.rs": "fn peek() {}\n\nfn parse() {\n    next().unwrap()\n}\n",
    "src/main.rs": "fn main() {}\n",
    "queue.go": "package main\n\nfunc New() {}\n\nfunc (q *Queue) Pop() {\n\tq.jobs[0]\n}\n",
    "cmd/serve/main.go": "package main\n\nfunc main() {}\n",
    "CHANGELOG.md": "Fixed the total of the cart, which had no tax.\n",
}
TRACES = {
    "python": (
        """Traceback (most recent call last):
  File "C:\\Users\\Ana B\\shop\\views.py", line 2, in checkout
  File "C:\\Users\\Ana B\\shop\\utils.py", line 1, in second
  File "C:\\Python\\Lib\\site-packages\\other\\mail.py", line 3, in post
ValueError""",
        ("shop/utils.py", "second", "shop/views.py"),
    ),
    "pytest": (
        "shop/views.py:2: in checkout\n    go()\nshop/utils.py:5: in second\nE   ValueError",
        ("shop/utils.py", "second", "shop/views.py"),
    ),
    "node": (
        """TypeError: undefined
    at get (/srv/node_modules/other/backoff.js:1:1)
    at save (file:///srv/web/src/store.js:4:3)
    at async start (/srv/web/src/app.js:1:1)""",
        ("web/src/store.ts", "save", "web/src/app.js"),
    ),
    "browser": (
        "save@http://localhost:5173/src/store.ts?t=17:4:3\nstart@http://localhost:5173/src/app.js:1:1",
        ("web/src/store.ts", "save", "web/src/app.js"),
    ),
    "rust": (
        """thread 'worker' panicked at src/parser/mod.rs:4:12:
   1: tool::parser::parse
             at ./src/parser/mod.rs:4:12
   2: tool::main
             at ./src/main.rs:1:5""",
        ("src/parser/mod.rs", "parse", "src/main.rs"),
    ),
    "go": (
        """panic: runtime error: index out of range
goroutine 1 [running]:
jobs.(*Queue).Pop(...)
\t/home/ana/jobs/queue.go:6 +0x1d
main.main()
\t/home/ana/jobs/cmd/serve/main.go:3 +0x25""",
        ("queue.go", "Queue.Pop", "cmd/serve/main.go"),
    ),
}


@pytest.fixture(scope="module")
def corpus() -> Corpus:
    """With no vectors yet."""
    outlines = [Outliner(b"salt").outline(SourceFile(*file)) for file in FILES.items()]
    return Corpus(
        [EMPTY.extended([Arrival(CodeFile(each, 1), np.frombuffer(each.entries, "<u8")) for each in outlines])]
    )


def suspects(corpus: Corpus, report: str) -> list[CodeResult]:
    return localize(corpus, Localize(None, report, 100, True), np.ones(1, np.float32))


@pytest.mark.parametrize("kind", TRACES)
def test_a_trace_leads_to_its_innermost_frame_in_the_repository(corpus: Corpus, kind: str) -> None:
    trace, (path, symbol, caller) = TRACES[kind]
    found = suspects(corpus, f"It broke today\r\n```\r\n{trace}\r\n```")
    in_trace = {each.path: each for each in found if "stack trace" in each.reason}

    assert list(in_trace) == [each.path for each in found[:2]] == [path, caller]
    assert (found[0].symbol, "innermost" in found[0].reason) == (symbol, True)


@pytest.mark.parametrize(
    ("report", "path", "symbol", "reason"),
    [
        ("Checkout says KeyError: no such article in this basket: 7", "shop/cart.py", "Cart.remove", "quotes a string"),
        ("`retryRequest` never ends", "web/backoff.ts", "retryRequest", "defines `retryRequest`"),
        ("See https://example.com/blob/main/shop/utils.py#L4.", "shop/utils.py", "second", "names this file"),
        ("shop.mail hangs", "shop/mail.py", "send_receipt", "`mail`"),
        ("<!-- Run checkout in views.py -->\nThe total of the cart had no tax", "shop/cart.py", "Cart.total", "`tax`"),
    ],
)
def test_each_kind_of_evidence_is_used_and_named(
    corpus: Corpus, report: str, path: str, symbol: str, reason: str
) -> None:
    [first, *_] = suspects(corpus, report)

    assert (first.path, first.symbol) == (path, symbol)
    assert reason in first.reason


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*FILES, *FILES.values(), *":\n\\./_(", ":0", ":99999", "<!--", "-->", "```", "é針"])))
def test_any_report_gets_each_file_at_most_once_in_falling_order(corpus: Corpus, parts: list[str]) -> None:
    found = suspects(corpus, "".join(parts))
    scores = [each.score for each in found]

    assert len({each.path for each in found}) == len(found)
    assert scores == sorted(scores, reverse=True)
    assert not found or sum(scores) == pytest.approx(1, abs=0.01)
    assert all(each.reason and each.snippet in FILES[each.path] for each in found)


async def test_meaning_finds_a_file_that_shares_no_word_and_a_trace_may_come_alone(code: Code) -> None:
    await code.index(FILES)
    await code.encoded()

    [by_meaning] = await code.localize("Emails never arrive", top_k=1, explain=True)
    [by_trace] = await code.localize("", stack_trace=TRACES["go"][0], top_k=1)
    assert (by_meaning["path"], by_meaning["signals"]["file_words"]) == ("shop/mail.py", 0)
    assert (by_trace["path"], by_trace["start_line"], by_trace["end_line"]) == ("queue.go", 5, 7)
