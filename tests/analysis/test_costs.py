import json
import math

import numpy as np
import pandas as pd
import pytest
from costkit import costed
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from resultkit import notes
from scipy.stats import beta, t, ttest_rel
from studykit import public_data, trajsim

import sim
from sim.output.text import markdown


def agent_of(score, cost, **options):
    table = pd.DataFrame({"task": range(len(score)), "score": score, "cost": cost})
    return sim.analyze(table, **options)["agents"][0]


def ends(row, key):
    return row[f"{key}_low"], row[f"{key}_high"]


@pytest.mark.parametrize("weighting", ["apps", "tasks"])
def test_costs_are_averaged_as_the_rate_is(weighting):
    table = costed(np.random.default_rng(0), 1, [4, 12], 3).sample(frac=0.8, random_state=0)
    table["seconds"] = 60 * table.cost
    means = table.groupby(["app", "task"]).mean()
    means = (means.groupby("app").mean() if weighting == "apps" else means).mean()
    (found,) = sim.analyze(table, weighting=weighting)["agents"]
    assert found["cost"] == approx(means.cost)
    assert found["cost_per_success"] == approx(means.cost / means.score)
    assert ends(found, "seconds_per_success") == approx(
        60 * np.array(ends(found, "cost_per_success"))
    )
    if weighting == "tasks":
        assert found["cost_per_success"] == approx(sim.read(table)["cost_per_success"])


def test_on_many_tasks_the_intervals_are_t_and_the_delta_method():
    rng, n = np.random.default_rng(0), 20_000
    score = (rng.random(n) < 0.4).astype(int)
    cost = rng.random(n) + 2 * (1 - score)
    found, ratio = agent_of(score, cost), cost.mean() / score.mean()
    errors = {"cost": cost.std(), "cost_per_success": (cost - ratio * score).std() / score.mean()}
    for key, error in errors.items():
        assert np.ptp(ends(found, key)) == approx(2 * t.ppf(0.975, n) * error / n**0.5, rel=0.01)


def test_with_no_success_there_is_only_a_least_cost_per_success(tmp_path):
    table = pd.DataFrame({"task": range(200), "score": 0, "cost": 2.0})
    table.to_csv(path := tmp_path / "results.csv", index=False)
    (found,) = json.loads(trajsim("analyze", path, "--json").out)["agents"]
    assert (found["cost_per_success"], found["cost_per_success_high"]) == (None, None)
    assert found["cost_per_success_low"] == approx(2 / beta.ppf(0.975, 1, 200), rel=0.001)
    assert "no success" in repr(sim.analyze(table)) and "109 or more" in repr(sim.analyze(table))


def test_the_extremes():
    every = agent_of([1] * 50, np.linspace(1, 2, 50))
    assert every["cost_per_success"] == every["cost"] == approx(1.5)
    assert every["cost_per_success_low"] == approx(every["cost_low"])
    assert every["cost_per_success_high"] > every["cost_high"]
    once = agent_of([1] + [0] * 49, 1.0)
    assert once["cost_per_success_high"] == approx(1 / once["low"], rel=0.01)
    alone, free = agent_of([1], 3.0), agent_of([1, 0], 0.0)
    assert (alone["cost_per_success"], free["cost"], free["cost_per_success"]) == (3, 0, 0)
    assert np.isnan([*ends(alone, "cost"), *ends(alone, "cost_per_success")]).all()
    assert math.isnan(agent_of([0.5, 0.2], 1.0)["cost_per_success"])
    assert agent_of([0.5, 0.2], 1.0, threshold=0.5)["cost_per_success"] == 2


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 1), st.floats(1e-6, 1e9)), min_size=2, max_size=20))
def test_every_interval_holds_its_estimate(rows):
    found = agent_of(*zip(*rows, strict=True))
    assert 0 <= found["cost_low"] <= found["cost"] <= found["cost_high"] < math.inf
    low, high = ends(found, "cost_per_success")
    assert 0 <= low < high
    assert low <= found["cost_per_success"] <= high if found["estimate"] else high == math.inf


def test_a_missing_cost_leaves_its_success_out_too_and_is_reported():
    table = pd.DataFrame(
        {"task": range(5), "score": [1, 0, 1, 1, None], "cost": [1, 3, None, 2, 6]}
    )
    findings = sim.analyze(table)
    (found,) = findings["agents"]
    assert (found["cost"], found["cost_per_success"]) == approx((2, 3))
    assert found["cost_missing"] == 1 and "1 of 4 trajectories have no cost" in notes(findings)
    assert sim.analyze(table, unscored="fail")["agents"][0]["cost_per_success"] == approx(6)


@pytest.mark.slow
def test_the_intervals_cover_on_a_small_skewed_design():
    table = costed(np.random.default_rng(1), 400, [10], 1, rate=0.2)
    found = sim.analyze(table).tables["agents"]
    for key, truth in ("cost", 1), ("cost_per_success", 5):
        low, high = ends(found, key)
        assert ((low <= truth) & (truth <= high)).mean() > 0.95 - 2 * (0.95 * 0.05 / 400) ** 0.5


def rivals():
    """`close` has worse estimates than `best` on both counts, but by one success only."""
    task = np.arange(200)
    cost = np.random.default_rng(0).lognormal(0, 0.5, 200)
    kinds = {"$best$": (140, 1), "close": (139, 2), "dear": (80, 3), "cheap": (40, 0.1)}
    return pd.concat(
        pd.DataFrame({"agent": name, "task": task, "score": task < wins, "cost": price * cost})
        for name, (wins, price) in kinds.items()
    )


def test_an_agent_is_beaten_only_where_both_leads_are_shown():
    findings = sim.compare(rivals())
    standing = {row["agent"]: (row["beaten_by"], row["behind"]) for row in findings["costs"]}
    assert standing == {
        "$best$": ([], []),
        "close": ([], ["$best$"]),
        "dear": (["$best$", "close"], ["$best$", "close"]),
        "cheap": ([], []),
    }
    assert markdown("yes, by $best$ and 1 more") in repr(findings)
    assert "inconclusive" in repr(findings)


def test_two_agents_get_the_paired_difference_in_cost_and_the_figure(tmp_path):
    table = rivals()
    table["cost"] = np.random.default_rng(0).random(len(table)) + (table.agent == "dear")
    findings = sim.compare(table, "dear", "close")
    paired = ttest_rel(*(table.cost[table.agent == name] for name in ("dear", "close")))
    assert findings["cost_difference"] == approx(np.mean(paired.confidence_interval()))
    assert ends(findings, "cost_difference") == approx(paired.confidence_interval(), abs=0.003)
    assert [row["beaten_by"] for row in findings["costs"]] == [["close"], []]
    findings.write(tmp_path / "out")
    assert "dear" in (tmp_path / "out" / "success_against_cost.svg").read_text(encoding="utf-8")


def test_agents_that_are_free_alike_or_without_costs():
    table = rivals()
    table["cost"] = table.agent.map({"$best$": 0, "close": 0, "dear": 1})
    findings = sim.compare(table)
    assert [row["beaten_by"] for row in findings["costs"]] == [[], [], ["$best$", "close"]]
    assert "cheap has no cost" in notes(findings) and "0 throughout" in notes(findings)
    assert sim.compare(table, "dear", "cheap")["against"] is None
    assert sim.compare(table.rename(columns={"cost": "tokens"}))["against"] == "tokens"


@pytest.mark.slow
def test_an_agent_that_fails_more_at_the_same_cost_is_seldom_called_beaten():
    """The hardest case: its rival's costs are the more skewed, so they mostly look the lower."""
    rng, called = np.random.default_rng(0), []
    for _ in range(200):
        weak = costed(rng, 1, [20], 1, rate=0.05, spread=0.5).assign(agent="weak")
        strong = costed(rng, 1, [20], 1, rate=0.95, spread=1).assign(agent="strong")
        called.append(any(row["beaten_by"] for row in sim.compare([weak, strong])["costs"]))
    print(f"called beaten in {np.mean(called):.1%}")
    assert np.mean(called) < 0.05 + 2 * (0.95 * 0.05 / 200) ** 0.5


def test_the_leaderboards_published_cost():
    table = pd.read_csv(public_data("swebench_steps.csv.gz"))
    (opus,) = sim.analyze(table[table.agent.str.contains("opus-4-5")])["agents"]
    assert (round(opus["cost"], 2), round(opus["steps"], 1)) == (0.72, 38.0)
