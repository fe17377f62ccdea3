"""The benchmark world: lasting tasks of differing difficulty, for any agent benchmark.

A task has K rubrics and a length L, which is K unless lengths are given. With standard normal draws
for the task, for this agent on this task, and for this trial,

    hazard = exp(task_sd·z_task + affinity_sd·z_agent + luck_sd·z_trial + group effect − ability)

Each rubric, in order, is 1/K of the work, and meets an error with the chance

    1 − exp(−hazard · L^length_power / K)        so  P(success) = exp(−hazard · L^length_power)

An error fails its rubric. With the chance `fatal` it also ends the trajectory, and the later
rubrics fail. Steps follow the work done, and a budget fails the rubrics that end past it:

    steps = pace · exp(pace_sd·z_pace) · L · rubrics attempted / K, rounded up

`steps.py` lets the pace depend on the task and the outcome, and `spending.py` prices the steps.

With a `task_skew` s other than 0, z_task gives way to a lognormal draw of the same mean and spread:

    sign(s) · (exp(s·z_task − s²/2) − 1) / √(exp(s²) − 1)
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from sim.core.errors import unknown
from sim.core.parallel import Progress, no_progress
from sim.core.portable import NORMAL32
from sim.core.rng import BLOCK
from sim.legacy.overrides import replaces
from sim.model.batch import Batch
from sim.model.params import Parameter, numeric_records, parameter, plain_values, probability
from sim.model.trajectories import Trajectories
from sim.model.world import Piece, World, table_summary
from sim.worlds import weights as rubric_weights
from sim.worlds.benchmark import spending
from sim.worlds.benchmark.kernel import run_tables
from sim.worlds.benchmark.quadrature import MAX_LEVEL, BenchmarkQuadrature
from sim.worlds.benchmark.tasks import Mix, TaskTypes, task_types

_USUAL_LEVELS = (-15, 15)  # of an ability or an effect, where a fit or a sweep is given no range
_USUAL_RANGES = {"ability": _USUAL_LEVELS, "pace": (0, 1000), "pace_sd": (0, 3)}
_EFFECT = "effects."
_OF_THE_KERNEL = (
    *("ability", "task_sd", "affinity_sd", "luck_sd", "length_power", "fatal"),
    *("pace", "pace_sd", "budget", "task_skew"),
    *("pace_difficulty", "pace_lasting", "failure_pace", "failure_pace_sd", "runaway"),
    *(key for keys in spending.PARAMETERS.values() for key in keys),
)


class Benchmark(World):
    """Any agent benchmark: lasting tasks of differing difficulty, length, rubrics and group."""

    name = "benchmark"
    chunk = 2**18  # the kernel is so quick that Python's work on a smaller piece would show
    nested_parameters = ("effects",)
    _scale_parameters = (
        *("pace", "pace_sd", "failure_pace_sd", "runaway"),
        *(price for price, _ in spending.PARAMETERS.values()),
    )

    ability: float = parameter(
        0.0, -MAX_LEVEL, MAX_LEVEL, "One unit more divides the hazard of error by e"
    )
    task_sd: float = parameter(0.0, 0, 8, "Spread of task difficulty, which all agents share")
    task_skew: float = parameter(0.0, -1, 1, "Above 0, a long tail of very hard tasks")
    affinity_sd: float = parameter(0.0, 0, 8, "Spread of how well a task suits this agent")
    luck_sd: float = parameter(0.0, 0, 8, "Spread of luck between one task's trials")
    length_power: float = parameter(1.0, 0, 4, "Errors grow as length to this power")
    fatal: float = probability(0.0, "An error also ends the trajectory")
    effects: dict[str, float] = Field(
        default={}, description="Added difficulty of each group, by the path effects.GROUP"
    )

    rubrics: Mix = Field(1, description="Rubrics of a task: a count, or a mix like '3:2 8:1'")
    length: Mix = Field(0, description="Length of a task, or a mix; 0 means its rubric count")
    groups: Mix = Field("", description="Named groups of tasks, like 'airline:50 retail:115'")
    weights: str = Field(rubric_weights.EQUAL, description=rubric_weights.MEANING)
    shape: str | list[dict[str, Any]] = Field(
        "",
        description="Real tasks: a list of tables with any of count, group, rubrics, length, apps "
        "and weights; or mypcbench; or APPSxRUBRICS:COUNT cells",
    )
    stretch: float = parameter(1.0, 0.001, 1000, "Makes every task this many times as long")
    split: int = parameter(1, 1, 32, "Cuts every rubric into this many, at the same length")

    pace: float = parameter(10.0, 0, 10**9, "Median steps for one unit of length")
    pace_sd: float = parameter(0.5, 0, 5, "Spread of the logarithm of a trajectory's pace")
    pace_difficulty: float = parameter(0.0, -1, 1, "Correlation of pace with a task's difficulty")
    pace_lasting: float = parameter(0.0, 0, 1, "Share of pace's other variance that trials share")
    failure_pace: float = parameter(0.0, -10, 10, "Added to a failure's log pace; 0.7 doubles it")
    failure_pace_sd: float = parameter(0.0, 0, 5, "The pace_sd of failures; 0 means the same")
    runaway: float = probability(0.0, "A failure goes on until the budget stops it")
    budget: int = parameter(0, 0, 10**9, "Steps allowed; 0 means no limit")

    step_cost: float = parameter(0.0, 0, 10**9, "Cost of one step; 0 means that none is kept")
    cost_growth: float = parameter(0.0, -1, 2, "Cost grows as steps to the power 1 plus this")
    step_tokens: float = parameter(0.0, 0, 10**9, "Tokens of one step; 0 means that none are kept")
    tokens_growth: float = parameter(0.0, -1, 2, "Tokens grow as steps to the power 1 plus this")
    step_seconds: float = parameter(
        0.0, 0, 10**9, "Seconds of one step; 0 means that none are kept"
    )
    seconds_growth: float = parameter(0.0, -1, 2, "Seconds grow as steps to the power 1 plus this")

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.runaway and not self.budget:
            raise ValueError(
                "with runaway above 0 some failures never end, so with no budget the steps and the "
                "cost would be infinite. Set a budget, however large, or set runaway to 0"
            )
        return self

    @model_validator(mode="after")
    def _check_tasks(self) -> Self:
        groups = task_types(self).groups
        for group, effect in self.effects.items():
            if group not in groups:
                raise ValueError(f"effects: {unknown('group', group, groups).rstrip('.')}")
            if abs(effect) > MAX_LEVEL:
                raise ValueError(f"effects.{group} must lie from -{MAX_LEVEL} to {MAX_LEVEL}")
        return self

    def __hash__(self) -> int:
        return hash(repr(self))

    def parameter_table(self) -> dict[str, Parameter]:
        table = super().parameter_table()
        del table["effects"]
        for key, (low, high) in _USUAL_RANGES.items():
            if low <= table[key].value <= high:
                table[key] = table[key]._replace(bounds=(low, high))
        for group in task_types(self).groups:
            effect, bounds = self.effects.get(group, 0.0), _USUAL_LEVELS
            table[_EFFECT + group] = Parameter(effect, float, bounds, "Added difficulty of a group")
        return table

    def _quadrature(self) -> BenchmarkQuadrature | None:
        if replaces(self, "simulate", "draw_piece"):
            return None
        return BenchmarkQuadrature(self.parameter_values(), task_types(self))

    def with_values(self, changes: Mapping[str, Any], where: str = "") -> Self:
        plain = {path: value for path, value in changes.items() if not path.startswith(_EFFECT)}
        changed = super().with_values(plain, where) if plain else self
        effects = {
            path.removeprefix(_EFFECT): changes[path] for path in changes if path not in plain
        }
        if not effects:
            return changed
        return changed.with_values({"effects": changed.effects | plain_values(effects)}, where)

    def draw_tables(self, tables: Batch) -> Trajectories | None:
        same_tasks = all(p in _OF_THE_KERNEL or p.startswith(_EFFECT) for p in tables.values)
        has_weights = self.weights != rubric_weights.EQUAL
        if not tables.is_single and (has_weights or not same_tasks):
            return None
        types, (drawn, lead_in) = task_types(self), tables.from_block()
        columns = {name: values[lead_in:] for name, values in self._draw(types, drawn).items()}
        if has_weights:
            piece = tables.piece()
            whole_rubrics = columns["n_rubrics"][:: piece.trials] // self.split
            weighting = rubric_weights.draw_weighting(
                self.weights, whole_rubrics, piece.task_seed, piece.first
            )
            columns["weighting"] = weighting.repeat(piece.trials)
        return types.table(columns, tables.grid)

    def _draw(self, types: TaskTypes, tables: Batch) -> dict[str, Any]:
        first_block = tables.first // BLOCK
        varied = {path: tables.values[path] for path in _OF_THE_KERNEL if path in tables.values}
        records = numeric_records(self, np.float32, len(tables), varied)
        effects = np.zeros((len(tables), max(len(types.groups), 1)), np.float32)
        for code, group in enumerate(types.groups):
            effects[:, code] = tables.values.get(_EFFECT + group, self.effects.get(group, 0.0))
        size, one_type = len(tables) * tables.tasks * tables.trials, len(types.for_kernel) == 1
        out = np.empty((2 if one_type else 4, size), np.uint32)
        run_tables(
            *(records, effects, types.for_kernel, types.deal, *types.mixes, NORMAL32),
            *(tables.seeds, tables.task_seeds, first_block, tables.tasks, tables.trials, out),
        )
        if one_type:
            kind, rubrics = _repeated(0, size), _repeated(types.for_kernel["rubrics"][0], size)
        else:
            kind, rubrics = out[2:]
        drawn = {"task_type": kind, "n_rubrics": rubrics, "failed": out[0], "steps": out[1]}
        return drawn | spending.spent(out[1], vars(self) | varied, len(tables))

    def summary(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> dict[str, float]:
        return table_summary(self, Piece.checked(n, seed, 1, None), threads, progress)


def _repeated(value: int, size: int) -> NDArray[np.uint32]:
    """A column with no stride, which takes no memory or time until something reads it."""
    return np.ndarray(size, np.uint32, np.uint32(value).tobytes(), strides=(0,))
