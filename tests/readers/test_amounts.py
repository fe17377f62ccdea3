"""Steps, cost, tokens and seconds, from plain tables and from benchmarks' own output."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from resultkit import agentlab_trial, harbor_trial, write

import sim
from sim.core.errors import InputError

TABLE = pd.DataFrame({"task": list("abc"), "score": [1, 0, 1]})
START, END = "2025-01-02T10:00:00+00:00", "2025-01-02T10:01:30+00:00"


def spent(rows):
    names = [name for name in ("steps", "cost", "tokens", "seconds") if rows.has(name)]
    return {name: rows[name] for name in names}


def test_usual_names_and_any_others():
    frame = TABLE.assign(Cost_USD=["$1", "2", "3"], input_tokens=10, output_tokens=5, wall=4)
    rows = sim.read(frame, columns={"seconds": "wall"})
    assert spent(rows) == {"cost": 2, "tokens": 15, "seconds": 4}
    assert sim.read(frame, columns={"tokens": ["input_tokens", "wall"]})["tokens"] == 14


def test_any_column_can_be_the_steps():
    frame = TABLE.assign(tokens=[100, 200, 3 * 10**9], steps=1, messages=[[1], [1, 2], [1, 2, 3]])
    rows = sim.read(frame, steps="tokens")
    assert rows["steps"] == rows["tokens"] == 10**9 + 100
    assert sim.read(frame, steps="messages")["steps"] == 2


def test_a_negative_cost_is_refused_if_it_was_named_and_left_out_if_not():
    frame = TABLE.assign(cost=[1, -2, 3])
    cause = "row 1: cost is '-2'. It can't be negative"
    with pytest.raises(InputError, match=cause):
        sim.read(frame, columns={"cost": "cost"})
    rows = sim.read(frame)
    assert not rows.has("cost") and cause in rows.notes[0]


def test_a_missing_cost_is_unknown_and_not_zero():
    rows = sim.read(TABLE.assign(cost=[1, None, 3]))
    assert rows["cost"] == 2 and "row 1: this has no cost, like 1 of the 3" in rows.notes[0]
    with pytest.raises(InputError, match="No row has its cost"):
        sim.read(TABLE.assign(cost=None), columns={"cost": "cost"})
    rows = sim.read({"a": TABLE.assign(cost=2), "b": TABLE})
    assert rows.column("cost").tolist() == approx([2] * 3 + [np.nan] * 3, nan_ok=True)
    assert "has a column for the cost" in rows.notes[0]


def test_a_cost_that_could_be_a_total_or_a_part_gets_a_note():
    rows = sim.read(pd.DataFrame({"task": ["a"], "successes": 1, "trials": 4, "cost": 2}))
    assert rows["cost"] == 2 and "taken as that of one trial" in rows.notes[0]
    rubrics = pd.DataFrame({"task": "a", "rubric": list("xyz"), "score": 1, "cost": [2, None, 2]})
    assert not sim.read(rubrics).notes
    rows = sim.read(rubrics.assign(cost=[1, 2, 3]))
    assert rows["cost"] == 3 and "the largest is taken" in rows.notes[0]


def test_human_labels_on_some_rows():
    frame = pd.DataFrame({"task": range(3), "verdict": [1, 1, 0], "label": ["fail", None, "fail"]})
    rows = sim.read(frame, judge="verdict", human="label")
    assert rows["success"] == approx(2 / 3)
    for name in ("human", "true_success"):
        assert rows.column(name).tolist() == approx([0, np.nan, 0], nan_ok=True)


def test_usage_inside_a_record(tmp_path):
    record = {"task": 1, "score": 1, "usage": {"total_tokens": 9}, "config": {"steps": 50}}
    assert spent(sim.read(write(tmp_path / "r.json", [record]))) == {"tokens": 9}


@pytest.mark.parametrize("in_steps", [False, True])
def test_harbor(tmp_path, in_steps):
    used = {"n_input_tokens": 100, "n_cache_tokens": 60, "n_output_tokens": 20, "cost_usd": 0.5}
    part, times = {"agent_result": used}, 1 + in_steps
    more = {"step_results": [part, part]} if in_steps else part
    harbor_trial(tmp_path / "a__1", "a", 1, started_at=START, finished_at=END, **more)
    assert spent(sim.read(tmp_path)) == {"cost": times / 2, "tokens": 120 * times, "seconds": 90}


def test_terminal_bench(tmp_path):
    trial = {"is_resolved": True, "parser_results": {"x": "passed", "y": "passed"}}
    trial |= {"trial_started_at": START, "trial_ended_at": END}
    trials = [
        trial | {"task_id": task, "total_input_tokens": tokens, "total_output_tokens": tokens}
        for task, tokens in {"a": 50, "not counted": 0}.items()
    ]
    path = write(tmp_path / "results.json", {"results": trials})
    assert spent(sim.read(path)) == {"tokens": 100, "seconds": 90}


def test_taubench_counts_the_agents_turns(tmp_path):
    messages = [{"role": role} for role in ("system", "user", "assistant", "tool", "assistant")]
    path = write(tmp_path / "r.json", [{"task_id": 0, "reward": 1, "info": {}, "traj": messages}])
    assert spent(sim.read(path)) == {"steps": 2}


def test_tau2_counts_messages_and_leaves_out_infrastructure_errors(tmp_path):
    simulation = {"task_id": "0", "agent_cost": 0.25, "duration": 12.5, "messages": [{}] * 7}
    simulations = [
        simulation
        | {"trial": trial, "termination_reason": reason, "reward_info": {"reward": 1 - trial}}
        for trial, reason in enumerate(["user_stop", "infrastructure_error"])
    ]
    whole = {"info": {"agent_info": {}}, "tasks": [{"id": "0"}], "simulations": simulations}
    rows = sim.read(write(tmp_path / "r.json", whole))
    assert spent(rows) == {"steps": 7, "cost": 0.25, "seconds": 12.5} and rows["success"] == 1


def test_agentlab(tmp_path):
    stats = {
        "cost": 0.5,
        "input_tokens": 9,
        "output_tokens": 1,
        "step_elapsed": 2,
        "agent_elapsed": 3,
    }
    agentlab_trial(tmp_path, "a_0", 1, n_steps=4, **{f"stats.cum_{k}": v for k, v in stats.items()})
    assert spent(sim.read(tmp_path)) == {"steps": 4, "cost": 0.5, "tokens": 10, "seconds": 5}


def test_mypcbench_counts_steps_and_not_actions(tmp_path):
    row = {"task_id": "a", "status": "judged", "score": 1}
    write(tmp_path / "scores.json", {"result_dir": "x", "rows": [row]})
    steps = [{"step_num": number} for number in (1, 2, 2, 3)]
    write(tmp_path / "a/rubric_bundle.json", {"task": {}, "artifacts": {"steps": steps}})
    verdicts = [{"rubric_id": name, "weight": 1, "success": 1, "reasoning": ""} for name in "xy"]
    write(tmp_path / "a/osworld_full_traj_result.json", {"rubric_results": verdicts})
    assert spent(sim.read(tmp_path)) == {"steps": 3}
