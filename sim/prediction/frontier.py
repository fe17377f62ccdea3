"""Which of several settings are worth their cost.

From spending nothing, the next setting is the one that buys further successes most cheaply. A
setting that is passed over is beaten by another, or by running two others on some tasks each.
"""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.prediction.outlook import Forecast
from sim.prediction.questions import Question, questions_of
from sim.studies.measurements import has_judge
from sim.studies.setting import Setting
from sim.studies.verdicts import SURE, median_and_interval

Floats = NDArray[np.float64]


class Step(NamedTuple):
    setting: int
    price: Floats
    """In each world, the cost of one more success than the step before gives."""


class Trade(NamedTuple):
    """What one family gets, and what it pays."""

    success: Question
    cost: Question


def trades(settings: Sequence[Setting]) -> list[Trade]:
    """True success where there is a judge, and steps where a world has no cost."""
    found = []
    for family in settings[0].families:
        is_true = any(has_judge(setting.families[family]) for setting in settings)
        success = f"{family}.{'true_success' if is_true else 'success'}"
        for spent in "cost", "tokens", "steps":
            with contextlib.suppress(InputError):
                found.append(Trade(*questions_of([success, f"{family}.{spent}"], settings[0])))
                break
    return found


def frontier(
    trade: Trade, forecast: Forecast, cells: Sequence[Mapping[str, Any]], tasks: int
) -> list[dict[str, Any]]:
    """The JSON's entries for one family: none if the cells all cost the same."""
    successes, costs = (
        [outlook.truths[question.measurement] for outlook in forecast.outlooks]
        for question in trade
    )
    if all(np.array_equal(costs[0], other) for other in costs):
        return []
    prices = dict(worthwhile(costs, successes, least=1 / tasks))
    return [
        {
            "family": trade.success.family,
            "at": dict(cell),
            "success": {"statistic": trade.success.statistic, **_spread(successes[place])},
            "cost": {"statistic": trade.cost.statistic, **_spread(costs[place])},
            "worth_it": place in prices,
            "price": _spread(prices[place]) if place in prices else None,
        }
        for place, cell in enumerate(cells)
    ]


def _spread(values: Floats) -> dict[str, float]:
    return dict(zip(("estimate", "low", "high"), median_and_interval(values), strict=True))


def worthwhile(costs: Sequence[Floats], successes: Sequence[Floats], least: float) -> list[Step]:
    """The settings on the frontier, cheapest first. Each array has a value for each world.

    A step must gain `least` in the median world, and gain something in nearly all of them.
    """
    steps: list[Step] = []
    spent, won = np.zeros_like(costs[0]), np.zeros_like(successes[0])
    while True:
        offers = []
        for setting, (cost, success) in enumerate(zip(costs, successes, strict=True)):
            gain = success - won
            if np.median(gain) >= least and (gain > 0).mean() >= SURE:
                offers.append(Step(setting, (cost - spent) / np.where(gain > 0, gain, np.nan)))
        if not offers:
            return steps
        steps.append(min(offers, key=lambda offer: float(np.nanmedian(offer.price))))
        spent, won = costs[steps[-1].setting], successes[steps[-1].setting]
