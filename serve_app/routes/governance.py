"""The routes for organisations and projects."""

from collections.abc import Awaitable, Callable

import msgspec
from fastapi import APIRouter, Request, Response
from msgspec.structs import replace

from serve_app.blocks import lifecycle
from serve_app.entities.repository import count_memories
from serve_app.governance import organizations, projects
from serve_app.governance.schemas import (
    Deleted,
    Org,
    OrgFields,
    Project,
    ProjectFields,
)
from serve_app.http.bodies import json_response
from serve_app.http.call import Call, call_of, path_part
from serve_app.http.openapi import documented
from serve_app.http.roles import admin_call
from serve_app.http.values import flag
from serve_app.mem0.options import ECHOED
from serve_app.memories.selection import Selection
from serve_app.records.memory import Reach
from serve_app.routes.members import add_member_routes
from serve_app.services import Services

ORGS = "/api/v1/orgs/organizations"
ORG = ORGS + "/{org_id}"
PROJECT = ORG + "/projects/{project_id}"


def add_governance_routes(router: APIRouter, services: Services) -> None:
    _add_org_routes(router, services)
    _add_project_routes(router, services)
    add_member_routes(router, services, f"{ORG}/members", in_project=False)
    add_member_routes(router, services, f"{PROJECT}/members", in_project=True)


def _add_org_routes(router: APIRouter, services: Services) -> None:
    run = services.desk.run

    @router.post(ORGS, **documented(Org, OrgFields))
    async def create_organization(request: Request) -> Response:
        call = admin_call(request)
        org = await run(call.caller, organizations.create_org, call.decode_record(OrgFields))
        return json_response(replace(org, message="Organization created successfully"))

    @router.get(ORGS, **documented(list[Org]))
    async def list_organizations(request: Request) -> Response:
        return json_response(await run(call_of(request).caller, organizations.list_orgs))

    @router.get(ORG, **documented(Org))
    async def get_organization(request: Request) -> Response:
        return json_response(await run(call_of(request).caller, organizations.get_org, path_part(request, "org_id")))

    @router.delete(ORG, **documented(Deleted, parameters=("purge",)))
    async def delete_organization(request: Request) -> Response:
        """Takes its projects and members along. Its memories stay, unless `purge=true`."""
        call, org_id = admin_call(request), path_part(request, "org_id")
        reach = Reach(call.caller.tenant_id, org_id, None, None)
        counts = await _delete(
            call, services, reach, lambda check: run(call.caller, organizations.delete_org, org_id, check)
        )
        return json_response(Deleted("Organization deleted successfully", *counts))


def _add_project_routes(router: APIRouter, services: Services) -> None:
    run, server_model = services.desk.run, services.settings.extraction_model

    @router.post(ORG + "/projects", **documented(Project, ProjectFields))
    async def create_project(request: Request) -> Response:
        call, org_id = admin_call(request), path_part(request, "org_id")
        project = await run(
            call.caller, projects.create_project, org_id, call.decode_record(ProjectFields), server_model
        )
        return json_response(replace(project, message="Project created successfully"))

    @router.get(ORG + "/projects", **documented(list[Project]))
    async def list_projects(request: Request) -> Response:
        return json_response(await run(call_of(request).caller, projects.list_projects, path_part(request, "org_id")))

    @router.get(PROJECT, **documented(Project, parameters=("fields",)))
    async def get_project(request: Request) -> Response:
        call = call_of(request)
        project = await run(call.caller, projects.get_project, *_project_ids(request))
        fields = [name for names in call.parameter_lists().get("fields", ()) for name in names.split(",") if name]
        whole = msgspec.to_builtins(project)
        return json_response({name: whole.get(name) for name in ("id", *fields)} if fields else whole)

    @router.patch(PROJECT, **documented(Project, ProjectFields))
    @router.put(PROJECT, **documented(Project, ProjectFields))
    async def update_project(request: Request) -> Response:
        """Changes the fields that are given."""
        call = admin_call(request)
        project = await run(
            call.caller,
            projects.update_project,
            *_project_ids(request),
            call.decode_record(ProjectFields),
            server_model,
        )
        return json_response(replace(project, message="Project updated successfully"))

    @router.delete(PROJECT, **documented(Deleted, parameters=("purge",)))
    async def delete_project(request: Request) -> Response:
        """Takes its members and webhooks along. Its memories stay, unless `purge=true`."""
        call, ids = admin_call(request), _project_ids(request)
        reach = Reach(call.caller.tenant_id, *ids, None)
        counts = await _delete(
            call, services, reach, lambda check: run(call.caller, projects.delete_project, *ids, check)
        )
        return json_response(Deleted("Project deleted successfully", *counts))


def _project_ids(request: Request) -> tuple[str, str]:
    return path_part(request, "org_id"), path_part(request, "project_id")


async def _delete(
    call: Call, services: Services, reach: Reach, delete: Callable[[bool], Awaitable[None]]
) -> tuple[int, int]:
    """The record goes last, so that a purge that fails part way can be asked for again."""
    deleted = 0
    if flag("purge", call.delete_parameters(("purge",), ECHOED).get("purge")):
        await delete(True)
        await services.desk.run(call.caller, lifecycle.purge, reach)
        deleted = (await services.memories.erase(call.caller, Selection(reach), traceless=True)).memories
    await delete(False)
    return await services.desk.run(call.caller, count_memories, reach), deleted
