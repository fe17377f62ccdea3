import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sim
from sim.core.portable import NORMAL

TASKS = {"groups": "easy:1 hard:3", "length": "1:2 5:1", "effects": {"hard": 1.5}}
SPREADS = {"task_sd": 2.0, "task_skew": 0.6, "affinity_sd": 0.8, "luck_sd": 0.7}


def expected(world, name, **values):
    return world._quadrature().expected(name, {k: np.array(v) for k, v in values.items()})


def test_it_agrees_with_simulation_in_every_kind_of_bin():
    world = sim.world("benchmark").replace(ability=2.0, length_power=0.6, **TASKS, **SPREADS)
    names = ["success", "pass^4[hard]", "pass@4[length 2+]", "pass@2[easy,length <2]"]
    simulated = world.statistics_of(names, 400_000, 1, 4)
    for name, value, share in zip(names, simulated, [1, 3 / 4, 1 / 3, 1 / 6], strict=True):
        error = np.sqrt(value * (1 - value) / (400_000 * share))
        assert abs(expected(world, name)[0] - value) < 4 * error


@pytest.mark.parametrize("spread", [0.0, 0.3, 5.0])
@pytest.mark.parametrize("k", [1, 8, 10_000])
def test_it_agrees_with_a_plain_sum_over_the_quantiles(spread, k):
    abilities = np.linspace(-6, 12, 73) + 0.01
    chances = np.exp(-np.exp(spread * NORMAL - abilities[:, None]))
    world = sim.world("benchmark").replace(task_sd=spread)
    for sign, exact in ("^", chances**k), ("@", 1 - (1 - chances) ** k):
        found = expected(world, f"pass{sign}{k}", ability=abilities)
        assert found == pytest.approx(exact.mean(axis=1), abs=1e-3)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-14, 14), st.floats(-14, 14), st.floats(0, 8), st.floats(-1, 1))
def test_solving_gives_each_group_its_rate(easy, hard, spread, skew):
    world = sim.world("benchmark").replace(**TASKS, task_sd=spread, task_skew=skew, luck_sd=1.0)
    rates = 1 / (1 + np.exp(-np.array([[easy], [hard]])))
    solved = world._quadrature().solve({"ability": rates[0], "effects.hard": rates[1]}, {})
    world = world.with_values({key: value[0] for key, value in solved.items()})
    for group, logit in ("easy", easy), ("hard", hard):
        rate = expected(world, f"success[{group}]")[0]
        assert np.log(rate / (1 - rate)) == pytest.approx(logit, abs=1e-3)


def test_it_declines_what_it_cannot_integrate():
    world = sim.world("benchmark")
    for name in "score", "steps", "success[budget 5]", "success[failed]", "pass^2[trial 4-7]":
        assert expected(world, name) is None
    assert expected(world.replace(budget=5), "success") is None
    assert expected(world, "success", stretch=[1.0, 2.0]) is None
    assert world.then(sim.judges.PerRubric())._quadrature() is None
