"""The default intervals, for a success rate and for the difference between two agents.

`likelihood.py` has the method. Solving many intervals at once takes little longer than solving one.
"""

import math
from collections.abc import Sequence

import numpy as np

from sim.stats import likelihood
from sim.stats.episodes import Episodes
from sim.stats.groups import Codes, Floats, group_moments, runs, total
from sim.stats.intervals import (
    Difference,
    Interval,
    mean_over_apps,
    shared_level_notes,
    shared_tasks,
    upper_tail,
)

METHOD = "likelihood"
_RATE = "success rate on fresh tasks from the same apps"
_WEIGHTING = "apps equally, an app's tasks equally, and a task's configurations equally"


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
        parts: At least one set of trajectories.
        confidence: Each interval's nominal coverage.
    """
    samples = likelihood.tally(*_stacked([(part.task_means, part.app) for part in parts]))
    lows, highs = likelihood.rate_bounds(samples, upper_tail(confidence))
    return [
        Interval(
            **_numbers(part.task_means, part.app, low, high),
            confidence=confidence,
            method=METHOD,
            estimand=f"the {_RATE}",
            weighting=_WEIGHTING,
            notes=_one_task_notes(part.app) + shared_level_notes(part),
        )
        for part, low, high in zip(parts, lows, highs, strict=True)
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
        ours, theirs = shared_tasks(first, second)
        gaps = first.task_means[ours] - second.task_means[theirs]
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
    estimate = mean_over_apps(values, app).mean
    if len(values) == 1:
        return {"estimate": estimate, "se": math.nan, "low": math.nan, "high": math.nan}
    sizes, _, variances = group_moments(values, app)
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
