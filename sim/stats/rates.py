"""The default intervals, for a success rate and for the difference between two agents.

`likelihood.py` has the method. Solving many intervals at once takes little longer than solving one.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sim.stats import likelihood
from sim.stats.episodes import Episodes
from sim.stats.groups import Codes, Floats, group_moments, runs, total
from sim.stats.intervals import (
    Difference,
    Interval,
    shared_level_notes,
    shared_scenarios,
    upper_tail,
)

METHOD = "likelihood"
_RATE = "success rate on fresh tasks from the same apps"
_WEIGHTING = "apps equally, an app's tasks equally, and a task's configurations equally"


class _Sample(NamedTuple):
    """All that an interval needs of the trajectories: each task's mean score and its app."""

    means: Floats
    app: Codes
    notes: tuple[str, ...] = ()


def rate_interval(episodes: Episodes, *, confidence: float = 0.95) -> Interval:
    """The success rate on fresh tasks from the same apps, which weigh equally.

    It allows for kinds of task that the sample missed, so it also covers with few tasks or a tiny
    app. One more success never lowers either end.

    Args:
        episodes: One agent's trajectories, from `nest`. `episodes.pooled()` weighs tasks equally.
        confidence: The interval's nominal coverage.
    """
    return rate_intervals([episodes], confidence=confidence)[0]


def difference_interval(
    first: Episodes, second: Episodes, *, confidence: float = 0.95
) -> Difference:
    """The first agent's rate minus the second's, paired on the tasks that both ran.

    Args:
        first: One agent's trajectories, from `nest`.
        second: The other's. Tasks are matched by their labels and their apps'.
        confidence: The interval's nominal coverage.
    """
    return difference_intervals([(first, second)], confidence=confidence)[0]


def rate_intervals(parts: Sequence[Episodes], *, confidence: float = 0.95) -> list[Interval]:
    """`rate_interval` for each of several agents or apps.

    Args:
        parts: Each one's trajectories.
        confidence: Each interval's nominal coverage.
    """
    samples = [_Sample(part.scenario_means, part.app, shared_level_notes(part)) for part in parts]
    return _solved(samples, confidence)


def task_weighted_intervals(parts: Sequence[Episodes]) -> list[Interval]:
    """`rate_interval` for the `pooled()` of each agent, without making that copy.

    Args:
        parts: Each agent's trajectories.
    """
    samples = []
    for part in parts:
        one_app = np.zeros_like(part.app)
        notes = shared_level_notes(replace(part, app=one_app))
        samples.append(_Sample(part.scenario_means, one_app, notes))
    return _solved(samples, 0.95)


def app_intervals(parts: Sequence[Episodes]) -> list[Interval]:
    """`rate_interval` for the `by_app()` of each agent in turn, without those copies or any notes.

    Args:
        parts: Each agent's trajectories.
    """
    samples = [
        _Sample(means, np.zeros(len(means), np.int64))
        for part in parts
        for means in np.split(part.scenario_means, np.bincount(part.app).cumsum()[:-1])
    ]
    return _solved(samples, 0.95)


def _solved(samples: Sequence[_Sample], confidence: float) -> list[Interval]:
    if not samples:
        return []
    tallied = likelihood.tally(*_stacked([(sample.means, sample.app) for sample in samples]))
    lows, highs = likelihood.rate_bounds(tallied, upper_tail(confidence))
    return [
        Interval(
            **_numbers(means, app, low, high),
            confidence=confidence,
            method=METHOD,
            estimand=f"the {_RATE}",
            weighting=_WEIGHTING,
            notes=_one_task_notes(app) + notes,
        )
        for (means, app, notes), low, high in zip(samples, lows, highs, strict=True)
    ]


def difference_intervals(
    pairs: Sequence[tuple[Episodes, Episodes]], *, confidence: float = 0.95
) -> list[Difference]:
    """`difference_interval` for each of several pairs.

    Args:
        pairs: At least one pair of agents' trajectories.
        confidence: Each interval's nominal coverage.
    """
    matched = []
    for first, second in pairs:
        ours, theirs = shared_scenarios(first, second)
        gaps = first.scenario_means[ours] - second.scenario_means[theirs]
        matched.append((gaps, runs(first.app[ours])))
    samples = likelihood.tally_differences(*_stacked(matched))
    lows, highs = likelihood.difference_bounds(samples, upper_tail(confidence))
    p_values = likelihood.difference_p_values(samples)
    return [
        Difference(
            **_numbers(gaps, app, low, high),
            confidence=confidence,
            method=f"paired {METHOD}",
            estimand=f"the difference in {_RATE}",
            weighting=_WEIGHTING,
            notes=_one_task_notes(app) + shared_level_notes(first),
            p_value=float(p_value),
            matched=len(app),
            only_first=len(first.app) - len(app),
            only_second=len(second.app) - len(app),
        )
        for (first, second), (gaps, app), low, high, p_value in zip(
            pairs, matched, lows, highs, p_values, strict=True
        )
    ]


def _stacked(samples: Sequence[tuple[Floats, Codes]]) -> tuple[Floats, Codes, Codes]:
    values, apps = zip(*samples, strict=True)
    sample = np.repeat(np.arange(len(samples)), [len(app) for app in apps])
    return np.concatenate(values), np.concatenate(apps), sample


def _numbers(values: Floats, app: Codes, low: float, high: float) -> dict[str, float]:
    sizes, means, variances = group_moments(values, app)
    estimate = total(means) / len(means)
    if len(values) == 1:
        return {"estimate": estimate, "se": math.nan, "low": math.nan, "high": math.nan}
    if sizes.min() == 1:
        # An app of one task shows no variance of its own, so it takes that of all the tasks.
        variances[sizes == 1] = values.var(ddof=1)
    return {
        "estimate": estimate,
        "se": math.sqrt(total(variances / (sizes * len(sizes) ** 2))),
        "low": min(float(low), estimate),
        "high": max(float(high), estimate),
    }


def _one_task_notes(app: Codes) -> tuple[str, ...]:
    if len(app) > 1:
        return ()
    return (
        "No interval: there is only one task, and its trials can't show how tasks differ. "
        "Run at least two.",
    )
