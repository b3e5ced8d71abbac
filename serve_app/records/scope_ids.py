"""The rules for org, project, user, agent, app and run ids."""

from serve_app.errors import InvalidRequest

MAX_CHARS = 256


def clean_scope_id(field: str, value: object) -> str:
    if type(value) not in (str, int):
        raise InvalidRequest(f"`{field}` must be a string or an integer.")
    text = str(value).strip()
    if not text:
        raise InvalidRequest(f"`{field}` must not be blank.")
    if text == "*":
        raise InvalidRequest(f"`{field}` must name one id; `*` is not an id.")
    if len(text) > MAX_CHARS:
        raise InvalidRequest(f"`{field}` is longer than {MAX_CHARS} characters.")
    if "\0" in text:
        raise InvalidRequest(f"`{field}` must not contain a NUL character.")
    return text


def optional_scope_id(field: str, value: object) -> str | None:
    return None if value is None else clean_scope_id(field, value)


def could_be_ids(given: list[str]) -> list[str]:
    """The others name no record, and Postgres need not be asked about them."""
    return [text for text in given if len(text) <= MAX_CHARS and "\0" not in text]
