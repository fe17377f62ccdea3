import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judge_twins import verdict

from sim import InputError
from sim.judges import AllScreenshots, Filtered, LastScreenshot, Outage, PerRubric, WholeTask
from sim.worlds.rubric import Rubric
from sim.worlds.web import Web

N = 200_000
WEB_JUDGES = [AllScreenshots(), LastScreenshot(), Filtered()]
RUBRIC_JUDGES = [PerRubric(), WholeTask(), Outage(), Outage(strikes="rubric")]


def any_parameters(model, **others):
    floats = [key for key, field in model.model_fields.items() if field.annotation is float]
    return st.builds(model, **dict.fromkeys(floats, st.floats(0, 1)), **others)


def runs_for(judge, n, start=0):
    if "steps" in judge.reads:
        return Web().simulate(n, 1, start=start)[list(judge.reads)]
    world = Rubric(shape="1x1 2x5:3 4x9:3 9x32", budget=1000)
    return pd.DataFrame(world.masks(n, 1, start=start))[list(judge.reads)]


def assert_matches_twin(judge, start, n):
    runs = runs_for(judge, n, start)
    rows = enumerate(runs.to_dict("records"), start)
    expected = [verdict(judge, run, 2, index) for index, run in rows]
    assert judge.grade(runs, 2, start=start).tolist() == expected


def assert_rate(flags, expected):
    assert abs(flags.mean() - expected) < 4 * math.sqrt(expected * (1 - expected) / len(flags))


def identical(**columns):
    return {name: np.full(N, value) for name, value in columns.items()}


@pytest.mark.parametrize("judge", WEB_JUDGES + RUBRIC_JUDGES, ids=str)
def test_each_judge_equals_its_twin_across_a_block_boundary(judge):
    assert_matches_twin(judge, 801, 500)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.one_of(
        *map(any_parameters, (AllScreenshots, LastScreenshot, PerRubric, WholeTask)),
        any_parameters(Filtered, threshold=st.integers(1, 5)),
        any_parameters(Outage, strikes=st.sampled_from(["rubric", "task"])),
    )
)
def test_judges_equal_their_twins_for_any_parameters(judge):
    assert_matches_twin(judge, 5, 40)


@pytest.mark.parametrize(
    ("judge", "seen", "believed"),
    [
        (AllScreenshots(), 20 / 50, 0.08),
        (LastScreenshot(), 0.7 * 0.99**30, 0),
        (Filtered(), (243 / 256) * 20 / (20 + 0.0523 * 30), 0),
        (Filtered(threshold=1), 20 / 50, 0),
    ],
    ids=str,
)
def test_web_judges_pass_as_often_as_evidence_seen_and_misread_one_by_one(judge, seen, believed):
    rng = np.random.default_rng(3)
    for violated in 0, 0b0110:
        truth = violated >> np.arange(4) & 1 > 0
        perceived = (rng.random((N, 4)) < seen) & (truth ^ (rng.random((N, 4)) < 0.085))
        expected = ~perceived.any(axis=1) | truth.any() & (rng.random(N) < believed)
        passed = judge.grade(identical(requirements=4, violated=violated, steps=30), 3)
        assert abs(passed.mean() - expected.mean()) < 4 * math.sqrt(2 * expected.var() / N)


@pytest.mark.parametrize(("ratio", "invents"), [(0.0, 0.0), (0.25, 0.05), (3.0, 0.6), (50.0, 1.0)])
def test_a_web_judge_misses_and_invents_violations_at_different_rates(ratio, invents):
    judge = LastScreenshot(visibility=0.5, fade=0.0, misread=0.2, invent_ratio=ratio)
    assert_matches_twin(judge, 5, 40)
    all_violated = judge.grade(identical(requirements=2, violated=0b11, steps=9), 3)
    assert_rate(all_violated, (1 - 0.5 * 0.8) ** 2)
    all_met = judge.grade(identical(requirements=2, violated=0, steps=9), 3)
    assert all_met.mean() == pytest.approx((1 - 0.5 * invents) ** 2, abs=2 / math.sqrt(N))


def test_false_fails_and_rubric_outage_pay_the_conjunction_penalty_and_task_outage_does_not():
    perfect = identical(rubrics=6, failed=0)
    assert_rate(PerRubric().grade(perfect, 4) == 0, 0.95**6)
    assert_rate(Outage(strikes="rubric").grade(perfect, 4) == 0, 0.9**6)
    lost = Outage(strikes="task").grade(perfect, 4)
    assert_rate(lost == 0, 0.9)
    assert set(lost.tolist()) == {0, 0b111111}


def test_taint_reaches_only_the_neighbours_of_a_failure():
    judge = WholeTask(false_pass=0.0, false_fail=0.0, dilution=0.0, taint=1.0)
    runs = {"rubrics": [7, 3, 32, 5], "failed": [0b0001000, 0b100, 1 << 31, 0]}
    assert judge.grade(runs, 5).tolist() == [0b0011100, 0b110, 3 << 30, 0]


@pytest.mark.parametrize("judge", [AllScreenshots(), WholeTask()], ids=str)
def test_a_verdict_is_the_same_whatever_the_total_and_the_threads_and_changes_no_run(judge):
    runs = runs_for(judge, 150_000)
    whole = judge.grade(runs, 6, threads=2)
    assert np.array_equal(whole, judge.grade(runs, 6))
    assert np.array_equal(
        whole[131_069:131_080], judge.grade(runs[131_069:131_080], 6, start=131_069)
    )
    assert runs.equals(runs_for(judge, 150_000))


def test_judges_that_share_a_seed_err_independently():
    runs = identical(requirements=1, violated=1, steps=20)
    first, second = AllScreenshots().grade(runs, 7), Filtered(threshold=1).grade(runs, 7)
    assert abs(np.corrcoef(first, second)[0, 1]) < 4 / math.sqrt(N)


def test_no_runs_give_no_verdicts():
    assert Filtered().grade(Web().simulate(5, 1)[:0], 1).tolist() == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"steps": [3, -1]}, "steps = -1: give a whole number from 0 to 100,000"),
        ({"steps": [3, 2**32 + 1]}, "steps = 4294967297"),
        ({"steps": [3, 4.5]}, "'steps': give one whole number for each"),
        ({"steps": [3]}, "one value for each trajectory"),
        ({"requirements": [0, 2]}, "requirements = 0"),
        ({"violated": [0, 4]}, "beyond the requirements"),
    ],
)
def test_bad_columns_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        Filtered().grade({"requirements": [2, 2], "violated": [0, 1], "steps": [3, 4]} | change, 1)


def test_the_other_worlds_runs_are_refused():
    with pytest.raises(InputError, match="per_rubric reads: rubrics, failed"):
        PerRubric().grade(Web().simulate(5, 1), 1)
    with pytest.raises(InputError, match="No column 'requirements'"):
        Filtered().grade(Rubric().masks(5, 1), 1)
