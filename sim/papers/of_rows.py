"""A statistic of one agent's results, as a figure for a plan."""

import numpy as np

from sim.core.errors import InputError
from sim.model import Trajectories, registry, statistics
from sim.studies.plan import PaperFigure

_LEAST_RELATIVE_ERROR = 0.001  # a mean of equal values has none, which no fit could meet


def figure_of(rows: Trajectories, agent: str, name: str, source: str) -> PaperFigure | None:
    """None where this agent has no such figure: no task in the bin, or too few trials."""
    statistic = registry.parse(name)
    try:
        totals, weights = statistics.task_totals(rows, statistic.means[0])
    except InputError:
        return None
    if not weights.any():
        return None
    value, n = float(totals.sum() / weights.sum()), int(np.count_nonzero(weights))
    figure = PaperFigure(measurement=f"{agent}.{name}", value=0, n=n, source=source)
    if statistic.about.unit == registry.PERCENT:
        kind = "score" if statistic.quantity == "score" else "rate"
        return figure.model_copy(update={"value": round(value, 5), "kind": kind})
    error = float(np.linalg.norm(totals - value * weights) / weights.sum())
    error = max(error, _LEAST_RELATIVE_ERROR * (value or 1))
    update = {"value": significant(value, 5), "kind": "other", "se": significant(error, 3)}
    return figure.model_copy(update=update)


def significant(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")
