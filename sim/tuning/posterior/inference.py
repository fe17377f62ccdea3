"""From a table to posterior draws, in rounds that close in on the parameters that fit.

Each round simulates tables around the last round's draws, learns a likelihood from them, and
samples it. The first starts from the prior, where the emulator fits poorly; but its misses count
as noise, so the draws err wide. Once they stop moving, a larger round gives the result.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sim.core.parallel import Progress, no_progress
from sim.core.rng import derive
from sim.tuning.posterior.emulator import blocks_of
from sim.tuning.posterior.likelihood import Likelihood
from sim.tuning.posterior.prior import Prior
from sim.tuning.posterior.sampler import Chains, disagreement_of_twins
from sim.tuning.posterior.simulated import Floats, Tables

DRAWS = 1000
_CHAINS = 100
_TABLES_PER_INPUT, _FEWEST_TABLES, _MOST_TABLES = 150, 600, 2000  # in an early round
_TIMES_IN_THE_LAST_ROUND = 4
_MOST_ROUNDS, _USUAL_ROUNDS = 10, 2
_WIDENING = 1.3
_MIXED = 1.1
_THINNINGS = (2, 6, 16)


class Inference(NamedTuple):
    """Points and tables are columns."""

    points: Floats
    """The posterior's draws, in the prior's coordinates."""
    likelihood: Likelihood
    tables: Floats
    """A fresh table for each draw, with the held-out cells too."""
    settled: bool
    """Whether the rounds stopped moving, and the chains agree."""


@dataclass
class _Simulator:
    """Simulates each round's tables, and counts them for the progress bar."""

    prior: Prior
    seed: int
    threads: int | None
    progress: Progress
    total: int
    done: int = 0

    def tables(self, design: Tables, points: Floats) -> Floats:
        parts, values = [], self.prior.values(points)
        for part in design.simulate(values, derive(self.seed, self.done), self.threads):
            parts.append(part)
            self.done += len(part)
            self.progress(self.done, self.total)
        return np.concatenate(parts).T


def infer(
    design: Tables,
    prior: Prior,
    seed: int,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Inference:
    """The posterior, given those of the design's figures that are not held out."""
    aimed = replace(design, figures=[figure for figure in design.figures if not figure.held_out])
    generator = np.random.default_rng(derive(seed, "chains"))
    early = _tables_in_a_round(aimed)
    final = _TIMES_IN_THE_LAST_ROUND * early
    simulator = _Simulator(prior, seed, threads, progress, _USUAL_ROUNDS * early + final + DRAWS)

    def explore(points: Floats, starts: Floats) -> tuple[Likelihood, Chains]:
        likelihood = Likelihood.learn(aimed, points, simulator.tables(aimed, points), threads)
        factors = likelihood.for_twin_chains(_CHAINS, generator), prior
        chains = Chains(factors, starts[:, -_CHAINS:], generator)
        chains.warm_up(stages=3)
        return likelihood, chains

    points = draws = prior.draw(early, generator)
    for number in range(1, _MOST_ROUNDS + 1):
        before, draws = draws, explore(points, draws)[1].sample(3).reshape(len(draws), -1)
        if settled := number > 1 and _alike(before, draws):
            break
        points = _around(draws, early, generator)
        if number >= _USUAL_ROUNDS:
            simulator.total += early

    likelihood, chains = explore(_around(draws, final, generator), draws)
    for thinning in _THINNINGS:
        visited = chains.sample(thinning * DRAWS // _CHAINS)[:, thinning - 1 :: thinning]
        if mixed := disagreement_of_twins(visited) < _MIXED:
            break
        chains.warm_up(stages=2)
    draws = visited.reshape(len(draws), -1)
    simulator.total = simulator.done + DRAWS
    return Inference(draws, likelihood, simulator.tables(design, draws), settled and mixed)


def _tables_in_a_round(design: Tables) -> int:
    """Enough to learn how a cell depends on its parameters, and how the cells vary together."""
    blocks = blocks_of(design.requests, design.parameters, np.zeros(len(design.parameters)))
    inputs = max(block.mix.shape[1] for block in blocks)
    for_curves = min(max(_TABLES_PER_INPUT * inputs, _FEWEST_TABLES), _MOST_TABLES)
    return max(for_curves, 2 * len(design.figures))


def _around(draws: Floats, count: int, generator: np.random.Generator) -> Floats:
    """Points shaped like the draws, but wider, so that the emulator knows the tails too."""
    one, other, third = (generator.choice(draws, count, axis=1) for _ in range(3))
    points = one + generator.uniform(0, _WIDENING, count) * (other - third)
    return np.asarray(1 - np.abs(1 - np.abs(points)))  # folded back into the box


def _alike(before: Floats, after: Floats) -> bool:
    """Whether the draws have not moved, narrowed or widened by much, for 19 parameters in 20."""
    shift = np.abs(after.mean(axis=1) - before.mean(axis=1))
    old, new = before.std(axis=1), after.std(axis=1)
    return bool(np.mean((shift <= old) & (new >= 0.6 * old) & (old >= 0.6 * new)) >= 0.95)
