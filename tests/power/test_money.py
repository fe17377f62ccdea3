import json
import math

import numpy as np
import pandas as pd
import pytest
from costkit import costed
from pytest import approx
from resultkit import notes, refusal
from studykit import trajsim

import sim
from sim import stats
from sim.power import money
from sim.power.designs import Design
from sim.stats.rates import difference_intervals

# Task rates from Beta(0.8, 1.2), as in `costed`.
STATED = {"rate": 0.4, "task_variance": 0.08, "difference": 0.15}


@pytest.fixture(autouse=True)
def fewer_runs(monkeypatch):
    monkeypatch.setattr("sim.power.advice._RUNS", 200)


def design_of(found):
    return found["tasks"], found["configurations"], found["trials"]


def test_a_sum_buys_what_the_same_budget_in_trajectories_does(tmp_path):
    pilot = costed(np.random.default_rng(0), 2, [60], 4, price=0.5)
    pilot.to_csv(path := tmp_path / "pilot.csv", index=False)
    flags = ("--spend", 400, "--difference", 0.1, "--task-cost", 3, "--json")
    found = json.loads(trajsim("plan", path, *flags).out)
    pair = 2 * pilot.cost.mean()
    same = sim.plan(pilot, budget=int(400 / pair), task_cost=3 / pair, difference=0.1)
    assert design_of(found) == design_of(same) and found["trials"] > 1
    assert found["bill"] == approx(pair * found["trajectories"])
    assert (
        390 < found["cost"] == approx(found["bill"] + 3 * found["tasks"]) and found["cost"] <= 400
    )
    assert found["bill_low"] < found["bill"] < found["bill_high"]
    assert found["account"]["rows_used"] == len(pilot)


def test_without_a_difference_the_sum_is_one_agents():
    found = sim.plan(task_variance=0.1, spend=100, trajectory_cost=0.25)
    assert (design_of(found), found["bill"]) == ((400, 1, 1), 100)
    assert "New tasks are taken to be free" in notes(found) and "add --difference" in repr(found)


def test_a_judge_shrinks_the_difference_as_in_the_closed_form(monkeypatch):
    monkeypatch.setattr("sim.power.advice.MAX_SIMULATED", 0)
    found = sim.plan(task_variance=0.25, difference=0.02, false_pass=0.3, false_fail=0.1)
    rates = 0.3 + 0.6 * np.array([0.5, 0.52])
    tasks = (1.959964 + 0.841621) ** 2 * (rates * (1 - rates)).sum() / np.diff(rates)[0] ** 2
    assert found["tasks"] == approx(tasks, rel=0.005)
    toll = found["judge"]
    assert toll["no_errors"]["tasks"] == approx(9803, rel=0.005)
    assert toll["lasting"]["power"] == approx(toll["independent"]["power"])  # with one trial


def test_a_judges_errors_come_from_the_labelled_rows():
    truth = np.arange(120) % 3 == 0
    verdict = np.where(np.arange(120) % 4 == 0, ~truth, truth)
    label = np.where(np.arange(120) < 60, truth, np.nan)
    pilot = pd.DataFrame({"task": range(120), "gpt": verdict, "label": label, "cost": 1})
    found = sim.plan(pilot, judge="gpt", human="label", spend=200, difference=0.2)
    assumed = [found["assumed"][key] for key in ("rate", "false_pass", "false_fail")]
    assert assumed == approx([1 / 3, 0.25, 0.25])
    assert found["power"] < found["judge"]["no_errors"]["power"]
    with pytest.raises(sim.InputError, match="all alike"):
        sim.plan(pilot.assign(label=0), judge="gpt", human="label", width=0.2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--spend 100", "--trajectory-cost"),
        ("--spend 0 --trajectory-cost 1", "--spend 0"),
        ("--spend 1 --trajectory-cost 1", "Raise --spend"),
        ("--spend 9 --trajectory-cost -1", "--trajectory-cost -1"),
        ("--spend 9 --budget 9", "not both"),
        ("--difference 0.1 --false-pass 0.6 --false-fail 0.4", "as good as a coin"),
        ("--difference 0.1 --judge gpt", "columns of a pilot"),
    ],
)
def test_bad_input_gets_its_cause(flags, cause):
    assert cause in refusal("plan", "--task-variance", "0.1", *flags.split())


def reached_power(tasks, trials, false_pass=0, false_fail=0, lasting=False, count=1000):
    """Fresh benchmarks of the population `STATED`, drawn without the planner's simulator."""
    rng, verdicts = np.random.default_rng(tasks), []
    for rate in (0.55, 0.4):
        chance = rng.beta(2 * rate, 2 * (1 - rate), (count, tasks, 1))
        success = rng.random((count, tasks, trials)) < chance
        slips = rng.random((2, count, tasks, 1 if lasting else trials))
        verdicts.append(np.where(success, slips[0] >= false_fail, slips[1] < false_pass))
    task = np.arange(tasks).repeat(trials)
    pairs = [
        [stats.nest(own.ravel(), task) for own in pair] for pair in zip(*verdicts, strict=True)
    ]
    return np.mean([found.low > 0 for found in difference_intervals(pairs)])


@pytest.mark.slow
def test_the_advised_design_has_its_power_and_the_most(monkeypatch):
    monkeypatch.undo()
    errors = {"false_pass": 0.2, "false_fail": 0.1}
    found = sim.plan(**STATED, **errors, spend=1000, trajectory_cost=0.5, task_cost=4)
    noise = 3 * math.sqrt(0.25 / 1000)
    for key, design in found["judge"].items():
        judge = {} if key == "no_errors" else errors | {"lasting": key == "lasting"}
        reached = reached_power(design["tasks"], design["trials"], **judge)
        print(f"{key}: {design_of(design)} promised {design['power']:.1%}, reached {reached:.1%}")
        assert reached == approx(design["power"], abs=noise)
    for trials in (1, 2, 10):
        other = reached_power(1000 // (4 + trials), trials, **errors)
        print(f"the same sum on {trials} trials: {other:.1%}")
        assert other < found["power"]


@pytest.mark.slow
@pytest.mark.parametrize(("tasks", "trials"), [(30, 1), (300, 2)])
def test_the_range_holds_the_real_bill(tasks, trials):
    rng, held = np.random.default_rng(0), []
    bills = costed(rng, 400, [tasks], trials).groupby("agent").cost.sum()
    pilots = sim.read(costed(rng, 400, [30], 3)).by_agent()
    for (name, pilot), real in zip(pilots, bills, strict=True):
        found = money.bill(money.pilot_price({name: pilot})[0], Design(tasks, 1, trials), 1)
        held.append(found["bill_low"] <= real <= found["bill_high"])
    print(f"{tasks} x {trials}: the range held {np.mean(held):.1%}")
    assert np.mean(held) > 0.95 - 2 * math.sqrt(0.95 * 0.05 / 400)
