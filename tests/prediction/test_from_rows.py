"""What-ifs from rows of results, through `new`, `tune --adopt` and `predict`."""

import numpy as np
import pytest
from made_up_runs import judged, looping
from scipy import stats

import sim


def predicted(*statistics, **changes):
    return sim.predict("s", *statistics, set=changes).predictions.set_index("statistic")


def test_failures_that_loop_to_the_cap_do_not_make_a_lower_budget_look_costly():
    rows = looping(250)
    sim.new("s", results=rows, budget=50)
    assert sim.tune("s", adopt=True).fits
    found = predicted("success", "cost", budget=25)
    slow = np.diff(stats.lognorm.cdf([25, 50], 0.5, scale=10))[0]
    true_loss = 0.6 * slow  # 2.0 points
    assert -0.06 < found.change_low["success"] < -true_loss < found.change_high["success"] < 0
    cut_cost = (0.002 * rows.steps.clip(upper=25) ** 1.5).mean()
    assert found.low["cost"] < cut_cost < found.high["cost"] < 1.15 * cut_cost


@pytest.mark.slow
def test_a_judge_that_picks_among_four_gains_what_enumeration_says():
    rows = judged(looping(300, trials=2))[["agent", "task", "trial", "verdict", "label"]]
    sim.new("s", results=rows, judge="verdict", human="label")
    assert sim.tune("s", adopt=True).fits
    found = predicted("true_success", **{"retry.attempts": 4}).loc["true_success"]
    chance = stats.beta.ppf((np.arange(1000) + 0.5) / 1000, 1.2, 0.8)
    rejected = 1 - 0.9 * chance - 0.3 * (1 - chance)
    exact = np.mean(0.9 * chance * (1 + rejected + rejected**2) + rejected**3 * chance)
    assert exact - 0.15 < found.low < exact < found.high < exact + 0.15


@pytest.mark.slow
def test_a_judge_that_never_passed_a_stopped_run_passes_few_under_a_lower_budget():
    rows = judged(looping(600), labelled=1)
    rows.loc[rows.steps == 50, "verdict"] = 0
    sim.new("s", results=rows, budget=50, judge="verdict", human="label")
    assert sim.tune("s", adopt=True).fits
    found = predicted("success", budget=10).loc["success"]
    assert found.low < (rows.verdict * (rows.steps <= 10)).mean() < found.high < found.low + 0.12


@pytest.mark.slow
def test_without_steps_retries_still_pay_for_dear_failures():
    rows = looping(300, trials=3).drop(columns="steps")
    rows["cost"] = np.where(rows.success, 0.1, 1) * np.random.default_rng(0).lognormal(0, 0.2, 900)
    sim.new("s", results=rows)
    assert sim.tune("s", adopt=True).fits
    passed, cost = (rows[name].to_numpy().reshape(-1, 3) for name in ("success", "cost"))
    in_a_row = (cost * (passed.cumsum(axis=1) == passed)).sum(axis=1).mean()
    found = predicted("cost", **{"retry.attempts": 3}).loc["cost"]
    assert found.low < in_a_row < found.high and found.estimate == pytest.approx(in_a_row, rel=0.06)
