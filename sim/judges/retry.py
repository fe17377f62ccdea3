"""The stage retry: a trial makes several attempts at its task, and keeps one.

With A attempts, the world and the earlier stages draw A trials for each one that is asked for.
Attempt a of trial t is their trial t·A + a. So attempts share the task and every lasting draw,
and no two trials share an attempt. `tests/support/judge_twins.py` says the same thing plainly.
"""

import dataclasses
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sim.core.errors import InputError
from sim.core.jit import kernel
from sim.model import Stage, Streams, Trajectories, parameter, registry
from sim.model.stage import recast

MAX_ATTEMPTS = 100


class Retry(Stage):
    """Tries a task again until an attempt passes. A judge before it is the verifier.

    If none passes, it keeps the attempt with the best score, and the last among equals.
    """

    name = "retry"
    takes_batches = True

    attempts: int = parameter(2, 1, MAX_ATTEMPTS, "The most attempts that a trial makes")
    pay_for_all: bool = Field(
        False, description="Pay for all the attempts, as a parallel best-of-n does"
    )

    def attempts_per_trial(self) -> int:
        return self.attempts

    def apply(self, rows: Trajectories, draws: Streams) -> Trajectories:
        grid = rows.grid
        if grid is None:
            raise InputError(
                "it needs one row for each task in each trial, and this world's simulate repeats "
                "a task or has several agents."
            )
        rows = recast(rows, Trajectories)  # so that the kernels take its columns without a copy
        kept, made = _choose(rows.passed(), rows.column("score"), self.attempts)
        if self.pay_for_all:
            made[:] = self.attempts

        spent = {"attempts", *(q.name for q in registry.shared() if q.adds_up)}
        columns = {}
        for name, values in rows.columns.items():
            if name in spent:
                columns[name] = self._paid(rows.column(name), made)
            elif name != "trial":
                columns[name] = values[kept]
        columns.setdefault("attempts", made)
        grid = grid._replace(trials=grid.trials // self.attempts)
        is_retried = rows.is_retried or self.attempts > 1
        return dataclasses.replace(rows, columns=columns, grid=grid, is_retried=is_retried)

    def _paid(self, values: NDArray[Any], made: NDArray[np.uint32]) -> NDArray[Any]:
        sums = np.zeros(len(made), np.float64 if values.dtype.kind == "f" else np.int64)
        _add_up(sums, values, made, self.attempts)
        return sums


@kernel
def _choose(
    passed: NDArray[np.bool_], scores: NDArray[np.float64], attempts: int
) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """For each trial, the row that it keeps, and how many attempts it made."""
    trials = len(passed) // attempts
    kept, made = np.empty(trials, np.int64), np.empty(trials, np.uint32)
    for trial in range(trials):
        best, best_score, first_pass = attempts - 1, -1.0, attempts
        # Backwards and to the end, since a branch on a random outcome would be mispredicted.
        for attempt in range(attempts - 1, -1, -1):
            row = np.uint64(trial * attempts + attempt)
            is_better = scores[row] > best_score
            best = attempt if is_better else best
            best_score = scores[row] if is_better else best_score
            first_pass = attempt if passed[row] else first_pass
        kept[trial] = trial * attempts + (first_pass if first_pass < attempts else best)
        made[trial] = min(first_pass + 1, attempts)
    return kept, made


@kernel
def _add_up(
    sums: NDArray[Any], values: NDArray[Any], made: NDArray[np.uint32], attempts: int
) -> None:
    for attempt in range(attempts):
        for trial in range(len(sums)):
            value = values[np.uint64(trial * attempts + attempt)]
            sums[trial] += value if attempt < made[trial] else 0
