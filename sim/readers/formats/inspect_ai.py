"""Inspect's logs, through its own reader."""

import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sim.core.errors import InputError
from sim.parsing.cells import column_key
from sim.readers.columns import Request, usual, usual_names
from sim.readers.source import NOTE, PROBLEM, Record, Source, Stated, from_records, total

_FORMAT, _TASK_NAME = "Inspect", "inspect_task"
_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_SPENT = {
    "steps": "turn_count",
    "cost": "total_cost",
    "tokens": "total_tokens",
    "seconds": "total_time",
}
_TRANSCRIPT = {"messages", "events", "store", "attachments"}


def source(path: Path, asked: Request) -> Source:
    """A record for each sample and epoch that the log's header promises."""
    log = _read(path)
    graded = {(sample.id, sample.epoch): _scores(sample) for sample in log.samples}
    # The header's order, since the first sample may lack the first scorer's verdict.
    order = {scorer.name: rank for rank, scorer in enumerate(log.eval.scorers or ())}
    scorers = sorted(
        dict.fromkeys(name for scores in graded.values() for name in scores),
        key=lambda name: order.get(name.split(".")[0], len(order)),
    )
    figures = _figures(log, scorers)
    main = "score" if "score" in scorers or not scorers else scorers[0]
    if getattr(log.eval, "headline_metric", None):
        main = next(iter(figures), main)
    records = list(_records(log, graded, scorers, main))
    if len(scorers) > 1 and "score" in asked.outcomes and "score" not in asked.named:
        records[0][NOTE] = f"the score is {main!r}, of {', '.join(scorers)}. --score picks another"
    stated = figures.get((asked.named.get("score") or [main])[0])
    roles = _roles()
    if all(record.get("turn_count") is None for record in records):  # an older Inspect
        roles["steps"] = ("message_count",)
    if "message_count" in (*roles["steps"], *asked.named.get("steps", ())):
        _count_messages(path, records)
    return from_records(path, records, _FORMAT, roles=roles, stated=stated)


def _roles() -> dict[str, tuple[str, ...]]:
    """A scorer may have any name, so no other column is looked for under a usual one."""
    roles: dict[str, tuple[str, ...]] = dict.fromkeys(usual_names().keys() - {"judge", "human"}, ())
    roles |= {role: (role,) for role in ("score", "agent", "app", "trial")}
    return roles | {"task": ("task_id",)} | {role: (name,) for role, name in _SPENT.items()}


def _count_messages(path: Path, records: Sequence[Record]) -> None:
    """The samples were read without their messages, but their summaries have the count."""
    from inspect_ai.log import read_eval_log_sample_summaries

    summaries = read_eval_log_sample_summaries(path.resolve())
    counts = {(own.id, own.epoch): getattr(own, "message_count", None) for own in summaries}
    for record in records:
        record["message_count"] = counts.get((record["task_id"], record["trial"]))


def _spent(sample: Any) -> Record:
    """Tokens and cost are those of all the sample's models, a grader included."""
    usage = sample.model_usage.values()
    return {
        "turn_count": getattr(sample, "turn_count", None),
        "total_cost": total(getattr(own, "total_cost", None) for own in usage),
        "total_tokens": total(own.total_tokens for own in usage) or None,
        "total_time": sample.total_time,
    }


def _read(path: Path) -> Any:
    """Whole samples, since their summaries drop long metadata and the history of a score."""
    try:
        from inspect_ai.log import read_eval_log
    except ImportError:
        raise InputError(
            f"{path}: this needs the extra `inspect`: pip install inspect-ai"
        ) from None
    can_exclude = "exclude_fields" in inspect.signature(read_eval_log).parameters
    options: dict[str, Any] = {"exclude_fields": set(_TRANSCRIPT)} if can_exclude else {}
    try:
        log = read_eval_log(path.resolve(), **options)
    except Exception as error:  # zip, zstd, JSON and pydantic each raise their own
        reason = str(error).split("\n")[0]
        raise InputError(
            f"{path}: Inspect can't read this log ({reason}). Copy it again."
        ) from None
    if not log.samples:
        raise InputError(f"{path}: this log holds no samples. Run the task with samples logged.")
    return log


def _records(
    log: Any, graded: Mapping[tuple[Any, int], Record], scorers: Sequence[str], main: str
) -> Iterator[Record]:
    run, samples = log.eval, {(sample.id, sample.epoch): sample for sample in log.samples}
    epochs = range(1, (run.config.epochs or 1) + 1)
    planned = [(name, epoch) for name in run.dataset.sample_ids or () for epoch in epochs]
    shared = _shared_metadata(log.samples)
    # Metadata comes with the dataset, so a key such as `model` or `correct` must take no role.
    taken = {
        column_key(name)
        for names in (*(usual(role) for role in ("score", "agent", "judge", "human")), scorers)
        for name in names
    } | {column_key(name) for name in ("task_id", "trial", "app", "metadata")}
    app = next((key for key in usual("app") if any(key in s.metadata for s in log.samples)), None)
    for key in dict.fromkeys([*planned, *samples]):
        sample = samples.get(key)
        metadata = shared.get(key[0], {}) if sample is None else sample.metadata
        yield {
            **{name: value for name, value in metadata.items() if column_key(name) not in taken},
            **({} if sample is None else _spent(sample)),
            **dict.fromkeys(["score", *scorers]),
            **_outcome(sample, graded.get(key, {}), main),
            "metadata": metadata,
            "task_id": key[0],
            "trial": key[1],
            "agent": run.model,
            "app": metadata.get(app, "unknown") if app else run.task,
            _TASK_NAME: run.task,
        }


def _shared_metadata(samples: Sequence[Any]) -> dict[Any, Record]:
    """What all of a sample's epochs agree on, which a missing epoch is given."""
    shared: dict[Any, Record] = {}
    for sample in samples:
        earlier = shared.get(sample.id, sample.metadata)
        shared[sample.id] = {k: v for k, v in earlier.items() if sample.metadata.get(k) == v}
    return shared


def _outcome(sample: Any, scores: Record, main: str) -> Record:
    if sample is None:
        return {PROBLEM: "planned, but not in the log"}
    if getattr(sample, "invalidation", None):
        return {PROBLEM: "marked as invalid"}
    # A sample that crashed has a score under `score_on_error`, or if someone gave it one.
    if scores.get(main) is not None:
        return scores | {"score": scores[main]}
    return scores | {PROBLEM: "crashed" if sample.error else f"no verdict from {main!r}"}


def _scores(sample: Any) -> Record:
    values: Record = {}
    for scorer, score in (sample.scores or {}).items():
        parts = score.value if isinstance(score.value, Mapping) else {None: score.value}
        if _grader_failed(score):
            parts = dict.fromkeys(parts)
        for key, value in parts.items():
            blank = isinstance(value, float) and math.isnan(value)
            name = scorer if key is None else f"{scorer}.{key}"
            values[name] = None if blank else _GRADES.get(str(value), value)
    return values


def _grader_failed(score: Any) -> bool:
    """An edit that gives a value leaves the failure's reason and explanation in place."""
    if any(edit.value != "UNCHANGED" for edit in getattr(score, "history", [])[1:]):
        return False
    # Older versions of Inspect log an unreadable grade as "I", and only explain it.
    unreadable = (score.explanation or "").startswith("Grade not found in model output")
    return unreadable or getattr(score, "reason", None) in ("grader_failed", "scoring_failed")


def _figures(log: Any, scorers: Sequence[str]) -> dict[str, Stated]:
    """Inspect's own figure for each of the score columns, with its headline first."""
    results = log.results.scores if log.results else []
    listed = [(score, name) for score in results for name in score.metrics]
    if headline := getattr(log.results, "headline", None):
        wanted = (headline.scorer, headline.score, headline.reducer, headline.metric)
        listed.sort(key=lambda at: (at[0].scorer, at[0].name, at[0].reducer, at[1]) != wanted)
    figures: dict[str, Stated] = {}
    for score, metric in listed:
        column = score.name if score.name in scorers else f"{score.scorer}.{score.name}"
        value = float(score.metrics[metric].value)
        if column in scorers and math.isfinite(value):
            reason = _reason(metric, score.reducer, log.samples)
            figures.setdefault(column, Stated(f"{metric} of {column}", value, reason))
    return figures


def _reason(metric: str, reducer: str | None, samples: Sequence[Any]) -> str:
    if metric not in ("accuracy", "mean"):
        return f"Inspect's headline is the metric {metric!r}, and ours is the mean score"
    if reducer not in (None, "mean"):
        return f"Inspect reduces a task's trials with {reducer!r}, and we take their mean"
    scores = [score for sample in samples for score in (sample.scores or {}).values()]
    if any(getattr(score, "history", None) for score in scores):
        return "scores were edited, and Inspect's figure may be older than the edits"
    if any(getattr(sample, "invalidation", None) for sample in samples):
        return "Inspect's figure includes the samples that were marked as invalid"
    return ""


def separate_tasks(sources: list[Source]) -> list[Source]:
    """Where one model ran several of Inspect's tasks, their samples' ids may be the same."""
    logs = [source.records[0] for source in sources if source.format == _FORMAT]
    runs = {(first["agent"], first[_TASK_NAME]) for first in logs}
    if len(runs) == len({agent for agent, _ in runs}):
        return sources
    separated = []
    for found in sources:
        if found.format == _FORMAT:
            rows = [
                row | {"task_id": f"{row[_TASK_NAME]}/{row['task_id']}"} for row in found.records
            ]
            found = found.with_records(rows)
        separated.append(found)
    return separated
