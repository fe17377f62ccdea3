"""`read`: result files, folders and DataFrames as Trajectories."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from sim.core.errors import InputError, unknown
from sim.model.trajectories import Trajectories
from sim.parsing.storage import unpacked_name
from sim.readers import joining
from sim.readers.assembling import (
    Results,
    assemble,
    table_source,
    with_masks,
    with_plain_task_names,
)
from sim.readers.columns import SIDE_OUTCOMES, ReadOptions, Request, request
from sim.readers.files import Data, frame_source, path_sources
from sim.readers.formats import id_lists, inspect_ai, mind2web
from sim.readers.parts import read_part
from sim.readers.source import Source

_EXTRAS = (
    "n_apps",
    "group",
    "length",
    "n_rubrics",
    "steps",
    "cost",
    "tokens",
    "seconds",
    "judge",
    "human",
    *SIDE_OUTCOMES,
)


def read(
    data: Data,
    *,
    threshold: float | None = None,
    unscored: str = "skip",
    group: str | None = None,
    length: str | None = None,
    steps: str | None = None,
    judge: str | None = None,
    human: str | None = None,
    **options: Unpack[ReadOptions],
) -> Results:
    """Real results as Trajectories, with a row for each trajectory. `.notes` says what was chosen.

    A column's usual names are recognised. An option names another, and "" ignores a usual one.

    Args:
        data: A file, a folder, a DataFrame or Trajectories; a list of them; or a dict from each
            agent's name to its own.
        threshold: The lowest score that passes.
        unscored: "skip" leaves a missing score as NaN, and "fail" makes it 0.
        group: The column of the tasks' groups, such as their domains.
        length: The column of the tasks' lengths, in any unit.
        steps: The column of the steps that each trajectory took.
        judge: The column of a judge's verdicts.
        human: The column of human labels.
        **options: The columns `task`, `score`, `agent`, `app`, `trial`, `rubric`, `weight`,
            `n_apps` and `axis` (one or a list); `successes` and `trials` for a table of counts;
            `records`, the place of the results in a JSON file, a folder or a workbook; `total`,
            the number of tasks behind a list of resolved ids; and `pool=True`, if several files
            are one agent's.
    """
    check_unscored(unscored)
    columns = {"group": group, "length": length, "steps": steps, "judge": judge, "human": human}
    asked = request({**options, **columns, "threshold": threshold}, ["score"], ["weight"], _EXTRAS)
    results = read_requested(data, asked, fail_unscored=unscored == "fail")
    return with_masks(with_plain_task_names(results))


def load(
    data: Data,
    options: Mapping[str, Any],
    outcomes: Sequence[str] = ("score",),
    threshold: float | None = None,
) -> Results:
    """Results for a verb, which needs a column for each of `outcomes`. Unscored ones are NaN."""
    extras = [role for role in _EXTRAS if role not in (*outcomes, *SIDE_OUTCOMES)]
    roles = ["weight"] if "score" in outcomes else []
    asked = request({**options, "threshold": threshold}, outcomes, roles, extras)
    if (
        isinstance(data, Results)
        and data.origin
        and asked.is_plain
        and all(map(data.has, outcomes))
    ):
        return data
    return read_requested(data, asked)


def check_unscored(unscored: str) -> None:
    if unscored not in ("skip", "fail"):
        raise InputError(f"--unscored: {unknown('choice', str(unscored), ('skip', 'fail'))}")


def read_requested(data: Data, asked: Request, *, fail_unscored: bool = False) -> Results:
    sources = _sources(data, asked)
    names = _agent_names(sources, asked)
    parts = [read_part(source, name, asked) for source, name in zip(sources, names, strict=True)]
    frame, tasks, notes = joining.join(parts, asked)
    if fail_unscored:
        frame = frame.fillna(dict.fromkeys(("score", "success", "judge"), 0.0))
    columns: dict[str, Any] = {}
    for part in parts:
        titles = {role: part.table.title(name) for role, name in part.chosen.items()}
        columns = titles | columns
    columns["axis"] = [columns.pop(key) for key in joining.axis_keys(frame)]
    return assemble(
        frame,
        tasks,
        joining.is_pooled(parts, asked),
        paths=[source.path for source in sources],
        stated=[source.stated for source in sources],
        columns=columns,
        notes=notes,
        threshold=asked.threshold,
        others=partial(joining.others, parts),
        rows=sum(len(part.table) for part in parts),
    )


def _sources(data: Data, asked: Request) -> list[Source]:
    if isinstance(data, Mapping):
        sources = [
            replace(source, agent=str(agent))
            for agent, own in data.items()
            for source in _listed_sources(own, asked, f"{agent}'s ")
        ]
    else:
        sources = _listed_sources(data, asked, "")
    if not sources:
        raise InputError("Give at least one file or DataFrame of results.")
    if asked.total and all(source.format != id_lists.FORMAT for source in sources):
        raise InputError("--total is for lists of resolved ids. These results list every task.")
    if "judge" in asked.all_roles:
        sources = mind2web.join_labels(sources)
    if asked.named.get("agent") != "" or asked.pool:
        sources = inspect_ai.separate_tasks(sources)
    return id_lists.name_unlisted(sources)


def _listed_sources(data: Any, asked: Request, owner: str) -> list[Source]:
    is_single = isinstance(data, str | Mapping | pd.DataFrame) or not isinstance(data, Iterable)
    items = [data] if is_single else list(data)
    sources, seen = [], set()
    for number, item in enumerate(items, 1):
        suffix = f" {number}" if len(items) > 1 else ""
        if isinstance(item, pd.DataFrame):
            sources.append(frame_source(f"{owner}DataFrame{suffix}", item))
        elif isinstance(item, Trajectories):
            name = f"{owner}Trajectories{suffix}"
            sources.append(table_source(name, item, asked))
        elif isinstance(item, str | os.PathLike):
            for source in path_sources(Path(item), asked):
                if (found := source.path.resolve()) in seen:
                    raise InputError(f"{item}: this file is given twice. Give it once.")
                seen.add(found)
                sources.append(source)
        else:
            raise InputError(
                f"Give results as paths, DataFrames or Trajectories, not a {type(item).__name__}."
            )
    return sources


def _agent_names(sources: Sequence[Source], asked: Request) -> list[str]:
    """Files without an agent column are an agent each, unless they are pooled."""
    if len(sources) == 1 or asked.pool:
        return ["agent" for _ in sources]
    short = [
        source.name
        or (source.path.name if source.path.is_dir() else unpacked_name(source.path).stem)
        for source in sources
    ]
    return short if len(set(short)) == len(short) else [str(source.path) for source in sources]
