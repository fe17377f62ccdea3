"""Users' own worlds and stages, written in odd but natural ways."""

import numba
import numpy as np
import pandas as pd
import pytest
from studykit import PLAN, edit, make_study, trajsim

import sim
from sim.model.world import Piece, table_summary


def stage_doing(function):
    class Own(sim.Stage):
        name = "own"

        def apply(self, rows, draws):
            return function(rows, draws)

    return Own()


def world_of(columns):
    """A world whose rows are `columns(numbers, draws)`."""

    class Own(sim.World):
        name = "own"

        def simulate(self, n, seed, *, start=0):
            draws = sim.uniforms(seed, "draw", n, start=start)
            return pd.DataFrame(columns(np.arange(start, start + n), draws))

    return Own()


def test_a_stage_cannot_write_into_a_column():
    def zero_the_score(rows, draws):
        rows.column("score")[:] = 0
        return rows

    def spoil_the_truth(rows, draws):
        failed = rows.column("failed")
        failed |= 1
        return rows.judged(failed=failed)

    for function in zero_the_score, spoil_the_truth:
        with pytest.raises(sim.InputError, match="'own': it writes into a column"):
            sim.world("benchmark").then(stage_doing(function)).trajectories(10, 1)


def test_a_stage_can_subtract_from_a_count_in_numpy_or_numba():
    def overrun(steps):
        return np.maximum(steps - 10, 0)

    for function in overrun, numba.njit(overrun):
        stage = stage_doing(lambda rows, _, f=function: rows.replace(over=f(rows.column("steps"))))
        frame = sim.world("benchmark").then(stage).trajectories(50, 1).to_frame()
        assert (frame["steps"] < 10).any()
        assert (frame["over"] == (frame["steps"] - 10).clip(lower=0)).all()


def test_a_stage_without_a_name_or_a_comma_is_told_so():
    class Nameless(sim.Stage):
        pass

    class Needy(sim.Stage):
        name, needs = "needy", "steps"

    for stage, words in (Nameless(), "Nameless has no name"), (Needy(), r'needs = \("steps",\)'):
        with pytest.raises(sim.InputError, match=words):
            sim.world("benchmark").then(stage)


def test_failing_some_trajectories_keeps_the_others_own_success():
    world = world_of(lambda _, u: {"score": u, "success": u > 0.5})
    stage = stage_doing(lambda rows, _: rows.fail(rows.column("task") % 2 == 0))
    before, after = (w.trajectories(100, 1).column("success") for w in (world, world.then(stage)))
    assert before[1::2].any() and (after[1::2] == before[1::2]).all() and not after[::2].any()


def test_a_bin_holds_only_the_trials_that_fit_it():
    world = world_of(lambda _, u: {"length": np.where(u < 0.5, 1, 9), "success": u < 0.5})
    rows = world.trajectories(200, 1, trials=4)
    for table in rows, rows.take(np.arange(len(rows))):
        assert (table["success[length 1]"], table["success[length 9]"]) == (1, 0)
        assert (table["pass^2[length 1]"], table["pass@2[length 9]"]) == (1, 0)


def test_a_draw_per_task_lasts_over_a_worlds_repeated_tasks():
    stage = stage_doing(
        lambda rows, draws: rows.replace(
            lasting=draws.uniform("a", per="task"), fresh=draws.uniform("b")
        )
    )
    world = world_of(lambda i, u: {"task": i % 7, "success": u < 0.5}).then(stage)
    frame = world.trajectories(30, 1, trials=2).to_frame()
    assert frame["lasting"].nunique() == len(frame.drop_duplicates(["task", "lasting"])) == 7
    one, two = (world.trajectories(30, 1, trials).column("fresh") for trials in (1, 2))
    assert (one == two[::2]).all()
    named = world_of(lambda i, u: {"task": [f"t{k % 7}" for k in i], "success": u < 0.5})
    with pytest.raises(sim.InputError, match="numbered"):
        named.then(stage).trajectories(30, 1)


def test_every_group_is_summarised_though_a_piece_lacks_one():
    world = world_of(lambda i, _: {"group": np.where(i % 2, "odd", "even"), "success": i % 2})
    whole = Piece.checked(world.tasks_at_a_time(1) + 1, 0, 1, None)
    summary = table_summary(world, whole, 1, lambda done, total: None)
    assert (summary["success[group odd]"], summary["success[group even]"]) == (1, 0)
    with pytest.raises(sim.InputError, match="odd"):
        world.statistics_of(["success[od]"], whole.tasks, 0)


def test_a_missing_label_stays_missing_among_agents():
    rows = world_of(lambda _, u: {"cause": ["x", None], "success": u < 2}).trajectories(2, 1)
    frame = sim.Trajectories.combine({"a": rows, "b": rows}).to_frame()
    assert frame["cause"].isna().sum() == 2


EXPERIMENT = """
import pandas as pd
import sim


class Coins(sim.World):
    name = "coins"
    statistics = {"success": "Heads"}
    heads: float = sim.probability(0.5, "A coin lands heads")
    weights: list[float] = [1.0, 2.0]
    sides: tuple[int, ...] = (1, 2)
    names: dict[int, str] = {1: "heads"}

    def simulate(self, n, seed, *, start=0):
        return pd.DataFrame({"success": sim.uniforms(seed, "toss", n, start=start) < self.heads})

    def observe(self, statistics, n, seed):
        return [self.simulate(n, seed)["success"].mean() for _ in statistics]
"""


def study_with(root, plan_format, trials):
    plan = PLAN.replace('"heads"', '"fair.success"').replace("replicates = 30", "replicates = 3")
    plan = plan.replace("format = 1", f"format = {plan_format}")
    return make_study(
        root, plan.replace("tasks = 400", f"tasks = 400\ntrials = {trials}"), EXPERIMENT
    )


def test_a_released_plans_size_called_trials_may_be_large(tmp_path):
    assert sim.run("coins", root=study_with(tmp_path, 1, 20_000)).to_dict()["claims"]


def test_a_world_with_list_tuple_and_table_parameters_runs_once_registered(tmp_path):
    root = study_with(tmp_path, 2, 2)
    before = sim.run("coins", root=root).to_dict()["claims"]
    sim.register("coins", root=root)
    assert sim.run("coins", root=root).to_dict()["claims"] == before


def test_a_world_that_ignores_start_is_caught_with_trials_too(tmp_path):
    edit(study_with(tmp_path, 2, 2) / "experiments/coins.py", ", start=start", "")
    done = trajsim("simulate", "coins", "-n", 5000, "--trials", 100, "--root", tmp_path)
    assert done.code == 2 and "ignores `start`" in done.err
