"""Simulating a paper's whole table, at its own size, for many parameter values at once."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.core.parallel import ordered_map, spans
from sim.core.rng import derive
from sim.model import World, statistics
from sim.model.batch import Batch
from sim.model.bins import Bin, rows_in
from sim.studies.measurements import Asked
from sim.studies.plan import PaperFigure
from sim.studies.setting import TASKS, TRIALS, Setting
from sim.tuning.objective import FreeParameter, changes_for, undefined, worlds_suffice

Floats = NDArray[np.float64]

MAX_TABLE_ROWS = 5 * 10**6
"""Trajectories behind one table, over all its families."""
_ROWS_AT_A_TIME = 2**16
_RATES_AT_A_TIME = 2**23
_MOST_TABLES_AT_A_TIME = 250
_SAMPLE_OF_TASKS = 4096
_SAME_SIZE = 0.2  # a bin whose size is off by less than this is a part of the main table


class Size(NamedTuple):
    tasks: int
    trials: int


@dataclass(frozen=True)
class Tables:
    """A table has a cell for each figure."""

    setting: Setting
    figures: Sequence[PaperFigure]
    parameters: Sequence[FreeParameter]
    direct: bool
    """Ask the worlds, many tables at a time, and not the experiment."""

    @functools.cached_property
    def requests(self) -> list[Asked | None]:
        """What each cell asks of the worlds. None if it may depend on anything."""
        return [self.setting.request(f.measurement) if self.direct else None for f in self.figures]

    def simulate(self, values: Floats, seed: int, threads: int | None) -> Iterator[Floats]:
        """A table for each row of values, each on tasks of its own, some rows at a time."""
        simulate = self._by_worlds if self.direct else self._by_experiment

        def part(span: tuple[int, int]) -> Floats:
            start, count = span
            with self.setting._blamed("simulating the table"):
                return simulate(values[start : start + count], derive(seed, start))

        return ordered_map(part, spans(len(values), self._tables_at_a_time), threads)

    @functools.cached_property
    def _tables_at_a_time(self) -> int:
        if not self.direct:
            return 10
        most = _MOST_TABLES_AT_A_TIME
        for size, cells in self._cells_by_size.items():
            most = min(most, _ROWS_AT_A_TIME // (size.tasks * size.trials))
            if any(request.across_agents for request in cells.values()):
                most = min(most, _RATES_AT_A_TIME // (size.tasks * len(self._worlds)))
        return max(most, 1)

    @functools.cached_property
    def _worlds(self) -> dict[str, World]:
        families = self.setting.families.items()
        return {name: world for name, world in families if isinstance(world, World)}

    @functools.cached_property
    def sizes(self) -> dict[str, int]:
        """The plan's sizes, as the paper had them."""
        paper_sizes = self.setting.study.plan.paper_sizes
        sizes = {**self.setting.sizes, **paper_sizes}
        names = [name for name in sizes if name != TRIALS]
        main = TASKS if TASKS in names or len(names) != 1 else names[0]
        if self.direct:
            sizes[main] = max(size.tasks for size in self._cells_by_size)
        elif main in sizes and main not in paper_sizes:
            sizes[main] = max(figure.n for figure in self.figures)
        return sizes

    def _by_experiment(self, values: Floats, seed: int) -> Floats:
        names = [figure.measurement for figure in self.figures]
        setting = replace(self.setting, sizes=self.sizes, seed=seed, targets=names)
        tables = []
        for replicate, row in enumerate(values.tolist()):
            found = setting.changed(changes_for(self.parameters, row)).measure(replicate, names)
            tables.append([found.get(name, np.nan) for name in names])
        return np.array(tables)

    @functools.cached_property
    def _cells_by_size(self) -> dict[Size, dict[int, Asked]]:
        """Cells of one size come from the same trajectories; a smaller size, from the first few."""
        plan = self.setting.study.plan
        cells = [
            (figure, request, self._fraction_in_bin(figure, request))
            for figure, request in zip(self.figures, self.requests, strict=True)
            if request
        ]
        usual = {figure.n for figure, _, fraction in cells if fraction == 1}
        usual |= {
            sizes[TASKS] for sizes in (self.setting.sizes, plan.paper_sizes) if TASKS in sizes
        }
        by_size: dict[Size, dict[int, Asked]] = {}
        for cell, (figure, request, fraction) in enumerate(cells):
            tasks = round(figure.n / fraction)
            nearest = min(sorted(usual), key=lambda n: abs(n - tasks), default=tasks)
            if abs(nearest - tasks) <= _SAME_SIZE * tasks:
                tasks = nearest
            size = Size(tasks, plan.paper_sizes.get(TRIALS, self.setting.trials))
            by_size.setdefault(size, {})[cell] = request
        rows = sum(
            size.tasks * size.trials * len(self._families_behind(list(requests.values())))
            for size, requests in by_size.items()
        )
        if rows > MAX_TABLE_ROWS:
            raise InputError(
                f"The figures stand for {rows:,} trajectories, over the posterior's limit of "
                f"{MAX_TABLE_ROWS:,}. Check their n, fit fewer models, or pass --no-posterior."
            )
        return by_size

    def _fraction_in_bin(self, figure: PaperFigure, request: Asked) -> float:
        """The fraction of the world's tasks that the figure's n counts."""
        chosen, *others = {mean.bin for mean in statistics.parse(request.statistic).means}
        if others or not (chosen.ranges or chosen.names):
            return 1.0
        world = self._worlds[next(iter(request.families or self._worlds))]
        rows = world.trajectories(_SAMPLE_OF_TASKS, 0)
        inside = rows_in(rows, chosen._replace(names=tuple(set(chosen.names) - set(rows.agents))))
        if inside is not None and not inside.any():
            raise undefined(figure)
        return 1.0 if inside is None else float(inside.mean())

    def _families_behind(self, requests: Sequence[Asked]) -> list[str]:
        if any(request.across_agents for request in requests):
            return list(self._worlds)
        return list(dict.fromkeys(request.families[0] for request in requests))

    @functools.cached_property
    def _parameters_of(self) -> dict[str, dict[str, int]]:
        """For each family, the place of the parameter that sets each of its free parameters."""
        places: dict[str, dict[str, int]] = {family: {} for family in self._worlds}
        for place, parameter in enumerate(self.parameters):
            for family in parameter.families:
                places[family][parameter.key] = place
        return places

    def _by_worlds(self, values: Floats, seed: int) -> Floats:
        def seeds(*label: str) -> NDArray[np.uint64]:
            return np.random.PCG64(derive(seed, *label)).random_raw(len(values))

        tables = np.empty((len(values), len(self.figures)))
        shared_tasks = seeds("same", "tasks") if self.setting.study.plan.same_tasks else None
        for size, cells in self._cells_by_size.items():
            across = {cell: request for cell, request in cells.items() if request.across_agents}
            bins = list(dict.fromkeys(map(_bin_of, across.values())))
            own: dict[str, dict[int, str]] = {}
            for cell, request in cells.items():
                if cell not in across:
                    own.setdefault(request.families[0], {})[cell] = request.statistic
            rates = {}
            for family in self._families_behind(list(cells.values())):
                varied = {
                    key: values[:, place] for key, place in self._parameters_of[family].items()
                }
                luck = seeds(family)
                batch = Batch(varied, *size, luck, luck if shared_tasks is None else shared_tasks)
                asked = own.get(family, {})
                tables[:, list(asked)], rates[family] = _measure(
                    self._worlds[family], batch, list(asked.values()), bins
                )
            if across:
                tables[:, list(across)] = _disagreements(rates, bins, list(across.values()))
        return tables


def can_ask_worlds(setting: Setting, original: Setting, names: Sequence[str]) -> bool:
    """Whether every name is a statistic of trajectories, which the experiment leaves alone."""
    by_family: dict[str, list[str]] = {}
    of_one, across = [], []
    for name in names:
        request = setting.request(name)
        if request is None or request.statistic.startswith("rank"):
            return False
        if request.across_agents:
            across.append(name)
        else:
            of_one.append(name)
            by_family.setdefault(request.families[0], []).append(request.statistic)
    for family, asked in by_family.items():
        world = setting.families[family]
        if isinstance(world, World) and not _in_trajectories(
            world, list(filter(world.offers, asked))
        ):
            return False
    if across and not (
        setting.study.plan.same_tasks and original.experiment(0).keys().isdisjoint(across)
    ):
        return False
    return worlds_suffice(setting, original, of_one)


def _in_trajectories(world: World, names: Sequence[str]) -> bool:
    """Whether these, which the world can `observe`, can also be read from its trajectories."""
    try:
        return not names or bool(world.statistics_of(names, 1, 0))
    except InputError:
        return False


def _bin_of(request: Asked) -> Bin:
    return statistics.parse(request.statistic).means[0].bin


def _measure(
    world: World, batch: Batch, names: Sequence[str], bins: Sequence[Bin]
) -> tuple[Floats, list[Floats]]:
    """Each table's statistics; and for each bin, each table's success rates by task."""
    fused = world.draw_batch(batch)
    if fused is None:
        drawn = (own.draw_piece(piece) for own, piece in batch.one_by_one(world))
    means = statistics.means_of(names)
    totals, rates = [], []
    for rows in drawn if fused is None else [fused]:
        statistics.require_one_agent(rows, names)
        totals.append(statistics.totals(rows, means))
        rates.append([statistics.task_rates(rows, chosen) for chosen in bins])
    found = np.empty((len(batch), 0))
    if names:
        found = statistics.from_totals(names, np.concatenate(totals, axis=-1))
    by_bin = zip(*rates, strict=True)
    return found, [np.concatenate(parts).reshape(len(batch), -1) for parts in by_bin]


def _disagreements(
    rates: dict[str, list[Floats]], bins: Sequence[Bin], requests: Sequence[Asked]
) -> Floats:
    everyone = tuple(rates)

    @functools.cache
    def totals(chosen: Bin, among: tuple[str, ...]) -> Floats:
        place = bins.index(chosen)
        own = [rates[name][place] for name in among]
        # A few tables at a time stay in the processor's cache.
        step = max(_ROWS_AT_A_TIME // (len(own) * own[0].shape[1]), 1)
        parts = [
            statistics.disagreement_totals(np.array([each[start : start + step] for each in own]))
            for start in range(0, len(own[0]), step)
        ]
        return np.concatenate(parts, axis=-1)

    columns = []
    for request in requests:
        among = request.families if len(request.families) > 1 else everyone
        summed = totals(_bin_of(request), among)
        if len(request.families) == 1:
            summed = summed[:, [everyone.index(request.families[0])]]
        columns.append(statistics.ratio(*summed.sum(axis=1)))
    return np.array(columns).T
