"""Benchmarks that write a folder, and one agent's results in several places."""

import pandas as pd
import pytest
from pytest import approx
from resultkit import counts, notes, refusal, text, write
from studykit import trajsim

import sim


def rates(found):
    return {agent["agent"]: approx(agent["estimate"]) for agent in found["agents"]}


def terminal_run(folder, **tasks):
    """Each task's tests, as p for passed and f for failed. None is a trial without results."""
    trials = []
    for task, tests in tasks.items():
        results = tests and {
            f"test_{n}" + (" - AssertionError" if test == "f" else ""): {
                "p": "passed",
                "f": "failed",
            }[test]
            for n, test in enumerate(tests)
        }
        trial = {"id": f"u{task}", "task_id": task, "is_resolved": tests and "f" not in tests}
        trials.append(trial | {"failure_mode": "agent_timeout", "parser_results": results})
        write(folder / task / f"{task}.1-of-1" / "results.json", trials[-1])
    resolved = [trial["task_id"] for trial in trials if trial["is_resolved"]]
    run = {"id": "run", "results": trials, "resolved_ids": resolved}
    return write(folder / "results.json", run | {"accuracy": len(resolved) / len(trials)})


def test_terminal_bench_tests_are_rubrics_and_its_accuracy_is_explained(tmp_path):
    path = terminal_run(tmp_path, a="pp", b="pppf", c=None, d=None)
    for given in (path, tmp_path):
        (agent,) = (found := sim.analyze(given))["agents"]
        assert counts(found) == (1 / 2, 4, 2) and agent["rubrics"]["score"] == approx(7 / 8)
    assert "2 of 4 trials have no result: 2 agent_timeout" in notes(found)
    printed = " ".join(trajsim("analyze", path).out.split())
    assert "states 25.0% (accuracy), and ours is 50.0%" in printed and "--unscored fail" in printed
    for options in ({}, {"rubric": ""}):
        (agent,) = sim.analyze(path, unscored="fail", **options)["agents"]
        assert (agent["estimate"], agent["stated"][0]["agrees"]) == (0.25, True)
    path.unlink()  # the trials' own files remain
    assert counts(sim.analyze(tmp_path)) == (1 / 2, 4, 2)


def test_terminal_bench_tests_never_overrule_is_resolved(tmp_path):
    trial = {"task_id": "a", "is_resolved": True, "parser_results": {"x": "skipped"}}
    assert counts(sim.analyze(write(tmp_path / "r.json", {"results": [trial]}))) == (1, 1, 0)


def test_runs_are_agents_until_they_are_pooled(tmp_path):
    paths = [
        terminal_run(tmp_path / "x" / f"run{n}", a="pp", b=b) for n, b in enumerate(["p", "f"])
    ]
    found = sim.analyze(tmp_path / "x")
    assert rates(found) == {"run0": 1, "run1": 0.5} and "give --pool" in notes(found)
    for given in (paths, [tmp_path / "x"]):
        (agent,) = trajsim("analyze", *given, "--pool", "--json").json["agents"]
        assert (agent["estimate"], agent["tasks"], agent["pass_hat_k"]["2"]) == (0.75, 2, 0.5)
        assert [check["ours"] for check in agent["stated"]] == [1, 0.5]
    terminal_run(tmp_path / "y" / "run0", a="fp", b="f")
    for found in (
        sim.compare(tmp_path, "x", "y", records="{agent}/*/results.json"),
        sim.compare({"x": paths, "y": tmp_path / "y"}, "x", "y"),
    ):
        assert (found["difference"], found["unlike"]) == (0.75, 0)


def test_files_that_number_their_own_trials(tmp_path):
    paths = [text(tmp_path / f"{n}.csv", f"model,task,trial,score\nm,a,1,{n}\n") for n in (0, 1)]
    assert "give --pool" in refusal("analyze", *paths)
    assert counts(sim.analyze(paths, pool=True)) == (0.5, 2, 0)
    text(paths[1], "model,task,trial,score\nm,a,1,1\nm,a,1,1\n")
    assert "Delete the duplicate" in refusal("analyze", *paths, "--pool")


def test_shards_are_pointed_out():
    shards = [pd.DataFrame({"task": [task], "score": [task]}) for task in (0, 1)]
    assert "share no task" in notes(sim.analyze(shards))
    assert counts(sim.analyze(shards, pool=True)) == (0.5, 2, 0)


def test_agentlab(tmp_path):
    def trajectory(name, summary=None, prefix=""):
        folder = tmp_path / f"{prefix}2024-08-01_10-20-52_Generic-4o_on_{name}"
        text(folder / "exp_args.pkl", "never opened")
        if summary:
            write(folder / "summary_info.json", {"n_steps": 4, "err_msg": None} | summary)

    trajectory("miniwob.click_on_it_64_e6d2d5", {"cum_reward": 1.0})
    trajectory("miniwob.click_on_it_68", {"cum_reward": 0.0})
    trajectory("miniwob.click_on_it_68", {"cum_reward": 0.0}, prefix="_")
    trajectory("webarena.12_7", {"cum_reward": 1.0})
    trajectory("webarena.13_7", {"cum_reward": 0.0, "err_msg": "The browser died."})
    trajectory("webarena.14_7")
    assert counts(sim.analyze(tmp_path)) == (3 / 4, 5, 2)
    frame = sim.read(tmp_path).to_frame()
    assert set(frame["agent"]) == {"Generic-4o"} and "miniwob.click_on_it" in set(frame["task"])


def test_osworld(tmp_path):
    def run(model, **scores):
        for task, score in scores.items():
            folder = tmp_path / "pyautogui" / model / ("gimp" if task == "a" else "chrome") / task
            text(folder / "traj.jsonl", '{"reward": 0}\n')
            if score is not None:
                text(folder / "result.txt", f"{score}\n")

    run("x", a=1.0, b=0.0, c=0.5, d=None)
    assert counts(sim.analyze(tmp_path)) == (1 / 2, 4, 1)
    assert counts(sim.analyze(tmp_path, app="group")) == ((1 + 1 / 4) / 2, 4, 1)
    run("y", a=1, b=True)
    assert "Say which with --records" in refusal("analyze", tmp_path)
    found = sim.analyze(tmp_path, records="*/{agent}/*/{task}/result.txt")
    assert rates(found) == {"x": 0.5, "y": 1}


def test_folders_of_trials_are_not_taken_for_tasks(tmp_path):
    for place in ("a/0", "a/1", "b/0", "b/1"):
        write(tmp_path / place / "result.json", {"id": place, "success": place != "a/0"})
    assert "--records" in refusal("analyze", tmp_path)
    (agent,) = sim.analyze(tmp_path, records="{task}/{trial}/result.json")["agents"]
    assert (agent["tasks"], agent["pass_hat_k"][2]) == (2, 0.5)


def test_harbor(tmp_path):
    for number, (task, reward) in enumerate([("a", 1.0), ("a", 0.0), ("b", 1.0), ("b", None)]):
        trial = {
            "id": number,
            "task_name": task,
            "task_id": {"path": f"tasks/{task}"},
            "agent_info": {"name": "terminus-2", "model_info": {"name": "gpt-5"}},
            "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
            "exception_info": {"exception_type": "VerifierTimeoutError"},
        }
        write(tmp_path / f"{task}__{number}" / "result.json", trial)
        text(tmp_path / f"{task}__{number}" / "verifier" / "reward.txt", "1")
    write(tmp_path / "result.json", {"stats": {"evals": {"x": {"metrics": [{"mean": 0.5}]}}}})
    found = sim.analyze(tmp_path)
    assert rates(found) == {"terminus-2 + gpt-5": 3 / 4} and "VerifierTimeoutError" in notes(found)
    assert "as failures" in found["agents"][0]["stated"][0]["reason"]


def test_the_agent_company(tmp_path):
    for task, points in {"hr-a": 4, "sde-b": 2}.items():
        result = {"total": 4, "result": points}
        write(
            tmp_path / f"results/eval_{task}.json", {"checkpoints": [result], "final_score": result}
        )
        write(tmp_path / f"trajectories/traj_{task}.json", [{"id": 0}])
    assert list(sim.read(tmp_path).to_frame()["task"]) == ["hr-a", "sde-b"]
    assert counts(sim.analyze(tmp_path)) == (1 / 2, 2, 0)
    assert counts(sim.analyze(tmp_path, score="partial_score")) == ((1 + 1 / 4) / 2, 2, 0)


@pytest.mark.parametrize("named", [False, True])
def test_a_file_for_each_task_among_other_files(tmp_path, named):
    for task, record in {"a": {"score": 1}, "b": {"score": 0}, "c": {"error": "timeout"}}.items():
        write(tmp_path / f"{task}.json", record | ({"task_id": task} if named else {}))
    write(tmp_path / "config.json", {"seed": 1})
    write(tmp_path / "summary.json", {"score": 0.5})
    found = sim.analyze(tmp_path)
    assert counts(found) == (1 / 2, 3, 1) and "2 files have no score" in notes(found)
    write(tmp_path / "b.json", {"task_id": "b", "score": 7} if named else {"score": 7})
    assert "file b.json: score is '7'" in refusal("analyze", tmp_path)


def test_swebench_reports_for_each_task(tmp_path):
    for task in "ab":
        write(tmp_path / task / "report.json", {task: {"resolved": task == "a"}})
    assert counts(sim.analyze(tmp_path)) == (1 / 2, 2, 0)


def test_a_crashed_tasks_file_is_not_taken_for_a_run(tmp_path):
    for task, record in {"a": {"score": 1}, "b": {"error": "timeout"}}.items():
        write(tmp_path / task / "results.json", record)
    assert counts(sim.analyze(tmp_path)) == (1, 2, 1)


def test_runs_with_their_means_are_not_taken_for_tasks(tmp_path):
    for name in ("new", "old"):
        results = [{"id": 1, "score": 1}, {"id": 2, "score": 0}]
        write(tmp_path / f"{name}.json", {"score": 0.5, "results": results})
    assert rates(sim.analyze(tmp_path)) == {"new": 0.5, "old": 0.5}


def test_a_folder_of_tables(tmp_path):
    for name, score in {"new": 1, "old": 0}.items():
        text(tmp_path / f"{name}.csv", f"task,score\na,{score}\n")
    assert rates(sim.analyze(tmp_path)) == {"new": 1, "old": 0}


def test_an_unjudged_mypcbench_run_is_not_a_perfect_one(tmp_path):
    text(tmp_path / "a" / "result.txt", "1.0")
    write(tmp_path / "a" / "rubric_bundle.json", {})
    assert "Judge it first" in refusal("analyze", tmp_path)
