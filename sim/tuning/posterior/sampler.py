"""Hamiltonian Monte Carlo in the unit box, on many chains at once. A chain is a column.

The chains may each have a density of their own, but the second half repeats the first. So a chain
and its twin show how wide a density is, and whether it has been explored.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from sim.tuning.posterior.simulated import Floats

_ACCEPTANCE = 0.8
_MOST_LEAPS = 12
_MOST_BOUNCES = 50
_POINTS_FOR_CURVATURE = 8


class Factor(Protocol):
    """One factor of a density: the likelihood, or the prior."""

    def energy(self, points: Floats) -> tuple[Floats, Floats]: ...

    def curvature(self, points: Floats) -> Floats: ...


class Chains:
    """Chains that explore the product of `factors`, from the starting `points`."""

    def __init__(
        self, factors: Sequence[Factor], points: Floats, generator: np.random.Generator
    ) -> None:
        self._factors, self._generator = factors, generator
        self._points = points
        self._energy, self._gradient = self._evaluate(points)
        self._step = 0.6
        self._take_shape()

    def warm_up(self, stages: int) -> None:
        """Reach the bulk of the density, and adapt the moves to its shape."""
        # A chain on a steep slope needs shorter steps than the rest to get off it.
        caution = np.ones(len(self._energy))
        for stage in range(stages):
            if stage:
                self._replace_stragglers()
            for _ in range(3):
                chances = self._move(caution)
                caution = np.where(chances < 0.01, caution / 3, np.minimum(2 * caution, 1))
                change = math.exp(1.5 * (chances.mean() - _ACCEPTANCE))
                self._step = min(self._step * change, 1.2)
            self._take_shape()

    def sample(self, moves: int) -> Floats:
        """The points after each move, with the shape (parameter, move, chain)."""
        visited = []
        for _ in range(moves):
            self._move()
            visited.append(self._points)
        return np.stack(visited, axis=1)

    def _evaluate(self, points: Floats) -> tuple[Floats, Floats]:
        energies, gradients = zip(*(factor.energy(points) for factor in self._factors), strict=True)
        return np.asarray(sum(energies)), np.asarray(sum(gradients))

    def _take_shape(self) -> None:
        """Scale the moves by the curvature, and make them long enough to cross the density."""
        some = self._points[:, :_POINTS_FOR_CURVATURE]
        self._mass = np.sum([factor.curvature(some) for factor in self._factors], axis=0)
        self._spread = np.linalg.inv(self._mass)
        self._root = np.linalg.inv(np.linalg.cholesky(self._mass)).T
        widest = np.sqrt(np.max(_variance_of_twins(self._points) / self._spread.diagonal()))
        self._duration = 1.8 * max(float(widest), 1)

    def _replace_stragglers(self) -> None:
        """A chain whose density is negligible beside the others' restarts from one of theirs."""
        allowed = np.quantile(self._energy, 0.25) + 8 + 4 * math.sqrt(len(self._points))
        chosen = np.arange(len(self._energy))
        lost = self._energy > allowed
        chosen[lost] = self._generator.choice(chosen[~lost], lost.sum())
        self._points = self._points[:, chosen]
        self._energy, self._gradient = self._evaluate(self._points)

    def _move(self, caution: Floats | float = 1.0) -> Floats:
        """One move of every chain. Returns the chance that each had of accepting it."""
        count = len(self._energy)
        # Steps of several sizes let a chain out of a place that is narrower than most.
        step = caution * self._step * self._generator.uniform(0.3, 1.2, count)
        noise = self._generator.standard_normal(self._points.shape)
        points, gradient, velocity = self._points, self._gradient, self._root @ noise
        for _ in range(min(math.ceil(self._duration / self._step), _MOST_LEAPS)):
            velocity = velocity - step / 2 * (self._spread @ gradient)
            points, velocity = self._drift(points, velocity, step)
            energy, gradient = self._evaluate(points)
            velocity = velocity - step / 2 * (self._spread @ gradient)
        before = self._energy + (noise**2).sum(axis=0) / 2
        after = energy + (velocity * (self._mass @ velocity)).sum(axis=0) / 2
        chance = np.nan_to_num(np.exp(np.minimum(before - after, 0)))
        accepted = self._generator.random(count) < chance
        self._points = np.where(accepted, points, self._points)
        self._gradient = np.where(accepted, gradient, self._gradient)
        self._energy = np.where(accepted, energy, self._energy)
        return np.asarray(chance)

    def _drift(self, points: Floats, velocity: Floats, time: Floats) -> tuple[Floats, Floats]:
        """Move in a straight line for that long, bouncing off the walls of the box."""
        ends = points + time * velocity
        for _ in range(min(_MOST_BOUNCES, 6 + len(points))):
            beyond = ends - ends.clip(0, 1)
            chains = np.flatnonzero(beyond.any(axis=0))
            if not len(chains):
                return ends, velocity
            # The wall that a chain met first is the one that it has been beyond for longest.
            since = np.abs(beyond[:, chains]) / (np.abs(velocity[:, chains]) + 1e-300)
            walls = since.argmax(axis=0)
            kick = self._spread[:, walls] * (
                2 * velocity[walls, chains] / self._spread[walls, walls]
            )
            velocity[:, chains] -= kick
            ends[:, chains] -= kick * since.max(axis=0)
        # A chain that is still bouncing has been flung too far. With no velocity, it is rejected.
        flung = (ends != ends.clip(0, 1)).any(axis=0)
        return np.where(flung, points, ends), np.where(flung, np.nan, velocity)


def _variance_of_twins(points: Floats) -> Floats:
    one, other = np.split(points, 2, axis=-1)
    return np.asarray(((one - other) ** 2).mean(axis=1) / 2)


def disagreement_of_twins(visited: Floats) -> float:
    """Gelman and Rubin's R for the worst parameter: near 1 if twins have seen the same."""
    within = visited.var(axis=1, ddof=1).mean(axis=1)
    total = visited.var(axis=1).mean(axis=1) + _variance_of_twins(visited.mean(axis=1))
    return float(np.sqrt(np.max(total / (within + 1e-300))))
