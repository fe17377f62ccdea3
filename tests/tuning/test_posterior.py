import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studykit import PLAN, make_study, trajsim

import sim
from sim.tuning.objective import parameters_for
from sim.tuning.posterior.emulator import Block, Emulator
from sim.tuning.posterior.prior import Prior
from sim.tuning.posterior.sampler import Chains

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
import exact
from calibration import calibrate, in_each_draw
from designs import DESIGNS, STUDY, study_of

TAU = """model,domain,n,pass^1,pass^2,pass^3,pass^4
sonnet,airline,50,.460,.326,.263,.225
gpt-4o,airline,50,.420,.273,.220,.200
sonnet,retail,115,.692,.576,.509,.462
gpt-4o,retail,115,.604,.491,.430,.383
"""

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


def fit_of(pass_k, tasks, folder, **options):
    cells = {f"pass^{k}": value for k, value in enumerate(pass_k, 1)}
    root = study_of(pd.DataFrame([{"model": "m0", "n": tasks, **cells}]), folder)
    return sim.tune(STUDY, root=root, **options)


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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pass_k", "tasks"),
    [([0.692, 0.576, 0.509, 0.462], 115), ([0.0] * 4, 20), ([1.0] * 4, 20)],
)
def test_the_intervals_hold_most_of_the_exact_posterior(tmp_path, pass_k, tasks):
    values, weights = exact.posterior(exact.tasks_by_wins(pass_k, tasks), 100)
    fit = fit_of(pass_k, tasks, tmp_path)
    found = {name: in_each_draw(fit, fit.draws, "m0", name) for name in ("success", "pass@100")}
    for name, draws in (found | {"task_sd": fit.draws["m0.task_sd"]}).items():
        low, high = np.quantile(draws, [0.025, 0.975])
        assert 0.88 < weights[(low <= values[name]) & (values[name] <= high + 1e-6)].sum() < 0.995


def test_the_draws_are_the_same_on_any_thread_count(tmp_path):
    rows = [{"model": model, "n": 300, "success": 0.3} for model in "ab"]
    root = study_of(pd.DataFrame(rows), tmp_path)
    fit = sim.tune(STUDY, root=root, threads=1)
    assert fit.draws.equals(sim.tune(STUDY, root=root, threads=3).draws)
    assert fit.worlds["a"].ability == fit.values["a.ability"]
    assert fit.setting.changed(fit.draws.iloc[7].to_dict()).families["a"] != fit.worlds["a"]
    assert "30.0%" in fit._repr_markdown_()


def test_narrow_bounds_hold_and_free_says_what_it_leaves_out(tmp_path):
    fit = fit_of([0.9], 200, tmp_path, free={"ability": (-1, 1)})
    assert not fit.fits and fit.draws["m0.ability"].between(-1, 1).all()
    assert "stay at the plan's values: task_sd, task_skew" in fit.findings()[1]


def test_an_impossible_table_has_no_fit(tmp_path):
    # Tasks that differ can only raise pass^2 above (pass^1)².
    fit = fit_of([0.5, 0.1, 0.02, 0.0], 100, tmp_path)
    assert not fit.fits and "No parameters" in fit.findings()[0]


def test_the_priors_density_is_that_of_its_draws(tmp_path):
    planned = DESIGNS["groups"].planned(tmp_path)
    free = parameters_for(planned, planned.study.plan.tune.free, list(planned.families))
    prior, generator = Prior.of(planned, free), np.random.default_rng(0)
    chains = Chains([prior], prior.draw(400, generator), generator)
    chains.warm_up(4)
    moved, fresh = chains.sample(1)[:, 0], prior.draw(4000, generator)
    (a, b, _), (c, d, _) = prior.grids[0][:2]
    for contrast in {a: 1}, {a: 1, b: -1}, {a: 1, b: -1, c: -1, d: 1}:
        one, other = (sum(x[at] * sign for at, sign in contrast.items()) for x in (moved, fresh))
        assert stats.ks_2samp(one, other).pvalue > 1e-4


def test_the_emulator_recovers_a_polynomial_and_its_gradient():
    generator = np.random.default_rng(0)
    points, at, weights = (generator.random(shape) for shape in [(3, 2000), (3, 5), (2, 5)])

    def cells(x, y, z):
        return np.array([x * x * y * y + x, z**3 - x * z])

    blocks = [Block([0], np.eye(3)[:, :2]), Block([1], np.eye(3)[:, ::2])]
    tables = cells(*points) + generator.normal(0, 1e-4, (2, 2000))
    emulator = Emulator.learn(blocks, points, tables, np.zeros(2, bool), np.full(2, 1e6), 1)
    assert emulator.at(at) == pytest.approx(cells(*at), abs=1e-3)
    (x, y, z), (u, v) = at, weights
    exact_gradient = [u * (2 * x * y * y + 1) - v * z, u * 2 * x * x * y, v * (3 * z * z - x)]
    gradient = emulator.gradient(emulator.features(at), weights)
    assert gradient == pytest.approx(np.array(exact_gradient), abs=1e-2)
    assert weights[:, 0] @ emulator.jacobian(at[:, 0]) == pytest.approx(gradient[:, 0], abs=1e-4)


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
    with pytest.raises(sim.InputError, match="limit of 5,000,000"):
        fit_of([0.5], 10**7, tmp_path)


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
@pytest.mark.parametrize(("name", "widest"), [("one", 0.15), ("impossible", 0.2)])
def test_intervals_cover_known_truths(name, widest):
    rows, fits = calibrate(name, 12, seed=2)
    assert rows.covered.min() >= 8 / 12  # at 95%, five misses or more have a chance of 0.0002
    assert rows.width[rows.index.isin(["success", "pass@1"])].max() < widest
    assert fits.fits.sum() >= 10


@pytest.mark.slow
def test_many_models_do_not_drag_the_spread_that_their_disagreement_shows(tmp_path):
    generator = np.random.default_rng(0)
    needed = generator.normal(0, 2, 300) - generator.uniform(-3, 3, (20, 1))
    won = pd.DataFrame(generator.random(needed.shape) < np.exp(-np.exp(needed)))
    rows = won.stack().rename_axis(["agent", "task"]).reset_index(name="success")
    sim.new(STUDY, results=rows, root=tmp_path)
    free = {"ability": None, "shared.task_sd": None}
    spread = sim.tune(STUDY, root=tmp_path, free=free).draws["shared.task_sd"]
    assert spread.std() < 0.25 and abs(spread.mean() - 2) < 3.5 * spread.std()
