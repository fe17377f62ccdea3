"""A prediction's figures: its intervals, or with varied settings, curves with bands."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from sim.output import figures
from sim.output.text import printable
from sim.studies.report.evidence import assignments
from sim.studies.report.labels import Labels, scale

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = Mapping[str, Any]
Key = TypeVar("Key")
_ENDS = ("estimate", "low", "high")


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups: dict[Key, list[Row]] = {}
    for row in rows:
        groups.setdefault(key(row), []).append(row)
    return groups


def intervals(
    groups: Mapping[str, Sequence[Row]], changes: Mapping[str, Any], labels: Labels
) -> "Figure":
    """A panel for each statistic, with a line for each family."""
    title = f"What if {assignments(changes)}" if changes else "Predictions"
    counts = [len(rows) for rows in groups.values()]
    row_height = (0.42 if changes else 0.28) if sum(counts) <= 40 else 0.2
    figure, axes = figures.new_figure(
        textwrap.shorten(f"{title} (simulated)", 80),
        rows=len(groups),
        height=min(0.9 + 0.65 * len(groups) + row_height * sum(counts), 60),
        height_ratios=counts,
    )
    for axis, (heading, rows) in zip(axes, groups.items(), strict=True):
        for place, row in enumerate(rows):
            factor = scale(labels.unit(row["measurement"]))
            if row["unchanged"]:
                _draw_answer(axis, place - 0.18, row["unchanged"], factor, "Unchanged")
            label = "What if" if changes else "Estimate"
            _draw_answer(axis, place + (0.18 if row["unchanged"] else 0), row, factor, label)
        axis.set_yticks(range(len(rows)), [printable(row["name"])[:40] for row in rows])
        axis.set(ylim=(len(rows) - 0.5, -0.5), xlabel=printable(heading))
        if "first" in rows[0]:
            axis.locator_params("x", integer=True)
        axis.grid(False)
        axis.grid(True, axis="x")
    axes[0].plot([], [], color="black", alpha=0.4, linewidth=6, label="True value, 95%")
    axes[0].plot([], [], color="black", linewidth=1, label="One run, 95%")
    figures.legend_below(figure)
    return figure


def _draw_answer(axis: Any, place: float, answer: Row, factor: int, label: str) -> None:
    estimate, low, high = (answer[key] * factor for key in _ENDS)
    colour, marker = (figures.GREY, "s") if label == "Unchanged" else (figures.COLOURS[0], "o")
    axis.hlines(place, answer["run_low"] * factor, answer["run_high"] * factor, colour, linewidth=1)
    axis.hlines(place, low, high, colour, alpha=0.4, linewidth=6)
    axis.plot(estimate, place, marker, color=colour, label=label)


def _other_settings(row: Row) -> str:
    """A line runs along the first varied path, so the others tell the lines apart."""
    return assignments(dict(list(row["at"].items())[1:]))


def _first_setting(row: Row) -> Any:
    return next(iter(row["at"].values()))


def curves(groups: Mapping[str, Sequence[Row]], labels: Labels) -> "Figure":
    """A panel for each statistic, against the first varied path."""
    path = next(iter(next(iter(groups.values()))[0]["at"]))
    figure, axes = figures.new_figure(
        f"Predictions by {path} (simulated)", rows=len(groups), height=1.2 + 2.4 * len(groups)
    )
    styles: dict[str, dict[str, Any]] = {}
    for axis, (heading, rows) in zip(axes, groups.items(), strict=True):
        lines = grouped(rows, lambda row: f"{row['name']}, {_other_settings(row)}".rstrip(", "))
        for name, line in lines.items():
            # A judged figure has the colour of its true one, and is dotted.
            alike = f"{line[0]['family']}, {_other_settings(line[0])}"
            style = styles.setdefault(alike, figures.series(len(styles)))
            style = style | {"linestyle": ":" if line[0]["true"] else "-"}
            places = [_first_setting(row) for row in line]
            if any(isinstance(place, str) for place in places):
                places = [printable(place) for place in places]
            else:
                places, line = _in_order(places, line)
            factor = scale(labels.unit(line[0]["measurement"]))
            estimates, lows, highs = ([row[key] * factor for row in line] for key in _ENDS)
            axis.fill_between(places, lows, highs, color=style["color"], alpha=0.15, linewidth=0)
            axis.plot(places, estimates, label=printable(name), **style)
        axis.set(xlabel=printable(path), ylabel=printable(heading))
    figures.legend_below(figure)
    return figure


def _in_order(places: Sequence[float], rows: Sequence[Row]) -> tuple[list[float], list[Row]]:
    order = sorted(range(len(places)), key=places.__getitem__)
    return [places[index] for index in order], [rows[index] for index in order]


def against_cost(families: Mapping[str, Sequence[Row]], labels: Labels) -> "Figure":
    """A panel for each family: success against cost, with a mark for each setting."""
    columns = min(len(families), 2)
    rows = -(-len(families) // columns)
    figure, axes = figures.new_figure(
        "Success against cost (simulated)", columns, rows, height=1.3 + 3 * rows, sharey=True
    )
    for axis, (family, entries) in zip(axes, families.items(), strict=False):
        for index, (name, line) in enumerate(grouped(entries, _other_settings).items()):
            _draw_trade(axis, name, line, figures.series(index))
        success, cost = (entries[0][key]["statistic"] for key in ("success", "cost"))
        axis.set(title=printable(family), xlabel=f"{cost.capitalize()} of a trial")
        axis.set(ylabel=labels.quantity(success).capitalize())
        axis.set_xlim(left=0)
        axis.set_ylim(bottom=0)
        figures.percent_axis(axis.yaxis)
    for axis in axes[len(families) :]:
        axis.set_visible(False)
    path = printable(next(iter(entries[0]["at"])))
    axes[0].plot([], [], "o", color="black", label="Worth its cost")
    axes[0].plot([], [], "o", color="black", markerfacecolor="white", label="Not worth it")
    axes[0].plot([], [], " ", label=f"Numbers: {path}")
    figures.legend_below(figure, 3)
    return figure


def _draw_trade(axis: Any, name: str, line: Sequence[Row], style: Mapping[str, Any]) -> None:
    costs, line = _in_order([entry["cost"]["estimate"] for entry in line], line)
    estimates, lows, highs = ([entry["success"][key] for entry in line] for key in _ENDS)
    colour = style["color"]
    axis.fill_between(costs, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axis.plot(costs, estimates, color=colour, linestyle=style["linestyle"], label=printable(name))
    for entry, cost, success in zip(line, costs, estimates, strict=True):
        axis.hlines(success, entry["cost"]["low"], entry["cost"]["high"], colour, linewidth=0.8)
        face = colour if entry["worth_it"] else "white"
        axis.plot(cost, success, "o", color=colour, markerfacecolor=face, markersize=7)
        text = printable(_first_setting(entry))
        offset = {"xytext": (5, -11), "textcoords": "offset points", "fontweight": "bold"}
        axis.annotate(text, (cost, success), color=colour, fontsize=8, **offset)
