from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from studykit import EXPERIMENT, PLAN, edit, make_study, trajsim

import sim
from sim.papers.table import read_paper
from sim.worlds.rubric import Rubric

CLEAN = """model,apps,n,perfect,score
GPT-5.5,all,184,29.3%,54.1%
GPT-5.5,2-3,72,,60%
GPT-5.5,7+,22,4.5%,19.5%
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sim.new("mine")
    edit(Path("prereg/mine.toml"), "[tune.free]", "[tune]\nreplicates = 10\n[tune.free]")


def table(text):
    Path("table.csv").write_text(text, encoding="utf-8")
    return Path("table.csv")


def simulated_table(worlds, n=3000):
    """What a paper with n tasks a row would print, sampling error and all."""
    lines = ["model,apps,n,perfect,score"]
    for name, world in worlds.items():
        rows = world.simulate(20 * n, 99)
        for label, low, high in ("1", 1, 1), ("2-3", 2, 3), ("4-6", 4, 6), ("7+", 7, 99):
            part = rows[rows.n_apps.between(low, high)].head(n)
            lines.append(f"{name},{label},{n},{part.perfect.mean():.2%},{part.score.mean():.2%}")
    return table("\n".join(lines))


def test_known_parameters_come_back_inside_narrow_ranges(study):
    truth = {"correlation": 0.4, "slip": 0.08, "stress": 0.015}
    path = simulated_table({"known": Rubric(**truth)})
    fit = sim.tune("mine", targets=path, free=list(truth))
    for row, value in zip(fit.parameters.itertuples(), truth.values(), strict=True):
        assert row.low < value < row.high < row.low + 0.6 * value
        assert row.status == "pinned"
    assert not fit.look_alikes


def test_a_pair_that_cannot_be_told_apart_is_flagged(study):
    # With no shortcut, the two kinds of rubric are alike: only the sum of these matters.
    edit(Path("prereg/mine.toml"), "[sizes]", "[shared]\nshortcut = 0\n[sizes]")
    path = simulated_table({"known": Rubric(shortcut=0.0, partial=0.1, hallucinate=0.1)})
    free = {"partial": (0, 0.2), "hallucinate": (0, 0.2), "grind": (0, 50), "stress": None}
    fit = sim.tune("mine", targets=path, free=free)
    assert fit.look_alikes == [("known.partial", "known.hallucinate")]
    assert fit.parameters.status.tolist() == ["free", "free", "free", "pinned"]
    assert "can't be told apart" in fit.findings()[-1]


@pytest.mark.slow
def test_a_shared_parameter_has_one_value_and_threads_change_nothing(study):
    path = simulated_table({"a": Rubric(slip=0.02, skip=0.1), "b": Rubric(slip=0.2, skip=0.1)})
    flags = ("tune", "mine", "--targets", path, "--free", "slip", "--free", "shared.skip", "--json")
    one, two = (trajsim(*flags, "--threads", threads) for threads in (1, 2))
    assert one.out == two.out
    rows = {row["name"]: row for row in one.json["parameters"]}
    assert set(rows) == {"a.slip", "b.slip", "shared.skip"}
    assert rows["shared.skip"]["low"] < 0.1 < rows["shared.skip"]["high"]


def test_a_users_own_world_gets_the_closed_form_range(tmp_path):
    make_study(tmp_path)
    fit = sim.tune("coins", free=["heads"], root=tmp_path)
    (row,), se = fit.parameters.itertuples(), fit.targets.se[0]
    own_error = 4 * se / np.sqrt(20)
    assert row.fitted == pytest.approx(0.7, abs=own_error)
    assert (row.high - row.low) / se == pytest.approx(4, rel=0.15)


def test_it_says_when_nothing_fits_and_a_bound_is_hit(study):
    done = trajsim("tune", "mine", "--targets", table(CLEAN), "--free", "slip=0:0.01", "--json")
    assert not done.json["fits"] and done.json["parameters"][0]["on_bound"]
    assert "No parameters" in done.json["findings"][0]


def test_a_held_out_target_is_predicted_and_moves_nothing(study):
    def fit(held):
        text = f"model,apps,n,perfect,held_out\na,1,59,50%,\na,7+,22,{held},yes\n"
        return sim.tune("mine", targets=table(text), free=["slip"], ranges=False)

    low, high = fit("1%"), fit("99%")
    assert low.values == high.values
    assert high.targets.held_out.tolist() == [False, True] and high.fits


def test_a_leave_out_refit_never_sees_its_figure(study):
    plan = Path("prereg/mine.toml")
    scheme = '[[tune.leave_out]]\nsuffix = "_blind"\nstatistics = ["perfect"]\nfree.slip = [0, 1]\n'
    plan.write_text(f"{plan.read_text()}\n{scheme}\n[families.agent_blind]\n")
    before = sim.tune("mine", ranges=False).values
    edit(plan, "value = 0.554", "value = 0.3")
    after = sim.tune("mine", ranges=False).values
    assert before["agent_blind.slip"] == after["agent_blind.slip"]
    assert before["agent.slip"] != after["agent.slip"]


def test_the_proposal_keeps_comments_runs_and_leaves_the_plan_alone(study):
    original = Path("prereg/mine.toml").read_text()
    names = CLEAN.replace("GPT-5.5", "=1+1 [red]模型 $a$")
    text = "model,apps,n,perfect,score,shape\n" + "".join(
        f"{line},1x4 2x5 9x9\n" for line in names.splitlines()[1:]
    )
    done = trajsim("tune", "mine", "--targets", table(text), "--no-ranges", "--out", "fit")
    assert "=1+1 [red]模型 $a$.perfect" in done.out
    assert "$a$" in Path("fit/falloff.svg").read_text()
    assert "\n'=1+1" in Path("fit/targets.csv").read_text()
    proposed = Path("fit/prereg/mine.toml").read_text()
    assert "# fixed before you look" in proposed and "1x4 2x5 9x9" in proposed
    assert sim.run("mine", root="fit").paper.z.abs().max() < 2
    assert "Choose a new folder" in trajsim("tune", "mine", "--out", ".").err
    assert Path("prereg/mine.toml").read_text() == original


def test_the_proposal_replaces_figures_written_as_tables(tmp_path):
    make_study(tmp_path, PLAN)
    path = tmp_path / "t.csv"
    path.write_text("measurement,value,n\nheads,30%,400\n")
    sim.tune("coins", targets=path, free=["heads"], root=tmp_path).write(tmp_path / "fit")
    (row,) = sim.run("coins", root=tmp_path / "fit").paper.itertuples()
    assert row.paper == 0.3 and abs(row.z) < 1


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("%", ""),
        CLEAN.replace("\n", "\n---,---,--:,---,---\n", 1).replace(",", " | "),
        CLEAN.replace("\n", "\n:-:,-,-,-,-\n", 1).replace(",,", ",--,").replace(",", "|"),
        CLEAN.replace("GPT-5.5,7", "gpt-5.5 ,7"),
        CLEAN.replace("%", "").replace("perfect,score", "Perfect (%), Score %"),
        "model,apps,n,perfect,score\nGPT-5.5,all,184,.293,.541\n,2–3,72,–,.6\n,≥7,22,.045,.195\n",
        "Table 7\n\n" + CLEAN.replace(",", ";").replace(".3%", ",3 %").replace("all", "All"),
    ],
)
def test_a_table_as_people_type_it_reads_as_the_clean_one(study, text):
    clean = read_paper(table(CLEAN), as_released=True)
    assert [figure.value for figure in clean.figures] == [0.293, 0.541, 0.6, 0.045, 0.195]
    assert read_paper(table(text), as_released=True).figures == clean.figures


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("a,all,184,0.554,0.818", "leaves it open"),
        ("a,all,184,55.4,81.8\na,1,59,0.66,0.874", "line 3"),
        ("a,all,184,0.4,45.2", "leaves it open"),
        ("a,all,184,55.4%,81.8%\nb,all,60,0.5,60", "leaves it open"),
        ("a,all,59,1,", "leaves it open"),
        ("a,all,184,81.8%,55.4%", "swapped"),
        ("a,all,184,55%,\na,1,--,66%,", "--n 1=N"),
        ("a,all,184,155%,", "0% to 100%"),
        ("a,all,,55%,", "--n N"),
        ("a,02-Mar,9,55%,", "to a date"),
        ("a,1,9,55%,\na,1,9,56%,", "Keep one"),
        ("a,1,9,,", "no perfect or score cell"),
        ("a,1,9,high,", "perfect is 'high'"),
        ("a,40+,9,55%,", "undefined in this world"),
    ],
)
def test_a_bad_table_is_refused(study, rows, words):
    done = trajsim("tune", "mine", "--targets", table(f"model,apps,n,perfect,score\n{rows}\n"))
    assert done.code == 2 and words in done.err, done.err


@pytest.mark.parametrize(
    ("column", "cell", "words"),
    [("holdout", "yes", "nearly 'held_out'"), ("score_se", "0.021", "with a % sign")],
)
def test_a_doubtful_column_is_refused(study, column, cell, words):
    with pytest.raises(sim.InputError, match=words):
        read_paper(table(f"model,apps,n,score,{column}\na,all,9,80%,{cell}\n"))


def test_unused_columns_and_another_mix_of_tasks_are_pointed_out(study):
    frame = pd.DataFrame({"model": "a", "apps": ["all", "1"], "n": [500, 480], "perfect": [55, 56]})
    fit = sim.tune("mine", targets=frame.assign(avg=80), free="slip", ranges=False)
    said = " ".join(fit.findings())
    assert "not used: 'avg'" in fit.account.sentence()
    assert "96% of a's tasks are in bin 1, but 32%" in said


def test_a_held_out_model_gets_the_shared_parameters(study):
    path = table("model,apps,n,perfect,held_out\nA,all,184,28%,no\nB,all,184,28%,yes\n")
    fit = sim.tune("mine", targets=path, free=["shared.slip", "stress"], ranges=False)
    assert set(fit.values) == {"A.slip", "B.slip", "A.stress"}
    fit = sim.tune("mine", targets=path, free=["shared.slip"], ranges=False)
    assert fit.targets.z.abs().max() < 0.5
    fit.write("fit")
    assert {"agent.perfect", "B.perfect"} < set(sim.run("mine", root="fit").paper.measurement)


def test_it_says_when_its_own_noise_matters_and_when_the_proposal_cannot_run(tmp_path):
    reads = "    assert run.paper[0].value == 0.7\n    draws ="
    make_study(tmp_path, experiment=EXPERIMENT.replace("    draws =", reads))
    (path := tmp_path / "t.csv").write_text("measurement,value,n\nheads,30%,1000000\n")
    flags = "--targets", path, "--free", "heads", "--root", tmp_path, "--out", tmp_path / "fit"
    done = trajsim("tune", "coins", *flags, "--json")
    assert "own error is not small" in " ".join(done.json["findings"])
    assert "needs a change" in done.err


def test_units_settle_an_open_table(study):
    path = table("model,apps,n,perfect\na,all,184,0.554\n")
    assert read_paper(path, "fraction").figures[0].value == 0.554
    assert read_paper(path, "percent").figures[0].value == 0.00554


@pytest.mark.parametrize(
    ("free", "words"),
    [("slp", "mean 'slip'"), ("slip=0:7", "slip = 7"), ("slip=1", "LOW:HIGH"), ("budget", "Sweep")],
)
def test_a_bad_free_parameter_is_refused(study, free, words):
    done = trajsim("tune", "mine", "--free", free)
    assert done.code == 2 and words in done.err, done.err


def test_an_experiment_may_skip_what_no_target_needs(tmp_path):
    skipping = """    extra = {"costly": 1.0} if run.wants("costly") and not run.claims_only else {}
    assert run.wants("head") and (not extra or coin.heads == 0.5), "costly work during the fit"
    return extra | {"""
    make_study(tmp_path, experiment=EXPERIMENT.replace("    return {", skipping))
    assert sim.tune("coins", free=["heads"], root=tmp_path).to_dict()["targets"][0]["fitted"] > 0.65
    assert "costly" in sim.run("coins", root=tmp_path, set={"kept": 0.9}).measurements.values
