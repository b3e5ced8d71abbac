"""One set of memories, saved in the ways that people and programs save it."""

import json
from pathlib import Path

import pytest

from serve_app.errors import InvalidRequest
from serve_app.transfer.dates import DateOrder, iso_time
from serve_app.transfer.files import file_rows
from serve_app.transfer.tidying import Tidier

ROWS = [
    {"id": "m1", "memory": "Tea, not coffee", "user_id": "007", "categories": ["a", "b"], "metadata": {"n": 1}},
    {"id": "m2", "memory": 'Said "Żabka"\nthen left', "user_id": "bob"},
]
CSV = 'id,memory,user_id,categories,metadata\nm1,"Tea, not coffee",007,"a,b","{""n"": 1}"\n'
CSV += 'm2,"Said ""Żabka""\nthen left",bob,,\n'
CAMEL = [
    {"userId" if name == "user_id" else name: value for name, value in row.items()} | {"hash": "x"} for row in ROWS
]
SPELLINGS = {
    "plain.csv": CSV,
    "titled.csv": "\ufeffMemory\n,,\n" + CSV.replace("\nm2", "\n,,,,\n\nm2") + "\n\n",
    "excel.csv": "sep=;\r\n;ID;Text;User ID;Categories;Metadata\r\n0;m1;Tea, not coffee; 007 ;['a', 'b'];{'n': 1}\r\n"
    '1;m2;"Said ""Żabka""\nthen left";bob;NULL;\r\n',
    "tabs.txt": 'id\tcontent\tuser\tcategory\tmetadata\nm1\tTea, not coffee\t007\ta|b\t{"n":1}\n'
    'm2\t"Said ""Żabka""\nthen left"\tbob',
    "postgres.csv": CSV.replace('"a,b"', '"{a,""b""}"'),
    "numpy.csv": CSV.replace('"a,b"', "['a' 'b']"),
    "list.json": "\ufeff" + json.dumps(ROWS, indent=2),
    "page.json": json.dumps({"count": 2, "next": None, "results": CAMEL}),
    "pages.json": json.dumps([{"results": [row]} for row in ROWS]),
    "export.json": json.dumps({"schema": {"results": []}, "data": {"memories": ROWS}}),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, ROWS)),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "pretty.jsonl": "\n".join(json.dumps(row, indent=1) for row in ROWS),
}


def read(folder: Path, name: str, content: str | bytes) -> list:
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with path.open("rb") as file:
        return [Tidier().tidy(row) for row in file_rows(file, path)]


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_reads_the_same(tmp_path: Path, name: str) -> None:
    assert read(tmp_path, name, SPELLINGS[name]) == ROWS


def test_other_columns_become_metadata(tmp_path: Path) -> None:
    assert read(tmp_path, "a.csv", "text,memory,Team,metadata.x\nother,own,red,1") == [
        {"memory": "own", "metadata": {"text": "other", "Team": "red", "x": "1"}}
    ]


@pytest.mark.parametrize(("name", "frame"), [("a.jsonl", "{0}\n{0}"), ("a.json", "[{0}, {0}]")])
def test_a_memorys_own_list_is_not_taken_for_an_envelope(tmp_path: Path, name: str, frame: str) -> None:
    content = frame.format('{"memory": "x", "results": []}')

    assert read(tmp_path, name, content) == [{"memory": "x", "metadata": {"results": []}}] * 2


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "note,user_id\nx,ana", "`memory` or `text`"),
        ("a.csv", "memory,user_id\nx, y,ana", "more cells"),
        ("a.csv", 'memory,user_id\n"x,ana\ny,bob', "line 2"),
        ("a.csv", "memory,team,team\nx,a,b", "two columns"),
        ("a.csv", CSV.encode("utf-16"), "UTF-8"),
        ("a.json", '[{"memory": "x"}, {"memo', "after item 1"),
        ("a.jsonl", '{"memory": x}', "not valid JSON"),
        ("a.jsonl", "", "empty"),
        ("a.csv", "memory,user_id\nx,1.23457E+11", "spreadsheet has rounded"),
        ("a.json", '[{"memory": "x", "metadata": NaN}]', "NaN"),
    ],
    ids=range(10),
)
def test_a_fault_is_named(tmp_path: Path, name: str, content: str | bytes, cause: str) -> None:
    with pytest.raises(InvalidRequest, match=cause):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    "spelling",
    ["2026/10/24 19:35", "24.10.2026 19:35", "10/24/2026 7:35 PM", "Oct 24, 2026 19:35", "24-OCT-2026 19:35:00"],
)
def test_a_date_that_reads_one_way_is_read(spelling: str) -> None:
    assert iso_time("created_at", spelling, None) == "2026-10-24T19:35:00"


def test_a_date_that_reads_two_ways_needs_its_order() -> None:
    for spelling in ("01/02/2026", "October 2026", "46319", "24 Oct 2026 10:00 XYZ", "soon"):
        with pytest.raises(InvalidRequest, match="created_at"):
            iso_time("created_at", spelling, None)
    assert [iso_time("", "01/02/2026", order)[:10] for order in DateOrder] == ["2026-02-01", "2026-01-02"]
    assert iso_time("", "Sat Oct 24 2026 21:35:00 GMT+0200", None) == "2026-10-24T21:35:00+02:00"


@pytest.mark.parametrize(("spelling", "order"), [("10/24/2026", DateOrder.DMY), ("24.10.26 19:35", DateOrder.MDY)])
def test_a_date_that_belies_the_given_order_is_refused(spelling: str, order: DateOrder) -> None:
    with pytest.raises(InvalidRequest, match="does not fit --date-order"):
        iso_time("created_at", spelling, order)
