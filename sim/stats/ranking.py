"""Which places in a ranking the paired tasks allow each agent.

Every pair of agents gets the default paired test. An agent's tests against all the others get
Holm's correction. Its best rank is one more than the number of agents shown to be better, and its
worst is the number of agents less those shown to be worse. Unless one of those tests errs, which
has a chance of 5%, its true rank lies between the two. Each interval holds for its own agent, and
not for all agents at once. These are the marginal rank sets of Mogstad, Romano, Shaikh and Wilhelm.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.stats import likelihood
from sim.stats.costs import gap_limits
from sim.stats.groups import Codes, Floats

ALPHA = 0.05
_TASKS_AT_ONCE = 100_000


class Pairs(NamedTuple):
    """The row's agent minus the column's, and the p-value. NaN where they share no task."""

    gap: Floats
    p_value: Floats

    def among(self, agents: Sequence[int]) -> "Pairs":
        chosen = np.ix_(agents, agents)
        return Pairs(self.gap[chosen], self.p_value[chosen])


class Ranks(NamedTuple):
    """For each agent. Rank 1 is the best."""

    low: Codes
    high: Codes
    group: Codes
    """Runs of neighbours, numbered from 1, among whom no two can be told apart."""


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction.

    Args:
        p_values: One family of tests. A NaN is no test, and stays NaN.
    """
    tested = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:tested]
    corrected = np.full(len(p_values), np.nan)
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(tested, 0, -1))
    return np.asarray(np.minimum(corrected, 1))


def rank_intervals(tests: Pairs) -> Ranks:
    """Each agent's 95% rank interval, and its group. The agents come best first."""
    differs = np.array([holm(row) < ALPHA for row in tests.p_value])
    told_apart, agents = differs | differs.T, len(differs)
    group, leader = np.ones(agents, np.int64), 0
    for agent in range(1, agents):
        if told_apart[agent, leader:agent].any():
            group[agent:] += 1
            leader = agent
    better = (differs & (tests.gap < 0)).sum(axis=1)
    worse = (differs & (tests.gap > 0)).sum(axis=1)
    return Ranks(1 + better, agents - worse, group)


def beaten_on_both(success: Pairs, cost: Pairs) -> NDArray[np.bool_]:
    """Whether the column's agent is shown to succeed more than the row's, and to cost less.

    A claim of both is as doubtful as its weaker half, so its p-value is the larger of the two.
    """
    p_value = np.maximum(success.p_value, cost.p_value)
    p_value[(success.gap >= 0) | (cost.gap <= 0)] = 1
    return np.array([holm(row) < ALPHA for row in p_value])


def paired_tests(scores: Floats, app: Codes) -> Pairs:
    """Compare each two agents on the tasks that both have.

    Args:
        scores: A row for each agent and a column for each task: the mean score, or NaN.
        app: Each task's app, as a code. Apps weigh equally.
    """
    return _all_pairs(scores, app, lambda first, _: (np.ones(len(first)), np.ones(len(first))))


def paired_cost_tests(costs: Floats, app: Codes) -> Pairs:
    """As `paired_tests`, for costs."""
    return _all_pairs(costs, app, gap_limits)


def _all_pairs(
    values: Floats, app: Codes, limits: Callable[[Floats, Floats], tuple[Floats, Floats]]
) -> Pairs:
    """`limits` says for each pair how far below and above zero an unseen task's gap may lie."""
    gap, p_value = np.full((2, len(values), len(values)), np.nan)
    is_known = ~np.isnan(values)
    pairs = np.array(np.triu_indices(len(values), 1))
    batch = max(_TASKS_AT_ONCE // len(app), 1)
    for start in range(0, pairs.shape[1], batch):
        first, second = pairs[:, start : start + batch]
        share_a_task = (is_known[first] & is_known[second]).any(axis=1)
        first, second = first[share_a_task], second[share_a_task]
        if not len(first):
            continue
        gaps = values[first] - values[second]
        below, above = limits(values[first], values[second])
        pair, task = np.nonzero(~np.isnan(gaps))
        span = below + above
        samples = likelihood.tally((gaps[pair, task] + below[pair]) / span[pair], app[task], pair)
        gap[first, second] = span * samples.means - below
        gap[second, first] = -gap[first, second]
        found = likelihood.difference_p_values(samples, below / span)
        p_value[first, second] = p_value[second, first] = found
    return Pairs(gap, p_value)
