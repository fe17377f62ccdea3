"""A quick way towards the posterior of many models, where chains would crawl.

With a hundred abilities, the parameters that fit lie on a long, thin ridge: every ability moves
with the shared spread. A chain needs many steps to travel along it, and Gauss and Newton's method
few. Fitting each point to its own noisy copy of the table spreads them much as the posterior is.
"""

import numpy as np

from sim.tuning.posterior.likelihood import Likelihood
from sim.tuning.posterior.prior import UNIFORM_PRECISION
from sim.tuning.posterior.simulated import Floats

_STEPS, _LONGEST_STEP = 7, 0.2


def noisy_fits(
    likelihood: Likelihood, starts: Floats, moving: list[int], generator: np.random.Generator
) -> Floats:
    """A fit from each start. Only the `moving` parameters change."""
    root = np.linalg.cholesky(likelihood.precision).T
    noise = generator.standard_normal((len(root), starts.shape[1]))
    # A weak pull towards a random point keeps an open parameter spread over its bounds.
    anchors = generator.random((len(moving), starts.shape[1]))
    points, pull = starts.copy(), UNIFORM_PRECISION * np.eye(len(moving))
    for _ in range(_STEPS):
        curves = likelihood.emulator.at(points)
        residuals, slopes = likelihood.scales.residuals(likelihood.paper, curves)
        misses, offsets = root @ residuals + noise, points[moving] - anchors
        for index, point in enumerate(points.T):
            jacobian = root @ (likelihood.emulator.jacobian(point) * slopes[:, [index]])[:, moving]
            gradient = jacobian.T @ misses[:, index] + pull @ offsets[:, index]
            step = np.linalg.solve(jacobian.T @ jacobian + pull, gradient)
            step /= max(np.abs(step).max() / _LONGEST_STEP, 1)
            points[moving, index] = (point[moving] - step).clip(0, 1)
    return points
