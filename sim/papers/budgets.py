"""The budget that each agent's results ran under: as the user states it, or as they show it."""

import math
import numbers
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.output.text import few

Floats = NDArray[np.float64]

MAX_BUDGET = 10**9
_OVERSHOOT = 0.1
"""A harness checks its budget between steps, so a trajectory may end this far past it."""
_LEAST_PILE, _PILE_OVER_NEIGHBOURS = 5, 3
_LEAST_CAP = 5  # below it, a few common lengths are all that there are


def checked_budget(given: object) -> float:
    budget = float(given) if isinstance(given, numbers.Real) else math.nan
    if not 0 <= budget <= MAX_BUDGET:
        raise InputError(
            f"--budget {given}: give the steps that were allowed, up to {MAX_BUDGET:,}, or 0 if "
            "there was no limit."
        )
    return budget


def budgets_of(
    steps: Mapping[str, Floats], stated: int | None, source: str, notes: list[str]
) -> dict[str, int]:
    """Each agent's budget, or 0 for none. `steps` has each agent's known steps."""
    if stated == 0:
        return dict.fromkeys(steps, 0)
    if stated:
        _check_within(steps, stated, source, notes)
    piles = {agent: pile for agent, own in steps.items() if (pile := pile_up(own))}
    if stated:
        piles = {agent: pile for agent, pile in piles.items() if _furthest(pile) < stated}
    for pile in sorted(set(piles.values())):
        agents = [agent for agent in piles if piles[agent] == pile]
        count = sum(int((steps[agent] >= pile).sum()) for agent in agents)
        found = f"{count:,} trajectories of {few(agents)} pile up at {pile:,} steps, as at a cap."
        if stated:
            notes.append(f"{found} The plan takes that as their budget, and not {stated:,}.")
        else:
            notes.append(
                f"{found} The plan assumes that budget. Give --budget {pile} if it is right, or "
                "else the real one, or --budget 0 if there was none."
            )
    budgets = {}
    for agent, own in steps.items():
        possible = [pile for pile in piles.values() if own.max(initial=0) <= _furthest(pile)]
        budgets[agent] = piles.get(agent) or stated or max(possible, default=0)
    return budgets


def _furthest(budget: int) -> float:
    return max(budget * (1 + _OVERSHOOT), budget + 1)


def _check_within(steps: Mapping[str, Floats], budget: int, source: str, notes: list[str]) -> None:
    every = np.concatenate(list(steps.values()))
    if not (over := int((every > budget).sum())):
        return
    longest = max(steps, key=lambda agent: steps[agent].max(initial=0))
    found = (
        f"{over:,} of {len(every):,} trajectories took more steps than the budget of {budget:,}, "
        f"up to {every.max():,.0f} ({longest})."
    )
    if every.max() > _furthest(budget):
        raise InputError(
            f"{source}: {found} --budget is the cap that these results ran under, in the unit of "
            "--steps. To ask about a lower one, fit them first, and use predict --set budget=N."
        )
    notes.append(f"{found} They count as stopped at the budget.")


def pile_up(steps: Floats) -> int | None:
    """The length at which trajectories were stopped, if the longest ones are far too many."""
    if not len(steps) or steps.min() == steps.max() or steps.max() < _LEAST_CAP:
        return None
    top = int(steps.max())
    for width in 1, max(top - top / (1 + _OVERSHOOT), 2):
        pile = steps[steps > top - width]
        neighbours = (steps > top - 2 * width).sum() - len(pile)
        if len(pile) >= max(_LEAST_PILE, _PILE_OVER_NEIGHBOURS * neighbours):
            lengths, counts = np.unique(pile, return_counts=True)
            is_tied = counts.max() >= len(pile) / 2
            return int(lengths[counts.argmax()]) if is_tied else _roundest(top - width, top)
    return None


def _roundest(low: float, high: int) -> int:
    """The number from `low` to `high` that ends in the most zeros."""
    units: list[int] = [10**power for power in range(int(math.log10(high)), -1, -1)]
    return next(first for unit in units if (first := math.ceil(low / unit) * unit) <= high)
