"""A judge that gives a whole trajectory one verdict, with the two error rates of real labels.

    P(judged passed | failed) = false_pass        P(judged failed | passed) = false_fail

It passes a trajectory if a uniform draw lies below that trajectory's chance. With the chance
√lasting the draw is the task's, which all agents and trials share, and otherwise the trajectory's
own. Either is uniform, so `lasting` leaves both error rates as they are. It is the correlation
between the errors on two trajectories of one task that have the same true outcome.

A failure that the budget stopped is passed with the chance false_pass · (1 − fails_stopped).
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import kernel
from sim.core.rng import BLOCK, fill_uniform, start_state, stream_key
from sim.model import Stage, Streams, Trajectories, probability
from sim.model.masks import failed_unless
from sim.model.stage import recast

f32, u8, u64 = np.float32, np.uint8, np.uint64
_HIGHEST_DRAW = f32(1 - 2**-24)
_VERDICT = stream_key("pass_fail.verdict")


class PassFail(Stage):
    """Passes or fails a whole trajectory, and may make the same error on a task's every trial."""

    name = "pass_fail"
    takes_batches = True

    false_pass: float = probability(0.1, "A failed trajectory is judged passed")
    false_fail: float = probability(0.1, "A successful trajectory is judged failed")
    lasting: float = probability(0.0, "Correlation of its errors over one task's trials")
    fails_stopped: float = probability(0.0, "It fails a trajectory for being stopped by the budget")

    def apply(self, rows: Trajectories, draws: Streams) -> Trajectories:
        rows = recast(rows, Trajectories)  # so that the kernel takes its columns without a copy
        first, trials, tables = draws.grid
        chances = np.empty((tables, 4), f32)
        chances[:, :1], chances[:, 1:2] = self.false_pass, 1 - self.false_fail
        chances[:, 2:3] = self.false_pass * (1 - self.fails_stopped)
        chances[:, 3:] = np.sqrt(self.lasting)
        of_task = np.zeros(len(rows) // trials, f32)
        if np.any(self.lasting):
            tasks = None if draws.tasks is None else draws.tasks[::trials]
            grid = draws.grid._replace(trials=1)
            one_trial = replace(draws, grid=grid, size=len(of_task), tasks=tasks)
            of_task[:] = one_trial.uniform("verdict", per="task")
        passed = _verdicts(self._kinds(rows, draws), chances, of_task, draws.trial_seeds(), first)
        if "failed" in rows.columns:
            return rows.judged(failed=failed_unless(passed, rows.column("n_rubrics")))
        return rows.judged(success=passed, score=passed)

    def _kinds(self, rows: Trajectories, draws: Streams) -> NDArray[np.uint8]:
        """0 for a failure, 1 for a success, and 2 for a failure that the budget stopped."""
        truth = rows.passed()
        if rows.is_retried or not (np.any(self.fails_stopped) and np.any(draws.budget)):
            return truth.view(u8)
        budget = np.reshape(draws.budget, (-1, 1))
        steps = rows.required("steps", "fails_stopped").reshape(len(budget), -1)
        is_stopped = ((steps >= budget) & (budget > 0)).ravel() & ~truth
        return np.asarray(truth.view(u8) | is_stopped.view(u8) << 1, u8)


@kernel
def _verdicts(
    kinds: NDArray[np.uint8],
    chances: NDArray[np.float32],
    of_task: NDArray[np.float32],
    seeds: NDArray[np.uint64],
    start: int,
) -> NDArray[np.bool_]:
    """For each table, `chances` has that of passing each kind of trajectory, and √lasting."""
    tables, trials = seeds.shape
    tasks, own = len(of_task) // tables, np.empty(BLOCK, f32)
    # Bit k is the verdict on a trajectory of kind k.
    either, of_trial = np.empty(len(kinds), u8), np.empty(BLOCK, u8)
    for table in range(tables):
        if_failed, if_passed, if_stopped, share = chances[table]
        done = 0
        while done < tasks:
            block, first = divmod(start + done, BLOCK)
            n, task = min(BLOCK - first, tasks - done), table * tasks + done
            shared = of_task[task:]
            for trial in range(trials):
                fill_uniform(own[:n], start_state(seeds[table, trial], _VERDICT, 0, block), first)
                for j in range(n):
                    # A draw that does not give way to the task's stretches over 0 to 1 again.
                    stretched, lasting = (own[j] - share) / (f32(1) - share), shared[j]
                    draw = lasting if own[j] < share else min(stretched, _HIGHEST_DRAW)
                    ended = u8(draw < if_failed) | u8(draw < if_passed) << 1
                    of_trial[j] = ended | u8(draw < if_stopped) << 2
                target = either[task * trials + trial :]
                for j in range(n):
                    target[u64(j * trials)] = of_trial[j]
            done += n
    for row in range(len(kinds)):
        either[row] = either[row] >> kinds[row] & u8(1)
    return either.view(np.bool_)
