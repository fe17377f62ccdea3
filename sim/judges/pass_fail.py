"""A judge that gives a whole trajectory one verdict, with the two error rates of real labels.

    P(judged passed | failed) = false_pass        P(judged failed | passed) = false_fail

It passes a trajectory if a uniform draw lies below that trajectory's chance. With the chance
√lasting the draw is the task's, which all agents and trials share, and otherwise the trajectory's
own. Either is uniform, so `lasting` leaves both error rates as they are. It is the correlation
between the errors on two trajectories of one task that have the same true outcome.
"""

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import kernel
from sim.model import Stage, Streams, Trajectories, probability
from sim.model.masks import all_rubrics
from sim.model.stage import recast

Floats = NDArray[np.float64]


class PassFail(Stage):
    """Passes or fails a whole trajectory, and may make the same error on a task's every trial."""

    name = "pass_fail"
    takes_batches = True

    false_pass: float = probability(0.1, "A failed trajectory is judged passed")
    false_fail: float = probability(0.1, "A successful trajectory is judged failed")
    lasting: float = probability(0.0, "Correlation of its errors over one task's trials")

    def apply(self, rows: Trajectories, draws: Streams) -> Trajectories:
        rows = recast(rows, Trajectories)
        tables = draws.grid.copies
        own = draws.uniform("verdict").reshape(tables, -1)
        if np.any(self.lasting):
            of_task = draws.uniform("verdict", per="task").reshape(tables, -1)
            _share_draws(own, of_task, np.resize(np.sqrt(self.lasting), tables))
        truth = rows.passed().reshape(tables, -1)
        passed = ((own < 1 - self.false_fail) & truth | (own < self.false_pass) & ~truth).ravel()
        if "failed" in rows.columns:
            return rows.judged(failed=all_rubrics(rows.column("n_rubrics")) * ~passed)
        return rows.judged(success=passed, score=passed)


@kernel
def _share_draws(own: Floats, of_task: Floats, shares: Floats) -> None:
    """An own draw below the share gives way to the task's. The others stretch over 0 to 1 again."""
    for table in range(len(own)):
        draws, lasting, share = own[table], of_task[table], shares[table]
        for j in range(len(draws)):
            stretched, shared = (draws[j] - share) / (1 - share), lasting[j]
            draws[j] = shared if draws[j] < share else stretched
