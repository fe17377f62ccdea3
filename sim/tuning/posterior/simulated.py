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
from sim.model import World, registry
from sim.model.bins import rows_in
from sim.studies.measurements import Asked
from sim.studies.plan import PaperFigure
from sim.studies.setting import TASKS, TRIALS, Setting
from sim.tuning.objective import FreeParameter, at_size, undefined

Floats = NDArray[np.float64]

MAX_TABLE_ROWS = 5 * 10**6
"""Trajectories behind one table, over all its families."""
_ROWS_AT_A_TIME = 2**18
_MOST_TABLES_AT_A_TIME = 250
_SAMPLE_OF_TASKS = 4096
_SAME_SIZE = 0.2  # a bin whose size is off by less than this is a part of the main table


class Size(NamedTuple):
    tasks: int
    trials: int
    run: int


@dataclass(frozen=True)
class Tables:
    """A table has a cell for each figure."""

    setting: Setting
    figures: Sequence[PaperFigure]
    parameters: Sequence[FreeParameter]

    @functools.cached_property
    def requests(self) -> list[Asked | None]:
        """What each cell asks of the worlds. None if it may depend on anything."""
        if self.setting.runs_experiment:
            return [None] * len(self.figures)
        return [self.setting.request(figure.measurement) for figure in self.figures]

    def simulate(self, values: Floats, seed: int, threads: int | None) -> Iterator[Floats]:
        """A table for each row of values, each on tasks of its own, some rows at a time."""

        def part(span: tuple[int, int]) -> Floats:
            start, count = span
            return self._tables(values[start : start + count], derive(seed, start))

        return ordered_map(part, spans(len(values), self._tables_at_a_time), threads)

    @functools.cached_property
    def _tables_at_a_time(self) -> int:
        if self.setting.runs_experiment:
            return 10
        rows = max(size.tasks * size.trials for size in self._cells_by_size)
        return min(max(_ROWS_AT_A_TIME // rows, 1), _MOST_TABLES_AT_A_TIME)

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
        if not self.setting.runs_experiment:
            sizes[main] = max(size.tasks for size in self._cells_by_size)
        elif main in sizes and main not in paper_sizes:
            sizes[main] = max(figure.n for figure in self.figures)
        return sizes

    @functools.cached_property
    def _cells_by_size(self) -> dict[Size, dict[int, Asked]]:
        """A run's cells of one size share their trajectories. A smaller size has the first few."""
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
            trials = plan.paper_sizes.get(TRIALS, self.setting.trials)
            size = Size(tasks, trials, self.setting.run_behind(request))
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
        statistic = registry.find_statistic(request.statistic)
        chosen, *others = {mean.bin for mean in statistic.means} if statistic else [registry.Bin()]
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
    def _settings(self) -> list[tuple[Setting, list[int]]]:
        """Each size at which cells are measured, and those cells."""
        if self.setting.runs_experiment:
            names = [figure.measurement for figure in self.figures]
            return [(replace(self.setting, sizes=self.sizes, targets=names), [*range(len(names))])]
        return [
            (replace(at_size(self.setting, tasks, trials), run=run), list(cells))
            for (tasks, trials, run), cells in self._cells_by_size.items()
        ]

    def _tables(self, values: Floats, seed: int) -> Floats:
        varied: dict[str, dict[str, Floats]] = {}
        for parameter, column in zip(self.parameters, values.T, strict=True):
            for family in parameter.families:
                varied.setdefault(family, {})[parameter.key] = column
        seeds = np.random.PCG64(seed).random_raw(len(values))
        tables = np.empty((len(values), len(self.figures)))
        for setting, cells in self._settings:
            names = [self.figures[cell].measurement for cell in cells]
            found = setting.evaluate(names, seeds, varied)
            for cell, name in zip(cells, names, strict=True):
                tables[:, cell] = found.get(name, np.nan)
        return tables
