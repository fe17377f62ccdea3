"""Questions past the data: many trials, and what `predict` says that they rest on."""

import numpy as np
import pytest
from drawkit import ABILITIES, RATES, add_claim, ends, with_draws
from scipy import stats
from studykit import trajsim

import sim

ONE = "model,n,success\na,40,55%\n"
BUDGETS = "model,budget,n,success\na,15,40,30%\na,50,40,45%\n"


def reached(*statistics, **changes):
    found = sim.predict("mine", *statistics, set=changes).to_dict()
    assert all(each["text"] in found["warnings"] for each in found["extrapolations"])
    return [(e["axis"], e["asked"], e["observed"], e["times"]) for e in found["extrapolations"]]


@pytest.mark.parametrize("k", [100, 101, 10_000])
def test_many_trials_match_their_closed_forms(k):
    chance = 1 / k
    ability = -np.log(-np.log(chance))
    with_draws(ONE, {"a.ability": np.full(1000, ability)})
    (row,) = sim.predict("mine", f"pass@{k}").to_dict()["predictions"]
    exact = 1 - (1 - chance) ** k
    assert ends(row) == pytest.approx([exact] * 3, abs=2e-3)
    one_run = stats.binom.ppf([0.025, 0.975], 40, exact) / 40
    assert ends(row, "run_low", "run_high") == pytest.approx(one_run, abs=1.01 / 40)


def test_it_says_how_far_it_reaches_in_k_length_rubrics_and_budget(known):
    assert reached("success", "pass^1", tasks=500, trials=3) == []
    assert reached("pass@50") == [("k", 50, 1, 50)]
    assert reached("pass^2", **{"retry.attempts": 4}) == [("k", 8, 1, 8)]
    assert reached("success", stretch=0.5) == [("length", 0.5, 1, 0.5)]
    assert reached("success", split=3) == [("rubrics", 3, 1, 3)]
    assert reached("success", budget=20) == [("budget", 20, None, None)]


def test_on_a_table_with_budgets_plain_success_says_that_it_means_none():
    with_draws(BUDGETS, {"a.ability": ABILITIES})
    assert reached("success") == [("budget", None, 50, None)]
    assert "no budget at all" in trajsim("predict", "mine").err
    assert reached("success", budget=50) == reached("success[budget 15]") == []
    assert reached("success[budget 51]") == [("budget", 51, 50, 1.02)]
    assert reached("success", budget=14) == [("budget", 14, 15, 14 / 15)]


def test_a_rejected_fit_opens_every_prediction():
    with_draws(ONE, {"a.ability": ABILITIES}, fits=False, p_value=0.0, hardest=["a.success"])
    found = sim.predict("mine")
    assert "a.success" in found.to_dict()["rejected"] and found.warnings[0].startswith("No param")
    assert found.document().blocks[0].lead == "The fit was rejected."


@pytest.mark.parametrize(
    ("rows", "statistic", "is_advised"),
    [
        ("a,40,55%\nb,40,5%", "success", False),
        ("a,40,55%\nb,40,2.5%", "success", True),
        ("a,40,55%\nb,40,40%\nc,40,30%", "success", True),
        ("a,40,55%", "pass@2", True),
    ],
)
def test_draws_of_release_0_2_are_told_where_it_was_wrong(rows, statistic, is_advised):
    with_draws(f"model,n,success\n{rows}\n", {"a.ability": ABILITIES}, format=1, method=None)
    advice = [each for each in sim.predict("mine", statistic).warnings if "were wrong" in each]
    assert bool(advice) == is_advised


def test_a_claim_says_that_it_rests_on_an_open_parameter_and_on_more_trials():
    row = {"name": "a.ability", "fitted": 0.5, "low": 0.0, "high": 1.0, "status": "open"}
    bounds = {"bound_low": 0.0, "bound_high": 1.0}
    with_draws(ONE, {"a.ability": ABILITIES}, parameters=[row | bounds])
    add_claim("C1", "a.pass@3", 0.5, role="held-out")
    shown = sim.run("mine")._repr_markdown_()
    assert "left ability open" in shown and "3 tries at a task" in shown


def test_a_name_with_a_dash_is_no_difference():
    name = "OpenHands - Sonnet"
    with_draws(f"model,n,success\n{name},40,55%\nb,40,37%\n", {f"{name}.ability": ABILITIES})
    shown = sim.predict("mine", "success", f"{name}.success - b.success")._repr_markdown_()
    assert f"{100 * np.sort(RATES)[200]:.1f} " in shown and "(points)" in shown


@pytest.mark.parametrize(
    ("statistic", "changes", "words"),
    [
        ("success", {"budget": 50, "tasks": 20}, []),
        ("success", {"budget": 200}, ["a higher budget's"]),
        ("success[budget 5]", {}, ["below the budgets"]),
        ("success", {"budget": 50, "retry.attempts": 4}, ["retries"]),
        ("pass^9", {"budget": 50}, ["pass^80"]),
        ("success", {"budget": 50, "stretch": 2}, ["longer tasks"]),
        (
            "score",
            {"budget": 50, "split": 2, "stages": "per_rubric"},
            ["split, per_rubric was never"],
        ),
    ],
)
def test_a_kind_of_question_that_missed_or_was_never_checked_says_so(statistic, changes, words):
    with_draws(BUDGETS, {"a.ability": ABILITIES})
    warnings = sim.predict("mine", statistic, set=changes).warnings
    lines = [each for each in warnings if each.startswith("On real results")]
    assert len(lines) == len(words) and all(map(str.__contains__, lines, words))
    assert any("told its budget" in each for each in warnings)
