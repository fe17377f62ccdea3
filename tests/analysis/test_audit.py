from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from statsmodels.stats.inter_rater import cohens_kappa
from studykit import trajsim

import sim
from sim import stats
from sim.stats.audit import corrected_rate, judge_errors

APP = np.repeat(range(4), [30, 50, 80, 40])
TASK = np.repeat(range(len(APP)), 6)


def runs(rng, app=APP, task=TASK):
    """Human labels and a lenient judge's verdicts. Success and the judge's errors both cluster."""
    chance = expit(0.4 * app - 1 + 1.5 * rng.normal(size=len(app)))[task]
    human = rng.random(len(task)) < chance
    errs = rng.beta(0.5, 3, len(app))[task] * np.where(human, 0.4, 1)
    return 1.0 * human, 1.0 * (human ^ (rng.random(len(task)) < errs))


def chosen(rng, scheme):
    whole = (rng.random(len(APP)) < 0.3)[TASK]
    scattered = rng.random(len(TASK)) < 0.2
    return {"rows": scattered, "scenarios": whole, "both": whole | scattered}[scheme]


@pytest.fixture(scope="module")
def population():
    return runs(np.random.default_rng(0), np.arange(10**6) % 4, np.arange(10**6))


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["rows", "scenarios", "both"])
def test_the_corrected_rate_covers_and_beats_the_labels_alone(population, scheme):
    rng, truth = np.random.default_rng(1), population[0].mean()
    layout, found, alone = stats.nest(0.0 * TASK, TASK, app=APP[TASK]), [], []
    for _ in range(2000):  # a standard error of 0.49 points
        human, judge = runs(rng)
        labels = np.where(chosen(rng, scheme), human, np.nan)
        found.append(corrected_rate(replace(layout, score=judge), labels))
        alone.append(corrected_rate(layout, labels).estimate)
    print(coverage := np.mean([rate.low <= truth <= rate.high for rate in found]))
    assert 0.93 <= coverage <= 0.97
    estimates = np.array([rate.estimate for rate in found])
    assert estimates.mean() == pytest.approx(truth, abs=4 * estimates.std() / 2000**0.5)
    assert estimates.std() < np.std(alone)


def test_the_intervals_of_the_errors_cover():
    rng = np.random.default_rng(2)
    human, judge = runs(rng, np.resize(APP, 10**6), np.arange(10**6))
    truths = {
        "agreement": np.mean(human == judge),
        "kappa": cohens_kappa(pd.crosstab(human, judge).to_numpy()).kappa,
        "false_pass": judge[human == 0].mean(),
        "false_fail": 1 - judge[human == 1].mean(),
        "gap": judge.mean() - human.mean(),
    }
    found = [judge_errors(*runs(rng)[::-1], TASK) for _ in range(1000)]
    for name, truth in truths.items():
        coverage = np.mean([each[name][1] <= truth <= each[name][2] for each in found])
        assert coverage == pytest.approx(0.95, abs=3.5 * (0.95 * 0.05 / 1000) ** 0.5), name


def test_a_partly_labelled_file(tmp_path):
    rng = np.random.default_rng(3)
    human, judge = runs(rng)
    labels = np.where(chosen(rng, "both"), human, np.nan)
    frame = pd.DataFrame({"app": APP[TASK], "task": TASK, "gpt": judge, "label": labels})
    frame.assign(steps=TASK % 40).to_csv(path := tmp_path / "r.csv", index=False)
    found = trajsim("audit", path, "--judge", "gpt", "--human", "label", "--json").json
    (agent,), both = found["agents"], frame.dropna()
    assert agent["kappa"] == pytest.approx(
        cohens_kappa(pd.crosstab(both.gpt, both.label).values).kappa
    )
    assert agent["gap"] == pytest.approx(both.gpt.mean() - both.label.mean())
    direct = corrected_rate(stats.nest(judge, TASK, app=APP[TASK]), labels)
    assert [agent["corrected_low"], agent["corrected_high"]] == pytest.approx(
        [direct.low, direct.high]
    )
    assert len(found["by_length"]) == 4
    assert sum(group["compared"] for group in found["by_length"]) == len(both)


def test_with_every_row_labelled_the_corrected_rate_is_the_humans():
    human, judge = runs(np.random.default_rng(4))
    found = corrected_rate(stats.nest(judge, TASK, app=APP[TASK]), human)
    default = stats.cluster_t(stats.nest(human, TASK, app=APP[TASK]))
    assert (found.estimate, found.se) == pytest.approx((default.estimate, default.se))


def test_a_judges_score_is_never_truncated_and_its_missing_verdicts_are_counted():
    frame = pd.DataFrame({"task": range(4), "judge": [0.9, 0.2, None, 1], "human": [1, 0, 1, 0]})
    with pytest.raises(sim.InputError, match=r"judge is '0\.9'.*--threshold"):
        sim.audit(frame)
    (agent,) = sim.audit(frame, threshold=0.5)["agents"]
    assert (agent["unscored"], agent["agreement"]) == (1, pytest.approx(2 / 3))
    with pytest.raises(sim.InputError, match="No row has both"):
        sim.audit(frame.assign(human=None), threshold=0.5)


@pytest.mark.slow
def test_the_corrected_rate_covers_when_a_small_app_carries_half_the_weight():
    rng, app = np.random.default_rng(5), np.repeat([0, 1], [20, 300])
    layout, found = stats.nest(0.0 * app, range(320), app=app), []
    for _ in range(2000):
        human = rng.random(320) < np.where(app, 0.3, 0.7)
        judge = 1.0 * (rng.random(320) < np.where(human, 0.8, 0.3))
        labels = np.where(rng.random(320) < 0.1, human, np.nan)
        found.append(corrected_rate(replace(layout, score=judge), labels))
    print(coverage := np.mean([rate.low <= 0.5 <= rate.high for rate in found]))
    assert 0.93 <= coverage <= 0.97
    missed = corrected_rate(replace(layout, score=judge), np.where(app, human, np.nan))
    assert "1 of 2 apps, such as 0, have no labels" in missed.notes[-1]


def test_the_corrected_rate_allows_for_a_tiny_app_whose_tasks_agree():
    human = np.r_[np.arange(200) % 2, 1, 1]
    found = corrected_rate(stats.nest(human, range(202), app=[0] * 200 + [1] * 2), 1.0 * human)
    assert found.estimate == pytest.approx(0.75) and found.low < 0.5


@pytest.mark.parametrize("verdicts", [["pass", "fail"] * 2, [1, 0] * 2])
def test_a_threshold_for_one_sides_scale_leaves_the_others_verdicts_alone(verdicts):
    frame = pd.DataFrame({"task": range(4), "judge": verdicts, "human": [5, 1, 4, 2]})
    for sides in {}, {"judge": "human", "human": "judge"}:
        assert sim.audit(frame, threshold=4, **sides)["agents"][0]["agreement"] == 1
