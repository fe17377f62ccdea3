"""Worlds: parameters that make trajectories, alone or with stages attached."""

import functools
import inspect
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.errors import InputError, unknown
from sim.core.parallel import Progress, no_progress, ordered_map, spans
from sim.core.rng import derive_each
from sim.model import drawing, registry
from sim.model.batch import MAX_ROWS, Batch
from sim.model.batch import MAX_TRAJECTORIES as MAX_TRAJECTORIES
from sim.model.batch import MAX_TRIALS as MAX_TRIALS
from sim.model.batch import Piece as Piece
from sim.model.drawing import Drawable, Drawn
from sim.model.frames import Frame
from sim.model.params import Parameter
from sim.model.quadrature import Quadrature
from sim.model.stage import Stage, check_stage, through_stages
from sim.model.trajectories import Trajectories

_SAMPLE = 1000


class World(Drawable):
    """Parameters that can be simulated. A world of your own need define only `simulate`."""

    statistics: ClassVar[Mapping[str, str]] = {}
    """The world's own forms of statistic, which `observe` knows, with their meanings."""
    _scale_parameters: ClassVar[tuple[str, ...]] = ()
    """Those that multiply a quantity, so that a posterior takes them on a logarithmic scale."""
    summarised: ClassVar[tuple[str, ...]] = ()
    """Statistics of its trajectories that its summary has besides the usual ones."""

    def trajectories(
        self, tasks: int, seed: int, trials: int = 1, task_seed: int | None = None
    ) -> Trajectories:
        """One agent's trials of some tasks. More tasks or trials add rows, and change none.

        Args:
            tasks: How many tasks.
            seed: Fixes the agent's luck.
            trials: How many trials of each task.
            task_seed: Fixes the tasks; by default `seed`. Two worlds with one `task_seed` are
                two agents on the same benchmark.
        """
        piece = Piece.checked(tasks, seed, trials, task_seed)
        if piece.tasks * piece.trials * self.rows_per_trial() > MAX_ROWS:
            raise InputError(
                f"{tasks:,} tasks × {trials:,} trials is over the limit of {MAX_ROWS:,} rows. "
                "For statistics alone, statistics_of takes any size in constant memory."
            )
        return self.draw_piece(piece)

    def then(self, *stages: Stage) -> "World":
        """This world with stages attached, which is again a world.

        Args:
            *stages: Mechanisms and judges, in the order in which they act.
        """
        for stage in stages:
            check_stage(stage)
        return Staged(base=self, stages=stages) if stages else self

    def statistics_of(
        self,
        names: Sequence[str],
        tasks: int,
        seed: int,
        trials: int = 1,
        task_seed: int | None = None,
        *,
        threads: int | None = 1,
        progress: Progress = no_progress,
    ) -> list[float]:
        """The statistics of `trajectories(tasks, seed, trials, task_seed)`, in constant memory.

        Args:
            names: Statistics of one agent, such as "pass^3" or "score[rubrics 3-5]".
            tasks, seed, trials, task_seed: As for `trajectories`.
            threads: How many threads; None for all cores. The result never depends on it.
            progress: Called with the work done and the work in all.
        """
        table = Piece.checked(tasks, seed, trials, task_seed).as_batch()
        return list(map(float, drawing.statistics_of(self, names, table, threads, progress)[0]))

    def statistics_of_many(
        self,
        names: Sequence[str],
        values: Mapping[str, ArrayLike],
        tasks: int,
        seeds: ArrayLike,
        trials: int = 1,
        task_seeds: ArrayLike | None = None,
        *,
        threads: int | None = None,
    ) -> NDArray[np.float64]:
        """`statistics_of` for many tables, each with its own parameters: a row for each table.

        Args:
            names: Statistics of one agent; a column for each.
            values: For each parameter that varies, its value in each table.
            tasks, trials: The size of every table.
            seeds: Each table's seed.
            task_seeds: Each table's task seed; by default `seeds`.
            threads: How many threads; all cores by default. The result never depends on it.
        """
        tables = Batch.checked(self, values, tasks, seeds, trials, task_seeds)
        return drawing.statistics_of(self, names, tables, threads)

    def summary(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> dict[str, float]:
        """What `trajsim simulate` prints: by default, the mean of each numeric column."""

        def totals(span: tuple[int, int]) -> Frame:
            table = self.simulate(span[1], seed, start=span[0])
            return table.select_dtypes(["number", "bool"]).astype(float).agg(["sum", "count"])

        total: Any = 0
        for done, part in enumerate(ordered_map(totals, spans(n, self.chunk), threads), 1):
            total = total + part
            progress(done, math.ceil(n / self.chunk))
        return dict((total.loc["sum"] / total.loc["count"]).items())

    def _quadrature(self) -> Quadrature | None:
        """What the world knows of its success rates without simulating, if anything."""
        return None

    def offers(self, statistic: str) -> bool:
        """Whether `observe` has a way of its own to this statistic."""
        return statistic in self.statistics

    def observe(self, statistics: Sequence[str], n: int, seed: int) -> list[float]:
        """Statistics of `n` trajectories, by the world's fastest way.

        Args:
            statistics: Shared ones, such as "success", or the world's own.
            n: How many trajectories.
            seed: Fixes all draws.
        """
        own = [name for name in statistics if self.offers(name)]
        values = self._count_own(own, n, seed) if own else {}
        if rest := [name for name in statistics if name not in values]:
            values |= zip(rest, self.statistics_of(rest, n, seed), strict=True)
        return [values[name] for name in statistics]

    def _count_own(self, names: Sequence[str], n: int, seed: int) -> dict[str, float]:
        """Those of its own statistics that a bundled world can count without a table."""
        return {}


class Staged(World):
    """What `World.then` gives. A stage's parameters have the paths STAGE.PARAMETER.

    It has all that its world has. A method such as `tally` runs as this world's, so whatever it
    draws has been through the stages.
    """

    base: World
    stages: tuple[Stage, ...]

    @property
    def name(self) -> str:  # type: ignore[override]
        return " + ".join(part.name for part in (self.base, *self.stages))

    @property
    def statistics(self) -> Mapping[str, str]:  # type: ignore[override]
        return self.base.statistics

    @property
    def summarised(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.base.summarised

    @property
    def _scale_parameters(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.base._scale_parameters

    def __getattr__(self, key: str) -> Any:
        base = vars(self).get("base")
        if base is None or key.startswith("__"):
            raise AttributeError(key)
        if key in type(base).model_fields:
            return vars(base)[key]
        method = _method_of(type(base), key)
        return method.__get__(self) if method else getattr(base, key)

    def offers(self, statistic: str) -> bool:
        """Only what no table gives: its world's faster ways to the rest go round the stages."""
        return self.base.offers(statistic) and not is_in_trajectories(self, statistic)

    def _count_own(self, names: Sequence[str], n: int, seed: int) -> dict[str, float]:
        observe = _method_of(type(self.base), "observe")
        if observe is World.observe:
            return type(self.base)._count_own(self, names, n, seed)
        return dict(zip(names, observe(self, names, n, seed), strict=True))

    def labelled_stages(self) -> dict[str, Stage]:
        """The stages by name. The second of one name is NAME_2."""
        labelled: dict[str, Stage] = {}
        for place, stage in enumerate(self.stages):
            earlier = sum(other.name == stage.name for other in self.stages[:place])
            labelled[f"{stage.name}_{earlier + 1}" if earlier else stage.name] = stage
        return labelled

    def then(self, *stages: Stage) -> World:
        return self.base.then(*self.stages, *stages)

    def parameter_table(self) -> dict[str, Parameter]:
        table = self.base.parameter_table()
        for label, stage in self.labelled_stages().items():
            table |= {f"{label}.{key}": entry for key, entry in stage.parameter_table().items()}
        return table

    def with_values(self, changes: Mapping[str, Any], where: str = "") -> Self:
        stages, known = self.labelled_stages(), self.parameter_table()
        own = {}
        for path, value in changes.items():
            label, _, key = path.partition(".")
            if label in stages and key:
                stages[label] = stages[label].with_values({key: value}, f"{where}{label}.")
            elif path in known or label in type(self.base).model_fields:
                own[path] = value
            else:
                raise InputError(f"{where}{path}: {unknown('parameter', path, known)}")
        return type(self)(base=self.base.with_values(own, where), stages=tuple(stages.values()))

    def draw_tables(self, tables: Batch) -> Drawn | None:
        drawn = replace(tables, trials=self._trials_drawn(tables.trials))
        if not tables.is_single:
            return self._draw_many(drawn)
        by_agent = self.base.draw_agents(drawn.piece())
        for place, (agent, rows) in enumerate(by_agent.items()):
            own = replace(drawn, seeds=derive_each(drawn.seeds, agent)) if place else drawn
            by_agent[agent] = through_stages(self.base, rows, self.labelled_stages(), own)
        return by_agent

    def _draw_many(self, tables: Batch) -> Trajectories | None:
        stages, values = {}, dict(tables.values)
        for label, stage in self.labelled_stages().items():
            paths = [path for path in values if path.startswith(f"{label}.")]
            varied = stage.for_batch({path.partition(".")[2]: values.pop(path) for path in paths})
            if varied is None:
                return None
            stages[label] = varied
        rows = self.base.draw_batch(replace(tables, values=values))
        return None if rows is None else through_stages(self.base, rows, stages, tables)

    def _attempts(self) -> int:
        return math.prod(stage.attempts_per_trial() for stage in self.stages)

    def _trials_drawn(self, trials: int) -> int:
        if trials * self._attempts() > MAX_TRIALS:
            raise InputError(
                f"{trials:,} trials × {self._attempts():,} attempts is over the limit of "
                f"{MAX_TRIALS:,} for a task. Lower one."
            )
        return trials * self._attempts()

    def rows_per_trial(self) -> float:
        return self.base.rows_per_trial() * self._attempts()

    def tasks_at_a_time(self, trials: int) -> int:
        return self.base.tasks_at_a_time(self._trials_drawn(trials))

    def summary(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> dict[str, float]:
        return table_summary(self, Piece.checked(n, seed, 1, None), threads, progress)


def _method_of(model: type[World], name: str) -> Any:
    """A world's method, to run on that world with stages. None if `name` is something else.

    A bundled world's own is preferred to a subclass's, whose `super()` would refuse another object.
    """
    for owner in model.__mro__:
        if owner.__module__.startswith("sim.worlds.") and name in vars(owner):
            model = owner
            break
    method = inspect.getattr_static(model, name, None)
    return method if inspect.isfunction(method) else None


def without_stages(world: World) -> World:
    return world.base if isinstance(world, Staged) else world


def is_registered_for(world: World, name: str) -> bool:
    """Whether the name is that of a shared statistic, or of one that this world declares."""
    statistic = registry.find_statistic(name)
    kinds = {vars(model).get("name") for model in type(without_stages(world)).__mro__}
    return statistic is not None and statistic.about.world in {"", *kinds}


def is_in_trajectories(world: World, name: str) -> bool:
    """Whether the statistic can be read from the world's trajectories."""
    if not is_registered_for(world, name):
        return False
    try:
        return _can_read(world, name)
    except TypeError:  # one of its parameters is a list or a table, which has no hash
        return _can_read.__wrapped__(world, name)


@functools.lru_cache(1024)
def _can_read(world: World, name: str) -> bool:
    try:
        world.statistics_of([name], 1, 0)
    except InputError:
        return False
    return True


def table_summary(
    world: World, whole: Piece, threads: int | None, progress: Progress
) -> dict[str, float]:
    """The overall statistics that a world's columns allow, and success in each group."""
    size = min(whole.tasks, world.tasks_at_a_time(whole.trials), _SAMPLE)
    sample = world.draw_piece(whole._replace(tasks=size, trials=1))
    repeats = [f"pass^{whole.trials}", f"pass@{whole.trials}"] if whole.trials > 1 else []
    names = ["success", "score", "k_eff", "zero_score", *repeats]
    spent = [*(amount.name for amount in registry.amounts()), "attempts"]
    names += filter(sample.has, spent)
    if {"true_failed", "true_success"} & set(sample.columns):
        names += ["true_success", "true_score", *(f"true_{n}" for n in repeats), "agreement"]
    if len(sample.agents) > 1:
        names = [f"{name}[{agent}]" for agent in sample.agents for name in names]
    else:
        names += [f"success[group {group}]" for group in sample.labels.get("group", ())]
        names += [name for name in world.summarised if is_in_trajectories(world, name)]
    names = list(dict.fromkeys(names))
    values = drawing.statistics_of(world, names, whole.as_batch(), threads, progress)[0]
    return dict(zip(names, values.tolist(), strict=True))
