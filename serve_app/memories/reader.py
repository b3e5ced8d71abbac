"""The memory service's reads, onto which every API is a translation."""

from collections.abc import AsyncIterator
from itertools import chain

from serve_app.errors import no_such_memory
from serve_app.memories.routing import ShardRouter
from serve_app.memories.selection import Selection
from serve_app.messages.banks import (
    Asked,
    BankRef,
    Fetch,
    FindProjects,
    Newest,
    Page,
    Prepare,
    ReadHistory,
    ReadPage,
    ReadRows,
    Revision,
    RowsRead,
    Search,
    SearchAcross,
    SentQuery,
    Survey,
)
from serve_app.messages.census import Census, combined
from serve_app.messages.exports import Export, FindExport, SaveExport
from serve_app.ranking.scores import scored
from serve_app.records.memory import Hit, Position, Reach, Record, best_first
from serve_app.records.scope_ids import could_be_ids

ROWS_AT_ONCE = 500


class MemoryReader:
    def __init__(self, router: ShardRouter) -> None:
        self._router = router

    async def search(self, selection: Selection, asked: Asked) -> list[Hit]:
        view, scope = selection.view, selection.reach.only_bank()
        if scope:
            return scored(await self._router.call(scope.partition, Search(scope, asked, view), list[Hit]))
        banks, encoded = await self._router.ask_any(
            Prepare(selection.banks(), asked.query), tuple[list[BankRef], SentQuery]
        )
        census = None
        if self._router.count_owners(banks) > 1:
            census = combined(await self._router.scatter(banks, lambda share: Survey(share, asked.query), Census))
        found = await self._router.scatter(
            banks, lambda share: SearchAcross(share, asked, encoded, view, census), list[Hit]
        )
        return scored(sorted(chain.from_iterable(found), key=best_first)[: asked.top_k])

    async def page(self, selection: Selection, limit: int, offset: int = 0, before: Position | None = None) -> Page:
        """Of one project, newest first."""
        reach, view = selection.reach, selection.view
        if selection.user_ids is None and (view.is_by_time_alone() or reach.only_bank()):
            request = ReadPage(reach, view, limit, offset, before)
            for page in await self._router.ask_any(request, list[Page], reach):
                return page
        banks = await self._router.ask_any(selection.banks(), list[BankRef])
        shares = await self._router.scatter(
            banks, lambda share: Newest(share, view, offset + limit + 1, before), tuple[int, list[Position]]
        )
        positions = sorted(chain.from_iterable(positions for _, positions in shares), reverse=True)[offset:]
        records = await self.fetch(reach, [memory_id for _, memory_id in positions[:limit]])
        return Page(sum(total for total, _ in shares), records, positions[limit - 1] if positions[limit:] else None)

    async def all_pages(self, selection: Selection) -> AsyncIterator[list[Record]]:
        page = await self.page(selection, ROWS_AT_ONCE)
        yield page.records
        while page.last:
            page = await self.page(selection, ROWS_AT_ONCE, before=page.last)
            yield page.records

    async def scan(self, selection: Selection, stored_by_us: int) -> AsyncIterator[list[Record]]:
        """Straight from Postgres, so that the RAM it takes does not grow with the banks."""
        for source in await self._sources(selection):
            before = None
            while True:
                request = ReadRows(source, selection.view, ROWS_AT_ONCE, 0, before, stored_by_us)
                read = await self._router.ask_any(request, RowsRead)
                yield read.records
                if not (before := read.last):
                    break

    async def save_export(self, request: SaveExport) -> tuple[Export, int]:
        return await self._router.ask_any(request, tuple[Export, int])

    async def find_export(self, request: FindExport) -> list[Export]:
        return await self._router.ask_any(request, list[Export])

    async def fetch(self, reach: Reach, memory_ids: list[str]) -> list[Record]:
        memory_ids = could_be_ids(memory_ids)
        return await self._router.ask_any(Fetch(reach, memory_ids), list[Record], reach) if memory_ids else []

    async def get(self, reach: Reach, memory_id: str) -> Record:
        for record in await self.fetch(reach, [memory_id]):
            return record
        raise no_such_memory(memory_id)

    async def history(self, reach: Reach, memory_id: str) -> list[Revision]:
        """Oldest first. It outlives the memory, but its words do not."""
        request = ReadHistory(reach, memory_id)
        if could_be_ids([memory_id]) and (revisions := await self._router.ask_any(request, list[Revision])):
            return revisions
        raise no_such_memory(memory_id)

    async def _sources(self, selection: Selection) -> list[Reach]:
        banks = selection.banks()
        if selection.reach.user_id is None and banks.user_ids is None and banks.tags is None:
            return await self._router.ask_any(FindProjects(selection.reach), list[Reach])
        return [ref.scope.reach() for ref in await self._router.ask_any(banks, list[BankRef])]
