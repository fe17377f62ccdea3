"""One agent's trajectories: rubric rows collapsed, and missing scores accounted for."""

import re
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from sim.core.errors import InputError, unknown
from sim.core.parallel import ordered_map, threads_for_arrays
from sim.output.text import percent
from sim.readers.rows import Rows, by_agent, nested
from sim.stats import Episodes
from sim.stats.groups import Floats
from sim.stats.intervals import mean_over_apps

WEIGHTINGS = {
    "apps": "Apps weigh equally, and so do an app's tasks.",
    "tasks": "Tasks weigh equally, whatever their app.",
}


@dataclass(frozen=True)
class Outcomes:
    """One agent's trajectories, scored or not."""

    agent: str
    frame: pd.DataFrame
    """A row for each trajectory. `worst` and `best` are its score if all that is missing failed or
    passed. From rubric rows, `score` is 1 for a perfect one, `share` is the fraction of its
    `n_rubrics` that passed, and `weighted` is the same by weight."""
    scored: pd.DataFrame
    """The rows of `frame` that have a score."""
    _in_apps: Episodes | None
    unscored: int
    failed_unscored: bool
    weighting: str

    @property
    def in_apps(self) -> Episodes:
        """The scored trajectories in their own apps, whatever the weighting. There must be some."""
        assert self._in_apps is not None
        return self._in_apps

    @cached_property
    def episodes(self) -> Episodes:
        """The scored trajectories, nested so that the statistics weigh them as asked."""
        return self.in_apps.pooled() if self.weighting == "tasks" else self.in_apps

    @cached_property
    def attempted(self) -> Episodes:
        """Unscored trajectories too, as failures."""
        if len(self.scored) == len(self.frame):
            return self.episodes
        in_apps = nested(self.frame, self.frame["worst"])
        return in_apps.pooled() if self.weighting == "tasks" else in_apps

    @cached_property
    def apps(self) -> set[str]:
        """Those in which the agent has a trajectory, scored or not."""
        return set(self.frame["app"].unique() if self.unscored else self.in_apps.app_labels)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The rate if every missing score is a fail, and if every one is a pass."""
        low, high = (mean_of(self.attempted, self.frame[end]) for end in ("worst", "best"))
        return low, high

    def missing(self) -> list[str]:
        """The sentence that must stand beside a rate from incomplete scores."""
        if not self.unscored:
            return []
        total, (low, high) = len(self.frame), self.bounds
        fate = "count as failures, as asked" if self.failed_unscored else "are left out"
        return [
            f"{self.agent}: {total - self.unscored:,} of {total:,} trajectories scored; the "
            f"{self.unscored:,} unscored {fate}. Depending on them, the rate could lie anywhere "
            f"from {percent(low, 1)} to {percent(high, 1)}.".replace(".0%", "%")
        ]


def natural(name: str) -> str:
    """A key that sorts app 2 before app 10.

    Args:
        name: A label.
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.casefold())


def task_means(episodes: Episodes, values: Any) -> Floats:
    """Average any value of a trajectory within each task, as its score is averaged.

    Args:
        episodes: How the trajectories are nested.
        values: A number for each trajectory.
    """
    return replace(episodes, score=np.asarray(values, float)).scenario_means


def mean_of(episodes: Episodes, values: Any) -> float:
    """Average any value of a trajectory over all tasks and apps, as its score is averaged.

    Args:
        episodes: How the trajectories are nested.
        values: A number for each trajectory.
    """
    return mean_over_apps(task_means(episodes, values), episodes.app).mean


def outcomes(rows: Rows, unscored: str, weighting: str = "apps") -> list[Outcomes]:
    """Each agent's trajectories, with a count of those that have no score.

    Args:
        rows: What was read.
        unscored: "skip" leaves missing scores out, and "fail" counts them as failures.
        weighting: What weighs equally in every rate: "apps" or "tasks".
    """
    if weighting not in WEIGHTINGS:
        raise InputError(f"--weighting: {unknown('choice', str(weighting), WEIGHTINGS)}")
    columns = _from_scores(rows.frame) if rows.rubrics is None else _from_rubrics(rows.rubrics)
    table = pd.DataFrame({**rows.frame, **columns}, copy=False)
    of_agent = partial(_of_agent, fail_unscored=unscored == "fail", weighting=weighting)
    agents = list(by_agent(table))
    threads = threads_for_arrays(len(frame) for _, frame in agents)
    return list(ordered_map(lambda own: of_agent(*own), agents, threads))


def _of_agent(agent: str, frame: pd.DataFrame, fail_unscored: bool, weighting: str) -> Outcomes:
    has_score = ~np.isnan(frame["score"].to_numpy())
    missing = len(frame) - int(np.count_nonzero(has_score))
    scored = frame
    if missing and fail_unscored:
        scored = frame = frame.assign(score=frame["worst"])
    elif missing:
        scored = frame[has_score]
    in_apps = nested(scored, scored["score"].to_numpy()) if len(scored) else None
    return Outcomes(agent, frame, scored, in_apps, missing, fail_unscored, weighting)


def _from_scores(frame: pd.DataFrame) -> dict[str, Any]:
    score = frame["score"]
    if not score.hasnans:
        return {"worst": score, "best": score}
    return {"worst": score.fillna(0), "best": score.fillna(1)}


def _from_rubrics(rubrics: pd.DataFrame) -> dict[str, Any]:
    """Columns for each trajectory. One that lacks any verdict is unscored.

    Keeping those that failed another rubric, and so are known to be imperfect, would bias the rate.
    """
    row, verdict = rubrics["row"].to_numpy(), rubrics["score"].to_numpy()
    count = np.bincount(row)
    is_missing = np.isnan(verdict)
    missing = np.bincount(row[is_missing], minlength=len(count))
    if missing.any():
        verdict = np.where(is_missing, 0, verdict)
    passed = np.bincount(row, verdict)
    weighted = passed / count
    if "weight" in rubrics:
        weight = rubrics["weight"].fillna(1).to_numpy()
        at_stake = np.bincount(row, weight)
        np.divide(np.bincount(row, weight * verdict), at_stake, out=weighted, where=at_stake > 0)
    return {
        "score": np.where(missing > 0, np.nan, passed == count),
        "worst": (passed == count).astype(float),
        "best": (passed + missing == count).astype(float),
        "share": passed / count,
        "weighted": weighted,
    }
