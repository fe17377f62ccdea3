"""The default intervals, for a success rate and for the difference between two agents.

`likelihood.py` has the method. Solving many intervals at once takes little longer than solving one.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sim.stats import likelihood
from sim.stats.episodes import Episodes, distinct_scenarios
from sim.stats.groups import Codes, Floats, combine, group_moments, runs, total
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


class _Tasks(NamedTuple):
    """All that an interval needs: each task's mean score, its app, and how many it stands for."""

    means: Floats
    app: Codes
    copies: Codes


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
    return _solved(list(map(_tasks, parts)), map(shared_level_notes, parts), confidence)


def task_weighted_intervals(parts: Sequence[Episodes]) -> list[Interval]:
    """`rate_interval` for the `pooled()` of each agent, without making that copy.

    Args:
        parts: Each agent's trajectories.
    """
    samples = [tasks._replace(app=np.zeros_like(tasks.app)) for tasks in map(_tasks, parts)]
    notes = (shared_level_notes(replace(part, app=np.zeros_like(part.app))) for part in parts)
    return _solved(samples, notes, 0.95)


def app_intervals(parts: Sequence[Episodes]) -> list[Interval]:
    """`rate_interval` for the `by_app()` of each agent in turn, without those copies or any notes.

    Args:
        parts: Each agent's trajectories.
    """
    if not parts:
        return []
    (means, app, copies), agent = _stacked(list(map(_tasks, parts)))
    sample = combine(agent, app)
    sizes, estimates, variances = group_moments(means, sample, copies)
    lows, highs = likelihood.rate_bounds(likelihood.tally(means, app, sample, copies))
    ends = np.minimum(lows, estimates), np.maximum(highs, estimates)
    numbers = np.column_stack([estimates, np.sqrt(variances / sizes), *ends])
    return [
        _rate(estimate=estimate, se=se, low=low, high=high, confidence=0.95)
        for estimate, se, low, high in numbers.tolist()
    ]


def _tasks(episodes: Episodes) -> _Tasks:
    distinct, copies = distinct_scenarios(episodes)
    return _Tasks(distinct.scenario_means, distinct.app, copies)


def _solved(
    samples: Sequence[_Tasks], notes: Iterable[tuple[str, ...]], confidence: float
) -> list[Interval]:
    if not samples:
        return []
    (means, app, copies), sample = _stacked(samples)
    tallied = likelihood.tally(means, app, sample, copies)
    lows, highs = likelihood.rate_bounds(tallied, upper_tail(confidence))
    return [
        _rate(
            **_numbers(tasks, low, high), confidence=confidence, notes=_one_task_notes(tasks) + own
        )
        for tasks, own, low, high in zip(samples, notes, lows, highs, strict=True)
    ]


def _rate(**fields: Any) -> Interval:
    return Interval(**fields, method=METHOD, estimand=f"the {_RATE}", weighting=_WEIGHTING)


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
        matched.append(_Tasks(gaps, runs(first.app[ours]), np.ones_like(ours)))
    (gaps, app, _), sample = _stacked(matched)
    samples = likelihood.tally_differences(gaps, app, sample)
    lows, highs = likelihood.difference_bounds(samples, upper_tail(confidence))
    p_values = likelihood.difference_p_values(samples)
    return [
        Difference(
            **_numbers(tasks, low, high),
            confidence=confidence,
            method=f"paired {METHOD}",
            estimand=f"the difference in {_RATE}",
            weighting=_WEIGHTING,
            notes=_one_task_notes(tasks) + shared_level_notes(first),
            p_value=float(p_value),
            matched=len(tasks.app),
            only_first=len(first.app) - len(tasks.app),
            only_second=len(second.app) - len(tasks.app),
        )
        for (first, second), tasks, low, high, p_value in zip(
            pairs, matched, lows, highs, p_values, strict=True
        )
    ]


def _stacked(samples: Sequence[_Tasks]) -> tuple[_Tasks, Codes]:
    """All the samples' tasks, and the sample of each."""
    means, apps, copies = zip(*samples, strict=True)
    sample = np.repeat(np.arange(len(samples)), [len(app) for app in apps])
    return _Tasks(np.concatenate(means), np.concatenate(apps), np.concatenate(copies)), sample


def _numbers(tasks: _Tasks, low: float, high: float) -> dict[str, float]:
    sizes, means, variances = group_moments(*tasks)
    estimate = total(means) / len(means)
    if sizes.sum() == 1:
        return {"estimate": estimate, "se": math.nan, "low": math.nan, "high": math.nan}
    if sizes.min() == 1:
        # An app of one task shows no variance of its own, so it takes that of all the tasks.
        variances[sizes == 1] = tasks.means.repeat(tasks.copies).var(ddof=1)
    return {
        "estimate": estimate,
        "se": math.sqrt(total(variances / (sizes * len(sizes) ** 2))),
        "low": min(float(low), estimate),
        "high": max(float(high), estimate),
    }


def _one_task_notes(tasks: _Tasks) -> tuple[str, ...]:
    if tasks.copies.sum() > 1:
        return ()
    return (
        "No interval: there is only one task, and its trials can't show how tasks differ. "
        "Run at least two.",
    )
