"""Which requests are of which kind, for admission, a tenant's traffic, metrics and logs."""

KINDS = ("search", "write", "forget", "chat", "other")
_POSTS = {
    **dict.fromkeys(["/v1/blink/query", *(f"/v{n}/memories/search" for n in (1, 2, 3))], "search"),
    **dict.fromkeys(["/v1/blink/ingest", "/v1/blink/ingest/batch", "/v1/memories/import"], "write"),
    **dict.fromkeys(["/v1/memories", "/v3/memories/add", "/v1/memories/consolidate", "/v1/feedback"], "write"),
    **dict.fromkeys(["/v1/chat", "/v1/chat/completions"], "chat"),
}
_CHANGES = {"PUT": "write", "DELETE": "forget"}


def kind_of(method: str, path: str) -> str:
    if method == "POST":
        return _POSTS.get(path, "other")
    return _CHANGES.get(method, "other") if path.startswith(("/v1/", "/v2/")) else "other"
