"""A design's power, width and coverage, by simulation.

No world serves here. The simulation must have exactly the stated mean, variances and correlation,
partial scores included, and a world's outcomes follow from mechanisms that have no such parameters.

Each level's mean is beta-distributed around the one above, with the stated variance. Where the
variances add up to μ(1 − μ), that makes every score 0 or 1. A judge then errs on each
trajectory independently.
"""

import math
from typing import Any

import numpy as np
from scipy.special import betaincinv

from sim.core.rng import derive
from sim.power.designs import Design, Judge, Population
from sim.stats import likelihood
from sim.stats.groups import Floats

_QUANTILES = 4096
_TASKS_AT_ONCE = 20_000


def rehearse(
    population: Population, design: Design, difference: float | None, replicates: int, seed: int
) -> dict[str, float]:
    """Pass simulated benchmarks through the intervals of `analyze` and `compare`.

    Args:
        population: The rate and variances to simulate.
        design: One design.
        difference: The gap to a second agent, or None for one agent.
        replicates: How many benchmarks to simulate.
        seed: Of the simulation.
    """
    fractions = _variance_fractions(population)
    rates = [population.rate]
    if difference:
        rates.append(population.other_rate(difference))
    difficulties = [_quantiles(rate, fractions[0]) for rate in rates]
    truths = [population.judge.rate(float(table.mean())) for table in difficulties]
    # Tasks that rank alike for both agents give the highest correlation; the rest give none.
    highest = np.corrcoef(difficulties[0], difficulties[-1])[0, 1] if np.ptp(difficulties[0]) else 1
    stream = np.random.default_rng(derive(seed, "plan"))
    batch = max(_TASKS_AT_ONCE // design.tasks, 1)
    outcomes = []
    for start in range(0, replicates, batch):
        count = min(batch, replicates - start) * design.tasks
        own, other = stream.integers(_QUANTILES, size=(2, count))
        other = np.where(stream.random(count) * highest < population.correlation, own, other)
        scores = [
            _task_scores(stream, table[rank], design, fractions, population.judge)
            for table, rank in zip(difficulties, (own, other), strict=False)
        ]
        replicate, task = np.divmod(np.arange(count), design.tasks)
        outcomes.append(_outcomes(scores, truths, task % population.apps, replicate))
    return {key: float(np.concatenate([o[key] for o in outcomes]).mean()) for key in outcomes[0]}


def _outcomes(
    scores: list[Floats], truths: list[float], app: Any, replicate: Any
) -> dict[str, Any]:
    low, high = likelihood.rate_bounds(likelihood.tally(_rounded(scores[0]), app, replicate))
    found = {"coverage": (low <= truths[0]) & (truths[0] <= high), "width": high - low}
    if len(scores) == 2:
        gaps, truth = _rounded(scores[0] - scores[1]), truths[0] - truths[1]
        low, high = likelihood.difference_bounds(likelihood.tally_differences(gaps, app, replicate))
        found["power"] = low > 0 if truth > 0 else high < 0
        found["difference_coverage"] = (low <= truth) & (truth <= high)
    return found


def _rounded(values: Floats) -> Floats:
    """To a tenth of their spread or less. Equal scores are solved as one, which saves much time."""
    step = 2.0 ** math.floor(math.log2(max(values.std(), 1e-6) / 10))
    return np.rint(values / step) * step


def _variance_fractions(population: Population) -> list[float]:
    """Each level's variance, as a fraction of the most that the levels above leave room for."""
    room, fractions = population.rate * (1 - population.rate), []
    for level in ("task", "configuration", "trial"):
        variance = getattr(population, f"{level}_variance")
        fractions.append(min(variance / room, 1) if room > 1e-12 else 0)
        room -= variance
    return fractions


def _task_scores(
    stream: np.random.Generator, tasks: Floats, design: Design, fractions: list[float], judge: Judge
) -> Any:
    configurations = _scatter(stream, tasks.repeat(design.configurations), fractions[1])
    trials = _scatter(stream, configurations.repeat(design.trials), fractions[2])
    if judge.shrinkage < 1:
        passes_failure, fails_success = stream.random((2, len(trials)))
        kept = trials * (fails_success >= judge.false_fail)
        trials = kept + (1 - trials) * (passes_failure < judge.false_pass)
    return trials.reshape(len(tasks), -1).mean(axis=1)


def _quantiles(mean: float, fraction: float) -> Any:
    """Evenly spaced quantiles of the beta distribution with variance fraction × mean(1 − mean)."""
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    if fraction <= 1e-6:
        return np.full(_QUANTILES, mean)
    if fraction >= 1 - 1e-6:
        return (levels > 1 - mean).astype(float)
    return betaincinv(mean * (1 / fraction - 1), (1 - mean) * (1 / fraction - 1), levels)


def _scatter(stream: np.random.Generator, means: Floats, fraction: float) -> Any:
    """One draw from that distribution for each mean."""
    if fraction <= 1e-6:
        return means
    if fraction >= 1 - 1e-6:
        return (stream.random(len(means)) < means).astype(float)
    inside = np.clip(means, 1e-9, 1 - 1e-9)
    return stream.beta(inside * (1 / fraction - 1), (1 - inside) * (1 / fraction - 1))
