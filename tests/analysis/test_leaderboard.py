"""Ranking all agents, and weighing apps or tasks equally."""

import numpy as np
import pandas as pd
import pytest
from resultkit import notes, refusal
from statsmodels.stats.multitest import multipletests
from studykit import public_data, trajsim

import sim
from sim import stats


def results(rates, tasks=150):
    rng = np.random.default_rng(0)
    rows = [
        (agent, task, int(rng.random() < rate))
        for agent, rate in rates.items()
        for task in range(tasks)
    ]
    return pd.DataFrame(rows, columns=["agent", "task", "score"])


def lopsided():
    """a solves 30 of 40 tasks in one app and the only task of another; b solves 10 and none."""
    rows = [
        (a, "big", task, task < wins) for a, wins in (("a", 30), ("b", 10)) for task in range(40)
    ]
    rows += [("a", "tiny", 0, True), ("b", "tiny", 0, False)]
    return pd.DataFrame(rows, columns=["agent", "app", "task", "score"])


def test_rank_intervals_are_statsmodels_holm_on_the_paired_tests():
    frame = results({"a": 0.2, "b": 0.8, "c": 0.76, "d": 0.5, "e": 0.62})
    agents = {name: stats.nest(part.score, part.task) for name, part in frame.groupby("agent")}
    found = sim.compare(frame)
    means = frame.groupby("agent").score.mean().sort_values(ascending=False)
    assert [row["agent"] for row in found["ranking"]] == list(means.index)
    for row in found["ranking"]:
        own = agents[row["agent"]]
        gaps = [stats.difference_interval(own, x) for x in agents.values() if x is not own]
        rejected = multipletests([gap.p_value for gap in gaps], method="holm")[0]
        signs = np.sign([gap.estimate for gap in gaps])[rejected]
        assert (row["rank_low"], row["rank_high"]) == (1 + sum(signs < 0), 5 - sum(signs > 0))
        assert row["estimate"] == pytest.approx(means[row["agent"]])
    assert {"b", "c"} <= set(found["groups"][0]) and found["groups"][-1] == ["a"]
    assert sim.compare(frame[::-1])["groups"] == found["groups"]


def test_equal_agents_share_a_rank_and_one_without_scores_has_none():
    one = results({"a": 0.5})
    found = sim.compare(pd.concat([one, one.assign(agent="b"), one.assign(agent="c", score=None)]))
    ranks = [(row["rank"], row["rank_low"], row["rank_high"]) for row in found["ranking"]]
    assert ranks == [(1, 1, 2)] * 2 and "c has no score" in notes(found)


def test_agents_that_share_no_task_are_not_told_apart():
    frame = results({"a": 0.9, "b": 0.1})
    found = sim.compare(frame.assign(task=frame.index))
    assert found["groups"] == [["a", "b"]] and "2 of 2 agents lack a score" in notes(found)


def test_the_command_tells_files_from_agents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = results({"x": 0.8, "y": 0.5, "z": 0.2})
    frame.to_csv("all.csv", index=False)
    for name, part in frame.groupby("agent"):
        part.drop(columns="agent").to_csv(f"{name}.csv", index=False)
        (tmp_path / name).mkdir()  # a folder that bears an agent's name
    assert len(trajsim("compare", "x.csv", "y.csv", "--json").json["ranking"]) == 2
    assert len(trajsim("compare", "x.csv", "y.csv", "z.csv", "--json").json["ranking"]) == 3
    assert trajsim("compare", "all.csv", "x", "y", "--json").json["a"] == "x"
    assert "Name two agents, or none" in refusal("compare", "all.csv", "w")
    assert "needs two agents" in refusal("compare", "x.csv")
    assert "compares two agents" in refusal("compare", "all.csv", "--method", "cluster-t")
    assert "Did you mean 'tasks'" in refusal("compare", "all.csv", "--weighting", "task")
    assert trajsim("compare", "all.csv", "--out", "board").code == 0
    assert (tmp_path / "board/ranking.svg").exists()
    assert list(pd.read_csv("board/ranking.csv").agent) == ["x", "y", "z"]


def test_both_weightings_are_shown_when_they_differ_and_a_flag_chooses():
    by_app, by_task = (sim.analyze(lopsided(), weighting=w) for w in ("apps", "tasks"))
    first, pooled = by_app["agents"][0], by_task["agents"][0]
    assert first["estimate"] == pooled["app_weighted"] == 0.875
    assert first["low"] < 0.875 < first["high"]  # although one app has a single task
    assert first["task_weighted"] == pooled["estimate"] == pytest.approx(31 / 41)
    assert (
        pooled["pass_at_k"][1] == pytest.approx(31 / 41) and pooled["apps"][0]["estimate"] == 0.75
    )
    plain = stats.rate_interval(stats.nest(np.arange(41) < 31, range(41)))
    assert (first["task_weighted_low"], pooled["high"]) == pytest.approx((plain.low, plain.high))
    assert all("87.5%" in repr(found) and "75.6%" in repr(found) for found in (by_app, by_task))
    assert "--weighting" not in repr(sim.analyze(lopsided().query("app == 'big'")))


def test_compare_and_the_leaderboard_take_the_weighting_too():
    by_app, by_task = (sim.compare(lopsided(), "a", "b", weighting=w) for w in ("apps", "tasks"))
    assert by_app["difference"] == by_task["app_weighted"] == 0.75
    assert by_task["difference"] == by_app["task_weighted"] == pytest.approx(21 / 41)
    assert by_app["low"] < 0 < by_task["low"] and "+51.2 points" in repr(by_app)
    assert sim.compare(lopsided())["groups"] == [["a", "b"]]
    assert sim.compare(lopsided(), weighting="tasks")["groups"] == [["a"], ["b"]]


@pytest.mark.slow
def test_swe_bench_verified():
    frame = pd.read_csv(public_data("swebench_verified.csv.gz"))
    ranking = {row["agent"]: row for row in sim.compare(frame, app="group")["ranking"]}
    assert len(ranking) == 134
    assert ranking["20240620_sweagent_claude3.5sonnet"]["task_weighted"] == pytest.approx(0.336)
    assert all(row["rank_low"] <= row["rank"] <= row["rank_high"] for row in ranking.values())
    assert all(row["low"] <= row["estimate"] < row["high"] for row in ranking.values())
