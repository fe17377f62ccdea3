"""Finding the curves among measurements: those that differ only in k, or only in their bin."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sim.model import registry
from sim.studies.report.labels import Labels, Parts, numeric_axis, sentence_case, takes_bins

_NUMBER = re.compile(r"\d+(\.\d+)?")
_X_LABELS = {
    "k": "Trials, k",
    "apps": "Apps in the task",
    "rubrics": "Rubrics in the task",
    "length": "Length of the task",
    "budget": "Step budget",
}
_AT_ONE_TRIAL = {"success": "pass^1", "true_success": "true_pass^1"}
_MEANINGS = {
    "pass^k": "pass^k is the chance that all of k trials of a task succeed.",
    "pass@k": "pass@k is the chance that at least one of k trials of a task succeeds.",
}


class Point(NamedTuple):
    """One measurement: its value and interval, and the paper's value if there is one."""

    measurement: str
    value: float
    low: float
    high: float
    paper: float = math.nan
    paper_se: float = math.nan
    held_out: bool = False
    thresholds: tuple[tuple[str, float], ...] = ()
    """The comparison and the threshold of each claim about it."""


class Stop(NamedTuple):
    tick: str
    point: Point


@dataclass
class Curves:
    """The curves of one quantity along one axis."""

    quantity: str
    axis: str
    """"k", an axis of the registry, "number" for other numbers, or "group" for names."""
    y_label: str
    unit: str
    order: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """What to sort each tick by."""
    stops: dict[tuple[str, str], list[Stop]] = field(default_factory=dict)
    """Each curve, by the labels of its owner and of what else sets it apart."""

    @property
    def ticks(self) -> list[str]:
        return sorted(self.order, key=self.order.__getitem__)

    @property
    def positions(self) -> list[float]:
        """Bins are evenly spaced, and k is to scale."""
        if self.axis == "k":
            return [self.order[tick][0] for tick in self.ticks]
        return list(range(len(self.order)))

    @property
    def is_ordered(self) -> bool:
        return self.axis != "group"

    @property
    def x_label(self) -> str:
        return _X_LABELS.get(
            self.axis, "" if self.axis in ("number", "group") else self.axis.title()
        )

    @property
    def name(self) -> str:
        if self.axis == "k":
            return self.quantity.replace("^", "_").replace("@", "_at_")
        return f"{self.quantity}_by_{self.axis}"

    @property
    def title(self) -> str:
        if self.axis == "k":
            return f"{self.y_label} by the number of trials"
        if self.x_label:
            return f"{sentence_case(self.y_label)} by {self.x_label.lower()}"
        return sentence_case(self.y_label) + (" by group" if takes_bins(self.quantity) else "")

    @property
    def meaning(self) -> str:
        return _MEANINGS.get(self.quantity, f"{self.title}.")


class _Location(NamedTuple):
    quantity: str
    axis: str
    tick: str
    order: tuple[float, ...]
    rest: Parts
    """The name without what the axis shows."""


def curves_of(points: Sequence[Point], labels: Labels) -> tuple[list[Curves], list[Point]]:
    """The curves that these points form, and the points that lie on none."""
    candidates: dict[tuple[str, str, str], list[tuple[_Location, Point]]] = {}
    for point in _in_order_of_families(points, labels):
        for at in _locations(labels.parts(point.measurement), labels):
            key = (at.quantity, at.axis, labels.unit(point.measurement))
            candidates.setdefault(key, []).append((at, point))

    found, used = [], set()
    for (quantity, axis, unit), located in sorted(candidates.items(), key=lambda c: c[0][1] != "k"):
        free = [(at, point) for at, point in located if point.measurement not in used]
        ticks: dict[Parts, set[str]] = {}
        for at, _ in free:
            ticks.setdefault(at.rest, set()).add(at.tick)
        if axis == "k":  # a success rate alone is no curve of pass^k
            free = [(at, point) for at, point in free if ticks[at.rest] != {"1"}]
        if all(len(each) < 2 for each in ticks.values()):
            continue
        curves = Curves(quantity, axis, labels.quantity(quantity), unit)
        for at, point in free:
            curves.order.setdefault(at.tick, at.order)
            key_of_curve = (labels.owner(at.rest.owner), labels.details(at.rest))
            curves.stops.setdefault(key_of_curve, []).append(Stop(at.tick, point))
            used.add(point.measurement)
        for stops in curves.stops.values():
            stops.sort(key=lambda stop: curves.order[stop.tick])
        found.append(curves)
    return found, [point for point in points if point.measurement not in used]


def _in_order_of_families(points: Sequence[Point], labels: Labels) -> list[Point]:
    """So that a family has the same colour and panel in every figure."""
    places = {family: place for place, family in enumerate(labels.families)}
    return sorted(points, key=lambda p: places.get(labels.parts(p.measurement).owner, len(places)))


def _locations(parts: Parts, labels: Labels) -> list[_Location]:
    """Each place on an axis that a measurement could take."""
    locations = []
    statistic = registry.find_statistic(_AT_ONE_TRIAL.get(parts.quantity, parts.quantity))
    if statistic and statistic.k:
        rest = parts._replace(quantity=str(statistic.about.term))
        k = statistic.k
        locations.append(_Location(f"{statistic.about.name}k", "k", str(k), (k,), rest))
    if parts.bin and not parts.quantity.endswith("_drop") and parts.quantity != "mean":
        locations.append(_bin_location(parts, labels))
    return locations


def _bin_location(parts: Parts, labels: Labels) -> _Location:
    pieces = [piece.strip() for piece in parts.bin.split(",")]
    if takes_bins(parts.quantity):
        for piece in pieces:
            if place := numeric_axis(piece):
                rest = parts._replace(bin=",".join(other for other in pieces if other != piece))
                return _Location(parts.quantity, place.attribute, place.tick, place.order, rest)
    rest = parts._replace(bin="")
    if _NUMBER.fullmatch(parts.bin):
        return _Location(parts.quantity, "number", parts.bin, (float(parts.bin),), rest)
    return _Location(parts.quantity, "group", labels.bin(parts.quantity, parts.bin), (), rest)
