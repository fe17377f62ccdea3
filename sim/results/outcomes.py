"""One agent's trajectories: rubric rows collapsed, and missing scores accounted for."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sim.core.errors import InputError, unknown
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
    unscored: int
    failed_unscored: bool
    weighting: str

    @cached_property
    def scored(self) -> pd.DataFrame:
        return self.frame.dropna(subset="score") if self.unscored else self.frame

    @cached_property
    def in_apps(self) -> Episodes:
        """The scored trajectories in their own apps, whatever the weighting."""
        return nested(self.scored, self.scored["score"])

    @cached_property
    def episodes(self) -> Episodes:
        """The scored trajectories, nested so that the statistics weigh them as asked."""
        return self.in_apps.pooled() if self.weighting == "tasks" else self.in_apps

    @cached_property
    def attempted(self) -> Episodes:
        """Unscored trajectories too, as failures."""
        if not self.unscored:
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
    table = rows.frame
    if rows.rubrics is not None:
        table = table.assign(**_from_rubrics(rows.rubrics))
    agents = []
    for agent, frame in by_agent(table):
        score = frame["score"]
        missing = int(np.count_nonzero(score.isna()))
        if rows.rubrics is None:
            worst, best = (score.fillna(0), score.fillna(1)) if missing else (score, score)
            frame = frame.assign(worst=worst, best=best)
        if unscored == "fail":
            frame = frame.assign(score=frame["worst"])
        agents.append(Outcomes(agent, frame, missing, unscored == "fail", weighting))
    return agents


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
