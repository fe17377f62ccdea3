"""From a table to posterior draws, in rounds that close in on the parameters that fit.

Each round simulates tables around the last round's draws, learns a likelihood from them, and
samples it. The first starts from the prior, where the emulator fits poorly; but its misses count
as noise, so the draws err wide. Once they stop moving, a larger round gives the result, and
fresh tables at its draws check it. If they fail, they join that round's tables for another try.
"""

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.parallel import Progress, no_progress
from sim.core.rng import derive
from sim.tuning.posterior.emulator import Indices, blocks_of
from sim.tuning.posterior.likelihood import Likelihood
from sim.tuning.posterior.prior import Prior
from sim.tuning.posterior.sampler import Chains, disagreement_of_twins
from sim.tuning.posterior.simulated import Floats, Tables

DRAWS = 1000
_CHAINS = 100
_TABLES_PER_INPUT, _FEWEST_TABLES, _MOST_TABLES = 100, 600, 2000  # in an early round
_TIMES_IN_THE_LAST_ROUND = 4
_MOST_ROUNDS = 10
_WIDENING, _CANDIDATES = 1.3, 3
_IMPROVEMENT = 1.25  # in a cell's variance, from one round to the next
_MIXED = 1.2
_THINNINGS = (3, 6, 12)
_UNUSUAL, _MOST_STRAYS = 0.005, 0.02
_FALSE_FIT = 4  # times an unusual misfit


class Inference(NamedTuple):
    """Points and tables are columns."""

    points: Floats
    """The posterior's draws, in the prior's coordinates."""
    likelihood: Likelihood
    tables: Floats
    """A fresh table for each draw, with the held-out cells too."""
    settled: bool
    """Whether the rounds stopped moving, the chains agree, and the fresh tables bear them out."""


class _Round(NamedTuple):
    draws: Floats
    likelihood: Likelihood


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
    is_aimed = [not figure.held_out for figure in design.figures]
    aimed = replace(design, figures=list(itertools.compress(design.figures, is_aimed)))
    generator = np.random.default_rng(derive(seed, "chains"))
    early = _tables_in_a_round(aimed)
    final = _TIMES_IN_THE_LAST_ROUND * early
    simulator = _Simulator(prior, seed, threads, progress, 2 * early + final + DRAWS)

    def explore(points: Floats, tables: Floats, starts: Floats) -> tuple[Likelihood, Chains]:
        likelihood = Likelihood.learn(aimed, points, tables, threads)
        factors = likelihood.for_twin_chains(_CHAINS, generator), prior
        chains = Chains(factors, starts[:, -_CHAINS:], generator)
        chains.warm_up(stages=3)
        return likelihood, chains

    def early_round(points: Floats, starts: Floats) -> _Round:
        likelihood, chains = explore(points, simulator.tables(aimed, points), starts)
        return _Round(chains.sample(3).reshape(len(points), -1), likelihood)

    points = prior.draw(early, generator)
    last = early_round(points, points)
    for _ in range(_MOST_ROUNDS):
        before, last = last, early_round(_around(last, early, generator), last.draws)
        if has_stopped := _alike(before, last):
            break
        simulator.total += early

    points, draws = _around(last, final, generator), last.draws
    tables = simulator.tables(aimed, points)
    for thinning in _THINNINGS:
        likelihood, chains = explore(points, tables, draws)
        visited = chains.sample(thinning * DRAWS // _CHAINS)[:, thinning - 1 :: thinning]
        draws = visited.reshape(len(draws), -1)
        simulator.total = simulator.done + DRAWS
        fresh = simulator.tables(design, draws)
        # A polynomial can make a false fit where it has seen no table. Fresh tables there show it.
        unusual = np.quantile(likelihood.misfit(points, tables), 1 - _UNUSUAL)
        misfits = likelihood.misfit(draws, fresh[is_aimed])
        strays = np.mean(misfits > unusual)
        if is_sound := strays < _MOST_STRAYS and disagreement_of_twins(visited) < _MIXED:
            break
        points, tables = np.hstack([points, draws]), np.hstack([tables, fresh[is_aimed]])
    kept = _without_false_fits(misfits > _FALSE_FIT * unusual, generator)
    return Inference(draws[:, kept], likelihood, fresh[:, kept], has_stopped and bool(is_sound))


def _without_false_fits(is_false: NDArray[np.bool_], generator: np.random.Generator) -> Indices:
    """The draws' places, with a sound draw in the place of each that its own table belies."""
    kept = np.arange(len(is_false))
    if not is_false.all():
        kept[is_false] = generator.choice(kept[~is_false], is_false.sum())
    return kept


def _tables_in_a_round(design: Tables) -> int:
    """Enough to learn how a cell depends on its parameters, and how the cells vary together."""
    blocks = blocks_of(design.requests, design.parameters, np.zeros(len(design.parameters)))
    inputs = max(block.mix.shape[1] for block in blocks)
    for_curves = min(max(_TABLES_PER_INPUT * inputs, _FEWEST_TABLES), _MOST_TABLES)
    return max(for_curves, 2 * len(design.figures))


def _around(last: _Round, count: int, generator: np.random.Generator) -> Floats:
    """Points shaped like the draws, but wider, so that the emulator knows the tails too.

    Where the draws lie along a curve, many such points fall far off it. Those are left out.
    """
    draws, likelihood = last
    many = _CANDIDATES * count
    one, other, third = (generator.choice(draws, many, axis=1) for _ in range(3))
    points = one + generator.uniform(0, _WIDENING, many) * (other - third)
    points = 1 - np.abs(1 - np.abs(points))  # folded back into the box
    allowed = np.median(likelihood.misfit(draws)) + 10 + 2 * min(len(draws), len(likelihood.paper))
    order = np.argsort(np.maximum(likelihood.misfit(points), allowed), kind="stable")
    return np.asarray(points[:, order[:count]])


def _alike(before: _Round, after: _Round) -> bool:
    """Whether the emulator has stopped improving, and 19 parameters in 20 have stopped moving."""
    old_noise, new_noise = (np.linalg.slogdet(r.likelihood.covariance)[1] for r in (before, after))
    if (old_noise - new_noise) / len(after.likelihood.paper) > np.log(_IMPROVEMENT):
        return False
    shift = np.abs(after.draws.mean(axis=1) - before.draws.mean(axis=1))
    old, new = before.draws.std(axis=1), after.draws.std(axis=1)
    return bool(np.mean((shift <= old) & (new >= 0.6 * old) & (old >= 0.6 * new)) >= 0.95)
