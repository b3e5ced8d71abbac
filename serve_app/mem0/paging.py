"""Mem0's pages."""

import base64
from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

import msgspec
from fastapi import Request

from serve_app.errors import InvalidRequest
from serve_app.kit.times import EARLIEST_US, LATEST_US
from serve_app.mem0.options import Paged
from serve_app.records.memory import Position
from serve_app.records.scope_ids import could_be_ids
from serve_app.settings import Settings

Item = TypeVar("Item")
DEFAULT_PAGE_SIZE = 100


class PageBody(msgspec.Struct, Generic[Item]):
    count: int
    next: str | None
    previous: str | None
    results: Sequence[Item]


class Paging(NamedTuple):
    number: int
    size: int

    @classmethod
    def of(cls, options: Paged, settings: Settings) -> "Paging":
        size = options.page_size or options.limit or options.top_k or DEFAULT_PAGE_SIZE
        if size > settings.max_page_size:
            raise InvalidRequest(f"`page_size` may be at most {settings.max_page_size:,}.")
        return cls(options.page or 1, size)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    def body(self, request: Request, total: int, results: list[Item]) -> PageBody[Item]:
        following = self.link(request, 1) if self.offset + self.size < total else None
        return PageBody(total, following, self.link(request, -1) if self.number > 1 else None, results)

    def link(self, request: Request, step: int, **more: str) -> str:
        url = request.url.remove_query_params("cursor")
        url = url.include_query_params(page=self.number + step, page_size=self.size, **more)
        is_secure = request.headers.get("x-forwarded-proto") == "https"
        return str(url.replace(path=url.path + "/", scheme="https" if is_secure else url.scheme))


def cursor_of(position: Position) -> str:
    """With it, a deep page costs what the first does, and writes meanwhile neither repeat nor skip a memory."""
    return base64.urlsafe_b64encode(msgspec.json.encode(position)).decode()


def position_of(cursor: str) -> Position:
    try:
        created_us, memory_id = msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=Position)
        if EARLIEST_US <= created_us <= LATEST_US and could_be_ids([memory_id]):
            return created_us, memory_id
    except ValueError:
        pass
    raise InvalidRequest("`cursor` must be one that a page's `next` link gave.")
