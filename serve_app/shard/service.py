"""An index shard: owns partitions by lease, and serves their banks over the link."""

import asyncio

import msgspec

from serve_app.archive.service import Archive
from serve_app.code.host import CodeHost
from serve_app.code.keeper import RepoKeeper
from serve_app.code.repository import CodeRepository
from serve_app.code.shelf import Shelf
from serve_app.crypto.vault import Vault
from serve_app.encoding.dispatch import EncodingDispatcher
from serve_app.encoding.encoder import TextEncoder
from serve_app.encoding.service import BulkEncoder
from serve_app.exports.repository import ExportRepository
from serve_app.kit.origin import current_origin, timed
from serve_app.kit.tasks import spawn
from serve_app.leases import LeaseKeeper
from serve_app.link.server import Hangup, LinkServer
from serve_app.messages.banks import (
    Consolidate,
    Fetch,
    Finish,
    Hold,
    Locate,
    Newest,
    Prepare,
    Purge,
    ReadPage,
    Request,
    Search,
    SearchAcross,
    Stage,
    Survey,
    Sweep,
    Write,
)
from serve_app.messages.code import CodeRequest
from serve_app.messages.exports import ExportMessage, FindExport, SaveExport
from serve_app.monitoring.metrics import Metric, Report, new_report
from serve_app.monitoring.tallies import Tallies
from serve_app.records.changes import reply_of
from serve_app.records.repository import MemoryRepository
from serve_app.settings import Settings
from serve_app.shard.cache import BankCache
from serve_app.shard.intake import Intake
from serve_app.shard.loader import BankLoader
from serve_app.shard.lookups import Lookups
from serve_app.shard.participant import Participant
from serve_app.shard.reencoding import Reencoder
from serve_app.shard.searcher import Searcher
from serve_app.shard.staging import Stager
from serve_app.shard.sweeper import Sweeper
from serve_app.shard.tenant_watch import TenantWatch
from serve_app.shard.writer import Writer
from serve_app.storage.database import Database

DRAIN_TIMEOUT_S = 2.0
_decode_request = msgspec.json.Decoder(Request | CodeRequest | ExportMessage).decode


class ShardService:
    def __init__(self, settings: Settings, vault: Vault, encoder: TextEncoder, bulk_encoder: BulkEncoder) -> None:
        self._settings = settings
        self._vault = vault
        self._database = Database(settings)
        repository = MemoryRepository(self._database)
        dispatcher = EncodingDispatcher(encoder, bulk_encoder, vault.transit)
        self.leases = LeaseKeeper(self._database.conninfo)
        loader = BankLoader(repository, vault, encoder.model, settings.gpu_approximate_rows)
        self.cache = BankCache(settings, loader, self.leases, repository)
        self.shelf = Shelf(settings.shard_code_bytes, self.leases)
        self.tenants = TenantWatch(self._database, self._tenants_held, self._forget_tenants)
        self._writer = Writer(
            self.cache, repository, self.leases, vault, dispatcher.encoder_id, self.shelf.forget, self.tenants
        )
        keeper = RepoKeeper(self.shelf, CodeRepository(self._database), self._writer, vault, dispatcher)
        self._code = CodeHost(self.shelf, keeper, dispatcher)
        self._stager = Stager(self.cache, dispatcher, vault)
        self._intake = Intake(self._stager)
        self._searcher = Searcher(self.cache, dispatcher)
        self._sweeper = Sweeper(self.cache, self._writer)
        self._archive = Archive(self._database, vault)
        self._lookups = Lookups(self.cache, self._writer, self._archive)
        self._exports = ExportRepository(self._database, vault, self._archive)
        self._participant = Participant(self._stager, self._writer)
        self._reencoder = Reencoder(self.cache, self._writer, dispatcher, repository, self.leases)
        self._link = LinkServer(self._handle)
        self._tallies = Tallies(settings.metrics_tenants)
        self._requests_in_hand = 0

    async def start(self, node_id: str, host: str) -> None:
        loop = asyncio.get_running_loop()
        await self._database.open()
        await self.tenants.start()
        self.address = await self._link.start(self._vault.link_authority, node_id, host)
        self._reencoding = spawn(self._reencoder.run())
        self.leases.start(self.address, lambda: loop.call_soon_threadsafe(self._leases_changed))

    async def stop(self) -> None:
        self._reencoding.cancel()
        await asyncio.to_thread(self.leases.stop)
        self._intake.turn_away()
        deadline = asyncio.get_running_loop().time() + DRAIN_TIMEOUT_S
        while (self._requests_in_hand or self._participant.is_busy()) and asyncio.get_running_loop().time() < deadline:
            await asyncio.sleep(0.02)
        self._link.stop()
        self._code.stop()
        self.tenants.stop()
        await self._database.close()

    def report(self, replica: str) -> Report:
        report, cache = new_report("shard", replica), self.cache
        self._tallies.add_to(report)
        for pool, resident, budget in (
            ("ram", cache.ram_bytes, cache.budget_ram_bytes),
            ("gpu", cache.gpu_bytes, self._settings.shard_gpu_bytes),
            ("code", self.shelf.ram_bytes, self.shelf.budget_bytes),
        ):
            report.add(Metric.SHARD_RESIDENT_BYTES, resident, pool)
            report.add(Metric.SHARD_BUDGET_BYTES, budget, pool)
        report.add(Metric.SHARD_BANKS, cache.count_banks())
        report.add(Metric.BANK_LOADS, cache.loads)
        report.add(Metric.BANK_EVICTIONS, cache.evictions)
        report.add(Metric.SHARD_PARTITIONS, len(self.leases.valid_epochs()))
        report.add(Metric.LEASE_LEFT_SECONDS, self.leases.seconds_left())
        return report

    def _leases_changed(self) -> None:
        self.cache.discard_unleased()
        self.shelf.discard_unleased()
        self._reencoder.wake()

    def _tenants_held(self) -> set[int]:
        scopes = self.cache.scopes() | self.shelf.scopes()
        return {scope.tenant_id for scope in scopes} | self._archive.keys.tenants_held()

    def _forget_tenants(self, tenant_ids: set[int]) -> None:
        scopes = {scope for scope in self.cache.scopes() | self.shelf.scopes() if scope.tenant_id in tenant_ids}
        self.shelf.forget(scopes)
        self._archive.keys.forget(tenant_ids)
        for scope in scopes:
            self.cache.discard(scope)

    async def _handle(self, body: bytearray, hangup: Hangup) -> object:
        if origin := current_origin.get():
            origin.stages = self._tallies.for_request(origin.tenant).stages
        self._requests_in_hand += 1
        try:
            return await timed("shard", self._answer(_decode_request(body), hangup))
        finally:
            self._requests_in_hand -= 1

    async def _answer(self, request: Request | CodeRequest | ExportMessage, hangup: Hangup) -> object:
        match request:
            case Search():
                return await self._searcher.search(request)
            case Write():
                async with self._intake.admit(request, hangup) as job:
                    return reply_of(await timed("commit", self._writer.write(job)), request.echo)
            case Fetch() | Locate() | ReadPage():
                return await self._lookups.answer(request)
            case Prepare(banks, query):
                return await asyncio.gather(
                    self._archive.answer(banks), self._searcher.encode(query, banks.reach.tenant_id)
                )
            case Survey():
                return await self._searcher.survey(request)
            case SearchAcross():
                return await self._searcher.search_across(request)
            case Newest():
                return await self._searcher.newest(request)
            case Purge():
                return await timed("commit", self._writer.purge(request))
            case Sweep():
                return await self._sweeper.sweep(request)
            case Consolidate():
                return await self._sweeper.consolidate(request)
            case SaveExport() | FindExport():
                return await self._exports.answer(request)
            case Hold(transaction):
                return await self._participant.hold(transaction)
            case Stage(transaction, write):
                await self._participant.stage(transaction, write, hangup)
            case Finish(transaction, committed):
                await self._participant.finish(transaction, committed)
            case _ if isinstance(request, CodeRequest):
                return await self._code.answer(request)
            case _:
                return await self._archive.answer(request)
        return None
