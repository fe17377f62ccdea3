"""The study `interventions`: no answer reaches a fit, and its scores are what they say."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_up_runs import data_sets
from scipy import stats

sys.path.extend(str(Path(__file__).parents[2] / name) for name in ("benchmarks", "experiments"))
import interventions_jobs as jobs
from interventions_parts import scoring

SCRIPT = Path(jobs.__file__).with_name("interventions.py")
HIDDEN = ["a0", "a2", "a4"]  # in the first fold


def flipped(rows, where):
    """Those rows have the other outcome, and spent twice as much."""
    spent = rows.columns.intersection(["steps", "cost_usd"])
    doubled = {name: rows[name].mask(where, 2 * rows[name]) for name in spent}
    return rows.assign(passed=rows.passed.mask(where, 1 - rows.passed), **doubled)


def with_successes_shortest(rows):
    """The hidden agents keep their success and mean steps, and no figure by budget."""
    rows = rows.sort_values(["agent", "passed"], ascending=[True, False])
    ordered = rows.groupby("agent").steps.transform(np.sort)
    return rows.assign(steps=rows.steps.mask(rows.agent.isin(HIDDEN), ordered))


def after_trial(last):
    return lambda rows: flipped(rows, rows.trial > last)


def past_the_median(rows):
    return flipped(rows, rows.steps > rows.groupby("agent").steps.transform("median"))


def halved(where):
    return lambda rows: rows.assign(score_sum=rows.score_sum.mask(where(rows), rows.score_sum // 2))


# A job, and how to change what it holds out. "trials" are the rows that counts are dealt into.
ANSWERS = {
    "lower swebench fold0": ("swebench_steps", with_successes_shortest),
    "higher swebench a1": ("swebench_steps", past_the_median),
    "changed osworld fold0_from15": (
        "osworld_budgets",
        halved(lambda rows: rows.agent.isin(HIDDEN) & (rows.budget > 15)),
    ),
    "picked g gpt5_verdict": ("general_agentbench", after_trial(2)),
    "retried g a1": ("general_agentbench", after_trial(2)),
    "many g all": ("trials", after_trial(5)),
    "alone g a0": ("trials", after_trial(5)),
    "rerun osworld all": ("osworld_budgets", halved(lambda rows: rows.run == 1)),
    "rerun terminalbench2 all": ("trials", after_trial(1)),
    "fresh terminalbench1 retried_a1": ("terminalbench1_seconds", after_trial(2)),
    "fresh terminalbench1 higher_a1": ("terminalbench1_seconds", after_trial(2)),
}


@pytest.fixture(params=ANSWERS)
def twins(request, monkeypatch):
    """A job, and the same job with other answers."""
    part, benchmark, name = request.param.split()
    source, change = ANSWERS[request.param]
    data, in_trials = data_sets(), jobs.in_trials

    def the_job():
        found = jobs.PARTS[part](lambda name: data[name].copy())
        return next(job for job in found if (job.benchmark, job.name) == (benchmark, name))

    first = the_job()
    if source == "trials":
        monkeypatch.setattr(jobs, "in_trials", lambda counts: change(in_trials(counts)))
    else:
        data[source] = change(data[source])
    return first, the_job()


def test_every_part_has_its_answer_changed():
    assert {name.split()[0] for name in ANSWERS} == set(jobs.PARTS)


def test_another_answer_changes_nothing_that_the_fit_is_given_or_asked(twins):
    first, second = twins
    assert [case.real for case in first.cases] != [case.real for case in second.cases]
    assert [case[:4] for case in first.cases] == [case[:4] for case in second.cases]
    for key, given in first.given.items():
        if isinstance(given, pd.DataFrame):
            pd.testing.assert_frame_equal(given, second.given[key])
        else:
            assert given == second.given[key]


@pytest.mark.slow
def test_another_answer_leaves_the_prediction(twins):
    predicted = runpy.run_path(SCRIPT)["predicted"]
    first, second = map(predicted, twins)
    assert first.world.notna().all() and not first.real.equals(second.real)
    pd.testing.assert_frame_equal(first[["world", "low", "high"]], second[["world", "low", "high"]])


def test_a_real_pick_and_real_retries_are_their_means_over_every_order():
    rows = pd.DataFrame(
        {"task": 0, "trial": [1, 2, 3], "passed": [1, 0, 1], "verdict": [1, 1, 0]}
        | {"steps": [4, 6, 30]}
    )
    assert jobs.real_pick(rows) == 0.5
    # Under a cap of 10 only the first succeeds, and each other comes before it half of the time.
    assert jobs.real_retries(rows, 10) == (1, 4 + (6 + 10) / 2)


def made_up_cases(own, rival, agents):
    real, benchmarks = np.full(len(own), 0.5), np.arange(len(own)) % 2
    predicted = {"world": real + own, "naive": real + 0.3, "rule": real - rival}
    return scoring.Cases(
        real, predicted, real + own - 0.02, real + own + 0.02, benchmarks, agents, False
    )


def test_with_one_case_an_agent_a_lead_has_students_interval():
    own, rival = np.random.default_rng(0).uniform(0, 0.05, (2, 12))
    cases = made_up_cases(own, rival, np.arange(12))
    scores = cases.scores(cases.real)
    low, high = stats.ttest_rel(rival, own).confidence_interval()
    assert scores["lead"] == pytest.approx((low + high) / 2)
    assert scores["lead_margin"] == pytest.approx((high - low) / 2, rel=1e-3)
    assert (scores["coverage"], scores["width"]) == pytest.approx(((own <= 0.02).mean(), 0.04))
    assert scores["worst"] == pytest.approx(max(own[::2].mean(), own[1::2].mean()))


def test_repeating_each_agents_case_does_not_narrow_a_lead():
    own, rival = np.random.default_rng(0).uniform(0, 0.05, (2, 6))
    once = made_up_cases(own, rival, np.arange(6))
    thrice = made_up_cases(own.repeat(3), rival.repeat(3), np.arange(6).repeat(3))
    margins = [cases.scores(cases.real)["lead_margin"] for cases in (once, thrice)]
    assert margins[0] == pytest.approx(margins[1])
