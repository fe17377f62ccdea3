import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import cohens_kappa

from sim import InputError, stats

JUDGE, REFERENCE = [1, 1, 0, 0], [1, 0, 1, 0]
STATISTICS = (
    stats.agreement_rate,
    stats.cohen_kappa,
    stats.precision,
    stats.recall,
    stats.false_pass_rate,
    stats.false_fail_rate,
    stats.success_gap,
)
tables = st.lists(st.integers(1, 60), min_size=4, max_size=4)


@pytest.mark.parametrize(
    ("counts", "false_pass", "false_fail", "reported", "agreement"),
    [
        ([3400, 600, 600, 5400], 0.10, 0.15, 0.4, 0.88),
        ([3820, 120, 180, 5880], 0.02, 0.045, 0.394, 0.97),
    ],
)
def test_the_better_judge_has_the_larger_gap(counts, false_pass, false_fail, reported, agreement):
    judge, reference = np.repeat(JUDGE, counts), np.repeat(REFERENCE, counts)
    assert reference.mean() == 0.4
    assert stats.false_pass_rate(judge, reference) == pytest.approx(false_pass)
    assert stats.false_fail_rate(judge, reference) == pytest.approx(false_fail)
    assert stats.success_gap(judge, reference) == pytest.approx(reported - 0.4)
    assert stats.agreement_rate(judge, reference) == pytest.approx(agreement)


def test_precision_and_recall_by_hand():
    judge, reference = [1, 1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 1, 1, 0]
    assert stats.precision(judge, reference) == 3 / 4
    assert stats.recall(judge, reference) == 3 / 5


@settings(derandomize=True, deadline=None, max_examples=40)
@given(tables)
def test_kappa_matches_statsmodels(counts):
    kappa = stats.cohen_kappa(np.repeat(JUDGE, counts), np.repeat(REFERENCE, counts))
    assert kappa == pytest.approx(cohens_kappa(np.reshape(counts, (2, 2))).kappa, abs=1e-12)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.lists(tables, min_size=1, max_size=3))
def test_each_row_of_weights_stands_for_repeated_runs(rows):
    for statistic in STATISTICS:
        repeated = [statistic(np.repeat(JUDGE, row), np.repeat(REFERENCE, row)) for row in rows]
        assert statistic(JUDGE, REFERENCE, weights=rows).tolist() == repeated


@pytest.mark.filterwarnings("error")
def test_a_zero_denominator_is_undefined():
    assert math.isnan(stats.cohen_kappa([1, 1], [1, 1]))
    assert math.isnan(stats.precision([0, 0], [1, 0]))
    assert math.isnan(stats.efficiency([5], [5], [False]))
    assert all(math.isnan(statistic([], [])) for statistic in STATISTICS)


def test_efficiency_leaves_out_failed_runs_and_is_a_mean_of_ratios():
    assert stats.efficiency([4, 30, 100], [4, 10, 5], [True, True, False]) == 2


@pytest.mark.parametrize("odd", [0.9, 2, math.nan, None, "0", pd.NA])
def test_anything_but_a_verdict_is_refused(odd):
    with pytest.raises(InputError, match=r"judge holds .*threshold"):
        stats.agreement_rate([1, odd], [1, 0])


def test_unequal_lengths_and_impossible_numbers_are_refused():
    with pytest.raises(InputError, match="judge has 1, reference has 2"):
        stats.agreement_rate([1], [1, 0])
    with pytest.raises(InputError, match="weights"):
        stats.agreement_rate([1], [1], weights=[-1])
    with pytest.raises(InputError, match="reference_steps above 0"):
        stats.efficiency([3], [0], [True])
