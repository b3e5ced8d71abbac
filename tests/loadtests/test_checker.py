"""The crash test's checker must pass what is allowed, and find what is not."""

import asyncio

import pytest

from loadtests.checking.journal import Bank, Journal, State, text_of
from loadtests.checking.load import TENANTS, Load
from loadtests.checking.plants import PLANTS, plant
from tests.support.cluster import Api, Cluster

ANA, BEN = Bank("acme", "ana"), Bank("acme", "ben")
OLD, NEW, OTHER = (text_of(ANA, "w", serial) for serial in range(3))


def kinds_in(journal: Journal) -> set[str]:
    return {finding.kind for finding in journal.findings}


@pytest.fixture
def journal() -> Journal:
    journal = Journal()
    journal.acknowledge(journal.begin_write("w", {ANA: State([OLD])}))
    return journal


@pytest.mark.parametrize(
    ("shown", "kinds"),
    [
        ([OLD], set()),
        ([OLD, NEW, OTHER], set()),
        ([OLD, NEW], {"half-batch"}),
        ([], {"lost"}),
        ([OLD, OLD], {"duplicate"}),
        ([OLD, text_of(ANA, "stranger", 0)], {"phantom"}),
        ([OLD, text_of(Bank("globex", "ana"), "w", 0)], {"foreign"}),
    ],
)
def test_an_unanswered_write_may_show_whole_or_not_at_all(journal: Journal, shown: list[str], kinds: set[str]) -> None:
    journal.begin_write("w", {ANA: State([OLD, NEW, OTHER])})
    journal.check(journal.begin_read(ANA, from_postgres=False), shown)

    assert kinds_in(journal) == kinds


def test_a_read_is_stale_only_if_it_began_after_the_acknowledgement(journal: Journal) -> None:
    early = journal.begin_read(ANA, from_postgres=False)
    journal.acknowledge(journal.begin_write("w", {ANA: State([NEW])}))
    journal.check(early, [OLD])
    assert kinds_in(journal) == set()

    journal.check(journal.begin_read(ANA, from_postgres=False), [OLD])
    assert kinds_in(journal) == {"lost", "revived"}


def test_a_batch_seen_in_one_bank_must_be_in_postgres_for_the_other(journal: Journal) -> None:
    journal.begin_write("w", {ANA: State([NEW]), BEN: State([text_of(BEN, "w", 0)])})
    early = journal.begin_read(BEN, from_postgres=True)
    journal.check(journal.begin_read(ANA, from_postgres=False), [NEW])
    journal.check(early, [])
    assert kinds_in(journal) == set()

    journal.check(journal.begin_read(BEN, from_postgres=True), [])
    assert kinds_in(journal) == {"half-batch"}


async def test_a_sound_server_passes_and_each_planted_fault_is_found(api: Api, cluster: Cluster) -> None:
    load = Load({tenant: cluster.tenants.create_key(tenant) for tenant in TENANTS}, [await cluster.serve(api)], seed=1)

    def run() -> None:
        with load.running():
            load.await_progress(40)
        load.audit()
        assert load.journal.findings == []
        for kind in PLANTS:
            load.journal.banks.clear()
            load.journal.findings.clear()
            plant(kind, load, cluster.sql)
            load.audit()
            assert kinds_in(load.journal) == {kind}

    await asyncio.to_thread(run)
