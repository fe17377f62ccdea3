import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from studykit import EXPERIMENT, PLAN, make_study

import sim
from sim.studies.plan import Claim, PaperFigure
from sim.studies.verdicts import (
    claim_verdict,
    fixed,
    is_broken,
    share_holding,
    summarise,
    verdict_over_worlds,
)


def claim(*conditions):
    keys = ("measurement", "comparison", "threshold", "margin")
    conditions = [dict(zip(keys, condition, strict=False)) for condition in conditions]
    return Claim(id="C", text="t", role="fitted", conditions=conditions)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(-1000, 1000), min_size=2, max_size=40, unique=True))
def test_the_interval_is_scipys_whatever_the_order(values):
    column = np.array([*values, math.nan]) / 7
    summary = summarise(column)
    expected = stats.ttest_1samp(column[:-1], 0).confidence_interval(0.99)
    assert (summary.low, summary.high) == pytest.approx(expected, abs=1e-9)
    assert summary.undefined == 1
    assert summarise(column[::-1]) == summary


COLUMNS = {
    "x": np.linspace(0, 1, 101),  # its interval is 0.42 to 0.58
    "same": np.full(101, 0.1),
    "rare": np.array([1.0] * 50 + [math.nan] * 51),
}


@pytest.mark.parametrize(
    ("conditions", "verdict"),
    [
        ([("x", ">", 0.41)], "pass"),
        ([("x", ">", 0.44)], "inconclusive"),
        ([("x", ">", 0.59)], "fail"),
        ([("x", "<", 0.59)], "pass"),
        ([("x", ">", 0.41), ("x", "<", 0.5)], "inconclusive"),
        ([("x", ">", 0.5), ("x", "<", 0.4)], "fail"),
        ([("same", ">=", 0.1)], "pass"),
        ([("same", ">", 0.1)], "fail"),
        ([("rare", ">", 0)], "inconclusive"),
    ],
)
def test_verdicts(conditions, verdict):
    assert claim_verdict(claim(*conditions), COLUMNS) == verdict


def test_an_undefined_run_does_not_hold():
    assert share_holding(claim(("rare", ">", 0), ("x", ">", 0.095)), COLUMNS) == 40 / 101


def test_the_last_bit_cannot_tip_a_tie():
    tie = 0.5549425
    assert fixed(math.nextafter(tie, 0)) == fixed(math.nextafter(tie, 1))


def test_a_papers_zero_has_an_error():
    zero = PaperFigure(measurement="m", value=0, n=22, source="s")
    assert zero.error == pytest.approx(math.sqrt(2 * 24 / 26**3))


@pytest.mark.parametrize(
    ("lead", "margin", "verdict"),
    [
        (0.27, 0.26, "pass"),
        (0.27, 0.28, "inconclusive"),
        (-0.27, 0.28, "inconclusive"),
        (-0.27, 0.26, "fail"),
        (0.27, math.nan, "inconclusive"),
    ],
)
def test_a_lead_takes_its_own_interval(lead, margin, verdict):
    leads = claim(("lead", ">", 0, "margin"))
    columns = {"lead": np.full(40, lead), "margin": np.full(40, margin)}
    assert claim_verdict(leads, columns, 3) == verdict
    assert verdict_over_worlds(leads.conditions, columns)[0] == verdict
    assert share_holding(leads, columns) == (verdict == "pass")
    assert is_broken(leads, columns, 3) == (verdict == "fail")


def test_a_margin_adds_to_the_simulations_error_and_is_never_negative():
    columns = COLUMNS | {"margin": np.full(101, 0.1)}
    assert claim_verdict(claim(("x", ">", 0.31, "margin")), columns) == "pass"
    assert claim_verdict(claim(("x", ">", 0.34, "margin")), columns) == "inconclusive"
    with pytest.raises(sim.InputError, match="margin is negative"):
        claim_verdict(claim(("x", ">", 0, "margin")), COLUMNS | {"margin": np.full(101, -0.1)})


def test_a_plan_names_the_margin_and_the_result_shows_it(tmp_path):
    plan = PLAN.replace("threshold = 0.4", 'threshold = 0.4, margin = "reach"')
    make_study(tmp_path, plan, EXPERIMENT.replace('{"heads":', '{"reach": 0.2, "heads":'))
    result = sim.run("coins", root=tmp_path)
    assert result.verdict("C1") == "inconclusive" and result.holds is False
    assert result.under("never", "reach").mean == 0.2
    assert f"{100 * result['heads'].mean:.1f} ± 20.0%" in result._repr_markdown_()
