"""How often the default intervals cover, and how wide they are. `pytest -s` prints the figures."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom

from sim import stats
from sim.stats import likelihood
from sim.stats.ranking import paired_tests, rank_intervals

BENCHMARKS = 3000  # a standard error of 0.4 points
COMPARED = 1000  # the first of them also go through cluster-t
SWE_BENCH = [231, 75, 44, 34, 32, 22, 22, 19, 10, 8, 2]


def alike(rate):
    return rate, lambda rng, shape: np.full(shape, rate)


def beta(a, b):
    return a / (a + b), lambda rng, shape: rng.beta(a, b, shape)


def two_kinds(fraction, usual, rare):
    mean = fraction * usual + (1 - fraction) * rare
    return mean, lambda rng, shape: np.where(rng.random(shape) < fraction, usual, rare)


# The apps' sizes, the trials of a task, and the tasks' true rates.
SMALL = {
    "200 and 2": ([200, 2], 1, alike(0.65)),
    "10 x 10, a rare hard kind": ([10], 10, two_kinds(0.9, 0.98, 0.1)),
}
LOPSIDED = {
    "200 and 1": ([200, 1], 1, alike(0.65)),
    "200 and 3": ([200, 3], 1, alike(0.65)),
    "200 and 10": ([200, 10], 1, alike(0.8)),
    "200 and 20": ([200, 20], 1, alike(0.8)),
    "200 and 20 x 20": ([200, 20], 20, beta(2, 2)),
    "200, 5, 5 and 5": ([200, 5, 5, 5], 1, alike(0.8)),
    "SWE-bench": (SWE_BENCH, 1, alike(0.65)),
    "SWE-bench and 1": ([*SWE_BENCH, 1], 1, alike(0.65)),
    "20 x 10, a rare hard kind": ([20], 10, two_kinds(0.9, 0.98, 0.1)),
    "100 x 50, a rare hard kind": ([100], 50, two_kinds(0.97, 0.9, 0)),
    "10 x 10, skewed": ([10], 10, beta(0.1, 0.9)),
    "15 apps of 3 x 20": ([3] * 15, 20, beta(0.05, 0.95)),
    "30 apps of 2": ([2] * 30, 1, alike(0.5)),
    "40 apps of 1": ([1] * 40, 1, alike(0.5)),
    "5 x 3": ([5], 3, beta(1, 1)),
}
ORDINARY = {
    "500 x 1": ([500], 1, alike(0.65)),
    "50 x 4": ([50], 4, beta(0.5, 0.7)),
    "89 x 5": ([89], 5, beta(0.3, 0.4)),
    "15 apps of 26 x 20": ([26] * 15, 20, beta(0.8, 1)),
}
DESIGNS = SMALL | LOPSIDED | ORDINARY


def measured(low, high, earlier, truth):
    """Coverage, cluster-t's coverage, and the ratio of their mean widths."""
    ends = np.array([(interval.low, interval.high) for interval in earlier]).T
    covers = [np.mean((a <= truth) & (truth <= b)) for a, b in ((low, high), ends)]
    return *covers, np.mean((high - low)[:COMPARED]) / np.mean(ends[1] - ends[0])


@pytest.mark.parametrize(
    "name", [*SMALL, *(pytest.param(name, marks=pytest.mark.slow) for name in LOPSIDED | ORDINARY)]
)
def test_rates_and_differences_are_covered_and_ordinary_designs_pay_little(name):
    sizes, trials, (rate, draw) = DESIGNS[name]
    rng, app = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    task = np.arange(len(app))
    layout = stats.nest(np.zeros(len(app) * trials), task.repeat(trials), app=app.repeat(trials))
    codes = np.tile(app, BENCHMARKS), np.arange(BENCHMARKS).repeat(len(app))

    def agents(wins):
        return [
            replace(layout, score=1.0 * (np.arange(trials) < row[:, None]).ravel())
            for row in wins[:COMPARED]
        ]

    chances = draw(rng, (BENCHMARKS, len(app)))
    wins = rng.binomial(trials, chances)
    first = agents(wins)
    ends = likelihood.rate_bounds(likelihood.tally(wins.ravel() / trials, *codes))
    found = {"rate": measured(*ends, map(stats.cluster_t, first), rate)}
    for rival, dropped in (("an equal", 0), ("a tenth drop to zero", 0.1)):
        theirs = rng.binomial(trials, np.where(rng.random(chances.shape) < dropped, 0, chances))
        gaps = (wins - theirs).ravel() / trials
        ends = likelihood.difference_bounds(likelihood.tally_differences(gaps, *codes))
        earlier = map(stats.paired_difference, first, agents(theirs))
        found[rival] = measured(*ends, earlier, dropped * rate)
    for kind, (coverage, earlier_coverage, width) in found.items():
        print(
            f"\n{name}, {kind}: {coverage:.1%}, cluster-t {earlier_coverage:.1%}, × {width:.2f}",
            end="",
        )
        assert coverage >= 0.93
        assert name not in ORDINARY or width <= 1.07


@pytest.mark.parametrize("n", [5, 20, 100, 500])
def test_one_trial_of_each_task_covers_at_every_rate_by_enumeration(n):
    wins, rates = np.arange(n + 1), np.linspace(0.001, 0.999, 999)[:, None]
    scores = 1.0 * (np.arange(n) < wins[:, None]).ravel()
    low, high = likelihood.rate_bounds(likelihood.tally(scores, 0 * wins.repeat(n), wins.repeat(n)))
    coverage = (binom.pmf(wins, n, rates) * ((low <= rates) & (rates <= high))).sum(axis=1)
    print(f"\n{n} tasks: at least {coverage.min():.1%}, on average {coverage.mean():.1%}", end="")
    # Counts are whole, so any interval's coverage jumps about as the rate moves.
    assert coverage.min() >= 0.92 and coverage.mean() >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agents", "sizes", "trials", "step"),
    [
        (2, [100], 1, 1e-6),
        (10, [200], 1, 1e-6),
        (10, [200], 1, 0.1),
        (20, [89], 5, 0.1),
        (8, SWE_BENCH, 1, 0.1),
        (5, [10], 10, 0.5),
    ],
)
def test_rank_intervals_cover_each_agents_true_rank(agents, sizes, trials, step):
    """Each agent's log odds are `step` below the last one's. Near ties are the hardest case."""
    rng, app = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    truth, covered, widths = np.arange(1, agents + 1), [], []
    for _ in range(1000):
        shared, own = 2 * rng.normal(size=len(app)), rng.normal(size=(agents, len(app)))
        scores = rng.binomial(trials, expit(shared + own - step * truth[:, None])) / trials
        low, high, _ = rank_intervals(paired_tests(scores, app))
        covered.append((low <= truth) & (truth <= high))
        widths.append(np.mean(high - low + 1))
    worst = np.mean(covered, axis=0).min()
    print(
        f"\n{agents} agents, {sizes} x {trials}, {step}: {worst:.1%}, {np.mean(widths):.1f} ranks",
        end="",
    )
    assert worst >= 0.93
