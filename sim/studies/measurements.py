"""Measurements that need no experiment: the statistics that a plan names.

FAMILY.STATISTIC          one agent's statistic, such as sonnet.pass^2[airline]
FAMILY.rank               its place among all the families that are worlds
disagreement              over all pairs of families; A.disagreement is over the pairs with A,
                          and A+B.disagreement over the pairs among those named
…@SIZE                    any of these on that many tasks, and not on `sizes.tasks`
… under NAME              any measurement, with the changes of the plan's control NAME
ONE - OTHER               the difference of two of these
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sim.model import Params, World, registry
from sim.model.world import is_registered_for

MINUS, UNDER = " - ", " under "
PAST_THE_BUDGET = "the world stops every trajectory before that, and a bin can't raise its budget."
_SAMPLE = 1000


class Asked(NamedTuple):
    """A measurement's name, taken apart."""

    families: tuple[str, ...]
    """Empty for a statistic of all of them."""
    statistic: str
    size: str | None

    @property
    def trials(self) -> int:
        """The trials of a task that it needs."""
        statistic = registry.find_statistic(self.statistic)
        return statistic.trials if statistic else 1

    @property
    def across_agents(self) -> bool:
        quantity = registry.find_quantity(self.statistic)
        return quantity is not None and quantity.across_agents

    @property
    def is_disagreement(self) -> bool:
        return self.statistic.partition("[")[0] == "disagreement"

    @property
    def of_one_agent(self) -> str:
        """The statistic; for one that compares agents, the success that it compares."""
        if self.across_agents:
            return "success" + "".join(self.statistic.partition("[")[1:])
        return self.statistic


class Term(NamedTuple):
    """A measurement, or one side of a difference."""

    measurement: str
    what_if: str | None
    """The control whose changes it is measured under."""
    request: Asked | None
    """None if it is no statistic, so that only an experiment could measure it."""


def has_judge(family: Params) -> bool:
    """Whether its outcomes are a judge's, with the true ones beside them."""
    return isinstance(family, World) and "true_success" in family.trajectories(1, 0).column_names()


def past_the_budget(request: Asked, families: Mapping[str, Params]) -> int | None:
    """A bin's budget, if its world stops trajectories sooner. A bin can only cut them shorter."""
    statistic = registry.find_statistic(request.of_one_agent)
    asked = max(mean.bin.budget or 0 for mean in statistic.means) if statistic else 0
    for family in request.families or families:
        if asked and (stop := _stopped_at(families[family])) and stop < asked:
            return asked
    return None


def _stopped_at(family: Params) -> float | None:
    """In a user's world, a parameter called `budget` may be anything but a limit on steps."""
    budget = family.parameter_values().get("budget")
    if not isinstance(family, World) or not isinstance(budget, int | float):
        return None
    rows = family.trajectories(_SAMPLE, 0)
    return budget if rows.has("steps") and rows.column("steps").max() <= budget else None


def owner_splits(path: str, families: Collection[str]) -> Iterator[tuple[list[str], str]]:
    """Each way to read `path` as FAMILY.REST or A+B.REST. Both parts may hold dots themselves."""
    for place in reversed(range(len(path))):
        if path[place] == ".":
            owner = path[:place]
            names = [owner] if owner in families else owner.split("+")
            if all(name in families for name in names):
                yield names, path[place + 1 :]


def request_of(name: str, families: Mapping[str, Params], sizes: Collection[str]) -> Asked | None:
    """What `name` asks for, or None if it is no statistic of these families."""
    stem, at, size = name.rpartition("@")
    stem, named_size = (stem, size) if at and size in sizes else (name, None)
    for names, statistic in [*owner_splits(stem, families), ([], stem)]:
        worlds = [families[family] for family in names]
        if not all(isinstance(world, World) for world in worlds):
            continue
        if MINUS in statistic.partition("]")[2]:
            continue  # a difference of two bins, which would pass for one bin with a long name
        asked = Asked(tuple(names), statistic, named_size)
        if len(worlds) == 1 and isinstance(worlds[0], World):
            if is_registered_for(worlds[0], statistic) or worlds[0].offers(statistic):
                return asked
        elif asked.is_disagreement and registry.find_statistic(statistic):
            return asked
    return None


def terms_of(
    name: str, request: Callable[[str], Asked | None], what_ifs: Collection[str]
) -> list[Term]:
    """The name's one term, or the two of a difference. A family's name may hold " - " itself."""

    def term(text: str) -> Term:
        measurement, under, what_if = text.rpartition(UNDER)
        if under and what_if in what_ifs:
            return Term(measurement, what_if, request(measurement))
        return Term(text, None, request(text))

    whole, parts = term(name), name.split(MINUS)
    if whole.request or len(parts) == 1:
        return [whole]
    readings = [
        [term(MINUS.join(parts[:cut])), term(MINUS.join(parts[cut:]))]
        for cut in range(1, len(parts))
    ]
    best = max(readings, key=lambda terms: sum(own.request is not None for own in terms))
    is_read = all(own.request or MINUS not in own.measurement for own in best)
    return best if is_read else [whole]


def by_what_if(terms: Iterable[Term]) -> dict[str | None, list[str]]:
    """The distinct measurements under each what-if; under None, those of the plan as it is."""
    found: dict[str | None, dict[str, None]] = {}
    for term in terms:
        found.setdefault(term.what_if, {})[term.measurement] = None
    return {what_if: list(own) for what_if, own in found.items()}


def difference(terms: Sequence[Term], found: Mapping[str | None, Mapping[str, Any]]) -> Any:
    """The first term, less the second if there is one. `found` is by what-if and measurement."""
    first, *second = (found[term.what_if][term.measurement] for term in terms)
    return first - second[0] if second else first
