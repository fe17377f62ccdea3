"""Rubric rows: perfect against score, and how both fall as tasks grow."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.analysis.agents import mean_of, nested
from sim.model.masks import MAX_RUBRICS as MAX_RUBRICS
from sim.model.trajectories import Trajectories
from sim.stats import Episodes, Interval, cluster_t, rate_interval
from sim.stats.conjunction import k_eff
from sim.stats.groups import Floats
from sim.stats.rates import METHOD

APP_EDGES = (1, 2, 4, 7)
MAX_APPS = 100
"""The most that the rubric world takes."""


def quartile_edges(counts: Floats) -> list[int]:
    """The lowest count of each of up to four bins, which hold about equal numbers.

    Args:
        counts: Whole numbers, or NaN where unknown.
    """
    known = counts[~np.isnan(counts)]
    if not len(known):
        return []
    ends = np.quantile(known, [0.25, 0.5, 0.75], method="inverted_cdf")
    return sorted({int(known.min()), *(int(end) + 1 for end in ends if end < known.max())})


def bins(counts: Floats, edges: Any) -> dict[str, NDArray[np.bool_]]:
    """Who is in each bin, under a label such as 1, 2-3 or 7+.

    Args:
        counts: Whole numbers, or NaN where unknown.
        edges: The lowest count of each bin, rising.
    """
    found = {}
    for low, end in pairwise([*edges, math.inf]):
        label = f"{low}+" if end == math.inf else str(low) if end == low + 1 else f"{low}-{end - 1}"
        found[label] = (counts >= low) & (counts < end)
    return found


def rubric_summary(
    rows: Trajectories, by: str, edges: Any, weighting: str, method: str
) -> dict[str, Any]:
    """The perfect rate, the score and their falloff. Only `score` uses the rubrics' weights.

    Args:
        rows: One agent's trajectories that count, from rubric rows.
        by: What the falloff counts in a task: "apps" or "rubrics".
        edges: The lowest count of each bin.
        weighting: What weighs equally: "apps" or "tasks".
        method: The interval that `analyze` was asked for.
    """
    counts = rows.column("n_rubrics").astype(float)  # NaN for a trajectory that was lost whole
    is_known = ~np.isnan(counts)
    listed = np.where(is_known, counts, 1).astype(int)
    episodes = nested(rows, weighting=weighting)
    unweighted = replace(episodes, score=rows.column("rubrics_passed") / listed)
    passes, shares = episodes.task_means, unweighted.task_means
    perfect, share = mean_of(episodes), mean_of(unweighted)
    weighted = _score_interval(nested(rows, "worst_score", weighting), listed, method)
    rubrics = _task_maxima(episodes, counts)
    apps = _task_maxima(episodes, rows.column("n_apps")) if by == "apps" else np.ones(len(rubrics))
    groups = {"all": np.full(len(rubrics), True)} | bins(apps if by == "apps" else rubrics, edges)
    falloff = [
        {by: label, **_cell(passes[inside], shares[inside], rubrics[inside]), "shape": ""}
        for label, inside in groups.items()
        if inside.any()
    ]
    falloff[0]["shape"] = _shape(apps, rubrics)
    if is_known.any():
        counts[~is_known] = counts[is_known].mean()
    return {
        "perfect": perfect,
        "score": weighted.estimate,
        "score_low": weighted.low,
        "score_high": weighted.high,
        "unweighted_score": share,
        "k_eff": k_eff(perfect, share),
        "mean_rubrics": float(counts.mean()),
        "independent_perfect": mean_of(replace(episodes, score=share**counts)),
        "falloff": falloff,
    }


def _task_maxima(episodes: Episodes, values: Any) -> Floats:
    """NaN for a task that has no value."""
    maxima = np.full(len(episodes.app), np.nan)
    np.fmax.at(maxima, episodes.task[episodes.configuration], np.asarray(values, float))
    return maxima


def _score_interval(scores: Episodes, rubrics: NDArray[Any], method: str) -> Interval:
    if method == METHOD:
        return rate_interval(scores)
    # Cluster-t trusts no more trials than it is given, and here each rubric is one.
    each = np.repeat(np.arange(len(rubrics)), rubrics)
    return cluster_t(
        replace(scores, score=scores.score[each], configuration=scores.configuration[each])
    )


def _cell(passes: Floats, shares: Floats, rubrics: Floats) -> dict[str, Any]:
    n, perfect, score = len(passes), float(passes.mean()), float(shares.mean())
    known = rubrics[~np.isnan(rubrics)]
    return {
        "n": n,
        "perfect": perfect,
        "score": score,
        # Equal scores give no usable standard error, so `tune` is left to assume one.
        "score_se": float(shares.std(ddof=1)) / math.sqrt(n) if np.ptp(shares) else math.nan,
        "k_eff": k_eff(perfect, score),
        "independent_perfect": float((score**known).mean()) if len(known) else math.nan,
    }


def _shape(apps: Floats, rubrics: Floats) -> str:
    known = ~np.isnan(apps + rubrics)
    tasks = np.zeros((MAX_APPS + 1, MAX_RUBRICS + 1), np.int64)
    apps, rubrics = np.minimum(apps[known], MAX_APPS), np.minimum(rubrics[known], MAX_RUBRICS)
    np.add.at(tasks, (apps.astype(int), rubrics.astype(int)), 1)
    return " ".join(f"{a}x{k}:{tasks[a, k]}" for a, k in np.argwhere(tasks))
