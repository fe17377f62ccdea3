"""The figures that a paper would print for some result files, and the shape of their tasks."""

import dataclasses
import itertools
import math
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from sim.core.errors import InputError
from sim.model import Trajectories, registry
from sim.model.columns import group_codes
from sim.model.masks import MAX_RUBRICS
from sim.papers import Paper, check_limits
from sim.papers.of_rows import figure_of
from sim.papers.rows import group_label
from sim.papers.tasks import Kind
from sim.readers.attempts import first_attempts, stop_at_success
from sim.studies.plan import PaperFigure

_LEAST_TASKS = 10
"""Behind a bin's figures, or pass^k. With fewer, a fit would take them for surer than they are."""
_MOST_GROUP_EFFECTS = 60
"""Each agent gets an effect for each group, so many of both are left as one pool."""
_FEW_TRIALS = 8
_TASK_AXES = ("group", "apps", "rubrics", "length")


def scored(rows: Trajectories, source: str, notes: list[str]) -> tuple[Trajectories, int]:
    """The trajectories that have an outcome, and the trials of a task that all agents have."""
    check_limits(source, len(rows.agents), 0)
    if rows.axes:
        notes.append(f"A task's configurations ({', '.join(rows.axes)}) are treated as its trials.")
    rows = dataclasses.replace(rows, axes=())
    places = np.flatnonzero(~np.isnan(rows.column("success").astype(float)))
    if not len(places):
        raise InputError(f"{source}: no trajectory has an outcome.")
    rows = rows.take(places)
    if stop_at_success(rows):
        rows = first_attempts(rows)
        notes.append("Only first attempts are fitted, since the others were made after a failure.")
    trials = [usual_trials(own) for _, own in rows.by_agent() if len(own)]
    if min(trials) < max(trials):
        notes.append(
            f"The agents differ in their trials. All are treated as having {min(trials)}, so the "
            "intervals of those with more are too wide. To use every trial, fit them apart."
        )
    return rows, min(trials)


def usual_trials(rows: Trajectories) -> int:
    """The usual count; or less, if the tasks with fewer make the rate much less exact."""
    counts = np.unique(group_codes(rows, "app", "task"), return_counts=True)[1]
    usual = Counter(counts.tolist()).most_common(1)[0][0]
    harmonic_mean = 1 / float(np.mean(1 / counts))
    return min(int(usual), round(harmonic_mean))


def paper_of(
    rows: Trajectories, trials: int, source: str, notes: list[str]
) -> tuple[Paper, list[Kind]]:
    """Each agent's figures, and the tasks. `rows` and `trials` are as `scored` gives them."""
    task = group_codes(rows, "app", "task")
    tasks = _task_table(rows, task, notes)
    labels = _bin_labels(tasks, len(rows.agents), notes)
    if not any(registry.parse_bin(label).names for label in labels):
        tasks = tasks.drop(columns="group", errors="ignore")

    paper = Paper([], {}, notes, trials, {"": len(tasks)})
    if is_too_few := trials > 1 and len(tasks) < _LEAST_TASKS:
        notes.append(
            f"Under {_LEAST_TASKS} tasks can't show how much tasks differ, so pass^k and pass@k "
            "are not fitted."
        )
    overall, binned = _statistics(rows, 1 if is_too_few else trials)
    for agent, own in rows.by_agent():
        if not len(own):
            continue
        paper.models[str(agent)] = {}
        # Success and score in bins that cover the tasks already give their overall values.
        names = [f"{name}[{label}]" for label in labels for name in binned]
        names += [name for name in overall if not labels or name not in binned]
        for name in names:
            if figure := figure_of(own, str(agent), name, source):
                paper.figures.append(figure)
    if len(paper.models) > 1 and math.isfinite(value := rows["disagreement"]):
        paper.figures.append(
            PaperFigure(
                measurement="disagreement", value=round(value, 5), n=len(tasks), source=source
            )
        )
    check_limits(source, len(paper.models), len(paper.figures))
    return paper, _kinds(tasks)


def _statistics(rows: Trajectories, trials: int) -> tuple[list[str], list[str]]:
    """The statistics to give for all tasks; and those of them to give for each bin."""
    binned = ["success"]
    if not np.array_equal(rows.column("score"), rows.column("success"), equal_nan=True):
        binned.append("score")
    # With few trials, the other pass^k and pass@k follow from these.
    k = min(trials, _FEW_TRIALS)
    repeats = ["pass^2", f"pass^{k}", f"pass@{k}"][: k - 1]
    if trials > k:
        between = [round(math.sqrt(k * trials))] if trials >= 4 * k else []
        repeats += [f"pass{sign}{k}" for k in (*between, trials) for sign in "^@"]
    amounts = [quantity.name for quantity in registry.amounts() if rows.has(quantity.name)]
    return [*binned, *repeats, *amounts], binned


def _task_table(rows: Trajectories, task: Any, notes: list[str]) -> pd.DataFrame:
    """A row for each task, with the attributes that every task has."""
    table = pd.DataFrame(index=np.unique(task))
    for attribute in _TASK_AXES:
        column = registry.AXES[attribute].column
        if not rows.has(column):
            continue
        values = pd.Series(rows.column(column)).groupby(task).max()
        if attribute == "group":
            table[attribute] = [str(rows.labels[column][code]) or "none" for code in values]
        elif not (values > 0).all():
            notes.append(f"Some tasks lack their {attribute}, so the plan leaves that out.")
        elif attribute == "rubrics" and values.max() > MAX_RUBRICS:
            notes.append(f"Tasks with over {MAX_RUBRICS} rubrics are given {MAX_RUBRICS}.")
            table[attribute] = values.clip(upper=MAX_RUBRICS).astype(int)
        else:
            table[attribute] = values if attribute == "length" else values.astype(int)
    if {"length", "rubrics"} <= set(table) and (table["length"] == table["rubrics"]).all():
        del table["length"]  # which is the world's default
    if "rubrics" in table and (table["rubrics"] == 1).all():
        del table["rubrics"]
    if rows.weights is not None and "rubrics" in table and rows.has("weighting"):
        weighting = pd.Series(rows.column("weighting")).groupby(task).first()
        own = [rows.weights[code, :k] for code, k in zip(weighting, table["rubrics"], strict=True)]
        if all((weights > 0).all() for weights in own):
            table["weights"] = ["/".join(f"{weight:.4g}" for weight in each) for each in own]
    return table


def _bin_labels(tasks: pd.DataFrame, agents: int, notes: list[str]) -> list[str]:
    """Bins that cover the tasks: thirds by length, apps or rubrics; or else the groups."""
    for attribute in "length", "apps", "rubrics":
        if attribute in tasks and len(labels := _thirds(attribute, tasks[attribute])) > 1:
            return labels
    if "group" not in tasks or len(sizes := tasks["group"].value_counts(sort=False)) == 1:
        return []
    if sizes.min() < _LEAST_TASKS or agents * (len(sizes) - 1) > _MOST_GROUP_EFFECTS:
        notes.append("The groups are too many or too small to fit apart, so they are pooled.")
        return []
    return [group_label(str(group)) for group in sizes.index]


def _thirds(attribute: str, values: "pd.Series[Any]") -> list[str]:
    cuts: list[Any] = []
    ends: list[Any]
    for cut in np.quantile(values, [1 / 3, 2 / 3], method="higher").tolist():
        below = (values < cut) & (values >= (cuts[-1] if cuts else 0))
        if min(below.sum(), (values >= cut).sum()) >= _LEAST_TASKS:
            cuts.append(cut)
    if not cuts:
        return []
    prefix = "" if attribute == "apps" else f"{attribute} "
    if attribute == "length":
        ends = [np.format_float_positional(cut, trim="-") for cut in cuts]
        closed = [f"<{ends[0]}", *(f"{low}-<{high}" for low, high in itertools.pairwise(ends))]
    else:
        ends = [int(values.min()), *cuts]
        pairs = [(low, high - 1) for low, high in itertools.pairwise(ends)]
        closed = [str(low) if low == high else f"{low}-{high}" for low, high in pairs]
    return [prefix + label for label in (*closed, f"{ends[-1]}+")]


def _kinds(tasks: pd.DataFrame) -> list[Kind]:
    if tasks.columns.empty:
        return [{"count": len(tasks)}]
    counted = tasks.groupby(list(tasks.columns)).size().reset_index(name="count")
    return [
        {"count": kind["count"], **{str(key): value for key, value in kind.items()}}
        for kind in counted.to_dict("records")
    ]
