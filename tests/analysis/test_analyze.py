"""analyze: the faults that result files hold, and the way back to the simulator."""

import csv
import json
import math
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studykit import trajsim

import sim
from sim import stats
from sim.output.text import markdown

ODD_NAMES = ["[red]x", "=1+1", "$a$", "<b>", "模型"]


@pytest.fixture
def analyze(tmp_path):
    def run(content, *flags):
        path = tmp_path / "results.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return trajsim("analyze", path, *flags)

    return run


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def only(done):
    (agent,) = done.json["agents"]
    return agent


def test_one_success_among_99_missing_scores_is_never_a_bare_100_percent(analyze):
    text = table("task,score", [(i, "" if i else 1) for i in range(100)])
    words = " ".join(analyze(text).out.split())
    assert "1 of 100 trajectories scored" in words and "anywhere from 1% to 100%" in words
    found = only(analyze(text, "--json"))
    assert (found["unscored"], found["bounds"]) == (99, [0.01, 1])


def test_missing_verdicts_are_failures_only_when_asked(analyze):
    text = table("task,success", enumerate(["pass"] * 8 + ["", "error"]))
    found = only(analyze(text, "--json"))
    assert (found["estimate"], found["tasks"], found["unscored"]) == (1, 8, 2)
    found = only(analyze(text, "--json", "--unscored", "fail"))
    assert (found["estimate"], found["tasks"], found["unscored"]) == (0.8, 10, 2)


def test_pass_at_3_leaves_out_and_counts_a_task_with_two_scored_trials(analyze):
    rows = [("a", 1, 1), ("a", 2, 1), ("a", 3, 0), ("b", 1, 0), ("b", 2, 0), ("b", 3, "")]
    found = only(analyze(table("task,epoch,reward", rows), "--json"))
    assert (found["pass_at_k"]["3"], found["pass_hat_k"]["3"]) == (1, 0)  # not (2/3)³
    assert found["too_few_trials"] == {"1": 0, "2": 0, "3": 1}


def test_apps_weigh_equally_in_the_standard_error(analyze):
    rows = [(app, i, i % 2) for app, n in (("small", 10), ("large", 1000)) for i in range(n)]
    assert round(only(analyze(table("app,task,score", rows), "--json"))["se"], 3) == 0.084


def test_one_task_run_five_times_has_no_interval_and_says_why(analyze):
    done = analyze(table("task,trial,score", [("a", i, i % 2) for i in range(5)]), "--json")
    assert (only(done)["estimate"], only(done)["low"], only(done)["high"]) == (0.4, None, None)
    assert "only one task" in done.err


def test_387_failures_have_an_upper_bound_near_one_percent(analyze):
    found = only(analyze(table("task,score", [(i, 0) for i in range(387)]), "--json"))
    assert (found["estimate"], found["low"], round(found["high"], 4)) == (0, 0, 0.0095)


def test_a_fraction_where_a_verdict_is_needed_asks_for_a_threshold(analyze):
    text = table("task,rubric,score", [("a", 1, 0.9), ("b", 1, 0.2)])
    done = analyze(text)
    assert done.code == 2 and "line 2" in done.err and "--threshold" in done.err
    assert only(analyze(text, "--threshold", 0.5, "--json"))["estimate"] == 0.5
    plain = analyze(table("task,score", [("a", 0.9), ("b", 0.2)]), "--json")
    assert only(plain)["estimate"] == pytest.approx(0.55) and "--threshold" in plain.err


def test_labels_are_text_and_belong_to_their_app(analyze):
    twice = table("app,scenario,pass", [("bank", "login", 1), ("mail", "login", 0)])
    assert only(analyze(twice, "--json"))["tasks"] == 2
    ids = table("task_id,score", [("007", 1), ("7", 0), ("NA", 1)])
    assert only(analyze(ids, "--json"))["tasks"] == 3
    done = analyze("task,score\nxY,1\nXy,0\n", "--json")
    assert only(done)["tasks"] == 2 and "only in case" in done.err


@pytest.mark.parametrize(
    "content",
    [
        "task_id;score\na;1,0\nb;0,5\nc;0\n",
        "\ufefftask_id,score\r\na,TRUE\r\nb,0.5\r\nc,no\r\n",
        "Run 7\n\n Task ID , SCORE\na,Pass\n,\nb,50%\n\nc,Fail\n",
        "task\treward\na\tyes\nb\t.5\nc\t0\n",
        '[{"task": "a", "score": true}, {"task": "b", "score": 0.5}, {"task": "c", "score": 0}]',
    ],
)
def test_a_file_as_users_save_it_gives_the_clean_result(analyze, content):
    clean = only(analyze("task_id,score\na,1\nb,0.5\nc,0\n", "--json"))
    assert only(analyze(content, "--json")) == clean


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("", (), ["is empty"]),
        (b"\x00\x01\x02", (), ["binary"]),
        ("task,score\na,1\nb", (), ["line 3", "Complete it"]),
        ("task,points\na,1\n", (), ["no score column", "'points'", "--score"]),
        ("task,score,theme\na,1,x\n", ("--axis", "them"), ["Did you mean 'theme'"]),
        ("task,trial,score\na,1,1\nb,1,0\na,1,0\n", (), ["line 4", "line 2", "Delete the"]),
        ("task,score\na,1\nb,85\n", (), ["line 3", "'85'", "from 0 to 1"]),
        ("task,score\na,1\nb,inf\n", ("--threshold", 1), ["line 3", "from 0 to 1"]),
        ("app,task,score\nmail,a,1\nMail,b,0\n", (), ["line 3", "'Mail' differs from 'mail'"]),
        ("task,score\na,1\n,0\n", (), ["line 3", "Give every row its task"]),
        ("task,rubric,weight,score\na,1,-2,1\n", (), ["line 2", "weight is '-2'"]),
    ],
)
def test_bad_input_names_the_file_the_place_and_the_mend(analyze, content, flags, words):
    done = analyze(content, *flags)
    assert (done.code, done.out) == (2, "")
    assert [word for word in ["results.csv", *words] if word not in done.err] == []


def test_repeated_rows_without_a_trial_column_are_pointed_out(analyze):
    done = analyze("task,score\na,1\nb,0\na,0\n", "--json")
    assert only(done)["estimate"] == 0.25 and "line 4 repeats task 'a'" in done.err


@pytest.mark.parametrize("trial_ids", [2, 200])
def test_a_duplicate_is_found_whether_trials_share_their_ids_or_not(analyze, trial_ids):
    rows = [(f"t{row // 2}", row % trial_ids, 1) for row in range(200)]
    assert only(analyze(table("task,trial,score", rows), "--json"))["episodes"] == 200
    done = analyze(table("task,trial,score", [*rows, rows[7]]))
    assert done.code == 2 and "line 202 repeats task 't3'" in done.err


def test_a_summary_row_is_pointed_out(analyze):
    assert "line 4: 'Mean' counts as a task" in analyze("task,score\na,1\nb,0\nMean,0.5\n").err
    assert "line 3: 'Grand Total'" in analyze("task,score\na,1\nGrand Total,1\nSD,0\n").err


def test_rubric_rows_by_hand(analyze):
    rows = [("a", 1, 1, 3, 1), ("a", 1, 2, 1, 1), ("b", 8, 1, 3, 1), ("b", 8, 2, 1, 0)]
    rows += [("c", 1, 1, 1, 0), ("c", 1, 2, 1, "")]
    agent = only(analyze(table("task,n_apps,rubric,weight,success", rows), "--json"))
    found = agent["rubrics"]
    assert (agent["unscored"], agent["bounds"]) == (1, pytest.approx([1 / 3, 1 / 3]))
    assert (found["perfect"], found["score"], found["independent_perfect"]) == (0.5, 0.875, 0.75**2)
    assert found["k_eff"] == pytest.approx(math.log(0.5) / math.log(0.75))
    cells = [(cell["apps"], cell["n"], cell["perfect"]) for cell in found["falloff"]]
    assert cells == [("all", 2, 0.5), ("1", 1, 1), ("7+", 1, 0)]


@pytest.mark.parametrize("method", ["cluster-t", "bootstrap"])
def test_a_frame_its_file_and_a_shuffled_file_agree(analyze, method):
    rows = sim.world("suite").simulate(2000, 1)
    found = sim.analyze(rows, axis="theme", method=method)["agents"][0]
    flags = "--axis", "theme", "--method", method, "--json"
    for frame in rows, rows.sample(frac=1, random_state=0):
        read = only(analyze(frame.to_csv(index=False), *flags))
        assert (read["low"], read["high"]) == (found["low"], found["high"])
    assert [app["app"] for app in found["apps"]] == list(map(str, sorted(set(rows.app))))
    assert method in found["method"]
    default = stats.cluster_t(
        stats.nest(rows.success, rows.task, app=rows.app, axes=rows[["theme"]])
    )
    assert found["estimate"] == pytest.approx(default.estimate)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 1, None])), min_size=1), st.data())
def test_the_bounds_hold_however_the_missing_scores_turn_out(rows, data):
    frame = pd.DataFrame(rows, columns=["task", "score"])
    found = sim.analyze(frame)["agents"][0]
    filled = [data.draw(st.integers(0, 1)) if score is None else score for _, score in rows]
    rate = frame.assign(score=filled).groupby("task").score.mean().mean()
    low, high = found["bounds"] or [found["estimate"]] * 2
    assert low - 1e-12 <= rate <= high + 1e-12


@pytest.mark.parametrize("verb", ["analyze", "compare", "audit"])
def test_odd_names_stay_text_everywhere(tmp_path, verb):
    rows = [
        (agent, app, task, (task + len(agent)) % 2, task % 2, 1 - task // 3)
        for agent in ODD_NAMES
        for app in ODD_NAMES
        for task in range(4)
    ]
    path, out = tmp_path / "r.csv", tmp_path / "out"
    path.write_text(table("agent,app,task,score,judge,human", rows), "utf-8")
    done = trajsim(verb, path, *ODD_NAMES[:2] * (verb == "compare"), "--out", out)
    report = (out / "report.md").read_text("utf-8")
    drawn = {
        text for svg in out.glob("*.svg") for text in ElementTree.parse(svg).getroot().itertext()
    }
    cells = {
        cell
        for file in out.glob("*.csv")
        for row in csv.reader(file.read_text("utf-8").splitlines())
        for cell in row
    }
    for name in ODD_NAMES:
        assert name in done.out and name in drawn and f"| {markdown(name)} |" in report
        assert json.dumps(name, ensure_ascii=False) in (out / "findings.json").read_text("utf-8")
    assert "<b>" not in report and "'=1+1" in cells and "=1+1" not in cells


@pytest.mark.slow
def test_rubric_rows_go_through_analyze_and_tune_to_a_world_like_their_own(tmp_path):
    truth = sim.world("rubric", set={"slip": 0.06, "stress": 0.02, "shape": "mypcbench"})
    sim.analyze(truth.rubric_rows(4000, 5).assign(agent="=mine")).write(tmp_path / "seen")
    sim.new("own", root=tmp_path)
    fit = sim.tune(
        "own", root=tmp_path, targets=tmp_path / "seen/falloff.csv", free=["slip", "stress"]
    )
    assert fit.fits
    for row in fit.parameters.itertuples():
        assert row.low < getattr(truth, row.name.removeprefix("=mine.")) < row.high
    fit.write(tmp_path / "fitted")
    assert sim.run("own", root=tmp_path / "fitted").paper.z.abs().max() < 2


def test_a_threshold_on_another_scale_than_the_scores_is_refused(analyze):
    done = analyze("task,score\na,85%\nb,20%\n", "--threshold", 80)
    assert done.code == 2 and "no score is above 1" in done.err
    assert only(analyze("task,score\na,pass\nb,3\n", "--threshold", 7, "--json"))["estimate"] == 0.5
    single = pd.DataFrame({"task": [1, 2], "score": np.float32([0.7, 0.69])})
    assert sim.analyze(single, threshold=0.7)["agents"][0]["estimate"] == 0.5


def test_rows_above_a_second_header_are_no_title(analyze):
    done = analyze("task,score\na,0\ntask,score,trial\nd,1,1\n")
    assert done.code == 2 and "lines 1 and 3 both look like a header" in done.err


def test_one_plain_decimal_comma_settles_the_column(analyze):
    assert only(analyze("task;score\na;0,500\nb;1,000\n", "--json"))["estimate"] == 0.75


def test_an_app_without_scores_is_named_and_the_saved_table_has_the_bounds():
    frame = pd.DataFrame({"app": list("xxyy"), "task": range(4), "score": [1, 0, None, None]})
    found = sim.analyze(frame)
    assert "apps with no score: 'y'" in found["notes"][0]
    assert found.tables["agents"].loc[0, ["bound_low", "bound_high"]].tolist() == [0.25, 0.75]


def test_a_report_replaces_its_predecessors_files_and_no_others(tmp_path):
    plain = pd.DataFrame({"task": range(4), "score": [1, 0, 1, 1]})
    (tmp_path / "agents.csv").write_text("mine")
    with pytest.raises(sim.InputError, match=r"replace your .*agents\.csv"):
        sim.analyze(plain).write(tmp_path)
    (tmp_path / "agents.csv").rename(tmp_path / "axes.csv")
    sim.analyze(plain.assign(rubric=1)).write(tmp_path)
    assert (tmp_path / "falloff.csv").exists()
    sim.analyze(plain).write(tmp_path)
    assert not list(tmp_path.glob("falloff.*")) and (tmp_path / "axes.csv").read_text() == "mine"


@pytest.mark.parametrize("scores", [(0, 1), (0, 0.3, 1)])
def test_an_agent_among_others_gets_the_intervals_that_it_gets_alone(scores):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"agent": random.choice(list("abc"), 300), "task": np.arange(300) % 37})
    table["app"] = "app " + np.sqrt(table.task).astype(int).astype(str)  # the first has one task
    table["score"] = random.choice(scores, 300)
    for found in sim.analyze(table)["agents"]:
        own = table[table.agent == found["agent"]]
        assert repr(sim.analyze(own)["agents"]) == repr([found])
        episodes = stats.nest(own.score, own.task, app=own.app)
        pooled = stats.rate_interval(episodes.pooled())
        assert found["task_weighted_low"] == pytest.approx(pooled.low, abs=1e-12)
        for row, (app, part) in zip(found["apps"], episodes.by_app().items(), strict=True):
            alone = vars(stats.rate_interval(part)) | {"app": app, "tasks": len(part.app)}
            assert row == pytest.approx({key: alone[key] for key in row}, abs=1e-12, nan_ok=True)
