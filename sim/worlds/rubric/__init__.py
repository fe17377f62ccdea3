"""The rubric world: tasks that span apps, graded rubric by rubric.

A task has A apps and K rubrics; rubric k belongs to app ⌊k·min(A, K)/K⌋. One factor,
g = 1 + correlation·(4u³ − 1), has mean 1 and multiplies each of a trajectory's chances.
So does the task's lasting difficulty, exp(task_sd·z − task_sd²/2), which also has mean 1:

    once            premature DONE   stop + stop_per_app·(A − 1)   rubrics from a random one fail
    once, if A > 1  shortcut         shortcut                      side-effect rubrics fail
    each app        skipped          skip                          its rubrics fail
    each other app  surface error    abandon                       `grind` steps; the rest fail
    each rubric     wrong content    partial, or hallucinate       it fails
    each rubric     slip             slip + stress·(A − 1)         it fails

    steps = 3 + pace·(steps_per_rubric·attempts + retry_steps·failed attempts + grind)

The pace is uniform on 1 ± pace_spread, times exp(pace_sd·z − pace_sd²/2) for a normal z.
A rubric whose attempt ends past the budget fails, and so do those after it.

A product above 1 counts as 1, so the mean chance can be below its parameter: with slip = 1 and the
other defaults, 35% of one-rubric tasks still pass.
"""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from sim.core.errors import InputError, check_range
from sim.core.parallel import Progress, no_progress, ordered_map
from sim.core.rng import BLOCK
from sim.legacy.overrides import as_kernel_sees, replaces, require_own_tasks, require_same_outcomes
from sim.model import MAX_TRAJECTORIES, World, parameter, probability
from sim.model.batch import Batch, Piece
from sim.model.drawing import one_table
from sim.model.masks import MAX_RUBRICS
from sim.model.params import numeric_records
from sim.model.trajectories import Trajectories
from sim.model.world import Staged
from sim.worlds import weights as rubric_weights
from sim.worlds.rubric import shapes
from sim.worlds.rubric.kernel import MODES, ROW, run_tables
from sim.worlds.rubric.tally import STATISTICS, Tally, reader

if TYPE_CHECKING:
    import pandas as pd

_THREAD_SPAN = 256 * BLOCK
_NO_ROWS = np.empty(0, ROW)
_NO_TALLY = Tally.empty("1x1", 0)
_COLUMNS = {
    "failed": "failed",
    "n_apps": "apps",
    "n_rubrics": "rubrics",
    "steps": "steps",
    "mode_mask": "modes",
    "side_mask": "side",
}
"""For each column of its trajectories, the field of `masks`."""
_SUMMARY = (
    *("perfect", "score", "k_eff", "steps", "zero_score", "zero_score_steps"),
    *(f"{rate}[{apps}]" for rate in ("perfect", "score") for apps in ("1", "2-3", "4-6", "7+")),
    *(f"mode[{mode}]" for mode in MODES),
)


class Rubric(World):
    """Tasks that span apps, graded rubric by rubric. The defaults are the claude family."""

    name = "rubric"
    statistics = STATISTICS
    summarised = _SUMMARY

    correlation: float = parameter(0.778, 0, 1, "How far one factor moves a trajectory's chances")
    task_sd: float = parameter(0.0, 0, 4, "Spread of the log of a task's lasting difficulty")
    slip: float = probability(0.008, "A rubric fails by a slip")
    stress: float = probability(0.007, "Added to slip for each app after the first")
    skip: float = probability(0.015, "An app is skipped, and its rubrics fail together")
    stop: float = probability(0.04, "Premature DONE, at a random rubric")
    stop_per_app: float = probability(0.002, "Added to stop for each app after the first")
    abandon: float = probability(0.04, "A surface error on entering an app ends the trajectory")
    shortcut: float = probability(0.273, "Console shortcut (2+ apps): side effects all fail")
    hallucinate: float = probability(0.007, "A knowledge rubric fails on made-up data")
    partial: float = probability(0.076, "A side-effect rubric fails on a partial artifact")
    steps_per_rubric: float = parameter(6.2, 0, 1000, "Steps that an attempt at a rubric takes")
    retry_steps: float = parameter(0.0, 0, 1000, "Further steps that a failed attempt takes")
    grind: float = parameter(81.0, 0, 1000, "Steps spent on a surface error before giving up")
    pace_spread: float = parameter(0.25, 0, 1, "A trajectory's pace is uniform on 1 ± this")
    pace_sd: float = parameter(0.0, 0, 2, "Spread of the log of a further, lognormal pace factor")
    budget: int = parameter(100, 4, 10_000, "Steps allowed; rubrics past it fail")
    shape: str = Field(
        "study",
        description="Tasks: study (MyPCBench's apps, 3 to 10 rubrics), mypcbench (its apps and "
        "rubrics), or APPSxRUBRICS:COUNT cells like '1x5:3 2x7'",
    )
    weights: str = Field(rubric_weights.EQUAL, description=rubric_weights.MEANING)

    @field_validator("shape")
    @classmethod
    def _check_shape(cls, shape: str) -> str:
        shapes.cells(shape)
        return shape

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        rubric_weights.check_covers(
            self._seen().weights, (count for _, count in shapes.cells(self.shape))
        )
        return self

    def _seen(self) -> Self:
        return as_kernel_sees(self, Rubric, ("task_sd", "pace_sd", "weights"))

    def _run(self, tables: Batch, tally: Tally, rows: NDArray[Any]) -> None:
        if not tables.is_single:
            records = numeric_records(self._seen(), np.float32, len(tables), tables.values)
        else:
            records = _own_record(self)
        run_tables(
            *(records, shapes.task_table(self.shape), tables.seeds, tables.task_seeds),
            *(tables.first // BLOCK, tables.tasks, tables.trials),
            *(tally.by_cell, tally.by_steps, tally.totals, rows),
        )

    def _masks(self, tables: Batch) -> NDArray[Any]:
        drawn, lead_in = tables.from_block()
        rows = np.empty(len(drawn) * drawn.tasks * drawn.trials, ROW)
        self._run(drawn, _NO_TALLY, rows)
        return rows[lead_in:]

    def _is_plain(self) -> bool:
        """Whether the kernel alone gives its outcomes and scores."""
        is_changed = isinstance(self, Staged) or replaces(self, "masks")
        return not is_changed and self._seen().weights == rubric_weights.EQUAL

    def _table(self, masks: NDArray[Any], tables: Batch) -> Trajectories:
        columns, weights = {column: masks[field] for column, field in _COLUMNS.items()}, None
        if self._seen().weights != rubric_weights.EQUAL:
            piece = tables.piece()
            rubrics = masks["rubrics"][:: piece.trials]
            drawn = rubric_weights.draw_weighting(
                self._seen().weights, rubrics, piece.task_seed, piece.first
            )
            columns["weighting"] = drawn.repeat(piece.trials)
            weights = rubric_weights.patterns(self._seen().weights).weights
        return Trajectories(columns, weights=weights, grid=tables.grid)

    def draw_tables(self, tables: Batch) -> Trajectories | None:
        if not tables.is_single:
            is_fixed = {"shape", "weights"}.isdisjoint(tables.values) and self._seen() is self
            if not (is_fixed and self._is_plain()):
                return None
        if replaces(self, "masks"):
            piece = tables.piece()
            require_own_tasks(self.name, piece, "masks")
            return self._table(self.masks(piece.tasks, piece.seed, start=piece.first), tables)
        return self._table(self._masks(tables), tables)

    def _count(self, piece: Piece) -> Tally:
        if self._is_plain():
            tally = Tally.empty(self.shape, self.budget)
            self._run(piece.as_batch(), tally, _NO_ROWS)
            return tally
        rows = one_table(self.draw_tables(piece.as_batch()))
        tally = Tally.of(self.shape, self.budget, _as_masks(rows), rows.column("score"))
        tally.is_retried = rows.is_retried
        return tally

    def tally(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> Tally:
        """Counts over trajectories 0 … n − 1, in constant memory."""
        whole = Piece.checked(check_range("n", n, 1, MAX_TRAJECTORIES), seed, 1, None)
        require_same_outcomes(self, Rubric, ["perfect", "score", "steps"])
        size = self.tasks_at_a_time(1) if isinstance(self, Staged) else _THREAD_SPAN
        if n <= size:
            return self._count(whole)
        parts = ordered_map(self._count, whole.split(size), threads)
        total = Tally.empty(self.shape, self.budget)
        for done, part in enumerate(parts, 1):
            total += part
            progress(done, math.ceil(n / size))
        return total

    def masks(self, n: int, seed: int, *, start: int = 0) -> NDArray[Any]:
        """A record for each trajectory: apps, rubrics, steps, and the bit masks side and failed
        (bit k is rubric k) and modes (bit i is MODES[i])."""
        piece = Piece.of_simulate(n, seed, start)
        if isinstance(self, Staged):
            return _as_masks(self.draw_piece(piece))
        return self._masks(piece.as_batch())

    def simulate(self, n: int, seed: int, *, start: int = 0) -> "pd.DataFrame":
        """One row a trajectory. `kinds` has a letter a rubric (S side effect, K knowledge), as
        has `outcomes` (P pass, F fail); each mode's column says whether it cost a rubric."""
        import pandas as pd

        rows = self.masks(n, seed, start=start)
        rubrics = rows["rubrics"].astype(np.int64)
        passed = rubrics - np.bitwise_count(rows["failed"])
        columns = {
            "task": np.arange(start, start + n),
            "n_apps": rows["apps"].astype(np.int64),
            "n_rubrics": rubrics,
            "passed": passed,
            "score": self._table(rows, Piece.of_simulate(n, seed, start).as_batch()).column(
                "score"
            ),
            "perfect": (passed == rubrics).astype(np.int8),
            "steps": rows["steps"].astype(np.int64),
            "kinds": _spell(rows["side"], rubrics, "KS"),
            "outcomes": _spell(rows["failed"], rubrics, "PF"),
        }
        flags = {mode: (rows["modes"] >> i & 1).astype(np.int8) for i, mode in enumerate(MODES)}
        return pd.DataFrame(columns | flags)

    def rubric_rows(self, n: int, seed: int) -> "pd.DataFrame":
        """One row a rubric, as a benchmark's judge would write them."""
        import pandas as pd

        rows = self.masks(n, seed)
        task, rubric = np.nonzero(np.arange(MAX_RUBRICS) < rows["rubrics"][:, None])
        success = 1 - (rows["failed"][task] >> rubric & 1)
        n_apps = rows["apps"][task].astype(np.int64)
        return pd.DataFrame({"task": task, "n_apps": n_apps, "rubric": rubric, "success": success})

    def summary(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> dict[str, float]:
        tally = self.tally(n, seed, threads=threads, progress=progress)
        return {statistic: tally[statistic] for statistic in self.summarised}

    def offers(self, statistic: str) -> bool:
        try:
            reader(statistic)
        except InputError:
            return False
        return not statistic.startswith("success")  # its own name for that is perfect

    def _count_own(self, names: Sequence[str], n: int, seed: int) -> dict[str, float]:
        tally = self.tally(n, seed)
        return {name: tally[name] for name in names}


@functools.lru_cache(256)
def _own_record(world: Rubric) -> Any:
    """Replicates run one world many times, often on few tasks, so this is worth keeping."""
    return numeric_records(world._seen(), np.float32)


def _as_masks(rows: Trajectories) -> NDArray[Any]:
    masks = np.empty(len(rows), ROW)
    for column, field in _COLUMNS.items():
        masks[field] = rows.required(column, "The rubric world's tally, or masks,")
    return masks


def _spell(masks: NDArray[Any], lengths: NDArray[Any], letters: str) -> Any:
    """Each mask as a word with a letter for each bit. Few words differ, so each is spelled once."""
    import pandas as pd

    # A bit above the last rubric's keeps masks of different lengths apart.
    index, distinct = pd.factorize(masks | 1 << lengths)
    to_letters, words = str.maketrans("01", letters), []
    for marked in distinct:
        digits = f"{marked:b}".removeprefix("1")
        words.append(digits[::-1].translate(to_letters))
    return pd.Index(words).take(index).array
