import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from resultkit import notes
from scipy.optimize import brentq
from scipy.stats import t
from statsmodels.stats.power import TTestPower
from studykit import trajsim

import sim
from sim import stats
from sim.stats.rates import difference_intervals, rate_intervals

AXES = ["instance", "profile", "theme", "start_screen"]


@pytest.fixture(autouse=True)
def fewer_runs(monkeypatch):
    monkeypatch.setattr("sim.power.advice._RUNS", 500)


def near(rate, runs=500):
    return pytest.approx(rate, abs=4 * math.sqrt(rate * (1 - rate) / runs))


def test_the_tasks_for_a_difference_are_statsmodels_and_the_simulation_agrees():
    found = sim.plan(difference=0.1, rate=0.45, scenario_variance=0.1, rollout_variance=0.1475)
    needed = TTestPower().solve_power(0.1 / math.sqrt(2 * 0.2475), alpha=0.05, power=0.8)
    assert found["scenarios"] == pytest.approx(needed, abs=1.01) and found["rollouts"] == 1
    assert found["simulated"]["power"] == near(0.8)
    assert found["simulated"]["coverage"] == near(0.95)


@pytest.mark.parametrize("variance", [0.25, 0.1])  # scores of 0 or 1, and partial ones
def test_a_width_takes_the_fewest_tasks_that_reach_it(variance):
    flags = "--task-variance", variance, "--trial-variance", 0
    found = trajsim("plan", "--width", 0.1, *flags, "--json").json
    widths = [
        2 * t.ppf(0.975, n - 1) * math.sqrt(variance / n) for n in found["tasks"] + np.r_[-1, 0]
    ]
    assert widths[0] > 0.1 >= widths[1]
    assert found["simulated"]["width"] == pytest.approx(0.1, rel=0.02)


def test_a_budget_is_split_by_cochrans_rule():
    # The best number of rollouts is √(scenario's cost × rollout variance / scenario variance).
    found = sim.plan(budget=6000, scenario_variance=0.05, rollout_variance=0.2, scenario_cost=9)
    assert (found["scenarios"], found["rollouts"], found["cost"]) == (400, 6, 6000)


def test_few_scenarios_are_made_up_for_with_configurations_and_pairing():
    found = sim.plan(
        difference=0.08,
        scenario_variance=0.06,
        configuration_variance=0.09,
        rollout_variance=0.1,
        correlation=0.8,
        apps=5,
        max_scenarios=100,
    )
    assert found["scenarios"] <= 100 and found["configurations"] > 1
    assert found["simulated"]["power"] == near(found["power"])
    assert found["simulated"]["difference_coverage"] == near(0.95)


def test_a_pilot_gives_back_its_variances_and_correlation():
    rng, n = np.random.default_rng(0), 4000
    first = rng.random(n)
    chances = np.r_[first, np.where(rng.random(n) < 0.5, first, rng.random(n))].repeat(4)
    frame = pd.DataFrame({"agent": np.repeat(["a", "b"], 4 * n), "task": np.arange(8 * n) // 4 % n})
    pilot = frame.assign(score=rng.random(8 * n) < chances)
    assumed = sim.plan(pilot, difference=0.2)["assumed"]
    # Four standard errors, which are about 0.0017 for a variance and 0.022 for the correlation.
    assert assumed["scenario_variance"] == pytest.approx(1 / 12, abs=0.007)
    assert assumed["rollout_variance"] == pytest.approx(1 / 6, abs=0.007)
    assert assumed["correlation"] == pytest.approx(0.5, abs=0.09)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--scenario-variance 0.1", "Give a goal"),
        ("--difference 0.05", "Give a pilot"),
        ("--difference 5 --scenario-variance 0.1", "--difference 5"),
        ("--width nan --scenario-variance 0.1", "--width nan"),
        ("--width 0.1 --scenario-variance 0.2 --rollout-variance 0.2", "add up to 0.4"),
        ("--width 0.05 --scenario-variance 0.25 --max-scenarios 50", "at least 1,540 tasks"),
    ],
)
def test_impossible_requests_are_refused(flags, message):
    done = trajsim("plan", *flags.split())
    assert done.code == 2 and message in done.err


def test_without_a_rollout_variance_episodes_pass_or_fail():
    found = sim.plan(scenario_variance=0.02, difference=0.2)
    assert found["assumed"]["rollout_variance"] == pytest.approx(0.23)
    partial = sim.plan(scenario_variance=0.02, rollout_variance=0, difference=0.2)
    assert "partial scores" in partial["notes"][0]


def test_the_first_releases_names_are_aliases():
    goal = {"budget": 600, "difference": 0.2}
    new = sim.plan(**goal, task_variance=0.05, trial_variance=0.2, task_cost=9, max_tasks=30)
    old = sim.plan(
        **goal, scenario_variance=0.05, rollout_variance=0.2, scenario_cost=9, max_scenarios=30
    )
    assert new.to_dict() == old.to_dict()
    assert [new[key] for key in ("scenarios", "rollouts", "episodes")] == [30, 11, 330]
    assert [new[key] for key in ("tasks", "trials", "trajectories")] == [30, 11, 330]
    assert new["assumed"]["scenario_variance"] == new["assumed"]["task_variance"] == 0.05
    with pytest.raises(sim.InputError, match="another name for max_tasks"):
        sim.plan(**goal, task_variance=0.05, max_tasks=30, max_scenarios=40)


def test_a_pilots_unnamed_axes_are_named():
    pilot = sim.world("suite").simulate(1500, seed=0)
    pilot["seconds"] = np.random.default_rng(0).random(len(pilot))
    said = notes(sim.plan(pilot, width=0.3, axis="theme"))
    assert "add --axis instance --axis profile --axis start_screen." in said
    assert "--axis" not in notes(sim.plan(pilot, width=0.3, axis=AXES))


def benchmarks(rng, design, rate, task_variance):
    """1,500 benchmarks of passes and fails, drawn without the planner's own simulator."""
    size = rate * (1 - rate) / task_variance - 1
    chances = rng.beta(rate * size, (1 - rate) * size, (1500, design["tasks"]))
    means = rng.binomial(design["trials"], chances) / design["trials"]
    task = np.arange(design["tasks"])
    layout = stats.nest(0.0 * task, task, app=task % design["assumed"]["apps"])
    return [replace(layout, score=row[layout.scenario_labels]) for row in means]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "task_variance", "more"),
    [
        (0.1, 0.045, {"difference": 0.3, "task_cost": 50}),
        (0.05, 0.024, {"difference": 0.15, "width": 0.15, "task_cost": 50, "apps": 15}),
        (0.9, 0.07, {"width": 0.3, "task_cost": 20}),
        (0.5, 0.005, {"difference": 0.1, "width": 0.1, "task_cost": 200}),
        (0.02, 0.005, {"difference": 0.05, "width": 0.06}),
        (0.65, 0.1, {"difference": 0.4, "budget": 100, "task_cost": 5, "apps": 2}),
    ],
)
def test_the_promises_hold_on_small_and_skewed_designs(monkeypatch, rate, task_variance, more):
    monkeypatch.undo()
    design = sim.plan(rate=rate, task_variance=task_variance, **more)
    rng = np.random.default_rng(5)
    first = benchmarks(rng, design, rate, task_variance)
    found = rate_intervals(first)
    assert np.mean([i.low <= rate <= i.high for i in found]) >= 0.93
    assert np.mean([i.high - i.low for i in found]) <= 1.02 * design["width"]
    if "difference" in more:
        other = rate + math.copysign(more["difference"], 0.5 - rate)
        second = benchmarks(
            rng, design, other, task_variance * other * (1 - other) / rate / (1 - rate)
        )
        found = difference_intervals(list(zip(first, second, strict=True)))
        power = np.mean([i.p_value < 0.05 for i in found])
        print(design["tasks"], design["trials"], design["power"], power)
        assert power >= design["power"] - 3 * math.sqrt(0.16 / 1500)
        assert np.mean([i.low <= rate - other <= i.high for i in found]) >= 0.93


@pytest.mark.slow
def test_the_manuals_example_has_its_power_in_the_world_that_gave_the_pilot(monkeypatch):
    monkeypatch.undo()
    pilot = sim.world("suite", set={"pair": True}).simulate(15_480, seed=0)
    design = sim.plan(pilot, axis=AXES, difference=0.05, max_tasks=450)
    shape = {"scenarios": design["tasks"] // 15, "rollouts": design["trials"]}

    def world(gap):
        more = {"pair": True, "gap": gap, "configurations": design["configurations"]}
        return sim.world("suite", set=shape | more)

    def lead(gap):
        return (world(gap).true_rates("b") - world(gap).true_rates("a")).mean()

    truth = world(brentq(lambda gap: lead(gap) - 0.05, 0, 2, xtol=1e-4))
    runs = (truth.run(1, index) for index in range(1500))
    found = difference_intervals([(run.episodes("b"), run.episodes("a")) for run in runs])
    power = np.mean([interval.low > 0 for interval in found])
    print(shape, design["configurations"], design["power"], power)
    # The tolerance allows for the error of the pilot itself, beside that of the simulation.
    assert power == pytest.approx(design["power"], abs=0.05)
