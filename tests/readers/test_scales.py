"""Thresholds and scales apply only to the columns that they suit."""

import pandas as pd
import pytest
from pytest import approx
from resultkit import advised, by_agent, notes, refusal, text

import sim
from sim.core.errors import InputError


def judged(folder, judge, human, unlabelled=None):
    """The judge passes 3 in 5, and the humans 2 of those. Each side is its (fail, pass)."""
    labels = [human[n % 5 < 2] if n < 10 or unlabelled is None else unlabelled for n in range(25)]
    rows = (f"{n},{judge[n % 5 < 3]},{label}" for n, label in enumerate(labels))
    return text(folder / "r.csv", "\n".join(["task,judge,human", *rows]))


@pytest.mark.parametrize(
    ("judge", "human", "typed"),
    [
        ((0.2, 0.9), (0, 1), ""),
        ((0.2, 0.9), (0, 1), "--threshold 0.5"),
        ((0, 1), (0.0, 1.0), "--threshold 0.5"),
        ((20, 90), (0, 1), ""),
        ((2, 5), (1, 4), "--threshold 4"),
    ],
)
@pytest.mark.parametrize("unlabelled", [-1, -99.0])
def test_a_placeholder_is_no_failing_label(tmp_path, judge, human, typed, unlabelled):
    _, found = advised("audit", judged(tmp_path, judge, human, unlabelled), *typed.split())
    (agent,) = found["agents"]
    assert (agent["rows"], agent["labelled"], agent["unscored"]) == (25, 10, 0)
    assert agent["agreement"] == approx(0.8)


@pytest.mark.parametrize(
    ("judge", "typed"),
    [
        ((20, 90), ""),
        ((20, 90), "--scale 100 --threshold 50"),
        ((2, 9), ""),
        ((2, 9), "--threshold 7"),
        ((0.2, 0.9), "--threshold 0.5"),
    ],
)
def test_one_threshold_does_not_serve_two_scales(tmp_path, judge, typed):
    error = refusal("audit", judged(tmp_path, judge, (1, 5)), *typed.split())
    assert "can't serve both" in error and "This command" not in error


@pytest.mark.parametrize(
    ("human", "options"),
    [
        ((0, 1), {"threshold": 7}),
        ((-1, 1), {"threshold": 7, "human": "human=1"}),
        ((1, 5), {"threshold": 7, "human": "human=5"}),
        ((1, 5), {"threshold": 4, "scale": 10}),
        ((3, 8), {"threshold": 7}),
    ],
)
def test_labels_beside_a_judge_that_rates_to_ten(tmp_path, human, options):
    found = sim.audit(judged(tmp_path, (2, 9), human), **options)
    assert found["agents"][0]["agreement"] == approx(0.8)


def test_labels_of_minus_one_and_one_are_not_all_failed(tmp_path):
    with pytest.raises(InputError, match="none reaches --threshold 7"):
        sim.audit(judged(tmp_path, (2, 9), (-1, 1)), threshold=7)


def test_a_new_study_gets_the_same_refusal(tmp_path):
    path = judged(tmp_path, (20, 90), (1, 5))
    sides = ("--judge", "judge", "--human", "human", "--threshold", 50)
    error = refusal("new", "mine", "--results", path, *sides, "--root", tmp_path)
    assert "can't serve both" in error


def test_labels_that_stand_for_the_score_are_never_left_out(tmp_path):
    with pytest.raises(InputError, match=r"It reads with: .*human=-1"):
        sim.read(judged(tmp_path, (0, 1), (0, 1), unlabelled=-1))


def test_no_threshold_is_guessed_for_the_humans(tmp_path):
    assert "This command" not in refusal("audit", judged(tmp_path, (0, 1), (0, 1), unlabelled=2))


def test_a_large_placeholder_does_not_lend_verdicts_the_judges_scale(tmp_path):
    _, found = advised("audit", judged(tmp_path, (20, 90), (0, 1), 99), "--threshold", 50)
    assert found["agents"][0]["agreement"] == approx(0.8)


def test_a_score_that_is_mostly_a_placeholder_gets_a_note():
    frame = pd.DataFrame({"task": range(5), "score": [-1, -1, -1, 3, 9]})
    assert "off the scale" in notes(sim.analyze(frame, threshold=7))


@pytest.mark.parametrize(
    ("header", "rows", "rate"),
    [
        ("passed,total", "3,3 1,1 0,4 8,8", 0.75),
        ("score,max_score", "1,1 2,2 3,3 4,8", 0.875),
        ("points,Points possible", "2,2 2,2 3,3 4,8", 0.875),
        ("passed,n_tests", "3,3 1,1 0,4 8,8", 0.75),
        ("passed,failed", "3,1 1,3 0,4 4,0", 0.5),
        ("score,max_score", "2.5,20 7.5,20 10,20 0,20", 0.25),
        ("score,max_score", "100,200 50,50 20,40 0,10", 0.5),
        ("score,total_tokens", "8,900 2,800 5,700 5,600", 0.5),
    ],
)
def test_scores_out_of_the_files_own_total(tmp_path, header, rows, rate):
    lines = [f"t{task},{row}" for task, row in enumerate(rows.split())]
    path = text(tmp_path / "r.csv", "\n".join([f"task,{header}", *lines]))
    typed = ["--score", "points"] if "points" in header else []
    assert by_agent(advised("analyze", path, *typed)[1]) == {"agent": (rate, 4)}


@pytest.mark.parametrize(
    "content",
    [
        "task,passed\na,3\nb,8\nc,2",
        "task,score\na,3\nb,2\nc,2",
        "task,score\na,12\nb,17\nc,5",
        "task,score,size\na,3,3\nb,8,9\nc,2,4",
        "task,score,max_score\na,2.5,3\nb,8,9\nc,2,4",
    ],
)
def test_no_scale_is_guessed_where_the_top_is_in_doubt(tmp_path, content):
    assert "This command" not in refusal("analyze", text(tmp_path / "r.csv", content))
