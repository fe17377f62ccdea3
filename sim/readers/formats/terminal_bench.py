"""Terminal-Bench's results.json, with each test as a rubric."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sim.readers.columns import Request
from sim.readers.source import NOTE, Record, Source, from_records, seconds_between, total

_ROLES = {"task": ("task_id",), "score": ("is_resolved",)}


def source(
    path: Path, trials: Sequence[Record], asked: Request, unit: str, places: Sequence[Any]
) -> Source:
    """A record for each test, or for each trial if the user names a score or wants no rubrics."""
    by_test = "score" in asked.outcomes and not {"score", "rubric"} & asked.named.keys()
    seen: Counter[str] = Counter()
    records, where = [], []
    for place, trial in zip(places, trials, strict=True):
        seen[trial["task_id"]] += 1
        record = _spent(trial) | trial | {"trial": seen[trial["task_id"]]}
        for test in _tests(trial) if by_test else [{}]:
            records.append(record | test)
            where.append(place)
    lost = Counter(t.get("failure_mode") or "unset" for t in trials if t.get("is_resolved") is None)
    if lost:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in lost.most_common())
        records[0][NOTE] = f"{lost.total():,} of {len(trials):,} trials have no result: {causes}"
    return from_records(path, records, "Terminal-Bench", unit=unit, places=where, roles=_ROLES)


def _spent(trial: Record) -> Record:
    """An agent that is installed in the container reports 0 tokens, which means unknown."""
    tokens = total(trial.get(f"total_{kind}_tokens") for kind in ("input", "output"))
    seconds = seconds_between(trial.get("trial_started_at"), trial.get("trial_ended_at"))
    return {"tokens": tokens or None, "seconds": seconds}


def _tests(trial: Record) -> list[Record]:
    results, resolved = trial.get("parser_results") or {}, trial.get("is_resolved")
    if resolved is None or not results:
        return [{"rubric_id": None}]
    if resolved != all(status == "passed" for status in results.values()):
        note = "where a trial's tests disagree with its is_resolved, that is its only rubric"
        return [{"rubric_id": "is_resolved", NOTE: note}]
    # The parser appends the error to a failed test's name.
    names = [name.split(" - ")[0] for name in results]
    if len(set(names)) < len(names):
        names = list(results)
    return [
        {"rubric_id": name, "is_resolved": status == "passed"}
        for name, status in zip(names, results.values(), strict=True)
    ]
