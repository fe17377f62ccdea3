"""From a table to posterior draws, in rounds that close in on the parameters that fit.

Each round simulates tables around the last round's draws, learns a likelihood from them, and
samples it. The first starts from the whole box, where the emulator fits poorly; but its misses
count as noise, so the draws err wide. Once they stop moving, a larger round gives the result.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sim.core.parallel import Progress, no_progress
from sim.core.rng import derive
from sim.tuning.posterior.approach import noisy_fits
from sim.tuning.posterior.likelihood import Likelihood
from sim.tuning.posterior.prior import Prior
from sim.tuning.posterior.sampler import Chains, disagreement_of_chains
from sim.tuning.posterior.simulated import Floats, Tables

DRAWS = 1000
_CHAINS = 50
_EARLY_TABLES, _FINAL_TABLES = 750, 2500
_MOST_ROUNDS, _USUAL_ROUNDS = 10, 3
_WIDENING = 1.3
_MIXED = 1.1
_THINNINGS = (1, 3, 8)


class Inference(NamedTuple):
    """Points and tables are columns."""

    points: Floats
    """The posterior's draws, in the unit box."""
    likelihood: Likelihood
    tables: Floats
    """A fresh table for each draw, with the held-out cells too."""
    settled: bool
    """Whether the rounds stopped moving, and the chains agree."""


@dataclass
class _Simulator:
    """Simulates each round's tables, and counts them for the progress bar."""

    seed: int
    threads: int | None
    progress: Progress
    total: int
    done: int = 0

    def tables(self, design: Tables, points: Floats) -> Floats:
        parts = []
        for part in design.simulate(points.T, derive(self.seed, self.done), self.threads):
            parts.append(part)
            self.done += len(part)
            self.progress(self.done, self.total)
        return np.concatenate(parts).T


def infer(
    design: Tables, seed: int, threads: int | None = None, progress: Progress = no_progress
) -> Inference:
    """The posterior, given those of the design's figures that are not held out."""
    aimed = replace(design, figures=[figure for figure in design.figures if not figure.held_out])
    generator = np.random.default_rng(derive(seed, "chains"))
    prior, size = Prior.of(design.parameters), len(design.parameters)
    early = max(_EARLY_TABLES, 2 * len(aimed.figures))
    final = max(_FINAL_TABLES, 4 * len(aimed.figures))
    simulator = _Simulator(seed, threads, progress, _USUAL_ROUNDS * early + final + DRAWS)

    def learn(cells: Tables, points: Floats, linear: Sequence[int] = ()) -> Likelihood:
        return Likelihood.learn(cells, points, simulator.tables(cells, points), linear, threads)

    def explore(points: Floats, starts: Floats) -> tuple[Likelihood, Chains]:
        likelihood = learn(aimed, points, prior.crowd)
        chains = Chains([likelihood, prior], starts[:, -_CHAINS:], generator)
        chains.warm_up(stages=3)
        return likelihood, chains

    points = draws = generator.random((size, early))
    if prior.crowd:
        simulator.total += early
        draws = _head_start(aimed, points, learn, generator)
        points = _around(draws, early, generator)
    for number in range(1, _MOST_ROUNDS + 1):
        before, draws = draws, explore(points, draws)[1].sample(5).reshape(size, -1)
        if settled := (bool(prior.crowd) or number > 1) and _alike(before, draws):
            break
        points = _around(draws, early, generator)
        if number >= _USUAL_ROUNDS:
            simulator.total += early

    likelihood, chains = explore(_around(draws, final, generator), draws)
    for thinning in _THINNINGS:
        visited = chains.sample(thinning * DRAWS // _CHAINS)[:, ::thinning]
        if mixed := disagreement_of_chains(visited) < _MIXED:
            break
        chains.warm_up(stages=2)
    draws = visited.reshape(size, -1)
    simulator.total = simulator.done + DRAWS
    return Inference(draws, likelihood, simulator.tables(design, draws), settled and mixed)


def _head_start(
    design: Tables,
    points: Floats,
    learn: Callable[[Tables, Floats], Likelihood],
    generator: np.random.Generator,
) -> Floats:
    """Two rounds without chains: one finds the ridge, and the next the right place on it.

    The first leaves out the cells that compare models, as the whole box says little about them.
    """
    own = [
        place for place, parameter in enumerate(design.parameters) if len(parameter.families) == 1
    ]
    cells = zip(design.figures, design.requests, strict=True)
    alone = [figure for figure, request in cells if not (request and request.across_agents)]
    starts = points[:, :_CHAINS].copy()
    starts[own] = 0.5
    first = learn(replace(design, figures=alone or design.figures), points)
    ridge = noisy_fits(first, starts, own, generator)
    second = learn(design, _around(ridge, points.shape[1], generator, widening=0.3))
    return noisy_fits(second, ridge, list(range(len(points))), generator)


def _around(
    draws: Floats, count: int, generator: np.random.Generator, widening: float = _WIDENING
) -> Floats:
    """Points shaped like the draws, but wider, so that the emulator knows the tails too."""
    one, other, third = (generator.choice(draws, count, axis=1) for _ in range(3))
    points = one + generator.uniform(0, widening, count) * (other - third)
    return np.asarray(1 - np.abs(1 - np.abs(points)))  # folded back into the box


def _alike(before: Floats, after: Floats) -> bool:
    """Whether the draws have not moved, narrowed or widened by much, for 19 parameters in 20."""
    shift = np.abs(after.mean(axis=1) - before.mean(axis=1))
    old, new = before.std(axis=1), after.std(axis=1)
    return bool(np.mean((shift <= old) & (new >= 0.6 * old) & (old >= 0.6 * new)) >= 0.95)
