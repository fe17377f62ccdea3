"""Online-Mind2Web's human labels and its judges' verdicts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sim.core.errors import InputError
from sim.parsing.sheet import column_key
from sim.readers.columns import USUAL
from sim.readers.source import NOTE, PROBLEM, Record, Source

HUMAN_LABEL = "_human_label"
LABELS, VERDICTS = "Online-Mind2Web labels", "Online-Mind2Web"
ROLES = {"score": (*USUAL["human"], *USUAL["judge"])}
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


def join_labels(sources: list[Source]) -> list[Source]:
    """Give each file of verdicts the human labels of the agent that its path names."""
    labels = [source for source in sources if source.format == LABELS]
    if len(labels) != 1 or all(source.format != VERDICTS for source in sources):
        return sources
    assert isinstance(labels[0].rows, list)
    human = pd.DataFrame(labels[0].rows, dtype=object)
    joined = []
    for source in sources:
        if source.format == VERDICTS and isinstance(source.rows, list):
            agent = _named_agent(source.path, sorted(set(human["agent"])))
            verdicts = pd.DataFrame(source.rows, dtype=object)
            verdicts = verdicts.drop(columns=["agent", "human"], errors="ignore")
            rows = verdicts.merge(human[human["agent"] == agent], on="task_id", how="outer")
            rows = rows.assign(agent=agent, trial=1).set_axis(rows["task_id"])
            notes = source.notes + labels[0].notes
            joined.append(replace(source, rows=rows, unit="task", notes=notes))
        elif source is not labels[0]:
            joined.append(source)
    return joined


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
