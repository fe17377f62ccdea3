"""Steps, cost, tokens and seconds, from plain tables and from benchmarks' own output."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from resultkit import agentlab_trial, harbor_trial, text, write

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


def table(folder, header, rows, separator=";"):
    lines = [f"task;score;{header}", *(f"t{n};{n % 2};{row}" for n, row in enumerate(rows))]
    return text(folder / "r.csv", "\n".join(lines).replace(";", separator))


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("cost;tokens", ["1,50;11.500", "2,50;13.500"], {"cost": 2, "tokens": 12500}),
        ("cost;tokens", ["1,50 €;12.500", "2,50 €;900"], {"cost": 2, "tokens": 6700}),
        ("cost;seconds", ["0,125;1.200", "1,875;800"], {"cost": 1, "seconds": 1000}),
        ("cost", ["1.200,50", "0,50"], {"cost": 600.5}),
        ("cost", ["$1,200.50", "$0.50", "N/A"], {"cost": 600.5}),
        ("tokens", ["12,500", "900"], {"tokens": 6700}),
        ("tokens", ["1.000.000", "2.000"], {"tokens": 501000}),
        ("cost;tokens", ["0.500;11.000", "1.500;13.000"], {"cost": 1, "tokens": 12}),
        ("cost;steps", ["1.250;3.000", "2.750;5.000"], {"cost": 2, "steps": 4}),
        ("Cost ($);Time (s)", ["1;30", "3;50"], {"cost": 2, "seconds": 40}),
        ("duration", ["0:01:30", "0 days 00:02:30"], {"seconds": 120}),
    ],
)
def test_amounts_as_people_write_them(tmp_path, header, rows, expected):
    assert spent(sim.read(table(tmp_path, header, rows))) == approx(expected)


@pytest.mark.parametrize(
    ("header", "rows", "note"),
    [
        ("tokens", ["11.500", "900"], "decimals or thousands"),
        ("cost", ["1,500", "2"], "decimals or thousands"),
        ("seconds;heat", ["1.200;0,7", "900;0,7"], "decimals or thousands"),
        ("cost", ["$1", "2 €"], "one currency"),
        ("cost", ["", ""], "'cost' is empty"),
        ("Time (min)", ["1", "2"], "unit is not converted"),
        ("duration_ms", ["1", "2"], "unit is not converted"),
    ],
)
def test_an_amount_that_is_in_doubt_is_left_out_with_a_note(tmp_path, header, rows, note):
    found = sim.read(table(tmp_path, header, rows))
    assert not spent(found) and note in found.notes[0]


def test_files_whose_costs_have_different_currencies():
    rows = sim.read({"a": TABLE.assign(cost="$1"), "b": TABLE.assign(cost="¥7")})
    assert not spent(rows) and "one currency" in rows.notes[0]


def test_a_duration_as_pandas_saves_it(tmp_path):
    frame = TABLE.assign(duration=pd.to_timedelta([90, 120, 150], unit="s"))
    frame.to_parquet(path := tmp_path / "r.parquet")
    assert spent(sim.read(path)) == spent(sim.read(frame)) == {"seconds": 120}
    frame.to_excel(days := tmp_path / "r.xlsx")
    frame.assign(duration=[90000, 120000, 150000]).to_json(milliseconds := tmp_path / "r.json")
    for path, unit in {days: "days", milliseconds: "milliseconds"}.items():
        rows = sim.read(path)
        assert not spent(rows) and f"may be in {unit}" in rows.notes[0]
    assert sim.read(milliseconds, columns={"seconds": "duration"})["seconds"] == 120000
    assert "It is taken as seconds" in sim.read(TABLE.assign(duration=3000)).notes[0]


@pytest.mark.parametrize("parts", [("input", "output"), ("prompt", "completion")])
def test_tokens_in_two_parts_inside_a_record(tmp_path, parts):
    usage = {f"{parts[0]}_tokens": 100, f"{parts[1]}_tokens": 400, "cache_read_input_tokens": 9}
    rows = sim.read(write(tmp_path / "r.json", [{"task": 1, "score": 1, "usage": usage}]))
    assert spent(rows) == {"tokens": 500} and "cache_read_input_tokens" in rows.notes[0]


@pytest.mark.parametrize(("title", "cost"), [("total_cost", 2), ("cost", 6)])
def test_an_amount_that_is_written_once_for_several_trials(tmp_path, title, cost):
    runs = [{"success": 1}] * 3
    tasks = [{"task_id": task, "success": 1} for task in "abc"]
    merged = pd.DataFrame({"task": "a", title: 6, "trial": range(3), "score": 1})
    merged.set_index(["task", title, "trial"]).to_excel(tmp_path / "r.xlsx")
    for data in (
        write(tmp_path / "a.json", [{"task_id": task, title: 6, "runs": runs} for task in "ab"]),
        write(tmp_path / "b.json", [{"task_id": "a", title: 6, "runs": dict(enumerate(runs))}]),
        write(tmp_path / "c.json", [{"model": "m", title: 6, "results": tasks}]),
        pd.DataFrame({"task": ["a"], "successes": 1, "trials": 3, title: 6}),
        tmp_path / "r.xlsx",
    ):
        rows = sim.read(data)
        assert rows["cost"] == cost and "once for several trials" in " ".join(rows.notes)


def test_each_column_of_scores_has_its_own_cost():
    frame = pd.DataFrame({"task": range(4), "gpt_ok": 1, "gpt_mini_ok": [0, 1] * 2})
    frame = frame.assign(gpt_cost=3, gpt_mini_cost=1, usd=4, tokens=9)
    scores = {"score": ["gpt_ok", "gpt_mini_ok"]}
    found = sim.compare(frame, columns=scores | {"cost": ["gpt_mini_cost", "gpt_cost"]})
    assert {row["agent"]: row["cost"] for row in found["costs"]} == {"gpt_ok": 3, "gpt_mini_ok": 1}
    assert "whose tokens 'tokens' is" in " ".join(found["notes"])
    with pytest.raises(InputError, match="whose cost 'usd' is"):
        sim.compare(frame, columns=scores | {"cost": "usd"})
