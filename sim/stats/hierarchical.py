"""The hierarchical bootstrap of arXiv 2605.08261, with a choice of levels."""

import math
from collections.abc import Collection

import numpy as np

from sim.core.errors import InputError, check_range, unknown
from sim.stats.episodes import EQUAL_WEIGHTS, Episodes
from sim.stats.groups import Codes, Floats, distinct_counts, group_means
from sim.stats.intervals import (
    FRESH_TASKS,
    Interval,
    lone_task_notes,
    mean_over_apps,
    shared_level_notes,
    upper_tail,
)

_ESTIMANDS = {
    "scenario": FRESH_TASKS,
    "configuration": "the success rate on fresh configurations of exactly these scenarios",
    "rollout": "the success rate on fresh rollouts of exactly these configurations",
}
LEVELS = tuple(_ESTIMANDS)
MAX_RESAMPLES = 100_000
MAX_APP_MEANS = 10**8


def bootstrap(
    episodes: Episodes,
    *,
    levels: Collection[str] = LEVELS,
    resamples: int = 1000,
    seed: int = 0,
    confidence: float = 0.95,
) -> Interval:
    """A percentile interval from resampling tasks, configurations and trials.

    Tasks are resampled within each app. Where a task's configurations form a full
    product, each axis's levels are resampled independently. Elsewhere that would land on
    unobserved cells, so configurations are resampled whole. `method` says which ran.

    Args:
        episodes: One agent's trajectories, from `nest`.
        levels: What to resample: any of "scenario" (tasks), "configuration" and "rollout" (trials).
        resamples: How many, from 100 to 100,000.
        seed: Of the resampling.
        confidence: The interval's nominal coverage.
    """
    tail = upper_tail(confidence)
    levels, shape = _checked_levels(levels), _shapes(episodes)
    draws = _draws(episodes, shape, levels, resamples, seed).mean(axis=0)
    low, high = np.quantile(draws, [1 - tail, tail]).tolist()
    refusal = lone_task_notes(episodes.app, episodes.app_labels) if "scenario" in levels else ()
    if not refusal and high - low < 1e-12:
        refusal = ("No interval: the resamples all give the same rate. Use the default method.",)
    return Interval(
        estimate=mean_over_apps(episodes.task_means, episodes.app).mean,
        se=math.nan if refusal else float(draws.std(ddof=1)),
        low=math.nan if refusal else low,
        high=math.nan if refusal else high,
        confidence=confidence,
        method=_method(levels, shape),
        estimand=_ESTIMANDS[levels[0]],
        weighting=EQUAL_WEIGHTS,
        notes=refusal + shared_level_notes(episodes),
    )


def bootstrap_draws(
    episodes: Episodes, *, levels: Collection[str] = LEVELS, resamples: int = 1000, seed: int = 0
) -> Floats:
    """The resampled rates behind `bootstrap`: a row for each app, in the order of its label.

    Args:
        episodes: One agent's trajectories, from `nest`.
        levels: What to resample: any of "scenario" (tasks), "configuration" and "rollout" (trials).
        resamples: How many, from 100 to 100,000.
        seed: Of the resampling.
    """
    return _draws(episodes, _shapes(episodes), _checked_levels(levels), resamples, seed)


def _checked_levels(levels: Collection[str]) -> list[str]:
    names = [levels] if isinstance(levels, str) else list(levels)
    if not names:
        raise InputError(f"levels is empty: choose from {', '.join(LEVELS)}.")
    for name in names:
        if name not in LEVELS:
            raise InputError(f"levels: {unknown('level', str(name), LEVELS)}")
    return [level for level in LEVELS if level in names]


def _shapes(episodes: Episodes) -> Codes:
    """For each task, the sizes of its full product's varied axes, or its size; then ones."""
    counts = np.bincount(episodes.task)
    shape = np.ones((len(counts), max(len(episodes.levels), 2)), np.int64)
    for axis, level in enumerate(episodes.levels.values()):
        shape[:, axis] = distinct_counts(episodes.task, level)
    sparse = shape.prod(axis=1, dtype=float) != counts
    shape[sparse] = 1
    shape[sparse, 0] = counts[sparse]
    return np.take_along_axis(shape, np.argsort(shape == 1, axis=1, kind="stable"), axis=1)


def _draws(
    episodes: Episodes, shape: Codes, levels: list[str], resamples: int, seed: int
) -> Floats:
    # Imported here, so that the analytic statistics don't wait for numba to load.
    from sim.core.rng import checked_seed
    from sim.stats.resampling import Layout, resample

    most = min(MAX_RESAMPLES, MAX_APP_MEANS // len(episodes.app_labels))
    check_range("resamples", resamples, 100, most)
    # Sorting each configuration's scores makes the order of the rows irrelevant.
    values = np.unique(episodes.score)
    keys = episodes.configuration * len(values) + np.searchsorted(values, episodes.score)
    groups = (episodes.configuration, episodes.task, episodes.app)
    edges = [np.concatenate([[0], np.cumsum(np.bincount(group))]) for group in groups]
    means = group_means(episodes.score, episodes.configuration)
    layout = Layout(values[np.sort(keys) % len(values)], means, edges[0], edges[1], edges[2], shape)
    tabulate = (shape[:, 1] == 1) & episodes.binary
    switches = [level in levels for level in LEVELS]
    return resample(layout, tabulate, switches, resamples, checked_seed(seed))


def _method(levels: list[str], shape: Codes) -> str:
    crossed = int((shape[:, 1] > 1).sum())
    branch = f"configurations (by axis in {crossed:,} of {len(shape):,} scenarios, else whole)"
    if crossed in (0, len(shape)):
        branch = "configurations by axis" if crossed else "whole configurations"
    names = [branch if level == "configuration" else f"{level}s" for level in levels]
    return f"bootstrap of {', '.join(names)}"
