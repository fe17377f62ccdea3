"""Stages on worlds, and the statistics and stages that a plan can name without any Python."""

import math

import numpy as np
import pandas as pd
import pytest
from studykit import trajsim

import sim
from sim.core.rng import derive
from sim.judges import AllScreenshots, Outage, PerRubric


@pytest.mark.parametrize("name", ["benchmark", "rubric", "web", "suite"])
def test_per_rubric_grades_every_world_at_its_closed_form(name):
    rows = (
        sim.world(name).then(PerRubric(false_pass=0.2, false_fail=0.1)).trajectories(20_000, 1, 2)
    )
    truth = sim.world(name).trajectories(20_000, 1, 2)
    lost = np.bitwise_count(truth.column("failed"))
    chance = 0.2**lost * 0.9 ** (truth.column("n_rubrics") - lost)
    assert abs(rows.column("success").mean() - chance.mean()) < 4 * 0.5 / math.sqrt(len(rows))
    assert rows["true_success"] == truth["success"] and rows["true_score"] == truth["score"]
    same = rows.column("success") == truth.column("success")
    assert rows["agreement"] == pytest.approx(same.mean(), abs=0.005 if name == "suite" else 1e-12)


def test_an_attached_judge_gives_the_verdicts_of_grade():
    rubric, web = sim.world("rubric"), sim.world("web")
    attached = rubric.then(Outage()).trajectories(2000, 4).column("failed")
    assert (attached == Outage().grade(rubric.masks(2000, 4), 4)).all()
    attached = web.then(AllScreenshots()).trajectories(2000, 4).column("success")
    assert (attached == AllScreenshots().grade(web.columns(2000, 4), 4)).all()


def test_a_second_stage_of_one_name_has_its_own_path_and_draws():
    world = sim.world("benchmark", set={"ability": 15.0, "stages": "outage+outage"})
    world = world.replace(**{"outage.rate": 0.5, "outage_2.rate": 0.5})
    assert world.ability == 15 and abs(world.trajectories(10**4, 1)["success"] - 0.25) < 4 * 0.005


def stage_doing(function):
    class Own(sim.Stage):
        name = "own"

        def apply(self, rows, draws):
            return function(rows)

    return Own()


def test_outcomes_stay_in_step_whichever_a_stage_changes():
    world = sim.world("benchmark", set={"rubrics": 4, "ability": 2.0})
    truth = world.trajectories(200, 1)

    def after(function):
        return world.then(stage_doing(function)).trajectories(200, 1)

    last_fails = after(lambda rows: rows.fail(np.tile([0, 0, 0, 1], (len(rows), 1))))
    assert (last_fails.column("failed") == truth.column("failed") | 8).all()
    assert last_fails["success"] == 0
    lenient = after(lambda rows: rows.judged(success=rows.column("score") >= 0.75))
    expected = np.where(truth.column("score") >= 0.75, 1, truth.column("score"))
    assert (lenient.column("score") == expected).all() and lenient["true_score"] == truth["score"]
    halved = after(lambda rows: rows.replace(score=rows.column("score") / 2))
    assert (halved["success"], halved["score"]) == (0, truth["score"] / 2)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda rows: rows.to_frame(), "'own' returned a DataFrame"),
        (lambda rows: None, "returned a NoneType"),
        (lambda rows: rows.take(np.arange(3)), "keeps every row"),
        (lambda rows: rows.replace(steps=np.ones(3)), r"'own'.*shape \(3,\).*10 trajectories"),
        (lambda rows: rows.fail(True), r"'own'.*shape \(\)"),
        (lambda rows: rows.replace(score=np.full(10, 2)), "from 0 to 1"),
        (lambda rows: rows.replace(task=np.arange(10)), "can't change it"),
        (lambda rows: rows.column("stpes"), "Did you mean 'steps'"),
    ],
)
def test_a_stages_mistake_is_named(function, words):
    with pytest.raises(sim.InputError, match=words):
        sim.world("rubric").then(stage_doing(function)).trajectories(10, 1)


def test_a_judge_names_the_column_that_a_world_lacks():
    class Partial(sim.World):
        name = "partial"

        def simulate(self, n, seed, *, start=0):
            return pd.DataFrame({"score": sim.uniforms(seed, "score", n, start=start)})

    with pytest.raises(
        sim.InputError, match=r"'suite'.*'all_screenshots' needs the column 'steps'"
    ):
        sim.world("suite").then(AllScreenshots()).trajectories(10, 1)
    with pytest.raises(sim.InputError, match="'per_rubric' needs the column 'failed'"):
        Partial().then(PerRubric()).trajectories(10, 1)
    with pytest.raises(sim.InputError, match="an instance"):
        Partial().then(PerRubric)


PLAN = """
format = 2
title = "Three agents"
seed = 3
replicates = 4
world = "benchmark"
same_tasks = true
paper = [{ measurement = "judged.success", value = 0.3, n = 1000, source = "Invented" }]

[sizes]
tasks = 300
few = 20
trials = 3

[shared]
task_sd = 2.0
groups = "x:1 y:2"
effects.y = 0.5
per_rubric.false_pass = 0.0

[families."gpt-4.1"]
ability = 2.0
effects.x = -1.0

[families.weak]
ability = -1.0

[families.judged]
ability = 1.0
stages = ["per_rubric"]
per_rubric.false_fail = 0.1

[[claims]]
id = "C1"
text = "The best agent leads."
role = "structural"
conditions = [{ measurement = "gpt-4.1.success - weak.success", comparison = ">", threshold = 0.1 }]
show = [
  "gpt-4.1.pass@3[length 0.5-1.5]@few", "judged.rank[y]", "judged.true_success",
  "disagreement", "weak+judged.disagreement@few", "weak.disagreement",
]

[[controls]]
id = "outage"
set = { "gpt-4.1.stages" = "outage", outage.rate = 1.0 }
breaks = ["C1"]
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prereg").mkdir()
    (tmp_path / "prereg/three.toml").write_text(PLAN)
    return tmp_path / "prereg/three.toml"


def test_a_plan_alone_measures_what_python_would(study):
    result, seed = sim.run("three"), derive(3, 1)
    assert result.holds
    assert result.families["gpt-4.1"].effects == {"y": 0.5, "x": -1.0}

    def tables(tasks):
        task_seed = derive(seed, "same", "tasks")
        return {
            name: world.trajectories(tasks, derive(seed, name), 3, task_seed)
            for name, world in result.families.items()
        }

    def disagreement(tables, *names):
        return sim.Trajectories.combine({name: tables[name] for name in names})["disagreement"]

    many, few = tables(300), tables(20)
    expected = {
        "gpt-4.1.success - weak.success": many["gpt-4.1"]["success"] - many["weak"]["success"],
        "gpt-4.1.pass@3[length 0.5-1.5]@few": few["gpt-4.1"]["pass@3"],
        "judged.rank[y]": sim.Trajectories.combine(many)["rank[y]"]["judged"],
        "judged.true_success": many["judged"]["true_success"],
        "judged.success": many["judged"]["success"],
        "disagreement": disagreement(many, *many),
        "weak+judged.disagreement@few": disagreement(few, "weak", "judged"),
        "weak.disagreement": np.mean(
            [disagreement(many, "weak", o) for o in ("judged", "gpt-4.1")]
        ),
    }
    assert result.replicates.loc[1].to_dict() == pytest.approx(expected)


def test_set_tune_and_sweep_reach_a_stages_parameters(study):
    strict = sim.run("three", set={"per_rubric.false_fail": 1.0})
    assert strict["judged.success"].mean == 0
    bare = sim.run("three", set={"stages": "none"})
    assert bare["judged.success"].mean == strict["judged.true_success"].mean

    fit = sim.tune("three", free=["per_rubric.false_fail"], ranges=False)
    true_rate = bare.families["judged"].statistics_of(["success"], 10**5, 1)[0]
    assert fit.values["judged.per_rubric.false_fail"] == pytest.approx(
        1 - 0.3 / true_rate, abs=0.03
    )

    swept = sim.sweep("three", vary={"judged.per_rubric.false_fail": (0, 1, 2)})
    assert len(swept.cells) == 2


@pytest.mark.slow
def test_a_plan_alone_freezes_with_figures_and_pins_its_stages(study):
    for verb in "register", "freeze", "verify":
        assert trajsim(verb, "three").code == 0
    assert list(study.parent.parent.glob("outputs/three/*.png"))
    record = study.with_suffix(".registration.json").read_text()
    assert '"per_rubric": {' in record and '"outage": {' in record


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("trials = 3", "trials = 2", "pass@3 needs 3 trials"),
        ("same_tasks = true", "", "Add same_tasks = true"),
        ("judged.true_success", "judged.sucess", "Did you mean 'judged.success'"),
        ('["per_rubric"]', '["per_rubrik"]', "Did you mean 'per_rubric'"),
        ('["per_rubric"]', '["rubric"]', "is no stage"),
        ("per_rubric.false_fail", "per_rubric.false_fial", "Did you mean 'false_fail'"),
        ("per_rubric.false_pass", "outage.rate", "shared: unknown parameter 'outage.rate'"),
        ("tasks = 300", "many = 300", "needs a number of tasks"),
    ],
)
def test_a_plans_mistake_is_named(study, old, new, words):
    study.write_text(PLAN.replace(old, new))
    with pytest.raises(sim.InputError, match=words):
        sim.run("three")


def test_tuning_asks_the_world_at_a_size_of_any_name(study):
    from sim.studies.setting import Setting
    from sim.studies.study import load
    from sim.tuning.objective import simplest

    study.write_text(PLAN.replace("tasks = 300", "many = 300").replace("same_tasks = true", ""))
    (study.parent.parent / "experiments").mkdir()
    (study.parent.parent / "experiments/three.py").write_text(
        "def measure(run):\n"
        "    rows = run.families['weak'].trajectories(run.sizes['many'], run.seed_for('weak'), 3)\n"
        "    return {'weak.success': rows['success'], 'weak.score': 0.5}\n"
    )
    setting = Setting.of(load("three"))
    assert not simplest(setting, setting, ["weak.success"]).runs_experiment
    assert simplest(setting, setting, ["weak.score"]).runs_experiment


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_simulate_saves_the_rows_of_trajectories(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(type(sim.world("benchmark")), "chunk", 1024)
    values = {"groups": {'a,"b"': 1, "c": 1}, "rubrics": 3, "stages": "per_rubric"}
    path = tmp_path / f"rows.{suffix}"
    summary = sim.simulate("benchmark", 2500, seed=1, set=values, trials=2, task_seed=5, out=path)
    rows = sim.world("benchmark", set=values).trajectories(2500, 1, 2, 5)
    saved = pd.read_csv(path) if suffix == "csv" else pd.read_parquet(path)
    pd.testing.assert_frame_equal(
        saved, rows.to_frame(), check_dtype=False, check_categorical=False
    )
    assert summary["pass^2"] == pytest.approx(rows["pass^2"])


def test_a_claim_can_test_a_what_if(study):
    what_if = '[[controls]]\nid = "twice"\nset = { weak.retry.attempts = 2 }\nbreaks = []\n'
    gain = "weak.success under twice - weak.success"
    study.write_text(PLAN.replace('"disagreement",', f'"{gain}",') + what_if)
    result, twice = sim.run("three"), sim.run("three", set={"weak.retry.attempts": 2})
    success = "gpt-4.1.success - weak.success"
    assert result[gain].mean == pytest.approx(result[success].mean - twice[success].mean, abs=2e-6)
    assert result[gain].mean > 0
    assert result.label(gain) == "weak: success rate under twice minus success rate"
    study.write_text(study.read_text().replace("under twice", "under twise"))
    with pytest.raises(sim.InputError, match="Did you mean 'twice'"):
        sim.run("three")


@pytest.mark.parametrize("name", ["Open - Hands", "sizes", "effects", "per_rubric"])
def test_a_family_may_have_any_name(study, name):
    renamed = PLAN.replace("families.weak", f'families."{name}"').replace("weak", name)
    study.write_text(renamed)
    changes = {f"{name}.ability": -15.0, "effects.y": 0.1, "per_rubric.false_fail": 0.2}
    result = sim.run("three", set=changes)
    assert result.families[name].ability == -15 and result.holds
    assert result.families["judged"].stages[0].false_fail == 0.2
