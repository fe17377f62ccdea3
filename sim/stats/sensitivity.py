"""How far the success rate moves when one axis changes, and how far noise alone moves it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from sim.stats.episodes import Episodes
from sim.stats.groups import Codes, Floats, combine, group_sums, members, total

FEW_PAIRS = 30
MAX_PAIRS = 10**7
"""Of distinct outcomes. Only fractional scores on an axis of very many levels come near it."""


@dataclass(frozen=True, kw_only=True)
class Sensitivity:
    """`noise_floor` is what `mad` would read on average if the axis had no effect."""

    mad: float
    noise_floor: float
    pairs: int
    estimand: str = (
        "the mean absolute difference in observed rate between two configurations of a scenario "
        "that differ on this axis alone"
    )
    weighting: str = "every such pair equally"
    notes: tuple[str, ...] = ()


def axis_sensitivity(episodes: Episodes) -> dict[str, Sensitivity]:
    """The MAD of each axis beside its noise floor.

    The floor is the mean difference over all ways to deal a pair's trials between its two
    configurations: exact for 0/1 scores, and by a normal approximation for others.

    Args:
        episodes: One agent's trajectories, from `nest`.
    """
    if not episodes.levels:
        return {}
    n = np.bincount(episodes.configuration)
    sums = group_sums(episodes.score, episodes.configuration)
    squares = sums if episodes.binary else group_sums(episodes.score**2, episodes.configuration)
    # Configurations with the same outcome are one kind, so pairs are counted and not listed.
    kind = n
    for column in (sums,) if episodes.binary else (sums, squares):
        kind = combine(kind, np.unique(column, return_inverse=True)[1])
    outcomes = np.array([n, sums, squares])[:, members(kind)]
    found = {}
    for axis in episodes.levels:
        rest = episodes.task
        for other, level in episodes.levels.items():
            rest = rest if other == axis else combine(rest, level)
        found[axis] = _compare_pairs(rest, kind, outcomes, episodes.binary)
    return found


def _compare_pairs(group: Codes, kind: Codes, outcomes: Floats, binary: bool) -> Sensitivity:
    from scipy.sparse import csr_array, diags_array

    sizes = np.bincount(group)
    pairs = int((sizes * (sizes - 1)).sum()) // 2
    if not pairs:
        return _undefined(0, "No two configurations of a task differ on this axis alone.")
    tally = csr_array((np.ones(len(group)), (group, kind)))
    if min((np.diff(tally.indptr).astype(float) ** 2).sum(), tally.shape[1] ** 2) > 2 * MAX_PAIRS:
        return _undefined(pairs, f"Over {MAX_PAIRS:,} distinct pairs: round the scores.")
    ordered_pairs = (tally.T @ tally - diags_array(np.bincount(kind).astype(float))).tocoo()
    first, second = outcomes[:, ordered_pairs.row], outcomes[:, ordered_pairs.col]
    weights = ordered_pairs.data / (2 * pairs)
    n, sums, squares = first + second
    if binary:
        deviation = _hypergeometric_deviation(n, sums, first[0])
    else:
        variance = np.maximum(squares - sums**2 / n, 0) / (n - 1) * first[0] * second[0] / n
        deviation = np.sqrt(variance * np.where(n == 2, 1, 2 / math.pi))
    notes = []
    if pairs < FEW_PAIRS:
        notes.append(f"Few pairs of configurations differ on this axis alone: {pairs}.")
    if (n == 2).all():
        notes.append("With one trial a configuration, an effect can't be told from noise.")
    return Sensitivity(
        mad=total(weights * np.abs(first[1] / first[0] - second[1] / second[0])),
        noise_floor=total(weights * deviation * (1 / first[0] + 1 / second[0])),
        pairs=pairs,
        notes=tuple(notes),
    )


def _undefined(pairs: int, reason: str) -> Sensitivity:
    return Sensitivity(mad=math.nan, noise_floor=math.nan, pairs=pairs, notes=(reason,))


def _hypergeometric_deviation(n: Floats, wins: Floats, dealt: Floats) -> Floats:
    """E|X − EX| in closed form, where X counts the wins among `dealt` of n trials."""

    def log_choose(whole: Floats, part: Floats) -> Floats:
        return np.asarray(gammaln(whole + 1) - gammaln(part + 1) - gammaln(whole - part + 1))

    above = wins * dealt // n + 1
    chance = np.exp(
        log_choose(wins, above) + log_choose(n - wins, dealt - above) - log_choose(n, dealt)
    )
    return np.asarray(2 * above * (n - wins - dealt + above) / n * chance)
