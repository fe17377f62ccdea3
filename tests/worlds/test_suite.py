import csv
import hashlib
import itertools
import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from studykit import public_data

from sim import InputError
from sim.core.portable import exp
from sim.stats import axis_sensitivity, bootstrap, cluster_t, nest
from sim.worlds.suite import AXES, DIGIWORLD_SCENARIOS, Suite

SMALL = Suite(apps=3, scenarios=4, levels=3, pair=True, replay=True, trivial=0.2, shared=0.3)


def assert_mean(values, expected):
    assert np.mean(values) == pytest.approx(expected, abs=4 * stats.sem(values))


def test_the_default_run_has_the_size_of_digiworld():
    episodes = Suite().run(0).episodes()
    assert (len(episodes.score), len(episodes.app), len(episodes.app_labels)) == (7740, 387, 15)
    assert set(np.bincount(episodes.scenario)) == {6, 7}


def test_scenario_counts_are_the_real_ones():
    with public_data("digiworld_scenarios.csv").open() as stream:
        counts = Counter(row["app"] for row in csv.DictReader(stream))
    assert tuple(counts.values()) == DIGIWORLD_SCENARIOS


def test_released_outcomes_never_change():
    table = SMALL.simulate(2000, 1)
    digest = hashlib.sha256(table.to_csv(lineterminator="\n").encode()).hexdigest()
    assert digest[:16] == "41bcdc1a63745e43"


def test_portable_exp_is_accurate():
    x = np.linspace(-50, 50, 1001)
    np.testing.assert_allclose(exp(x), np.exp(x), rtol=1e-12)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 1500), st.integers(1, 500))
def test_an_episode_is_the_same_in_any_slice(start, n):
    expected = SMALL.simulate(2000, 5).iloc[start : start + n].reset_index(drop=True)
    pd.testing.assert_frame_equal(SMALL.simulate(n, 5, start=start), expected)


@pytest.mark.parametrize("world", [SMALL, SMALL.replace(factorial=True, axes=2)])
def test_the_table_nests_into_the_same_episodes(world):
    table = world.simulate(world.run_size(), 2)
    assert not table.duplicated(["agent", "task", "trial"]).any()
    for agent, rows in table.groupby("agent"):
        episodes = nest(rows.success, rows.task, app=rows.app, axes=rows[list(AXES)])
        direct = world.run(2).episodes(agent)
        assert (cluster_t(episodes), bootstrap(episodes)) == (cluster_t(direct), bootstrap(direct))


def test_configurations_are_a_uniform_sample_without_repeats():
    run = Suite(scenarios=400, axes=2, levels=2, configurations=2.0).run(0)
    counts = Counter(map(tuple, (2 * run.levels[0] + run.levels[1]).reshape(-1, 2).tolist()))
    assert set(counts) == set(itertools.combinations(range(4), 2))
    assert stats.chisquare(list(counts.values())).pvalue > 1e-4


def test_more_rollouts_agents_or_defects_move_no_other_draw():
    plain = Suite().run(3)
    busy = Suite(rollouts=5, pair=True, replay=True, trivial=0.2, triviality_filter=0.0).run(3)
    sound = busy.kind == plain.kind
    assert 0.7 < sound.mean() < 0.9
    assert (busy.successes()[sound, :3] == plain.successes()[sound]).all()


def test_the_true_rate_on_fresh_scenarios():
    world = Suite(gap=0.5, gap_sd=0.3, shared=0.2)
    spread = math.hypot(1.5, 1.45, 1.34, 1.26, 1.13)
    expected = stats.norm(world.app_logits("b")[0], spread).expect(special.expit)
    assert world.true_rates("b")[0] == pytest.approx(expected, abs=1e-4)
    assert world.app_logits().std() == pytest.approx(0.7, abs=1e-4)
    observed = [cluster_t(world.run(1, i).episodes("b")).estimate for i in range(400)]
    assert_mean(observed, world.true_rates("b").mean())


@pytest.mark.parametrize("axes", [0, 1, 3, 4])
def test_the_true_rate_on_these_scenarios_is_the_factorial_mean(axes):
    sparse = SMALL.replace(axes=axes)
    everything = sparse.replace(factorial=True).run(4).rates().reshape(3, -1)
    np.testing.assert_allclose(sparse.run(4).true_rates(), everything.mean(axis=1))


def test_the_agents_logits_have_the_stated_correlation():
    run = Suite(apps=1, scenarios=2000, axes=0, correlation=0.7).run(0)
    found = stats.pearsonr(*(special.logit(run.rates(agent)) for agent in "ab"))
    low, high = found.confidence_interval(0.9999)
    assert low < 0.7 < high


def test_fully_shared_effects_are_alike_within_an_app_only():
    world = Suite(apps=2, scenarios=3, levels=2, factorial=True, shared=1.0, scenario_sd=0.0)
    rates = world.replace(app_sd=0.0).run(0).rates().reshape(2, 3, 16)
    assert (rates == rates[:, :1]).all() and (rates[0] != rates[1]).all()


@pytest.mark.parametrize("axes", [0, 2, 4])
def test_replay_matches_its_closed_form(axes):
    world = Suite(axes=axes, app_sd=0.0, replay_tries=5)
    logit = stats.norm(-0.4, math.hypot(1.5, *world.axis_sds()))
    recorded = logit.expect(lambda x: 1 - special.expit(-x) ** 5)
    survives = stats.poisson(6).expect(lambda extra: (0.1 + 0.9 * 0.9 ** (1 + extra)) ** axes)
    rates = [world.run(6, index).successes("replay").mean() for index in range(200)]
    assert_mean(rates, recorded * survives)


@pytest.mark.parametrize("filtered", range(3))
def test_each_filter_removes_its_own_kind(filtered):
    shares, recall = np.array([0.1, 0.2, 0.3, 0.4]), 0.9 * (np.arange(4) == filtered)
    names = ["coherence_filter", "feasibility_filter", "triviality_filter"]
    filters = dict(zip(names, recall.tolist(), strict=False))
    run = Suite(incoherent=0.1, infeasible=0.2, trivial=0.3, **filters).run(0)
    expected = shares * (1 - recall) / (shares * (1 - recall)).sum() * len(run.kind)
    assert stats.chisquare(np.bincount(run.kind), expected).pvalue > 1e-4
    assert not run.successes()[run.kind < 2].any() and run.successes()[run.kind == 2].all()


def test_mad_of_an_idle_axis_is_its_noise_floor():
    world = Suite(levels=2, factorial=True, theme_sd=0.0)
    found = [axis_sensitivity(world.run(7, index).episodes()) for index in range(40)]
    assert_mean([axes["theme"].mad - axes["theme"].noise_floor for axes in found], 0)
    assert all(axes["instance"].mad > axes["instance"].noise_floor for axes in found)


def test_summary_is_the_tables_whatever_the_threads():
    world, n = Suite(replay=True), 100_000
    summary = world.summary(n, 8, threads=2)
    rates = world.simulate(n, 8).groupby(["agent", "app"]).success.mean().groupby("agent").mean()
    assert world.observe(["rate[a]", "rate[replay]"], n, 8) == pytest.approx(list(rates))
    assert summary == world.summary(n, 8)


def test_a_run_too_large_is_refused():
    with pytest.raises(InputError, match="116,100,000 trajectories"):
        Suite.build({"factorial": True, "rollouts": 30})
