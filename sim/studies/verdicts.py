"""From replicates to summaries, and from summaries to verdicts."""

import functools
import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, stdtrit

from sim.core.errors import InputError
from sim.studies.plan import Claim, Condition, Plan

LEVEL = 0.99
SURE = 0.95
"""Over a posterior, the fraction of worlds that must agree for a verdict."""
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Columns = Mapping[str, NDArray[np.float64]]
"""Each measurement's value in each replicate; NaN where it is undefined."""


class Summary(NamedTuple):
    """A measurement's mean over replicates, with its Monte Carlo error and 99% interval."""

    mean: float
    se: float
    low: float
    high: float
    undefined: int


def fixed(value: float) -> float:
    """Six significant digits. Rounding twice keeps a last-bit difference from tipping a tie."""
    return round(float(f"{float(f'{value:.11g}'):.6g}"), 12) + 0.0


def to_columns(replicates: Sequence[Mapping[str, float]], names: Iterable[str]) -> Columns:
    names = list(names)
    table = np.array([[row.get(name, math.nan) for name in names] for row in replicates], float)
    table[~np.isfinite(table)] = math.nan
    return dict(zip(names, table.T, strict=True))


@functools.cache
def _quantile(count: int) -> float:
    return float(stdtrit(count - 1, (1 + LEVEL) / 2))


def summarise(column: NDArray[np.float64], results_format: int = 1) -> Summary:
    """The mean with its t interval. From format 2 on, two kinds of measurement get another.

    A t interval misses outcomes that are too rare to have shown up: of 20 replicates that are
    each 1 with probability 0.95, all are 1 a third of the time. So values that are all 0 or 1 get
    Clopper and Pearson's exact interval. Any other whole number that never varies is taken to be
    a count, which might be off by its own size as often as that interval allows. A fraction that
    never varies is taken to be computed and not sampled, and so exact.
    """
    summary = _t_summary(column)
    values = column[~np.isnan(column)]
    count = len(values)
    if results_format == 1 or count < 2:
        return summary
    if ((values == 0) | (values == 1)).all():
        ones = int(values.sum())
        low, high = 1 - _upper_limit(count - ones, count), _upper_limit(ones, count)
    elif summary.se == 0 and summary.mean.is_integer():
        reach = abs(summary.mean) * _upper_limit(0, count)
        low, high = summary.mean - reach, summary.mean + reach
    else:
        return summary
    # With no spread to measure, the error is the one that would give the interval's reach.
    se = summary.se or max(high - summary.mean, summary.mean - low) / _quantile(count)
    return summary._replace(se=se, low=low, high=high)


def _upper_limit(events: int, count: int) -> float:
    """Clopper and Pearson's upper limit for the probability of an event."""
    if events == count:
        return 1.0
    return float(betaincinv(events + 1, count - events, (1 + LEVEL) / 2))


def _t_summary(column: NDArray[np.float64]) -> Summary:
    values = column[~np.isnan(column)]
    count, undefined = len(values), len(column) - len(values)
    if count < 2:
        only = float(values[0]) if count else math.nan
        return Summary(only, math.nan, math.nan, math.nan, undefined)
    if (values == values[0]).all():
        mean = float(values[0])
        return Summary(mean, 0.0, mean, mean, undefined)
    # fsum is exact, so the order and the CPU don't matter.
    mean = math.fsum((values / count).tolist())
    se = math.sqrt(math.fsum(np.square(values - mean).tolist()) / (count - 1) / count)
    return Summary(mean, se, mean - _quantile(count) * se, mean + _quantile(count) * se, undefined)


def condition_verdict(condition: Condition, columns: Columns, results_format: int = 1) -> str:
    """A verdict needs the whole Monte Carlo interval, widened by any margin, on one side."""
    column, margins = columns[condition.measurement], _margins(condition, columns)
    summary = summarise(column, results_format)
    # A mean over a minority of replicates describes those, not the world.
    undefined = int(np.isnan(column + margins).sum())
    if math.isnan(summary.se) or 2 * undefined > len(column):
        return "inconclusive"
    margin = _t_summary(margins).mean
    compare = _COMPARE[condition.comparison]
    ends = (summary.low - margin, summary.high + margin)
    met = {compare(end, condition.threshold) for end in ends}
    return "inconclusive" if len(met) == 2 else "pass" if True in met else "fail"


def _margins(condition: Condition, columns: Columns) -> NDArray[np.float64]:
    if condition.margin is None:
        return np.zeros_like(columns[condition.measurement])
    margins = columns[condition.margin]
    if (margins < 0).any():
        raise InputError(
            f"The margin {condition.margin} is negative. It should be half the width of the "
            f"interval of {condition.measurement}."
        )
    return margins


def _met_and_missed(
    condition: Condition, columns: Columns
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """In each replicate. It is neither if undefined, or within its margin of the threshold."""
    values, margins = columns[condition.measurement], _margins(condition, columns)
    compare = _COMPARE[condition.comparison]
    low, high = (compare(end, condition.threshold) for end in (values - margins, values + margins))
    return low & high, ~low & ~high & ~np.isnan(values + margins)


def claim_verdict(claim: Claim, columns: Columns, results_format: int = 1) -> str:
    verdicts = {
        condition_verdict(condition, columns, results_format) for condition in claim.conditions
    }
    return next(verdict for verdict in ("fail", "inconclusive", "pass") if verdict in verdicts)


def is_broken(claim: Claim, columns: Columns, results_format: int) -> bool:
    """Whether a claim fails under a control.

    Switching a mechanism off often makes its effect exactly 0 in every replicate. That breaks the
    claim "above 0", though no number of replicates could rule out a rare exception.
    """
    if claim_verdict(claim, columns, results_format) == "fail":
        return True
    for condition in claim.conditions:
        column = columns[condition.measurement]
        _, missed = _met_and_missed(condition, columns)
        if (column == column[0]).all() and missed.all():
            return True
    return False


def verdict_over_worlds(conditions: Sequence[Condition], truths: Columns) -> tuple[str, float]:
    """The verdict on true values, and the fraction of worlds in which all conditions hold.

    A world in which a measurement is undefined counts for neither a pass nor a failure.
    """
    met, missed = zip(*(_met_and_missed(each, truths) for each in conditions), strict=True)
    holding, failing = np.all(met, axis=0), np.any(missed, axis=0)
    fraction = fixed(int(holding.sum()) / len(holding))
    if fraction >= SURE:
        return "pass", fraction
    return "fail" if fixed(int(failing.sum()) / len(failing)) >= SURE else "inconclusive", fraction


def median_and_interval(column: NDArray[np.float64]) -> tuple[float, float, float]:
    """The median and the central 95% of the values; NaN if most of them are undefined."""
    values = np.sort(column[~np.isnan(column)]).tolist()
    if 2 * len(values) <= len(column):
        return math.nan, math.nan, math.nan
    outside = max((len(values) + 1) // 40 - 1, 0)
    return fixed(values[len(values) // 2]), fixed(values[outside]), fixed(values[-1 - outside])


def fitted_but_called_held_out(plan: Plan) -> list[str]:
    """A sentence for each held-out claim that tests a measurement which tuning aims at."""
    targets = {
        _one_spelling(figure.measurement)
        for figure in plan.paper
        if not figure.held_out and not math.isnan(figure.error)
    }
    return [
        f"The claim {claim.id} is labelled held-out, but {condition.measurement} is a tuning "
        "target among the paper's figures."
        for claim in plan.claims
        for condition in claim.conditions
        if claim.role == "held-out" and _one_spelling(condition.measurement) in targets
    ]


def _one_spelling(measurement: str) -> str:
    """FAMILY.perfect, FAMILY.pass^1 and FAMILY.pass@1 are all FAMILY.success."""
    return re.sub(r"\.(perfect|pass[\^@]1)(?=$|[\[@])", ".success", measurement)


def share_holding(claim: Claim, columns: Columns) -> float:
    """How often all conditions hold in one replicate. An undefined measurement does not hold."""
    met = [_met_and_missed(condition, columns)[0] for condition in claim.conditions]
    return float(np.all(met, axis=0).mean())
