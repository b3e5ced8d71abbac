"""The routes that index code, search it, and say where a bug is."""

from fastapi import APIRouter, Request, Response

from serve_app.code.schemas import (
    CodeResults,
    CodeSearchRequest,
    Indexed,
    IndexRequest,
    Listing,
    LocalizeRequest,
    RepoNames,
    RepoRequest,
)
from serve_app.errors import InvalidRequest
from serve_app.http.bodies import Message, json_response
from serve_app.http.call import call_of
from serve_app.http.openapi import documented
from serve_app.services import Services

_PARAMETERS = RepoRequest.__struct_fields__


def add_code_routes(router: APIRouter, services: Services) -> None:
    code = services.code

    @router.post("/v1/code/index", **documented(Indexed, IndexRequest))
    async def index(request: Request) -> Response:
        """Add, replace or remove files. Once this answers, their words are found; their vectors follow."""
        call = call_of(request)
        return json_response(await code.index(call.caller, call.decode(IndexRequest)))

    @router.get("/v1/code/index", **documented(Listing, parameters=_PARAMETERS))
    async def listing(request: Request) -> Response:
        """Each indexed path with its content's hash. Without `repo`, the answer is `{"repos": [names]}`."""
        call = call_of(request)
        given = {name: value for name, value in call.parameters().items() if name in _PARAMETERS}
        if "repo" in given:
            return json_response(await code.files(call.caller, RepoRequest(**given)))
        return json_response(RepoNames(await code.repos(call.caller, given.pop("user_id", None), **given)))

    @router.delete("/v1/code/index", **documented(Message, parameters=_PARAMETERS))
    async def delete(request: Request) -> Response:
        """Erase one repository's index."""
        call = call_of(request)
        given = call.delete_parameters(_PARAMETERS)
        if "repo" not in given:
            raise InvalidRequest("`repo` is required.")
        count = await code.delete(call.caller, RepoRequest(**given))
        return json_response(Message(f"Deleted the index of {count} file{'s' * (count != 1)}."))

    @router.post("/v1/code/search", **documented(CodeResults, CodeSearchRequest))
    async def search(request: Request) -> Response:
        """Find code by what it does or what it is called, best first."""
        call = call_of(request)
        return json_response(CodeResults(await code.search(call.caller, call.decode(CodeSearchRequest))))

    @router.post("/v1/code/localize", **documented(CodeResults, LocalizeRequest))
    async def localize(request: Request) -> Response:
        """Rank the files that a bug may be in, each with the reason for suspecting it."""
        call = call_of(request)
        return json_response(CodeResults(await code.localize(call.caller, call.decode(LocalizeRequest))))
