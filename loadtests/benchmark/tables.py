"""The results as Markdown."""

from loadtests.benchmark.gaps import Lead, gaps, growths
from loadtests.benchmark.results import INTERFACES, NATIVE, Results, Spread


def report(results: Results) -> str:
    peers = [name for name in results.systems() if name not in INTERFACES]
    tables = {
        "Failed": [["Step", "Error"], *map(list, results.failures.items())],
        "Beside the fastest peer, worst first": _gaps(results),
        "Growth, worst first": _growths(results),
        "Recall": _recalls(results),
        "By interface, median ms": _medians(results, [name for name in results.systems() if name in INTERFACES]),
        "Peers, median ms": _medians(results, peers),
        "In the server, over HTTP": _in_server(results),
        "Many clients": [["Size", "Result"], *([f"{n:,}", line] for n, line in sorted(results.throughputs.items()))],
        "Runs": [["Size", "Run"], *([f"{size:,}", line] for size, line in sorted(results.runs.items()))],
    }
    return "\n\n".join(f"### {title}\n\n{_markdown(*rows)}" for title, rows in tables.items() if len(rows) > 1)


def _gaps(results: Results) -> list[list[str]]:
    def cells(lead: Lead) -> list[str]:
        return [lead.peer, f"{lead.times_as_fast:.2f}"]

    return [["Operation", "Size", "Our ms", "Fastest peer", "Our lead", "Fastest as usually run", "Our lead"]] + [
        [race.operation, f"{race.size:,}", _figure(race.p50(NATIVE)), *cells(over_any), *cells(over_usual)]
        for race, over_any, over_usual in gaps(results)
    ]


def _growths(results: Results) -> list[list[str]]:
    return [["Operation", "Sizes", "Worst interface", "ms", "Time grew by", "Its job grew by"]] + [
        [
            each.larger.operation,
            f"{each.smaller.size:,} to {each.larger.size:,}",
            each.interface,
            f"{_figure(each.smaller.p50(each.interface))} to {_figure(each.larger.p50(each.interface))}",
            _figure(each.factor),
            f"{each.job_factor:,g}",
        ]
        for each in growths(results)
    ]


def _recalls(results: Results) -> list[list[str]]:
    queries = {race.size: race for race in results.by_operation().get("query", [])}
    return [["Size", "System", "Query ms", "Recall@10", "Agreement with exact search", "Questions"]] + [
        [
            f"{each.size:,}",
            "Retentive" if each.system == NATIVE else each.system,
            _figure(queries[each.size].p50(each.system) if each.size in queries else None),
            f"{each.evidence:.1f}",
            "" if each.agreement is None else f"{each.agreement:.1f}",
            str(each.questions),
        ]
        for each in sorted(results.recalls, key=lambda each: each.size)
    ]


def _medians(results: Results, systems: list[str]) -> list[list[str]]:
    return [["Operation", "Size", *systems]] + [
        [race.operation, f"{race.size:,}", *(_figure(race.p50(name)) for name in systems)]
        for races in results.by_operation().values()
        for race in races
        if any(name in race.timings for name in systems)
    ]


def _in_server(results: Results) -> list[list[str]]:
    def cells(spread: Spread) -> list[str]:
        return [_figure(spread.p50), _figure(spread.p99)]

    return [["Operation", "Size", "Calls", "`latency_ms` p50", "p99", "At the client, p50", "p99"]] + [
        [race.operation, f"{race.size:,}", str(timing.calls), *cells(timing.latency_ms), *cells(timing.client_ms)]
        for races in results.by_operation().values()
        for race in races
        if (timing := race.timings[NATIVE]).latency_ms
    ]


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def _markdown(header: list[str], *rows: list[str]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
