"""The figures that reports on real results use."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from sim.output import figures
from sim.output.text import number, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Estimates = Mapping[str, Sequence[float]]
"""For each row's label, the estimate and the ends of its interval."""
Curves = Mapping[str, Mapping[Any, float]]
"""For each line's label, y by x."""
MAX_ROWS = 30
MAX_RANKED = 150
_LOG_RANGE = 30
_STANDINGS: dict[str, Callable[[Mapping[str, Any]], bool]] = {
    "no agent is ahead on both": lambda row: not (row["behind"] or row["beaten_by"]),
    "beaten on both": lambda row: row["beaten_by"],
    "behind on both, but inconclusive": lambda row: row["behind"] and not row["beaten_by"],
}


def intervals(
    title: str, axis_label: str, groups: Mapping[str, Estimates], *, zero: bool = False
) -> "Figure":
    """A row for each label, and in it a dot and a bar for each group.

    Args:
        title: Above the figure.
        axis_label: Under the horizontal axis.
        groups: The estimates, under each group's name.
        zero: Whether they are differences, to be shown in points around a line at zero.
    """
    labels = list(dict.fromkeys(label for group in groups.values() for label in group))
    names = list(groups)[: len(figures.COLOURS)]
    if len(labels) > MAX_ROWS or len(names) < len(groups):
        title, labels = f"{title} (the first only)", labels[:MAX_ROWS]
    height = 1.5 + len(labels) * (0.16 + 0.12 * len(names))
    figure, (axes,) = figures.new_figure(title, height=height)
    dots = []
    for index, name in enumerate(names):
        shift = 0.7 * (index - (len(names) - 1) / 2) / len(names)
        rows = [(y + shift, *groups[name][k]) for y, k in enumerate(labels) if k in groups[name]]
        y, estimate, low, high = zip(*rows, strict=True) if rows else ((),) * 4
        style = figures.series(index) | {"linestyle": "none"}
        axes.hlines(y, low, high, color=style["color"])
        dots += axes.plot(estimate, y, clip_on=False, **style)
    axes.set_yticks(range(len(labels)), map(_short, labels))
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=axis_label)
    axes.grid(False, axis="y")
    axes.grid(True, axis="x")
    if zero:
        axes.axvline(0, color=figures.GREY, linewidth=1)
        axes.xaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 6) + 0.0:g}")
    else:
        axes.set_xlim(0, min(axes.get_xlim()[1], 1))
        figures.percent_axis(axes.xaxis)
    _legend(figure, dots, names)
    return figure


def curves(
    title: str, axis_label: str, panels: Mapping[str, Curves], *, shared: bool = True
) -> "Figure":
    """Panels of rates side by side. An x is a count, or the label of a bin.

    Args:
        title: Above the figure.
        axis_label: Under each horizontal axis.
        panels: The lines, under each panel's heading.
        shared: Whether the panels share their vertical scale.
    """
    first = next(iter(panels.values()))
    names = list(first)[: len(figures.COLOURS)]
    if len(names) < len(first):
        title += " (the first only)"
    figure, all_axes = figures.new_figure(title, len(panels), sharey=shared)
    for axes, (heading, lines) in zip(all_axes, panels.items(), strict=True):
        drawn = []
        for index, name in enumerate(names):
            x, y = list(lines[name]), list(lines[name].values())
            style = figures.series(index) | {"markevery": 1 + len(x) // 25, "clip_on": False}
            drawn += axes.plot(x, y, **style)
        if not any(isinstance(x, str) for line in lines.values() for x in line):
            axes.xaxis.get_major_locator().set_params(integer=True, nbins=6)
        axes.set(title=heading, xlabel=axis_label)
        figures.percent_axis(axes.yaxis)
    for axes in all_axes:
        axes.set_ylim(0, min(axes.get_ylim()[1], 1))
    _legend(figure, drawn, names)
    return figure


def ranking(rate: str, agents: Sequence[Mapping[str, Any]]) -> "Figure":
    """Each agent's rate and rank with their intervals. Bands mark the groups.

    Args:
        rate: What the rate is called.
        agents: The leaderboard's `ranking`.
    """
    shown, title = agents[:MAX_RANKED], "Leaderboard"
    if len(shown) < len(agents):
        title += f" (the first {len(shown)} of {len(agents):,})"
    figure, (rates, ranks) = figures.new_figure(
        title, 2, width=9, height=1.8 + 0.17 * len(shown), sharey=True
    )
    y, style = range(len(shown)), figures.series(0) | {"linestyle": "none", "clip_on": False}
    panels = {rates: ("estimate", "low", "high"), ranks: ("rank", "rank_low", "rank_high")}
    for axes, keys in panels.items():
        middle, low, high = ([row[key] for row in shown] for key in keys)
        axes.hlines(y, low, high, color=style["color"])
        axes.plot(middle, y, **style)
        axes.grid(False, axis="y")
        axes.grid(True, axis="x")
        axes.tick_params(labeltop=len(shown) > MAX_ROWS)
    for group, members in groupby(y, lambda place: shown[place]["group"]):
        places = list(members)
        ranks.text(
            1.02,
            places[0],
            f"Group {group}",
            transform=ranks.get_yaxis_transform(),
            va="center",
            size=8,
        )
        if group % 2:
            for axes in panels:
                axes.axhspan(places[0] - 0.5, places[-1] + 0.5, color="#F1F1F1", zorder=0)
    rates.set_yticks(y, [_short(row["agent"], 44) for row in shown], size=8)
    rates.set(ylim=(len(shown) - 0.5, -0.5), xlabel=f"{rate} and 95% interval")
    rates.set_xlim(0, min(rates.get_xlim()[1], 1))
    figures.percent_axis(rates.xaxis)
    ranks.set(
        xlim=(0.5, max(row["rank_high"] for row in shown) + 0.5), xlabel="Rank and 95% interval"
    )
    ranks.xaxis.get_major_locator().set_params(integer=True)
    return figure


def against_cost(rate: str, spent: str, agents: Sequence[Mapping[str, Any]]) -> "Figure":
    """Each agent's rate against what it spends. A staircase joins the best estimates.

    Args:
        rate: What the rate is called.
        spent: The key of what is spent, such as "cost".
        agents: A comparison's `costs`. The first 30 are numbered, and named beside the figure.
    """
    named = agents[:MAX_ROWS]
    figure, (axes,) = figures.new_figure(
        f"{rate} against {spent}", width=9.5, height=max(4.5, 1.3 + 0.17 * len(named))
    )
    best = sorted((row[spent], row["estimate"]) for row in agents if not row["behind"])
    axes.step(*zip(*best, strict=True), where="post", color=figures.COLOURS[0], linewidth=1)
    dots = {}
    for index, (label, belongs) in enumerate(_STANDINGS.items()):
        style = figures.series(index) | {"linestyle": "none", "clip_on": False}
        bars = {"color": style["color"], "linewidth": 0.8, "alpha": 0.4}
        if rows := [row for row in agents if belongs(row)]:
            keys = (spent, f"{spent}_low", f"{spent}_high", "estimate", "low", "high")
            x, left, right, y, low, high = ([row[key] for row in rows] for key in keys)
            axes.hlines(y, left, right, **bars)
            axes.vlines(x, low, high, **bars)
            (dots[label],) = axes.plot(x, y, **style)
    for place, row in enumerate(named, 1):
        point = (row[spent], row["estimate"])
        axes.annotate(str(place), point, xytext=(3, 3), textcoords="offset points", size=8)
    key = "\n".join(f"{place}  {_short(row['agent'], 44)}" for place, row in enumerate(named, 1))
    axes.text(1.03, 1, key, transform=axes.transAxes, va="top", size=8, linespacing=1.4)
    costs = [row[spent] for row in agents]
    if max(costs) > _LOG_RANGE * min(costs) > 0:
        axes.set_xscale("log")
    else:
        axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(lambda value, _: number(value))
    axes.set_ylim(-0.02, min(axes.get_ylim()[1], 1.02))  # a bar at 0% must not lie on the axis
    axes.set(xlabel=f"Mean {spent} of a trajectory, with 95% intervals", ylabel=rate)
    figures.percent_axis(axes.yaxis)
    figure.legend(dots.values(), dots, loc="outside lower center", ncols=3)
    return figure


def _legend(figure: "Figure", handles: Sequence[Any], names: Sequence[str]) -> None:
    if len(names) > 1:
        legend = figure.legend(handles, "x" * len(names), loc="outside lower center", ncols=3)
        # Set afterwards, because matplotlib hides a label that starts with an underscore.
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(_short(name))


def _short(name: str, most: int = 30) -> str:
    text = printable(name)
    return text if len(text) <= most else f"{text[:12]}…{text[13 - most :]}"
