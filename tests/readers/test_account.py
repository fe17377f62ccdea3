"""Every file and row that is found is either used or passed over, with a reason."""

import gzip
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from resultkit import agentlab_trial, by_agent, harbor_trial, notes, text, write, write_lines
from studykit import trajsim

import sim

# Each writer saves one agent's outcomes, and gives the files and rows that hold them, and the rows
# that hold none. `gaps` is the number of those, where the format can have any.


def records(outcomes):
    return [{"task_id": f"t{task}", "score": int(won)} for task, won in enumerate(outcomes)]


def table(outcomes, gaps):
    lines = ["A title", "task,score", *(f"{r['task_id']},{r['score']}" for r in records(outcomes))]
    lines[3:3] = ["", ",", " "][:gaps]
    return "\n".join(lines)


def delimited(folder, outcomes, gaps):
    text(folder / "results.csv", table(outcomes, gaps))
    return 1, len(outcomes), gaps + 1


def compressed(folder, outcomes, gaps):
    (folder / "results.csv.gz").write_bytes(gzip.compress(table(outcomes, gaps).encode()))
    return 1, len(outcomes), gaps + 1


def markdown(folder, outcomes, gaps):
    rows = [f"|{r['task_id']}|{r['score']}|" for r in records(outcomes)]
    text(folder / "results.md", "\n".join(["|task|score|", "|-|-|", *["| | |"] * gaps, *rows]))
    return 1, len(outcomes), gaps


def workbook(folder, outcomes, gaps):
    pd.DataFrame([{}] * gaps + records(outcomes)).to_excel(folder / "results.xlsx", index=False)
    return 1, len(outcomes), gaps


def parquet(folder, outcomes, gaps):
    pd.DataFrame([{}] * gaps + records(outcomes)).to_parquet(folder / "results.parquet")
    return 1, len(outcomes), gaps


def partitioned(folder, outcomes, gaps):
    pd.DataFrame(records(outcomes)).to_parquet(folder, partition_cols=["task_id"])
    return len(outcomes), len(outcomes), 0


def json_lines(folder, outcomes, gaps):
    write_lines(folder / "results.jsonl", [{}] * gaps + records(outcomes))
    return 1, len(outcomes), gaps


def keyed(folder, outcomes, gaps):
    write(
        folder / "results.json", {"results": {r["task_id"]: r["score"] for r in records(outcomes)}}
    )
    return 1, len(outcomes), 0


def file_for_each_task(folder, outcomes, gaps):
    for number, record in enumerate(records(outcomes)):
        write(folder / f"{'eval_' * (number % 2)}{number}.json", record)
    return len(outcomes), len(outcomes), 0


def osworld(folder, outcomes, gaps):
    for task, won in enumerate(outcomes):
        text(folder / "chrome" / f"t{task}" / "result.txt", str(int(won)))
    return len(outcomes), len(outcomes), 0


def harbor(folder, outcomes, gaps):
    for task, won in enumerate(outcomes):
        harbor_trial(folder / f"t{task}__a", f"t{task}", int(won))
    return len(outcomes), len(outcomes), 0


def agentlab(folder, outcomes, gaps):
    for task, won in enumerate(outcomes):
        agentlab_trial(folder, f"t{task}_0", int(won))
    return len(outcomes), len(outcomes), 0


def agent_company(folder, outcomes, gaps):
    for task, won in enumerate(outcomes):
        final = {"total": 2, "result": 1 + won}
        write(folder / f"eval_t{task}.json", {"checkpoints": [], "final_score": final})
    return len(outcomes), len(outcomes), 0


def terminal_bench(folder, outcomes, gaps):
    trials = [
        {"task_id": f"t{task}", "is_resolved": won, "parser_results": None}
        for task, won in enumerate(outcomes)
    ]
    write(folder / "results.json", {"results": trials})
    return 1, len(outcomes), 0


def swebench(folder, outcomes, gaps):
    tasks = range(len(outcomes))
    report = {
        "total_instances": len(outcomes),
        "submitted_ids": list(range(len(outcomes) + gaps)),
        "resolved_ids": [task for task in tasks if outcomes[task]],
        "unresolved_ids": [task for task in tasks if not outcomes[task]],
    }
    write(folder / "results.json", report)
    return 1, len(outcomes), gaps


def taubench(folder, outcomes, gaps):
    rows = [{"task_id": task, "reward": int(won), "info": {}} for task, won in enumerate(outcomes)]
    write(folder / "results.json", rows)
    return 1, len(outcomes), 0


def tau2(folder, outcomes, gaps):
    settings = {"agent_info": {"llm": "m", "llm_args": {"temperature": 0.0}}}
    write(folder / "results.json", {"info": settings, "tasks": []})
    for task, won in enumerate(outcomes):
        simulation = {"task_id": task, "trial": 0, "reward_info": {"reward": int(won)}}
        write(folder / "simulations" / f"{task}.json", simulation)
    return len(outcomes) + 1, len(outcomes), 0


def mypcbench(folder, outcomes, gaps):
    rows = [record | {"status": "judged"} for record in records(outcomes)]
    write(folder / "scores.json", {"result_dir": "x", "rows": rows})
    for row in rows:
        verdict = {"rubric_id": "R1", "weight": 1, "success": row["score"], "reasoning": ""}
        write(
            folder / row["task_id"] / "osworld_full_traj_result.json", {"rubric_results": [verdict]}
        )
    return len(outcomes) + 1, len(outcomes), 0


def mind2web(folder, outcomes, gaps):
    rows = [{"task_id": task, "final_eval": int(won)} for task, won in enumerate(outcomes)]
    write(folder / "results.json", rows)
    return 1, len(outcomes), 0


def digiworld(folder, outcomes, gaps):
    write_lines(
        folder / "tasks.jsonl", [{"task_id": f"a__{task}"} for task in range(len(outcomes))]
    )
    lines = [
        {
            "data_src": {"path": "tasks.jsonl", "line_no": task},
            "metrics": [{"terminal_metrics": {"pass": won}}],
        }
        for task, won in enumerate(outcomes)
    ]
    write_lines(folder / "all_metrics.jsonl", lines)
    return 2, len(outcomes), 0


WRITERS = [
    *(delimited, compressed, workbook, parquet, partitioned, json_lines, keyed, file_for_each_task),
    *(osworld, harbor, agentlab, agent_company, terminal_bench, swebench, taubench, tau2),
    *(mypcbench, mind2web, digiworld, markdown),
]
STRAYS = ["README.md", "logs/run.log", ".DS_Store", "shots/1/a.png", "config.json"]


@pytest.mark.parametrize("writer", WRITERS)
@settings(derandomize=True, deadline=None, max_examples=3)
@given(
    outcomes=st.lists(st.booleans(), min_size=2, max_size=6),
    gaps=st.integers(0, 3),
    strays=st.sets(st.sampled_from(STRAYS)),
)
def test_what_is_found_is_used_or_passed_over(writer, outcomes, gaps, strays):
    with tempfile.TemporaryDirectory() as name:
        files, rows, other_rows = writer(folder := Path(name), outcomes, gaps)
        for stray in strays:
            text(folder / stray, '{"lr": 0.1, "name": "x"}')
        on_disk = sum(path.is_file() for path in folder.rglob("*"))
        read = sim.read(folder, records="results.md" if writer is markdown else None)
    account, passed = read.account, {"file": 0, "row": 0}
    for entry in account["passed_over"]:
        assert entry["reason"]
        passed[entry["unit"]] += entry["count"]
    assert (account["files_found"], account["files_used"]) == (on_disk, files)
    assert (account["rows_found"], account["rows_used"]) == (rows + other_rows, rows)
    assert passed == {"file": on_disk - files, "row": other_rows}
    assert (account["agents"], account["tasks"], account["trials"]) == (1, rows, rows)
    assert read["success"] == pytest.approx(sum(outcomes) / len(outcomes))


@pytest.mark.parametrize(
    "verb", [["analyze"], ["compare"], ["audit"], ["plan", "--difference", "0.4"]]
)
def test_every_verb_opens_with_the_account(tmp_path, verb):
    rows = [f"{a},{t},{t % 2},{t % 3 % 2},{t % 2}\n" for a in "ab" for t in range(6)]
    path = text(tmp_path / "r.csv", "agent,task,score,judge,human\n\n" + "".join(rows))
    opening = " ".join(trajsim(*verb, path).out.split()).partition("Columns")[0]
    assert opening.endswith(
        "Read 12 rows in 1 file: 2 agents, 6 tasks, 12 trials. Passed over: 1 row (empty: line 2). "
    )
    assert len(opening) < 120


def test_a_prefix_on_some_files_does_not_hide_the_others(tmp_path):
    for number in range(10):
        name = f"eval_{number}" if number < 2 else f"job_{number}"
        write(tmp_path / f"{name}.json", {"task": name, "success": number < 2})
    assert by_agent(sim.analyze(tmp_path)) == {"agent": (0.2, 10)}


def test_a_tasks_other_file_is_no_lost_trial(tmp_path):
    for task in "ab":
        write(tmp_path / f"eval_{task}.json", {"task_id": task, "score": task == "a"})
        write(tmp_path / f"log_{task}.json", {"task_id": task, "text": "…"})
    account = sim.read(tmp_path).account
    assert (account["trials"], account["passed_over"][0]["count"]) == (2, 2)


def test_a_setting_is_never_taken_for_a_score(tmp_path):
    path = write(tmp_path / "r.json", {"date": "x", "run": {"llm_args": {"temperature": 0.0}}})
    assert trajsim("analyze", path).code == 2


def test_files_that_were_joined_with_their_headers_beside_a_file_of_settings(tmp_path):
    text(tmp_path / "all.csv", "task,score\na,1\ntask,score\nb,0\n")
    write(tmp_path / "run_config.json", {"seed": 1, "temperature": 0.0})
    found = sim.analyze(tmp_path)
    assert by_agent(found) == {"agent": (0.5, 2)}
    assert [entry["example"] for entry in found["account"]["passed_over"]] == [
        "line 3",
        "run_config.json",
    ]


def test_an_invalid_reward_of_harbors_is_unscored(tmp_path):
    for task, reward in enumerate([1, 1, 1, 0]):
        harbor_trial(tmp_path / f"{task}", f"t{task}", reward, reward_valid=True)
    for task in (4, 5):
        error = {"exception_type": "QuotaError"}
        harbor_trial(tmp_path / f"{task}", f"t{task}", 0, reward_valid=False, exception_info=error)
    found = sim.analyze(tmp_path)
    assert by_agent(found) == {"shell": (0.75, 4)} and "QuotaError" in notes(found)


def test_parts_of_a_parquet_table_keep_their_paths_labels_as_text(tmp_path):
    frame = pd.DataFrame({"task": ["007", "7", "7"], "model": list("aab"), "score": [1, 0, 1]})
    frame.to_parquet(tmp_path, partition_cols=["model", "task"])
    assert by_agent(sim.analyze(tmp_path)) == {"a": (0.5, 2), "b": (1, 1)}
