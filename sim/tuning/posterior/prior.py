"""The prior: uniform within the bounds, except that models' own values form a population.

Independent uniform abilities would not be neutral. A wider spread of difficulty needs wider gaps
between abilities to give the same table, so it has more room in the box, and with a hundred models
that room outweighs the data. So where M ≥ 3 families each have their own value x of one parameter,
measured from 0 to 1 within its bounds, the density is

    (0.01 + Σ(x − mean x)²)^(−(M − 2)/2)

This makes every spread of those values about equally likely, as a normal population with flat
priors on its mean and standard deviation would.

With 12 families or more, a crowd, that density and the room are both so steep that an emulator's
small errors would decide between them. So the crowd's stay uniform, and act only linearly in
the emulator. Their room is then the same at all shared values, and favours none.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sim.tuning.objective import FreeParameter
from sim.tuning.posterior.simulated import Floats

_CROWD = 12
_LEAST_SQUARES = 0.01
UNIFORM_PRECISION = 12.0


@dataclass(frozen=True)
class Prior:
    """Points are columns."""

    populations: Sequence[list[int]]
    """The places of each population's parameters."""
    crowd: Sequence[int]
    """The places of the parameters that belong to a crowd."""

    @classmethod
    def of(cls, parameters: Sequence[FreeParameter]) -> "Prior":
        alike: dict[tuple[str, float, float], list[int]] = {}
        for place, parameter in enumerate(parameters):
            if len(parameter.families) == 1:
                alike.setdefault((parameter.key, parameter.low, parameter.high), []).append(place)
        populations = [places for places in alike.values() if 3 <= len(places) < _CROWD]
        crowd = [place for places in alike.values() if len(places) >= _CROWD for place in places]
        return cls(populations, crowd)

    def energy(self, points: Floats) -> tuple[Floats, Floats]:
        """Minus the logarithm of the density at each point, and its gradient."""
        energy, gradient = np.zeros(points.shape[1]), np.zeros_like(points)
        for places in self.populations:
            offsets = points[places] - points[places].mean(axis=0)
            squares = _LEAST_SQUARES + (offsets**2).sum(axis=0)
            energy += (len(places) - 2) / 2 * np.log(squares)
            gradient[places] = (len(places) - 2) * offsets / squares
        return energy, gradient

    def curvature(self, points: Floats) -> Floats:
        """The precision of a normal distribution that is about as wide, near these points."""
        precision = UNIFORM_PRECISION * np.eye(len(points))
        for places in self.populations:
            count = len(places)
            squares = _LEAST_SQUARES + count * points[places].var(axis=0).mean()
            precision[np.ix_(places, places)] += (np.eye(count) - 1 / count) * (count - 2) / squares
        return precision
