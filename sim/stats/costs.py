"""Intervals for what trajectories spend, such as money or tokens, and for that per success.

A cost has no upper limit, so a sample often lacks the costliest tasks, and the t interval then lies
too low. The default interval for a rate already allows for unseen tasks that score 0 or 1. Here
those cost nothing, or twice as much as the costliest task seen.

Cost per success is a mean cost x over a success rate y. Its ends are the R that solve

    (x − R y)² = a² + R² b² − 2 r a R b

where a and b are the distances from x and y to their own intervals' ends on that side, and r is
the correlation of x and y. This is Fieller's interval with the variances recovered from the two
intervals, so it keeps their skew, and has a lower end when nothing succeeded.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sim.stats import likelihood
from sim.stats.episodes import Episodes
from sim.stats.groups import Floats, group_means
from sim.stats.intervals import Interval, shared_tasks
from sim.stats.rates import rate_interval, rate_intervals

_CEILING = 2


class Estimate(NamedTuple):
    """A value and its 95% interval, whose ends are NaN if the data allow none."""

    value: float
    low: float
    high: float


def _ceiling(costs: Floats) -> Any:
    """Tasks are the last axis."""
    return _CEILING * np.nan_to_num(np.abs(costs)).max(axis=-1)


def mean_cost(costs: Episodes) -> Estimate:
    """The mean on fresh tasks. `costs` has each trajectory's cost as its score."""
    unit, scaled = _in_ceilings(costs)
    return _in_money(unit, rate_interval(scaled))


def _in_ceilings(costs: Episodes) -> tuple[float, Episodes]:
    unit = float(_ceiling(costs.task_means))
    return unit, replace(costs, score=costs.score / (unit or 1))


def _in_money(unit: float, found: Interval) -> Estimate:
    if not unit:
        return Estimate(0.0, math.nan, math.nan)
    return Estimate(unit * found.estimate, unit * found.low, unit * found.high)


def gap_limits(first: Floats, second: Floats) -> tuple[Any, Any]:
    """How far below and above zero `first - second` may lie on an unseen task.

    Each is the ceiling of the agent that would cost more there, or at most that of their gaps.
    """
    widest = _ceiling(first - second)
    below, above = np.minimum(_ceiling(second), widest), np.minimum(_ceiling(first), widest)
    return below + (widest == 0), above + (widest == 0)  # any unit serves for equal costs


def cost_difference(first: Episodes, second: Episodes) -> Estimate:
    """The first agent's mean cost minus the second's, paired on the tasks that both ran."""
    ours, theirs = shared_tasks(first, second)
    own, other = first.task_means[ours], second.task_means[theirs]
    if np.array_equal(own, other):
        return Estimate(0.0, math.nan, math.nan)
    below, above = gap_limits(own, other)
    samples = likelihood.tally((own - other + below) / (below + above), first.app[ours])
    low, high = likelihood.difference_bounds(samples)
    scores = (samples.means[0], (1 + low[0]) / 2, (1 + high[0]) / 2)
    return Estimate(*(float(score * (below + above) - below) for score in scores))


def mean_and_per_success(costs: Episodes, successes: Episodes) -> tuple[Estimate, Estimate]:
    """`mean_cost`, and the cost per success. Both arguments are of the same trajectories.

    With no success, the cost per success is NaN and its upper end infinite.
    """
    unit, scaled = _in_ceilings(costs)
    of_cost, rate = rate_intervals([scaled, successes])
    cost = _in_money(unit, of_cost)
    return cost, _ratio(cost, rate, _correlation(scaled, successes))


def _ratio(cost: Estimate, rate: Interval, r: float) -> Estimate:
    x, y = cost.value, rate.estimate
    value = x / y if y else math.nan
    if math.isnan(cost.low):
        return Estimate(value, math.nan, math.nan)
    low = _lowest_ratio(x, y, x - cost.low, rate.high - y, r)
    lowest_inverse = _lowest_ratio(y, x, y - rate.low, cost.high - x, r)
    return Estimate(value, low, 1 / lowest_inverse if lowest_inverse else math.inf)


def _lowest_ratio(x: float, y: float, a: float, b: float, r: float) -> float:
    """The lower root, in a form that also holds where y is 0."""
    if a >= x:
        return 0.0
    middle = x * y - r * a * b
    discriminant = middle**2 - (x**2 - a**2) * (y**2 - b**2)
    return (x**2 - a**2) / (middle + math.sqrt(max(discriminant, 0)))


def _correlation(first: Episodes, second: Episodes) -> float:
    """Of the two means, from each task's influence on them. It is 0 if either has no spread."""
    app = first.app
    ours, theirs = (
        (means - group_means(means, app)[app]) / np.bincount(app)[app]
        for means in (first.task_means, second.task_means)
    )
    spreads = math.sqrt((ours @ ours) * (theirs @ theirs))
    return float(ours @ theirs) / spreads if spreads else 0.0
