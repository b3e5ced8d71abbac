"""The routes for a tenant's keys."""

from fastapi import APIRouter, Request, Response

from serve_app.http.bodies import Message, json_response
from serve_app.http.call import call_of, path_part
from serve_app.http.openapi import documented
from serve_app.http.roles import admin_call
from serve_app.services import Services
from serve_app.tenants.keys import issue_key, list_keys, revoke_key
from serve_app.tenants.schemas import Key, KeyRequest


def add_key_routes(router: APIRouter, services: Services) -> None:
    @router.post("/api/v1/keys", **documented(Key, KeyRequest))
    async def create_key(request: Request) -> Response:
        """Make a key, no wider than the calling one. It is shown this once."""
        call = admin_call(request)
        return json_response(await services.desk.run(call.caller, issue_key, call.decode_record(KeyRequest)))

    @router.get("/api/v1/keys", **documented(list[Key]))
    async def keys(request: Request) -> Response:
        """The keys that lie within the calling one's ties."""
        return json_response(await services.desk.run(call_of(request).caller, list_keys))

    @router.delete("/api/v1/keys/{key_id}", **documented(Message))
    async def revoke(request: Request) -> Response:
        """Once this answers, no replica accepts the key."""
        call = call_of(request)
        call.delete_parameters(())
        await services.desk.run(call.caller, revoke_key, path_part(request, "key_id"))
        return json_response(Message("Key revoked successfully"))
