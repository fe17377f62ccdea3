from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ttest_rel
from statsmodels.stats.multitest import multipletests
from studykit import trajsim

import sim
from sim import stats


def results(seed=0, lead=0.3):
    rng = np.random.default_rng(seed)
    index = pd.MultiIndex.from_product(
        [["new", "old"], list("wxyz"), range(20), range(3)], names=["agent", "app", "task", "trial"]
    )
    frame = index.to_frame(index=False)
    chance = np.tile(rng.random(80).repeat(3), 2) + lead * (frame.agent == "new")
    return frame.assign(score=1 * (rng.random(len(frame)) < chance))


def test_with_cluster_t_each_app_is_scipys_paired_test_with_statsmodels_correction():
    frame = results()
    means = frame.pivot_table("score", ["app", "task"], "agent")
    tests = [ttest_rel(part.new, part.old) for _, part in means.groupby("app")]
    apps = sim.compare(frame, "new", "old", method="cluster-t").tables["apps"]
    assert apps[["low", "high"]].to_numpy() == pytest.approx(
        np.array([test.confidence_interval() for test in tests])
    )
    corrected = multipletests([test.pvalue for test in tests], method="holm")[1]
    assert apps.p_holm.tolist() == pytest.approx(corrected)


def test_agents_are_paired_on_shared_tasks_and_the_rest_counted(tmp_path):
    path = tmp_path / "r.csv"
    path.write_text(
        "model,task,score\nA,1,1\nA,2,1\nA,3,0\nA,4,0\nA,5,0\nB,1,0\nB,2,1\nB,3,0\nB,9,1"
    )
    found = trajsim("compare", path, "A", "B", "--json").json
    assert (found["matched"], found["only_a"], found["only_b"]) == (3, 2, 1)
    assert found["difference"] == pytest.approx(1 / 3) and "neither" in found["claim"]
    done = trajsim("compare", path, "A", "b")
    assert done.code == 2 and "Did you mean 'B'" in done.err


def test_swapping_the_agents_flips_the_sign_and_keeps_the_claim():
    forward, backward = (sim.compare(results(), *pair) for pair in (["new", "old"], ["old", "new"]))
    assert (forward["low"], forward["high"]) == pytest.approx((-backward["high"], -backward["low"]))
    assert forward["claim"] == backward["claim"] and "new beats old" in forward["claim"]


def test_unscored_episodes_qualify_the_claim():
    frame = results().astype({"score": float})
    frame.loc[:5, "score"] = np.nan
    found = sim.compare(frame, "new", "old")
    assert (found["unscored_a"], found["matched"]) == (6, 78) and "provided" in found["claim"]


def test_cluster_t_covers_on_ragged_clustered_suites():
    rng, sizes = np.random.default_rng(1), [8, 15, 25, 40, 12]
    app = np.repeat(range(5), sizes)
    task = np.repeat(range(len(app)), rng.integers(1, 8, len(app)))
    layout = stats.nest(0.0 * task, task, app=app[task])

    def rates(apps):
        shared = 0.4 * apps - 1 + 1.5 * rng.normal(size=len(apps))
        return expit(shared + np.array([[0.5], [0]]) + 0.8 * rng.normal(size=(2, len(apps))))

    truth = np.subtract(*rates(np.arange(10**6) % 5).mean(axis=1))
    covered = []
    for _ in range(2500):  # a standard error of 0.44 points
        scores = 1.0 * (rng.random((2, len(task))) < rates(app)[:, task])
        found = stats.paired_difference(*(replace(layout, score=score) for score in scores))
        covered.append(found.low <= truth <= found.high)
    assert 0.93 <= np.mean(covered) <= 0.97


@pytest.mark.parametrize("role", ["axis", "rubric"])
def test_tasks_run_under_different_conditions_qualify_the_claim(role):
    rows = [(agent, task, "easy", 1) for agent in "ab" for task in range(40)]
    rows += [("b", task, "hard", 0) for task in range(10, 50)]
    frame = pd.DataFrame(rows, columns=["agent", "task", "kind", "score"])
    found = sim.compare(frame, "a", "b", **{role: "kind"})
    assert found["unlike"] == 30 and "differ in 30 of the tasks" in found["claim"]
    assert sim.compare(frame[:80], "a", "b", **{role: "kind"})["unlike"] == 0


def test_agents_may_be_numbers_and_stand_in_the_index():
    frame = results().replace({"new": 0.0, "old": 0.7}).set_index(["agent", "task"])
    assert sim.compare(frame, 0.0, 0.7)["low"] == sim.compare(results(), "new", "old")["low"]
