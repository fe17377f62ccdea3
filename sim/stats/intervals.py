"""Intervals from a variance formula. Frozen studies use them; `rates.py` has the default ones.

With S_a task means of variance s_a² in each of A apps, and θ the mean of the app means:

    v_a = s_a² / (S_a A²),    V = Σ v_a,    df = V² / Σ (v_a² / (S_a − 1))

The cluster-t interval is Wilson's, with the t quantile and n = min(θ(1 − θ) / V, trajectories).
When V = 0, every task counts as one trial: n = A² / Σ (1 / S_a) and df = Σ (S_a − 1).
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from sim.core.errors import InputError
from sim.stats.episodes import EQUAL_WEIGHTS, Episodes
from sim.stats.groups import Codes, Floats, combine, distinct_counts, group_moments, runs, total

FRESH_TASKS = "the success rate on fresh scenarios from the same apps"
FEW_LEVELS = 5


@dataclass(frozen=True, kw_only=True)
class Interval:
    """Where the data allow no interval, `se`, `low` and `high` are NaN and `notes` says why."""

    estimate: float
    se: float
    low: float
    high: float
    confidence: float
    method: str
    estimand: str
    weighting: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Difference(Interval):
    """First minus second, on the `matched` tasks that both ran."""

    p_value: float
    matched: int
    only_first: int
    only_second: int


class AppMean(NamedTuple):
    """θ, V and df, and the number of equally weighted tasks that the design is worth."""

    mean: float
    variance: float
    df: float
    tasks: float


def mean_over_apps(values: Floats, app: Codes) -> AppMean:
    """Average one value for each task. The variance is NaN if an app has only one.

    Args:
        values: One for each task.
        app: Each task's app, as codes from 0 without gaps.
    """
    sizes, means, variances = group_moments(values, app)
    apps = len(sizes)
    parts = variances / (sizes * apps**2)
    variance = total(parts)
    df = variance**2 / total(parts**2 / (sizes - 1)) if variance > 0 else len(values) - apps
    return AppMean(total(means) / apps, variance, df, apps**2 / total(1 / sizes))


def upper_tail(confidence: float) -> float:
    """The probability below an interval's upper end.

    Args:
        confidence: The interval's nominal coverage.
    """
    if not 0 < confidence < 1:
        raise InputError(f"confidence = {confidence!r}: give a fraction, such as 0.95.")
    return (1 + confidence) / 2


def wilson_bounds(rate: float, n: float, quantile: float) -> tuple[float, float]:
    """The ends of Wilson's score interval.

    Args:
        rate: The observed rate.
        n: How many independent trials it is worth.
        quantile: The normal or t quantile of the upper end.
    """
    pull = quantile**2 / n
    reach = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    # In this form the ends are exactly 0 and 1 when the rate is.
    return rate**2 / (rate + pull / 2 + reach), 1 - (1 - rate) ** 2 / (1 - rate + pull / 2 + reach)


def wald(successes: float, n: float, *, confidence: float = 0.95) -> Interval:
    """The rate ± z standard errors, cut off at 0 and 1. It is here for comparison.

    Args:
        successes: How many trials succeeded.
        n: How many there were.
        confidence: The interval's nominal coverage.
    """
    return _binomial("Wald", successes, n, confidence)


def wilson(successes: float, n: float, *, confidence: float = 0.95) -> Interval:
    """The score interval: the one to use for the trials of a single configuration.

    Args:
        successes: How many trials succeeded.
        n: How many there were.
        confidence: The interval's nominal coverage.
    """
    return _binomial("Wilson", successes, n, confidence)


def _binomial(method: str, successes: float, n: float, confidence: float) -> Interval:
    if not (0 <= successes <= n and 0 < n < math.inf):
        raise InputError(f"{successes} successes in {n} trials: give n > 0, and 0 to n successes.")
    rate, z = float(successes / n), float(ndtri(upper_tail(confidence)))
    se = math.sqrt(rate * (1 - rate) / n)
    low, high = wilson_bounds(rate, n, z) if method == "Wilson" else (rate - z * se, rate + z * se)
    return Interval(
        estimate=rate,
        se=se,
        low=max(low, 0.0),
        high=min(high, 1.0),
        confidence=confidence,
        method=method,
        estimand="the success rate of independent trials that are all alike",
        weighting="trials equally",
        notes=collapse_notes(low, high),
    )


def cluster_t(episodes: Episodes, *, confidence: float = 0.95) -> Interval:
    """Wilson's interval from the variance between tasks. It is too narrow on small designs.

    Args:
        episodes: One agent's trajectories, from `nest`.
        confidence: The interval's nominal coverage.
    """
    tail = upper_tail(confidence)
    rate, variance, df, n = mean_over_apps(episodes.task_means, episodes.app)
    low = high = math.nan
    if variance > 0:
        n = min(rate * (1 - rate) / variance, len(episodes.score))
    if not math.isnan(variance):
        low, high = wilson_bounds(rate, n, float(stdtrit(df, tail)))
    return Interval(
        estimate=rate,
        se=math.sqrt(variance),
        low=low,
        high=high,
        confidence=confidence,
        method="cluster-t",
        estimand=FRESH_TASKS,
        weighting=EQUAL_WEIGHTS,
        notes=lone_task_notes(episodes.app, episodes.app_labels) + shared_level_notes(episodes),
    )


def paired_difference(first: Episodes, second: Episodes, *, confidence: float = 0.95) -> Difference:
    """The t interval on differences of task means. It is too narrow on small designs.

    Args:
        first: One agent's trajectories, from `nest`.
        second: The other agent's. Tasks are matched by their labels and their apps'.
        confidence: The interval's nominal coverage.
    """
    tail = upper_tail(confidence)
    ours, theirs = shared_tasks(first, second)
    app = runs(first.app[ours])
    gaps = first.task_means[ours] - second.task_means[theirs]
    gap, variance, df, n = mean_over_apps(gaps, app)
    quantile, se = float(stdtrit(df, tail)), math.sqrt(variance)
    notes = lone_task_notes(app, first.app_labels[np.unique(first.app[ours])])
    if variance == 0:
        unseen = wilson_bounds(0, n, quantile)[1]
        low, high = gap - unseen * (1 + gap), gap + unseen * (1 - gap)
        t = math.sqrt(n * abs(gap))  # the quantile at which that interval would touch 0
        notes += (
            "The difference is the same in all of an app's tasks, so the interval allows for "
            "a share of unseen tasks in which it could be anything.",
        )
    else:
        low, high = np.clip([gap - quantile * se, gap + quantile * se], -1, 1).tolist()
        t = abs(gap) / se
    return Difference(
        estimate=gap,
        se=se,
        low=low,
        high=high,
        confidence=confidence,
        method="paired cluster-t",
        estimand="the difference in success rate on fresh scenarios from the same apps",
        weighting=EQUAL_WEIGHTS,
        notes=notes + shared_level_notes(first),
        p_value=float(2 * stdtr(df, -t)),
        matched=len(ours),
        only_first=len(first.app) - len(ours),
        only_second=len(second.app) - len(ours),
    )


def shared_tasks(first: Episodes, second: Episodes) -> tuple[Codes, Codes]:
    """The positions, in each agent, of the tasks that both ran.

    Args:
        first: One agent's trajectories, from `nest`.
        second: The other agent's. Tasks are matched by their labels and their apps'.
    """

    def codes(ours: Any, theirs: Any) -> Codes:
        return pd.factorize(np.concatenate([ours, theirs], dtype=object))[0]

    keys = combine(
        codes(first.app_labels[first.app], second.app_labels[second.app]),
        codes(first.task_labels, second.task_labels),
    )
    position = np.full(len(keys), -1)
    position[keys[len(first.app) :]] = np.arange(len(second.app))
    theirs = position[keys[: len(first.app)]]
    ours = np.flatnonzero(theirs >= 0)
    if not len(ours):
        raise InputError("The two agents share no task. Check that their labels match.")
    return ours, theirs[ours]


def collapse_notes(low: float, high: float) -> tuple[str, ...]:
    """Warn of an interval that has no width.

    Args:
        low: The interval's lower end.
        high: Its upper end.
    """
    note = "This method has collapsed to zero width, which overstates the certainty."
    return (note,) if high - low < 1e-12 else ()


def lone_task_notes(app: Codes, labels: Any) -> tuple[str, ...]:
    """Say why an app of one task leaves a method without an interval.

    Args:
        app: Each task's app, as a code.
        labels: Each app's label.
    """
    lone = labels[np.bincount(app) == 1].tolist()
    if not lone:
        return ()
    if len(labels) == 1:
        return (
            "No interval: there is only one task, and its repeats can't show how tasks "
            "differ. Run at least two.",
        )
    more = f" and {len(lone) - 3:,} more" if len(lone) > 3 else ""
    return (
        f"No interval: there is only one task in app {', '.join(map(repr, lone[:3]))}{more}, "
        "which can't show how an app's tasks differ. Merge small apps, or leave out the apps.",
    )


def shared_level_notes(episodes: Episodes) -> tuple[str, ...]:
    """Warn of an axis on which all of an app's tasks ran the same few levels.

    Args:
        episodes: One agent's trajectories, from `nest`.
    """
    if not episodes.levels:
        return ()
    app, tasks = episodes.app[episodes.task], np.bincount(episodes.app)
    notes = []
    for axis, level in episodes.levels.items():
        seen = distinct_counts(app, level)
        few = (seen > 1) & (seen <= FEW_LEVELS) & (tasks > 1)
        if not few.any():
            continue
        cells = np.bincount(episodes.app, distinct_counts(episodes.task, level))
        if (few & (cells == seen * tasks)).any():
            notes.append(
                f"All of an app's tasks ran the same few levels of {axis!r}. The interval "
                "holds for those levels only, and is too narrow if they stand for others."
            )
    return tuple(notes)
