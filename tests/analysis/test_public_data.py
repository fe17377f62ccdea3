"""Published answers on public result files. TRAJSIM_DATA names the folder that holds them."""

import pandas as pd
import pytest
from studykit import public_data, trajsim

import sim


def test_tau_bench():
    path = public_data("taubench_airline_gpt4o.csv")
    (found,) = trajsim("analyze", path, "--method", "cluster-t", "--json").json["agents"]
    assert (found["tasks"], found["unscored"]) == (50, 0)
    assert [found[key] for key in ("se", "low", "high")] == pytest.approx(
        [0.0522, 0.3208, 0.5262], abs=5e-5
    )
    for key, rates in (
        ("pass_hat_k", [0.420, 0.273, 0.220, 0.200]),
        ("pass_at_k", [0.420, 0.567, 0.660, 0.720]),
    ):
        assert found[key] == pytest.approx(dict(zip("1234", rates, strict=True)), abs=5e-4)


def test_agent_as_a_judge_against_its_papers_evaluators():
    path = public_data("devai_requirements.csv")
    agents = trajsim("audit", path, "--judge", "judge", "--human", "human", "--json").json["agents"]
    found = {
        a["agent"]: [round(a[key], 4) for key in ("agreement", "kappa", "gap")] for a in agents
    }
    assert found == {
        "MetaGPT": [0.9208, 0.7751, 0.0137],
        "GPT-Pilot": [0.8661, 0.7301, 0.0191],
        "OpenHands": [0.9016, 0.7995, 0.0055],
    }


def test_devai_rubrics():
    done = trajsim("analyze", public_data("devai_requirements.csv"), "--score", "human", "--json")
    found = {agent["agent"]: agent["rubrics"] for agent in done.json["agents"]}
    pilot = found["GPT-Pilot"]
    assert pilot["perfect"] == pytest.approx(5 / 55)
    assert (round(pilot["score"], 3), round(pilot["k_eff"], 2)) == (0.458, 3.07)
    assert (found["MetaGPT"]["perfect"], found["MetaGPT"]["k_eff"]) == (0, None)


def test_the_two_benchmarks_sizes():
    tasks = pd.read_csv(public_data("mypcbench_tasks.csv"))
    assert (len(tasks), tasks.n_rubrics.sum()) == (184, 1191)
    assert ((tasks.n_apps == 1).sum(), (tasks.n_apps >= 7).sum()) == (59, 22)
    suite = pd.read_csv(public_data("digiworld_scenarios.csv"))
    assert (suite.app.nunique(), len(suite), suite.n_instances.sum()) == (15, 387, 4383)


def test_terminal_bench_2_counts():
    rows = sim.read(public_data("terminalbench2_trials.csv.gz"))
    assert (len(rows), len(rows.agents)) == (36_452, 83)
    assert rows["success"].iloc[0] == pytest.approx(0.6455, abs=5e-5)
