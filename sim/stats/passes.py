"""pass^k and pass@k of a task, for simulated and real results alike.

With c successes in n trials, pass^k = C(c, k) / C(n, k) and pass@k = 1 − C(n − c, k) / C(n, k).
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import kernel

Floats = NDArray[np.float64]


def pass_any(wins: NDArray[Any], trials: Any, k: int) -> Floats:
    """pass@k of each task; NaN for one with under k trials."""
    return 1 - pass_all(trials - wins, trials, k)


def pass_all(wins: NDArray[Any], trials: Any, k: int) -> Floats:
    """pass^k of each task; NaN for one with under k trials."""
    if np.ndim(trials) == 0:  # every task has as many trials, so few different chances arise
        return _pass_all_by_wins(int(trials), k).take(wins.astype(np.intp))
    return draw_further(np.ones(len(wins)), wins.astype(float), trials.astype(float), 0, k)


@functools.lru_cache(256)
def _pass_all_by_wins(trials: int, k: int) -> Floats:
    return pass_all(np.arange(trials + 1), np.full(trials + 1, trials), k)


@kernel
def draw_further(so_far: Floats, hits: Floats, trials: Floats, drawn: int, k: int) -> Floats:
    """The chance that k of a task's trials are all hits, from that of the first `drawn`.

    Frozen results depend on the order of this product.
    """
    chances = np.empty(len(hits))
    for i in range(len(hits)):
        chance = so_far[i] if hits[i] >= k else 0.0
        for earlier in range(drawn, k):
            if chance == 0:
                break
            chance *= (hits[i] - earlier) / (trials[i] - earlier)
        chances[i] = chance if trials[i] >= k else np.nan
    return chances
