"""The gate has read a request's body. An application behind it that reads bodies itself is given it again."""

from starlette.types import Message, Receive, Scope

from serve_app.http.call import SCOPE_KEY


def replaying(scope: Scope, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": scope[SCOPE_KEY].body}] if scope["type"] == "http" else []

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return receive_again
