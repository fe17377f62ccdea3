"""One way to draw: batches, worlds with stages, and the released methods as adapters."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studykit import trajsim

import sim
from sim import judges
from sim.core.rng import derive, derive_each
from sim.judges import PassFail, PerRubric, Retry
from sim.model.batch import Batch
from sim.model.trajectories import Grid
from sim.worlds.benchmark import Benchmark

BUNDLED = ["benchmark", "rubric", "web", "suite"]
STAGES = [getattr(judges, name) for name in judges.__all__ if name not in ("Judge", "WebJudge")]


@pytest.mark.parametrize("name", BUNDLED)
def test_every_world_observes_the_shared_statistics(name):
    rows = sim.world(name).trajectories(100, 1)
    found = sim.world(name).observe(["success", "score"], 100, 1)
    assert found == pytest.approx([rows["success"], rows["score"]])


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("rubric", ["mode[stop]", "zero_score_steps", "side_effect_pass", "knowledge_pass"]),
        ("rubric", ["perfect_within[50]", "perfect_within[60]", "perfect_within[61]"]),
        ("web", ["efficiency[greedy]", "label[hard]", "stuck", "probe", "steps[explorer,failed]"]),
    ],
)
@pytest.mark.parametrize("stages", [(), (PerRubric(false_fail=0.3),)])
def test_a_worlds_own_statistics_are_in_its_trajectories(name, names, stages):
    world = sim.world(name, set={"budget": 60} if name == "rubric" else {}).then(*stages)
    rows, tally = world.trajectories(3000, 1), world.tally(3000, 1)
    for statistic in [*names, "success"]:
        assert rows[statistic] == pytest.approx(tally[statistic], nan_ok=True)


def test_a_suite_keeps_its_runs_and_rates_under_a_stage():
    suite = sim.world("suite", set={"pair": True, "scenarios": 3})
    honest, lenient = (suite.then(PassFail(false_pass=p, false_fail=0.0)) for p in (0.0, 1.0))
    assert (honest.run(1, 2).successes("b") == suite.run(1, 2).successes("b")).all()
    assert lenient.run(1).episodes().score.all()
    alone = honest.with_values({"pair": False, "replay": False}).run(1, 2)
    for agent in "b", "replay":
        assert (alone.successes(agent) == suite.run(1, 2).successes(agent)).all()
    names, n = ["rate[a]", "true_rate[a]", "broken"], suite.run_size()
    plain = suite.observe(names, n, 1)
    assert honest.observe(names, n, 1) == pytest.approx(plain)
    assert lenient.observe(names, n, 1) == [1, *plain[1:]]


def test_a_tally_counts_the_steps_of_all_attempts():
    world = sim.world("rubric").then(Retry(attempts=3))
    assert world.tally(500, 1)["steps"] == pytest.approx(world.trajectories(500, 1)["steps"])
    assert np.isnan(world.tally(500, 1)["perfect_within[50]"])


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("name", ["benchmark", "rubric", "web"])
def test_a_batch_with_a_stage_is_drawn_at_once_and_equals_its_tables(name, stage):
    world, count = sim.world(name).then(stage()), 33
    paths = [path for path, own in world.parameter_table().items() if own.kind is float]
    values = {path: np.linspace(0, 1, count) for path in paths if "." in path or path == "task_sd"}
    seeds, names = np.arange(count) * 10**17, ["score", "pass^2", "steps", "true_success"]
    assert world.draw_batch(Batch.checked(world, values, 20, seeds, 2, seeds + 1)) is not None
    found = world.statistics_of_many(names, values, 20, seeds, 2, seeds + 1)
    for table in 0, 11, 32:
        own = world.with_values({path: column[table] for path, column in values.items()})
        seed = int(seeds[table])
        assert found[table].tolist() == own.statistics_of(names, 20, seed, 2, seed + 1)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2**64 - 1), st.text(st.characters(codec="utf-8"), max_size=120))
def test_many_seeds_are_derived_as_one_is(seed, label):
    seeds = [0, 2**64 - 1, *(10**n - k for n in range(20) for k in (0, 1))]
    seeds += [seed >> shift for shift in range(40)]
    found = derive_each(np.array(seeds, np.uint64), label, 7)
    assert found.tolist() == [derive(seed, label, 7) for seed in seeds]


class Pieces(sim.World):
    name = "pieces"

    def draw_piece(self, piece):
        draws = sim.uniforms(piece.task_seed, "task", piece.tasks, start=piece.first)
        columns = {"success": (draws < 0.3).repeat(piece.trials)}
        return sim.Trajectories(columns, grid=Grid(piece.first, piece.trials))


class Doomed(Benchmark):
    def draw_piece(self, piece):
        rows = super().draw_piece(piece)
        return rows.fail(rows.column("task") % 2 == 0)


@pytest.mark.parametrize(("world", "rate"), [(Pieces(), 0.3), (Doomed(ability=15.0), 0.5)])
def test_a_world_that_defines_draw_piece_is_drawn_through_it(world, rate):
    for own in world, world.then(Retry()):
        found = own.statistics_of_many(["pass^2"], {}, 2000, [1, 2], 2)
        assert found.ravel() == pytest.approx([rate, rate], abs=4 * 0.5 / 2000**0.5)


def test_a_users_own_statistic_sees_a_stage():
    class Counting(sim.World):
        name = "counting"
        statistics = {"wins": "Successes"}  # noqa: RUF012

        def simulate(self, n, seed, *, start=0):
            return pd.DataFrame({"success": np.ones(n)})

        def observe(self, statistics, n, seed):
            return [self.wins(n, seed)]

        def wins(self, n, seed):
            return self.simulate(n, seed)["success"].sum()

    assert Counting().then(PassFail(false_fail=1.0)).observe(["wins"], 9, 1) == [0]


EXPERIMENT = """
import pandas as pd
import sim

class Odd(sim.World):
    name = "odd"
{fields}

    def simulate(self, n, seed, *, start=0):
        chance = sum(getattr(self, key) for key in {names}) / {count}
        return pd.DataFrame({{"success": sim.uniforms(seed, "s", n, start=start) < chance}})

class Child(Odd):
    name = "child"

def measure(run):
    return {{"then": run.families["a"].then}}
"""
PLAN = """
format = 2
title = "Odd names"
seed = 1
replicates = 9
world = "child"
paper = [{ measurement = "a.success", value = 0.99, n = 50, source = "Invented" }]
sizes = { tasks = 50 }
families = { a = {}, b = { stages = ["retry"] } }

[[claims]]
id = "C"
text = "All pass."
role = "structural"
conditions = [{ measurement = "b.success", comparison = ">", threshold = 0.5 }]
"""


@pytest.mark.filterwarnings("error")
def test_a_parameter_may_have_the_name_of_any_method(tmp_path, monkeypatch):
    of_pydantic = set(dir(sim.Params.__mro__[1]))
    names = [key for key in dir(sim.World) if key[0] != "_" and key not in of_pydantic]
    names.remove("simulate")
    assert {"then", "trajectories", "draw_tables", "with_values", "build"} <= set(names)
    fields = "\n".join(f'    {key}: float = sim.probability(1.0, "")' for key in names)
    source = EXPERIMENT.format(fields=fields, names=names, count=len(names))
    for folder, file, text in ("experiments", "odd.py", source), ("prereg", "odd.toml", PLAN):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / file).write_text(text)
    monkeypatch.chdir(tmp_path)
    result = sim.run("odd", set={"then": 0.5})
    assert result.holds and result["then"].mean == 0.5
    for command in "params odd", "simulate odd -n 9", "sweep odd --vary then=0:1:2", "register odd":
        done = trajsim(*command.split())
        assert done.code == 0, done.err
    assert sim.tune("odd", free=["then"], ranges=False).values.keys() == {"a.then"}


STUDY = """
format = 3
title = "A stage"
seed = 1
replicates = 8
world = "{world}"
stages = ["pass_fail"]
paper = [{{ measurement = "a.false_pass", value = 0.3, n = 100, source = "Invented" }}]
sizes = {{ tasks = 100 }}
families.a = {{}}

[[claims]]
id = "C"
text = "It takes over one attempt."
role = "structural"
conditions = [{{ measurement = "a.attempts", comparison = ">", threshold = 1.1 }}]
"""


@pytest.mark.parametrize("name", BUNDLED)
def test_every_world_can_be_swept_and_tuned_with_a_stage(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prereg").mkdir()
    (tmp_path / "prereg/staged.toml").write_text(STUDY.format(world=name))
    swept = sim.sweep("staged", vary={"retry.attempts": {"values": [1, 4]}}, threads=1)
    assert swept.table["verdict"].tolist() == ["fail", "pass"]
    fit = sim.tune("staged", free=["pass_fail.false_pass"], ranges=False, threads=1)
    error = (0.3 * 0.7 / 700) ** 0.5  # the fit has 2,000 tasks, and over a third of them fail
    assert fit.values["a.pass_fail.false_pass"] == pytest.approx(0.3, abs=4 * error)


def test_the_flagship_study_takes_a_judge():
    small = {"replicates": 2, "tasks": 2000}
    plain = sim.run("mypcbench", set=small)["claude.score"].mean
    errors = {"per_rubric.false_fail": 0.5, "per_rubric.false_pass": 0.0}
    judged = sim.run("mypcbench", set=small | {"stages": "per_rubric"} | errors)
    assert judged["claude.score"].mean == pytest.approx(plain / 2, abs=4 * 0.25 / 4000**0.5)
