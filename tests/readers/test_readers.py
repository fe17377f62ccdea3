"""JSON tables."""

import sys

import pytest
from pytest import approx
from resultkit import counts, refusal, write, write_lines
from studykit import trajsim

import sim

RECORDS = [
    {"task": "007", "success": True},
    {"task": 7, "success": 1},
    {"task": "NA", "success": "fail"},
    {"task": "null", "success": None},
    {"task": "absent"},
]


@pytest.mark.parametrize(
    "save",
    [
        write,
        write_lines,
        lambda path, records: write(path, {"note": "a run", "results": records}),
        lambda path, records: write(path, {"id": "run-1", "score": 0.4, "results": records}),
    ],
    ids=["records", "lines", "wrapped", "wrapped with an id and a total"],
)
def test_json_in_each_layout(tmp_path, save):
    found = trajsim("analyze", save(tmp_path / "results.json", RECORDS), "--json").json
    assert counts(found) == (2 / 3, 5, 2)
    assert found["agents"][0]["bounds"] == approx([2 / 5, 4 / 5])


def test_a_lone_record_is_not_mistaken_for_its_list(tmp_path):
    record = {"task": "a", "score": 1, "messages": [{"id": 1}, {"id": 2}]}
    assert counts(sim.analyze(write_lines(tmp_path / "one.jsonl", [record]))) == (1, 1, 0)


def test_json_lines_with_a_byte_order_mark_blank_lines_and_odd_breaks(tmp_path):
    text = '\ufeff\r\n{"task": "a\u2028b", "score": 1}\r\n\r\n{}\r\n{"task": "c", "score": NaN}\r\n'
    (path := tmp_path / "results.jsonl").write_bytes(text.encode())
    assert counts(sim.analyze(path)) == (1, 2, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n{"task": 1, "score": 1},\n{"task": 2, "sco', "line 3: this is not valid JSON"),
        ('{"task": 1, "score": 1}\n\n{"task": 2, "sco', "line 3: this is not valid JSON"),
        ('[{"task": 1, "score": 1}, 5]', "record 2: give an object"),
        ('{"task": 1, "score": 1}\n\n{"task": 2, "score": 7}', "line 3: score is '7'"),
        ('{"task": 1, "score": 1}\n{"error": "timeout"}', "line 2: this has neither a task nor"),
        ('{"task": 1, "score": [1, 0]}', "line 1: score is '[1, 0]'"),
        ('{"data_src": 1, "metrics": 2}', "differs from its format"),
        ("[]", "no rows"),
    ],
)
def test_bad_json_is_refused_at_its_place(tmp_path, text, message):
    (path := tmp_path / "bad.json").write_text(text, encoding="utf-8")
    error = refusal("analyze", path)
    assert "bad.json" in error and message in error


def test_nested_columns(tmp_path):
    rows = [("mail", 1), ("mail", 1), ("mail", 0), ("maps", 0)]
    records = [
        {"id": task, "info": {"app": app, "check": {"ok": ok}}}
        for task, (app, ok) in enumerate(rows)
    ]
    path = write(tmp_path / "r.json", [*records, {"id": 4, "info": {"app": "maps", "check": None}}])
    found = sim.analyze(path, app="info.app", score="info.check.ok")
    assert counts(found) == ((2 / 3 + 0) / 2, 5, 1)
    assert "'info.check.okay'" in refusal("analyze", path, "--score", "info.check.okay")


def test_several_files_are_an_agent_each(tmp_path):
    new = write(tmp_path / "new.json", [{"task": t, "score": t < 3} for t in range(4)])
    (old := tmp_path / "old.csv").write_text("task,score\n0,1\n1,0\n2,0\n", encoding="utf-8")
    found = trajsim("compare", new, old, "new", "old", "--json").json
    assert (found["difference"], found["matched"], found["only_a"]) == (approx(2 / 3), 3, 1)
    assert "given twice" in refusal("analyze", new, old, new)


def test_a_predicted_label_does_not_displace_a_tables_own_score(tmp_path):
    records = [{"task_id": task, "predicted_label": 1, "correct": task == 0} for task in range(4)]
    assert counts(sim.analyze(write(tmp_path / "r.json", records))) == (1 / 4, 4, 0)


def test_a_folder_of_something_else(tmp_path):
    assert "no results were found" in refusal("analyze", tmp_path)


def test_inspect_logs_say_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    (path := tmp_path / "run.eval").touch()
    assert "pip install inspect-ai" in refusal("analyze", path)
