"""Rubric rows: perfect against score, and how both fall as tasks grow."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.analysis.outcomes import Outcomes, mean_of, task_means
from sim.stats import Episodes, Interval, cluster_t, rate_interval
from sim.stats.conjunction import k_eff
from sim.stats.groups import Floats
from sim.stats.intervals import mean_over_apps
from sim.stats.rates import METHOD

APP_EDGES = (1, 2, 4, 7)
# The most that the rubric world takes. Importing them from it would load numba.
MAX_APPS, MAX_RUBRICS = 100, 32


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


def rubric_summary(agent: Outcomes, by: str, edges: Any, method: str) -> dict[str, Any]:
    """The perfect rate, the score and their falloff. Only `score` uses the rubrics' weights.

    Args:
        agent: Outcomes that came from rubric rows.
        by: What the falloff counts in a task: "apps" or "rubrics".
        edges: The lowest count of each bin.
        method: The interval that `analyze` was asked for.
    """
    episodes, frame = agent.episodes, agent.scored
    passes, shares = episodes.scenario_means, task_means(episodes, frame["share"])
    perfect, share = (mean_over_apps(means, episodes.app).mean for means in (passes, shares))
    weighted = _score_interval(agent, method)
    rubrics = _task_maxima(episodes, frame["n_rubrics"])
    apps = _task_maxima(episodes, frame["n_apps"]) if by == "apps" else np.ones(len(rubrics))
    groups = {"all": np.full(len(rubrics), True)} | bins(apps if by == "apps" else rubrics, edges)
    falloff = [
        {by: label, **_cell(passes[inside], shares[inside], rubrics[inside]), "shape": ""}
        for label, inside in groups.items()
        if inside.any()
    ]
    falloff[0]["shape"] = _shape(apps, rubrics)
    counts = frame["n_rubrics"].fillna(frame["n_rubrics"].mean())
    return {
        "perfect": perfect,
        "score": weighted.estimate,
        "score_low": weighted.low,
        "score_high": weighted.high,
        "unweighted_score": share,
        "k_eff": k_eff(perfect, share),
        "mean_rubrics": float(counts.mean()),
        "independent_perfect": mean_of(episodes, share**counts),
        "falloff": falloff,
    }


def _task_maxima(episodes: Episodes, values: Any) -> Floats:
    """NaN for a task that has no value."""
    maxima = np.full(len(episodes.app), np.nan)
    np.fmax.at(maxima, episodes.scenario[episodes.configuration], np.asarray(values, float))
    return maxima


def _score_interval(agent: Outcomes, method: str) -> Interval:
    episodes, score = agent.episodes, agent.scored["weighted"].to_numpy()
    if method == METHOD:
        return rate_interval(replace(episodes, score=score))
    # Cluster-t trusts no more trials than it is given, and here each rubric is one.
    each = np.repeat(np.arange(len(score)), agent.scored["n_rubrics"].fillna(1).astype(int))
    configuration = episodes.configuration[each]
    return cluster_t(replace(episodes, score=score[each], configuration=configuration))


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
