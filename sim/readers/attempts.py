"""A log of attempts that stop at the first success, whose rows are no independent trials."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.model import Trajectories
from sim.model.columns import group_codes

_LEAST_TASKS = 5
_NEARLY_ALL = 0.9


def _tasks(rows: Trajectories) -> NDArray[np.int64]:
    return group_codes(rows, "agent", "app", "task", *rows.axes)


def stop_at_success(rows: Trajectories) -> bool:
    """Whether no task succeeds twice, and those with fewer rows than others have succeeded."""
    if not rows.has("success"):
        return False
    task = _tasks(rows)
    tries, wins = np.bincount(task), np.bincount(task, rows.passed())
    most = np.zeros(len(rows.agents), np.int64)
    agent = np.empty(len(tries), np.int64)
    agent[task] = rows.column("agent")
    np.maximum.at(most, agent, tries)
    ended_early = wins[tries < most[agent]]
    retried = int(np.count_nonzero(tries > 1))
    if wins.max() > 1 or min(len(ended_early), retried) < _LEAST_TASKS:
        return False
    return bool(ended_early.mean() >= _NEARLY_ALL)


def first_attempts(rows: Trajectories) -> Trajectories:
    task = _tasks(rows)
    firsts = pd.Series(rows.column("trial")).groupby(task).idxmin()
    return rows.take(np.sort(firsts.to_numpy()))


def notes_on(rows: Trajectories) -> list[str]:
    if not stop_at_success(rows):
        return []
    firsts = first_attempts(rows).passed()
    return [
        "These rows look like attempts that stop at a task's first success, so a rate over them, "
        f"pass@k and pass^k are biased. Over all agents, {firsts.mean():.1%} of first attempts "
        f"succeed, and {rows.passed().sum() / len(firsts):.1%} of tasks do in the end."
    ]
