"""The registry of quantities and axes, and the statistics that it declares."""

import math

import numpy as np
import pandas as pd
import pytest

import sim
from sim.model import registry
from sim.model.registry import Quantity, declare

PLAN = """
format = 3
title = "Memory"
seed = 1
replicates = 5
world = "benchmark"
stages = ["hungry"]
sizes = { tasks = 400 }
families.a = { pace = 20.0, pace_sd = 0.0 }

[[claims]]
id = "M"
text = "A trajectory needs over 1 GB."
role = "structural"
conditions = [{ measurement = "a.memory", comparison = ">", threshold = 1 }]
show = ["a.success[memory 0-2]", "a.success[memory 2+]"]
"""
HUNGRY = """
import sim

class Hungry(sim.Stage):
    name = "hungry"

    def apply(self, rows, draws):
        return rows.replace(memory=rows.column("steps") / 8 - rows.column("success"))
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for path, text in ("prereg/memory.toml", PLAN), ("experiments/memory.py", HUNGRY):
        (tmp_path / path).parent.mkdir()
        (tmp_path / path).write_text(text)
    (tmp_path / "rows.csv").write_text("task,success,peak_gb\n1,1,1.5\n2,0,4.5\n")
    monkeypatch.chdir(tmp_path)
    yield
    del registry.QUANTITIES["memory"]
    declare()


def test_a_new_quantity_is_declared_in_one_place(folder):
    declare(Quantity("memory", "peak memory", "GB", in_files=("memory", "peak_gb")))

    read = sim.read("rows.csv")
    assert (read["memory"], read["success[memory 4+]"]) == (3, 0)
    simulated = sim.simulate("benchmark", 99, set={"stages": "hungry", "pace_sd": 0.0})
    assert simulated["memory"] == pytest.approx(10 / 8 - simulated["success"])
    result = sim.run("memory")
    assert result.verdict("M") == "pass" and result["a.success[memory 0-2]"].mean == 1
    assert (result.label("a.memory"), result.text("a.memory")[-2:]) == ("a: peak memory", "GB")
    assert result.label("a.success[memory 0-2]") == "a: success rate (memory 0–2)"


def table(**columns):
    return sim.Trajectories({name: np.array(own, float) for name, own in columns.items()})


def test_statistics_among_some_trajectories_pool_them():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.random((60, 2)) < 0.5, columns=["success", "true_success"]) * 1.0
    frame = frame.assign(task=np.arange(60) // 3, steps=rng.integers(9, size=60), cost=2.0)
    frame.loc[frame["task"] < 5, "true_success"] = np.nan
    rows = table(**frame)
    expected = {
        "steps[failed]": frame.query("success == 0")["steps"].mean(),
        "steps[succeeded]": frame.query("success == 1")["steps"].mean(),
        "false_pass": frame.query("true_success == 0")["success"].mean(),
        "false_fail": 1 - frame.query("true_success == 1")["success"].mean(),
        "cost_per_success": 2 / frame["success"].mean(),
        "true_pass@3": frame.groupby("task")["true_success"].max().mean(),
        "true_pass^3": frame.groupby("task")["true_success"].min().mean(),
        "success_drop[all,all]": 0,
    }
    assert {name: rows[name] for name in expected} == pytest.approx(expected)


def test_what_has_no_value_is_undefined_or_refused():
    rows = table(task=[0, 1], success=[0, 0], steps=[3, 9], cost=[1, 2])
    assert math.isnan(rows["cost_per_success"]) and math.isnan(rows["steps[succeeded]"])
    for name, words in {
        "cost[budget 5]": "can't cut cost",
        "tokens": "needs the column 'tokens'",
        "pass^0": "unknown statistic",
        "pass^1[failed]": "no bin of an outcome",
        "success_drop[1]": r"success_drop\[BIN,BIN\]",
    }.items():
        with pytest.raises(sim.InputError, match=words):
            rows[name]


@pytest.mark.parametrize("k", [1, 7, 1000, 10_000])
def test_pass_k_is_exact_for_any_k(k):
    rows = sim.world("benchmark", set={"ability": 8.0, "task_sd": 2.0}).trajectories(9, 1, 10_000)
    wins = rows.column("success").reshape(9, -1).sum(axis=1).tolist()
    exact = np.mean([math.comb(own, k) / math.comb(10_000, k) for own in wins])
    assert rows[f"pass^{k}"] == pytest.approx(exact, rel=1e-10)


def test_a_name_is_parsed_into_its_parts():
    statistic = registry.parse("pass^3[group a,b]")
    assert (statistic.k, statistic.bin.names) == (3, ("a,b",))
    assert statistic.true_twin == "true_pass^3[group a,b]"
    assert statistic.narrowed("trial 4-7") == "pass^3[trial 4-7,group a,b]"
    assert set(map(registry.canonical, ["perfect[1]", "pass@1[1]", "pass^1[1]"])) == {"success[1]"}
