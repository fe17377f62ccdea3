"""A file's own headline figure beside ours, with the reason for any difference."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sim.analysis.findings import Block, section
from sim.analysis.outcomes import Outcomes
from sim.output.text import percent
from sim.readers.joining import FILE, group_keys
from sim.readers.rows import Rows
from sim.readers.source import Stated


def beside_stated(
    rows: Rows, agents: Sequence[Outcomes], summaries: Sequence[dict[str, Any]]
) -> list[Block]:
    """Add `stated` to each agent's summary, and give what to print.

    Args:
        rows: What was read, with each file's stated figure.
        agents: Each agent's trajectories.
        summaries: Each agent's part of the JSON document, in the same order.
    """
    for summary in summaries:
        summary["stated"] = []
    if not any(rows.stated):
        return []
    agents_in_file = rows.frame.groupby(FILE)["agent"].nunique()
    for agent, summary in zip(agents, summaries, strict=True):
        for file, frame in agent.frame.groupby(FILE):
            assert isinstance(file, int)
            # A figure over several agents is nobody's.
            if (stated := rows.stated[file]) and agents_in_file[file] == 1:
                is_whole = len(frame) == len(agent.frame)
                ours = summary["estimate"] if is_whole else _task_mean(frame, "score")
                agrees = _is_rounded(stated.value, ours)
                summary["stated"].append(
                    {
                        "file": str(rows.paths[file]),
                        "name": stated.name,
                        "value": stated.value,
                        "ours": ours,
                        "agrees": agrees,
                        "reason": None if agrees else _reason(stated, frame, agent, rows),
                    }
                )
    return _blocks([check for summary in summaries for check in summary["stated"]])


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


def _reason(stated: Stated, frame: pd.DataFrame, agent: Outcomes, rows: Rows) -> str:
    for rate, reason in _other_ways(frame, agent):
        if _is_rounded(stated.value, rate):
            return reason
    if rows.threshold is not None:
        return "Ours is the rate of scores that reach --threshold, which the file knows nothing of."
    if stated.reason:
        return f"{stated.reason[0].upper()}{stated.reason[1:]}."
    return (
        "Neither unscored trajectories nor weighting explains the difference. Check that the "
        "score is the right column, and that the file has all of the run's results."
    )


def _other_ways(frame: pd.DataFrame, agent: Outcomes) -> Iterator[tuple[float, str]]:
    """The rates that other programs would give, each with how it differs from ours."""
    yield _task_mean(frame, "score"), "The file weighs tasks equally, as --weighting tasks does."
    by_trajectory = "weighs trajectories equally, and so a task with more trials counts for more"
    yield frame["score"].mean(), f"The file {by_trajectory}."
    if agent.failed_unscored:
        scored = frame[frame["worst"] == frame["best"]]
        left_out = "The file leaves out unscored trajectories, which here count as failures."
        yield _task_mean(scored, "score"), left_out
        yield scored["score"].mean(), left_out
    else:
        failed = "The file counts unscored trajectories as failures, as --unscored fail does"
        weighs = ", and weighs tasks equally" if frame["app"].nunique() > 1 else ""
        yield _task_mean(frame, "worst"), f"{failed}{weighs}."
        yield frame["worst"].mean(), f"{failed}, and {by_trajectory}."
    if "weighted" in frame:
        yield (
            frame["weighted"].mean(),
            "The file gives the mean score, and ours is the perfect rate.",
        )


def _task_mean(frame: pd.DataFrame, column: str) -> float:
    return float(frame[column].groupby(group_keys(frame[["app", "task"]])).mean().mean())


def _is_rounded(stated: float, rate: float) -> bool:
    """Whether a stated figure is `rate`, perhaps rounded to a whole percent or finer."""
    if math.isnan(rate):
        return False
    digits = next((d for d in range(2, 6) if math.isclose(round(stated, d), stated)), 6)
    return bool(abs(stated - rate) <= 0.5 * 10.0**-digits + 1e-12)
