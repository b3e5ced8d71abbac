import tracemalloc

from serve_app.monitoring.metrics import Metric, Report
from serve_app.monitoring.tallies import OTHER_TENANTS, REVIEW_INTERVAL_S, Tallies


def count(tallies: Tallies, tenant: str, requests: int = 1) -> None:
    for _ in range(requests):
        tallies.for_request(tenant).statuses["search", 200] += 1


def requests_by_tenant(tallies: Tallies) -> dict[str, float]:
    tallies.add_to(report := Report("ingress", "one"))
    return {labels[1]: value for labels, value in report.values[Metric.REQUESTS.name].items()}


def test_a_hundred_thousand_tenants_take_few_series_and_little_memory() -> None:
    tallies = Tallies(2)
    tracemalloc.start()
    for number in range(100_000):
        count(tallies, f"tenant{number}")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert requests_by_tenant(tallies) == {"tenant0": 1, "tenant1": 1, OTHER_TENANTS: 99_998}
    assert peak_bytes < 2_000_000


def test_a_busy_tenant_takes_a_quiet_ones_place_and_nothing_counts_twice() -> None:
    now = [0.0]
    tallies = Tallies(2, lambda: now[0])
    for tenant, requests in {"steady": 100, "quiet": 1, "flood": 500, "rival": 150, "rare": 5}.items():
        count(tallies, tenant, requests)
    now[0] += REVIEW_INTERVAL_S
    assert requests_by_tenant(tallies) == {"steady": 100, OTHER_TENANTS: 655}

    count(tallies, "flood", 7), count(tallies, "rare", 5)
    now[0] += REVIEW_INTERVAL_S
    assert requests_by_tenant(tallies) == {"steady": 100, "flood": 7, OTHER_TENANTS: 660}
