"""Intervals for a judge's errors, and for a rate corrected by a sample of reference labels.

Tasks are the independent units throughout.

The corrected rate is prediction-powered. With the judge's verdicts f on every row and reference
labels y on a random part L, and with rows weighted as in the default interval,

    θ = λ · mean(f) + mean over L of (y − λ f).

It is consistent for any λ, so λ is the value in [0, 1] with the least variance. A task enters that
variance as the sum of its rows' influence on both terms, however many of them are labelled.
Where apps differ in size, the labelled tasks count for their effective number. Neither end is
nearer than the default interval would put it if the unlabelled verdicts were known to be right.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from sim.stats import agreement
from sim.stats.episodes import EQUAL_WEIGHTS, Episodes
from sim.stats.groups import Codes, Floats, group_means
from sim.stats.intervals import FRESH_TASKS, Interval, wilson_bounds
from sim.stats.rates import rate_interval

FEW_TASKS = 30
_TAIL = 0.975
_JUDGE, _REFERENCE = (0, 0, 1, 1), (0, 1, 0, 1)
# Each statistic, and the cells of the confusion table that its denominator counts.
_STATISTICS: dict[str, tuple[Any, tuple[int, ...]]] = {
    "agreement": (agreement.agreement_rate, (1, 1, 1, 1)),
    "kappa": (agreement.cohen_kappa, (1, 1, 1, 1)),
    "false_pass": (agreement.false_pass_rate, (1, 0, 1, 0)),
    "false_fail": (agreement.false_fail_rate, (0, 1, 0, 1)),
    "gap": (agreement.success_gap, (1, 1, 1, 1)),
}


def judge_errors(judge: Floats, reference: Floats, task: Codes) -> dict[str, tuple[float, ...]]:
    """Each statistic over all rows, and its 95% interval from leaving out one task at a time.

    Args:
        judge: The judge's verdict on each row, 0 or 1.
        reference: The reference label of each, 0 or 1.
        task: Each row's task, as a code.
    """
    cell = (2 * judge + reference).astype(np.int64)
    tables = np.bincount(4 * task + cell, minlength=4 * (task.max(initial=0) + 1)).reshape(-1, 4)
    whole = tables.sum(axis=0)
    found: dict[str, tuple[float, ...]] = {}
    for name, (statistic, counted) in _STATISTICS.items():
        value = float(statistic(_JUDGE, _REFERENCE, weights=whole))
        own = tables[tables @ counted > 0]
        tasks, rows = len(own), float(whole @ counted)
        without = statistic(_JUDGE, _REFERENCE, weights=whole - own)
        if np.count_nonzero(~np.isnan(without)) < 2:
            found[name] = (value, math.nan, math.nan)
            continue
        variance = (tasks - 1) * float(np.nanvar(without))
        t = float(stdtrit(tasks - 1, _TAIL))
        if name == "gap":
            # Two more disagreements, one each way, keep the interval honest when few were seen.
            reach = t * math.sqrt(variance + 2 / rows**2)
            reach = reach if whole[1] + whole[2] else wilson_bounds(0, tasks, t)[1]
            found[name] = (value, max(value - reach, -1), min(value + reach, 1))
        elif name == "kappa":
            # 1 − kappa is the rate of disagreement over that of chance, so it takes that scale.
            passes, truths = whole @ _JUDGE / rows, whole @ _REFERENCE / rows
            chance = passes * (1 - truths) + truths * (1 - passes)
            ends = _wilson((whole[1] + whole[2]) / rows, variance * chance**2, t, rows, tasks)
            found[name] = (value, max(1 - ends[1] / chance, -1), 1 - ends[0] / chance)
        else:
            found[name] = (value, *_wilson(value, variance, t, rows, tasks))
    return found


def _wilson(
    rate: float, variance: float, t: float, rows: float, tasks: float
) -> tuple[float, float]:
    measurable = variance > 1e-20 and 0 < rate < 1
    return wilson_bounds(rate, min(rate * (1 - rate) / variance, rows) if measurable else tasks, t)


def _unevenness(weights: Floats) -> float:
    """Kish's design effect: by how much unequal weights multiply the variance of a mean."""
    return float((weights**2).mean() / weights.mean() ** 2)


def corrected_rate(judged: Episodes, reference: Floats) -> Interval:
    """The rate that the reference would give, from the judge's verdicts and a few labels.

    Args:
        judged: The judge's verdicts, from `nest`.
        reference: A label for each of them, or NaN. At least one is a label.
    """
    task, app = judged.task[judged.configuration], judged.app
    tasks_in_app = np.bincount(app)[app]
    weight = 1 / (
        np.bincount(judged.configuration)[judged.configuration]
        * (np.bincount(judged.task) * tasks_in_app * len(judged.app_labels))[task]
    )
    labelled = ~np.isnan(reference)
    sampled = np.where(labelled, weight, 0) / weight[labelled].sum()
    f, y = judged.score, np.nan_to_num(reference)

    def influence(values: Floats, weights: Floats) -> Floats:
        """Of each task on a weighted mean, scaled so that the squares sum to its variance."""
        sums = np.bincount(task, weights * (values - weights @ values)).astype(float)
        scale = np.sqrt(tasks_in_app / np.maximum(tasks_in_app - 1, 1))
        return np.asarray((sums - group_means(sums, app)[app]) * scale)

    labels, shift = influence(y, sampled), influence(f, weight) - influence(f, sampled)
    spread = float(shift @ shift)
    trust = float(np.clip(-(labels @ shift) / spread, 0, 1)) if spread > 1e-20 else 0.0
    rate = float(np.clip(sampled @ y + trust * (weight - sampled) @ f, 0, 1))
    reached = np.bincount(task, labelled) > 0
    expected, drawn = _unevenness(1 / tasks_in_app), _unevenness(1 / tasks_in_app[reached])
    seen = int(np.count_nonzero(reached)) / max(expected, drawn)
    worth = f"{np.count_nonzero(reached):,} tasks have labels"
    if seen < 0.9 * np.count_nonzero(reached):
        worth += f", worth {seen:.1f} because apps of unequal size weigh equally"
    notes: tuple[str, ...] = ()
    if seen < 3:
        notes += (f"No interval for the corrected rate: {worth}, and it takes three.",)
    se = low = high = math.nan
    if not notes:
        variance = float(((labels + trust * shift) ** 2).sum())
        # Few labels understate it twice: λ and the mean are fitted to them, and a good judge's
        # errors may all be missed. So allow two degrees of freedom, and one more error.
        understated = 2 * variance / (seen - 2) + (trust * float(sampled @ sampled)) ** 2
        variance += understated * (1 - labelled.mean())
        variance *= max(expected / drawn, 1)  # the labels may have missed a small app's heavy tasks
        se = math.sqrt(variance)
        low, high = _wilson(rate, variance, float(stdtrit(seen - 2, _TAIL)), len(f), seen)
        # A variance misses a tiny app whose tasks agree, and a rare kind of task.
        known = rate_interval(replace(judged, score=np.where(labelled, y, f)))
        low = max(min(low, rate - (known.estimate - known.low)), 0)
        high = min(max(high, rate + (known.high - known.estimate)), 1)
        if seen < FEW_TASKS:
            notes += (f"The corrected interval is rough: only {worth}.",)
    if len(bare := judged.app_labels[np.bincount(app, reached) == 0]):
        notes += (
            f"{len(bare):,} of {len(judged.app_labels):,} apps, such as {bare.tolist()[0]!r}, have "
            "no labels. The corrected rate takes the judge to err there as it does elsewhere.",
        )
    return Interval(
        estimate=rate,
        se=se,
        low=low,
        high=high,
        confidence=2 * _TAIL - 1,
        method="prediction-powered",
        estimand=FRESH_TASKS,
        weighting=EQUAL_WEIGHTS,
        notes=notes,
    )
