"""What each agent spent: money, tokens, seconds or steps, in the mean and per success."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sim.analysis.agents import having, nested
from sim.analysis.findings import Block, section, span
from sim.model import registry
from sim.model.trajectories import Trajectories
from sim.output.text import number
from sim.stats.costs import Estimate, mean_and_per_success, mean_cost

_UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def spent_in(rows: Trajectories) -> list[str]:
    """The columns that record what a trajectory spent. Steps say least of that, and come last."""
    names = [amount.name for amount in registry.amounts() if amount.adds_up]
    recorded = [name for name in names if rows.has(name) and name not in rows.labels]
    return sorted(recorded, key=lambda name: name == "steps")


def priced(rows: Trajectories, name: str) -> Trajectories:
    """The trajectories that count in the rate, and have a value in the column `name`."""
    return having(having(rows), name)


def cost_fields(rows: Trajectories, name: str, weighting: str) -> tuple[dict[str, Any], list[str]]:
    """One agent's JSON keys for the column `name`, and the remarks that go with them."""
    known, counted = priced(rows, name), len(having(rows))
    mean = per_success = _UNKNOWN
    remarks = []
    if len(known):
        costs, outcomes = nested(known, name, weighting), nested(known, weighting=weighting)
        if outcomes.binary:
            mean, per_success = mean_and_per_success(costs, outcomes)
        else:
            mean = mean_cost(costs)
    if counted and not len(known):
        remarks.append(f"No scored trajectory has its {name} recorded.")
    elif len(known) < counted:
        remarks.append(
            f"{counted - len(known):,} of {counted:,} trajectories have no {name}. The figures for "
            f"{name} rest on the others, and hold only if those are like the rest."
        )
    if mean.value == 0:
        remarks.append(f"The {name} is 0 throughout, which may mean that it was not recorded.")
    fields = estimate_fields(name, mean) | estimate_fields(f"{name}_per_success", per_success)
    return fields | {f"{name}_missing": counted - len(known)}, remarks


def estimate_fields(key: str, found: Estimate) -> dict[str, float]:
    return {key: found.value, f"{key}_low": found.low, f"{key}_high": found.high}


def cost_blocks(summaries: Sequence[Mapping[str, Any]], names: Sequence[str]) -> list[Block]:
    """A table with a row for each of `names` and each agent."""
    return section(
        "Spent on a trajectory, and for each success, with 95% intervals. Per success counts what "
        "the failures spent too:",
        ("Agent", "Spent", "Mean", "Interval", "Per success", "Interval"),
        (
            (row["agent"], name, *cost_cells(row, name), *cost_cells(row, f"{name}_per_success"))
            for name in names
            for row in summaries
            if not math.isnan(row[name])
        ),
    )


def cost_cells(row: Mapping[str, Any], key: str) -> tuple[str, str]:
    """An estimate and its interval, in words."""
    value, low, high = row[key], row[f"{key}_low"], row[f"{key}_high"]
    if high == math.inf:
        return "no success" if math.isnan(value) else number(value), f"{number(low)} or more"
    return "–" if math.isnan(value) else number(value), span(low, high, number)
