"""What a trajectory costs in a pilot, and the bill for a design."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sim.analysis.agents import having, nested
from sim.model.trajectories import Trajectories
from sim.output.text import number
from sim.power.designs import Design
from sim.stats.costs import mean_cost


class Price(NamedTuple):
    """A trajectory's mean cost. One that the user stated has no interval."""

    mean: float
    low: float = math.nan
    high: float = math.nan
    tasks: float = 0
    trajectories: float = 0
    """Of each agent in the pilot."""


def pilot_price(agents: Mapping[str, Trajectories]) -> tuple[Price | None, list[str]]:
    """The mean over the agents that record a cost, and notes. Unscored trajectories cost too."""
    costs = [
        nested(rows, "cost")
        for rows in agents.values()
        if rows.has("cost") and len(having(rows, "cost"))
    ]
    if not costs:
        return None, []
    prices = np.array([(*mean_cost(own), len(own.app), len(own.score)) for own in costs])
    notes = []
    if missing := sum(map(len, agents.values())) - sum(len(own.score) for own in costs):
        notes.append(f"{missing:,} of the pilot's trajectories have no cost, and set no price.")
    if len(costs) > 1:
        least, most = number(prices[:, 0].min()), number(prices[:, 0].max())
        notes.append(
            f"The pilot's agents cost from {least} to {most} a trajectory, and the price is their "
            "mean. For other agents than these, give --trajectory-cost."
        )
    return Price(*prices.mean(axis=0).tolist()), notes


def bill(price: Price, design: Design, agents: int) -> dict[str, float]:
    """What running a design costs, and the range that holds the real bill 95% of the time."""
    trajectories = math.prod(design)
    # The new run's mean cost varies too. This is the most that its variance can be, in the pilot's.
    variance = max(price.tasks / design.tasks, price.trajectories / trajectories)
    low, high = (
        price.mean + (end - price.mean) * math.sqrt(1 + variance) for end in (price.low, price.high)
    )
    paid = agents * trajectories
    return {"bill": paid * price.mean, "bill_low": paid * max(low, 0), "bill_high": paid * high}
