"""Online-Mind2Web's human labels and its judges' verdicts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sim.core.errors import InputError
from sim.parsing.cells import column_key
from sim.readers.columns import Request, usual
from sim.readers.source import NOTE, PROBLEM, Record, Source

HUMAN_LABEL = "_human_label"
LABELS, VERDICTS = "Online-Mind2Web labels", "Online-Mind2Web"
ROLES = {"score": (*usual("human"), *usual("judge"))}
_TASKS = 300


def label_records(rows: Sequence[Record]) -> Iterator[Record]:
    """A record for each task and agent."""
    for row in rows:
        for key, label in row.items():
            if key.endswith(HUMAN_LABEL):
                record = {"task_id": row["task_id"], "agent": key.removesuffix(HUMAN_LABEL)}
                if label in ("2", 2):
                    yield record | {"human": None, PROBLEM: "labelled as not executable"}
                else:
                    yield record | {"human": label}


def verdict_records(rows: Sequence[Record]) -> Iterator[Record]:
    """A record for each line of a judge's output."""
    note = (
        f"{len(rows)} of the benchmark's {_TASKS} tasks are here. Its judge writes no "
        "line for a task on which it crashes"
    )
    for row in rows:
        # `task` is the instruction, and would be taken for a second column of ids.
        record = {key: value for key, value in row.items() if key != "task"}
        record[NOTE] = note if len(rows) < _TASKS else None
        if row.get("action_history"):
            record["steps"] = len(row["action_history"])
        if "predicted_label" in row and "response" in (row.get("evaluation_details") or {}):
            # The judge's script gives a label to any reply. WebVoyager's need no "Status:".
            reply = row["evaluation_details"]["response"] or ""
            word = "SUCCESS" if row["predicted_label"] == 1 else "FAILURE"
            if "status:" not in reply.lower() and word not in reply:
                record |= {"predicted_label": None, PROBLEM: "the judge's reply has no verdict"}
        yield record


def join_labels(sources: list[Source], asked: Request) -> list[Source]:
    """Give each file of verdicts the human labels of the agent that its path names."""
    found = [source for source in sources if source.format == LABELS]
    if len(found) != 1 or all(source.format != VERDICTS for source in sources):
        return sources
    if asked.is_verb and "judge" not in asked.outcomes:
        return sources
    (labels,) = found
    return [
        _with_labels(source, labels) if source.format == VERDICTS else source
        for source in sources
        if source is not labels
    ]


def _with_labels(verdicts: Source, labels: Source) -> Source:
    """A labelled task that has no verdict stays, as unscored."""
    agent = _named_agent(verdicts.path, sorted({row["agent"] for row in labels.records}))
    human = {row["task_id"]: row["human"] for row in labels.records if row["agent"] == agent}
    judged = {row["task_id"] for row in verdicts.records}
    rows = [*verdicts.records, *({"task_id": task} for task in human if task not in judged)]
    records = [
        row | {"agent": agent, "trial": 1, "human": human.get(row["task_id"])} for row in rows
    ]
    joined = verdicts.with_records(records)
    return replace(joined, notes=joined.notes + labels.notes, files=[*joined.files, *labels.files])


def _named_agent(path: Path, agents: Sequence[str]) -> str:
    """Whole words only: agente_results is Agent-E's, and my_agent_eval is not."""
    for part in (path.name, path.resolve().parent.name):
        found = {}
        for agent in agents:
            letters = r"[\s_-]*".join(map(re.escape, key := column_key(agent)))
            if re.search(rf"(?<![^\W_]){letters}(?![^\W_])", part.casefold()):
                found[key] = agent
        longest = max(found, key=len, default="")
        if found and all(key in longest for key in found):
            return found[longest]
    raise InputError(
        f"{path}: whose runs are these? Put just one of {', '.join(agents)} in the name of the "
        "file or its folder."
    )
