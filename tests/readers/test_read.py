"""`sim.read`, and Trajectories as the verbs' input."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from resultkit import counts

import sim
from sim.core.errors import InputError

RUBRICS = pd.DataFrame(
    [
        *[("a", 1, "x", 3, 1), ("a", 1, "y", 1, 0), ("a", 2, "x", 3, 1), ("a", 2, "y", 1, 1)],
        *[("b", 1, "x", 1, 0), ("b", 2, "x", 1, 1)],
    ],
    columns=["task", "trial", "rubric", "weight", "passed"],
)


@pytest.fixture(scope="module")
def simulated():
    return sim.world("rubric").trajectories(60, seed=1, trials=4)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_saved_table_reads_back_with_the_same_statistics(tmp_path, simulated, suffix):
    task = simulated.column("task")
    rows = simulated.replace(steps=np.arange(len(task)) % 17, length=task % 7 + 0.5)
    frame = rows.to_frame().assign(group=np.where(task % 3, "mail", "maps"))
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"rows.{suffix}", index=False)
    back = sim.read(path)
    assert isinstance(back, sim.Trajectories) and rows["score"] > rows["success"]
    for name in ("success", "score", "steps", "pass^3"):
        for part in ("", "[apps 2-3]", "[rubrics 3-6]", "[length <3]"):
            assert back[name + part] == approx(rows[name + part])
    assert back["score[maps]"] == approx(frame["score"][task % 3 == 0].mean())


def test_rubric_rows_become_trajectories():
    rows = sim.read(RUBRICS)
    frame = rows.to_frame()
    assert list(frame["success"]) == [0, 1, 0, 1] and list(frame["score"]) == [0.75, 1, 0, 1]
    assert list(frame["n_rubrics"]) == [2, 2, 1, 1] and list(frame["trial"]) == [1, 2, 1, 2]
    assert list(rows.rubric_frame()["rubric"]) == list(RUBRICS["rubric"])
    assert sim.analyze(rows).to_dict()["agents"][0]["rubrics"]["score"] == approx(2.75 / 4)


def test_a_changed_table_is_analyzed_as_it_now_is():
    rows = sim.read(RUBRICS).fail([[False, False], [False, True], [False, False], [False, False]])
    assert rows["score"] == approx(2.5 / 4) and counts(sim.analyze(rows)) == (1 / 4, 4, 0)


def test_missing_verdicts_and_more_rubrics_than_a_mask_holds():
    frame = pd.DataFrame({"task": [0] * 40 + [1, 1], "rubric": range(42), "score": 1.0})
    frame.loc[41, "score"] = np.nan
    assert (sim.read(frame)["success"], sim.read(frame, unscored="fail")["score"]) == (1, 0.75)
    assert counts(sim.analyze(sim.read(frame))) == (1, 2, 1)
    # A copy has no rubrics' rows, and its rate is still the perfect rate.
    assert counts(sim.analyze(sim.read(frame, unscored="fail").named("copy"))) == (0.5, 2, 0)


def test_a_column_that_does_not_fit_its_usual_role_is_passed_over():
    frame = pd.DataFrame({"task": [0, 1], "score": [1, 0], "length": ["long", "short"]})
    assert not sim.read(frame).has("length")
    with pytest.raises(InputError, match="length is 'long'"):
        sim.read(frame, length="length")


def test_analyze_gives_a_simulated_tables_perfect_rate_and_falloff(simulated):
    (agent,) = (found := sim.analyze(simulated))["agents"]
    assert agent["estimate"] == approx(simulated["success"]) and found["notes"] == []
    assert agent["pass_hat_k"][3] == approx(simulated["pass^3"])
    assert agent["rubrics"]["score"] == approx(simulated["score"])
    cells = {cell["apps"]: cell["perfect"] for cell in agent["rubrics"]["falloff"]}
    assert cells["2-3"] == approx(simulated["success[2-3]"])


def test_lists_and_dicts_of_tables(simulated):
    worse = simulated.fail(simulated.column("trial") == 0)
    expected = approx(simulated["success"] - worse["success"])
    agents = {"new": simulated, "old": worse}
    for data in (
        agents,
        sim.Trajectories.combine(agents),
        [simulated.named("new"), worse.named("old")],
    ):
        assert sim.compare(data, "new", "old")["difference"] == expected
    assert sim.plan(agents, difference=0.1)["notes"] is not None


def test_audit_compares_a_judged_tables_verdicts_with_the_truth(simulated):
    truth = simulated.column("success")
    judged = simulated.judged(success=truth ^ (np.arange(len(truth)) % 10 == 0))
    for data in (judged, judged.to_frame(), sim.read(judged.to_frame())):
        assert sim.audit(data)["agents"][0]["agreement"] == approx(0.9)
    with pytest.raises(InputError, match="no judge column"):
        sim.audit(simulated)


def test_a_judges_and_a_humans_verdict_on_each_rubric_survive_reading():
    frame = RUBRICS.rename(columns={"passed": "human"}).assign(judge=1)
    rows = sim.read(frame)
    assert (rows["success"], rows["true_success"]) == (1, 0.5)
    assert sim.audit(rows)["agents"][0]["agreement"] == approx(4 / 6)


def test_the_suite_worlds_saved_axes_are_kept_or_asked_for(tmp_path):
    for name in "rows.parquet", "rows.csv":
        sim.simulate("suite", 600, seed=1, out=tmp_path / name)
    own = sim.read(sim.world("suite").simulate(600, seed=1))
    assert sim.read(tmp_path / "rows.parquet")["pass^3"] == own["pass^3"]
    assert "--axis start_screen" in " ".join(sim.analyze(tmp_path / "rows.csv")["notes"])


def test_a_frame_declares_its_axes(tmp_path):
    frame = pd.DataFrame({"task": [0, 0, 1, 1], "trial": 0, "theme": list("xyxy"), "score": 1})
    frame.attrs["axis"] = ["theme"]
    frame.to_parquet(path := tmp_path / "rows.parquet")
    for data in (frame, path, sim.read(frame)):
        assert sim.analyze(data)["columns"]["axis"] == ["theme"]


def test_files_with_their_tasks_in_other_orders_keep_each_score_with_its_task(tmp_path):
    (tmp_path / "a.csv").write_text("task,score\nx,1\n\ny,0\né,1\n", encoding="utf-8")
    (tmp_path / "b.csv").write_text("task,score\nz,0\n y ,1\nx,0\n")
    frame = sim.read([tmp_path / "a.csv", tmp_path / "b.csv"]).to_frame()
    assert frame.task.cat.categories.dtype == object
    found = {agent + task: score for agent, task, score in frame[["agent", "task", "score"]].values}
    assert found == {"ax": 1, "ay": 0, "aé": 1, "bz": 0, "by": 1, "bx": 0}


@pytest.mark.parametrize("twins", [("Mail", "mail"), ("Straße", "STRASSE"), ("ﬁle", "file")])
def test_a_note_on_a_table_of_counts_names_the_line_of_the_file(tmp_path, twins):
    path = tmp_path / "counts.csv"
    lines = ["task,successes,trials", f"{twins[0]},1,5", "", "other,2,3", f"{twins[1]},0,2"]
    path.write_text("\n".join(lines), encoding="utf-8")
    (note,) = sim.read(path).notes
    assert f"line 5: the task {twins[1]!r} differs from {twins[0]!r} only in case" in note
