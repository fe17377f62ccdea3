"""The benchmark world's steps and spending against closed forms."""

import math

import numpy as np
import pytest
from scipy import stats

import sim

N = 100_000
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
WEIGHTS = WEIGHTS / WEIGHTS.sum()
FAILS = 1 - math.exp(-1)  # at the default ability


def benchmark(**values):
    return sim.world("benchmark", set=values)


def assert_rate(found, exact):
    assert abs(found - exact) < 4.5 * math.sqrt(exact * (1 - exact) / N)


def test_failures_have_their_own_median_and_spread():
    world = benchmark(pace=1e4, pace_sd=0.4, failure_pace=0.7, failure_pace_sd=1.1)
    rows = world.trajectories(N, 1)
    logs, success = np.log(rows.column("steps") / 1e4), rows.column("success")
    for own, mean, sd in (logs[success], 0, 0.4), (logs[~success], 0.7, 1.1):
        assert own.mean() == pytest.approx(mean, abs=4.5 * sd / len(own) ** 0.5)
        assert own.std() == pytest.approx(sd, rel=4.5 / (2 * len(own)) ** 0.5)


@pytest.mark.parametrize(("link", "lasting"), [(0.0, 0.5), (0.6, 0.0), (-0.6, 0.5)])
def test_a_tasks_trials_share_a_part_of_their_pace_and_its_spread_stays(link, lasting):
    world = benchmark(
        task_sd=1.0, affinity_sd=2.0, pace=1e4, pace_difficulty=link, pace_lasting=lasting
    )
    first, second = np.log(world.trajectories(N, 2, trials=2).column("steps")).reshape(-1, 2).T
    assert first.std() == pytest.approx(0.5, rel=4.5 / (2 * N) ** 0.5)
    shared = link**2 + (1 - link**2) * lasting
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(shared, abs=4.5 / N**0.5)


def test_where_hard_tasks_are_long_a_budget_cuts_fewer_successes():
    world = benchmark(task_sd=1.2, affinity_sd=1.6, pace=20.0, pace_difficulty=0.8, budget=20)
    in_time = stats.norm.cdf(-0.8 * NODES / 0.6)
    assert_rate(world.trajectories(N, 3)["success"], np.exp(-np.exp(2 * NODES)) * in_time @ WEIGHTS)


@pytest.mark.parametrize("budget", [12, 1000, 10**9 - 1])
def test_a_runaway_takes_the_whole_budget_however_large_and_changes_no_outcome(budget):
    plain = benchmark(budget=budget)
    rows = plain.replace(runaway=0.3).trajectories(N, 4)
    assert (rows.column("failed") == plain.trajectories(N, 4).column("failed")).all()
    assert rows.column("steps").max() == budget
    too_slow = stats.norm.sf(math.log((budget - 1) / 10) / 0.5)
    assert_rate(rows[f"share[steps {budget}+]"], 0.3 * FAILS + (1 - 0.3 * FAILS) * too_slow)


def test_runaways_need_a_budget():
    with pytest.raises(sim.InputError, match=r"never end.*Set a budget"):
        benchmark(runaway=0.1)


def test_a_budget_of_millions_of_tokens_equals_its_bin():
    world = benchmark(pace=3e7, pace_sd=2.5, failure_pace=1.0)
    limited = world.replace(budget=50_000_001).trajectories(N, 5)
    cut = world.trajectories(N, 5)
    assert limited["success"] == pytest.approx(cut["success[budget 50000001]"], abs=2 / N)
    assert limited["steps"] == cut["steps[budget 50000001]"]


@pytest.mark.parametrize("pace", [0.0, 3.0, 1e7])
def test_spending_is_a_power_of_the_steps(pace):
    world = benchmark(
        pace=pace, pace_sd=2.0, step_cost=0.01, cost_growth=0.5, step_tokens=7.0, budget=10**9
    )
    rows = world.trajectories(1500, 6, trials=2)
    steps = rows.column("steps").astype(float)
    np.testing.assert_allclose(rows.column("cost"), 0.01 * steps**1.5, rtol=2e-5)
    assert (rows.column("tokens") == 7 * steps).all()
    assert not rows.has("seconds")


def test_a_batch_gives_each_table_its_own_pace_and_prices():
    world, names = benchmark(task_sd=1.0, budget=30), ["success", "steps", "cost"]
    values = {
        "step_cost": [0.1, 2.0],
        "cost_growth": [0.4, 0.0],
        "runaway": [0.5, 0.0],
        "pace_difficulty": [0.7, 0.0],
        "failure_pace": [0.0, 0.5],
    }
    found = world.statistics_of_many(names, values, 200, [1, 2], trials=2)
    for table in 0, 1:
        own = world.replace(**{key: column[table] for key, column in values.items()})
        assert found[table].tolist() == own.statistics_of(names, 200, table + 1, trials=2)


def test_a_share_counts_the_trajectories_in_its_ranges():
    columns = {
        "task": np.repeat([0, 1, 2], 2),
        "success": np.array([1, 0, 0, 0, 1, 1], bool),
        "steps": np.array([5, 50, 50, 60, 50, np.nan]),
    }
    rows = sim.Trajectories(columns)
    assert rows["share[steps 50+]"] == pytest.approx((1 / 2 + 1 + 1) / 3)
    assert rows["share[failed,steps <60]"] == pytest.approx((1 / 2 + 1 / 2 + 0) / 3)
    assert rows["share^2[steps 50+]"] == 1 / 2
    with pytest.raises(sim.InputError, match=r"share\[RANGES\]"):
        rows["share[airline]"]
