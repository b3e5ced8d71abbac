"""The webhook routes, at Blink's paths and at Mem0's."""

from fastapi import APIRouter, Request, Response
from msgspec.structs import replace

from serve_app.http.bodies import Message, json_response
from serve_app.http.call import Call, call_of, path_part
from serve_app.http.openapi import documented
from serve_app.http.roles import admin_call
from serve_app.mem0.options import CLIENT_EXTRAS
from serve_app.records.memory import DEFAULT_PROJECT, Reach
from serve_app.services import Services
from serve_app.webhooks import repository
from serve_app.webhooks.deliveries import list_deliveries
from serve_app.webhooks.guard import checked_url
from serve_app.webhooks.schemas import Deliveries, Webhook, WebhookFields

_ROOT = "/api/v1/webhooks"


def add_webhook_routes(router: APIRouter, services: Services) -> None:
    run, settings = services.desk.run, services.settings

    async def project_of(request: Request) -> Reach:
        call = admin_call(request)
        reach = await services.projects.reach(
            call.caller, call.parameters().get("org_id"), path_part(request, "project_id")
        )
        # Every org has a default project, and they have nothing to do with each other.
        return reach.in_one_project() if reach.project_id == DEFAULT_PROJECT else reach

    def fields_of(call: Call) -> WebhookFields:
        call.caller.require_admin()
        fields = call.decode_record(WebhookFields)
        if fields.url is not None:
            fields.url = checked_url(fields.url, settings.webhook_allowed_networks)
        return fields

    async def create_webhook(request: Request) -> Response:
        """The `secret` that signs its deliveries is shown this once."""
        call, reach = call_of(request), await project_of(request)
        webhook = await run(
            call.caller, repository.create_webhook, reach, fields_of(call), settings.max_tenant_webhooks
        )
        return json_response(webhook, 201 if call.from_mem0_client else 200)

    async def list_webhooks(request: Request) -> Response:
        return json_response(await run(call_of(request).caller, repository.list_webhooks, await project_of(request)))

    async def update_webhook(request: Request) -> Response:
        """Changes the fields that are given."""
        call = call_of(request)
        webhook = await run(call.caller, repository.update_webhook, path_part(request, "webhook_id"), fields_of(call))
        return json_response(replace(webhook, message="Webhook updated successfully"))

    async def delete_webhook(request: Request) -> Response:
        """What it has not yet delivered is dropped."""
        call = call_of(request)
        call.delete_parameters((), CLIENT_EXTRAS)
        await run(call.caller, repository.delete_webhook, path_part(request, "webhook_id"))
        return json_response(Message("Webhook deleted successfully"))

    @router.get(_ROOT + "/webhooks/{webhook_id}/deliveries", **documented(Deliveries))
    async def deliveries(request: Request) -> Response:
        """How many are waiting, and the latest that were tried, newest first."""
        return json_response(await run(call_of(request).caller, list_deliveries, path_part(request, "webhook_id")))

    for path in (_ROOT + "/projects/{project_id}/webhooks", _ROOT + "/projects/{project_id}"):
        router.post(path, **documented(Webhook, WebhookFields, parameters=("org_id",)))(create_webhook)
        router.get(path, **documented(list[Webhook], parameters=("org_id",)))(list_webhooks)
    for path in (_ROOT + "/webhooks/{webhook_id}", _ROOT + "/{webhook_id}"):
        router.put(path, **documented(Webhook, WebhookFields))(update_webhook)
        router.patch(path, **documented(Webhook, WebhookFields))(update_webhook)
        router.delete(path, **documented(Message))(delete_webhook)
