"""What the user gave, as sources whose roles are settled; and the account of it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sim.core.errors import InputError
from sim.model.trajectories import Trajectories
from sim.parsing.account import Account, PassedOver
from sim.parsing.cells import cell_text
from sim.parsing.refusal import for_each
from sim.parsing.sheet import Sheet
from sim.parsing.storage import unpacked_name
from sim.readers.choosing import choose, require_named
from sim.readers.columns import FILE, ROW, Request
from sim.readers.files import Data, frame_source, is_table, path_sources
from sim.readers.formats import id_lists, inspect_ai, mind2web
from sim.readers.results import table_source
from sim.readers.source import Source
from sim.readers.spending import by_owner
from sim.readers.suspects import is_set


def settled_sources(
    data: Data, asked: Request, notes: list[str]
) -> tuple[list[Source], list[Path]]:
    """The sources, and the folders that they were looked for in."""
    folders: list[Path] = []
    if isinstance(data, Mapping):
        sources = [
            replace(source, agent=cell_text(agent))
            for agent, own in data.items()
            for source in _listed(own, asked, f"{agent}'s ", folders)
        ]
    else:
        sources = _listed(data, asked, "", folders)
    if not sources:
        raise InputError("Give at least one file or DataFrame of results.")
    if asked.total and all(source.format != id_lists.FORMAT for source in sources):
        raise InputError("--total is for lists of resolved ids. These results list every task.")
    sources = mind2web.join_labels(sources, asked)
    if asked.named.get("agent") != [] or asked.pool:
        sources = inspect_ai.separate_tasks(sources)
    sources = id_lists.name_unlisted(sources)
    notes += [note for source in sources for note in (*source.notes, *source.sheet.notes)]
    names = _names(sources)
    sources = [_tidied(source, name, asked) for source, name in zip(sources, names, strict=True)]
    require_named([source.sheet for source in sources], asked)
    settled = for_each(lambda source: _settled(source, len(sources) > 1, asked, notes), sources)
    return [source for listed in settled for source in listed], folders


def _listed(data: Any, asked: Request, owner: str, folders: list[Path]) -> list[Source]:
    is_single = isinstance(data, str | Mapping | pd.DataFrame) or not isinstance(data, Iterable)
    items = [data] if is_single else list(data)
    seen = set()

    def read(number: int) -> list[Source]:
        item, suffix = items[number], f" {number + 1}" if len(items) > 1 else ""
        if isinstance(item, pd.DataFrame):
            return [frame_source(f"{owner}DataFrame{suffix}", item)]
        if isinstance(item, Trajectories):
            return [table_source(f"{owner}Trajectories{suffix}", item, asked)]
        if not isinstance(item, str | os.PathLike):
            raise InputError(
                f"Give results as paths, DataFrames or Trajectories, not a {type(item).__name__}."
            )
        sources = path_sources(Path(item), asked)
        for source in sources:
            if (found := source.path.resolve()) in seen:
                raise InputError(f"{item}: this file is given twice. Give it once.")
            seen.add(found)
        folders.extend(path for path in (Path(item), sources[0].path) if path.is_dir())
        return sources

    return [source for sources in for_each(read, range(len(items))) for source in sources]


def _names(sources: Sequence[Source]) -> list[str]:
    """A name for each source, as short as tells them apart."""
    short = [
        source.name
        or (source.path.name if source.path.is_dir() else unpacked_name(source.path).stem)
        for source in sources
    ]
    names = short if len(set(short)) == len(short) else [source.path for source in sources]
    return [cell_text(str(name)) for name in names]


def _tidied(source: Source, name: str, asked: Request) -> Source:
    """A source with its name, without empty rows, and with the columns that every table has."""
    sheet = _without_empty_rows(source, asked)
    rows = len(sheet)
    if FILE not in sheet:
        sheet = sheet.with_column(FILE, lambda: np.full(rows, name, object))
    if ROW not in sheet:
        sheet = sheet.with_column(ROW, lambda: np.arange(1, rows + 1))
    return replace(source, sheet=sheet, name=name)


def _settled(source: Source, has_rivals: bool, asked: Request, notes: list[str]) -> list[Source]:
    """A source with its roles; or several, if each agent has a column of scores.

    Files without an agent column are an agent each, unless they are pooled.
    """
    sheet, name = source.sheet, source.name
    for mark in asked.named.get("skip", ()):
        if sheet.has_some(mark):
            sheet = sheet.without(is_set(sheet.text(mark)), f"marked by {mark}")
    source = replace(source, sheet=sheet)
    agent = name if has_rivals and not asked.pool else "agent"
    source = replace(source, name=agent, chosen=choose(source, asked, has_rivals, notes))
    if len(source.chosen.get("score", ())) < 2:
        return [source]
    if "agent" in source.chosen and not asked.pool:
        raise InputError(
            f"{sheet.source}: several columns of scores are an agent each, but a column names the "
            "agents too. Give --agent '', or --pool if they are trials."
        )
    return [
        replace(
            source,
            chosen=chosen,
            name=source.name if asked.pool else (f"{name}: " * has_rivals + sheet.title(score)),
            stated=None,
        )
        for score, chosen in by_owner(source, asked, notes).items()
    ]


def _without_empty_rows(source: Source, asked: Request) -> Sheet:
    sheet = source.sheet
    tasks = [*source.roles.get("task", ()), *asked.names_for("task")]
    names = [*tasks, *source.roles.get("score", ()), *asked.likely_titles()]
    # A comparison such as status=done has a value even in an empty row.
    names = [n for n in names if n and n in sheet and ("=" not in n or n in sheet.header)]
    empty = np.full(len(sheet), any(name in sheet for name in tasks))
    for name in names:
        if empty.any():
            empty &= sheet.text(name) == ""
    for row in np.flatnonzero(empty).tolist() if source.records else ():
        # A record such as {"error": "timeout"} is a lost trajectory.
        if any(map(cell_text, source.records[row].values())):
            raise InputError(
                f"{sheet.place(row)}: this has neither a task nor a score. Give it its task, or "
                "delete it."
            )
    return sheet.without(empty, "no task and no score") if empty.any() else sheet


def account_of(
    sources: Sequence[Source], folders: Sequence[Path], counts: Mapping[str, int]
) -> Account:
    """Whatever lies in the folders and was not used is passed over."""
    sheets = {id(source.sheet): source.sheet for source in sources}.values()
    used = {os.path.realpath(path) for source in sources for path in source.files}
    reasons = {
        os.path.realpath(path): reason
        for source in sources
        for path, reason in source.passed_over.items()
    }
    found = {
        os.path.realpath(Path(inside, name)): Path(inside, name).relative_to(folder)
        for folder in dict.fromkeys(folders)
        for inside, _, names in sorted(os.walk(folder))
        for name in sorted(names)
    }
    passed_over = [entry for sheet in sheets for entry in sheet.passed_over]
    for path, name in found.items():
        if path not in used:
            reason = "not where the results are" if is_table(name) else "neither a table nor JSON"
            passed_over.append(PassedOver("file", 1, reasons.get(path, reason), name.as_posix()))
    return Account(len(used), sum(map(len, sheets)), counts, passed_over)
