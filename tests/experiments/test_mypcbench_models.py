"""The simple rivals of the study mypcbench_models, against scipy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from sim.studies.study import load
from sim.worlds.rubric.shapes import cells

SHAPES = cells("mypcbench")
APPS, RUBRICS = np.repeat(list(SHAPES), list(SHAPES.values()), axis=0).T


@pytest.fixture(scope="module")
def study():
    return load("mypcbench_models", None)


def with_mean(target, rates):
    return rates(optimize.brentq(lambda level: rates(level).mean() - target, -6, 6))


@pytest.mark.parametrize("rival", ["curve", "logit", "beta_binomial"])
def test_a_rival_has_the_overall_rates_and_its_formulas_cells(study, rival):
    slope, row = 0.4, 40

    def falling(level):
        if rival == "curve":
            return np.exp(-np.exp(level) * APPS**slope)
        return special.expit(level - slope * np.log(APPS))

    def all_pass(level):
        size = np.exp(level)
        return stats.betabinom.pmf(RUBRICS, RUBRICS, size * scores, size * (1 - scores))

    scores = with_mean(0.818, falling)
    perfects = with_mean(0.554, all_pass if rival == "beta_binomial" else falling)
    found = study.module._rival_cells(rival, 0.554, 0.818)
    assert found["perfect[7+]"][row] == pytest.approx(perfects[APPS >= 7].mean(), abs=1e-4)
    assert found["score[1]"][row] == pytest.approx(scores[APPS == 1].mean(), abs=1e-4)


def test_a_rival_never_sees_the_cells_that_it_predicts(study):
    paper = tuple(study.plan.paper)
    altered = tuple(
        cell.model_copy(update={"value": 0.0}) if cell.measurement == "opus.score[7+]" else cell
        for cell in paper
    )
    before, after = map(study.module._simple_rivals, (paper, altered))
    moved = {name.split(".")[1] for name in before if before[name] != after[name]}
    assert moved == set(study.module.MODELS) - {"opus"}
