"""What repeated trials tell: pass@k, pass^k, and the variance at each level."""

import math
from dataclasses import dataclass

import numpy as np

from sim.core.errors import InputError, check_range
from sim.stats.episodes import EQUAL_WEIGHTS, Episodes, configuration_totals, distinct_scenarios
from sim.stats.groups import (
    group_means,
    group_moments,
    members,
    runs,
    total,
)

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
    distinct, copies = distinct_scenarios(episodes)
    wins, n = configuration_totals(distinct)
    scenario, none, every = distinct.scenario, np.ones(len(n)), np.ones(len(n))
    rates = PassRates(pass_at_k={}, pass_hat_k={}, too_few={})
    for k in range(1, min(max_k, int(n.max())) + 1):
        if k == 1 or n.min() < k:
            kept = n >= k
            n, wins, scenario = n[kept], wins[kept], scenario[kept]
            none, every = none[kept], every[kept]
            scenario_code = runs(scenario)
            left = scenario[members(scenario_code)]
            app_code, copies_left = runs(distinct.app[left]), copies[left]
            too_few = len(episodes.scenario) - int(copies[scenario].sum())
        none *= np.maximum(n - wins - k + 1, 0) / (n - k + 1)
        every *= np.maximum(wins - k + 1, 0) / (n - k + 1)
        for found, chance in ((rates.pass_at_k, 1 - none), (rates.pass_hat_k, every)):
            app_means = group_means(group_means(chance, scenario_code), app_code, copies_left)
            found[k] = total(app_means) / len(app_means)
        rates.too_few[k] = too_few
    return rates


def variance_by_level(episodes: Episodes) -> VarianceByLevel:
    """Method of moments: the spread of a level's means, less their own sampling variance.

    A negative estimate is reported as 0. The apps are the whole population, so with 0/1 scores
    the four add up to about θ(1 − θ).

    Args:
        episodes: One agent's trajectories, from `nest`.
    """
    distinct, copies = distinct_scenarios(episodes)
    apps = len(distinct.app_labels)
    # Each level's groups, the copies of their members, and the copies of the groups themselves.
    levels = (
        (distinct.configuration, None, copies[distinct.scenario]),
        (distinct.scenario, None, copies),
        (distinct.app, copies, 1),
        (np.zeros(apps, np.int64), None, 1),
    )
    values, noise = distinct.score, None
    found = []
    for group, member_copies, group_copies in levels:
        sizes, values, spread = group_moments(values, group, member_copies)
        inherited = 0.0 if noise is None else group_means(noise, group, member_copies)
        repeated = sizes > 1
        excess = (spread - inherited).repeat(repeated * group_copies)
        own = total(excess) / max(len(excess), 1)
        found.append(max(own, 0.0) if repeated.any() else math.nan)
        noise = np.where(repeated, spread / sizes, own + inherited)
    return VarianceByLevel(
        rollout=found[0], configuration=found[1], scenario=found[2], app=found[3] * (1 - 1 / apps)
    )
