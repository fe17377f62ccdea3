"""A rerun's range, against exact answers where tasks are all alike or never vary."""

import numpy as np
import pytest
from drawkit import ends, with_draws
from scipy import stats
from studykit import trajsim

import sim

WORLDS = 1000


def rerun_of(*statistics, **options):
    (row,) = sim.predict("mine", *statistics, **options).to_dict()["predictions"]
    return ends(row, "rerun_low", "rerun_high")


def jeffreys_rates(wins, tasks):
    quantiles = np.random.default_rng(0).permutation(np.arange(WORLDS) + 0.5) / WORLDS
    return stats.beta.ppf(quantiles, wins + 0.5, tasks - wins + 0.5)


@pytest.mark.parametrize(("wins", "tasks"), [(0, 100), (1, 1), (60, 200), (2000, 2000)])
def test_with_tasks_all_alike_it_is_the_beta_binomial(wins, tasks):
    abilities = -np.log(-np.log(jeffreys_rates(wins, tasks)))
    with_draws(f"model,n,success\na,{tasks},{wins / tasks:.1%}\n", {"a.ability": abilities})
    exact = stats.betabinom(tasks, wins + 0.5, tasks - wins + 0.5)
    # A 2.5% quantile of 2,000 draws has an error of 0.06 standard deviations; counts are whole.
    error = (4 * 0.06 * exact.std() + 1) / tasks
    assert rerun_of("success") == pytest.approx(exact.ppf([0.025, 0.975]) / tasks, abs=error)


def test_where_tasks_differ_only_the_luck_of_trials_is_left():
    z = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    chances = np.exp(-np.exp(6 * z))
    draws = {"a.ability": np.zeros(WORLDS), "a.task_sd": np.full(WORLDS, 6)}
    with_draws(f"model,n,success\na,400,{chances.mean():.1%}\n", draws)
    # With the world known, the second run follows the first by their correlation.
    total = chances.mean() * (1 - chances.mean()) / 400
    correlation = chances.var() / 400 / total
    spread = np.sqrt(total * (1 - correlation**2))
    exact = chances.mean() + 1.96 * spread * np.array([-1, 1])
    assert rerun_of("success") == pytest.approx(exact, abs=4 * 0.06 * spread + 1 / 400)


def test_a_second_attempt_on_the_same_tasks_has_a_range_too(known):
    (low, high), (plain_low, _) = (
        rerun_of("a.success", set={"retry.attempts": 2}),
        rerun_of("a.success"),
    )
    assert plain_low < low < 1 - 0.45**2 < high


def test_other_tasks_and_ranks_have_none_and_the_key_says_what_differs(known):
    assert np.isnan(rerun_of("a.success", set={"tasks": 41})).all()
    assert np.isnan(rerun_of("a.rank")).all()
    shown = " ".join(trajsim("predict", "mine").out.split())
    assert "on new tasks" in shown and "on the same tasks" in shown and "true value" in shown
