"""Worlds: parameters that make trajectories, alone or with stages attached."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.errors import InputError, check_range, unknown
from sim.core.parallel import Progress, no_progress, ordered_map, spans
from sim.core.rng import BLOCK, checked_seed, derive
from sim.model import batch, statistics
from sim.model.bins import has_labels
from sim.model.frames import rows_from_frames
from sim.model.params import Parameter, Params
from sim.model.quadrature import Quadrature
from sim.model.stage import Stage, Streams, applied, check_stage, trial_seed
from sim.model.trajectories import Grid, Trajectories

if TYPE_CHECKING:
    import pandas as pd

MAX_TRAJECTORIES = 10**11
MAX_ROWS = 10**8
"""Of a table in memory."""
MAX_TRIALS = 10_000
_SAMPLE = 1000


class Piece(NamedTuple):
    """One agent's trials of the tasks first … first + tasks − 1."""

    first: int
    tasks: int
    trials: int
    seed: int
    task_seed: int

    @classmethod
    def checked(cls, tasks: int, seed: int, trials: int, task_seed: int | None) -> "Piece":
        tasks = check_range("tasks", tasks, 1, MAX_TRAJECTORIES)
        trials = check_range("trials", trials, 1, MAX_TRIALS)
        check_range("tasks × trials", tasks * trials, 1, MAX_TRAJECTORIES)
        task_seed = seed if task_seed is None else task_seed
        return cls(0, tasks, trials, int(checked_seed(seed)), int(checked_seed(task_seed)))

    @classmethod
    def of_simulate(cls, n: int, seed: int, start: int) -> "Piece":
        piece = cls.checked(check_range("n", n, 1, MAX_ROWS), seed, 1, None)
        return piece._replace(first=check_range("start", start, 0, MAX_TRAJECTORIES))

    def as_batch(self, lead_in: int = 0) -> batch.Batch:
        """A batch of this one table. Kernels start at a block, `lead_in` tasks before `first`."""
        seeds = np.array([[self.seed], [self.task_seed]], np.uint64)
        return batch.Batch({}, lead_in + self.tasks, self.trials, seeds[0], seeds[1])

    def split(self, size: int) -> Iterator["Piece"]:
        for start, count in spans(self.tasks, size):
            yield self._replace(first=self.first + start, tasks=count)


class World(Params):
    """Parameters that can be simulated. A world of your own need define only `simulate`."""

    chunk: ClassVar[int] = 2**16
    """How many trajectories are held in memory at a time."""
    _scale_parameters: ClassVar[tuple[str, ...]] = ()
    """Those that multiply a quantity, so that a posterior takes them on a logarithmic scale."""
    statistics: ClassVar[Mapping[str, str]] = {}
    """The world's own forms of statistic, which `observe` knows, with their meanings."""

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
        whole = Piece.checked(tasks, seed, trials, task_seed)
        means, size = statistics.means_of(names), self.tasks_at_a_time(whole.trials)

        def add_up(piece: Piece) -> NDArray[np.float64]:
            rows = self.draw_piece(piece)
            statistics.require_one_agent(rows, names)
            # A user's world has only the groups that it drew, so a later piece may lack one.
            known = [piece.first == 0 or has_labels(rows, mean.bin) for mean in means]
            found = np.zeros((len(means), 2, 1))
            if any(known):
                found[known] = statistics.totals(rows, list(itertools.compress(means, known)))
            return found

        summed = np.zeros((len(means), 2, 1))
        for done, part in enumerate(ordered_map(add_up, whole.split(size), threads), 1):
            summed += part
            progress(done, math.ceil(whole.tasks / size))
        return [float(value) for value in statistics.from_totals(names, summed)[0]]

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
        size = Piece.checked(tasks, 0, trials, None)
        tables = batch.Batch.checked(self, values, size.tasks, seeds, size.trials, task_seeds)
        return batch.statistics_of_batch(self, names, tables, threads)

    # What a world defines. `simulate` alone is enough; the others make it faster or richer.

    def simulate(self, n: int, seed: int, *, start: int = 0) -> "pd.DataFrame":
        """A row for each of n trajectories. Each is the same whatever `n` and `start` are.

        Args:
            n: How many trajectories.
            seed: Fixes all draws.
            start: The number of the first trajectory.
        """
        if type(self).draw_piece is World.draw_piece:
            raise InputError(f"The world {self.name!r} defines no simulate(n, seed, *, start).")
        return self.draw_piece(Piece.of_simulate(n, seed, start)).to_frame()

    def draw_piece(self, piece: Piece) -> Trajectories:
        """Some tasks' trajectories. By default, each trial is `simulate` with a seed of its own."""
        frames = [
            self.simulate(piece.tasks, trial_seed(piece.seed, trial), start=piece.first)
            for trial in range(piece.trials)
        ]
        return rows_from_frames(self.name, frames, piece.first)

    def draw_agents(self, piece: Piece) -> dict[str, Trajectories]:
        """`draw_piece` with a table for each agent, which is what stages take."""
        return dict(self.draw_piece(piece).by_agent())

    def draw_batch(self, tables: batch.Batch) -> Trajectories | None:
        """Many tables from one kernel call, or None if they must be drawn one by one."""
        return None

    def rows_per_trial(self) -> float:
        """A task's rows in one trial: more than 1 if it has several configurations or agents."""
        return 1

    def tasks_at_a_time(self, trials: int) -> int:
        """How many tasks a long simulation holds in memory."""
        return max(self.chunk // trials // BLOCK, 1) * BLOCK

    def summary(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> dict[str, float]:
        """What `trajsim simulate` prints: by default, the mean of each numeric column."""

        def totals(span: tuple[int, int]) -> "pd.DataFrame":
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
        """Whether this is one of the world's own statistics."""
        return statistic in self.statistics

    def observe(self, statistics: Sequence[str], n: int, seed: int) -> list[float]:
        """The world's own statistics of `n` trajectories, by its fastest way."""
        return self.statistics_of(statistics, n, seed)


def table_summary(
    world: World, whole: Piece, threads: int | None, progress: Progress
) -> dict[str, float]:
    """The overall statistics that a world's columns allow, and success in each group."""
    size = min(whole.tasks, world.tasks_at_a_time(whole.trials), _SAMPLE)
    sample = world.draw_piece(whole._replace(tasks=size, trials=1))
    names = ["success", "score", "k_eff", "zero_score"]
    if whole.trials > 1:
        names += [f"pass^{whole.trials}", f"pass@{whole.trials}"]
    if sample.has("steps"):
        names.append("steps")
    if {"true_failed", "true_success"} & set(sample.columns):
        names += ["true_success", "true_score", "agreement"]
    if len(sample.agents) > 1:
        names = [f"{name}[{agent}]" for agent in sample.agents for name in names]
    else:
        names += [f"success[group {group}]" for group in sample.labels.get("group", ())]
    values = world.statistics_of(
        names,
        whole.tasks,
        whole.seed,
        whole.trials,
        whole.task_seed,
        threads=threads,
        progress=progress,
    )
    return dict(zip(names, values, strict=True))


class Staged(World):
    """What `World.then` gives. A stage's parameters have the paths STAGE.PARAMETER."""

    base: World
    stages: tuple[Stage, ...]

    @property
    def name(self) -> str:  # type: ignore[override]
        return " + ".join(part.name for part in (self.base, *self.stages))

    def __getattr__(self, key: str) -> Any:
        """The world's parameters read as they did before a stage was attached."""
        base = self.__dict__.get("base")
        if base is not None and key in type(base).model_fields:
            return getattr(base, key)
        raise AttributeError(
            f"A world with stages has no {key!r}. Use trajectories or statistics_of, or `base` for "
            "the world without its stages."
        )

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

    def draw_piece(self, piece: Piece) -> Trajectories:
        by_agent = self.base.draw_agents(piece)
        for place, (agent, rows) in enumerate(by_agent.items()):
            seed = derive(piece.seed, agent) if place else piece.seed
            by_agent[agent] = self._through_stages(rows, piece._replace(seed=seed))
        return one_table(by_agent)

    def _through_stages(self, rows: Trajectories, piece: Piece) -> Trajectories:
        grid, tasks = _layout(rows, piece)
        for label, stage in self.labelled_stages().items():
            for column in stage.needs:
                rows.required(column, f"On the world {self.base.name!r}, the stage {label!r}")
            seeds = piece.seed, piece.task_seed
            if label != stage.name:
                seeds = derive(piece.seed, label), derive(piece.task_seed, label)
            rows = applied(label, stage, rows, Streams(stage.name, *seeds, grid, len(rows), tasks))
        return rows

    def rows_per_trial(self) -> float:
        return self.base.rows_per_trial()

    def tasks_at_a_time(self, trials: int) -> int:
        return self.base.tasks_at_a_time(trials)

    def summary(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> dict[str, float]:
        return table_summary(self, Piece.checked(n, seed, 1, None), threads, progress)


def one_table(by_agent: Mapping[str, Trajectories]) -> Trajectories:
    first, *others = by_agent.values()
    return Trajectories.combine(by_agent) if others else first


def _layout(rows: Trajectories, piece: Piece) -> tuple[Grid, NDArray[Any] | None]:
    """Where the rows lie in a stage's streams; and their tasks, unless the grid tells those."""
    if rows.grid is not None:
        return rows.grid, rows.column("task") if rows.axes else None
    # A user's world that repeats tasks, or has several agents.
    tasks = rows.column("task")
    if "task" in rows.labels:
        tasks = np.array(rows.labels["task"])[tasks]
    if len(rows) == piece.tasks * piece.trials:
        return Grid(piece.first, piece.trials), tasks
    return Grid(piece.first * piece.trials, 1), tasks
