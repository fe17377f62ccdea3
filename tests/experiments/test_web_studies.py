"""The arithmetic and the wording of `illusion` and `webjudge`. `verify` checks their results."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import sim
from sim.studies.study import load
from sim.worlds.web import Web

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def study():
    return load("illusion", ROOT)


@pytest.fixture(scope="module")
def rivals(study):
    return study.module.rivals


@pytest.fixture(scope="module")
def paper(study):
    return {figure.measurement: figure.value for figure in study.plan.paper}


def test_the_agreements_average_to_the_published_means(rivals, paper):
    assert sum(map(len, rivals.agreement_cells(paper).values())) == 40
    fixed = rivals.fixed_error_rates(paper)
    for judge in rivals.JUDGES:
        cells = [rivals.cell(judge, agent) for agent in rivals.graded_by(judge, paper)]
        mean = paper[f"{judge}.agreement"]
        assert np.mean([paper[cell] for cell in cells]) == pytest.approx(mean, abs=6e-4)
        assert np.mean([fixed[cell] for cell in cells]) == pytest.approx(mean)


def test_fixed_error_rates_recover_a_judge_that_has_them(rivals, paper):
    rates = np.array([paper[f"{agent}.label"] for agent in rivals.AGENTS])
    false_passes, false_fails = 0.2 * (1 - rates), 0.05 * rates
    agreements = 1 - false_passes - false_fails
    published = {
        "gpt4o_filtered.agreement": agreements.mean(),
        "gpt4o_filtered.gap": (false_passes - false_fails).mean(),
    }
    predicted = rivals.fixed_error_rates(paper | published)
    cells = [rivals.cell("gpt4o_filtered", agent) for agent in rivals.AGENTS]
    assert [predicted[cell] for cell in cells] == pytest.approx(agreements)


def test_no_rival_sees_the_figure_that_it_predicts(rivals, paper):
    tested = {"shallow": "operator.shallow_judged", "agents": "gpt4o_last.agreement[operator]"}
    moved = rivals.rivals_by_test(paper | dict.fromkeys(tested.values(), 0.1))
    for test, simple in rivals.rivals_by_test(paper).items():
        for rival, predicted in simple.items():
            assert moved[test][rival][tested[test]] == predicted[tested[test]]


def test_a_lead_is_a_paired_t_interval_against_the_better_rival(rivals):
    names = list("abcde")
    world, naive, near, far = np.random.default_rng(1).normal(0, [[1], [3], [2], [50]], (4, 5))

    def named(values):
        return dict(zip(names, values.tolist(), strict=True))

    cells, truth = {name: [name] for name in names}, named(np.zeros(5))
    simple = {"far": named(far), "near": named(near)}
    found = rivals.contest(cells, truth, named(world), named(naive), simple)
    for name, other in ("naive", naive), ("rival", near):
        expected = stats.ttest_rel(abs(other), abs(world)).confidence_interval()
        ends = found[f"{name}_lead_low"], found[f"{name}_lead_high"]
        assert ends == pytest.approx(tuple(expected), abs=1e-3)


def test_a_stale_task_fails_every_agent_and_leaves_the_others_alone(study):
    stale, n = study.module.Stale(rate=0.47), 20_000
    flawless = Web(dead_end=0.0, slip=0.0).then(stale).trajectories(n, 1, task_seed=3)
    struck = flawless.column("failed") != 0
    assert struck.mean() == pytest.approx(0.47, abs=4 * 0.5 / n**0.5)
    agent = Web()
    before, after = (world.trajectories(n, 2, task_seed=3) for world in (agent, agent.then(stale)))
    for column in "success", "label":
        assert (after.column(column) == before.column(column) * ~struck).all()


def test_judged_counts_hold_the_labelled_successes_fixed(study):
    rng = np.random.default_rng(2)
    labels = rng.random(300_000) < 0.3
    assert set(study.module.judged_counts(labels, labels, 92)) == {92}
    verdicts = rng.random(len(labels)) < np.where(labels, 0.8, 0.1)
    counts = study.module.judged_counts(verdicts, labels, 92)
    mean, variance = 92 * 0.8 + 208 * 0.1, 92 * 0.16 + 208 * 0.09
    assert counts.mean() == pytest.approx(mean, abs=4 * (variance / len(counts)) ** 0.5)
    assert counts.var() == pytest.approx(variance, rel=4 * (2 / len(counts)) ** 0.5)


def test_webjudge_keeps_every_released_mean():
    def rows(root):
        with (root / "outputs/webjudge/measurements.csv").open() as file:
            return {(name, mean) for name, mean, *_ in csv.reader(file)}

    assert rows(ROOT / "tests/stored/release/studies") <= rows(ROOT)


def assert_dropped(result, name, conclusions, folder):
    result.write(folder)
    frozen = (ROOT / "outputs" / name / "report.md").read_text(encoding="utf-8")
    changed = (folder / "report.md").read_text(encoding="utf-8")
    for conclusion in conclusions:
        assert conclusion in frozen
        assert conclusion not in changed


@pytest.mark.slow
def test_illusion_drops_the_conclusions_that_no_longer_hold(tmp_path):
    flawless_judge = {"misread": 0.0, "dilution": 0.0, "relevance": 1.0, "overlook": 0.0}
    result = sim.run("illusion", root=ROOT, set=flawless_judge | {"slip": 0.4, "tasks": 6000})
    assert [result.verdict(claim) for claim in ("T1", "O")] == ["fail", "fail"]
    conclusions = ["They account for Operator's", "meets both filtered", "seldom keeps the order"]
    assert_dropped(result, "illusion", conclusions, tmp_path)


@pytest.mark.slow
def test_webjudge_drops_the_conclusions_that_no_longer_hold(tmp_path):
    changes = {"fade": 0.001, "dilution": 0.03, "invent_ratio": 0.0, "replicates": 10}
    result = sim.run("webjudge", root=ROOT, set=changes)
    assert [result.verdict(claim) for claim in ("W1", "W2")] == ["pass", "fail"]
    conclusions = ["the last screenshot does", "W1 asks for 10", "says little", "judge is strict"]
    assert_dropped(result, "webjudge", conclusions, tmp_path)
