from collections.abc import Iterator

import psycopg
import pytest

from serve_app.erasures.log_file import LogFile
from serve_app.erasures.mirror import PRUNING
from serve_app.kit.times import DAY_US, now_us
from serve_app.settings import Settings
from serve_app.storage.store import Store, open_store
from tests.support.backups import latest_log
from tests.support.cluster import Api, Cluster

LOG = "INSERT INTO erasures (kind, tenant_id, subject) VALUES ('key', 1, %s)"


@pytest.fixture
def store(settings: Settings) -> Iterator[Store]:
    with open_store(settings) as store:
        yield store


def test_the_file_gets_each_entry_once_and_loses_one_only_to_age(
    store: Store, settings: Settings, database_url: str
) -> None:
    def subjects() -> list[str]:
        return [entry.subject for entry in latest_log(store, settings).entries()]

    path = latest_log(store, settings).path
    with psycopg.connect(database_url) as slow, psycopg.connect(database_url, autocommit=True) as quick:
        slow.execute(LOG, ["begun first"])
        quick.execute(LOG, ["committed first"])
        assert subjects() == subjects() == ["committed first"]
        slow.commit()
        assert subjects() == subjects() == ["committed first", "begun first"]

        quick.execute("DELETE FROM erasures WHERE subject = 'begun first'")
        quick.execute(LOG, ["torn"])
        path.write_bytes(path.read_bytes() + b'["half of a li')
        assert subjects() == ["committed first", "begun first", "torn"]

        old = "INSERT INTO erasures (kind, tenant_id, subject, erased_us) VALUES ('key', 1, 'old', %s)"
        quick.execute(old, [long_ago := now_us() - 400 * DAY_US])
        assert subjects()[-1] == "old"
        quick.execute(PRUNING, [now_us() - settings.erasure_log_days * DAY_US])
        assert (subjects()[-1], LogFile(path).heading().complete_since_us) == ("torn", long_ago + 1)


def test_another_stores_file_is_set_aside(store: Store, settings: Settings) -> None:
    log = latest_log(store, settings)
    log.path.write_bytes(theirs := log.path.read_bytes().replace(log.heading().store.encode(), b"0123"))

    assert latest_log(store, settings).heading().store != "0123"
    assert log.path.with_name("erasures.log.0123").read_bytes() == theirs


async def test_a_whole_bank_costs_one_entry_and_other_writes_none(api: Api, cluster: Cluster) -> None:
    ids = await api.batch([{"text": f"note {n}", "user_id": user} for n in range(3) for user in ("ana", "bob", "chen")])
    await api.call("PUT", f"/v1/memories/{ids[0]}/", text="changed")
    assert cluster.count("erasures") == 0

    await api.forget(user_id="ana")
    await api.call("DELETE", "/v1/memories/?user_id=bob")
    await api.call("DELETE", "/v1/batch/", memories=[{"memory_id": ids[2]}, {"memory_id": ids[5]}])

    entries = cluster.sql("SELECT kind, cardinality(parts) FROM erasures ORDER BY erased_us")
    assert entries == [("bank", 0), ("emptied", 0), ("memories", 2)]
