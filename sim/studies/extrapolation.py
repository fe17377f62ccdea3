"""Where a question reaches past the figures that were fitted, and on what assumption."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from sim.model import World, registry
from sim.model.bins import rows_in
from sim.model.registry import Bin, Statistic
from sim.output.text import counted, number
from sim.studies.measurements import Asked
from sim.studies.setting import Setting

_SAMPLE = 2048
_OF_TASKS = ("length", "rubrics", "apps")
_ASSUMPTIONS = {
    "k": "the shape of the spread of the tasks' difficulty, and above all its tail",
    "length": "errors growing with a task's length by one rule at every length",
    "rubrics": "every rubric meeting errors in the same way, however many there are",
    "apps": "each further app adding errors in the same way",
    "budget": "the assumed spread of trajectories' lengths",
}

Extent = dict[str, list[float]]
"""The values that some statistics touch on each axis. No budget is an infinite one."""


class Extrapolation(NamedTuple):
    axis: str
    asked: float
    observed: float
    """The nearest value that a fitted figure has."""

    @property
    def text(self) -> str:
        return f"{self._distance()} The answer rests on {_ASSUMPTIONS[self.axis]}."

    def _distance(self) -> str:
        asked, observed = (f"{value:,.7g}" for value in (self.asked, self.observed))
        if math.isinf(self.asked):
            return (
                "With no budget named, a statistic means no budget at all, and the data stop at a "
                f"budget of {observed}. For that one, use --set budget={self.observed:.0f}."
            )
        if math.isinf(self.observed):
            return f"A budget of {asked} is past the data, which have no result under any budget."
        end = "most" if self.asked > self.observed else "least"
        times = f"{number(self.asked / self.observed)} times"
        if self.axis == "k":
            seen = counted(int(self.observed), "trial")
            return f"{asked} tries at a task are {times} the {seen} that the data show."
        reached = registry.AXES[self.axis].phrase.format(asked)
        if self.axis == "budget":
            reached = f"a budget of {asked}"
        return f"This reaches {reached}: {times} the {end} in the data, which is {observed}."

    def to_dict(self) -> dict[str, Any]:
        """With null for no budget."""
        asked, observed = (None if math.isinf(v) else v for v in (self.asked, self.observed))
        return {
            "axis": self.axis,
            "asked": asked,
            "observed": observed,
            "times": asked / observed if asked and observed else None,
            "assumption": _ASSUMPTIONS[self.axis],
            "text": self.text,
        }


def observed_in(setting: Setting) -> Extent:
    """What the fitted figures touch, those of all families together."""
    fitted = (figure for figure in setting.study.plan.paper if not figure.held_out)
    return extent_of(setting, filter(None, (setting.request(f.measurement) for f in fitted)))


def extent_of(setting: Setting, requests: Iterable[Asked]) -> Extent:
    extent: Extent = {}
    for family, names in statistics_by_family(setting, requests).items():
        world = setting.families[family]
        assert isinstance(world, World)
        for axis, value in _touched(world, map(registry.parse, names)):
            extent.setdefault(axis, []).append(value)
    return extent


def statistics_by_family(setting: Setting, requests: Iterable[Asked]) -> dict[str, list[str]]:
    """What is asked of each world alone. A rank or a disagreement comes from success."""
    worlds = [name for name, world in setting.families.items() if isinstance(world, World)]
    found: dict[str, dict[str, None]] = {}
    for request in requests:
        if registry.find_statistic(name := request.of_one_agent):
            for family in request.families or worlds:
                found.setdefault(family, {})[name] = None
    return {family: list(names) for family, names in found.items()}


def _touched(world: World, statistics: Iterable[Statistic]) -> Iterator[tuple[str, float]]:
    rows, values = world.trajectories(_SAMPLE, 0), world.parameter_values()
    for statistic in statistics:
        yield "k", statistic.trials * values.get("retry.attempts", 1)
        for chosen in {mean.bin for mean in statistic.means}:
            yield "budget", min(chosen.budget or math.inf, values.get("budget") or math.inf)
            ranges = tuple(each for each in chosen.ranges if each.attribute in _OF_TASKS)
            inside = rows_in(rows, Bin(ranges, chosen.names))
            for axis in _OF_TASKS:
                if rows.has(column := registry.AXES[axis].column):
                    own = rows.column(column) if inside is None else rows.column(column)[inside]
                    if len(own):
                        yield from ((axis, float(own.min())), (axis, float(own.max())))


def extrapolations(observed: Mapping[str, list[float]], asked: Extent) -> list[Extrapolation]:
    """The furthest reach in each direction of each axis."""
    found = []
    for axis, values in asked.items():
        seen = [value for value in observed.get(axis, ()) if value > 0]
        if not seen:
            continue
        if max(values) > max(seen):
            found.append(Extrapolation(axis, max(values), max(seen)))
        # Fewer trials than were observed are part of those.
        if 0 < min(values) < min(seen) and axis != "k":
            found.append(Extrapolation(axis, min(values), min(seen)))
    return found
