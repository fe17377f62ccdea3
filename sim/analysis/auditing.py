"""`audit`: a judge against human labels."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from sim.analysis import charts
from sim.analysis.agents import (
    UNSCORED,
    check_choices,
    count_unscored,
    having,
    itemized,
    mean_of,
    nested,
    with_columns,
)
from sim.analysis.falloff import bins, quartile_edges
from sim.analysis.findings import Block, Findings, findings_on, points, section, share, span
from sim.core.errors import InputError
from sim.model.columns import group_codes
from sim.model.trajectories import Trajectories
from sim.readers.columns import ReadOptions
from sim.readers.files import Data
from sim.readers.reading import load
from sim.readers.results import Results
from sim.stats.audit import corrected_rate, judge_errors

_SHOWN = {
    "agreement": ("agreement", share),
    "kappa": ("kappa", lambda value: "undefined" if math.isnan(value) else f"{value:.3f}"),
    "false_pass": ("false passes", share),
    "false_fail": ("false fails", share),
    "gap": ("gap", points),
}
Summary = dict[str, Any]


def audit(
    data: Data,
    *,
    judge: str | None = None,
    human: str | None = None,
    steps: str | None = None,
    threshold: float | None = None,
    unscored: str = "skip",
    **columns: Unpack[ReadOptions],
) -> Findings:
    """How often a judge agrees with human labels, and the success rate corrected for its errors.

    Args:
        data: A path, a DataFrame or `Trajectories`; a list of them; or a dict of them by agent.
        judge: The column of the judge's verdicts.
        human: The column of human labels. The rows that have one must be a random part.
        steps: The column of trajectory lengths, for a table of errors by length.
        threshold: The lowest score that passes.
        unscored: "skip" leaves missing verdicts out, and "fail" counts them as failures.
        **columns: How to read the data, as for `analyze`.
    """
    names = {**columns, "judge": judge, "human": human, "steps": steps}
    check_choices(unscored)
    results = load(data, names, ("judge", "human"), threshold)
    rows = itemized(results)
    verdicts = rows.column("judge")
    counted = np.nan_to_num(verdicts) if unscored == "fail" else verdicts
    rows = with_columns(rows, {"judge": counted, UNSCORED: np.isnan(verdicts)})
    require_labels(results, rows)
    notes: list[str] = []
    agents = [_summary(agent, own, notes) for agent, own in rows.by_agent()]
    lengths = _errors_by_length(rows)
    corrected = [agent for agent in agents if 0 < agent["labelled"] < agent["rows"]]
    fate = "count as fails, as asked" if unscored == "fail" else "are left out of the agreement"
    rate = "rubric pass rate" if results.of_rubrics else "success rate"
    blocks: list[Block] = [
        *_error_table(
            "The judge against human labels, with 95% intervals clustered by task. False passes "
            "are a fraction of the humans' fails, and false fails of their passes. The gap is the "
            "judge's rate minus the humans', in points.",
            "agent",
            agents,
        ),
        *(
            f"{agent['agent']}: {agent['unscored']:,} of {agent['rows']:,} rows have no verdict "
            f"from the judge, and {fate}."
            for agent in agents
            if agent["unscored"]
        ),
        *_error_table("By trajectory length, over all agents:", "steps", lengths),
        *section(
            f"The {rate} that humans would give on fresh tasks from the same apps. The "
            "correction holds only if the labelled rows or tasks were picked at random.",
            ("Agent", "Judge's rate", "Corrected", "95% interval", "Labelled"),
            (
                (
                    *(agent["agent"], share(agent["judge_rate"]), share(agent["corrected"])),
                    span(*_estimate(agent, "corrected")[1:]),
                    f"{agent['labelled']:,} of {agent['rows']:,}",
                )
                for agent in corrected
            ),
        ),
    ]
    document = {"agents": agents, "by_length": lengths, "notes": notes}
    records = {"agents": agents, "by_length": lengths}
    drawn = _figures(agents, lengths, corrected, rate)
    return findings_on(results, "Judge audit", document, blocks, records, drawn)


def require_labels(results: Results, rows: Trajectories) -> None:
    """Refuse `rows` of these results unless one has both a verdict and a label."""
    assert results.origin is not None
    if np.isnan(rows.column("judge") + rows.column("human")).all():
        judge, human = (results.origin.columns.get(role, role) for role in ("judge", "human"))
        raise InputError(
            f"No row has both {judge!r} and {human!r}. Label a random sample of the judged rows."
        )


def _errors_by_length(rows: Trajectories) -> list[Summary]:
    column = "steps" if rows.has("steps") else "length"
    if not rows.has(column):
        return []
    steps = rows.column(column).astype(float)
    edges = quartile_edges(steps[~np.isnan(rows.column("human"))])
    return [
        {"steps": label, **_errors(rows.take(np.flatnonzero(inside)))}
        for label, inside in bins(steps, edges).items()
    ]


def _errors(rows: Trajectories) -> Summary:
    task = group_codes(rows, "app", "task")
    judge, human = rows.column("judge"), rows.column("human")
    both = ~np.isnan(judge + human)
    found = judge_errors(judge[both], human[both], task[both])
    return {"compared": int(both.sum())} | {
        name + suffix: float(value)
        for name, values in found.items()
        for suffix, value in zip(("", "_low", "_high"), values, strict=True)
    }


def _summary(name: str, rows: Trajectories, notes: list[str]) -> Summary:
    summary = {
        "agent": name,
        "rows": len(rows),
        "labelled": len(having(rows, "human")),
        "unscored": count_unscored(rows),
        **_errors(rows),
        **dict.fromkeys(("judge_rate", "corrected", "corrected_low", "corrected_high"), math.nan),
    }
    if math.isnan(summary["agreement_low"]):
        notes.append(f"{name}: No intervals: under two tasks have both a verdict and a label.")
    if len(judged := having(rows, "judge")):
        summary["judge_rate"] = mean_of(nested(judged, "judge"))
    if summary["compared"]:
        # Any guess may stand in for a missing verdict: the labels correct it like any error.
        guesses = np.nan_to_num(rows.column("judge"), nan=judged.column("judge").mean())
        guessed = with_columns(rows, {"judge": guesses})
        rate = corrected_rate(nested(guessed, "judge"), rows.column("human"))
        summary |= {"corrected": rate.estimate, "corrected_low": rate.low}
        summary |= {"corrected_high": rate.high}
        notes += [f"{name}: {note}" for note in rate.notes if summary["labelled"] < len(rows)]
    return summary


def _estimate(row: Summary, key: str) -> tuple[float, float, float]:
    return row[key], row[f"{key}_low"], row[f"{key}_high"]


def _error_table(caption: str, key: str, rows: Sequence[Summary]) -> list[Block]:
    lines = []
    for row in rows:
        lead = (row[key], f"{row['compared']:,}")
        for name, (label, show) in _SHOWN.items():
            lines.append((*lead, label, show(row[name]), span(*_estimate(row, name)[1:], show)))
            lead = ("", "")
    return section(caption, (key.title(), "Rows", "Measure", "Estimate", "95% interval"), lines)


def _figures(
    agents: Sequence[Summary], lengths: Sequence[Summary], corrected: Sequence[Summary], rate: str
) -> dict[str, Any]:
    def errors(rows: Sequence[Summary], label: str) -> dict[str, charts.Estimates]:
        return {
            _SHOWN[key][0]: {label.format(**row): _estimate(row, key) for row in rows}
            for key in ("false_pass", "false_fail")
        }

    plot = partial(charts.intervals, axis_label="Estimate and 95% interval")
    drawn = {"errors": partial(plot, "The judge's errors", groups=errors(agents, "{agent}"))}
    if lengths:
        groups = errors(lengths, "{steps} steps")
        drawn["by_length"] = partial(plot, "The judge's errors by length", groups=groups)
    if corrected:
        groups = {
            "corrected": {row["agent"]: _estimate(row, "corrected") for row in corrected},
            "judge": {row["agent"]: (row["judge_rate"], math.nan, math.nan) for row in corrected},
        }
        drawn["corrected"] = partial(plot, rate.capitalize(), groups=groups)
    return drawn
