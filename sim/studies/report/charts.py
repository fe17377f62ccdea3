"""Figures of any measurements, beside the paper's values. They know no particular world.

Measurements that differ only in k, or only in their bin, form a curve. The rest are drawn as dots.
"""

import functools
import math
import re
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from sim.output import figures
from sim.output.document import Picture
from sim.output.text import printable
from sim.studies.report.curves import Curves, Point, Stop, curves_of
from sim.studies.report.labels import PERCENT, Labels, scale, sentence_case

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Point", "picture", "pictures", "with_distinct_names"]

MAX_ROWS = 30
"""Of a figure of dots. More paper values than this are drawn as a scatter."""
MAX_PANELS = 20
_MAX_CURVES_IN_A_PANEL = 3
_HELD_OUT = figures.COLOURS[1]
_SOURCE = "Simulated"
MONTE_CARLO = "the 99% Monte Carlo interval of the mean"
_PAPER_MARKS = "Open marks are the paper's values, with two standard errors either side."


@dataclass(frozen=True)
class _Style:
    labels: Labels
    source: str
    band: str

    def spanning(self, bars: str) -> str:
        """The end of a sentence, which says what the bars span if there are any."""
        return f"{bars} span {self.band}." if self.band else "."


class _Chart(NamedTuple):
    name: str
    title: str
    caption: str
    draw: Callable[[str], "Figure"]
    """Takes the title."""


def pictures(
    points: Sequence[Point],
    labels: Labels,
    *,
    source: str = _SOURCE,
    band: str = MONTE_CARLO,
) -> list[Picture]:
    """Every figure that these points make: curves, paper against simulation, and dots.

    Args:
        points: The measurements.
        labels: Their labels and units.
        source: What the legend calls the values that are not the paper's.
        band: What `low` and `high` span, for the captions. Empty if the points have none.
    """
    style = _Style(labels, source, band)
    curves, rest = curves_of(points, labels)
    charts = [chart for each in curves for chart in _curve_charts(each, style)]
    published = [point for point in points if math.isfinite(point.paper)]
    if len(published) > MAX_ROWS:
        charts.append(_scatter_chart(published, style))
        rest = [point for point in rest if not math.isfinite(point.paper)]
    charts += _dot_charts(rest, style)
    return _named(charts)


def picture(
    name: str,
    title: str,
    caption: str,
    points: Sequence[Point],
    labels: Labels,
    band: str = MONTE_CARLO,
) -> list[Picture]:
    """A figure that a plan asks for. Points of several kinds give NAME, NAME_2 and so on."""
    style = _Style(labels, _SOURCE, band)
    curves, rest = curves_of(points, labels)
    charts = [chart for each in curves for chart in _curve_charts(each, style)]
    first, *others = charts + _dot_charts(rest, style)
    first = first._replace(title=title or first.title, caption=f"{caption} {first.caption}".strip())
    return _named(chart._replace(name=name) for chart in (first, *others))


def _named(charts: Iterable[_Chart]) -> list[Picture]:
    return with_distinct_names(
        Picture(
            re.sub(r"[^\w-]+", "_", chart.name)[:80],
            functools.partial(chart.draw, chart.title),
            chart.caption,
        )
        for chart in charts
    )


def with_distinct_names(shown: Iterable[Picture]) -> list[Picture]:
    """A name that is taken gets a number. Some file systems ignore case, so this does too."""
    found: dict[str, Picture] = {}
    for each in shown:
        name, copy = each.name, 1
        while name.lower() in found:
            copy += 1
            name = f"{each.name}_{copy}"
        found[name.lower()] = replace(each, name=name)
    return list(found.values())


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder=" …")


def _has_paper(points: Iterable[Point]) -> bool:
    return any(math.isfinite(point.paper) for point in points)


def _axis_label(label: str, unit: str) -> str:
    return printable(f"{sentence_case(label)} ({unit})" if unit else sentence_case(label))


def _paper_reach(points: Sequence[Point], unit: str) -> list[list[float]]:
    """Two standard errors below and above each of the paper's values. A rate's stay in range."""
    below, above = [], []
    for point in points:
        reach, is_rate = 2 * point.paper_se, unit == PERCENT and 0 <= point.paper <= 1
        below.append(scale(unit) * (min(reach, point.paper) if is_rate else reach))
        above.append(scale(unit) * (min(reach, 1 - point.paper) if is_rate else reach))
    return [below, above]


def _paper_mark(axis: Any, x: float, y: float, point: Point, **look: Any) -> None:
    """An open mark, or a square one if the value was held out of tuning."""
    marker = "s" if point.held_out else "o"
    axis.errorbar(x, y, marker=marker, mfc="white", linestyle="", elinewidth=0.9, zorder=3, **look)


def _legend(figure: "Figure", points: Sequence[Point]) -> None:
    """The paper's marks come last, and in black, since they take each curve's colour."""
    kinds = {point.held_out for point in points if math.isfinite(point.paper)}
    for held_out, marker, label in (False, "o", "Paper"), (True, "s", "Paper, held out"):
        if held_out in kinds:
            figure.axes[-1].plot([], [], marker, mfc="white", color="black", label=label)
    figures.legend_below(figure)


Panel = dict[str, list[Stop]]
"""The curves of one panel, by their label in the legend."""


def _panels(curves: Curves) -> dict[str, Panel]:
    """A few agents share a panel. Many have one each."""
    owners = dict.fromkeys(owner for owner, _ in curves.stops)
    panels: dict[str, Panel] = {}
    for (owner, context), stops in curves.stops.items():
        if len(owners) <= _MAX_CURVES_IN_A_PANEL:
            panels.setdefault(context, {})[owner] = stops
        else:
            panels.setdefault(owner, {})[context] = stops
    return panels


def _curve_charts(curves: Curves, style: _Style) -> list[_Chart]:
    panels = list(_panels(curves).items())
    points = [stop.point for stops in curves.stops.values() for stop in stops]
    caption = f"{curves.meaning} Filled marks are {style.source.lower()} values"
    caption += style.spanning(f", and their {'bands' if curves.is_ordered else 'bars'}")
    if _has_paper(points):
        caption += f" {_PAPER_MARKS}"
    pages = [dict(panels[at : at + MAX_PANELS]) for at in range(0, len(panels), MAX_PANELS)]
    draw = functools.partial(_draw_curves, curves, style)
    return [_Chart(curves.name, curves.title, caption, functools.partial(draw, p)) for p in pages]


def _draw_curves(curves: Curves, style: _Style, panels: dict[str, Panel], title: str) -> "Figure":
    rows = math.ceil(len(panels) / 4)
    columns = math.ceil(len(panels) / rows)
    height = 3.6 if rows == 1 else 1.5 + 1.5 * rows
    figure, axes = figures.new_figure(
        _wrapped(title, 75), columns, rows, height=height, sharey=True
    )
    lines = list(dict.fromkeys(line for panel in panels.values() for line in panel))
    for axis, (heading, panel) in zip(axes, panels.items(), strict=False):
        axis.set_title(_wrapped(heading, 80 // columns), fontsize=9.5)
        for place, (line, stops) in enumerate(panel.items()):
            look = figures.series(lines.index(line))
            look["label"] = _wrapped(
                f"{line}, {style.source.lower()}" if line else style.source, 50
            )
            shift = 0.3 / len(panel) * (place - (len(panel) - 1) / 2)
            _draw_curve(axis, curves, stops, look, shift)
        _set_ticks(axis, curves, 90 // columns)
    for axis in axes[: max(0, len(panels) - columns)]:  # those with a panel below them
        axis.tick_params(labelbottom=False)
    for unused in axes[len(panels) :]:
        unused.remove()
    if curves.unit == PERCENT:
        axes[0].set_ylim(max(0, axes[0].get_ylim()[0]), min(102, axes[0].get_ylim()[1]))
    figure.supylabel(_wrapped(_axis_label(curves.y_label, curves.unit), 45), fontsize=9.5)
    for axis in axes[max(0, len(panels) - columns) : len(panels)]:
        axis.set_xlabel(_wrapped(curves.x_label, 100 // columns))
    axes[0].locator_params(axis="y", nbins=5, steps=[1, 2, 2.5, 5, 10])
    _legend(figure, [s.point for panel in panels.values() for line in panel.values() for s in line])
    return figure


def _set_ticks(axis: Any, curves: Curves, characters: int) -> None:
    ticks = [printable(tick)[:24] for tick in curves.ticks]
    step = math.ceil(len(ticks) / (characters / 2.5)) if curves.is_ordered else 1
    is_crowded = len(ticks[::step]) * (max(map(len, ticks)) + 1) > characters
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_crowded else {}
    axis.set_xticks(curves.positions[::step], ticks[::step], **slant)
    axis.set_xlim(curves.positions[0] - 0.5, curves.positions[-1] + 0.5)


def _draw_curve(
    axis: Any, curves: Curves, stops: list[Stop], look: dict[str, Any], shift: float
) -> None:
    factor, colour = scale(curves.unit), look["color"]
    places = [curves.positions[curves.ticks.index(stop.tick)] + shift for stop in stops]
    values = [stop.point.value * factor for stop in stops]
    lows = [stop.point.low * factor for stop in stops]
    highs = [stop.point.high * factor for stop in stops]
    if curves.is_ordered:
        axis.fill_between(places, lows, highs, color=colour, alpha=0.2, linewidth=0)
    else:
        axis.vlines(places, lows, highs, color=colour, alpha=0.35, linewidth=5)
        look = look | {"linestyle": ""}
    axis.plot(places, values, markersize=3.5, zorder=4, **look)
    for place, (_, point) in zip(places, stops, strict=True):
        if math.isfinite(point.paper):
            error = _paper_reach([point], curves.unit)
            _paper_mark(axis, place, point.paper * factor, point, yerr=error, color=colour, ms=6.5)


def _dot_charts(points: Sequence[Point], style: _Style) -> list[_Chart]:
    charts = []
    for start in range(0, len(points), MAX_ROWS):
        page = points[start : start + MAX_ROWS]
        name, title = "measurements", f"{style.source} values"
        caption = f"Filled marks are {style.source.lower()} values"
        caption += style.spanning(", and their bars")
        if _has_paper(page):
            name, title = "paper", f"{style.source} values beside the paper's"
            caption += f" {_PAPER_MARKS}"
        if any(point.thresholds for point in page):
            caption += " A triangle stands at a claim's threshold, and points to the passing side."
        charts.append(_Chart(name, title, caption, functools.partial(_draw_dots, page, style)))
    return charts


def _scale_of(point: Point, labels: Labels) -> tuple[str, str]:
    """Points share an axis if they share a unit. Without a unit, they must share a quantity."""
    unit = labels.unit(point.measurement)
    return unit, "" if unit else labels.parts(point.measurement).quantity


def _draw_dots(points: Sequence[Point], style: _Style, title: str) -> "Figure":
    groups: dict[tuple[str, str], list[Point]] = {}
    for point in points:
        groups.setdefault(_scale_of(point, style.labels), []).append(point)
    names = {p.measurement: _wrapped(style.labels.label(p.measurement), 46) for p in points}
    row_height = 0.1 + 0.16 * max(name.count("\n") + 1 for name in names.values())
    figure, axes = figures.new_figure(
        _wrapped(title, 75),
        rows=len(groups),
        height=0.9 + row_height * len(points) + 0.55 * len(groups),
        height_ratios=[len(group) for group in groups.values()],
    )
    for axis, ((unit, _), group) in zip(axes, groups.items(), strict=True):
        for row, point in enumerate(group):
            _draw_dot(axis, row, point, unit, style.source)
        axis.set_yticks(range(len(group)), [names[point.measurement] for point in group])
        axis.set_ylim(len(group) - 0.5, -0.5)
        axis.set_xlabel("Percent" if unit == PERCENT else printable(sentence_case(unit)))
        axis.margins(x=0.08)
        axis.locator_params(axis="x", nbins=6)
    _legend(figure, points)
    return figure


def _draw_dot(axis: Any, row: int, point: Point, unit: str, source: str) -> None:
    colour, factor = figures.COLOURS[0], scale(unit)
    if not math.isfinite(point.value):
        axis.text(0.01, row, "undefined", va="center", transform=axis.get_yaxis_transform())
    axis.hlines(row, point.low * factor, point.high * factor, colour, alpha=0.35, linewidth=5)
    axis.plot(point.value * factor, row, "o", color=colour, markersize=4, zorder=4, label=source)
    if math.isfinite(point.paper):
        error = _paper_reach([point], unit)
        _paper_mark(axis, point.paper * factor, row, point, xerr=error, color="black", ms=7)
    for comparison, threshold in point.thresholds:
        label = f"A claim needs {'more' if comparison.startswith('>') else 'less'}"
        axis.plot(threshold * factor, row, comparison[0], color=_HELD_OUT, label=label)


def _scatter_chart(points: Sequence[Point], style: _Style) -> _Chart:
    caption = (
        "Each mark is one published value. On the diagonal, the two agree. Horizontal bars are "
        f"two standard errors of the paper's value either side{style.spanning('; vertical bars')}"
    )
    draw = functools.partial(_draw_scatter, points, style)
    return _Chart("paper", f"{style.source} values against the paper's", caption, draw)


def _draw_scatter(points: Sequence[Point], style: _Style, title: str) -> "Figure":
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(style.labels.unit(point.measurement), []).append(point)
    columns = min(len(groups), 3)
    rows = math.ceil(len(groups) / columns)
    size = {"width": 5.0 if columns == 1 else 7.5, "height": 0.9 + rows * (4.7 - 0.75 * columns)}
    figure, axes = figures.new_figure(
        _wrapped(title, 50 if columns == 1 else 75), columns, rows, **size
    )
    for axis, (unit, group) in zip(axes, groups.items(), strict=False):
        factor = scale(unit)
        for held_out, label, colour, marker in (
            (False, "Not held out", figures.COLOURS[0], "o"),
            (True, "Held out", _HELD_OUT, "s"),
        ):
            if chosen := [point for point in group if point.held_out == held_out]:
                x, y = [p.paper * factor for p in chosen], [p.value * factor for p in chosen]
                faint = {"color": colour, "alpha": 0.3, "linewidth": 0.8}
                axis.errorbar(x, y, xerr=_paper_reach(chosen, unit), fmt="none", **faint)
                lows, highs = [p.low * factor for p in chosen], [p.high * factor for p in chosen]
                axis.vlines(x, lows, highs, **faint)
                axis.plot(x, y, marker, color=colour, markersize=3.5, label=label)
        limits = (*axis.get_xlim(), *axis.get_ylim())
        span = (min(limits), max(limits))
        axis.plot(span, span, color=figures.GREY, linewidth=0.8, zorder=0)
        axis.set(xlim=span, ylim=span, xlabel=_axis_label("paper", unit))
        axis.set_ylabel(_axis_label(style.source, unit))
    for unused in axes[len(groups) :]:
        unused.remove()
    figures.legend_below(figure)
    return figure
