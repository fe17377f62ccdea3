"""The shared table: what lasts, what never moves, and one answer for each statistic."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
import rubric_twin
import web_twin
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats as scipy_stats

import sim
from sim.judges import PerRubric
from sim.worlds.rubric import Rubric
from sim.worlds.rubric.shapes import cells
from sim.worlds.web import Web

WORLDS = {
    "benchmark": sim.world(
        "benchmark",
        set={"ability": 2.0, "task_sd": 1.0, "affinity_sd": 0.5, "luck_sd": 0.5, "fatal": 0.2}
        | {"rubrics": "2 3", "weights": "1/3 2/1 1/1/4", "groups": "x:1 y:2", "length": "2 5.5"},
    ),
    "rubric": sim.world("rubric", set={"task_sd": 1.0}),
    "web": sim.world("web", set={"task_sd": 1.0}),
    "suite": sim.world("suite", set={"apps": 3, "scenarios": 5, "configurations": 2.5}),
}
quick = settings(max_examples=6, deadline=None, derandomize=True)
seeds = st.integers(0, 2**64 - 1)


class Flaky(sim.Stage):
    name = "flaky"

    def apply(self, rows, draws):
        levels = {per: draws.uniform("flaky", per=per) for per in ("trajectory", "agent", "task")}
        return rows.fail(levels["trajectory"] < 0.2).replace(
            **{f"u_{k}": v for k, v in levels.items()}
        )


class Coin(sim.World):
    name = "coin"

    def simulate(self, n, seed, *, start=0):
        heads = sim.uniforms(seed, "heads", n, start=start) < 0.6
        return pd.DataFrame({"task": np.arange(start, start + n), "success": heads})


@pytest.mark.parametrize("world", [*WORLDS.values(), Coin()], ids=[*WORLDS, "own"])
@quick
@given(st.integers(1, 1500), st.integers(1, 3), seeds, seeds)
def test_more_tasks_and_trials_move_no_earlier_draw(world, tasks, trials, seed, task_seed):
    staged = world.then(Flaky(), PerRubric())
    small = staged.trajectories(tasks, seed, trials, task_seed).to_frame()
    large = staged.trajectories(tasks + 40, seed, trials + 2, task_seed).to_frame()
    kept = large[(large["task"] < tasks) & (large["trial"] < trials)]
    pd.testing.assert_frame_equal(small, kept.reset_index(drop=True))


@pytest.mark.parametrize("name", WORLDS)
@quick
@given(seeds)
def test_more_stages_move_no_earlier_draw(name, seed):
    world = WORLDS[name]
    plain, flaky, judged = (
        each.trajectories(60, seed, 2)
        for each in (world, world.then(Flaky()), world.then(Flaky(), PerRubric(), PerRubric()))
    )
    struck = flaky.column("u_trajectory") < 0.2
    assert (flaky.column("score") == np.where(struck, 0, plain.column("score"))).all()
    assert (judged.column("true_score") == flaky.column("score")).all()


def test_more_agents_move_no_earlier_draw():
    alone = WORLDS["suite"].then(Flaky(), PerRubric())
    pair = dict(alone.replace(pair=True).trajectories(40, 3, 2).by_agent())
    for column in "success", "u_trajectory":
        assert (pair["a"].column(column) == alone.trajectories(40, 3, 2).column(column)).all()
    assert (pair["a"].column("u_task") == pair["b"].column("u_task")).all()
    assert (pair["a"].column("u_agent") != pair["b"].column("u_agent")).all()


@pytest.mark.parametrize("name", WORLDS)
def test_a_task_lasts_across_trials_and_agents(name):
    world = WORLDS[name].then(Flaky())
    one, other = (world.trajectories(3000, seed, 3, task_seed=7).to_frame() for seed in (1, 2))
    of_the_task = one.columns.intersection(
        ["n_rubrics", "n_apps", "length", "group", "app", "u_task"]
    )
    pd.testing.assert_frame_equal(one[of_the_task], other[of_the_task])
    assert (one.groupby("task")[[*of_the_task, "u_agent"]].nunique() == 1).all(axis=None)
    rates = [frame.groupby("task")["success"].mean() for frame in (one, other)]
    assert np.corrcoef(*rates)[0, 1] > 5 / math.sqrt(3000)


@pytest.mark.parametrize("world", [Rubric(shape="1x6"), Web(explorers=0.0)], ids=["rubric", "web"])
def test_lasting_difficulty_is_off_by_default_and_ties_trials_together(world):
    n = 50_000

    def covariance(world):
        frame = world.trajectories(n, 1, trials=2).to_frame()
        kind = frame["length"] if "length" in frame else frame["n_rubrics"]
        rest = frame["success"] - frame.groupby(kind)["success"].transform("mean")
        return (rest[::2].to_numpy() * rest[1::2].to_numpy()).mean()

    error = 0.25 / math.sqrt(n)
    assert abs(covariance(world)) < 4 * error < covariance(world.replace(task_sd=1.0)) / 4


@pytest.mark.parametrize("name", ["rubric", "web"])
def test_the_first_trial_is_the_released_simulation(name):
    world = sim.world(name)
    frame = world.simulate(2000, 5).rename(columns={"perfect": "success"})
    first = world.trajectories(2000, 5, trials=3).to_frame().query("trial == 0")
    assert (
        first[["success", "steps"]].values.tolist() == frame[["success", "steps"]].values.tolist()
    )


def test_later_trials_of_difficult_tasks_equal_the_twins():
    rubric, web = (WORLDS[name].trajectories(80, 1, 3, task_seed=2) for name in ("rubric", "web"))
    for row in range(80 * 3):
        twin = rubric_twin.trajectory(WORLDS["rubric"], 1, *divmod(row, 3), 2)
        failed = sum(2**k for k, outcome in enumerate(twin["outcomes"]) if outcome == "F")
        assert (rubric.column("failed")[row], rubric.column("steps")[row]) == (
            failed,
            twin["steps"],
        )
        twin = web_twin.trajectory(WORLDS["web"], 1, *divmod(row, 3), 2)
        twin["failed"] = twin["violated"]
        for column in "failed", "steps", "label", "probe":
            assert web.column(column)[row] == twin[column]


NAMES = {
    "benchmark": ["score", "success[y]", "pass^2[length 3+]", "pass@3[x,rubrics 3]", "steps"],
    "rubric": ["perfect[2-3]", "score[rubrics 3-5]", "k_eff", "steps", "pass^3", "zero_score"],
    "web": ["success[hard]", "steps", "pass@2[length <6]", "success[budget 12]"],
    "suite": ["success", "pass^3", "pass@2[app 1]"],
}


@pytest.mark.parametrize("name", WORLDS)
def test_a_statistic_is_the_same_streamed_from_the_table_and_shuffled(name, monkeypatch):
    world, names = WORLDS[name], NAMES[name]
    monkeypatch.setattr(sim.World if name == "suite" else type(world), "chunk", 64)
    rows = world.trajectories(2500, 1, 3, 2)
    shuffled = rows.take(np.random.default_rng(0).permutation(len(rows)))
    streamed = world.statistics_of(names, 2500, 1, 3, 2, threads=2)
    assert streamed == world.statistics_of(names, 2500, 1, 3, 2, threads=1)
    assert streamed == pytest.approx([rows[statistic] for statistic in names], rel=1e-12)
    assert streamed == pytest.approx([shuffled[statistic] for statistic in names], rel=1e-12)


@quick
@given(seeds, st.sampled_from(["equal", "1/2/3 5/1/1/1"]))
def test_a_statistic_is_the_same_from_the_kernels_tally_and_from_the_table(seed, weights):
    for world, names in (
        (
            Rubric(task_sd=0.5, shape="1x3:2 7x4", weights=weights),
            ["perfect[7+]", "score", "k_eff[1]", "score_drop[1,7+]", "steps", "zero_score"],
        ),
        (Web(task_sd=0.5), ["success", "success[greedy,hard]", "steps[easy]"]),
    ):
        rows = world.trajectories(3000, seed)
        assert world.observe(names, 3000, seed) == pytest.approx([rows[name] for name in names])


def test_pass_rates_equal_an_enumeration_of_ragged_trials():
    outcomes = {0: [1, 0, 1, 1], 1: [0, 0], 2: [1, 1, 0], 3: [1], 4: [1, np.nan, 0, 1]}
    task = np.array([task for task, trials in outcomes.items() for _ in trials])
    rows = sim.Trajectories({"task": task, "score": np.concatenate(list(outcomes.values()))})
    scored = [[x for x in trials if not math.isnan(x)] for trials in outcomes.values()]
    assert rows["success"] == pytest.approx(np.mean([np.mean(trials) for trials in scored]))
    for k, (name, combine) in itertools.product((1, 2, 3), {"pass^": all, "pass@": any}.items()):
        chances = [
            np.mean([combine(chosen) for chosen in itertools.combinations(trials, k)])
            for trials in scored
            if len(trials) >= k
        ]
        assert rows[f"{name}{k}"] == pytest.approx(np.mean(chances))


def test_rank_and_disagreement_equal_a_plain_count():
    tables = {
        f"agent {seed}": WORLDS["benchmark"].trajectories(12, seed, 2, task_seed=0)
        for seed in range(8)
    }
    rows = sim.Trajectories.combine(tables)
    wins = [table.column("success").reshape(-1, 2) for table in tables.values()]
    places = scipy_stats.rankdata([-table.sum() for table in wins])
    assert rows["rank"].tolist() == places.tolist() and len(set(places)) < len(places)
    differ = [(a[:, :, None] != b[:, None]).mean() for a, b in itertools.combinations(wins, 2)]
    assert rows["disagreement"] == pytest.approx(np.mean(differ))
    assert rows["score"]["agent 3"] == pytest.approx(tables["agent 3"]["score"])


def test_the_suites_trials_repeat_a_configuration():
    suite = sim.world("suite")
    rows = suite.trajectories(20 * 387, 1, trials=3)
    rates = suite.run(1, 0).episodes()
    by_task = rows.to_frame().query("task < 387").groupby("task")["success"].mean()
    assert sorted(by_task) == pytest.approx(sorted(rates.scenario_means))
    # A configuration's logit is its app's, plus a normal draw with all the other variances.
    sd = math.sqrt(suite.scenario_sd**2 + sum(suite.axis_sds() ** 2))
    z = scipy_stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    by_app = ((1 + np.exp(-suite.app_logits()[:, None] - sd * z)) ** -3).mean(axis=1)
    exact = np.average(by_app, weights=suite.scenario_counts())
    assert abs(rows["pass^3"] - exact) < 4 * 0.3 / math.sqrt(20 * 387)


@pytest.mark.parametrize(
    ("world", "values"),
    [
        (
            sim.world("benchmark", set={"groups": "x y"}),
            {"task_sd": [0, 1, 2], "effects.y": [1, 0, -1]},
        ),
        (WORLDS["benchmark"], {"ability": [0.0, 1.0, 2.0], "split": [1, 2, 3]}),
        (WORLDS["rubric"], {"slip": [0.0, 0.1, 0.2], "budget": [30, 50, 100]}),
        (WORLDS["web"].then(PerRubric()), {"per_rubric.false_fail": [0.0, 0.1, 0.2]}),
    ],
)
def test_a_batch_equals_its_tables_one_by_one(world, values):
    names = ["score", "pass^2", "k_eff[rubrics 1-4]"]
    found = world.statistics_of_many(names, values, 1100, [5, 6, 2**64 - 1], 2, [1, 1, 3])
    for i, (seed, task_seed) in enumerate([(5, 1), (6, 1), (2**64 - 1, 3)]):
        own = world.with_values({path: column[i] for path, column in values.items()})
        np.testing.assert_array_equal(found[i], own.statistics_of(names, 1100, seed, 2, task_seed))


def test_a_batch_checks_its_values():
    with pytest.raises(sim.InputError, match="slip = 2"):
        Rubric().statistics_of_many(["score"], {"slip": [0.1, 2.0]}, 10, [1, 2])
    with pytest.raises(sim.InputError, match="one value for each of the 2 seeds"):
        Rubric().statistics_of_many(["score"], {"slip": [0.1]}, 10, [1, 2])


@pytest.mark.parametrize(
    ("statistic", "words"),
    [
        ("pass^5", r"pass\^5 needs 5 trials of each task, and there are 3"),
        ("sucess", "Did you mean 'success'"),
        ("success[7+]", "needs the column 'n_apps'"),
        ("success[z]", "unknown group 'z'"),
        ("success[rubrics many]", "write it like"),
        ("mean[group]", "holds labels"),
        ("disagreement", "needs two agents"),
    ],
)
def test_a_statistic_that_the_table_cannot_give_names_the_cause(statistic, words):
    with pytest.raises(sim.InputError, match=words):
        WORLDS["benchmark"].trajectories(10, 1, trials=3)[statistic]


def test_mypcbenchs_weights_have_its_rubric_counts_and_change_only_the_score():
    weighted = Rubric(shape="mypcbench", weights="mypcbench")
    counts = np.count_nonzero(weighted.trajectories(1, 0).weights, axis=1)
    real = [rubrics for (_, rubrics), n in cells("mypcbench").items() for _ in range(n)]
    assert sorted(counts) == sorted(real)
    rows, plain = weighted.trajectories(500, 1), Rubric(shape="mypcbench").trajectories(500, 1)
    assert rows["success"] == plain["success"] and rows["score"] != plain["score"]
    rubrics = rows.rubric_frame().eval("earned = passed * weight").groupby("row").sum()
    assert weighted.simulate(500, 1)["score"].tolist() == pytest.approx(
        (rubrics["earned"] / rubrics["weight"]).tolist()
    )


class Harsh(Rubric):
    def masks(self, n, seed, *, start=0):
        rows = super().masks(n, seed, start=start)
        rows["failed"] |= sim.uniforms(seed, "harsh", n, start=start) < 0.5
        return rows


def test_a_subclass_that_overrides_masks_is_counted_as_it_simulates():
    n = 300_000  # more than one thread's span
    frame, tally = Harsh().simulate(n, 1), Harsh().tally(n, 1)
    assert tally["perfect"] == frame["perfect"].mean() < 0.6 * Rubric().tally(n, 1)["perfect"]
    assert tally["score"] == pytest.approx(frame["score"].mean())
    assert tally["mode[skip]"] == frame["skip"].mean()
    assert Harsh().trajectories(n, 1)["success"] == tally["perfect"]


def test_a_tally_refuses_a_subclass_whose_simulate_changes_outcomes():
    class Changed(Rubric):
        def simulate(self, n, seed, *, start=0):
            return super().simulate(n, seed, start=start).assign(perfect=0)

    class Extended(Rubric):
        def simulate(self, n, seed, *, start=0):
            return super().simulate(n, seed, start=start).assign(note=1)

    with pytest.raises(sim.InputError, match="changes the column perfect"):
        Changed().summary(100, 1)
    assert Changed().trajectories(100, 1)["success"] == 0
    assert Extended().tally(100, 1)["score"] == Rubric().tally(100, 1)["score"]


def test_a_subclass_keeps_its_own_meaning_of_a_name_that_its_world_gained_later():
    class OwnRubric(Rubric):
        task_sd: float = 2.0
        weights: str = "by importance"

    class OwnWeb(Web):
        task_sd: float = 2.0

    assert OwnRubric().simulate(300, 1).equals(Rubric().simulate(300, 1))
    assert OwnWeb().simulate(300, 1).equals(Web().simulate(300, 1))
