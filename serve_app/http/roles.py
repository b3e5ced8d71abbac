"""A route's call, once its key is known to have the role that the route needs."""

from fastapi import Request

from serve_app.http.call import Call, call_of


def admin_call(request: Request) -> Call:
    call = call_of(request)
    call.caller.require_admin()
    return call
