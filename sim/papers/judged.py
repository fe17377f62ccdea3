"""Results with a judge's verdicts and some human labels, as figures that a fit can aim at.

The figures say how often a verdict of each kind is a true success. Unlike the judge's error rates,
those are right even if the rows to label were chosen by their verdicts.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from sim.core.errors import InputError
from sim.model import Trajectories
from sim.papers.of_rows import figure_of, significant
from sim.studies.plan import PaperFigure

_VERDICTS = {"succeeded": 1, "failed": 0}
_ALIKE = 1.5  # the most by which labels may favour one verdict, and still count as a fair sample
_LEAST_TASKS = 10


class Labels(NamedTuple):
    figures: list[PaperFigure]
    counts: dict[str, int]
    """Each agent's trajectories that have a human label."""


def as_judged(rows: Trajectories, source: str, notes: list[str]) -> Trajectories:
    """The rows with the judge's verdicts as their outcomes, as in a world with a judge."""
    for role, what in ("judge", "verdicts"), ("human", "labels"):
        if not rows.has(role):
            raise InputError(
                f"{source}: a judge is fitted to its verdicts and to human labels, and there are "
                f"no {what}. Name their column with --{role}."
            )
    verdicts, labels = rows.column("judge"), rows.column("human")
    is_labelled = ~np.isnan(verdicts + labels)
    if not is_labelled.any():
        raise InputError(
            f"{source}: no row has both a verdict and a human label, so the judge's errors can't "
            "be fitted. Label some rows, or leave out --human and give the verdicts with --score."
        )
    if not np.isin([verdicts[is_labelled], labels[is_labelled]], (0, 1)).all():
        raise InputError(f"{source}: verdicts and labels must be 0 or 1. Give --threshold.")
    for verdict, word in (1, "passed"), (0, "failed"):
        if (verdicts == verdict).any() and not (verdicts[is_labelled] == verdict).any():
            notes.append(f"No row that the judge {word} has a label, so true success stays open.")
    columns = {
        name: values for name, values in rows.columns.items() if name not in ("failed", "weighting")
    }
    columns |= {"success": verdicts, "score": verdicts, "true_success": labels}
    return dataclasses.replace(rows, columns=columns, weights=None)


def with_every_label(rows: Trajectories) -> Trajectories:
    """A row without a label gets the true rate of the labelled rows that have its verdict."""
    verdicts, labels = rows.column("success"), rows.column("true_success").astype(float)
    for verdict in _VERDICTS.values():
        if (is_missing := np.isnan(labels) & (verdicts == verdict)).any():
            labels[is_missing] = _true_rate(rows, verdict)
    return dataclasses.replace(rows, columns={**rows.columns, "true_success": labels})


def _true_rate(rows: Trajectories, verdict: int) -> float:
    labels = rows.column("true_success")[rows.column("success") == verdict]
    if np.isnan(labels).all():
        word = "passed" if verdict else "failed"
        raise InputError(f"No row that the judge {word} has a label, so true success is unknown.")
    return float(np.nanmean(labels))


def labels_of(rows: Trajectories, trials: int, source: str) -> Labels:
    found = Labels([], {})
    for agent, own in rows.by_agent():
        is_labelled = ~np.isnan(own.column("true_success"))
        found.counts[agent] = int(is_labelled.sum())
        if is_labelled.any():
            found.figures.extend(_figures(own, agent, trials, source))
    return found


def _figures(rows: Trajectories, agent: str, trials: int, source: str) -> list[PaperFigure]:
    is_labelled, verdicts = ~np.isnan(rows.column("true_success")), rows.column("success")
    shares = {
        name: float(is_labelled[verdicts == verdict].mean())
        for name, verdict in _VERDICTS.items()
        if (verdicts == verdict).any()
    }
    is_fair = max(shares.values()) <= _ALIKE * min(shares.values())
    figures = []
    for name, share in shares.items():
        if figure := figure_of(rows, agent, f"true_success[{name}]", source):
            # As many tasks as would have that many trajectories with this verdict.
            n = (is_labelled.mean() if is_fair else share) * len(rows) / trials
            # By trajectory: a mean over tasks would favour those with the more labelled verdict.
            value = round(_true_rate(rows, _VERDICTS[name]), 5)
            figures.append(figure.model_copy(update={"value": value, "n": max(round(n), 1)}))
    if trials > 1 and is_fair:
        for name in "true_pass^2", "share^2[succeeded,true_success 0]":
            figure = figure_of(rows, agent, name, source)
            if figure and figure.n >= _LEAST_TASKS:
                # Where only some of a task's trials have labels, the figure is less exact.
                is_whole = is_labelled.sum() >= figure.n * trials
                error = {} if is_whole else {"se": significant(figure.error)}
                figures.append(figure.model_copy(update=error))
    return figures
