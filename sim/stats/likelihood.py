"""Empirical likelihood for a mean of task scores, allowing for tasks that the sample missed.

App a has weight W_a and S_a tasks, with scores x from 0 to 1. A candidate population gives each of
those tasks a probability p, and whatever is left over to unseen tasks that score 0 or 1. Its rate
is Σ_a W_a Σ p x. A rate is in the interval if some population with that rate passes either test:

    spread:   −2 Σ_a (S_a − 1)/S_a Σ log(S_a p) ≤ t²,  with Student's t at Σ_a (S_a − 1)
    unseen:   Π_a (1 − q_a)^S_a ≥ 2.5%

The first gives the usual t interval on a large sample, and follows the skew of a small one. In the
second, the seen tasks keep their proportions and a fraction q_a of app a is unseen: the product is
the chance of having missed all of it. With no success at all, that is Clopper and Pearson's bound.
A paired difference d is the score (1 + d) / 2. Its unseen test is at 5%, which covers as well in
simulations and keeps ordinary comparisons nearly as narrow as the t interval.

Neither test looks at the scores. Each end is thus the highest or lowest of a fixed set of weighted
means, so raising a score can never lower it.

Every function solves a batch of samples at once, since one sample alone is mostly overhead.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from sim.stats.groups import Codes, Floats, combine, members

MISSED_BY_RATE, MISSED_BY_DIFFERENCE = 1, 2
"""The unseen test's level, in multiples of the probability beyond one end."""
_MULTIPLIERS = (1e-3, 1e13)
_BISECTIONS = 18
_TINY = 1e-13
_MANY_TASKS, _GRID = 1000, 256


@dataclass(frozen=True)
class Samples:
    """Independent samples of tasks. A stratum is an app, and a cell its tasks of one score."""

    score: Floats
    fraction: Floats
    """Of its stratum's tasks that each cell holds."""
    stratum: Codes
    """Of each cell."""
    size: Floats
    weight: Floats
    sample: Codes
    """Of each stratum."""

    def over_cells(self, values: Floats) -> Floats:
        """Each stratum's mean.

        Args:
            values: One for each cell.
        """
        return np.asarray(np.bincount(self.stratum, self.fraction * values), np.float64)

    def over_strata(self, values: Floats) -> Floats:
        """Each sample's sum.

        Args:
            values: One for each stratum.
        """
        return np.asarray(np.bincount(self.sample, values), np.float64)

    @cached_property
    def stratum_means(self) -> Floats:
        return self.over_cells(self.score)

    @cached_property
    def means(self) -> Floats:
        return self.over_strata(self.weight * self.stratum_means)

    @cached_property
    def df(self) -> Floats:
        """NaN for a sample of one task, which has no interval."""
        df = self.over_strata(self.size - 1)
        return np.where(df > 0, df, np.nan)

    def flipped(self) -> "Samples":
        return replace(self, score=1 - self.score)


def tally(score: Floats, app: Codes, sample: Codes | None = None) -> Samples:
    """Count the tasks of each app by score. A sample's apps weigh equally.

    Apps of one task show no spread, so they form one stratum, which keeps their joint weight.

    Args:
        score: Each task's mean score, from 0 to 1.
        app: Each task's app, as a code.
        sample: Each task's sample, as codes from 0 without gaps. By default there is one.
    """
    sample = np.zeros(len(score), np.int64) if sample is None else sample
    app = combine(sample, app)
    tasks = np.bincount(app)[app]
    stratum = combine(sample, np.where(tasks > 1, app + 1, 0))
    size, stratum_task = np.bincount(stratum).astype(float), members(stratum)
    score, part, stratum = _on_grid(score, stratum, size[stratum] > _MANY_TASKS)
    cell = combine(stratum, np.unique(score, return_inverse=True)[1])
    cell_task = members(cell)
    apps_held, owner = size / tasks[stratum_task], sample[stratum_task]
    return Samples(
        score=score[cell_task],
        fraction=np.bincount(cell, part) / size[stratum[cell_task]],
        stratum=stratum[cell_task],
        size=size,
        weight=apps_held / np.bincount(owner, apps_held)[owner],
        sample=owner,
    )


def tally_differences(gap: Floats, app: Codes, sample: Codes | None = None) -> Samples:
    """As `tally`, for paired differences.

    Args:
        gap: Each task's difference between two agents, from −1 to 1.
        app: Each task's app, as a code.
        sample: Each task's sample, as codes from 0 without gaps. By default there is one.
    """
    return tally((1 + gap) / 2, app, sample)


def rate_bounds(samples: Samples, tail: float = 0.975) -> tuple[Floats, Floats]:
    """Each sample's lower and upper end.

    Args:
        samples: From `tally`.
        tail: The probability below the upper end.
    """
    return _bounds(samples, tail, missed=MISSED_BY_RATE * (1 - tail))


def difference_bounds(samples: Samples, tail: float = 0.975) -> tuple[Floats, Floats]:
    """Each sample's lower and upper end, from −1 to 1.

    Args:
        samples: From `tally_differences`.
        tail: The probability below the upper end.
    """
    low, high = _bounds(samples, tail, missed=MISSED_BY_DIFFERENCE * (1 - tail))
    return 2 * low - 1, 2 * high - 1


def difference_p_values(samples: Samples, zero: Floats | float = 0.5) -> Floats:
    """For each sample, one minus the confidence at which `difference_bounds` would reach zero.

    Args:
        samples: From `tally_differences`.
        zero: The score that stands for no difference, in each sample.
    """
    negative = samples.means < zero
    flipped = negative[samples.sample][samples.stratum]
    samples = replace(samples, score=np.where(flipped, 1 - samples.score, samples.score))
    target = np.tile(np.where(negative, 1 - zero, zero), 2)
    spread, unseen = _least_statistic(_joined(_tests(samples)), target).reshape(2, -1)
    tails = stdtr(samples.df, -np.sqrt(spread)), np.exp(-unseen / 2) / MISSED_BY_DIFFERENCE
    return np.asarray(2 * np.maximum(*tails))


def _on_grid(
    score: Floats, stratum: Codes, crowded: NDArray[np.bool_]
) -> tuple[Floats, Floats, Codes]:
    """Split each task of a crowded stratum between the grid's two nearest scores, for speed.

    That keeps every mean, and adds under 4 millionths to a variance. It returns each part's score,
    its fraction of a task, and its stratum.
    """
    below = np.where(crowded, np.floor(score * _GRID) / _GRID, score)
    upper_part = (score - below) * _GRID
    split = upper_part > 0
    return (
        np.concatenate([below, below[split] + 1 / _GRID]),
        np.concatenate([1 - upper_part, upper_part[split]]),
        np.concatenate([stratum, stratum[split]]),
    )


def _tests(samples: Samples) -> tuple[Samples, Samples]:
    """The two tests are one calculation: the unseen test sees only each stratum's mean."""
    strata = np.arange(len(samples.size))
    spread = replace(samples, size=np.maximum(samples.size - 1, 1))
    unseen = replace(
        samples, score=samples.stratum_means, fraction=np.ones(len(strata)), stratum=strata
    )
    return spread, unseen


def _bounds(samples: Samples, tail: float, missed: float) -> tuple[Floats, Floats]:
    """An upper end is the lower end of the flipped scores. All four searches run as one batch."""
    spread_limit = stdtrit(samples.df, tail) ** 2
    unseen_limit = np.full(len(spread_limit), -2 * np.log(missed))
    batch = _joined([*_tests(samples), *_tests(samples.flipped())])
    least = _least_mean(batch, np.concatenate([spread_limit, unseen_limit] * 2))
    low, flipped_low = np.maximum(least.reshape(2, 2, -1).min(axis=1), 0)
    return np.minimum(low, samples.means), np.maximum(1 - flipped_low, samples.means)


def _joined(batches: Sequence[Samples]) -> Samples:
    """One batch from several that have the same strata."""
    strata, count = len(batches[0].size), len(batches[0].means)
    return Samples(
        score=np.concatenate([batch.score for batch in batches]),
        fraction=np.concatenate([batch.fraction for batch in batches]),
        stratum=np.concatenate([batch.stratum + at * strata for at, batch in enumerate(batches)]),
        size=np.concatenate([batch.size for batch in batches]),
        weight=np.concatenate([batch.weight for batch in batches]),
        sample=np.concatenate([batch.sample + at * count for at, batch in enumerate(batches)]),
    )


def _least_mean(samples: Samples, limit: Floats) -> Floats:
    """Among populations whose statistic is at most `limit`."""
    multiplier, mean, statistic = _search(samples, lambda _, statistic: statistic > limit)
    return mean - (limit - statistic) / (2 * multiplier)


def _least_statistic(samples: Samples, target: Floats) -> Floats:
    """Among populations whose mean is at most `target`."""
    multiplier, mean, statistic = _search(samples, lambda mean, _: mean < target)
    return np.maximum(statistic + 2 * multiplier * (mean - target), 0)


def _search(
    samples: Samples, too_far: Callable[[Floats, Floats], NDArray[np.bool_]]
) -> tuple[Floats, Floats, Floats]:
    """Bisect for the Lagrange multiplier; return it, with the mean and the statistic there.

    The statistic's slope in the mean is −2 × multiplier. Callers take the last step along that
    tangent, which squares the error that is left.
    """
    low, high = (np.full(len(samples.means), end) for end in _MULTIPLIERS)
    for _ in range(_BISECTIONS):
        multiplier = np.sqrt(low * high)
        mean, statistic = _tilt(samples, multiplier)
        beyond = too_far(mean, statistic)
        low, high = np.where(beyond, low, multiplier), np.where(beyond, multiplier, high)
    return multiplier, mean, statistic


def _tilt(samples: Samples, multiplier: Floats) -> tuple[Floats, Floats]:
    """The mean and statistic of the population that minimises statistic + 2 × multiplier × mean.

    It multiplies a task's probability by 1 / (offset + slope × score). Each stratum's offset makes
    its probabilities sum to 1. If they fall short even at offset 0, unseen tasks take the rest.
    """
    slope = multiplier[samples.sample] * samples.weight / samples.size
    tilted = slope[samples.stratum] * samples.score
    offset = np.maximum(1 - slope * samples.stratum_means, _TINY)
    while True:  # Newton's method on 1 / total, which is concave, so the offsets only rise
        factor = 1 / (offset[samples.stratum] + tilted)
        total = samples.over_cells(factor)
        # A settled stratum is left alone, so that no result depends on the rest of its batch.
        unsettled = total > 1 + 1e-11
        if not unsettled.any():
            break
        offset += unsettled * (total - 1) * total / samples.over_cells(factor**2)
    mean = samples.over_strata(samples.weight * samples.over_cells(factor * samples.score))
    return mean, samples.over_strata(-2 * samples.size * samples.over_cells(np.log(factor)))
