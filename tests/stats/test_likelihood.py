"""The default intervals, against independent solutions and by their properties."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.stats import binomtest, chi2, t
from statsmodels.emplike.descriptive import DescStat

from sim import stats


def tasks(scores, app=None):
    return stats.nest(scores, range(len(scores)), app=app)


def ends(interval):
    return interval.low, interval.high


@pytest.mark.parametrize("n", [200, 3000])  # the larger is solved on a grid of scores
def test_a_large_sample_gives_statsmodels_empirical_likelihood(n):
    scores = np.random.default_rng(0).beta(0.8, 2, n)
    level = chi2.sf(t.ppf(0.975, n - 1) ** 2 * n / (n - 1), 1)
    expected = DescStat(scores).ci_mean(sig=level)
    assert ends(stats.rate_interval(tasks(scores))) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n", [20, 387])
def test_no_success_gives_clopper_and_pearsons_bound(n):
    exact = binomtest(0, n).proportion_ci().high
    assert ends(stats.rate_interval(tasks([0] * n))) == (0, pytest.approx(exact))
    assert ends(stats.rate_interval(tasks([1] * n))) == (pytest.approx(1 - exact), 1)


def test_unequal_apps_give_what_a_general_optimiser_finds():
    scores = np.array([0, 1, 1, 0.2, 0, 1, 0.9, 0.1, 0.7, 0.8, 0.6])
    app = np.array([0] * 8 + [1] * 3)
    size = np.bincount(app)[app]

    def slack(p):
        statistic = -2 * ((size - 1) / size * np.log(size * p)).sum()
        return [t.ppf(0.975, 9) ** 2 - statistic, *(1 - np.bincount(app, p))]

    def lowest(values):  # the probability that is left over goes to unseen tasks at 0
        limits = {"bounds": [(1e-9, 1)] * 11, "constraints": {"type": "ineq", "fun": slack}}
        return minimize(lambda p: p @ values / 2, 1 / size, tol=1e-12, **limits).fun

    expected = lowest(scores), 1 - lowest(1 - scores)
    assert ends(stats.rate_interval(tasks(scores, app))) == pytest.approx(expected, abs=1e-6)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=2, max_size=30))
def test_one_more_success_lowers_neither_end(rows):
    wins, app = np.array(rows).T
    more = np.r_[min(wins[0] + 1, 4), wins[1:]]
    before, after, rival = (tasks(counts / 4, app) for counts in (wins, more, wins[::-1]))
    for interval in (stats.rate_interval, lambda agent: stats.difference_interval(agent, rival)):
        old, new = interval(before), interval(after)
        assert new.low >= old.low - 1e-9 and new.high >= old.high - 1e-9
        assert -1 <= old.low <= old.estimate <= old.high <= 1


def test_the_first_success_in_ten_tasks_of_twenty_trials_raises_the_upper_end():
    none, one = (
        stats.rate_interval(stats.nest(np.arange(200) < wins, np.arange(200) // 20))
        for wins in (0, 1)
    )
    assert 0.3 < none.high < one.high


@pytest.mark.parametrize("noise", [0.02, 0.6])  # the unseen test decides, then the spread test
def test_the_interval_reaches_zero_at_the_p_value(noise):
    rng, app = np.random.default_rng(3), [0] * 25 + [1] * 6 + [2]
    first, second = (tasks(rate + noise * (rng.random(32) - 0.5), app) for rate in (0.7, 0.35))
    p_value = stats.difference_interval(first, second).p_value
    assert stats.difference_interval(second, first).p_value == pytest.approx(p_value)
    touching = stats.difference_interval(first, second, confidence=1 - p_value)
    assert touching.low == pytest.approx(0, abs=1e-6)


def test_only_a_single_task_has_no_interval():
    found = stats.rate_interval(tasks([1, 0, 1, 1, 0], ["a", "a", "a", "a", "lone"]))
    assert 0 < found.low < found.estimate == 0.375 < found.high < 1 and found.se > 0
    single = stats.rate_interval(stats.nest([1, 0], ["task", "task"]))
    assert math.isnan(single.low) and "only one task" in single.notes[0]


def test_pooling_weighs_tasks_equally_and_keeps_those_of_one_label_apart():
    first = stats.nest([1, 1, 0, 0], [1, 2, 3, 1], app=list("aaab")).pooled()
    second = stats.nest([1, 0], [1, 2], app=list("ba")).pooled()
    assert stats.rate_interval(first).estimate == 0.5
    found = stats.difference_interval(first, second)
    assert (found.estimate, found.matched) == (0, 2)


def test_large_apps_on_the_grid_beside_a_small_one_give_the_exact_interval(monkeypatch):
    scores = np.random.default_rng(0).beta(0.5, 0.7, 2740).round(2)
    episodes = tasks(scores, app=np.repeat([0, 1, 2], [1200, 40, 1500]))
    on_grid = ends(stats.rate_interval(episodes))
    monkeypatch.setattr("sim.stats.likelihood._MANY_TASKS", len(scores))
    exact = ends(stats.rate_interval(episodes))
    assert on_grid != exact and on_grid == pytest.approx(exact, abs=1e-6)
