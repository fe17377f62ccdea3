"""The benchmark world against its twin and against quadrature."""

import math
import os
import subprocess
import sys

import benchmark_twin
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rng_twin import exp32
from scipy import stats

import sim
from sim.model.world import Piece

N = 200_000
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(120)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def benchmark(**values):
    return sim.world("benchmark", set=values)


def over_normal(function, mean, sd):
    """The mean of function(mean + sd·z), for each of the means."""
    return function(np.asarray(mean)[..., None] + sd * NODES) @ WEIGHTS


def success(log_hazard):
    return np.exp(-np.exp(log_hazard))


def assert_rate(found, exact, n=N):
    assert abs(found - exact) < 4.5 * math.sqrt(exact * (1 - exact) / n)


def assert_equals_twin(world, piece):
    rows = world.draw_piece(piece)
    for row in range(len(rows)):
        task, trial = divmod(row, piece.trials)
        twin = benchmark_twin.trajectory(world, piece.first + task, trial, *piece[3:])
        failed = sum(2**k for k, passed in enumerate(twin["passed"]) if not passed)
        found = [rows.column(name)[row] for name in ("failed", "n_rubrics", "steps", "length")]
        assert found == [failed, len(twin["passed"]), twin["steps"], twin["length"]]


def test_the_kernel_equals_its_twin_with_every_mechanism_on():
    world = benchmark(
        ability=1.5,
        task_sd=1.0,
        task_skew=0.6,
        affinity_sd=0.7,
        luck_sd=0.5,
        fatal=0.3,
        length_power=0.8,
        budget=90,
        pace_difficulty=0.5,
        pace_lasting=0.4,
        failure_pace=0.3,
        failure_pace_sd=0.9,
        runaway=0.3,
        stretch=1.5,
        split=2,
        rubrics={1: 2, 5: 1, 16: 1},
        length={0: 1, 2.5: 3},
        shape=[{"group": "a", "count": 3}, {"group": "b", "rubrics": 3, "length": 7, "count": 2}],
        effects={"b": -0.6},
    )
    assert_equals_twin(world, Piece(900, 250, 3, 5, 6))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.fixed_dictionaries(
        {
            "ability": st.floats(-15, 15),
            **dict.fromkeys(["task_sd", "affinity_sd", "luck_sd"], st.floats(0, 8)),
            "task_skew": st.sampled_from([0.0, 0.005, 0.02, -0.7, 1.0]),
            "fatal": st.floats(0, 1),
            "rubrics": st.integers(1, 32),
            "pace": st.sampled_from([0.0, 1.0, 7.3]),
            "pace_sd": st.sampled_from([0.0, 0.5, 3.0]),
            "budget": st.integers(0, 40),
        },
        optional={
            "pace_difficulty": st.floats(-1, 1),
            "pace_lasting": st.floats(0, 1),
            "failure_pace": st.floats(-10, 10),
            "failure_pace_sd": st.floats(0, 5),
        },
    ),
    st.integers(0, 10**9),
    st.integers(0, 2**64 - 1),
)
def test_the_kernel_equals_its_twin_anywhere(values, first, seed):
    assert_equals_twin(benchmark(**values), Piece(first, 4, 2, seed, seed // 3))


@pytest.mark.parametrize("skew", [-0.8, 0.02, 0.6])
def test_skewed_difficulty_is_a_lognormal_with_the_mean_0_and_the_spread_task_sd(skew):
    lognormal = stats.lognorm(abs(skew))
    draws = lognormal.ppf((np.arange(2000) + 0.5) / 2000)
    difficulty = 2.5 * np.sign(skew) * (draws - lognormal.mean()) / lognormal.std()
    chances = success(difficulty - 1)
    world = benchmark(ability=1.0, task_sd=2.5, task_skew=skew)
    found = world.statistics_of(["success", "pass^2"], N, seed=3, trials=2)
    assert_rate(found[0], chances.mean())
    assert_rate(found[1], (chances**2).mean())


def test_a_large_tables_precomputed_paces_equal_a_small_ones():
    world = benchmark(rubrics=3, pace_sd=1.3)
    small, large = (world.trajectories(tasks, 1).column("steps") for tasks in (4000, 5000))
    assert (small == large[:4000]).all()


def test_the_portable_exp_is_within_its_stated_error():
    for x in np.linspace(-79, 79, 400, dtype=np.float32):
        assert float(exp32(x)) == pytest.approx(math.exp(x), rel=1e-5)


@pytest.mark.parametrize("rubrics", [1, 6])
def test_success_and_repeated_trials_match_quadrature(rubrics):
    world = benchmark(
        ability=2.0,
        task_sd=1.6,
        affinity_sd=1.2,
        luck_sd=0.8,
        fatal=0.4,
        rubrics=rubrics,
        length=9,
        length_power=0.7,
    )
    lasting = 0.7 * math.log(9) - 2 + math.hypot(1.6, 1.2) * NODES
    on_task = over_normal(success, lasting, 0.8)
    rows = world.trajectories(N, 1, trials=4)
    assert_rate(rows["success"], on_task @ WEIGHTS)
    for k in 2, 4:
        assert_rate(rows[f"pass^{k}"], on_task**k @ WEIGHTS)
        assert_rate(rows[f"pass@{k}"], 1 - (1 - on_task) ** k @ WEIGHTS)


def test_two_agents_joint_success_matches_quadrature():
    one, other = (benchmark(ability=a, task_sd=2.1, affinity_sd=1.2) for a in (0.2, 1.5))
    first, second = (over_normal(success, 2.1 * NODES - a, 1.2) for a in (0.2, 1.5))
    a, b = one.trajectories(N, 1, task_seed=9), other.trajectories(N, 2, task_seed=9)
    assert_rate((a.column("success") & b.column("success")).mean(), first * second @ WEIGHTS)
    both = sim.Trajectories.combine({"a": a, "b": b})
    assert_rate(both["disagreement"], (first + second - 2 * first * second) @ WEIGHTS)
    elsewhere = other.trajectories(N, 2).column("success")
    assert_rate((a.column("success") & elsewhere).mean(), (first @ WEIGHTS) * (second @ WEIGHTS))


def test_fatal_errors_and_weights_set_the_score():
    passes = math.exp(-math.exp(-1))
    goes_on = 1 - 0.5 * (1 - passes)
    exact = sum(weight * goes_on**k * passes for k, weight in enumerate([0.1, 0.2, 0.7]))
    for tasks in {"rubrics": 3, "weights": "1/2/7"}, {"shape": [{"weights": [1, 2, 7]}]}:
        assert_rate(benchmark(ability=1.0, fatal=0.5, **tasks).trajectories(N, 3)["score"], exact)


def test_longer_tasks_are_harder_and_more_rubrics_of_the_same_task_are_not():
    world = benchmark(ability=2.0, rubrics=4)
    rate = math.exp(-4 * math.exp(-2))
    for changes, success_rate, score in (
        ({"split": 2}, rate, rate ** (1 / 8)),
        ({"rubrics": 8, "length": 4}, rate, rate ** (1 / 8)),
        ({"stretch": 2.0}, rate**2, rate ** (2 / 4)),
        ({"rubrics": 8}, rate**2, rate ** (2 / 8)),
    ):
        rows = world.replace(**changes).trajectories(N, 4)
        assert_rate(rows["success"], success_rate)
        assert_rate(rows["score"], score)


def test_a_budget_cuts_off_the_slow_and_equals_its_bin():
    world = benchmark(ability=3.0, rubrics=5, pace=8.0, pace_sd=0.6)
    limited = world.replace(budget=50).trajectories(N, 5)
    in_time = stats.norm.cdf(math.log(50 / 40) / 0.6)
    assert_rate(limited["success"], math.exp(-5 * math.exp(-3)) * in_time)
    unlimited = world.trajectories(N, 5)
    assert limited["success"] == pytest.approx(unlimited["success[budget 50]"], abs=2 / N)
    assert limited["steps"] == unlimited["steps[budget 50]"]


def test_groups_have_exactly_their_counts_and_their_own_difficulty():
    world = benchmark(groups="airline:50 retail:115", **{"effects.retail": -1.0})
    assert np.bincount(world.trajectories(165, 1).column("group")).tolist() == [50, 115]
    assert np.bincount(world.trajectories(33, 1).column("group")).tolist() == [10, 23]
    rows = world.trajectories(N, 1)
    assert_rate(rows["success[airline]"], success(0), N * 50 / 165)
    assert_rate(rows["success[group retail]"], success(-1), N * 115 / 165)


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"rubrics": 33}, "from 1 to 32"),
        ({"rubrics": "3:x"}, "a count"),
        ({"rubrics": 2.5}, "whole number"),
        ({"rubrics": 20, "split": 2}, "over 32 rubrics"),
        ({"length": -1}, "length must be"),
        ({"effects.retail": 1.0}, "unknown group 'retail'"),
        ({"rubrics": 3, "weights": "1/2"}, "no pattern for the tasks with 3 rubrics"),
        ({"shape": "mypcbench", "rubrics": 8}, "set split"),
        ({"shape": [{"length": 3}], "length": 8}, "set stretch"),
        ({"shape": [{"lenght": 3}]}, "Did you mean 'length'"),
        ({"shape": [{"group": "a"}, {}]}, "every entry or in none"),
    ],
)
def test_bad_tasks_are_refused_by_their_cause(values, words):
    with pytest.raises(sim.InputError, match=words):
        benchmark(**values)


BYTES = """
import hashlib, sys, sim
digest = hashlib.sha256()
for name, values in {
    "benchmark": dict(rubrics="2 7", task_sd=2, affinity_sd=1, luck_sd=1, fatal=0.3, budget=70),
    "rubric": dict(task_sd=1),
    "web": dict(task_sd=1),
}.items():
    world = sim.world(name, set=values | {"stages": "whole_task"})
    digest.update(world.trajectories(5000, 1, trials=3).to_frame().to_csv().encode())
    found = world.statistics_of(["score", "pass^2"], 10**5, 1, 3, threads=int(sys.argv[1]))
    digest.update(repr(found).encode())
print(digest.hexdigest())
"""


@pytest.mark.slow
def test_the_bytes_are_the_same_on_any_thread_count_and_cpu():
    def digest(threads, **environment):
        command = [sys.executable, "-c", BYTES, threads]
        return subprocess.check_output(command, env=os.environ | environment)

    assert digest("1") == digest("2") == digest("2", NUMBA_CPU_NAME="generic")
