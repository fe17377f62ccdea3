import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats as scipy_stats
from statsmodels.stats.proportion import proportion_confint

from sim import InputError
from sim.stats import (
    axis_sensitivity,
    cluster_t,
    groups,
    nest,
    paired_difference,
    pass_rates,
    variance_by_level,
    wald,
    wilson,
)

AXES = ["theme", "profile"]


def ragged(seed, n=400, scores=(0, 1)):
    rng = np.random.default_rng(seed)
    sizes = {"app": 3, "task": 6, "theme": 3, "profile": 3}
    labels = {name: rng.integers(size, size=n) for name, size in sizes.items()}
    return pd.DataFrame(labels | {"score": rng.choice(scores, n)})


def nested(table):
    return nest(table.score, table.task, app=table.app, axes=table[AXES])


def scenario_means(table):
    return table.groupby(["app", "task", *AXES]).score.mean().groupby(["app", "task"]).mean()


@pytest.mark.parametrize(("interval", "method"), [(wald, "normal"), (wilson, "wilson")])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_binomial_intervals_match_statsmodels(interval, method, confidence):
    for successes, n in [(k, size) for size in (1, 3, 40) for k in range(size + 1)]:
        found = interval(successes, n, confidence=confidence)
        expected = proportion_confint(successes, n, 1 - confidence, method)
        assert (found.low, found.high) == pytest.approx(expected, abs=1e-12)


def test_wald_warns_when_it_collapses():
    assert "zero width" in wald(3, 3).notes[0] and not wilson(3, 3).notes


def test_cluster_t_follows_its_formula_on_ragged_data():
    table = ragged(0, n=60, scores=(0, 0.2, 1))
    table["score"] *= table.task % 2
    apps = scenario_means(table).groupby("app")
    rate, parts = apps.mean().mean(), apps.var() / apps.size() / 9
    df = parts.sum() ** 2 / (parts**2 / (apps.size() - 1)).sum()
    n = min(rate * (1 - rate) / parts.sum(), len(table))
    alpha = 2 * scipy_stats.norm.sf(scipy_stats.t.ppf(0.975, df))
    found = cluster_t(nested(table))
    assert (found.estimate, found.se) == pytest.approx((rate, math.sqrt(parts.sum())))
    assert (found.low, found.high) == pytest.approx(
        proportion_confint(rate * n, n, alpha, "wilson")
    )


def test_a_small_app_weighs_as_much_as_a_large_one():
    episodes = nest([0, 1] * 505, range(1010), app=["small"] * 10 + ["large"] * 1000)
    assert cluster_t(episodes).se == pytest.approx(0.084, abs=5e-4)


@pytest.mark.parametrize("score", [0, 1, 0.1])
def test_constant_scores_never_give_zero_width(score):
    episodes = nest([score] * 387, range(387))
    found, none = cluster_t(episodes), paired_difference(episodes, episodes)
    alpha = 2 * scipy_stats.norm.sf(scipy_stats.t.ppf(0.975, 386))
    expected = proportion_confint(score * 387, 387, alpha, "wilson")
    assert (found.low, found.high) == pytest.approx(expected, abs=1e-12)
    assert (none.low, none.high, none.p_value) == pytest.approx((-0.00989, 0.00989, 1), abs=1e-5)


@pytest.mark.parametrize("n", [2, 4, 6, 7, 30])
def test_a_unanimous_difference_has_a_p_value_that_agrees_with_its_interval(n):
    found = paired_difference(nest([1] * n, range(n)), nest([0] * n, range(n)))
    assert (found.low > 0) == (found.p_value < 0.05) == (n > 6)


def test_one_scenario_gives_an_estimate_and_a_reason():
    alone = cluster_t(nest([1, 0, 1, 1, 1], ["login"] * 5))
    assert alone.estimate == 0.8 and math.isnan(alone.low) and "one task" in alone.notes[0]
    episodes = nest([1, 0, 1], ["login", "pay", "login"], app=["bank", "bank", "mail"])
    for found in cluster_t(episodes), paired_difference(episodes, episodes):
        assert math.isnan(found.high) and "app 'mail'" in found.notes[0]


def test_it_warns_when_scenarios_share_a_few_levels():
    task, theme = np.indices((6, 2)).reshape(2, -1)
    assert "'theme'" in cluster_t(nest(theme, task, axes={"theme": theme})).notes[0]
    assert not cluster_t(nest(theme, task, axes={"theme": theme + task % 2})).notes


def test_paired_difference_is_the_paired_t_test_on_shared_scenarios():
    first, second = np.random.default_rng(3).random((2, 20))
    found = paired_difference(nest(first[:17], range(17)), nest(second[:1:-1], range(19, 1, -1)))
    expected = scipy_stats.ttest_rel(first[2:17], second[2:17])
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
    assert found.p_value == pytest.approx(expected.pvalue)
    assert (found.matched, found.only_first, found.only_second) == (15, 2, 3)


def test_paired_difference_leaves_out_an_app_that_one_agent_lacks():
    first, second = ragged(1), ragged(2).query("app != 1")
    gaps = (scenario_means(first) - scenario_means(second)).dropna()
    found = paired_difference(nested(first), nested(second))
    assert found.estimate == pytest.approx(gaps.groupby("app").mean().mean())


def test_by_app_is_nesting_each_app_alone():
    table = ragged(4)
    for app, part in nested(table).by_app().items():
        alone = nested(table[table.app == app])
        assert (cluster_t(part), pass_rates(part)) == (cluster_t(alone), pass_rates(alone))


def test_pass_rates_are_means_over_all_subsets_of_rollouts():
    table = ragged(5)
    rollouts = table.groupby(["app", "task", *AXES]).score.agg(list)
    rates = pass_rates(nested(table))
    assert list(rates.too_few) == list(range(1, rollouts.map(len).max() + 1))
    for k, too_few in rates.too_few.items():
        subsets = rollouts.map(lambda scores, k=k: list(itertools.combinations(scores, k)))
        subsets = subsets[subsets.map(len) > 0]
        assert too_few == len(rollouts) - len(subsets)
        for found, rule in ((rates.pass_at_k, np.any), (rates.pass_hat_k, np.all)):
            chance = subsets.map(lambda rows, rule=rule: rule(rows, axis=1).mean())
            expected = chance.groupby(["app", "task"]).mean().groupby("app").mean().mean()
            assert found[k] == pytest.approx(expected)


def test_variance_by_level_is_unbiased_on_ragged_data():
    rng, found = np.random.default_rng(6), []
    app, task, cell = rng.integers([[2], [60], [3]], size=(3, 700))
    for _ in range(300):
        score = 0.45 + 0.1 * app + rng.normal(0, 0.04, (2, 60))[app, task]
        score += rng.normal(0, 0.03, (2, 60, 3))[app, task, cell] + rng.normal(0, 0.02, 700)
        parts = variance_by_level(nest(score, task, app=app, axes={"cell": cell}))
        found.append([parts.app, parts.scenario, parts.configuration, parts.rollout])
    error = np.mean(found, axis=0) - np.square([0.05, 0.04, 0.03, 0.02])
    assert (np.abs(error) < 4 * scipy_stats.sem(found)).all()


def test_a_level_that_never_repeats_is_counted_in_the_next():
    parts = variance_by_level(nest([0, 1, 1, 1], range(4)))
    assert np.isnan([parts.rollout, parts.configuration, parts.app]).all()
    assert parts.scenario == 0.25


@pytest.mark.parametrize(("scores", "tolerance"), [((0, 1), 1e-9), ((0, 0.3, 0.4, 0.9), 0.1)])
def test_mad_and_its_floor_match_enumeration(scores, tolerance):
    table, gaps, floors = ragged(7, n=250, scores=scores), [], []
    for _, group in table.groupby(["app", "task", "profile"]):
        for first, second in itertools.combinations(group.groupby("theme").score.agg(list), 2):
            gaps.append(abs(np.mean(first) - np.mean(second)))
            hands = np.sum(list(itertools.combinations(first + second, len(first))), axis=1)
            rest = sum(first + second) - hands
            floors.append(np.abs(hands / len(first) - rest / len(second)).mean())
    found = axis_sensitivity(nested(table))["theme"]
    assert (found.pairs, found.mad) == (len(gaps), pytest.approx(np.mean(gaps)))
    assert found.noise_floor == pytest.approx(np.mean(floors), rel=tolerance)


def test_mad_needs_configurations_that_differ_on_one_axis():
    found = axis_sensitivity(nest([0, 1], ["t", "t"], axes={"x": [0, 1], "y": [0, 1]}))["x"]
    assert math.isnan(found.mad) and found.pairs == 0 and found.notes


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([(0, 1), (0, 0.1, 1 / 3, 0.7)]))
def test_row_order_and_spelling_change_no_bit(seed, scores):
    def everything(table, other):
        episodes = nested(table)
        found = [cluster_t(episodes), variance_by_level(episodes)]
        found += [paired_difference(episodes, nested(other)), axis_sensitivity(episodes)]
        return found, episodes.binary and pass_rates(episodes)

    def respelled(table):
        names = dict(enumerate(["模型", "NA", "007", "7", "=1", ""]))
        labels = {name: table[name].map(names) for name in ["app", "task", *AXES]}
        return table.assign(**labels).astype({"app": "category"}).sample(frac=1, random_state=seed)

    tables = ragged(seed, scores=scores), ragged(seed + 1, scores=scores)
    assert everything(*tables) == everything(*map(respelled, tables))


def test_a_missing_level_is_a_level():
    assert len(nest([0, 1, 1], [1, 1, 1], axes={"theme": ["dark", None, None]}).scenario) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nest([], []), "at least one trajectory"),
        (lambda: nest([1, math.nan], [1, 2]), r"score\[1\] = nan"),
        (lambda: nest([85], [1]), "from 0 to 1"),
        (lambda: nest(["pass"], [1]), "Give numbers"),
        (lambda: nest([1, 0], [1]), "each of the 2 scores"),
        (lambda: nest([1, 0], ["a", None]), r"scenario\[1\] is missing"),
        (lambda: nest([1, 0], [1, 2], axes=["theme"]), "DataFrame"),
        (lambda: pass_rates(nest([0.9], [1])), "threshold"),
        (lambda: wilson(4, 3), "4 successes in 3"),
        (lambda: paired_difference(nest([1], ["a"]), nest([1], ["b"])), "share no task"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_copies_count_as_repeated_values():
    values, codes, copies = np.array([0.0, 1, 0.5]), np.array([0, 0, 1]), np.array([1, 3, 2])
    assert groups.group_means(values, codes, copies).tolist() == [0.75, 0.5]
    sizes, _, variances = groups.group_moments(values, codes, copies)
    assert (sizes.tolist(), variances.tolist()) == ([4, 2], [0.25, 0])


def test_codes_are_the_ranks_of_the_labels():
    codes = np.random.default_rng(0).permutation(np.arange(500) % 40)
    names = pd.Series(pd.Categorical.from_codes(2 * codes, [f"t{99 - i}" for i in range(90)]))
    for labels in (codes, 3 * codes.astype(np.int8), codes - 1, 10**9 * codes, names):
        distinct, ranks = np.unique(np.asarray(labels), return_inverse=True)
        assert [part.tolist() for part in groups.encode(labels)] == [list(ranks), list(distinct)]
