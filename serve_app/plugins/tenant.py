"""What a plug-in route is given of its caller."""

from typing import Annotated, Any

import msgspec
from fastapi import Depends
from starlette.requests import HTTPConnection

from serve_app.errors import Unauthorized
from serve_app.http.bodies import Body, decode_body
from serve_app.http.call import ANONYMOUS, call_of
from serve_app.memories.schemas import IngestRequest, QueryRequest
from serve_app.native import service as native
from serve_app.records.callers import Caller
from serve_app.services import Services


class TenantMemories:
    """The memory service, bound by the calling key's role and ties. The fields are those of the native routes."""

    def __init__(self, tenant: str, caller: Caller, services: Services) -> None:
        self.tenant = tenant
        """Its name."""
        self.caller = caller
        self._services = services

    async def ingest(self, text: str, **fields: Any) -> str:
        """Returns the memory's id."""
        memory_id, _ = await native.ingest(self.caller, _as(IngestRequest, text=text, **fields), self._services)
        return memory_id

    async def query(self, query: str, **fields: Any) -> list[dict[str, Any]]:
        _, hits = await native.search(self.caller, _as(QueryRequest, query=query, **fields), self._services)
        return msgspec.json.decode(msgspec.json.encode(list(map(native.result_of, hits))), type=list[dict[str, Any]])

    async def forget(
        self, *, memory_id: str | None = None, user_id: str | None = None, project_id: str | None = None
    ) -> int:
        """Returns how many memories were erased."""
        named = {"memory_id": memory_id, "user_id": user_id, "project_id": project_id}
        given = {name: value for name, value in named.items() if value is not None}
        return (await native.forget(self.caller, given, self._services)).deleted_count


def _as(shape: type[Body], **fields: object) -> Body:
    return decode_body(msgspec.json.encode(fields), shape)


async def _memories_of(connection: HTTPConnection) -> TenantMemories:
    caller, services = call_of(connection).caller, connection.app.state.services
    if caller is ANONYMOUS:
        raise Unauthorized("This route is public, so it has no tenant.")
    return TenantMemories(caller.tenant_name, caller, services)


Memories = Annotated[TenantMemories, Depends(_memories_of)]
