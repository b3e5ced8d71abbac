import pytest

from serve_app.language.terms import terms_of


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("running dogs", "The dog runs"),
        ("cafe zurich", "Café in ZÜRICH"),
        ("café", "cafe\u0301"),
        ("strasse lodz", "Straße, Łódź"),
        ("ＡＢＣ１２３", "abc123"),
        ("user name", "call getUserName()"),
        ("getusername", "call getUserName()"),
        ("http server", "class HTTPServer:"),
        ("retry count", "MAX_RETRY_COUNT = 3"),
        ("max_retry_count", "MAX_RETRY_COUNT = 3"),
        ("auth_service.py", "see src/app/auth_service.py:42"),
        ("max_retry_count", "set config.MAX_RETRY_COUNT"),
        ("proj-1234", "Fixed in PROJ-1234."),
        ("北京", "我住在北京市"),
        ("猫", "我的猫很可爱"),
        ("ラーメン", "昨日ﾗｰﾒﾝを食べた"),
        ("python", "我用Python写代码"),
        ("서울", "서울에서 살아요"),
        ("กาแฟ", "ฉันชอบดื่มกาแฟทุกวัน"),
        ("हिन्दी", "मुझे हिन्दी पसंद है"),
        ("москва", "МОСКВА"),
    ],
)
def test_every_term_of_the_query_is_in_the_text(query: str, text: str) -> None:
    assert set() < set(terms_of(query)) <= set(terms_of(text))


@pytest.mark.parametrize(("one", "other"), [("ERR-12-34", "ERR-34-12"), ("がき", "かき"), ("v1.2.3", "v3.2.1")])
def test_near_misses_are_told_apart(one: str, other: str) -> None:
    assert set(terms_of(one)) - set(terms_of(other))


def test_function_words_are_left_out() -> None:
    assert terms_of("What is it that she's been to?") == []
