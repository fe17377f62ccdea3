"""Stages: mechanisms and judges that take a world's trajectories and give new ones."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError, unknown
from sim.core.jit import kernel
from sim.core.portable import make_normal
from sim.core.rng import derive, derive_each, fill_streams, stream_key
from sim.model.batch import Batch
from sim.model.params import Params
from sim.model.trajectories import Grid, Trajectories

Floats = NDArray[np.float64]
_LEVELS = ("trajectory", "agent", "task")
_MASKS_AND_CODES = ("failed", "true_failed", "mode_mask", "side_mask", "weighting")
_WIDEST_TASK_RANGE = 10**8


class Stage(Params):
    """A mechanism or a judge. Give it a `name`, its parameters and `apply`.

    `world.then(stage)` attaches it. A long simulation reaches it in pieces, each with all the
    trials of some tasks, so a stage must keep no state.
    """

    needs: ClassVar[tuple[str, ...]] = ()
    """Columns that it reads, so that a world without them is refused by name."""
    takes_batches: ClassVar[bool] = False
    """Whether `apply` can take many tables at once. Each subclass must say so again."""

    def apply(self, rows: Trajectories, draws: "Streams") -> Trajectories:
        """The same trajectories in the same order, made by `fail`, `replace` or `judged`.

        Args:
            rows: One agent's trajectories.
            draws: The stage's own random streams.
        """
        raise InputError(f"The stage {self.name!r} defines no apply(rows, draws).")

    def attempts_per_trial(self) -> int:
        """How many of the trials that it is given make one of those that it returns."""
        return 1

    def for_batch(self, values: Mapping[str, NDArray[Any]]) -> Self | None:
        """A copy whose varied parameters have a row for each table; None if it takes no batch."""
        fields = type(self).model_fields
        if vars(type(self)).get("takes_batches") is not True:
            return None
        if any(fields[key].annotation is not float for key in values):
            return None
        columns = {key: np.asarray(column, float)[:, None] for key, column in values.items()}
        return self.model_copy(update=columns)


class Guarded(Trajectories):
    """The table that a stage is given, in which two natural slips can't give wrong numbers.

    A write into a column would leave the others out of step, so columns are read-only. Kernels
    count in unsigned numbers, in which `steps - 50` would wrap round, so counts are signed.
    """

    def column(self, name: str) -> NDArray[Any]:
        values = super().column(name)
        is_count = values.dtype.kind == "u" and name not in _MASKS_AND_CODES
        values = values.astype(np.int64) if is_count else values.view()
        values.flags.writeable = False
        return values


def recast(rows: Trajectories, kind: type[Trajectories]) -> Trajectories:
    """The same table as a `Guarded` one, or as a plain one."""
    return kind(**{field.name: getattr(rows, field.name) for field in fields(rows)})


@dataclass(frozen=True)
class Streams:
    """A stage's named random streams. A row's draw depends only on its task and its trial."""

    stage: str
    seed: Any
    task_seed: Any
    """Each is a number; for a stage that takes batches, it may be one for each table."""
    grid: Grid
    size: int
    tasks: NDArray[Any] | None = None
    """Each row's task, where a task has several rows in one trial."""
    budget: Any = 0
    """The steps that the world allows, or 0. Like a seed, it may be one for each table."""

    def uniform(self, name: str, *, per: str = "trajectory", count: int | None = None) -> Floats:
        """A draw from 0 to 1 for each row.

        Args:
            name: The stream's name. Give each mechanism its own.
            per: "trajectory" draws afresh for every trial. "agent" repeats one draw over this
                agent's trials of a task. "task" repeats it over all agents and trials.
            count: If given, a row of this many draws for each row, such as one for each rubric.
        """
        if per not in _LEVELS:
            raise InputError(f"per: {unknown('choice', str(per), _LEVELS)}")
        stream = f"{self.stage}.{name}"
        if count is None:
            return self._slot(stream, per, 0)
        return np.column_stack([self._slot(stream, per, slot) for slot in range(int(count))])

    def normal(self, name: str, *, per: str = "trajectory", count: int | None = None) -> Floats:
        """A standard normal draw for each row.

        Args:
            name, per, count: As for `uniform`.
        """
        draws = np.ascontiguousarray(self.uniform(name, per=per, count=count))
        make_normal(draws.reshape(-1))
        return draws

    def trial_seeds(self) -> NDArray[np.uint64]:
        """A row for each table, and a column for each trial."""
        return trial_seeds(_as_array(self.seed), self.grid.trials)

    def _slot(self, stream: str, per: str, slot: int) -> Floats:
        first, trials, tables = self.grid
        count = self.size // (trials * tables)
        if per == "trajectory":
            return _uniforms(self.trial_seeds(), stream, slot, first, count)
        seeds = _as_array(self.task_seed if per == "task" else self.seed).reshape(-1, 1)
        stream = f"{stream} per {per}"
        if self.tasks is None:
            by_task = _uniforms(seeds, stream, slot, first, count)
            return by_task.repeat(trials) if trials > 1 else by_task
        is_numbered = self.tasks.dtype.kind in "iu" and self.tasks.min() >= 0
        if not is_numbered or np.ptp(self.tasks) > _WIDEST_TASK_RANGE:
            raise InputError(
                f"per={per!r} needs the world's repeated tasks to be numbered 0, 1, 2 and so on."
            )
        first, last = int(self.tasks.min()), int(self.tasks.max())
        by_task = _uniforms(seeds, stream, slot, first, last - first + 1)
        return np.asarray(by_task[self.tasks - first])


def _as_array(seeds: Any) -> NDArray[np.uint64]:
    return np.array(seeds, np.uint64, ndmin=1)


def _uniforms(seeds: NDArray[np.uint64], stream: str, slot: int, first: int, count: int) -> Floats:
    draws = np.empty((len(seeds), count, seeds.shape[1]))
    fill_streams(draws, seeds, stream_key(stream), slot, first)
    return draws.reshape(-1)


def check_stage(stage: Any) -> None:
    """Refuse what `World.then` could not attach."""
    if not isinstance(stage, Stage):
        raise InputError(
            f"then() was given {stage!r:.60}. Give an instance of a sim.Stage, such as "
            "sim.judges.PerRubric()."
        )
    if not hasattr(stage, "name"):
        raise InputError(f'The stage {type(stage).__name__} has no name. Add one: name = "…".')
    if isinstance(stage.needs, str):
        raise InputError(f'The stage {stage.name!r}: write needs = ("{stage.needs}",).')


def through_stages(
    world: Params, rows: Trajectories, stages: Mapping[str, Stage], tables: Batch
) -> Trajectories:
    """One agent's rows, which `world` drew for `tables`, after each of the stages in turn."""
    budget = tables.values.get("budget", vars(world).get("budget", 0))
    for label, stage in stages.items():
        for column in stage.needs:
            rows.required(column, f"On the world {world.name!r}, the stage {label!r}")
        seeds: list[Any] = [tables.seeds, tables.task_seeds]
        if label != stage.name:
            seeds = [derive_each(own, label) for own in seeds]
        seed, task_seed = (own if len(own) > 1 else int(own[0]) for own in seeds)
        grid, tasks = _layout(rows, tables)
        draws = Streams(stage.name, seed, task_seed, grid, len(rows), tasks, budget)
        rows = _applied(label, stage, rows, draws)
    return rows


def _layout(rows: Trajectories, tables: Batch) -> tuple[Grid, NDArray[Any] | None]:
    """Where the rows lie in a stage's streams; and their tasks, unless the grid tells those."""
    if rows.grid is not None:
        return rows.grid, rows.column("task") if rows.axes else None
    # A user's world that repeats tasks, or has several agents.
    tasks = rows.column("task")
    if "task" in rows.labels:
        tasks = np.array(rows.labels["task"])[tasks]
    if len(rows) == tables.tasks * tables.trials:
        return Grid(tables.first, tables.trials), tasks
    return Grid(tables.first * tables.trials, 1), tasks


def _applied(label: str, stage: Stage, rows: Trajectories, draws: Streams) -> Trajectories:
    """What the stage makes of `rows`, or an error that names its mistake."""
    try:
        returned: Any = stage.apply(recast(rows, Guarded), draws)
    except (InputError, ValueError) as error:
        reason = str(error)
        if not isinstance(error, InputError):
            if "read-only" not in reason:
                raise
            reason = "it writes into a column. Change a .copy(), and give that to rows.replace."
        named = InputError(f"The stage {label!r}: {reason}")
        raise named.with_traceback(error.__traceback__) from None
    if not isinstance(returned, Trajectories):
        raise InputError(
            f"The stage {label!r} returned a {type(returned).__name__}. Return Trajectories, as "
            "rows.fail(…), rows.replace(…) and rows.judged(…) do."
        )
    attempts = stage.attempts_per_trial()
    grid = rows.grid and rows.grid._replace(trials=rows.grid.trials // attempts)
    if returned.grid != grid or len(returned) * attempts != len(rows):
        raise InputError(
            f"The stage {label!r} was given {len(rows):,} trajectories, and returned a table of "
            f"{len(returned):,} others. A stage keeps every row in its place."
        )
    return recast(returned, Trajectories)


def trial_seed(seed: int, trial: int) -> int:
    """The first trial keeps the seed, so it equals a simulation of one trial."""
    return derive(seed, "trial", trial) if trial else seed


def trial_seeds(seeds: NDArray[np.uint64], trials: int) -> NDArray[np.uint64]:
    """`trial_seed` with a row for each seed, and a column for each trial."""
    later = (derive_each(seeds, "trial", trial) for trial in range(1, trials))
    return np.column_stack([seeds, *later])


def in_task_order(by_trial: NDArray[Any], tables: int, trials: int) -> NDArray[Any]:
    """A column in order of table, task and trial, from one in order of table, trial and task."""
    return by_trial if trials == 1 else _transposed(by_trial.reshape(tables, trials, -1))


@kernel
def _transposed(by_trial: NDArray[Any]) -> NDArray[Any]:
    """With few trials, NumPy takes up to ten times as long."""
    tables, trials, tasks = by_trial.shape
    by_task = np.empty((tables, tasks, trials), by_trial.dtype)
    for table in range(tables):
        for trial in range(trials):
            for task in range(tasks):
                by_task[table, task, trial] = by_trial[table, trial, task]
    return by_task.ravel()


def in_trial_order(by_task: NDArray[Any], tables: int, trials: int) -> NDArray[Any]:
    """The reverse of `in_task_order`."""
    return by_task.reshape(tables, -1, trials).transpose(0, 2, 1).ravel()
