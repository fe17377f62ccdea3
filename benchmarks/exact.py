"""Exact answers for the benchmark world, which share no code with it.

One model's pass^1 … pass^K fix how many tasks were won 0, 1, … K times. Those counts are
multinomial, which gives their exact posterior on a grid.
"""

import numpy as np
from scipy import optimize, special, stats

_NODES = np.linspace(-6, 6, 481)
_WEIGHTS = stats.norm.pdf(_NODES) / stats.norm.pdf(_NODES).sum()
_FEW_NODES, _FEW_WEIGHTS = np.polynomial.hermite_e.hermegauss(25)
_RATE_PRIOR = stats.beta(2 / 3, 2 / 3)


def difficulties(skew):
    if abs(skew) < 0.01:
        return _NODES
    return np.sign(skew) * np.expm1(skew * _NODES - skew**2 / 2) / np.sqrt(np.expm1(skew**2))


def _chances(needed):
    return np.exp(-np.exp(np.minimum(needed, 50)))


def pass_chance(world, ability, k=1, any_of_k=False):
    """pass^k or pass@k at this ability, net of any group's effect. Luck counts only if k is 1."""
    lasting = world.task_sd * difficulties(world.task_skew) - ability
    lasting += world.length_power * np.log(world.rubrics)
    spread = np.hypot(world.affinity_sd, world.luck_sd)
    chances = _chances(np.add.outer(lasting, spread * _FEW_NODES))
    by_node = 1 - (1 - chances) ** k if any_of_k else chances**k
    return _WEIGHTS @ by_node @ _FEW_WEIGHTS / _FEW_WEIGHTS.sum()


def ability_for(rate, world):
    return optimize.brentq(lambda ability: pass_chance(world, ability) - rate, -240, 240, xtol=1e-4)


def intervals(wins, tasks):
    """Jeffreys' and Clopper and Pearson's 95% intervals, each as (low, high)."""
    jeffreys = stats.beta(wins + 0.5, tasks - wins + 0.5).interval(0.95)
    low = np.nan_to_num(stats.beta.ppf(0.025, wins, tasks - wins + 1), nan=0)
    high = np.nan_to_num(stats.beta.ppf(0.975, wins + 1, tasks - wins), nan=1)
    return jeffreys, (low, high)


def tasks_by_wins(pass_k, tasks):
    """From pass^1 … pass^K to the number of tasks with each count of wins."""
    wins, ks = np.arange(len(pass_k) + 1), np.arange(len(pass_k) + 1)[:, None]
    chances = special.comb(wins, ks) / special.comb(len(pass_k), ks)
    return (tasks * np.linalg.solve(chances, [1, *pass_k])).round().clip(0)


def _by_wins(chances, trials):
    """The chance of any one sequence of trials with 0, 1, … wins."""
    return [
        chances**wins * (1 - chances) ** (trials - wins) @ _WEIGHTS for wins in range(trials + 1)
    ]


def posterior(counts, k):
    """Values of one model's success, task_sd and pass@k, and weights, under a new plan's prior."""
    trials = len(counts) - 1
    rates = special.expit(np.arange(-11, 11.01, 0.05))
    abilities = np.sinh(np.linspace(-5.5, 5.5, 151))
    rows = []
    for spread in np.arange(0.05, 5, 0.1):
        for skew in np.arange(-0.8, 1, 0.4):
            chances = _chances(spread * difficulties(skew) - abilities[:, None])
            by_wins = np.array(_by_wins(chances, trials))
            logits = special.logit((chances @ _WEIGHTS).clip(1e-15, 1 - 1e-15))
            curves = [*np.log(by_wins + 1e-300), (1 - (1 - chances) ** k) @ _WEIGHTS]
            *logs, pass_k = (np.interp(special.logit(rates), logits, curve) for curve in curves)
            prior = _RATE_PRIOR.logpdf(rates) + np.log(rates * (1 - rates))
            rows.append([rates, np.full_like(rates, spread), pass_k, prior + counts @ logs])
    *values, logs = np.concatenate(rows, axis=1)
    names = "success", "task_sd", f"pass@{k}"
    return dict(zip(names, values, strict=True)), special.softmax(logs)


def uniform_posterior(first, second, bounds, step=0.05):
    """Values of ability, task_sd and a second group's effect, and weights, under uniform priors."""
    ability, spread, effect = (np.arange(low + step / 2, high, step) for low, high in bounds)

    def log_likelihood(counts, abilities):
        chances = _chances(np.multiply.outer(spread, _NODES) - abilities[:, None, None])
        return sum(map(special.xlogy, counts, _by_wins(chances, len(counts) - 1)))

    distinct, places = np.unique(np.subtract.outer(ability, effect).round(6), return_inverse=True)
    of_second = log_likelihood(second, distinct)[places.reshape(len(ability), -1)].swapaxes(1, 2)
    weights = special.softmax(log_likelihood(first, ability)[:, :, None] + of_second)
    grids = np.meshgrid(ability, spread, effect, indexing="ij")
    return [grid.ravel() for grid in grids], weights.ravel()


def distance(values, weights, draws):
    """The Kolmogorov-Smirnov distance of the draws from a distribution on a grid."""
    grid, places = np.unique(values, return_inverse=True)
    edges, below = (grid[1:] + grid[:-1]) / 2, np.bincount(places, weights).cumsum()[:-1]
    return float(np.abs(np.searchsorted(np.sort(draws), edges) / len(draws) - below).max())
