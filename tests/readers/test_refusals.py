"""A refusal ends with a command that gives the right number, and what is suspect gets a note."""

import gzip
import shlex
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from resultkit import advised, by_agent, counts, notes, refusal, text, write, write_lines
from studykit import python, trajsim

import sim
from sim.core.errors import InputError

LIST = [{"task_id": "a", "score": 1}, {"task_id": "b", "score": 0}]
HALF = {"agent": (0.5, 2)}


@pytest.mark.parametrize(
    ("content", "typed", "expected"),
    [
        ("name,score\na,1\nb,0", "", HALF),
        ("level,score\nx,1\nx,1\nx,1\ny,0\ny,0\nx,0", "", {"agent": (0.5, 6)}),
        ("task,latency,acc\na,0.2,1\nb,0.9,0", "", HALF),
        ("task,timed_out_error,ok\na,0,1\nb,0,0", "", HALF),
        ("task,new,old\na,1,0\nb,1,1", "", {"new": (1, 2), "old": (0.5, 2)}),
        ("task,run_1,run_2\na,1,0\nb,1,1", "", {"agent": (0.75, 2)}),
        ("task,points\na,1\nb,0", "--score pionts", HALF),
        ("task,points\na,1\nb,0", "--column=score=pionts", HALF),
        ("task,score\na,80\nb,20\nc,50", "", {"agent": (0.5, 3)}),
        ("task,score\na,8\nb,2\nc,5", "", {"agent": (0.5, 3)}),
        ("task,passed,trials\na,3,4\nb,1,4", "", HALF),
        ("task,successes,total\na,3,4\nb,1,4", "", HALF),
        ("task,score\na,pass\nb,fail\nc,Timeout", "", HALF),
        ("task,score\na,pass\nb,Timeout", "", {"agent": (1, 1)}),
        ("task,status\na,completed\nb,failed", "", HALF),
        ("task,score\na,success\nb,gave up", "", HALF),
        ("task,exit_code\na,0\nb,1\nc,137\nd,1", "", {"agent": (0.25, 4)}),
        ("task,failed\na,no\nb,yes\nc,yes\nd,yes", "", {"agent": (0.25, 4)}),
        ("task,status,exact_match\na,success,1\nb,success,0", "", HALF),
        ("task,status,ok\na,success,1\nb,success,0", "", HALF),
        (
            "task,status,acc\na,success,1\nb,success,0\nc,failed,0\nd,success,1",
            "",
            {"agent": (0.5, 4)},
        ),
        ("task,Pass/Fail\na,1\nb,0\nc,0\nd,0", "", {"agent": (0.25, 4)}),
        ("task,exit_status\na,success\nb,failed\nc,failed", "", {"agent": (1 / 3, 3)}),
        ("task,human\na,pass\nb,fail\nc,Omit", "", HALF),
        ("task,truncated,ok\na,0,1\nb,0,0", "", HALF),
        ("task,x_pass,y_pass\na,1,0\nb,0,0\n", "", {"x_pass": (0.5, 2), "y_pass": (0, 2)}),
        ("task,rubric,weight,score\na,x,NaN,1\nb,x,2,0", "", HALF),
        ("task,score\na,1\nb,0\nTotal,2", "", HALF),
        ("model,task,score\nagent,a,1\nagent,b,0\nMean,,0.5", "", HALF),
        ("task,app,score\na,,1\nb,,0", "", HALF),
        ("task,human,judge\na,1,1\nb,0,1", "", HALF),
        ("task,trial,shots,score\na,1,few,1\na,1,none,0", "", {"few": (1, 1), "none": (0, 1)}),
        ("task,rubric,seed,score\na,x,1,1\na,x,2,0", "", {"agent": (0.5, 1)}),
        (
            {
                "eval": {
                    f"T/{n}": [{"task_id": f"T/{n}", "plus_status": s}]
                    for n, s in enumerate(["pass", "pass", "fail"])
                }
            },
            "",
            {"agent": (2 / 3, 3)},
        ),
        ({f"{task}.py": [{"task_id": f"{task}.py", "ok": task}] for task in (0, 1)}, "", HALF),
        ({"v4.1": LIST, "v4.5": LIST[:1]}, "", {"v4.1": (0.5, 2), "v4.5": (1, 1)}),
        ({"old": LIST, "new": LIST[:1]}, "", {"old": (0.5, 2), "new": (1, 1)}),
        ({task: {"run1": 1, "run2": 0} for task in "abc"}, "", {"agent": (0.5, 3)}),
        ({task: {"x": 1, "y": 0} for task in "abc"}, "", {"x": (1, 3), "y": (0, 3)}),
    ],
)
def test_the_advised_command_gives_the_right_number(tmp_path, content, typed, expected):
    path = (text if isinstance(content, str) else write)(tmp_path / "my results", content)
    assert by_agent(advised("analyze", path, *typed.split())[1]) == expected


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        (["a/0", "a/1", "b/0", "b/1"], {"agent": (0.75, 2)}),
        (["run1/a", "run2/a", "run1/b", "run2/b"], {"agent": (0.75, 2)}),
        (["x/a", "x/b", "y/a", "y/b"], {"x": (0.5, 2), "y": (1, 2)}),
        (["x/mail/a", "x/maps/b", "y/mail/a", "y/maps/b"], {"x": (0.5, 2), "y": (1, 2)}),
    ],
)
def test_the_advised_pattern_for_a_folder(tmp_path, places, expected):
    for place in places:
        write(tmp_path / place / "result.json", {"success": place != places[0]})
    assert by_agent(advised("analyze", tmp_path)[1]) == expected


def test_one_refusal_lists_every_problem(tmp_path):
    path = text(tmp_path / "r.csv", "name,app,grade\na,,80\nb,,20\nc,,50")
    error, found = advised("analyze", path)
    assert "there are 4 problems" in error and by_agent(found) == {"agent": (0.5, 3)}
    for problem in ("no task column", "no score column", "its app", "Scores run from 0 to 1"):
        assert problem in error
    with pytest.raises(InputError, match=r"It reads with: columns=\{'task': 'name', .* scale=100"):
        sim.read(iter([path]))


def test_what_holds_for_many_files_is_said_once(tmp_path):
    for number in range(12):
        text(tmp_path / f"{number}.csv", "id,question,ok\na,A?,1\nb,B?,0")
    error, found = advised("analyze", tmp_path)
    assert error.count("no score column") == 1 and "and 11 more likewise" in error
    assert notes(found).count("is taken as the task") == 1


def test_a_page_of_markdown(tmp_path):
    page = "# Run\n\n| task | ok | said |\n|---|:-:|---|\n| `a` | ✅ | x | y |\n| b | ❌ | z |\n"
    path = text(tmp_path / "r.md", f"|seed|temperature|\n|-|-|\n|1|0|\n\n{page}")
    found = sim.analyze(path, score="ok")
    assert by_agent(found) == HALF and "1 row, first at line 9, with more cells" in notes(found)
    assert [entry["unit"] for entry in found["account"]["passed_over"]] == ["table"]
    error, found = advised("analyze", text(path, f"{page}\n{page}"), "--score", "ok")
    assert "the tables '1', '2'" in error and by_agent(found) == HALF


def test_files_that_name_their_scores_differently(tmp_path):
    text(tmp_path / "a.csv", "task,a_eval\n1,Success\n2,Failure")
    text(tmp_path / "b.csv", "task,b_eval\n1,Success\n2,Success")
    assert by_agent(advised("analyze", tmp_path)[1]) == {"a": (0.5, 2), "b": (1, 2)}


@pytest.mark.parametrize(
    "content",
    [
        "task,status\na,success\nb,success",
        "task,score\na,1\nb,0\nc,7",
        "model,accuracy\nx,0.5\ny,0.7",
        "task,trial,score\na,1,1\na,1,1",
    ],
)
def test_no_command_is_offered_where_the_file_is_wrong(tmp_path, content):
    assert "This command" not in refusal("analyze", text(tmp_path / "r.csv", content))


def test_bad_cells_in_several_columns_and_files_come_together(tmp_path):
    text(tmp_path / "a.csv", "task,usd,score\na,-1,1\nb,1,7")
    text(tmp_path / "b.csv", "task,usd,score\n,1,1")
    error = refusal("analyze", tmp_path, "--column", "cost=usd")
    assert "3 problems" in error and "usd is '-1'. It can't be negative" in error


# These need no flag.


def test_a_report_of_more_tasks_submitted_than_run(tmp_path):
    report = {"total_instances": 4, "resolved_ids": [1, 2, 3], "unresolved_ids": [4]}
    path = write(tmp_path / "r.json", report | {"submitted_ids": list(range(12))})
    assert by_agent(sim.analyze(path)) == {"agent": (0.75, 4)}


def test_scores_that_reach_100_are_percentages():
    found = sim.analyze(pd.DataFrame({"task": range(4), "score": [0, 30, 70, 100]}))
    assert counts(found) == (0.5, 4, 0) and "from 0 to 100" in notes(found)
    with pytest.raises(InputError, match="row 2: score is '100'"):
        sim.analyze(pd.DataFrame({"task": range(3), "score": [0, 1, 100]}))


def test_another_word_for_no_verdict():
    frame = pd.DataFrame({"task": range(4), "success": ["Passed", "Failed", "Unsure", "Passed"]})
    assert counts(sim.analyze(frame)) == (2 / 3, 4, 1)


@pytest.mark.parametrize("as_list", [False, True])
def test_a_tasks_file_may_hold_its_trials(tmp_path, as_list):
    for task, wins in enumerate([0, 1, 2, 3]):
        runs = {f"run-{run}": {"success": run < wins} for run in range(4)}
        write(
            tmp_path / f"{task}.json", {"task": task, "runs": [*runs.values()] if as_list else runs}
        )
    found = sim.analyze(tmp_path)
    assert counts(found) == (0.375, 16, 0) and found["agents"][0]["pass_at_k"][4] == 0.75


def test_any_word_can_be_the_one_that_passes():
    frame = pd.DataFrame({"task": range(4), "score": ["AC", "WA", "TLE", "ac"]})
    with pytest.raises(InputError, match="--column score=score=WORD"):
        sim.analyze(frame)
    assert counts(sim.analyze(frame, score="score=AC")) == (0.5, 4, 0)
    found = sim.analyze({"a": frame, "b": frame[1:3]}, score="score=AC")
    assert by_agent(found) == {"a": (0.5, 4), "b": (0, 2)}
    with pytest.raises(InputError, match=r"unknown value 'ACC'\. Did you mean"):
        sim.analyze(frame, score="score=ACC")


# Notes


@pytest.mark.parametrize(
    ("title", "fine", "broken"),
    [
        ("parse_error", False, True),
        ("exception", None, "Timeout"),
        ("is_valid", True, False),
        ("status", "done", "api_error"),
    ],
)
def test_an_error_flag_beside_a_score(tmp_path, title, fine, broken):
    rows = [{"task_id": n, "score": n < 8, title: fine if n < 12 else broken} for n in range(20)]
    found = sim.analyze(path := write_lines(tmp_path / "r.jsonl", rows))
    assert counts(found) == (0.4, 20, 0) and "8 of 20 rows are marked" in notes(found)
    flags = shlex.split(notes(found).partition("unscored, give ")[2].removesuffix("."))
    assert counts(trajsim("analyze", path, *flags, "--json").json) == (2 / 3, 20, 8)


def test_a_row_of_totals():
    frame = pd.DataFrame({"task": ["a", "b", "Mean"], "score": [1, 0, 0.5]})
    assert "--column skip=task=Mean" in notes(sim.analyze(frame))
    account = sim.read(frame, columns={"skip": "task=Mean"}).account
    assert (account["rows_found"], account["rows_used"], account["tasks"]) == (3, 2, 2)


@pytest.mark.parametrize("footer", ["Pass rate,0.33", "Erfolgsquote,33.3%", "Solved,4"])
def test_a_footer_is_no_task(tmp_path, footer):
    rows = [f"{task},{int(task < 4)}" for task in range(12)]
    path = text(tmp_path / "r.csv", "\n".join(["task,success", *rows, "", footer]))
    assert by_agent(advised("analyze", path)[1]) == {"agent": (1 / 3, 12)}


def test_no_command_is_offered_that_leaves_nothing_to_compare(tmp_path):
    error = refusal("compare", text(tmp_path / "r.csv", "task,ok\na,1\nb,0"))
    assert "needs two agents" in error and "This command" not in error
    error = refusal("compare", text(tmp_path / "r.csv", "model,task,ok\nx,a,1\ny,b,0"), "x", "y")
    assert "share no task" in error and "This command" not in error


def test_a_score_off_its_scale():
    frame = pd.DataFrame({"task": range(5), "score": [9, 3, 8, 10, 2024]})
    assert "row 4: score is '2024'. That is off the scale" in notes(sim.analyze(frame, threshold=7))
    assert not sim.read(frame[:4], threshold=7).notes


def test_a_score_in_which_lower_is_better():
    frame = pd.DataFrame({"task": range(5), "failed": [True, False, 0, "no", None]})
    assert "--column score=failed=0" in notes(sim.analyze(frame, score="failed"))
    assert counts(sim.analyze(frame, score="failed=0")) == (0.75, 5, 1)


def test_a_judges_verdict_beside_an_agents_own_claim(tmp_path):
    rows = [
        {"task": n, "success": True, "eval": {"verdict": "fail" if n else "pass"}} for n in range(4)
    ]
    found = sim.analyze(write(tmp_path / "r.json", rows))
    assert "differ from the score in 3 rows" in notes(found) and "=eval.verdict" in notes(found)


@pytest.mark.parametrize(
    ("rows", "rate", "note"),
    [
        ('"1","a",1,0,\n"2","b",1,1,', 0.5, "taken as the row's name"),
        ("1,a,1,0,\n2,b,1,1,", 1, "put 'row,' in front of the header"),
    ],
)
def test_rows_that_are_one_cell_longer_than_the_header(tmp_path, rows, rate, note):
    found = sim.analyze(text(tmp_path / "r.csv", f"task,trial,score,comment\n{rows}"))
    assert counts(found) == (rate, 2, 0) and note in notes(found)


def test_cells_of_several_lines_make_no_row_longer(tmp_path):
    assert not sim.read(text(tmp_path / "r.csv", 'task,score,x\n1,1,"a\nb"\n2,0,"c\nd"')).notes


def workbook(path, *rows, **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.save(path)
    return path


def test_formulas_without_saved_values_matter_only_where_they_are_read(tmp_path):
    path = workbook(tmp_path / "r.xlsx", ["task", "score", "x"], ["a", 0, "=1"], ["b", "=1+0"])
    error = refusal("analyze", path)
    assert "row 3: score" in error and "recalculate it and save it" in error
    path = workbook(path, ["task", "score", "x"], ["a", 0, "=1"], ["b", 1])
    assert by_agent(sim.analyze(path)) == HALF


# Small files that expand


def far_cell(folder):
    return workbook(folder / "r.xlsx", ["task", "score"], ["a", 1], ["b", 0], XFD1048576=" ")


def packed(folder):
    (path := folder / "r.csv.gz").write_bytes(gzip.compress(b"a,1\n" * 10**7) * 75)  # 3 GB
    return path


def many_rows(folder):
    part = pa.table({name: pa.repeat(True, 10**7) for name in ("task", "score")})
    with pq.ParquetWriter(path := folder / "r.parquet", part.schema) as writer:
        for _ in range(20):
            writer.write_table(part)
    return path


CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2500 * 10**6,) * 2)
from sim.cli import main
main()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap on memory")
@pytest.mark.parametrize(
    ("make", "code", "words"),
    [(far_cell, 0, "50.0%"), (packed, 2, "200 times its size"), (many_rows, 2, "200,000,000 rows")],
)
def test_a_small_file_that_expands_is_read_or_refused(tmp_path, make, code, words):
    done = python("-c", CAPPED, "analyze", make(tmp_path))
    assert done.code == code and words in done.out + done.err
