"""What repeated trials tell: pass@k, pass^k, and the variance at each level."""

import math
from dataclasses import dataclass

import numpy as np

from sim.core.errors import InputError, check_range
from sim.stats.episodes import EQUAL_WEIGHTS, Episodes
from sim.stats.groups import Codes, Floats, group_means, group_moments, members, runs, total
from sim.stats.passes import draw_further

MAX_K = 10_000


@dataclass(frozen=True, kw_only=True)
class PassRates:
    """Keyed by k. `too_few` counts the configurations left out for having under k trials."""

    pass_at_k: dict[int, float]
    pass_hat_k: dict[int, float]
    too_few: dict[int, int]
    estimand: str = (
        "the chance that any (pass@k) or all (pass^k) of k rollouts of one configuration succeed"
    )
    weighting: str = EQUAL_WEIGHTS


@dataclass(frozen=True, kw_only=True)
class VarianceByLevel:
    """A level that never repeats is NaN, and its variance is counted in the next one up."""

    rollout: float
    configuration: float
    scenario: float
    app: float
    estimand: str = "the variance of an episode's score that arises at each level"
    weighting: str = "at each level, equally every group that has two or more members"


def pass_rates(episodes: Episodes, *, max_k: int = MAX_K) -> PassRates:
    """Unbiased pass@k and pass^k, for every k up to the most trials that a configuration has.

    With c successes in n trials, they are 1 − C(n − c, k) / C(n, k) and C(c, k) / C(n, k).

    Args:
        episodes: One agent's trajectories, from `nest`.
        max_k: The largest k to give, at most 10,000.
    """
    check_range("max_k", max_k, 1, MAX_K)
    if not episodes.binary:
        partial = episodes.score[episodes.score % 1 > 0][0]
        raise InputError(
            f"score = {partial:g}: pass@k needs scores of 0 or 1. Apply a threshold first."
        )
    trials = np.bincount(episodes.configuration).astype(np.float64)
    wins = np.bincount(episodes.configuration, episodes.score).astype(np.float64)
    kept, all_pass, all_fail = np.arange(len(trials)), np.ones(len(trials)), np.ones(len(trials))
    rates = PassRates(pass_at_k={}, pass_hat_k={}, too_few={})
    for k in range(1, min(max_k, int(trials.max())) + 1):
        enough = trials >= k
        kept, wins, trials = kept[enough], wins[enough], trials[enough]
        all_pass = draw_further(all_pass[enough], wins, trials, k - 1, k)
        all_fail = draw_further(all_fail[enough], trials - wins, trials, k - 1, k)
        rates.pass_at_k[k] = _mean_over(episodes, kept, 1 - all_fail)
        rates.pass_hat_k[k] = _mean_over(episodes, kept, all_pass)
        rates.too_few[k] = len(episodes.task) - len(kept)
    return rates


def _mean_over(episodes: Episodes, configurations: Codes, values: Floats) -> float:
    """Average a value of some configurations into their tasks, those into apps, and those."""
    task = episodes.task[configurations]
    task_code = runs(task)
    app_code = runs(episodes.app[task[members(task_code)]])
    app_means = group_means(group_means(values, task_code), app_code)
    return total(app_means) / len(app_means)


def variance_by_level(episodes: Episodes) -> VarianceByLevel:
    """Method of moments: the spread of a level's means, less their own sampling variance.

    A negative estimate is reported as 0. The apps are the whole population, so with 0/1 scores
    the four add up to about θ(1 − θ).

    Args:
        episodes: One agent's trajectories, from `nest`.
    """
    apps = len(episodes.app_labels)
    values, noise = episodes.score, np.zeros(len(episodes.score))
    found = []
    for group in (episodes.configuration, episodes.task, episodes.app, np.zeros(apps, int)):
        sizes, values, spread = group_moments(values, group)
        inherited, repeated = group_means(noise, group), sizes > 1
        own = total((spread - inherited)[repeated]) / max(int(repeated.sum()), 1)
        found.append(max(own, 0.0) if repeated.any() else math.nan)
        noise = np.where(repeated, spread / sizes, own + inherited)
    return VarianceByLevel(
        rollout=found[0], configuration=found[1], scenario=found[2], app=found[3] * (1 - 1 / apps)
    )
