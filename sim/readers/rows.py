"""Trajectories as the frame that analyze, compare, audit and plan work on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from sim.parsing.coded import CodedText, constant, numbered
from sim.readers.assembling import Origin, Results, labelled
from sim.readers.columns import AXIS, COUNTS, IDENTITY, OUTCOMES, Request, request
from sim.readers.files import Data
from sim.readers.joining import FILE, axis_keys, codes_of
from sim.readers.joining import MAX_NAMES as MAX_NAMES
from sim.readers.joining import group_keys as group_keys
from sim.readers.reading import check_unscored, read_requested
from sim.readers.source import Stated
from sim.stats import Episodes, nest


@dataclass(frozen=True)
class Rows:
    frame: pd.DataFrame
    """A row for each trajectory. Labels are categorical. An outcome is from 0 to 1, or NaN. `task`
    and `file` are places in `tasks` and `paths`."""
    tasks: Sequence[str]
    rubrics: pd.DataFrame | None
    """A row for each rubric, if the results list them. `row` is its trajectory's place."""
    columns: dict[str, Any]
    """The user's name for each role's column, and a list under "axis"."""
    notes: list[str]
    threshold: float | None
    paths: list[Path]
    stated: list[Stated | None]
    """For each of `paths`, its own headline figure."""
    others: Callable[[], dict[str, CodedText]]
    """Reads the columns that have no role, with the rows of `itemized()`."""

    def in_label_order(self) -> "Rows":
        """A copy whose codes follow the labels' order, and not the rows'. Agents keep theirs."""
        frame = self.frame.assign(task=self.frame["task"].cat.rename_categories(list(self.tasks)))
        for key, labels in frame.select_dtypes("category").items():
            if key != "agent":
                frame[key] = labels.cat.reorder_categories(sorted(labels.cat.categories))
        return replace(self, frame=frame, tasks=list(frame["task"].cat.categories))

    def itemized(self) -> pd.DataFrame:
        """`frame`, but with a row for each rubric if the results list them."""
        if self.rubrics is None:
            return self.frame
        frame = self.frame.take(self.rubrics["row"].to_numpy()).reset_index(drop=True)
        own = {key: self.rubrics[key].array for key in self.rubrics.columns if key != "row"}
        return frame.assign(**own)

    def describe(self) -> str:
        used = [f"{role} = {name}" for role, name in self.columns.items() if role != "axis"]
        used += [f"axis = {name}" for name in self.columns["axis"]]
        passing = "" if self.threshold is None else f" Scores of {self.threshold:g} or more pass."
        return f"Columns: {', '.join(used)}.{passing}"


def by_agent(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    names, codes = frame["agent"].cat.categories, codes_of(frame, "agent")
    rows: list[Any]
    if (codes[1:] >= codes[:-1]).all():  # in order, so slices spare a copy
        starts = codes.searchsorted(np.arange(len(names), dtype=codes.dtype))
        rows = [slice(start, end) for start, end in pairwise([*starts, len(codes)])]
    else:  # NumPy sorts narrow integers in linear time
        rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    for name, own in zip(names, rows, strict=True):
        yield name, frame.iloc[own]


def nested(frame: pd.DataFrame, score: Any) -> Episodes:
    axes = {str(key).removeprefix(AXIS): codes_of(frame, key) for key in axis_keys(frame)}
    return nest(score, codes_of(frame, "task"), app=frame["app"].array, axes=axes)


def load(
    data: Data,
    options: Mapping[str, Any],
    roles: Sequence[str] = ("score", "weight", "n_apps"),
    *,
    threshold: float | None = None,
    unscored: str = "skip",
) -> Rows:
    """Read the label columns and `roles`. Missing scores stay missing, for the verb to count."""
    check_unscored(unscored)
    outcomes = [role for role in roles if role in OUTCOMES]
    further = [role for role in roles if role not in OUTCOMES]
    asked = request({**options, "threshold": threshold}, outcomes, further)
    is_read = isinstance(data, Results) and data.origin and all(map(data.has, outcomes))
    results = cast(Results, data) if is_read and asked.is_plain else read_requested(data, asked)
    origin = results.origin
    assert origin is not None
    frame, rubrics = _frame(results, origin, asked), origin.rubrics
    used = [*frame.columns.drop("n_rubrics", errors="ignore"), *COUNTS, "trial", "axis"]
    if rubrics is not None:
        wanted = ("row", "rubric", *asked.outcomes, *asked.roles)
        rubrics = rubrics[[key for key in wanted if key in rubrics]]
        used += list(rubrics)
    return Rows(
        frame=frame,
        tasks=results.labels["task"],
        rubrics=rubrics,
        columns={role: name for role, name in origin.columns.items() if role in used},
        notes=origin.notes,
        threshold=origin.threshold,
        paths=origin.paths,
        stated=origin.stated,
        others=origin.others,
    )


def _frame(results: Results, origin: Origin, asked: Request) -> pd.DataFrame:
    roles = [role for role in (*IDENTITY, *asked.outcomes, *asked.roles) if role in results.columns]
    columns = {role: labelled(results, role) for role in roles if role not in ("task", "trial")}
    columns["task"] = numbered(results.column("task"), len(results.labels["task"]))
    columns |= {AXIS + axis.removeprefix(AXIS): labelled(results, axis) for axis in results.axes}
    columns[FILE] = origin.file
    if "app" not in columns:
        columns["app"] = constant("all", len(results)).categorical()
    if origin.rubrics is None:
        columns.pop("n_apps", None)
    else:
        columns["n_rubrics"] = results.column("n_rubrics").astype(np.float64)
    return pd.DataFrame(columns, copy=False)
