"""The routes for the members of an organisation, or of a project."""

from fastapi import APIRouter, Request, Response
from msgspec.structs import replace

from serve_app.governance import members
from serve_app.governance.schemas import (
    Member,
    MemberFields,
    Members,
)
from serve_app.http.bodies import Message, json_response
from serve_app.http.call import call_of, path_part
from serve_app.http.openapi import documented
from serve_app.http.roles import admin_call
from serve_app.mem0.options import ECHOED
from serve_app.services import Services


def add_member_routes(router: APIRouter, services: Services, path: str, *, in_project: bool) -> None:
    run = services.desk.run

    def place(request: Request) -> tuple[str, str | None]:
        return path_part(request, "org_id"), path_part(request, "project_id") if in_project else None

    @router.get(path, **documented(Members if in_project else list[Member]))
    async def list_members(request: Request) -> Response:
        call = call_of(request)
        found = await run(call.caller, members.list_members, *place(request))
        return json_response(Members(found) if in_project or call.from_mem0_client else found)

    @router.post(path, **documented(Member, MemberFields))
    async def add_member(request: Request) -> Response:
        call = admin_call(request)
        member = await run(call.caller, members.add_member, *place(request), call.decode_record(MemberFields))
        return json_response(replace(member, message="Member added successfully"))

    @router.put(path, **documented(Member, MemberFields))
    async def update_member(request: Request) -> Response:
        """The member's keys are bounded by the new role at once."""
        call = admin_call(request)
        member = await run(call.caller, members.update_member, *place(request), call.decode_record(MemberFields))
        return json_response(replace(member, message="Member updated successfully"))

    @router.delete(path, **documented(Message, parameters=("email",)))
    async def remove_member(request: Request) -> Response:
        """Revokes the member's keys. `email` may also come in a body."""
        call = admin_call(request)
        email = call.delete_parameters(("email",), ECHOED, body=True).get("email")
        await run(call.caller, members.remove_member, *place(request), email or call.decode_record(MemberFields).email)
        return json_response(Message("Member removed successfully"))
