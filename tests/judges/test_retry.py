"""The stages retry and pass_fail, against their twins and against exact answers."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from judge_twins import pass_fail_verdict, retried
from scipy import integrate, stats
from studykit import trajsim

import sim
from sim.judges import PassFail, PerRubric, Retry

N = 100_000


class Billed(sim.Stage):
    name = "billed"

    def apply(self, rows, draws):
        return rows.replace(cost=draws.uniform("cost"), luck=draws.uniform("luck", per="agent"))


class Coin(sim.World):
    name = "coin"

    def simulate(self, n, seed, *, start=0):
        return pd.DataFrame({"score": np.ceil(3 * sim.uniforms(seed, "s", n, start=start)) / 3})


def fixed_task(chance):
    return sim.world("benchmark", set={"ability": -math.log(-math.log(chance))})


def assert_mean(values, expected):
    values = np.asarray(values, float)
    assert abs(values.mean() - expected) <= 4 * values.std() / math.sqrt(len(values))


WORLDS = [
    sim.world("benchmark", set={"rubrics": 3, "task_sd": 1.0, "ability": 1.0}),
    *map(sim.world, ["rubric", "web", "suite"]),
    Coin(),
]


@pytest.mark.parametrize("pay_for_all", [False, True])
@pytest.mark.parametrize("world", WORLDS, ids=lambda world: world.name)
def test_retry_equals_its_twin(world, pay_for_all):
    retry = Retry(attempts=3, pay_for_all=pay_for_all)
    before = world.then(Billed(), PassFail(lasting=0.3) if pay_for_all else Billed())
    rows = before.trajectories(30, 1, 6, 2).to_frame().drop(columns="trial").to_dict("records")
    expected = [retried(retry, rows[first : first + 3]) for first in range(0, len(rows), 3)]
    found = before.then(retry).trajectories(30, 1, 2, 2).to_frame()
    assert found.pop("trial").tolist() == [0, 1] * (len(found) // 2)
    assert found.to_dict("records") == expected
    assert (found["luck"][::2].to_numpy() == found["luck"][1::2].to_numpy()).all()


@pytest.mark.parametrize("world", WORLDS, ids=lambda world: world.name)
def test_with_no_judge_retry_is_pass_at_k(world):
    (retried_rate,) = world.then(Retry(attempts=4)).statistics_of(["success"], 2000, 1)
    assert retried_rate == pytest.approx(world.statistics_of(["pass@4"], 2000, 1, 4)[0])


def enumerated(chance, judge, attempts):
    """True success, judged success and attempts made, over every sequence of outcomes."""
    one = {
        (1, 1): chance * (1 - judge.false_fail),
        (1, 0): chance * judge.false_fail,
        (0, 1): (1 - chance) * judge.false_pass,
        (0, 0): (1 - chance) * (1 - judge.false_pass),
    }
    total = np.zeros(3)
    for sequence in itertools.product(one, repeat=attempts):
        made = next((i for i, (_, passed) in enumerate(sequence, 1) if passed), attempts)
        total += math.prod(map(one.get, sequence)) * np.array([*sequence[made - 1], made])
    return total


@pytest.mark.parametrize("chance", [0.02, 0.4, 0.98])
@pytest.mark.parametrize(("false_pass", "false_fail"), [(0.2, 0.3), (0.0, 1.0), (1.0, 0.0)])
def test_a_judges_pick_on_a_fixed_task_matches_enumeration(chance, false_pass, false_fail):
    judge = PassFail(false_pass=false_pass, false_fail=false_fail)
    rows = fixed_task(chance).then(judge, Retry(attempts=4)).trajectories(N, 1)
    exact = enumerated(chance, judge, 4).round(12)
    for column, expected in zip(["true_success", "success", "attempts"], exact, strict=True):
        if rows.column(column).std() > 0:
            assert_mean(rows.column(column), expected)
        else:
            assert rows.column(column)[0] == pytest.approx(expected, abs=4 / N)


def test_trials_stay_independent_given_the_task():
    world = sim.world("benchmark", set={"task_sd": 1.5}).then(Retry(attempts=2))
    both = world.trajectories(N, 1, 2).column("success").reshape(-1, 2).all(axis=1)

    def on_task(z):
        return (1 - (1 - math.exp(-math.exp(1.5 * z))) ** 2) ** 2 * stats.norm.pdf(z)

    assert_mean(both, integrate.quad(on_task, -8, 8)[0])


def test_a_budget_applies_to_each_attempt_so_a_bin_cannot_cut_the_sum():
    world = sim.world("benchmark", set={"ability": -5.0, "pace": 99.0, "budget": 5})
    rows = world.then(Retry(attempts=3)).trajectories(50, 1)
    assert (rows["steps"], rows["attempts"]) == (15, 3)
    with pytest.raises(sim.InputError, match="Set the world's budget to 4"):
        rows["success[budget 4]"]


def test_one_attempt_changes_nothing_and_more_trials_change_no_row():
    world = WORLDS[0]
    once = world.then(Retry(attempts=1)).trajectories(50, 1, 3).to_frame()
    assert once.drop(columns="attempts").equals(world.trajectories(50, 1, 3).to_frame())
    few, more = (world.then(Retry()).trajectories(50, 1, trials).to_frame() for trials in (2, 3))
    assert more[more["trial"] < 2].reset_index(drop=True).equals(few)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--set", "retry.attempts=0"], "from 1 to 100"),
        (["--set", "retry.attempts=1000000"], "from 1 to 100"),
        (["--set", "retry.attempts=50", "--trials", "201"], "over the limit of 10,000"),
        (["--set", "retry.atempts=2"], "Did you mean 'attempts'"),
    ],
)
def test_bad_attempts_are_refused(flags, words):
    done = trajsim("simulate", "benchmark", "-n", "10", *flags)
    assert done.code == 2 and words in done.err


def test_setting_a_parameter_attaches_its_stage_last():
    changes = {"retry.attempts": 4, "pass_fail.false_pass": 0.3, "stages": "per_rubric"}
    expected = PerRubric(), PassFail(false_pass=0.3), Retry(attempts=4)
    assert sim.world("benchmark", set=changes).stages == expected


@pytest.mark.parametrize("lasting", [0.0, 0.4, 1.0])
def test_pass_fail_equals_its_twin_across_a_block_boundary(lasting):
    judge = PassFail(false_pass=0.3, false_fail=0.2, lasting=lasting)
    rows = WORLDS[0].then(judge).trajectories(1060, 3, 2, 4).to_frame()[2000:]
    expected = [
        pass_fail_verdict(judge, row.true_success, row.task, row.trial, 3, 4)
        for row in rows.itertuples()
    ]
    assert rows["success"].tolist() == rows["score"].tolist() == expected


@pytest.mark.parametrize("lasting", [0.0, 0.4, 1.0])
def test_lasting_is_the_errors_correlation_and_leaves_their_rates(lasting):
    judge = PassFail(false_pass=0.3, false_fail=0.2, lasting=lasting)
    rows = fixed_task(0.5).then(judge).trajectories(N, 1, 2)
    truth, passed = (rows.column(name).reshape(-1, 2) for name in ("true_success", "success"))
    for outcome, name, rate in (False, "false_pass", 0.3), (True, "false_fail", 0.2):
        errors = passed != outcome
        assert rows[name] == pytest.approx(errors[truth == outcome].mean())
        assert_mean(errors[truth[:, 0] == outcome, 0], rate)
        both = errors[(truth == outcome).all(axis=1)].all(axis=1)
        assert_mean(both, rate**2 + lasting * rate * (1 - rate))


@pytest.mark.parametrize("fails_stopped", [0.5, 1.0])
def test_a_judge_may_fail_what_the_budget_stopped(fails_stopped):
    judge = PassFail(false_pass=0.6, lasting=0.3, fails_stopped=fails_stopped)
    world = sim.world("benchmark", set={"budget": 10}).then(judge)
    rows = world.trajectories(300, 3, 2, 4).to_frame()
    expected = [
        pass_fail_verdict(judge, row.true_success, row.task, row.trial, 3, 4, row.steps == 10)
        for row in rows.itertuples()
    ]
    assert rows["success"].tolist() == expected and (rows.steps == 10).sum() > 100
    values = {"pass_fail.fails_stopped": np.array([0.0, fails_stopped])}
    names = ["false_pass[steps 10+]", "false_pass[steps 1-9]"]
    found = world.statistics_of_many(names, values, 20_000, np.arange(2))
    assert found.ravel() == pytest.approx([0.6, 0.6, 0.6 * (1 - fails_stopped), 0.6], abs=0.025)
