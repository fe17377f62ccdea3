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
    # The plan's own figure is fixed, so a gain has all the luck of the new run.
    spans = [ends(each["conditions"][0], "run_low", "run_high") for each in (more, gain)]
    assert spans[1] == pytest.approx(np.array(spans[0]) - 0.55)
    done = checked(24)
    assert done.code == 1 and "more came true" in done.out and "gain did NOT" in done.out
    assert "unknown agent 'a'" in checked(32, "other").err
    assert "unknown what-if" in checked(32, "a", "--under", "thrice").err


@pytest.mark.slow
def test_real_results_decide_only_the_claims_whose_tasks_and_what_if_they_have():
    table = "model,group,n,success\na,air,10,40%\na,shop,30,60%\n"
    with_draws(table, {"a.ability": ABILITIES}, fits=False)
    add_claim("gain", "a.success under twice - a.success", 0.1, role="held-out")
    add_claim("air", "a.success[air] under twice", 0.1, role="held-out")
    add_claim("plain", "a.score", 0.1, role="held-out")
    PLAN.write_text(PLAN.read_text() + TWICE)
    sim.register("mine")
    sim.freeze("mine")
    rows = pd.DataFrame({"task": range(40), "group": ["air"] * 10 + ["shop"] * 30, "success": 1})

    def decided(rows, **options):
        (study,) = sim.verify("mine", results=rows, **options)
        assert any("fit was rejected" in note for note in study.notes)
        return {each["id"]: [c["real"] for c in each["conditions"]] for each in study.outcomes}

    assert decided(rows[:32]) == {"gain": [pytest.approx(1 - 0.55)], "air": [1]}
    assert decided(rows[:31]) == {"gain": [], "air": [1]}
    retried = pd.concat([rows[:20].assign(success=0, trial=1), rows.assign(trial=2)])
    with pytest.raises(sim.InputError, match="look like attempts"):
        decided(retried)
    assert decided(rows, under="none") == {"plain": [1]}


def test_a_bin_cannot_raise_the_budget():
    with_draws("model,n,success\na,40,55%\n", {"a.ability": ABILITIES}, "budget = 12")
    capped, raised = (
        sim.predict("mine", f"success[budget {budget}]", set={"budget": budget}).predictions
        for budget in (12, 100)
    )
    assert raised.estimate[0] == pytest.approx(QUANTILES[1], abs=ERROR)
    assert capped.estimate[0] < 0.8 * raised.estimate[0]
    assert "--set budget=13" in trajsim("predict", "mine", "success[budget 13]").err
    add_claim("later", "a.success[budget 13]", 0.1, role="held-out")
    assert "budget = 13" in trajsim("run", "mine").err


def test_a_varied_size_shows_the_range_of_a_run(known):
    shown = trajsim("predict", "mine", "a.success", "--vary", "tasks=1,10").out
    assert "One run" in shown and "0.0 to 100.0" in shown


def test_a_bin_of_length_says_that_stretching_refills_it():
    with_draws("model,n,success\na,40,55%\n", {"a.ability": ABILITIES}, 'length = "1:1 2:1"')
    for statistic, is_said in ("success[length 2+]", True), ("success", False):
        warnings = sim.predict("mine", statistic, set={"stretch": 2}).warnings
        assert any("different tasks" in each for each in warnings) == is_said


def test_an_agent_without_labels_is_said_to_borrow_the_judges_errors():
    rows = pd.DataFrame({"agent": ["a"] * 40 + ["b"] * 40, "task": [*range(40)] * 2})
    rows["verdict"] = np.arange(80) % 2
    rows["label"] = [0, 1, 1, 1, 0, 0, 0, 1] * 5 + [None] * 40
    sim.new("mine", results=rows, judge="verdict", human="label")
    sim.tune("mine").adopt()
    for agent, is_said in ("a", False), ("b", True):
        warnings = sim.predict("mine", f"{agent}.true_success").warnings
        assert any("No human label is of b" in each for each in warnings) == is_said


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
