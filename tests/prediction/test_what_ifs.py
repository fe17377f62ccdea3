"""Varied settings and their costs, a judge's figure beside the true one, and frozen what-ifs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from drawkit import ABILITIES, PLAN, RATES, add_claim, ends, with_draws
from hypothesis import given, settings
from hypothesis import strategies as st
from studykit import trajsim

import sim
from sim.prediction.frontier import worthwhile

ERROR = 4 * 0.5 / np.sqrt(8000)
QUANTILES = np.quantile(RATES, [0.025, 0.5, 0.975])
TWICE = '[[controls]]\nid = "twice"\nset = { "retry.attempts" = 2 }\n'


def test_the_true_figure_stands_beside_a_judges(known):
    lenient = {"pass_fail.false_pass": 0.5, "pass_fail.false_fail": 0.0}
    found = sim.predict("mine", "a.success", "a.steps", set=lenient)
    success, steps = found.to_dict()["predictions"]
    assert ends(success) == pytest.approx(QUANTILES + (1 - QUANTILES) / 2, abs=ERROR)
    assert ends(success["true"]) == pytest.approx(QUANTILES, abs=ERROR) and steps["true"] is None
    assert "a, judged" in found._repr_markdown_() and "a, true" in found._repr_markdown_()
    assert found.predictions.true_estimate[0] == success["true"]["estimate"]


def test_varied_attempts_give_success_and_cost_by_their_closed_forms():
    steps = "pace = 10\npace_sd = 0\nstep_cost = 0.1"
    with_draws("model,n,success\na,40,55%\n", {"a.ability": ABILITIES}, steps)
    found = sim.predict("mine", vary={"retry.attempts": {"values": [1, 2, 9, 10]}})
    rate, entries = QUANTILES[1], found.to_dict()["frontier"]
    solved = 1 - (1 - rate) ** np.array([1, 2, 9, 10])
    assert found.predictions.estimate.tolist() == pytest.approx(solved, abs=ERROR)
    assert found.predictions["retry.attempts"].tolist() == [1, 2, 9, 10]
    costs = [entry["cost"]["estimate"] for entry in entries]
    assert costs == pytest.approx(solved / rate, abs=3 * ERROR)
    # Each attempt buys successes at one price, and the tenth gains far under a task of the 40.
    worth = [entry for entry in entries if entry["worth_it"]]
    assert [e["price"]["estimate"] for e in worth] == pytest.approx(
        [1 / rate] * len(worth), rel=0.1
    )
    assert entries[2]["worth_it"] != entries[3]["worth_it"]
    assert [picture.name for picture in found.document().pictures] == ["cost", "predictions"]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 30), st.integers(0, 30)), min_size=1, max_size=8))
def test_whatever_a_success_is_worth_a_best_setting_is_marked(points):
    costs, successes = np.array(points, float).T
    steps = worthwhile(list(costs[:, None]), list(successes[:, None]), least=1)
    marked = [step.setting for step in steps]
    for worth in 0.3, 1, 2.5, 100:
        gains = worth * successes - costs
        assert max([0, *gains[marked]]) == pytest.approx(max(0, *gains))
    for own in marked:
        assert not ((costs < costs[own]) & (successes >= successes[own])).any()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--vary budget=10,20 --set budget=5", "both set and varied"),
        ("--vary budget=1:300:300", "over the limit of 200"),
        ("--vary retry.attempts=0,2", "attempts"),
        ("--vary bugdet=1,2", "mean 'budget'"),
    ],
)
def test_a_bad_list_of_settings_is_refused(known, flags, words):
    done = trajsim("predict", "mine", *flags.split())
    assert done.code == 2 and words in done.err


@pytest.fixture
def planned(known):
    add_claim("more", "a.success under twice", 0.55, role="held-out")
    add_claim("gain", "a.success under twice - a.success", 0.15, role="held-out")
    plan = PLAN.read_text().replace(
        "seed =", 'findings = [{ text = "{a.success under twice}" }]\nseed ='
    )
    PLAN.write_text(plan + TWICE)


def test_a_claim_tests_a_measurement_under_a_what_if(planned):
    result = sim.run("mine")
    more, gain = (claim["conditions"][0]["true"] for claim in result.to_dict()["claims"])
    assert list(more.values()) == pytest.approx(1 - (1 - QUANTILES[[1, 0, 2]]) ** 2, abs=ERROR)
    assert gain["median"] == pytest.approx(np.median(RATES * (1 - RATES)), abs=ERROR)
    assert result.passed("more", "gain") and result.to_dict()["controls"] == []
    assert result.under("twice", "a.success") == result["a.success under twice"]
    shown = result._repr_markdown_()
    assert "rests on the what-if twice" in shown and "2 tries at a task" in shown


@pytest.mark.slow
def test_one_command_says_whether_a_frozen_prediction_came_true(planned):
    sim.register("mine")
    sim.freeze("mine")
    assert "retry.attempts = 2" in Path("outputs/mine/report.md").read_text()

    def checked(wins, agent="a", *flags):
        rows = pd.DataFrame({"agent": agent, "task": range(40), "success": np.arange(40) < wins})
        rows.to_csv("real.csv", index=False)
        return trajsim("verify", "mine", "--results", "real.csv", *flags)

    done = checked(32, "a", "--json")
    more, gain = done.json["studies"][0]["outcomes"]
    assert done.code == 0 and more["came_true"] and more["conditions"][0]["within"]
    assert gain["conditions"][0]["real"] == pytest.approx(0.8 - 0.55)
    done = checked(24)
    assert done.code == 1 and "more came true" in done.out and "gain did NOT" in done.out
    assert "unknown agent 'a'" in checked(32, "other").err
    assert "unknown what-if" in checked(32, "a", "--under", "thrice").err


@pytest.mark.slow
def test_a_real_run_with_few_labels_is_weighed_by_its_verdicts():
    with_draws("model,n,success\na,40,55%\n", {"a.ability": ABILITIES}, stages=["pass_fail"])
    add_claim("over", "a.true_success", 0.5, role="held-out")
    sim.register("mine")
    sim.freeze("mine")
    rows = pd.DataFrame({"task": range(150), "verdict": [1] * 140 + [0] * 10})
    rows["label"] = [1] * 7 + [0] * 3 + [None] * 130 + [0] * 10
    (study,) = sim.verify("mine", results=rows, judge="verdict", human="label")
    (outcome,) = study.outcomes
    assert outcome["conditions"][0]["real"] == pytest.approx(0.7 * 140 / 150)
    assert outcome["came_true"] and "20 of 150" in outcome["note"]


def test_cost_per_success_with_no_success_says_that_it_has_no_upper_end():
    with_draws("model,n,success,cost\na,40,0%,0.5\n", {"a.ability": ABILITIES - 2})
    assert any(
        "may be infinite" in each for each in sim.predict("mine", "cost_per_success").warnings
    )
    assert not any("may be infinite" in each for each in sim.predict("mine", "cost").warnings)
