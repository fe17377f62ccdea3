import csv
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rubric_twin import trajectory
from scipy import integrate, stats
from studykit import public_data

from sim import InputError
from sim.stats.conjunction import k_eff
from sim.worlds.rubric import MODES, Rubric
from sim.worlds.rubric.shapes import cells

CHANCES = [
    "slip",
    "stress",
    "skip",
    "stop",
    "stop_per_app",
    "abandon",
    "shortcut",
    "hallucinate",
    "partial",
]
QUIET = Rubric(**dict.fromkeys(CHANCES, 0.0), correlation=0.0, budget=1000)
BUSY = Rubric(**dict.fromkeys(CHANCES, 0.06), steps_per_rubric=9.0, retry_steps=14.0, grind=30.0)
N = 400_000


def assert_matches_twin(world, seed, start, n):
    for row in world.simulate(n, seed, start=start).to_dict("records"):
        expected = trajectory(world, seed, row["task"])
        row["modes"] = {mode for mode in MODES if row[mode]}
        assert {key: row[key] for key in expected} == expected


def assert_rate(measured, expected):
    assert abs(measured - expected) < 4 * math.sqrt(expected * (1 - expected) / N)


def test_kernel_equals_its_twin_where_every_mode_strikes():
    assert all(BUSY.simulate(1500, 3, start=700)[list(MODES)].any())
    assert_matches_twin(BUSY, 3, 700, 1500)


def test_kernel_equals_its_twin_with_lognormal_pace_and_difficulty():
    assert_matches_twin(BUSY.replace(pace_sd=0.5, task_sd=0.8), 5, 100, 400)


def test_a_lognormal_pace_meets_the_budget_as_its_distribution_says():
    world = QUIET.replace(pace_spread=0, pace_sd=0.4, steps_per_rubric=10, shape="1x6", budget=100)
    tally, pace = world.tally(N, 1), stats.lognorm(0.4, scale=math.exp(-(0.4**2) / 2))
    for budget in 40, 70, 100:
        assert_rate(tally[f"perfect_within[{budget}]"], pace.cdf((budget - 3) / 60))


def test_pace_moves_no_other_draw():
    unhurried = BUSY.replace(budget=10_000)
    plain, varied = (unhurried.replace(pace_sd=sd).masks(2000, 1) for sd in (0, 0.4))
    assert np.array_equal(plain["failed"], varied["failed"])
    assert not np.array_equal(plain["steps"], varied["steps"])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    chances=st.fixed_dictionaries({key: st.floats(0, 0.3) | st.just(1.0) for key in CHANCES}),
    steps=st.fixed_dictionaries(
        {key: st.floats(0, 30) for key in ("steps_per_rubric", "retry_steps", "grind")}
    ),
    correlation=st.floats(0, 1),
    budget=st.integers(4, 400),
    shape=st.sampled_from(["study", "mypcbench", "1x1", "32x32 5x32 100x31 1x32"]),
    seed=st.integers(0, 2**64 - 1),
)
def test_kernel_equals_its_twin_anywhere(chances, steps, correlation, budget, shape, seed):
    world = Rubric(**chances, **steps, correlation=correlation, budget=budget, shape=shape)
    assert_matches_twin(world, seed, 0, 25)


@pytest.mark.parametrize("rubrics", [1, 6, 32])
def test_slips_alone_give_q_to_the_k(rubrics):
    tally = QUIET.replace(slip=0.1, shape=f"1x{rubrics}").tally(N, 1)
    assert_rate(tally["perfect"], 0.9**rubrics)
    assert_rate(tally["score"], 0.9)


def test_the_trajectory_factor_gives_its_integral_and_keeps_the_score():
    tally = QUIET.replace(slip=0.1, stress=0.05, correlation=0.8, shape="3x7").tally(N, 1)
    expected, _ = integrate.quad(lambda u: (1 - 0.2 * (1 + 0.8 * (4 * u**3 - 1))) ** 7, 0, 1)
    assert_rate(tally["perfect"], expected)
    assert_rate(tally["score"], 0.8)


@pytest.mark.parametrize(
    ("change", "perfect", "score"),
    [
        ({"skip": 0.2}, 0.8**3, 0.8),
        ({"abandon": 0.2}, 0.8**3, (0.8 + 0.8**2 + 0.8**3) / 3),
        ({"stop": 0.2, "stop_per_app": 0.1}, 0.6, 0.6 + 0.4 * 2.5 / 6),
        ({"shortcut": 0.4}, 0.6 + 0.4 * 0.5**6, 0.8),
        ({"partial": 0.3, "hallucinate": 0.1}, 0.8**6, 0.8),
    ],
)
def test_each_mechanism_alone_has_its_closed_form(change, perfect, score):
    tally = QUIET.replace(**change, shape="3x6").tally(N, 2)
    assert_rate(tally["perfect"], perfect)
    assert_rate(tally["score"], score)


def test_the_tally_agrees_with_the_rows():
    rows, tally = BUSY.simulate(5000, 4), BUSY.tally(5000, 4)
    few, many, zero = rows[rows.n_apps == 1], rows[rows.n_apps >= 7], rows[rows.score == 0]
    kinds, outcomes = (np.array(list("".join(rows[name]))) for name in ("kinds", "outcomes"))
    expected = {
        "perfect": rows.perfect.mean(),
        "score[2-3]": rows.score[rows.n_apps.between(2, 3)].mean(),
        "perfect[rubrics 8+]": rows.perfect[rows.n_rubrics >= 8].mean(),
        "score_drop[1,7+]": few.score.mean() - many.score.mean(),
        "k_eff[1]": math.log(few.perfect.mean()) / math.log(few.score.mean()),
        "steps": rows.steps.mean(),
        "zero_score": len(zero) / len(rows),
        "zero_score_steps": zero.steps.mean(),
        "perfect_within[50]": BUSY.replace(budget=50).simulate(5000, 4).perfect.mean(),
        "side_effect_pass": (outcomes[kinds == "S"] == "P").mean(),
        "knowledge_pass": (outcomes[kinds == "K"] == "P").mean(),
    } | {f"mode[{mode}]": rows[mode].mean() for mode in MODES}
    assert {name: tally[name] for name in expected} == pytest.approx(expected)
    assert math.isnan(tally["perfect[50+]"])
    by_task = BUSY.rubric_rows(5000, 4).groupby("task").success.mean()
    assert by_task.tolist() == pytest.approx(rows.score.tolist())


def test_a_trajectory_is_the_same_whatever_the_total_or_the_threads():
    whole = BUSY.simulate(3000, 5).iloc[1500:1510].reset_index(drop=True)
    pd.testing.assert_frame_equal(BUSY.simulate(10, 5, start=1500), whole)
    assert BUSY.summary(10**6, 5, threads=1) == BUSY.summary(10**6, 5, threads=2)
    assert BUSY.tally(300_000, 5)["perfect"] == (BUSY.masks(300_000, 5)["failed"] == 0).mean()


@pytest.mark.parametrize("chance", CHANCES)
def test_switching_a_mechanism_off_moves_no_other_draw(chance):
    before = BUSY.replace(budget=10_000)
    on, off = before.masks(3000, 6), before.replace(**{chance: 0.0}).masks(3000, 6)
    assert (on["side"] == off["side"]).all()
    assert (on["failed"] != off["failed"]).any()
    if chance != "skip":  # an app no longer skipped may now be abandoned
        assert not (off["failed"] & ~on["failed"]).any()


def test_k_eff_of_the_papers_opus_falls():
    assert (k_eff(0.66, 0.874), k_eff(0.36, 0.679)) == pytest.approx((3.09, 2.64), abs=0.005)
    assert math.isnan(k_eff(0, 0.4))


def test_the_real_shape_is_that_of_the_public_tasks():
    with public_data("mypcbench_tasks.csv").open() as stream:
        tasks = [(int(row["n_apps"]), int(row["n_rubrics"])) for row in csv.DictReader(stream)]
    assert cells("mypcbench") == Counter(tasks)


@pytest.mark.parametrize("shape", ["", "1x33", "0x3", "real", "1x5:0", "1x5:9999999"])
def test_a_bad_shape_is_refused(shape):
    with pytest.raises(InputError, match="shape"):
        Rubric().replace(shape=shape)
