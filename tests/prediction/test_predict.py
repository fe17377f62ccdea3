"""Adopting a fit, predicting from it, and judging claims over it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from drawkit import DRAWS, PLAN, RATES, add_claim, ends
from paperkit import COMPANY, TAU, table
from scipy import stats
from studykit import edit, make_study, trajsim

import sim
from sim.freezing.stored import frozen_result
from sim.studies.study import load


def test_the_true_value_and_one_run_match_their_closed_forms(known):
    rows = sim.predict("mine", "success", "pass^3", set={"stretch": 2}).to_dict()["predictions"]
    success, _, thrice, _ = rows
    error = 3 * 0.5 / np.sqrt(8000)
    quantiles = np.quantile(RATES, [0.025, 0.5, 0.975])
    assert ends(success) == pytest.approx(quantiles**2, abs=error)
    assert ends(success["unchanged"]) == pytest.approx(quantiles, abs=error)
    assert ends(thrice) == pytest.approx(quantiles**6, abs=error) and thrice["trials"] == 3
    assert success["change"]["estimate"] == pytest.approx(np.median(RATES**2 - RATES), abs=error)
    assert success["simulation_se"] == 0  # it is integrated
    (score,) = sim.predict("mine", "a.score", set={"stretch": 2}).predictions.itertuples()
    assert [score.low, score.estimate, score.high] == pytest.approx(quantiles**2, abs=error)
    assert score.simulation_se == pytest.approx(np.sqrt(0.2 / 8000), rel=0.5)
    below = stats.binom.cdf(np.arange(41)[:, None], 40, RATES**2).mean(axis=1)
    exact = np.searchsorted(below, [0.025, 0.975]) / 40
    assert ends(success, "run_low", "run_high") == pytest.approx(exact, abs=2 / 40)


def test_a_smaller_benchmark_widens_one_run_and_leaves_the_true_value(known):
    row, _, rank, _ = sim.predict("mine", "success", "rank", set={"tasks": 5}).to_dict()[
        "predictions"
    ]
    assert ends(row) == ends(row["unchanged"])
    assert row["run_high"] > row["unchanged"]["run_high"] > row["high"]
    wins = stats.binom.pmf(np.arange(6)[:, None], 5, RATES).mean(axis=1)
    others = stats.binom(5, np.exp(-1))
    first = wins @ (others.cdf(np.arange(6) - 1) + others.pmf(np.arange(6)) / 2)
    assert rank["first"] > 0.97
    assert rank["run_first"] == pytest.approx(first, abs=3 * 0.5 / np.sqrt(400))


@pytest.mark.slow
def test_it_warns_of_just_the_parameters_that_no_data_informed(known):
    def warned(**changes):
        return " ".join(sim.predict("mine", "b.success", set=changes).warnings)

    assert not warned(tasks=20)
    assert "pace = 10" in warned(budget=100) and "length_power" not in warned(budget=100)
    assert "length_power = 1" in warned(rubrics=2)
    assert "No data informed" not in warned(rubrics=2, length_power=1)
    assert "per_rubric.false_pass" in warned(stages="per_rubric")


@pytest.mark.slow
def test_the_command_prints_saves_and_refuses(known):
    flags = "predict", "mine", "agreement", "success", "--set", "stages=per_rubric"
    done = trajsim(*flags, "--json", "--out", "out", "--threads", "1")
    agreement = done.json["predictions"][0]
    assert (agreement["family"], agreement["unchanged"]["estimate"]) == ("a", 1)
    assert agreement["estimate"] == pytest.approx(0.95, abs=0.005)
    assert "No data informed" in done.err and Path("out/predictions.png").exists()
    assert trajsim(*flags, "--json", "--threads", "2").out == done.out
    for words, message in ("sucess", "mean 'success'"), ("c.success", "unknown measurement"):
        refused = trajsim("predict", "mine", words)
        assert refused.code == 2 and message in refused.err


def test_a_study_without_draws_gets_no_interval_for_the_true_value(tmp_path):
    make_study(tmp_path)
    found = sim.predict("coins", "heads")
    (row,) = found.predictions.itertuples()
    assert np.isnan(row.low) and row.run_low < row.estimate < row.run_high
    assert "has no posterior" in found.warnings[0]


def test_a_claim_is_judged_on_each_worlds_true_value(known):
    thresholds = {"sure": 0.02, "open": 0.2, "wrong": 0.98}
    for name, fraction in thresholds.items():
        add_claim(name, "a.success", np.quantile(RATES, fraction))
    with PLAN.open("a") as plan:
        plan.write('[[controls]]\nid = "weak"\nset = { "a.ability" = -1 }\nbreaks = ["sure"]\n')
    result = sim.run("mine")
    assert result.claims.verdict.tolist() == ["pass", "inconclusive", "fail"]
    assert result.claims.holds_in_worlds.tolist() == pytest.approx([0.98, 0.8, 0.02], abs=0.02)
    assert result.claims.holds[0] < 0.95  # one run of 40 tasks often misses it
    assert result.to_dict()["controls"][0]["worked"]
    assert sim.replicate("mine", 7)["a.success"] == result.replicates["a.success"][7]


def test_a_sweep_takes_text_and_counts_worlds(known):
    add_claim("C1", "a.success", np.quantile(RATES, 0.3))
    vary = {"stages": ["none", "per_rubric"], "trials": {"values": [2]}}
    sweep = sim.sweep("mine", vary=vary, set={"replicates": 5})
    judged = np.quantile(RATES, 0.3) < 0.95 * RATES + 0.05 * (1 - RATES)
    assert sweep.table.holds_in_worlds.tolist() == pytest.approx([0.7, judged.mean()], abs=0.03)
    assert "worlds in which" in sweep._repr_markdown_()


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("value = 0.55", "value = 0.6", "figure a.success"),
        ("value = 0.55", "held_out = true, value = 0.55", "figure a.success"),
        ("[families.b]", "[families.b]\nluck_sd = 1", "b.luck_sd"),
        ("seed = 1", 'seed = 1\nstages = ["per_rubric"]', "a.world"),
    ],
)
def test_draws_that_were_fitted_for_another_plan_are_refused(known, old, new, words):
    edit(PLAN, old, new)
    for verb in sim.predict, sim.run, sim.register:
        with pytest.raises(sim.InputError, match=f"{words} has changed"):
            verb("mine")


def test_a_copy_takes_the_draws_along(known):
    sim.new("copy", source="mine")
    assert load("copy").posterior == load("mine").posterior


def test_least_squares_is_adopted_too_and_drops_old_draws(known):
    fit = sim.tune("mine", posterior=False, free=["ability"], ranges=False, adopt=True)
    study = load("mine")
    assert study.families == fit.worlds and not DRAWS.exists()
    assert not study.plan.tune.posterior and study.plan.tune.free == {"ability": [-8, 8]}
    assert "# cite the source here" in study.plan_text


def test_adopting_replaces_nothing_that_it_should_not(known):
    fit = sim.tune("mine", posterior=False, free=["ability"], ranges=False)
    edit(PLAN, "seed = 1", "seed = 2")
    with pytest.raises(sim.InputError, match="since this fit began"):
        fit.adopt()
    DRAWS.write_text("my notes")
    assert "not valid JSON" in trajsim("tune", "mine", "--adopt").err
    assert DRAWS.read_text() == "my notes"
    assert "read-only" in trajsim("tune", "mypcbench", "--adopt").err
    assert "goes with --adopt" in trajsim("tune", "mine", "--reason", "x").err


@pytest.mark.slow
def test_tau_bench_from_its_table_to_a_frozen_study():
    sim.new("mine", table=table(TAU))
    fit = trajsim(
        "tune", "mine", "--adopt", "--hold-out", "pass^3", "--hold-out", "pass^4", "--json"
    )
    spread = next(row for row in fit.json["parameters"] if row["name"] == "shared.task_sd")
    assert spread["low"] > 0.3
    assert [row["within"] for row in fit.json["targets"] if row["held_out"]] == [True] * 8
    add_claim("beats", "sonnet.success[airline] - gpt-4o.success[airline]", 0)
    add_claim("steady", "gpt-4o.pass^8[retail]", 0.1, role="held-out")
    sim.register("mine")
    frozen = sim.freeze("mine").result
    assert frozen.claims.verdict.tolist() == ["inconclusive", "pass"]
    again = sim.freeze("mine")
    assert "of worlds" in again._repr_markdown_() and again.plot().axes
    report = Path("outputs/mine/report.md").read_text()
    assert "of worlds" in report and "shared.task" in report and "One run" in report
    assert frozen_result("mine").document().blocks[0] == frozen.document().blocks[0]
    assert sim.verify("mine")[0].ok

    shutil.copy(DRAWS, "kept")
    edited = json.loads(DRAWS.read_text())
    edited["draws"]["shared.task_sd"][0] += 0.1
    DRAWS.write_text(json.dumps(edited))
    assert not sim.verify("mine")[0].ok
    shutil.copy("kept", DRAWS)

    assert "--reason" in trajsim("tune", "mine", "--adopt").err
    before = PLAN.read_text()
    add_claim("mislabelled", "sonnet.pass^1[retail]", 0, role="held-out")
    assert trajsim("tune", "mine", "--adopt", "--seed", "5", "--reason", "x").code == 2
    assert PLAN.read_text().startswith(before) and DRAWS.read_text() == Path("kept").read_text()
    PLAN.write_text(before)
    assert trajsim("tune", "mine", "--adopt", "--seed", "5", "--reason", "Another seed").code == 0
    (amendment,) = load("mine").registration.amendments
    assert amendment.reason == "Another seed" and f"{DRAWS.as_posix()} changed" in amendment.changes


@pytest.mark.slow
def test_four_rows_settle_little_about_doubled_rubrics():
    sim.new("mine", table=table(COMPANY))
    sim.tune("mine", adopt=True)
    found = sim.predict("mine", "Sonnet.success", set={"rubrics": 8})
    (row,) = found.predictions.itertuples()
    # Least squares finds equally good fits that predict 13% and 21.5%.
    assert row.low < 0.13 < 0.215 < row.high
    assert "length_power" in found.warnings[0]


def test_a_family_that_copies_a_fitted_value_is_refused(known):
    PLAN.write_text(PLAN.read_text() + "\n[families.longer]\nability = 0.0\nstretch = 2\n")
    with pytest.raises(sim.InputError, match=r"longer\.ability copies the fitted value of a\."):
        sim.run("mine")
    edit(PLAN, "ability = 0.0", "ability = 1.0")
    assert sim.run("mine").families["longer"].ability == 1
