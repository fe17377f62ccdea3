"""The report's figures: the experiment's, those that the plan asks for, or automatic ones."""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from sim.core.errors import InputError, unknown
from sim.output.document import Picture
from sim.studies.report import charts
from sim.studies.report.charts import Point
from sim.studies.report.evidence import Evidence, measured, one_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def pictures(evidence: Evidence, drawn: "Mapping[str, Figure] | None") -> list[Picture]:
    """All the figures, the main one first. `drawn` has the experiment's, if it draws any."""
    plan = evidence.plan
    available = {name: _experiments(name, figure) for name, figure in (drawn or {}).items()}
    if drawn is None and not any(figure.measurements for figure in plan.figures):
        available = {picture.name: picture for picture in _automatic(evidence)}

    listed = []
    for figure in plan.figures:
        caption = evidence.filled(figure.caption)
        if figure.measurements:
            points = _points(evidence, plan.drawn_in(figure))
            listed += charts.picture(
                figure.name, figure.title, caption, points, evidence.labels, _band(evidence)
            )
        elif figure.name in available:
            picture = available.pop(figure.name)
            listed.append(replace(picture, caption=caption or picture.caption))
        else:
            raise InputError(
                f"{evidence.study.plan_path}: figures: {unknown('figure', figure.name, available)} "
                "Name one that the experiment draws, or give it `measurements`."
            )
    return charts.with_distinct_names([*listed, *available.values()])


def _band(evidence: Evidence) -> str:
    if "posterior" in evidence.data:
        return "what 95% of single runs would show, over the worlds that fit"
    return charts.MONTE_CARLO


def _automatic(evidence: Evidence) -> list[Picture]:
    """Over a posterior, the claims are drawn apart, at the true values that they are judged on."""
    plan, labels = evidence.plan, evidence.labels
    if "posterior" not in evidence.data:
        return charts.pictures(_points(evidence, plan.measurements()), labels)
    points = _points(evidence, plan.report_measurements())
    of_runs = charts.pictures(
        [p._replace(thresholds=()) for p in points], labels, band=_band(evidence)
    )
    claims = evidence.data["claims"]
    true = {row["measurement"]: row["true"] for claim in claims for row in measured(claim)}
    points = []
    for point in _points(evidence, true):
        own = true[point.measurement]
        points.append(point._replace(value=own["median"], low=own["low"], high=own["high"]))
    of_claims = charts.pictures(points, labels, band="the 95% interval for the true value")
    return charts.with_distinct_names([*of_runs, *of_claims])


def _experiments(name: str, figure: "Figure") -> Picture:
    """Until the plan gives it a caption, its title serves."""
    titles = [axis.get_title(side) for axis in figure.axes for side in ("left", "center")]
    title = one_line(figure.get_suptitle() or "; ".join(filter(None, titles))).rstrip(".")
    return Picture(name, functools.partial(_same, figure), f"{title}." if title else "")


def _same(figure: "Figure") -> "Figure":
    return figure


def _points(evidence: Evidence, names: Iterable[str]) -> list[Point]:
    published = {figure.measurement: figure for figure in evidence.plan.paper}
    thresholds: dict[str, list[tuple[str, float]]] = {}
    for claim in evidence.plan.claims:
        for condition in claim.conditions:
            needs = (condition.comparison, condition.threshold)
            thresholds.setdefault(condition.measurement, []).append(needs)
    runs = evidence.data.get("posterior", {}).get("runs", {})
    points = []
    for name in names:
        found = evidence.quoted({"measurement": name} | evidence.summaries[name]._asdict())
        point = Point(name, found.mean, found.low, found.high)
        if name in runs:
            point = point._replace(low=runs[name]["low"], high=runs[name]["high"])
        if paper := published.get(name):
            point = point._replace(paper=paper.value, paper_se=paper.error, held_out=paper.held_out)
        points.append(point._replace(thresholds=tuple(thresholds.get(name, ()))))
    return points
