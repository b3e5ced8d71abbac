from datetime import date

import pytest

from serve_app.ranking.queries import read_query

WEDNESDAY = date(2024, 7, 10)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on 3rd May, 2023", "2023-05-03", "2023-05-03"),
        ("on Sept 3, 2023", "2023-09-03", "2023-09-03"),
        ("2023-05-03", "2023-05-03", "2023-05-03"),
        ("February 2024", "2024-02-01", "2024-02-29"),
        ("winter of 2022", "2022-12-01", "2023-02-28"),
        ("in 2021", "2021-01-01", "2021-12-31"),
        ("Yesterday", "2024-07-09", "2024-07-09"),
        ("last May", "2024-05-01", "2024-05-31"),
        ("last July", "2023-07-01", "2023-07-31"),
        ("next Monday", "2024-07-15", "2024-07-15"),
        ("last weekend", "2024-07-06", "2024-07-07"),
        ("two weeks ago", "2024-06-23", "2024-06-29"),
    ],
)
def test_the_days_that_a_text_names(text: str, first: str, last: str) -> None:
    days = read_query(f"What happened {text}?", WEDNESDAY).days

    assert [str(date.fromordinal(day)) for day in days[:2]] == [first, last]


@pytest.mark.parametrize("text", ["I may march on", "port 2020", "31 February 2023", "9999-99-99"])
def test_a_text_that_names_no_days(text: str) -> None:
    assert read_query(text, WEDNESDAY).days is None
