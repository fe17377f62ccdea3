"""The rate, variances and correlation that a pilot run shows."""

import math
import shlex
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from sim.analysis.agents import OUTCOME, agents_in, having, mean_of, nested, unscored_sentences
from sim.analysis.auditing import require_labels
from sim.core.errors import InputError
from sim.model.columns import group_codes
from sim.readers.results import Results
from sim.stats import Episodes, false_fail_rate, false_pass_rate, variance_by_level
from sim.stats.groups import combine, group_means

_PAIRED_AGENTS = 10
_FEW_TASKS = 30
_FEW_LEVELS = 20


def estimate(results: Results, unscored: str, is_judged: bool) -> tuple[dict[str, Any], list[str]]:
    """Means over the pilot's agents. A level that the pilot never repeats is left out.

    Args:
        results: The pilot's results.
        unscored: "skip" leaves missing scores out, and "fail" counts them as failures.
        is_judged: Whether the outcomes are the human labels, beside a judge's verdicts.

    Returns:
        Fields of a `Population` and of its `Judge`, and notes for the user.
    """
    everyone = agents_in(results, unscored)
    if is_judged:
        column, (found, notes) = "human", _judge_errors(results, unscored)
    else:
        column, found, notes = OUTCOME, {}, unscored_sentences(everyone, "apps")
    agents = [nested(rows, column) for rows in everyone.values() if len(having(rows, column))]
    table = pd.DataFrame([vars(variance_by_level(episodes)) for episodes in agents])
    table = table.rename(columns={"scenario": "task", "rollout": "trial"})
    if not agents or table["task"].isna().all():
        raise InputError("The pilot needs two or more scored tasks in an app to show a variance.")
    levels = table[["task", "configuration", "trial"]].mean().dropna()
    found |= {f"{level}_variance": value for level, value in levels.items()}
    found["rate"] = float(np.mean([mean_of(episodes) for episodes in agents]))
    found["apps"] = max(len(episodes.app_labels) for episodes in agents)
    if not levels.sum():
        raise InputError("The pilot's scores don't vary. Run more tasks, or state the variances.")
    pairs = combinations(map(_deviations, agents[:_PAIRED_AGENTS]), 2)
    covariance = pd.Series([(first * second).mean() for first, second in pairs], dtype=float).mean()
    if not math.isnan(covariance) and levels["task"]:
        found["correlation"] = float(np.clip(covariance / levels["task"], 0, 0.95))
    if "trial" not in levels:
        notes.append("The pilot repeats nothing, so it can't show what more trials would gain.")
    if (tasks := min(len(episodes.app) for episodes in agents)) < _FEW_TASKS:
        notes.append(f"The pilot has only {tasks} tasks, so its variances are rough.")
    if axes := _unnamed_axes(results):
        flags = " ".join(f"--axis {shlex.quote(name)}" for name in axes)
        notes.append(
            f"These columns vary within the pilot's tasks: {', '.join(map(repr, axes))}. If you "
            f"set them, add {flags}. Otherwise their effects count as trial noise, and a design "
            "that holds them fixed will have less power than promised."
        )
    return found, notes


def _judge_errors(results: Results, unscored: str) -> tuple[dict[str, Any], list[str]]:
    """Over all agents' labelled trajectories."""
    require_labels(results, results)
    judge, human = results.column("judge"), results.column("human")
    if unscored == "fail":
        judge = np.nan_to_num(judge)
    both = ~np.isnan(judge + human)
    judge, human = judge[both], human[both]
    passes, fails = int(human.sum()), int((1 - human).sum())
    if not passes or not fails:
        raise InputError("The pilot's labels are all alike, so they can't show the judge's errors.")
    found = {
        "false_pass": float(false_pass_rate(judge, human)),
        "false_fail": float(false_fail_rate(judge, human)),
    }
    return found, [
        f"The rate, the variances and the judge's errors come from the {passes:,} passes and "
        f"{fails:,} fails that have labels. `audit` gives the errors' intervals."
    ]


def _unnamed_axes(results: Results) -> list[str]:
    """Unused columns that vary within a configuration as a setting does, not as a measurement."""
    assert results.origin is not None
    configuration = group_codes(results, "agent", "app", "task", *results.axes)
    axes = []
    for name, column in results.origin.others().items():
        level, values = pd.factorize(column)
        cells = combine(configuration, level).max() + 1
        if cells == configuration.max() + 1:
            continue
        numbers = pd.to_numeric(pd.Series(np.asarray(values, object)), errors="coerce")
        repeated_labels = 2 * cells <= len(level) and not (numbers % 1 > 0).any()
        if len(values) <= _FEW_LEVELS or repeated_labels:
            axes.append(name)
    return axes


def _deviations(episodes: Episodes) -> "pd.Series[float]":
    """Task means about their app's, scaled so that products average to a covariance."""
    means, app = episodes.task_means, episodes.app
    sizes = np.bincount(app)[app]
    scale = np.sqrt(sizes / np.where(sizes > 1, sizes - 1, np.nan))
    labels = [episodes.app_labels[app], episodes.task_labels]
    return pd.Series(
        (means - group_means(means, app)[app]) * scale, pd.MultiIndex.from_arrays(labels)
    )
