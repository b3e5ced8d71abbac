from loadtests.benchmark.gaps import gaps, growths
from loadtests.benchmark.results import Race, Recall, Results, Spread, Timing
from loadtests.benchmark.tables import report


def race(operation: str, size: int, medians: dict[str, float], touches_all: bool = False) -> Race:
    return Race(operation, size, {name: Timing(5, Spread(ms)) for name, ms in medians.items()}, touches_all)


def test_merged_runs_are_reported_with_the_worst_gap_and_the_worst_growth_first(tmp_path):
    file, first = tmp_path / "results.json", Results()
    first.races.append(race("query", 10_000, {"HTTP": 50, "stale peer": 1}))
    first.races.append(race("export", 10_000, {"HTTP": 200}, touches_all=True))
    first.write(file)
    results = Results.read(file)
    results.forget("query", 10_000)
    results.races.append(race("query", 10_000, {"HTTP": 4, "MCP": 15, "Redis": 12, "Redis, our encoder": 2}))
    results.races.append(race("query", 100, {"HTTP": 2, "MCP": 3, "Redis": 10, "pgvector": 8}))
    results.races.append(race("export", 100, {"HTTP": 4}, touches_all=True))
    results.recalls.append(Recall(10_000, "Redis", 100, 40, 97.5))

    assert [(gap.race.size, gap.over_any, gap.over_usual) for gap in gaps(results)] == [
        (10_000, ("Redis, our encoder", 0.5), ("Redis", 3)),
        (100, ("pgvector", 4), ("pgvector", 4)),
    ]
    # The export grew more, but by less than its job.
    assert [(each.larger.operation, each.interface, each.factor, each.job_factor) for each in growths(results)] == [
        ("query", "MCP", 5, 1),
        ("export", "HTTP", 50, 100),
    ]
    text = report(results)
    assert "| query | 10,000 | 4.00 | Redis, our encoder | 0.50 | Redis | 3.00 |" in text
    assert "| 10,000 | Redis | 12.0 | 40.0 | 97.5 | 100 |" in text
    assert "stale peer" not in text


def test_a_p99_is_given_only_for_enough_calls():
    assert Spread.of(list(range(1, 100))) == Spread(50)
    assert Spread.of(list(range(1, 202))) == Spread(101, 199)
