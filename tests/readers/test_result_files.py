"""Tables and JSON as people and harnesses really write them."""

import bz2
import gzip
import json
import lzma
import tracemalloc
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx
from resultkit import counts, notes, refusal, write, write_lines
from studykit import trajsim

import sim
from sim.core.errors import InputError
from sim.parsing import storage

CASES = Path(__file__).parents[1] / "cases"
CSV = "task,score\n007,1\n7,0\nNA,\nb,1\n"


def rate_and_tasks(data, **options):
    (agent,) = sim.analyze(data, **options)["agents"]
    return approx(agent["estimate"]), agent["tasks"]


def rates(data, **options):
    return {a["agent"]: approx(a["estimate"]) for a in sim.analyze(data, **options)["agents"]}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="results.csv"):
        if not isinstance(content, str):
            return write(tmp_path / name.replace(".csv", ".json"), content)
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "options", "rate", "tasks"),
    [
        ("row_id_as_task.csv", {}, 0.5, 10),
        ("one_episode_with_checks.json", {}, 0, 1),
        ("run_with_id.json", {"unscored": "fail"}, 0.5, 4),
        ("two_lists.json", {}, 0.5, 2),
        ("table_in_a_cell.csv", {}, 2 / 3, 3),
        ("r_row_names.tsv", {}, 1 / 3, 3),
        ("successful_words.csv", {}, 0.5, 2),
    ],
)
def test_cases(name, options, rate, tasks):
    assert rate_and_tasks(CASES / name, **options) == (rate, tasks)


@pytest.mark.slow
def test_half_an_emoji_can_be_printed_and_saved(tmp_path):
    done = trajsim("analyze", CASES / "half_emoji.json", "--json", "--out", tmp_path / "out")
    assert (done.code, done.json["agents"][0]["agent"]) == (0, "a\\ud83d")


# Delimited text


def test_stray_quotation_marks_that_swallow_rows_are_refused(saved):
    error = refusal("analyze", CASES / "unquoted.tsv")
    assert "line 2: a quotation mark opens a cell that runs to line 4" in error
    # The second line has as many commas as a row, but no score.
    assert rate_and_tasks(saved('task,score,note\na,1,"one\ntwo, three, four"\nb,0,\n')) == (0.5, 2)


@pytest.mark.parametrize(
    "text",
    [
        'task,"what the\nagent said",score\na,x,1\nb,y,0\n',
        'task,score,said\na,1,"task,score,model,app\n\nx,y"\nb,0,\n',
        '"task" "score"\n"1" "a" 1\n"2" "b" 0\n',
        "task\tscore\n1\ta\t1\n2\tb\t0\n",
        '"task","score"\n"1","a",1\n"2","b",0\n',
        '"My results\ntask,score\na,1\nb,0\n',
        "task,score\na,Resolved\nb,Not resolved\n",
    ],
)
def test_line_breaks_in_cells_and_rs_row_names(saved, text):
    assert rate_and_tasks(saved(text)) == (0.5, 2)


def test_an_unquoted_decimal_comma_is_no_row_name(saved):
    assert "line 2: the header has 2 cells" in refusal(
        "analyze", saved("task,score\n1,0,5\n2,0,1\n")
    )


def test_twenty_thousand_columns(saved):
    header = ",".join(f"feature_number_{n}" for n in range(20_000))
    text = f"{header},task,score\n" + "".join(f"{'0.5,' * 20_000}{t},{t % 2}\n" for t in range(4))
    assert rate_and_tasks(saved(text)) == (0.5, 4)


# Columns


def test_an_id_stays_the_task_beside_a_benchmarks_name(saved):
    assert rate_and_tasks(saved("id,task_name,score\n0,gsm,1\n1,gsm,0\n")) == (0.5, 2)


def test_an_id_that_numbers_the_rows_is_pointed_out(saved):
    found = sim.analyze(saved("id,env,score\n1,a,1\n2,a,0\n3,b,0\n"))
    assert "'id' numbers the rows" in notes(found) and "'env'" in notes(found)


@pytest.mark.parametrize("column", ["filter", "labeller"])
def test_repeats_that_differ_in_a_column_name_it(column):
    rows = [(t, kind, f"run {t}{kind}", t % 3, t % 2) for t in range(30) for kind in "xy"]
    frame = pd.DataFrame(rows, columns=["task", column, "run_id", "level", "score"])
    assert f"Such rows differ in '{column}'. " in notes(sim.analyze(frame))
    with pytest.raises(InputError, match=f"differ in '{column}'"):
        sim.analyze(frame.assign(trial=1))
    assert not sim.analyze(frame, agent=column)["notes"]


def test_two_agents_under_one_model_among_many_with_repeats():
    names = [("a", "A"), ("b", "B"), ("c", "C old"), ("c", "C new")]
    rows = [(t, *name, t % 2) for t in range(5) for name in names for _ in range(3)]
    frame = pd.DataFrame(rows, columns=["task", "model", "alias", "score"])
    assert "differ in 'alias'" in notes(sim.analyze(frame))


def test_rs_missing_app_is_pointed_out(saved):
    found = sim.analyze(saved("app,task,score\nmail,a,1\nNA,b,0\n"))
    assert "line 3: 'NA' counts as an app" in notes(found)


def test_a_stray_full_stop_in_an_app_is_pointed_out(saved):
    found = sim.analyze(saved("app,task,score\nmail,a,1\nmail.,b,0\n"))
    assert "'mail' and 'mail.' count as two" in notes(found)


def test_counts_stand_for_trials(saved):
    found = sim.analyze(saved("task,successes,trials\na,4,5\nb,1,2\nc,,3\nd,0,0\n"))
    assert counts(found) == ((4 / 5 + 1 / 2) / 2, 11, 4)
    assert found["agents"][0]["pass_hat_k"][2] == approx((4 * 3 / 20 + 0) / 2)
    assert rate_and_tasks(saved("task,passed,of\na,3,4\n"), trials="of") == (0.75, 1)
    assert "--successes" in notes(sim.analyze(saved("task,success,trials\na,1,5\nb,0,5\n")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("task,successes,trials\na,1,2\nb,3,2\n", "line 3: successes is '3'"),
        ("task,successes,trials\na,0.5,2\n", "whole number"),
        ("task,successes\na,1\n", "no trials column"),
        ("task,successes,trials\na,1,999999999\n", "over the limit"),
        ("task,passed,trials\na,3,5\n", "--successes and --trials"),
        ("task,shots,successes,trials\na,0,1,2\na,5,1,2\n", "differ in 'shots'"),
    ],
)
def test_bad_counts(saved, text, message):
    assert message in refusal("analyze", saved(text))


# Containers


def _zip(path, content):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("inside", content)


def _zstd(path, content):
    with pa.output_stream(path, "zstd") as stream:
        stream.write(content)


PACKERS = {
    "gz": lambda path, content: path.write_bytes(gzip.compress(content)),
    "bz2": lambda path, content: path.write_bytes(bz2.compress(content)),
    "xz": lambda path, content: path.write_bytes(lzma.compress(content)),
    "zip": _zip,
    "zst": _zstd,
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_compressed_text(tmp_path, suffix):
    table, lines = tmp_path / f"a.csv.{suffix}", tmp_path / f"b.jsonl.{suffix}"
    PACKERS[suffix](table, CSV.replace("\n", "\r\n").encode("utf-8-sig"))
    PACKERS[suffix](lines, b'{"task": "b", "score": 1}\n{"task": 7, "score": 0}')
    assert rates([table, lines]) == {"a": 2 / 3, "b": 1 / 2}
    table.write_bytes(table.read_bytes()[:25])
    assert f"not a whole .{suffix} file" in refusal("analyze", table)


def test_text_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "LIMIT_MB", 1)
    PACKERS["gz"](path := tmp_path / "a.csv.gz", b"0" * 2 * 10**6)
    assert "over the limit" in refusal("analyze", path)


def test_parquet_with_structs_and_missing_values(tmp_path):
    info = [{"app": app} for app in "xxyy"]
    frame = pd.DataFrame({"task": [1, 2, 3, 4], "passed": [True, False, None, True], "info": info})
    frame.to_parquet(path := tmp_path / "r.parquet")
    assert counts(sim.analyze(path, app="info.app")) == (3 / 4, 4, 1)
    frame.assign(passed=[1, 0, 7, 0]).to_parquet(path)
    assert "row 3: passed is '7'" in refusal("analyze", path)
    frame[["info"]].to_parquet(path)
    assert "no task column among 'info.app'" in refusal("analyze", path)


def test_a_workbook_with_a_title_and_several_sheets(tmp_path):
    def save(**sheets):
        with pd.ExcelWriter(tmp_path / "r.xlsx") as book:
            for name, rows in sheets.items():
                pd.DataFrame(rows).to_excel(book, sheet_name=name, header=False, index=False)
        return tmp_path / "r.xlsx"

    rows = [["Run 7", ""], ["", ""], ["Task", "Score"]]
    rows += [["007", True], [7, 0], ["NA", ""], ["x\ny", 1.0]]
    assert counts(sim.analyze(save(About=[["Read me"]], Run=rows))) == (2 / 3, 4, 1)
    path = save(Old=[*rows, ["z", 7]], New=rows)
    assert "'Old', 'New' each hold results" in refusal("analyze", path)
    assert counts(sim.analyze(path, records="New")) == (2 / 3, 4, 1)
    assert "sheet Old, row 8: Score is '7'" in refusal("analyze", path, "--records", "Old")


# JSON

LIST = [{"task_id": "a", "score": 1}, {"task_id": "b", "score": 0}]
KEYED = {"a": {"resolved": True, "cost": 3}, "b": {"resolved": False, "cost": 1}}
CHECKS = [{"id": "x", "passed": True}, {"id": "y", "passed": True}, {"id": "z", "passed": True}]


@pytest.mark.parametrize(
    "document",
    [
        {"config": {"seed": 1, "tools": [{"id": 1}]}, "run": {"output": {"rows": LIST}}},
        {"task": "gsm", "score": 0.5, "items": [{"id": 1, "score": 1}, {"id": 2, "score": 0}]},
        [{"task_id": "a", "tries": [{"score": 1}]}, {"task_id": "b", "tries": [{"score": 0}]}],
        [record | {"checks": CHECKS} for record in LIST],
        {"id": "run", "score": 0.5, "test_results": LIST},
        {"id": "run", "summary": {"score": 0.5}, "results": KEYED},
        [{"id": "run", "score": 0.5, "results": LIST}],
        KEYED,
        {"a": {"score": 1, "checks": CHECKS}, "b": {"score": 0, "checks": CHECKS}},
        {"config": {"temperature": 0, "seed": 1}, "results": KEYED},
        {"results": KEYED},
        {"a": True, "b": "fail"},
        *(
            json.loads(pd.DataFrame(LIST).to_json(orient=way))
            for way in ("columns", "split", "table")
        ),
        {"task": ["a", "b"], "score": [1, 0]},
        [{"task": task, "score": n, "half \ud83d": n} for task in "ab" for n in (0, 1)],
        {"a": [1, 1, 0], "b": [0, 0, 1]},
        {"run 1": LIST[0], "run 2": LIST[1]},
        {"resolved_ids": ["a"], "unresolved_ids": ["b"]},
    ],
)
def test_records_are_found_wherever_they_are(saved, document):
    assert rate_and_tasks(saved(document)) == (0.5, 2)


def test_an_object_keyed_by_model_and_then_by_task(saved):
    path = saved({"gpt-4.1": KEYED, "gpt-4": KEYED | {"c": {"resolved": True}}})
    assert rates(path) == {"gpt-4.1": 1 / 2, "gpt-4": 2 / 3}
    assert "taken as agents and then tasks" in notes(sim.analyze(path))
    assert rate_and_tasks(path, records="gpt-4.1") == (1 / 2, 2)


def test_runs_in_a_list_pass_their_labels_down(saved):
    runs = [{"model": "x", "score": 0.5, "results": LIST}, {"model": "y", "results": LIST[:1]}]
    assert rates(saved(runs)) == {"x": 0.5, "y": 1}


@pytest.mark.parametrize(
    ("document", "answer", "expected"),
    [
        ({"old": LIST, "new": LIST[:1]}, "{agent}", {"old": 0.5, "new": 1}),
        ({"train": LIST, "test": LIST[:1]}, "test", {"agent": 1}),
        (
            {name: {"score": 0.5, "results": LIST} for name in "xy"},
            "{agent}.results",
            {"x": 0.5, "y": 0.5},
        ),
        ({"mail": {"a": 1, "b": 0}, "maps": {"c": 1}}, "{app}.{task}", {"agent": 0.75}),
        ({task: {"x": 1, "y": 0} for task in "abc"}, "{task}.{agent}", {"x": 1, "y": 0}),
        ({"task_id": "t", "score": 0, "results": CHECKS}, ".", {"agent": 0}),
    ],
)
def test_where_a_guess_could_change_the_answer_it_asks(saved, document, answer, expected):
    error = refusal("analyze", path := saved(document))
    assert "--records" in error and repr(answer) in error
    assert rates(path, records=answer) == expected


def test_a_tasks_checks_are_never_taken_for_tasks_or_trials(saved):
    one = {"task_id": "a", "checks": CHECKS}
    assert "no score column" in refusal("analyze", saved(one))
    path = saved([one, {"task_id": "b", "checks": [*CHECKS, {"id": "w", "passed": False}]}])
    assert "no score column" in refusal("analyze", path)
    assert rate_and_tasks(path, records="checks", rubric="id") == (0.5, 2)


def test_what_holds_no_results_is_refused(saved):
    assert "no task column" in refusal("analyze", saved({"accuracy": 0.5, "f1": 0.3}))
    assert "nothing is at" in refusal("analyze", saved({"rows": LIST}), "--records", "row")
    unusual = {"a": {"ok": True, "cost": 0.3}, "b": {"ok": False, "cost": 0.1}}
    assert "no score column among 'task', 'ok'" in refusal("analyze", saved(unusual))
    two = [{"task": "a", "first": {"score": 1}, "second": {"score": 0}}]
    assert "'first.score' or 'second.score'" in refusal("analyze", saved(two))


def test_lists_of_resolved_ids_need_their_total(saved):
    old = saved({"no_generation": ["c"], "resolved": ["a", "b"]}, "old.json")
    new = saved({"resolved": ["b", "c", "d"]}, "new.json")
    assert "Give --total" in refusal("analyze", old)
    assert "Correct the total" in refusal("analyze", old, "--total", 2)
    assert rate_and_tasks(old, total=10) == (0.2, 10)
    # Paired as if every task were listed: they differ on a, c and d.
    found = sim.compare([new, old], "new", "old", total=10)
    rows = [(a, t, t in won) for a, won in (("new", "bcd"), ("old", "ab")) for t in "abcdefghij"]
    whole = sim.compare(pd.DataFrame(rows, columns=["agent", "task", "score"]), "new", "old")
    assert (found["matched"], found["se"]) == (10, approx(whole["se"]))


def test_a_swebench_report_has_its_own_total(saved):
    report = {"total_instances": 5, "resolved_instances": 1, "resolved_ids": ["a"]}
    (agent,) = sim.analyze(saved(report | {"unresolved_ids": ["b"], "error_ids": ["c"]}))["agents"]
    assert (agent["estimate"], agent["tasks"], agent["stated"][0]["agrees"]) == (0.2, 5, True)


@pytest.mark.slow
def test_records_with_keys_of_their_own_take_linear_memory(tmp_path):
    records = [{"task": n // 2, "score": n % 2, f"key {n}": n} for n in range(4000)]
    path = write_lines(tmp_path / "r.jsonl", records)
    sim.analyze(write_lines(tmp_path / "warm.jsonl", records[:4]))
    tracemalloc.start()
    try:
        assert rate_and_tasks(path) == (0.5, 2000)
        # A cell for every record and key would take 128 MB.
        assert tracemalloc.get_traced_memory()[1] < 40 * 10**6
    finally:
        tracemalloc.stop()


# The self-check


@pytest.mark.parametrize(
    ("scores", "stated", "options", "reason"),
    [
        ({"a": [1], "b": [0], "c": [1]}, 66.7, {}, None),
        ({"a": [1], "b": [None]}, 0.5, {}, "counts unscored trajectories as failures"),
        ({"a": [1], "b": [None]}, 1, {"unscored": "fail"}, "leaves out unscored"),
        ({"a": [1, 1, 1], "b": [0]}, 0.75, {}, "weighs trajectories equally"),
        (
            {"a1": [1], "a2": [1], "a3": [1], "b": [0]},
            0.75,
            {"app": "site"},
            "weighs tasks equally",
        ),
        ({"a": [0.6], "b": [0.8]}, 0.7, {"threshold": 0.5}, "--threshold"),
        ({"a": [1], "b": [0]}, 0.9, {}, "Neither"),
    ],
)
def test_a_stated_figure_is_checked_and_explained(saved, scores, stated, options, reason):
    rows = [{"task": t, "site": t[0], "score": s} for t, own in scores.items() for s in own]
    found = sim.analyze(saved({"summary": {"accuracy": stated}, "results": rows}), **options)
    (check,) = found["agents"][0]["stated"]
    assert check["agrees"] == (reason is None) and (reason or "") in (check["reason"] or "")
    assert "The file states" in repr(found)
    json.dumps(check)
