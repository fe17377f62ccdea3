"""The precipice experiment's own arithmetic. `trajsim verify` checks its frozen results."""

import numpy as np
import pytest
from scipy import integrate, optimize, special
from scipy import stats as scipy_stats
from statsmodels.stats.proportion import proportion_confint
from studykit import edit, python

import sim
from sim import stats
from sim.studies.study import load
from sim.worlds.suite import Suite


@pytest.fixture(scope="module")
def experiment():
    return load("precipice", None).module


@pytest.mark.parametrize(("method", "reference"), [("wald", "normal"), ("wilson", "wilson")])
def test_single_configuration_coverage_matches_enumeration(experiment, method, reference):
    k = np.arange(4)
    low, high = proportion_confint(k, 3, method=reference)

    def coverage(p):
        return (scipy_stats.binom.pmf(k, 3, p) * ((low <= p) & (p <= high))).sum(axis=-1)

    n = 50_000
    lower_half = scipy_stats.beta.ppf((np.arange(20_000) + 0.5) / 40_000, 0.25, 0.25)
    low[0] = 0  # statsmodels leaves a rounding error there
    exact = coverage(lower_half[:, None]).mean()
    found = experiment.one_configuration.coverage(experiment.OneConfiguration(), n, 1)
    assert found[f"{method}.covers_exactly"] == pytest.approx(exact, abs=1e-4)
    for label, expected in {"": exact, "[0.1]": coverage(0.1), "[0.75]": coverage(0.75)}.items():
        error = np.sqrt(expected * (1 - expected) / n)
        assert found[f"{method}.covers{label}"] == pytest.approx(expected, abs=4 * error)


def test_its_paired_test_is_the_librarys(experiment):
    suite = Suite(gap=0.6).run(0)
    a, b = suite.episodes("a"), suite.episodes("b")
    lead, significant = experiment.decisions.compare(a, b, stats.bootstrap_draws(a), 0)
    apps = list(map(stats.paired_difference, b.by_app().values(), a.by_app().values()))
    assert lead == pytest.approx([app.estimate for app in apps])
    assert significant["paired"].tolist() == [app.p_value < 0.05 for app in apps]
    assert 0 < significant["paired"].sum() < len(apps)


def test_regret_by_each_rule(experiment):
    # Three apps: rightly decided, wrongly decided, and undecided with the right lead.
    decided = np.array([True, True, False])
    tests = {"wald": decided, "bootstrap": decided}
    found = experiment.decisions.regret(np.array([1, 1, -1]), tests, np.array([0.3, -0.06, -0.12]))
    assert found["regret.coin[wald]"] == pytest.approx((0.06 + 0.12 / 2) / 3)
    assert found["regret.free[wald]"] == found["regret.higher_score"] == pytest.approx(0.06 / 3)


@pytest.mark.parametrize("tries", [2, 5])
def test_the_spread_needed_gives_the_pair_by_exact_integration(experiment, tries):
    spread = experiment.replay.spread_needed(0.327, 0.415, tries)

    def pass_at(k, middle):
        def density(z):
            return (1 - special.expit(-middle - spread * z) ** k) * np.exp(-z * z / 2)

        return integrate.quad(density, -9, 9)[0] / np.sqrt(2 * np.pi)

    middle = optimize.brentq(lambda middle: pass_at(1, middle) - 0.327, -20, 20)
    assert pass_at(tries, middle) == pytest.approx(0.415, abs=1e-4)


@pytest.mark.parametrize("replay", [0.2, 0.9])
def test_no_spread_gives_a_replay_below_its_agent_or_above_independent_tries(experiment, replay):
    assert np.isnan(experiment.replay.spread_needed(0.3, replay, 2))


def test_a_judge_errs_at_its_rates(experiment):
    truth = Suite().run(0).episodes()
    judge = sim.judges.PerRubric(false_pass=0.1, false_fail=0.02)
    verdicts = experiment.verifier.judged(truth, judge, 1).score
    for outcome, expected in (0, 0.1), (1, 0.98):
        given = verdicts[truth.score == outcome]
        error = np.sqrt(expected * (1 - expected) / len(given))
        assert given.mean() == pytest.approx(expected, abs=4 * error)


@pytest.mark.slow
def test_a_copy_runs_its_own_parts_and_not_the_bundled_ones(tmp_path):
    sim.new("mine", source="precipice", root=tmp_path)
    edit(tmp_path / "experiments/precipice_parts/replay.py", '"OSWorld"', '"Edited"')
    program = (
        "from sim.studies.study import load\n"
        "for name in 'precipice', 'mine':\n"
        "    print(load(name).module.replay.BENCHMARKS['osworld'])"
    )
    assert python("-c", program, cwd=tmp_path).out.split() == ["OSWorld", "Edited"]
