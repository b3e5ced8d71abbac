import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from serve_app.consolidation.gist import fingerprint_of, fingerprinter, gist_of
from tests.support.cluster import Api

CONSOLIDATE = "/v1/memories/consolidate/"
SAME = """User prefers dark mode | The user prefers dark mode.
I love hiking in the mountains | I really enjoy hiking in the mountains!
I don't eat meat | i do not eat meat
I LIKE TEA | I like tea
My favourite colour is blue | Blue is my favorite color
On Mondays I swim | I swim on Mondays
I like tea! It's calming | I like tea. It is calming
我喜欢喝茶。 | 我喜欢喝茶"""
DIFFERENT = """The meeting is at 3pm | The meeting is at 4pm
It costs 1.5 | It costs 15
It is -5 degrees | It is 5 degrees
It costs $5 | It costs €5
My flight is on Monday | My flight is on Tuesday
my sister is called anna | my sister is called hanna
I eat meat | I don't eat meat
I like it | I do not really like it
Two-factor login is enabled | Two-factor login is disabled
I am a morning person | I am an evening person
Ann owes Bo money | Bo owes Ann money
Ann flies to Rome, Bo flies to Oslo | Ann flies to Oslo, Bo flies to Rome
Ann is Bo's boss | Bo is Ann's boss
I live in Rome | I lived in Rome
I smoke | I used to smoke
I have a dog | I have dogs
I have a few friends | I have few friends
We chose plan A today | We chose plan today
I write C++ | I write C#
The password is aB3x | The password is Ab3x
Retry if !ready | Retry if ready
I like tea | I like tea?
我喜欢喝茶 | 我不喜欢喝茶"""


@pytest.mark.parametrize(("pairs", "same"), [(SAME, True), (DIFFERENT, False)], ids=["same", "different"])
def test_only_known_rewordings_have_one_gist(pairs: str, same: bool) -> None:
    assert [pair for pair in pairs.splitlines() if (len(set(map(gist_of, pair.split(" | ")))) == 1) != same] == []


PIECES = [
    *sorted(set(f"{SAME} {DIFFERENT}".split())),
    "Love",
    "THE",
    "Very",
    "can’t",
    "&",
    "ß",
    "İ",
    "e\u0301",
    "\t",
    ",",
]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", " ", "", "\n"])), max_size=8))
def test_a_fingerprint_follows_from_the_gist_alone(pieces: list[tuple[str, str]]) -> None:
    fingerprint, written = fingerprinter(), "".join(map("".join, pieces))
    for text in (written, written.upper(), written.title()):
        assert fingerprint(text) == fingerprint_of(gist_of(text))


async def test_the_newest_survives_and_the_other_is_hidden_until_it_is_repeated(api: Api) -> None:
    old, new = [
        await api.add(text, user_id="ana") for text in ("User prefers dark mode", "The user prefers dark mode.")
    ]
    await api.add("User prefers dark mode!", user_id="ana", timestamp=0)
    apart = [{"user_id": "bob"}, {"agent_id": "bot"}, {"metadata": {"a": 1}}, {"expiration_date": "2999-01-01"}]
    for number, difference in enumerate([*apart, {"immutable": True}]):
        await api.add("User prefers dark mode" + "." * (number + 1), **{"user_id": "ana"} | difference)
    await api.ingest("User prefers dark mode", kind="fact")

    assert (await api.call("POST", CONSOLIDATE, similarity_threshold=1))["consolidated_count"] == 0
    done = await api.call("POST", CONSOLIDATE, user_id="ana")
    assert (done["consolidated_count"], done["remaining_count"], done["status"]) == (2, 6, "completed")
    assert (await api.get(old))["replaced_by"] == new
    assert [len(await api.listed(user_id="ana", include_merged=merged)) for merged in (False, True)] == [6, 8]
    assert (await api.call("POST", CONSOLIDATE))["consolidated_count"] == 0

    assert await api.add("User prefers dark mode", user_id="ana") == old
    assert (await api.call("POST", CONSOLIDATE))["consolidated_count"] == 1
    assert (await api.get(new))["replaced_by"] == old
    assert (await api.call("DELETE", f"/v1/memories/{old}/"))["deleted_count"] == 3
