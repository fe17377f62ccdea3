"""Plans from results that have steps, costs or a judge."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up_runs import judged, looping
from studykit import trajsim

import sim
from sim.papers.budgets import pile_up


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def started(rows, **options):
    """The plan, its figures by name, and the notes."""
    notes = sim.new("s", results=rows, **options).notes
    plan = tomllib.loads(Path("prereg/s.toml").read_text("utf-8"))
    return plan, {figure["measurement"]: figure for figure in plan["paper"]}, " ".join(notes)


def test_the_figures_are_those_of_cutting_the_rows():
    rows = looping()
    plan, figures, notes = started(rows, budget=50)
    cuts = [int(name[17:-1]) for name in figures if name.startswith("a.success[budget")]
    assert len(cuts) == 3 and plan["shared"]["budget"] == 50 and not notes
    for cut in cuts:
        kept = (rows.success * (rows.steps <= cut)).mean()
        assert figures[f"a.success[budget {cut}]"]["value"] == kept
    assert figures["a.share[failed,steps 50+]"]["value"] == (rows.steps == 50).mean()
    assert figures["a.cost"]["value"] == pytest.approx(rows.cost.mean(), rel=1e-4)
    assert figures["a.cost"]["se"] == pytest.approx(rows.cost.sem(), rel=0.01)
    assert (plan["shared"]["cost_growth"], plan["families"]["a"]["step_cost"]) == (0.5, 0.002)
    assert {"runaway", "failure_pace", "step_cost"} < set(plan["tune"]["free"])


def test_a_pile_up_is_noticed_and_taken_for_the_budget():
    plan, _, notes = started(looping())
    assert plan["shared"]["budget"] == 50 and "Give --budget 50" in notes


def test_a_budget_of_0_says_that_there_was_none():
    plan, _, notes = started(looping(), budget=0)
    assert "budget" not in plan["shared"] and "runaway" not in plan["tune"]["free"] and not notes


def test_an_agent_that_was_stopped_sooner_gets_its_own_budget():
    rows = pd.concat([looping(), looping(cap=30).assign(agent="b")])
    plan, _, notes = started(rows, budget=50)
    assert [plan["families"][agent]["budget"] for agent in "ab"] == [50, 30]
    assert "of b pile up at 30 steps" in notes


@pytest.mark.parametrize("n", [10, 100, 10_000])
@pytest.mark.parametrize("median", [2, 30, 10**6])
def test_lengths_without_a_cap_show_no_pile_up(n, median):
    draw = np.random.default_rng(n)
    assert not any(pile_up(np.ceil(median * draw.lognormal(0, 0.5, n))) for _ in range(50))


def test_a_cap_on_tokens_is_found_though_each_trajectory_overshoots_it():
    draw = np.random.default_rng(0)
    tokens = np.ceil(draw.lognormal(13, 2, 300))
    tokens[tokens > 2e6] = 2e6 + draw.integers(0, 150_000, (tokens > 2e6).sum())
    assert pile_up(tokens) == 2_000_000
    rows = pd.DataFrame({"task": range(300), "success": tokens < 3e5, "tokens": tokens})
    plan, figures, notes = started(rows, steps="tokens", budget=2e6)
    assert plan["shared"] == {"budget": 2_000_000, "step_tokens": 1}
    assert "count as stopped at the budget" in notes
    steps = next(figure for name, figure in figures.items() if name.endswith(".tokens"))
    assert steps["value"] == pytest.approx(tokens.clip(max=2e6).mean(), rel=1e-4)


def test_dollars_as_the_unit_are_counted_in_thousandths():
    rows = looping().drop(columns="steps")
    plan, _, notes = started(
        rows.assign(cost=rows.cost.clip(upper=0.6) + 0.1), steps="cost", budget=0.7
    )
    assert plan["shared"] == {"budget": 700, "step_cost": 0.001} and "counts 1,000 for" in notes


def test_failures_that_lack_their_steps_do_not_inflate_success_within_a_budget():
    rows = looping(400)
    lost = rows.index[rows.success == 0][::2]
    partial = rows.assign(steps=rows.steps.drop(lost), cost=rows.cost.drop(lost))
    _, figures, notes = started(partial, budget=50)
    name = next(name for name in figures if "[budget" in name)
    assert figures[name]["value"] == (rows.success * (rows.steps <= int(name[17:-1]))).mean()
    assert figures["a.cost"]["value"] == pytest.approx(rows.cost.mean(), rel=0.1)
    assert f"{len(lost)} trajectories lack their cost" in notes


def test_an_agent_without_steps_or_costs_is_named():
    rows = pd.concat([looping(), looping().assign(agent="b", steps=np.nan, cost=np.nan)])
    plan, figures, notes = started(rows, budget=50)
    assert "b.steps" not in figures and "b.step_cost" in plan["tune"]["free"]
    assert "no steps above 0 for b" in notes


@pytest.mark.parametrize("success", [0, 1])
@pytest.mark.parametrize("steps", [[7], [50] * 20, [0, 0, 3], range(1, 40)])
def test_extreme_rows_give_a_plan_that_is_ready_to_fit(success, steps):
    rows = pd.DataFrame({"task": range(len(steps)), "success": success, "steps": steps})
    plan, _, _ = started(rows.assign(cost=0.1), budget=50)
    assert all(low < high for low, high in plan["tune"]["free"].values())


def test_a_judge_is_fitted_to_how_often_each_verdict_is_right():
    rows = judged(looping(trials=2))
    plan, figures, _ = started(rows, budget=50, judge="verdict", human="label")
    assert plan["stages"] == ["pass_fail"]
    assert figures["a.success"]["value"] == rows.verdict.mean()
    assert figures["a.true_success[failed]"]["n"] == round(rows.label.count() / 2)
    assert {f"pass_fail.{key}" for key in ("false_pass", "false_fail", "lasting")} < set(
        plan["tune"]["free"]
    )


def test_labels_chosen_by_verdict_count_for_what_they_are():
    rows = judged(looping(400), labelled=1)
    rows.loc[rows.index[rows.verdict == 0][20:], "label"] = np.nan
    _, figures, _ = started(rows, judge="verdict", human="label")
    for name, verdict in ("succeeded", 1), ("failed", 0):
        labels, figure = rows.label[rows.verdict == verdict], figures[f"a.true_success[{name}]"]
        assert figure["value"] == pytest.approx(labels.mean(), abs=1e-5)
        assert figure["n"] == round(400 * labels.count() / len(labels))


@pytest.mark.parametrize(
    ("change", "flags", "words"),
    [
        ({}, "--budget 30", "more steps than the budget of 30, up to 50"),
        ({}, "--budget -1", "give the steps that were allowed"),
        ({}, "--budget 1e12", "up to 1,000,000,000"),
        ({"steps": None}, "--budget 50", "Name their column with --steps"),
        ({"cost": -1.0}, "--column cost=cost", "-1"),
        ({"label": None}, "--judge verdict --human label", "label"),
        ({}, "--judge verdict", "--human"),
        ({}, "--budget 50 --world rubric", "only in the world benchmark"),
    ],
)
def test_bad_input_is_refused_by_its_cause_and_writes_nothing(change, flags, words):
    rows = looping(30)
    rows.assign(verdict=rows.success, label=rows.success).assign(**change).to_csv(
        "rows.csv", index=False
    )
    done = trajsim("new", "s", "--results", "rows.csv", *flags.split())
    assert done.code == 2 and words in " ".join(done.err.split()) and not Path("prereg").exists()


def test_a_tables_costs_get_a_price():
    table = pd.DataFrame({"model": ["a", "b"], "n": 100, "success": [0.3, 0.5], "cost": [0.2, 3.0]})
    sim.new("s", table=table)
    free = tomllib.loads(Path("prereg/s.toml").read_text("utf-8"))["tune"]["free"]
    assert free["a.step_cost"][1] < free["b.step_cost"][0]


def test_labels_chosen_by_verdict_favour_no_task():
    draw = np.random.default_rng(0)
    truth = draw.random((4000, 5)) < draw.beta(0.5, 0.5, (4000, 1))
    rows = pd.DataFrame({"task": np.arange(20_000) // 5, "trial": np.arange(20_000) % 5})
    rows = judged(rows.assign(agent="a", success=truth.ravel() * 1), labelled=1)
    everyones = rows.groupby("verdict").label.mean()
    rows["label"] = rows.label.where(draw.random(20_000) < np.where(rows.verdict, 0.8, 0.2))
    _, figures, _ = started(rows, judge="verdict", human="label")
    for name, verdict in ("succeeded", 1), ("failed", 0):
        found = figures[f"a.true_success[{name}]"]["value"]
        assert found == pytest.approx(everyones[verdict], abs=0.02)  # 3 standard errors


def test_costs_that_are_no_power_of_the_steps_get_a_note():
    rows = looping()
    _, _, notes = started(rows.assign(cost=0.5 + 0.0004 * rows.steps**2), budget=50)
    assert "misses the cost of short trajectories" in notes
