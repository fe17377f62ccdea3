"""Benchmarks' own output, as made-up files in each format."""

import pytest
from pytest import approx
from resultkit import counts, notes, refusal, write, write_lines
from studykit import trajsim

import sim
from sim.core.errors import InputError

# tau-bench


def tau(task, trial, reward, **info):
    return {"task_id": task, "reward": reward, "info": info, "traj": [], "trial": trial}


def test_taubench_trials(tmp_path):
    rewards = [(1.0, 1.0, 0.0), (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)]
    records = [tau(t, n, r) for t, row in enumerate(rewards) for n, r in enumerate(row)]
    (agent,) = sim.analyze(write(tmp_path / "airline.json", records))["agents"]
    assert agent["pass_hat_k"] == approx({1: 5 / 9, 2: (1 / 3 + 1) / 3, 3: 1 / 3})
    assert agent["pass_at_k"] == approx({1: 5 / 9, 2: 2 / 3, 3: 2 / 3})


def test_a_taubench_crash_is_not_a_fail(tmp_path):
    records = [tau(0, 0, 1.0), tau(1, 0, 0.0), tau(2, 0, 0.0, error="429", traceback="…")]
    found = sim.analyze(path := write(tmp_path / "airline.json", records))
    assert counts(found) == (1 / 2, 3, 1) and "1 of 3 rows without a score: crashed" in notes(found)
    assert counts(sim.analyze(path, unscored="fail")) == (1 / 3, 3, 1)


# MyPCBench

PASS, FAIL = (True, "The file is there."), (False, "The file is not there.")
CALL_FAILED = (False, "Error judging rubric R2: 503 UNAVAILABLE")


def pc_task(run, name, *verdicts, apps=1, action="DONE", status="judged", replies=()):
    """Write a task's folder, and return its row. The first rubric weighs 3 and the others 1."""
    rubrics = [
        {"rubric_id": f"R{n}", "weight": 3.0 if n == 1 else 1.0, "success": ok, "reasoning": why}
        for n, (ok, why) in enumerate(verdicts, 1)
    ]
    earned = sum(rubric["weight"] * rubric["success"] for rubric in rubrics)
    score = round(100 * earned / (len(rubrics) + 2))
    steps = [{"step_num": 1, "parsed_action_obj": {"action": action}}]
    call = {"parsed_action_obj": {"action": "TOOL_CALL"}}
    steps += [call | {"raw_response_text": reply} for reply in replies]
    bundle = {"task": {"apps_involved": list("abcdefg"[:apps])}, "artifacts": {"steps": steps}}
    write(run / name / "rubric_bundle.json", bundle)
    write(run / name / "osworld_full_traj_result.json", {"score": score, "rubric_results": rubrics})
    lost = status == "judge_error"
    return {"task_id": name, "status": status, "score": None if lost else score / 100}


def pc_run(run, *rows):
    write(run / "scores.json", {"result_dir": "results/elsewhere", "rows": rows})
    return run


def test_mypcbench_rubrics_weights_and_apps(tmp_path):
    pc_run(
        tmp_path,
        pc_task(tmp_path, "a", PASS, PASS),
        pc_task(tmp_path, "b", PASS, FAIL, status="cached"),
        pc_task(tmp_path, "c", FAIL, PASS, PASS, apps=7),
    )
    found = trajsim("analyze", tmp_path, "--json").json
    rubrics = found["agents"][0]["rubrics"]
    assert counts(found) == (1 / 3, 3, 0) and found["notes"] == []
    assert rubrics["score"] == approx((1 + 3 / 4 + 2 / 5) / 3)
    assert {cell["apps"]: cell["n"] for cell in rubrics["falloff"]} == {"all": 3, "1": 2, "7+": 1}
    assert trajsim("analyze", tmp_path / "scores.json", "--json").json == found
    assert "given twice" in refusal("analyze", tmp_path, tmp_path / "scores.json")


@pytest.mark.parametrize("lost", [CALL_FAILED, (False, "Empty judge response.")])
def test_a_failed_judge_call_is_not_a_failed_rubric(tmp_path, lost):
    def run(name, verdict):
        folder = tmp_path / name
        rows = pc_task(folder, "a", PASS, PASS), pc_task(folder, "b", PASS, verdict)
        return pc_run(folder, *rows)

    failed, broken = run("failed", FAIL), run("broken", lost)
    assert (failed / "scores.json").read_bytes() == (broken / "scores.json").read_bytes()
    assert counts(sim.analyze(failed)) == (1 / 2, 2, 0)
    found = sim.analyze(broken)
    assert counts(found) == (1, 2, 1) and found["agents"][0]["bounds"] == [0.5, 1]
    assert "1 of 4 rows without a score: lost to a failed judge call" in notes(found)
    assert "anywhere from 50% to 100%" in " ".join(trajsim("analyze", broken).out.split())
    assert counts(sim.analyze(broken, unscored="fail")) == (1 / 2, 2, 1)


def test_each_way_to_lose_a_mypcbench_task(tmp_path):
    pc_run(
        tmp_path,
        pc_task(tmp_path, "fine", PASS),
        {"task_id": "vm", "status": "no_bundle", "score": None},
        pc_task(tmp_path, "agent", FAIL, action="PREDICT_CRASH"),
        pc_task(tmp_path, "timeout", PASS, status="judge_error"),  # an older verdict lies there
        pc_task(tmp_path, "empty"),
        {"task_id": "not copied", "status": "judged", "score": 1.0},
    )
    pc_task(tmp_path, "late", PASS)
    found = sim.analyze(tmp_path)
    assert counts(found) == (1, 7, 6)
    assert [note.split(": ")[-1] for note in found["notes"] if "1 of 7 rows" in note] == [
        "crashed.",
        "the agent crashed.",
        "lost to a judge error.",
        "left no steps or rubrics to judge.",
        "its file of verdicts is missing.",
        "not in scores.json yet.",
    ]


def test_mypcbenchs_per_step_judge_replaces_older_verdicts(tmp_path):
    def task(name, passed, error=None):
        row = pc_task(tmp_path, name, FAIL, FAIL)
        result = {
            "score": 75 * passed[0] + 25 * passed[1],
            "rubrics": [{"weight": 0.75}, {"weight": 0.25}],
            "per_rubric_max": passed,
            "per_step_scores": [{"error": None}, {"error": error}],
        }
        write(tmp_path / name / "rubric_result.json", result)
        return row | {"score": result["score"] / 100}

    rows = task("a", [1, 1]), task("b", [1, 0]), task("c", [1, 0], "Timeout")
    found = sim.analyze(pc_run(tmp_path, *rows))
    assert counts(found) == (1 / 2, 3, 1)
    assert found["agents"][0]["rubrics"]["score"] == approx((1 + 0.75) / 2)


def test_mypcbench_verdicts_that_differ_from_the_summary(tmp_path):
    found = sim.analyze(pc_run(tmp_path, pc_task(tmp_path, "a", FAIL) | {"score": 1.0}))
    assert counts(found) == (0, 1, 0) and "scores.json disagrees" in notes(found)


@pytest.mark.parametrize("name", ["scores.json", "renamed.json"])
def test_mypcbench_scores_alone_come_with_a_warning(tmp_path, name):
    rows = [("a", "judged", 1.0), ("b", "cached", 0.5), ("c", "judge_error", None)]
    pc_run(tmp_path, *(dict(zip(("task_id", "status", "score"), r, strict=True)) for r in rows))
    found = sim.analyze((tmp_path / "scores.json").rename(tmp_path / name))
    assert counts(found) == (0.75, 3, 1) and "can't be told from a failed rubric" in notes(found)


def test_two_mypcbench_runs_are_named_by_their_folders(tmp_path, monkeypatch):
    for name, verdicts in {"new": (PASS, PASS, FAIL), "old": (PASS, FAIL, CALL_FAILED)}.items():
        run = tmp_path / name
        pc_run(run, *(pc_task(run, f"t{n}", verdict) for n, verdict in enumerate(verdicts)))
    monkeypatch.chdir(tmp_path / "new")
    found = sim.compare(["scores.json", "../old"], "new", "old")
    assert (found["difference"], found["matched"], found["unscored_b"]) == (0.5, 2, 1)


def test_a_mypcbench_task_that_ends_in_an_api_error_is_unscored(tmp_path):
    rows = [
        pc_task(tmp_path, "a", FAIL, replies=["(claude api error: Error code: 529)"]),
        pc_task(tmp_path, "b", FAIL, replies=["(openai api error: Connection error.)"]),
        pc_task(tmp_path, "c", PASS, replies=["(claude api error: overloaded)", "Done."]),
        pc_task(tmp_path, "d", FAIL, replies=["The page shows (api error: 500)."]),
    ]
    found = sim.analyze(pc_run(tmp_path, *rows))
    assert counts(found) == (1 / 2, 4, 2) and "2 of 4 rows without a score: ended" in notes(found)


def test_mypcbench_shards_are_pooled_and_checked(tmp_path):
    for name, verdict in {"vm0": PASS, "vm1": FAIL}.items():
        rows = [pc_task(tmp_path / name, f"task of {name}", verdict)]
        summary = {"result_dir": name, "perfect_rate": float(verdict[0]), "rows": rows}
        write(tmp_path / name / "scores.json", summary)
    assert "give --pool" in notes(sim.analyze(tmp_path))
    for given in (tmp_path, [tmp_path / "vm0", tmp_path / "vm1"]):
        found = sim.analyze(given, pool=True)
        assert counts(found) == (1 / 2, 2, 0)
        assert [check["agrees"] for check in found["agents"][0]["stated"]] == [True, True]


def test_a_cut_off_mypcbench_verdict_file_is_named(tmp_path):
    pc_run(tmp_path, pc_task(tmp_path, "a", PASS))
    (tmp_path / "a/osworld_full_traj_result.json").write_text('{"score": 1', encoding="utf-8")
    with pytest.raises(InputError, match=r"a.osworld_full_traj_result.json, line 1"):
        sim.analyze(tmp_path)


# Online-Mind2Web


@pytest.fixture
def labels(tmp_path):
    agents = {"Agent-E": "11002", "Agent": "00000", "Clicker_3.5": "10000", "Clicker_3.7": "11110"}
    rows = [
        {"task_id": f"t{n}", "confirmed_task": "Find a hat."}
        | {f"{agent}_human_label": given[n] for agent, given in agents.items()}
        for n in range(5)
    ]
    return write(tmp_path / "human_label.json", rows)


def judged(task, label, reply=None):
    reply = f"Thoughts: …\nStatus: {('failure', 'success')[label]}" if reply is None else reply
    return {
        "task_id": f"t{task}",
        "task": "Find a hat.",
        "action_history": ["click"] * (task + 1),
        "evaluation_details": {"response": reply, "predicted_label": label},
        "predicted_label": label,
    }


def test_mind2web_labels_alone(labels):
    found = sim.analyze(labels)
    assert {a["agent"]: (a["estimate"], a["unscored"]) for a in found["agents"]} == {
        "Agent-E": (0.5, 1),
        "Agent": (0, 0),
        "Clicker_3.5": (0.2, 0),
        "Clicker_3.7": (0.8, 0),
    }
    assert "1 of 20 rows without a score: labelled as not executable" in notes(found)


@pytest.mark.parametrize(
    ("label", "reply", "expected"),
    [
        (0, 'Status: "failure"', (1 / 2, 2, 0)),
        (0, "The verdict is FAILURE.", (1 / 2, 2, 0)),
        (1, "The verdict is SUCCESS.", (1, 2, 0)),
        (0, "Thoughts: the agent first", (1, 2, 1)),
        (0, "**Status**: SUCCESS", (1, 2, 1)),
        (1, "", (1, 2, 1)),
    ],
)
def test_a_mind2web_reply_without_a_verdict_is_unscored(tmp_path, label, reply, expected):
    found = sim.analyze(write_lines(tmp_path / "r.json", [judged(0, 1), judged(1, label, reply)]))
    assert counts(found) == expected
    assert "2 of the benchmark's 300 tasks" in notes(found)


def test_mind2web_verdicts_are_audited_against_their_agents_labels(tmp_path, labels):
    # Agent-E's labels are 1 1 0 0 and not executable. Its task 3 has no line.
    first = [judged(4, 0), judged(2, 1), judged(1, 1), judged(0, 1)]
    second = [{"task_id": f"t{n}", "final_eval": label} for n, label in enumerate((1, 0, 1, 1, 0))]
    third = [judged(0, 1), judged(1, 0, "Thoughts:"), judged(2, 0)]
    paths = [
        write_lines(tmp_path / "agente_results.json", first),
        write_lines(tmp_path / "clicker_3.5/auto_eval_results.json", third),
    ]
    found = trajsim("audit", labels, *paths, "--json").json
    rows = {a["agent"]: (a["compared"], a["unscored"], a["agreement"]) for a in found["agents"]}
    assert rows == {"Agent-E": (3, 1, approx(2 / 3)), "Clicker_3.5": (2, 3, 1)}
    assert sum(row["compared"] for row in found["by_length"]) == 5
    assert "reply has no verdict" in notes(found) and "not executable" in notes(found)
    published = write_lines(tmp_path / "clicker_3.7_results.json", second)
    (agent,) = sim.audit([published, labels])["agents"]
    assert (agent["agent"], agent["agreement"], agent["gap"]) == approx(("Clicker_3.7", 0.8, -0.2))


@pytest.mark.parametrize("name", ["myagent_eval.json", "clicker_3.5_or_clicker_3.7.json"])
def test_mind2web_verdicts_of_an_unclear_agent_are_refused(tmp_path, labels, name):
    path = write_lines(tmp_path / "judge" / name, [judged(0, 1)])
    assert "whose runs are these?" in refusal("audit", labels, path)


# DigiWorld

TASKS = [
    {"task_id": "bank__login__ann__0"},
    {"task_id": "bank__pay"},
    {"app_name": "mail", "scenario_name": "login", "instance": "bob"},
]


def episode(line, passed, **outcome):
    source = {"path": "configs/tasks.jsonl", "line_no": line, "pos": 0}
    about = {"data_src": source, "task_name": "server_env:pass_only"}
    outcome = {"pass": passed, "verify_details": {}, "profile": "default"} | outcome
    return about | {"metrics": [about | {"terminal_rewards": 1.0, "terminal_metrics": outcome}]}


def digiworld(run, *episodes):
    write_lines(run / "trajectories/tasks.jsonl", TASKS)
    return write_lines(run / "trajectories/all_metrics.jsonl", episodes)


def test_digiworld_apps_scenarios_and_axes(tmp_path):
    outcomes = {"dark": (True, False, False), "light": (True, True, False)}
    path = digiworld(
        tmp_path,
        *(episode(n, ok, theme=key) for key, row in outcomes.items() for n, ok in enumerate(row)),
    )
    found = trajsim("analyze", tmp_path, "--json").json
    (agent,) = found["agents"]
    assert counts(found) == (((1 + 1 / 2) / 2 + 0) / 2, 6, 0) and agent["tasks"] == 3
    assert {app["app"]: app["estimate"] for app in agent["apps"]} == {"bank": 0.75, "mail": 0}
    assert {axis["axis"]: axis["pairs"] for axis in agent["axes"]}["theme"] == 3
    assert trajsim("analyze", path, "--json").json["agents"] == [agent]


def test_digiworld_crashes_leave_no_line_and_are_counted(tmp_path):
    broken = episode(0, False, verify_details={"error": "verification_failed"})
    # Each task ran twice. `pay` lost one episode, and mail's `login` both.
    found = sim.analyze(digiworld(tmp_path, episode(0, True), broken, episode(1, True)))
    assert counts(found) == (1, 6, 4) and found["agents"][0]["bounds"] == [0.25, 1]
    assert "1 of 6 rows without a score: lost to a verifier error" in notes(found)
    assert "3 of 6 rows without a score: in the task list, but crashed" in notes(found)


def test_digiworld_needs_the_runs_own_task_list(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "has no line 4" in refusal("analyze", digiworld(tmp_path, episode(3, True)))
    path = digiworld(tmp_path, episode(0, True, instance="cy"))
    assert "instances differ from the task list's" in notes(sim.analyze(path))
    path = digiworld(tmp_path, episode(0, True, instance="ann__0"))
    path.with_name("tasks.jsonl").unlink()
    assert "configs/tasks.jsonl is missing" in refusal("analyze", path)
    # Where the run looked for it. A blank line counts as a line.
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs/tasks.jsonl").write_text('{"task_id": "a__b"}\n\n{"task_id": "a__c"}\n')
    write_lines(path, [episode(0, True), episode(2, False)])
    assert counts(sim.analyze(path)) == (1 / 2, 2, 0)
