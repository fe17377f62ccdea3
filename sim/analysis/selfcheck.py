"""A file's own headline figure beside ours, with the reason for any difference."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sim.analysis.agents import OUTCOME, Agents, app_names, having, leaves_some_out
from sim.analysis.findings import Block, section
from sim.model.columns import group_codes
from sim.model.trajectories import Trajectories
from sim.output.text import percent
from sim.readers.results import Results, Stated
from sim.stats.groups import group_means


def beside_stated(
    results: Results, agents: Agents, summaries: Mapping[str, dict[str, Any]]
) -> list[Block]:
    """Add `stated` to each agent's part of the JSON, and give what to print."""
    origin = results.origin
    assert origin is not None
    for summary in summaries.values():
        summary["stated"] = []
    if not any(origin.stated):
        return []
    files = {agent: np.unique(rows.column("file_number")) for agent, rows in agents.items()}
    agents_in_file = np.bincount(np.concatenate(list(files.values())))
    for agent, rows in agents.items():
        for file in files[agent]:
            stated = origin.stated[file]
            if not stated or agents_in_file[file] > 1:  # a figure over several agents is nobody's
                continue
            in_file = rows.take(np.flatnonzero(rows.column("file_number") == file))
            is_whole = len(in_file) == len(rows)
            ours = summaries[agent]["estimate"] if is_whole else _task_mean(in_file, OUTCOME)
            agrees = _is_rounded(stated.value, ours)
            summaries[agent]["stated"].append(
                {
                    "file": str(origin.paths[file]),
                    "name": stated.name,
                    "value": stated.value,
                    "ours": ours,
                    "agrees": agrees,
                    "reason": None if agrees else _reason(stated, in_file, origin.threshold),
                }
            )
    return _blocks([check for summary in summaries.values() for check in summary["stated"]])


def _blocks(checks: Sequence[dict[str, Any]]) -> list[Block]:
    if len(checks) == 1:
        (check,) = checks
        states = f"The file states {percent(check['value'], 1)} ({check['name']})"
        if check["agrees"]:
            return [f"{states}, which agrees."]
        return [f"{states}, and ours is {percent(check['ours'], 1)}. {check['reason']}"]
    reasons = dict.fromkeys(check["reason"] for check in checks if check["reason"])
    marks = {reason: f"see ({number})" for number, reason in enumerate(reasons, 1)}
    return [
        *section(
            "Each file's own figure, beside ours for that file:",
            ("File", "States", "Ours", "Check"),
            (
                (
                    name,
                    percent(check["value"], 1),
                    percent(check["ours"], 1),
                    marks.get(check["reason"], "agrees"),
                )
                for name, check in zip(_short_names(checks), checks, strict=True)
            ),
        ),
        *(f"({number}) {reason}" for number, reason in enumerate(reasons, 1)),
    ]


def _short_names(checks: Sequence[dict[str, Any]]) -> list[str]:
    """The paths without the folders that all of them share."""
    paths = [Path(check["file"]).parts for check in checks]
    while paths and all(len(parts) > 1 and parts[0] == paths[0][0] for parts in paths):
        paths = [parts[1:] for parts in paths]
    return ["/".join(parts) for parts in paths]


def _reason(stated: Stated, rows: Trajectories, threshold: float | None) -> str:
    for rate, reason in _other_ways(rows):
        if _is_rounded(stated.value, rate):
            return reason
    if threshold is not None:
        return "Ours is the rate of scores that reach --threshold, which the file knows nothing of."
    if stated.reason:
        return f"{stated.reason[0].upper()}{stated.reason[1:]}."
    return (
        "Neither unscored trajectories nor weighting explains the difference. Check that the "
        "score is the right column, and that the file has all of the run's results."
    )


def _other_ways(rows: Trajectories) -> Iterator[tuple[float, str]]:
    """The rates that other programs would give, each with how it differs from ours."""
    yield _task_mean(rows, OUTCOME), "The file weighs tasks equally, as --weighting tasks does."
    by_trajectory = "weighs trajectories equally, and so a task with more trials counts for more"
    yield _row_mean(rows, OUTCOME), f"The file {by_trajectory}."
    if leaves_some_out(rows):
        failed = "The file counts unscored trajectories as failures, as --unscored fail does"
        weighs = ", and weighs tasks equally" if len(app_names(rows)) > 1 else ""
        yield _task_mean(rows, "worst_case"), f"{failed}{weighs}."
        yield _row_mean(rows, "worst_case"), f"{failed}, and {by_trajectory}."
    else:
        settled = rows.take(np.flatnonzero(rows.column("worst_case") == rows.column("best_case")))
        left_out = "The file leaves out unscored trajectories, which here count as failures."
        yield _task_mean(settled, OUTCOME), left_out
        yield _row_mean(settled, OUTCOME), left_out
    if rows.has("worst_score"):
        of_score = "The file gives the mean score, and ours is the perfect rate."
        yield _row_mean(rows, "worst_score"), of_score


def _row_mean(rows: Trajectories, column: str) -> float:
    known = having(rows, column)
    return float(known.column(column).mean()) if len(known) else math.nan


def _task_mean(rows: Trajectories, column: str) -> float:
    known = having(rows, column)
    if not len(known):
        return math.nan
    return float(group_means(known.column(column), group_codes(known, "app", "task")).mean())


def _is_rounded(stated: float, rate: float) -> bool:
    """Whether a stated figure is `rate`, perhaps rounded to a whole percent or finer."""
    if math.isnan(rate):
        return False
    digits = next((d for d in range(2, 6) if math.isclose(round(stated, d), stated)), 6)
    return bool(abs(stated - rate) <= 0.5 * 10.0**-digits + 1e-12)
