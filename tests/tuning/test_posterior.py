import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from studykit import PLAN, make_study, trajsim

import sim
from sim.tuning.posterior.sampler import Chains

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
import exact
from calibration import calibrate
from designs import DESIGNS

TAU = """model,domain,n,pass^1,pass^2,pass^3,pass^4
sonnet,airline,50,.460,.326,.263,.225
gpt-4o,airline,50,.420,.273,.220,.200
sonnet,retail,115,.692,.576,.509,.462
gpt-4o,retail,115,.604,.491,.430,.383
"""
SONNET = [0.460, 0.326, 0.263, 0.225, 0.692, 0.576, 0.509, 0.462]

OWN_WORLD = """
import pandas as pd
import sim
from sim.core.rng import uniforms


class Coins(sim.World):
    name = "coins"
    heads: float = sim.probability(0.5, "A coin lands heads")

    def simulate(self, n, seed, *, start=0):
        won = uniforms(seed, "coin", n, start=start) < self.heads
        return pd.DataFrame({"task": range(start, start + n), "success": won})
"""


@pytest.fixture
def tau(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_text(TAU)
    sim.new("tau", table="table.csv")


def fit_of(design, figures, root, **options):
    table = dict(zip(design.counts, figures, strict=True))
    design.write(root, table)
    return sim.tune("table", root=root, **options), table


def test_tau_bench_has_a_spread_and_its_held_out_cells_are_predicted(tau):
    done = trajsim("tune", "tau", "--hold-out", "pass^3", "--hold-out", "pass^4", "--json")
    found = json.loads(done.out)
    assert found["fits"] and found["settled"] and "task_sd 0 to 5" in found["priors"]
    held = [row for row in found["targets"] if row["held_out"]]
    assert len(held) == 8
    for row in held:
        assert row["low"] <= row["target"] <= row["high"]
        assert row["strict_high"] - row["strict_low"] < (row["high"] - row["low"]) / 2
    spread = next(row for row in found["parameters"] if row["name"] == "shared.task_sd")
    assert spread["low"] > 0.3 and spread["status"] == "informed"
    assert found["open"] == ["shared.task_skew", "shared.affinity_sd"]
    assert "pass^4" in trajsim("tune", "tau", "--hold-out", "pass^5").err


def test_the_draws_match_the_exact_posterior(tmp_path):
    table = dict(zip(DESIGNS["one"].counts, SONNET, strict=True))
    DESIGNS["one"].write(tmp_path, table)
    marginals = exact.marginals(DESIGNS["one"], table)
    fits = [sim.tune("table", root=tmp_path, seed=seed) for seed in range(1, 17)]
    settled = [fit for fit in fits if fit.to_dict()["settled"]]
    assert len(settled) >= 14
    # A fit's distance is 0.062 ± 0.017, by seed and by linear algebra library. Each bound is four
    # standard errors above that. Exact draws would be 0.03 away.
    assert np.mean([exact.distance(marginals, fit.draws) for fit in fits]) < 0.08
    assert max(exact.distance(marginals, fit.draws) for fit in settled) < 0.13


def test_the_draws_are_the_same_on_any_thread_count(tmp_path):
    fit, _ = fit_of(DESIGNS["one"], SONNET, tmp_path, threads=1)
    assert fit.draws.equals(sim.tune("table", root=tmp_path, threads=3).draws)
    assert fit.worlds["m0"].ability == fit.values["m0.ability"]
    assert fit.setting.changed(fit.draws.iloc[7].to_dict()).families["m0"] != fit.worlds["m0"]
    assert "m0.task" in fit._repr_markdown_()


@pytest.mark.parametrize("rate", [0.0, 1.0])
def test_a_table_of_zeros_or_ones_bounds_the_ability_on_one_side(tmp_path, rate):
    design = replace(DESIGNS["tiny"], free={"ability": [-4.5, 5], "task_sd": [0, 2]})
    fit, table = fit_of(design, [rate] * 4, tmp_path)
    grid, below = exact.marginals(design, table)["m0.ability"]
    ability = fit.parameters.set_index("name").loc["m0.ability"]
    low, high = np.interp([ability.low, ability.high], grid, below)
    assert fit.fits and ability.status == "one-sided" and 0.9 < high - low < 0.99


def test_an_impossible_table_has_no_fit(tmp_path):
    # Tasks that differ can only raise pass^2 above (pass^1)².
    figures = [0.5, 0.1, 0.02, 0.0, 0.692, 0.576, 0.509, 0.462]
    fit, _ = fit_of(DESIGNS["one"], figures, tmp_path)
    assert not fit.fits
    assert "No parameters" in fit.findings()[0] and "[airline]" in fit.findings()[0]


def test_chains_sample_a_normal_that_the_box_cuts_off():
    class Normal:
        precision = np.linalg.inv([[0.01, 0.004], [0.004, 0.0025]])

        def energy(self, points):
            offsets = points - [[0.05], [0.5]]
            pulls = self.precision @ offsets
            return (offsets * pulls).sum(axis=0) / 2, pulls

        def curvature(self, points):
            return self.precision

    generator = np.random.default_rng(0)
    chains = Chains([Normal()], generator.random((2, 2000)), generator)
    chains.warm_up(4)
    first, second = chains.sample(3)[:, -1]
    assert stats.kstest(first, stats.truncnorm(-0.5, 9.5, 0.05, 0.1).cdf).pvalue > 0.001
    assert stats.kstest(second - 0.4 * (first - 0.05), stats.norm(0.5, 0.03).cdf).pvalue > 0.001


def test_too_large_a_table_is_refused(tmp_path):
    design = replace(DESIGNS["tiny"], cells={"success": 10**7})
    with pytest.raises(sim.InputError, match="limit of 5,000,000"):
        fit_of(design, [0.5], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("measured_by", ["experiment", "world"])
def test_a_users_own_coin_gets_the_beta_posterior(tmp_path, measured_by):
    plan = PLAN.replace("tasks = 10", "tasks = 400")
    if measured_by == "world":
        make_study(tmp_path, plan.replace('t = "heads"', 't = "fair.success"'), OWN_WORLD)
    else:
        make_study(tmp_path, plan)
    fit = sim.tune("coins", root=tmp_path, free=["heads"], posterior=True)
    assert stats.kstest(fit.draws["fair.heads"], stats.beta(281, 121).cdf).statistic < 0.07


@pytest.mark.slow
def test_the_report_has_the_draws_and_the_figures(tau):
    assert trajsim("tune", "tau", "--out", "fit").code == 0
    assert len(Path("fit/draws.csv").read_text().splitlines()) == 1001
    assert "Priors are uniform" in Path("fit/report.md").read_text()
    assert "shared.task_sd" in Path("fit/parameters.svg").read_text()
    assert "--posterior" in trajsim("tune", "tau", "--no-posterior", "--no-ranges").out


@pytest.mark.slow
@pytest.mark.parametrize(("name", "tables"), [("one", 50), ("eight", 25)])
def test_intervals_cover_known_truths(name, tables):
    rows, fits = calibrate(DESIGNS[name], tables, seed=2)
    error = np.sqrt(0.95 * 0.05 / tables)
    assert rows.covered.min() > 0.95 - 3.5 * error and rows.covered.mean() > 0.95 - 2 * error
    assert rows.width[["ability", "success", "pass^8"]].max() < 0.35
    assert fits.fits.mean() > 0.9


@pytest.mark.slow
def test_many_abilities_do_not_drag_the_shared_spread(tmp_path):
    design = replace(DESIGNS["leaderboard"], models=40)
    truth = design.random_truth(np.random.default_rng(0))
    design.publish(tmp_path, truth, 0)
    spread = sim.tune("table", root=tmp_path).draws["shared.task_sd"]
    assert spread.std() < 0.25 and abs(spread.mean() - truth["shared.task_sd"]) < 3 * spread.std()
