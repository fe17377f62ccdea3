"""Lists of resolved task ids, as in SWE-bench's reports and its leaderboard's results.json."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sim.core.errors import InputError
from sim.parsing.account import PassedOver
from sim.readers.source import NOTE, Record, Source, Stated, from_records

FORMAT = "lists of ids"
_RESOLVED = ("resolved_ids", "resolved")
_UNRESOLVED = ("unresolved_ids", "unresolved")
_LOST = ("error_ids", "incomplete_ids", "no_logs")
_OTHERS = ("empty_patch_ids", "completed_ids", "no_generation", "generated")


def is_report(whole: Record) -> bool:
    """Terminal-Bench has such lists too, beside the results themselves."""
    has_records = any(isinstance(v, list) and v and isinstance(v[0], dict) for v in whole.values())
    return not has_records and any(_is_ids(whole.get(name)) for name in _RESOLVED)


def _is_ids(value: Any) -> bool:
    return isinstance(value, list) and all(type(item) in (str, int) for item in value)


def source(path: Path, report: Record, total: int | None) -> Source:
    """A record for each task. Every one that is not resolved fails, as on the leaderboard."""

    def ids(*names: str) -> dict[Any, None]:
        lists = [report[name] for name in names if _is_ids(report.get(name))]
        return dict.fromkeys(task for listed in lists for task in listed)

    resolved, tasks = ids(*_RESOLVED), ids(*_RESOLVED, *_UNRESOLVED, *_LOST, *_OTHERS)
    own_total = report.get("total_instances")
    total = total or own_total
    # The harness lists every prediction as submitted, even if it was asked to run only some.
    not_run = [task for task in ids("submitted_ids") if task not in tasks]
    if not total or len(tasks) + len(not_run) <= total:
        tasks, not_run = tasks | dict.fromkeys(not_run), []
    if not total:
        if not any(name in report for name in _UNRESOLVED):
            raise InputError(
                f"{path}: this lists {len(resolved):,} resolved tasks, but not how many there "
                "were. Give --total, such as 500 for SWE-bench Verified."
            )
        total = len(tasks)
    if not len(tasks) <= total <= 10**6:
        raise InputError(f"{path}: this names {len(tasks):,} tasks. Correct the total, {total:,}.")
    records: list[Record] = [{"task": task, "resolved": task in resolved} for task in tasks]
    records += [{"task": None, "resolved": False} for _ in range(total - len(tasks))]
    if lost := ids(*_LOST).keys() - resolved.keys():
        records[0][NOTE] = f"{len(lost):,} tasks with an error or no run count as failures"
    stated = None
    if own_total and "resolved_instances" in report:
        stated = Stated(
            "resolved_instances / total_instances", report["resolved_instances"] / own_total
        )
    found = from_records(path, records, FORMAT, stated=stated)
    passed_over = [PassedOver("row", 1, "submitted but not run", str(task)) for task in not_run]
    return replace(found, sheet=replace(found.sheet, passed_over=tuple(passed_over)))


def name_unlisted(sources: list[Source]) -> list[Source]:
    """Name the failures that a report only counts, so that agents can be paired on them.

    They are the tasks that the other reports name, and then tasks that no agent resolved.
    """
    reports = [source.records for source in sources if source.format == FORMAT]
    known = dict.fromkeys(row["task"] for rows in reports for row in rows)
    known.pop(None, None)
    completed = []
    for found in sources:
        if found.format == FORMAT:
            rows = [row for row in found.records if row["task"] is not None]
            own, total = {row["task"] for row in rows}, len(found.records)
            if len(own) < total < len(known):
                raise InputError(
                    f"{found.path}: the files name {len(known):,} tasks between them, which is "
                    f"more than its total of {total:,}. Give the reports of one benchmark."
                )
            others = [task for task in known if task not in own]
            others += [f"unlisted {number}" for number in range(1, total - len(known) + 1)]
            rows += [{"task": task, "resolved": False} for task in others[: total - len(rows)]]
            found = found.with_records(rows)
        completed.append(found)
    return completed
