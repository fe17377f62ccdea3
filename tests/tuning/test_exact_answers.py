"""Ordinary tables, through `new`, `tune --adopt` and `predict`, beside their exact answers."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sim

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from designs import STUDY, study_of
from posterior_grid import compared


def predicted(table, folder, *statistics, **options):
    root = study_of(table, folder)
    fit = sim.tune(STUDY, root=root, adopt=True, **options)
    return fit, sim.predict(STUDY, *statistics, root=root).predictions


def by_level(wins):
    rows = [
        {"model": f"m{model}", "group": group, "n": tasks, "success": won / tasks}
        for model, own in enumerate(wins)
        for group, tasks, won in zip(("easy", "middling", "hard"), (50, 90, 30), own, strict=True)
    ]
    return pd.DataFrame(rows)


def test_none_of_2000_ends_where_the_exact_intervals_do(tmp_path):
    rows, fit = compared([0], 2000, tmp_path)
    # Jeffreys gives 0.13% and Clopper-Pearson 0.18%. The draws' own error is 7% of that.
    assert rows.right.all() and 0.0011 < rows.high[0] < 0.002
    assert fit.parameters.status.tolist() == ["one-sided", "open", "open"]


def test_three_models_from_none_to_all_of_20(tmp_path):
    assert compared([0, 7, 20], 20, tmp_path)[0].right.all()


@pytest.mark.slow
def test_twelve_widely_spread_models(tmp_path):
    rows, fit = compared([2, 35, *range(60, 460, 40)], 500, tmp_path)
    assert rows.right.all() and "shared.task_sd" in fit.to_dict()["open"]
    assert rows.low[0] == pytest.approx(0.001, abs=0.0005)
    assert rows.high[0] == pytest.approx(0.013, abs=0.003)
    found = rows.loc[1, ["low", "estimate", "high"]].tolist()
    assert found == pytest.approx([0.050, 0.070, 0.095], abs=0.006)


@pytest.mark.slow
def test_a_twelfth_model_moves_no_other(tmp_path):
    wins = [14, *range(305, 360, 5)]
    table = pd.DataFrame({"model": list("abcdefghijkl"), "n": [20, *[500] * 11]})
    table["success"] = wins / table.n
    for models in 11, 12:
        rows = predicted(table[:models], tmp_path)[1]
        assert rows.estimate[0] == pytest.approx(0.695, abs=0.025)  # the exact median
        rates = table.success[1:models]
        exact_widths = 3.92 * np.sqrt(rates * (1 - rates) / 500)
        assert ((rows.high - rows.low)[1:] / exact_widths).mean() == pytest.approx(1, abs=0.1)


@pytest.mark.slow
def test_thirty_models_of_which_many_never_succeed(tmp_path):
    rows, _ = compared([4, *[0] * 10, *range(10, 105, 5)], 100, tmp_path)
    assert rows.right.all() and rows.estimate[0] == pytest.approx(0.043, abs=0.006)


@pytest.mark.slow
def test_one_trial_by_level_leaves_the_spread_open(tmp_path):
    table = by_level([(41, 67, 17), (43, 60, 18), (37, 55, 14), (34, 51, 12), (23, 40, 7)])
    fit, rows = predicted(table, tmp_path, "m0.pass@3")
    spread = fit.draws["shared.task_sd"]
    assert spread.quantile([0.1, 0.5, 0.9]).tolist() == pytest.approx([0.5, 2.5, 4.5], abs=0.45)
    # At a rate of 73.5%, pass@3 is 98% with no spread, and about 80% with a wide one.
    assert rows.low[0] < 0.82 and rows.high[0] > 0.95


def test_a_held_out_cell_learns_from_the_other_models(tmp_path):
    table = by_level([(40, 63, 6), (36, 58, 5), (43, 68, 8), (30, 45, 3)])
    cell = "m0.success[hard]"
    _, rows = predicted(table, tmp_path, cell, hold_out=[cell])
    # Its own 80% and 70% don't show that hard tasks are passed a quarter as often.
    assert 0.05 < rows.low[0] < 0.2 < rows.high[0] < 0.5


def by_budget(**models):
    rows = [
        {"model": model, "budget": budget, "n": 361, "success": rate}
        for model, rates in models.items()
        for budget, rate in zip((15, 50, 100), rates, strict=False)
    ]
    return pd.DataFrame(rows)


def test_success_that_falls_a_little_with_the_budget_is_the_luck_of_separate_runs(tmp_path):
    rates, cells = np.array([0.312, 0.439, 0.414]), [f"success[budget {b}]" for b in (15, 50, 100)]
    fit, rows = predicted(by_budget(m0=rates), tmp_path, *cells)
    exact_widths = 2 * 1.96 * np.sqrt(rates * (1 - rates) / 361)
    assert fit.fits and (rows.low < rates).all() and (rates < rows.high).all()
    assert ((rows.high - rows.low) / exact_widths).between(0.8, 1.25).all()
    # A rerun follows the run at its own budget, and not the others.
    assert rows.rerun_high[1] > rows.rerun_high[2]


@pytest.mark.slow
def test_a_model_with_one_budget_borrows_its_pace(tmp_path):
    level = {f"m{m}": (0.28 + m / 50, 0.31 + m / 50, 0.31 + m / 50) for m in range(1, 7)}
    _, rows = predicted(by_budget(m0=[0.3], **level), tmp_path, "m0.success[budget 100]")
    # By itself, 30% at 15 steps could be the start of a rise to nearly 100%.
    assert rows.low[0] < 0.33 < rows.high[0] < 0.8


def success_from_rows(root, wins_and_trials):
    rows = [
        (agent, task, trial, trial < wins)
        for agent, own in wins_and_trials.items()
        for task, (wins, trials) in enumerate(own)
        for trial in range(trials)
    ]
    rows = pd.DataFrame(rows, columns=["agent", "task", "trial", "success"])
    notes = " ".join(sim.new("rows", results=rows, root=root).notes)
    sim.tune("rows", root=root, adopt=True)
    return sim.predict("rows", root=root).predictions.set_index("family"), notes


def test_an_agent_with_one_trial_is_not_given_the_certainty_of_another_with_eight(tmp_path):
    found, notes = success_from_rows(
        tmp_path, {"a": [(3, 8), (5, 8)] * 50, "b": [(0, 1), (1, 1)] * 50}
    )
    exact = stats.beta.ppf([0.025, 0.975], 50.5, 50.5)
    assert found.high["b"] - found.low["b"] == pytest.approx(exact[1] - exact[0], rel=0.2)
    assert "All are treated as having 1" in notes


def test_many_trials_of_one_task_say_little_of_other_tasks(tmp_path):
    found, notes = success_from_rows(tmp_path, {"a": [(60, 100)]})
    # Quadrature over the priors gives 12.9% to 88.1%.
    assert found.low["a"] < 0.2 and found.high["a"] > 0.85 and "Under 10 tasks" in notes
