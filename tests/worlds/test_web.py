import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from web_twin import trajectory

from sim import InputError, stats
from sim.worlds.web import Web

N = 400_000
LENGTHS = {
    length: tasks / 300 / len(lengths)
    for lengths, tasks in [(range(2, 6), 83), (range(6, 11), 143), (range(11, 17), 74)]
    for length in lengths
}
chance = st.floats(0, 0.4) | st.just(1.0)


def assert_matches_twin(world, seed, start, n):
    for row in world.simulate(n, seed, start=start).to_dict("records"):
        task = row.pop("task")
        assert row == trajectory(world, seed, task)


def assert_mean(values, expected):
    assert abs(values.mean() - expected) < 4 * values.std() / math.sqrt(len(values))


def over_tasks(function):
    return sum(share * function(length, (length + 1) // 2) for length, share in LENGTHS.items())


def test_kernel_equals_its_twin_across_a_block_boundary():
    assert_matches_twin(Web(explorers=0.5, overlook=0.5), 3, 700, 1500)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    world=st.builds(
        Web,
        benchmark=st.sampled_from(["deep", "shallow"]),
        **dict.fromkeys(["explorers", "recover", "repair", "overlook", "probe"], st.floats(0, 1)),
        **dict.fromkeys(["dead_end", "slip"], chance),
        **dict.fromkeys(["explorer_wander", "greedy_wander"], st.floats(0, 20)),
        detour_steps=st.integers(0, 100),
        loop_steps=st.floats(0, 500),
        loop_limit=st.integers(0, 511),
        adjudicate=st.booleans(),
    ),
    start=st.integers(0, 10**10).map(lambda block: block // 1024 * 1024),
)
def test_kernel_equals_its_twin_for_any_parameters(world, start):
    assert_matches_twin(world, 11, start, 40)


@pytest.mark.parametrize(("explorers", "stuck", "slip"), [(0.0, 0.07, 0.15), (1.0, 0.014, 0.09)])
def test_success_is_the_product_of_surviving_each_step_and_requirement(explorers, stuck, slip):
    runs = Web(explorers=explorers).columns(N, 1)
    assert_mean(runs["success"], over_tasks(lambda L, K: (1 - stuck) ** L * (1 - slip) ** K))


def test_the_probe_pays_the_conjunction_penalty():
    assert_mean(Web().columns(N, 2)["probe"], over_tasks(lambda L, K: 0.65**K))
    assert_mean(Web(benchmark="shallow").columns(N, 2)["probe"], (0.65 + 0.65**2) / 2)


def test_wandering_and_loops_have_their_stated_means():
    runs = Web(explorers=1.0, dead_end=0.0, slip=0.0).columns(N, 3)
    assert_mean(runs["steps"] / runs["reference_steps"], 2.25)
    loops = Web(explorers=0.0, dead_end=1.0, greedy_wander=0.0).columns(N, 3)["steps"] - 1
    assert loops.max() == 120
    assert_mean(loops, 25 * (1 - (25 / 26) ** 120))


@pytest.mark.parametrize(("adjudicate", "passed"), [(False, 0.1), (True, 3 * 0.01 * 0.9 + 0.001)])
def test_labellers_overlook_a_single_violation_but_never_invent_one(adjudicate, passed):
    runs = Web(adjudicate=adjudicate).columns(N, 4)
    assert runs["label"][runs["success"]].all()
    assert_mean(runs["label"][np.bitwise_count(runs["violated"]) == 1], passed)


def test_a_run_is_the_same_whatever_the_total_and_the_threads():
    whole = pd.DataFrame(Web().columns(200_000, 5, threads=2))
    assert whole.equals(pd.DataFrame(Web().columns(200_000, 5)))
    part = pd.DataFrame(Web().columns(10, 5, start=131_070))
    assert part.equals(whole[131_070:131_080].reset_index(drop=True))


def test_switching_a_mechanism_off_moves_no_other():
    before, after = Web().simulate(3000, 6), Web(loop_steps=0.0).simulate(3000, 6)
    assert before.drop(columns="steps").equals(after.drop(columns="steps"))
    assert before.query("stuck == 0").equals(after.query("stuck == 0"))
    assert after.steps.sum() < before.steps.sum()


def test_statistics_equal_those_of_the_table():
    world, n = Web(), 70_000
    table, tally = world.simulate(n, 7), world.tally(n, 7, threads=2)
    explorer = table.query("agent == 'explorer'")
    expected = {
        "success": table.success.mean(),
        "stuck[medium]": table.query("6 <= reference_steps <= 10").stuck.mean(),
        "label[explorer,hard]": explorer.query("reference_steps >= 11").label.mean(),
        "probe[easy]": table.query("reference_steps <= 5").probe.mean(),
        "steps[greedy,failed]": table.query("agent == 'greedy' and success == 0").steps.mean(),
        "efficiency[explorer]": stats.efficiency(
            explorer.steps, explorer.reference_steps, explorer.success
        ),
    }
    assert {name: tally[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    assert world.observe(list(expected), n, 7) == [tally[name] for name in expected]


def test_efficiency_ignores_the_loops_of_failed_runs():
    assert Web(greedy_wander=0.0).summary(5000, 8)["efficiency[greedy]"] == 1


def test_an_empty_group_is_undefined_and_a_mistyped_one_is_refused():
    tally = Web(benchmark="shallow").tally(100, 9)
    assert math.isnan(tally["success[hard]"])
    with pytest.raises(InputError, match=r"Did you mean 'success\[greedy\]'"):
        tally["success[gredy]"]
