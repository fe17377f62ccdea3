"""The best fit, and how far each parameter can move from it, in shares of its range."""

import itertools
import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from sim.core.rng import uniforms
from sim.tuning.objective import Objective, Vector

SLACK = 4.0
"""A fit is about as good when its χ² is within this of the best: two standard errors."""
_CLOSE_ENOUGH = 0.01  # χ² for each target: a tenth of a standard error
_CANDIDATES, _STARTS = 48, 3
_ALIKE, _CLEAR_EFFECT = 0.98, 6


class Found(NamedTuple):
    chi2: float
    shares: Vector


class _Reached(Exception):
    """Ends a descent that has met its goal."""


def _step(share: float) -> float:
    """Wide, since a simulated rate moves in jumps of one trajectory; and pointing inwards."""
    return (0.002 + 0.04 * min(share, 0.5)) * (1 if share < 0.9 else -1)


def descend(objective: Objective, start: Vector, goal: float, held: int | None = None) -> Found:
    """Bounded least squares, until χ² reaches `goal` or stops falling. `held` stays put."""
    moving = [index for index in range(len(start)) if index != held]
    best = Found(math.inf, start)
    latest: dict[bytes, Vector] = {}

    def residuals(part: Vector) -> Vector:
        nonlocal best
        shares = start.copy()
        shares[moving] = part
        latest[part.tobytes()] = z = objective.residuals(shares)
        if (chi2 := math.fsum(z * z)) < best.chi2:
            best = Found(chi2, shares)
        if chi2 <= goal or not moving:
            raise _Reached
        return z

    def jacobian(part: Vector) -> Vector:
        here = latest[part.tobytes()]
        steps = np.diag([_step(share) for share in part])
        return np.array([(residuals(part + step) - here) / step.sum() for step in steps]).T

    with suppress(_Reached), np.errstate(divide="ignore", invalid="ignore"):
        # The method scales its steps by the distance to a bound, so it can't start on one.
        inside = start[moving].clip(0.002, 0.998)
        if not moving:
            residuals(inside)
        least_squares(residuals, inside, jacobian, (0, 1), ftol=3e-3, xtol=1e-4, max_nfev=40)
    return best


def best_fit(objective: Objective, from_plan: bool) -> Found:
    """Descend from the plan's values, then from the best of many spread over the box."""
    goal = _CLOSE_ENOUGH * len(objective.targets)
    found = []
    if from_plan:
        found.append(descend(objective, objective.plan_shares(), goal))
        # Nothing can fit noticeably better, so stay near the plan.
        if found[0].chi2 <= 1:
            return found[0]
    size = len(objective.parameters)
    # Failure chances are mostly small, so squaring favours each range's low end.
    spread = uniforms(objective.setting.seed, "starts", _CANDIDATES * size).reshape(-1, size) ** 2
    for start in sorted(spread, key=objective.chi2)[:_STARTS]:
        found.append(descend(objective, start, goal))
        if found[-1].chi2 <= goal:
            break
    return min(found, key=lambda fit: fit.chi2)


def reach(objective: Objective, best: Found, index: int, bound: int) -> tuple[float, list[Vector]]:
    """How far parameter `index` can go towards `bound` while the others make up for it.

    This is a profile of χ². Returns that end, and the good fits met on the way.
    """
    goal, origin = best.chi2 + SLACK, best.shares[index]
    good, witnesses = best, [best.shares]
    far, far_chi2, trial = float(bound), math.inf, float(bound)
    for _ in range(12):
        start = good.shares.copy()
        start[index] = trial
        found = descend(objective, start, goal, held=index)
        if found.chi2 <= goal:
            good = found
            witnesses.append(found.shares)
        else:
            far, far_chi2 = trial, found.chi2
        near = good.shares[index]
        if abs(far - near) <= 0.08 * abs(near - origin) + 2e-4:
            break
        # The root of the rise in χ² is about linear in the distance: aim where it meets SLACK's.
        aim = origin + (far - origin) * math.sqrt(SLACK / (far_chi2 - best.chi2))
        trial = near + (far - near) * min(max((aim - near) / (far - near), 0.2), 0.8)
    return far, witnesses


def look_alikes(objective: Objective, best: Found) -> list[tuple[int, int]]:
    """Pairs of parameters that move the targets in nearly the same proportions."""
    effects = []
    for axis in np.eye(len(best.shares)):
        # The least move whose effect stands well clear of the simulation's noise.
        for step in 0.004, 0.016, 0.06, 0.25:
            low, high = ((best.shares + move * axis).clip(0, 1) for move in (-step, step))
            effect = objective.residuals(high) - objective.residuals(low)
            if np.linalg.norm(effect) > _CLEAR_EFFECT:
                break
        effects.append(effect / (np.linalg.norm(effect) or 1))
    pairs = itertools.combinations(range(len(effects)), 2)
    return [(one, other) for one, other in pairs if abs(effects[one] @ effects[other]) > _ALIKE]
