"""The routes that the console and `retentive status` start from. Any key may call them."""

from fastapi import APIRouter, Request, Response

from serve_app.http.bodies import json_response
from serve_app.http.call import call_of
from serve_app.http.openapi import documented
from serve_app.overview.repository import KeyAccount, Shards, read_account, read_shards
from serve_app.services import Services


def add_overview_routes(router: APIRouter, services: Services) -> None:
    @router.get("/api/v1/account", **documented(KeyAccount))
    async def account(request: Request) -> Response:
        """This key's tenant, role and ties, and the projects that it reaches."""
        caller = call_of(request).caller
        return json_response(await services.desk.run(caller, read_account, caller.reach(None, None, None)))

    @router.get("/api/v1/shards", **documented(Shards))
    async def shards(request: Request) -> Response:
        """Each shard's partitions, and how many of the memories that this key reaches lie in them."""
        caller = call_of(request).caller
        return json_response(await services.desk.run(caller, read_shards, caller.reach(None, None, None)))
