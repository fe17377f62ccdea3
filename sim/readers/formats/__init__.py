"""Other programs' result files, as flat records. docs/readers.md describes each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sim.core.errors import InputError
from sim.parsing.refusal import Refusal
from sim.parsing.sheet import dig
from sim.readers.columns import OUTCOMES, Request, amounts, usual
from sim.readers.formats import (
    agent_company,
    digiworld,
    harbor,
    mind2web,
    taubench,
    terminal_bench,
)
from sim.readers.layouts import has_key, nested_scores, trials_of
from sim.readers.source import TABLE, Record, Source, from_records
from sim.readers.spending import USAGE

_SAMPLE = 200


def recognise(
    path: Path, records: list[Record], asked: Request, unit: str, places: Sequence[Any] = ()
) -> Source:
    """JSON records as a source: in a benchmark's format if their keys show one, or as they are."""
    places = places or range(1, len(records) + 1)
    for place, record in zip(places, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(f"{path}, {unit} {place}: give an object with a task and a score.")
    keys = dict.fromkeys(key for record in records for key in record)
    where: dict[str, Any] = {"unit": unit, "places": places}

    def has(*names: str) -> bool:
        return all(name in keys for name in names)

    if has("data_src", "metrics"):
        return digiworld.source(path, records)
    judged = has("task_id", "predicted_label") or has("task_id", "final_eval")
    # Any classifier's output may have a predicted_label, beside a score of its own.
    if judged and (
        has("evaluation_details") or has("key_points") or not has_key(keys, usual("score"))
    ):
        found = list(mind2web.verdict_records(records))
        return from_records(path, found, mind2web.VERDICTS, roles=mind2web.ROLES, **where)
    if has("task_id") and any(key.endswith(mind2web.HUMAN_LABEL) for key in keys):
        found = list(mind2web.label_records(records))
        return from_records(path, found, mind2web.LABELS, roles=mind2web.ROLES)
    if has("task_id", "reward", "info"):
        return from_records(path, map(taubench.result_record, records), taubench.FIRST, **where)
    if has("task_id", "is_resolved", "parser_results"):
        return terminal_bench.source(path, records, asked, unit, places)
    if has("task_name", "verifier_result"):
        return harbor.source(path, records, unit, places)
    if has("task_id", "reward_info", "termination_reason"):
        return from_records(
            path, map(taubench.simulation_record, records), taubench.SECOND, **where
        )
    if has("checkpoints", "final_score"):
        found = list(map(agent_company.task_record, records))
        return from_records(path, found, "TheAgentCompany", **where)
    return _plain(path, records, asked, unit, places)


def _plain(
    path: Path, records: list[Record], asked: Request, unit: str, places: Sequence[Any]
) -> Source:
    """Records of no known format. Their trials, score and amounts may lie inside them."""
    rows, where = [], []
    for place, record in zip(places, records, strict=True):
        trials = trials_of(record, asked) or [record]
        rows += trials
        where += [place] * len(trials)
    source = from_records(path, rows, TABLE, unit, where)
    roles = {}
    for role in amounts():
        inner = [f"{outer}.{name}" for outer in USAGE for name in usual(role)]
        if found := [n for n in inner if any(dig(row, n) is not None for row in rows[:_SAMPLE])]:
            roles[role] = (*usual(role), found[0])
    is_scored = any(name in source.sheet for name in asked.names_for(*OUTCOMES, "successes"))
    if "score" in asked.outcomes and not is_scored and "score" not in asked.named:
        scores = tuple(dict.fromkeys(name for row in rows[:_SAMPLE] for name in nested_scores(row)))
        if len(scores) > 1:
            listed = " or ".join(map(repr, scores[:6]))
            problem = f"{path}: the score may be {listed}. Name one with --score."
            raise Refusal(problem, columns={"score": scores[0]})
        roles |= {"score": scores} if scores else {}
    return replace(source, roles=roles)
