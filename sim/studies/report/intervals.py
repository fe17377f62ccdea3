"""Frozen intervals as a reader should see them. The frozen data stay as they are.

Two things in them can mislead. A t interval may reach past its statistic's range. And a whole
number that never varied is given some reach, so that a verdict allows for a rare exception.
"""

import functools
import math

import numpy as np

from sim.model import registry
from sim.studies.entries import fixed_summary
from sim.studies.report.labels import PERCENT, Labels
from sim.studies.verdicts import Summary


def never_varied(summary: Summary, replicates: int) -> bool:
    if summary.se == 0:
        return True
    if not summary.mean.is_integer():
        return False
    return summary[:4] == _of_a_constant(summary.mean, replicates - summary.undefined)[:4]


@functools.lru_cache(256)
def _of_a_constant(value: float, count: int) -> Summary:
    return fixed_summary(np.full(count, value), results_format=2)


def as_observed(name: str, summary: Summary, replicates: int, labels: Labels) -> Summary:
    """With no error where the replicates showed none, and within the statistic's range."""
    if never_varied(summary, replicates):
        return summary._replace(se=0.0, low=summary.mean, high=summary.mean)
    least, most = value_range(name, labels)
    if not least <= summary.mean <= most or math.isnan(summary.se):
        return summary
    return summary._replace(low=max(summary.low, least), high=min(summary.high, most))


def as_quoted(name: str, summary: Summary, replicates: int, labels: Labels) -> Summary:
    """`as_observed`, but an event that never or always happened keeps its exact interval."""
    if summary.mean in (0, 1) and value_range(name, labels) == (0, 1):
        return summary._replace(low=max(summary.low, 0.0), high=min(summary.high, 1.0))
    return as_observed(name, summary, replicates, labels)


def value_range(name: str, labels: Labels) -> tuple[float, float]:
    """As far as the name and the unit tell. An experiment's own measurement may have any value."""
    if labels.unit(name) == PERCENT:
        return 0, 1
    parts = labels.parts(name)
    quantity = registry.find_quantity(parts.quantity) if parts.owner in labels.families else None
    if quantity is None or quantity.unit == registry.POINTS:
        return -math.inf, math.inf
    return (1, len(labels.families)) if quantity.name == "rank" else (0, math.inf)
