"""Measurements that need no experiment: the statistics that a plan names.

FAMILY.STATISTIC          one agent's statistic, such as sonnet.pass^2[airline]
FAMILY.rank               its place among all the families that are worlds
disagreement              over all pairs of families; A.disagreement is over the pairs with A,
                          and A+B.disagreement over the pairs among those named
…@SIZE                    any of these on that many tasks, and not on `sizes.tasks`
ONE - OTHER               the difference of two of these
"""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sim.core.errors import InputError
from sim.model import Params, World, registry, statistics
from sim.model.world import Piece

MINUS = " - "


class Asked(NamedTuple):
    """A measurement's name, taken apart."""

    families: tuple[str, ...]
    """Empty for a statistic of all of them."""
    statistic: str
    size: str | None

    @property
    def trials(self) -> int:
        """The trials of a task that it needs."""
        is_general = statistics.is_statistic(self.statistic)
        return statistics.parse(self.statistic).trials if is_general else 1

    @property
    def across_agents(self) -> bool:
        quantity = registry.find_quantity(self.statistic)
        return quantity is not None and quantity.across_agents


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
        quantity = statistic.partition("[")[0]
        general = statistics.is_statistic(statistic)
        if len(worlds) == 1 and isinstance(worlds[0], World):
            known = general or worlds[0].offers(statistic)
        else:
            known = general and quantity == "disagreement"
        if known:
            return Asked(tuple(names), statistic, named_size)
    return None


def of_one_agent(world: World, names: Sequence[str], whole: Piece, plain: bool) -> list[float]:
    """One world's statistics.

    Its own `observe` is the fast way, but runs one trial on tasks of its own. So it serves where
    that is what was asked (`plain`), and for the statistics that only the world knows.
    """
    own = [name for name in names if world.offers(name) and (plain or only_own(world, name))]
    values: dict[str, float] = {}
    if own:
        values |= zip(own, world.observe(own, whole.tasks, whole.seed), strict=True)
    if rest := [name for name in names if name not in values]:
        found = world.statistics_of(rest, whole.tasks, whole.seed, whole.trials, whole.task_seed)
        values |= zip(rest, found, strict=True)
    return [values[name] for name in names]


def only_own(world: World, name: str) -> bool:
    """Whether the statistic can't be read from the world's trajectories."""
    try:
        hash(world)
    except TypeError:  # one of its parameters is a list or a table
        return _is_unreadable.__wrapped__(world, name)
    return _is_unreadable(world, name)


@functools.lru_cache(1024)
def _is_unreadable(world: World, name: str) -> bool:
    try:
        world.statistics_of([name], 1, 0)
    except InputError:
        return True
    return False


def across_agents(
    worlds: Mapping[str, World], wholes: Mapping[str, Piece], requests: Sequence[Asked]
) -> list[float]:
    """Ranks and disagreements, in constant memory. `wholes` has each family's size and seeds."""
    names = list(worlds)
    if len(names) < 2:
        raise InputError(f"{requests[0].statistic} needs two families that are worlds.")
    bins = [statistics.parse(request.statistic).means[0].bin for request in requests]
    among = [
        request.families if len(request.families) > 1 else tuple(names) for request in requests
    ]
    success = {chosen: np.zeros((2, len(names))) for chosen in bins}
    differing = {
        (chosen, group): np.zeros((2, len(group)))
        for request, chosen, group in zip(requests, bins, among, strict=True)
        if request.statistic.startswith("disagreement")
    }
    size = min(world.tasks_at_a_time(wholes[name].trials) for name, world in worlds.items())
    for pieces in zip(*(wholes[name].split(size) for name in names), strict=True):
        rates = {}
        for place, (name, piece) in enumerate(zip(names, pieces, strict=True)):
            rows = worlds[name].draw_piece(piece)
            statistics.require_one_agent(rows, ["success"])
            for chosen in success:
                mean = registry.Mean("success", chosen)
                success[chosen][:, place] += statistics.totals(rows, [mean])[0, :, 0]
                rates[chosen, name] = statistics.task_rates(rows, chosen)
        for (chosen, group), summed in differing.items():
            if len({len(rates[chosen, name]) for name in group}) > 1:
                raise InputError("disagreement needs families with the same configurations.")
            summed += statistics.disagreement_totals(np.array([rates[chosen, n] for n in group]))

    places = {chosen: statistics.ranks(statistics.ratio(*sums)) for chosen, sums in success.items()}
    values = []
    for request, chosen, group in zip(requests, bins, among, strict=True):
        if request.statistic.startswith("rank"):
            values.append(float(places[chosen][names.index(request.families[0])]))
            continue
        summed = differing[chosen, group]
        if len(request.families) == 1:
            summed = summed[:, [names.index(request.families[0])]]
        values.append(float(statistics.ratio(*summed.sum(axis=1))))
    return values
