"""The results as pictures."""

import math
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from loadtests.benchmark.results import INTERFACES, NATIVE, OUR_ENCODER, Race, Results

COLUMNS, PANEL_INCHES = 4, (2.6, 2.0)
_COLOURS = ("#000000", "#0072b2", "#d55e00", "#009e73")
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def draw(results: Results, folder: Path) -> None:
    peers = [name for name in results.systems() if name not in INTERFACES]
    with_peers = {NATIVE: {"label": "Retentive", "color": _COLOURS[0], "linewidth": 2.2, "zorder": 3}}
    for place, name in enumerate(each for each in peers if not each.endswith(OUR_ENCODER)):
        with_peers[name] = {"label": name, "color": _COLOURS[place + 1]}
        hollow = {"label": name + OUR_ENCODER, "linestyle": "--", "markerfacecolor": "white"}
        with_peers[name + OUR_ENCODER] = with_peers[name] | hollow
    interfaces = {name: {"label": name, "color": colour} for name, colour in zip(INTERFACES, _COLOURS, strict=True)}
    operations = results.by_operation()
    contested = {
        name: races for name, races in operations.items() if any(set(peers) & set(each.timings) for each in races)
    }
    figures = {
        "peers": contested and _by_size(contested, with_peers),
        "interfaces": operations and _by_size(operations, interfaces),
        "recall": results.recalls and "query" in operations and _recall(results, with_peers),
    }
    for name, figure in figures.items():
        if figure:
            figure.savefig(folder / f"{name}.png", dpi=90)


def _by_size(operations: dict[str, list[Race]], styles: dict[str, dict]) -> Figure:
    figure, panels = _grid(len(operations), PANEL_INCHES)
    for axes, (operation, races) in zip(panels, operations.items(), strict=True):
        for name, style in styles.items():
            if points := [(race.size, race.p50(name)) for race in races if name in race.timings]:
                axes.plot(*zip(*points, strict=True), marker="o", markersize=4, **style)
        axes.set(title=operation, xscale="log", yscale="log", xticks=[race.size for race in races])
        axes.margins(x=0.15)
        axes.xaxis.set(major_formatter=_PLAIN, minor_locator=NullLocator())
        _label_logarithms(axes.yaxis)
    figure.supylabel("Median milliseconds, by memories in the bank (lower is better)", fontsize=10)
    return _with_legend(figure)


def _recall(results: Results, styles: dict[str, dict]) -> Figure:
    races = results.by_operation()["query"]
    figure, panels = _grid(len(races), (3.6, 3.2))
    for axes, race in zip(panels, races, strict=True):
        for each in results.recalls:
            if each.size == race.size and each.system in race.timings:
                axes.plot(race.p50(each.system), each.evidence, marker="o", **styles[each.system] | {"linestyle": ""})
        axes.set(title=f"{race.size:,} memories", xscale="log", xlabel="Median ms of a query", ylim=(0, 100))
        _label_logarithms(axes.xaxis)
    panels[0].set_ylabel("Recall@10")
    return _with_legend(figure)


def _grid(count: int, inches: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    columns, rows = min(count, COLUMNS), math.ceil(count / COLUMNS)
    figure = Figure((max(8, inches[0] * columns), inches[1] * rows + 0.6), layout="constrained")
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in panels:
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def _label_logarithms(axis) -> None:
    low, high = axis.get_view_interval()
    steps = (1,) if high / low > 100 else (1, 2, 5) if high / low > 5 else (1, 1.5, 2, 3, 4, 5, 6, 8)
    axis.set(major_locator=LogLocator(subs=steps), major_formatter=_PLAIN, minor_formatter=NullFormatter())


def _with_legend(figure: Figure) -> Figure:
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(list(lines.values()), list(lines), loc="outside upper center", ncols=4, frameon=False, fontsize=9)
    return figure
