"""Real results as Trajectories, with what a file holds beyond a simulated table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.model.masks import MAX_RUBRICS
from sim.model.trajectories import Trajectories
from sim.parsing.account import Account
from sim.readers.columns import AXIS, LABELS, OUTCOMES, USUAL, Request
from sim.readers.joining import FILE, axis_keys, group_keys
from sim.readers.source import Source, Stated
from sim.stats.groups import Floats, members

BOOKKEEPING = ("file_number", "worst_case", "best_case", "rubrics_passed", "worst_score")
_OF_RUBRICS = ("rubric", "weight", *OUTCOMES)


@dataclass(frozen=True)
class Origin:
    """How a table was read."""

    paths: list[Path]
    stated: list[Stated | None]
    """For each of `paths`, its own headline figure."""
    file: NDArray[Any]
    """Each trajectory's place in `paths`."""
    columns: dict[str, Any]
    """The user's name for each role's column, and a list under "axis"."""
    notes: list[str]
    threshold: float | None
    rubrics: pd.DataFrame | None
    """A row for each rubric, with its trajectory under `row`. A file may have more rubrics than a
    mask holds, and missing verdicts, and a judge's and a human's verdict on each."""
    others: Callable[[], dict[str, Any]]
    account: Account

    def describe(self) -> str:
        """What every output opens with."""
        used = [f"{role} = {name}" for role, name in self.columns.items() if role != "axis"]
        used += [f"axis = {name}" for name in self.columns["axis"]]
        passing = "" if self.threshold is None else f" Scores of {self.threshold:g} or more pass."
        return f"{self.account.sentence()} Columns: {', '.join(used)}.{passing}"


@dataclass(frozen=True, eq=False, repr=False)
class Results(Trajectories):
    """Trajectories that were read. A missing outcome is NaN."""

    of_rubrics: bool = False
    """Whether the outcomes come from a row for each rubric."""
    # Left out of __init__, so that a changed copy has none: it would describe other rows.
    origin: Origin | None = field(default=None, init=False)

    @property
    def notes(self) -> list[str]:
        """What the reader chose, left out or found odd."""
        return list(self.origin.notes) if self.origin else []

    def column_names(self) -> list[str]:
        """The columns of `to_frame`, in its order."""
        return [name for name in super().column_names() if name not in BOOKKEEPING]

    def rubric_frame(self) -> pd.DataFrame:
        """A DataFrame with a row for each rubric: row (of this table), rubric, passed, weight."""
        if self.origin is None or (rubrics := self.origin.rubrics) is None:
            return super().rubric_frame()
        passed = rubrics["score" if "score" in rubrics else "judge"]
        weight = rubrics["weight"].fillna(1) if "weight" in rubrics else 1.0
        return rubrics[["row", "rubric"]].assign(passed=passed, weight=weight)


def assemble(frame: pd.DataFrame, tasks: Any, pooled: bool, rows: int, **origin: Any) -> Results:
    """The table of a `Joined` frame, which has a row for each trajectory or for each rubric."""
    rubrics = None
    if "rubric" in frame:
        row = pd.factorize(group_keys(frame, "trial", *([FILE] if pooled else [])))[0]
        rubrics = frame[[key for key in _OF_RUBRICS if key in frame]].assign(row=row)
        frame = _collapse(frame, row)
    if pooled:
        frame = frame.drop(columns="trial", errors="ignore")  # each file counts its own from 1
    columns: dict[str, NDArray[Any]] = {}
    labels: dict[str, Any] = {}
    axes = {key: _axis_name(key) for key in axis_keys(frame)}
    for key, values in frame.drop(columns=FILE).items():
        name = axes.get(str(key), str(key))
        if key == "trial" and (numbers := _whole_numbers(values.cat.categories)) is not None:
            columns[name] = numbers.take(values.cat.codes.to_numpy())
        elif key in LABELS or key in axes:
            columns[name], labels[name] = values.cat.codes.to_numpy(), values.cat.categories
        else:
            columns[name] = values.to_numpy()
    labels["task"] = pd.Index(pd.arrays.ArrowExtensionArray(tasks))
    if "score" not in columns:  # a judge's verdicts and human labels, as in a judged world
        columns |= {"score": columns["judge"], "true_success": columns["human"]}
    columns["file_number"] = frame[FILE].cat.codes.to_numpy()
    if rubrics is None:
        columns["worst_case"] = np.nan_to_num(columns["score"], nan=0)
        columns["best_case"] = np.nan_to_num(columns["score"], nan=1)
    counts = {
        "agents": len(labels["agent"]),
        "tasks": len(
            pd.unique(group_keys(frame[[key for key in ("app", "task") if key in frame]]))
        ),
        "trials": len(frame),
    }
    origin["account"] = Account(sum(path.exists() for path in origin["paths"]), rows, counts)
    results = Results(columns, labels, tuple(axes.values()), of_rubrics=rubrics is not None)
    file = frame[FILE].cat.codes.to_numpy()
    return _with_origin(results, Origin(file=file, rubrics=rubrics, **origin))


def _axis_name(key: str) -> str:
    """An axis keeps its prefix only if it would be taken for another column."""
    name = key.removeprefix(AXIS)
    return key if name in (*USUAL, "failed", "weighting", "task_type") else name


def _whole_numbers(labels: Iterable[str]) -> NDArray[np.int64] | None:
    if all(label.isdecimal() and len(label) < 18 and str(int(label)) == label for label in labels):
        return np.array(list(map(int, labels)), np.int64)
    return None


def _collapse(frame: pd.DataFrame, row: NDArray[Any]) -> pd.DataFrame:
    """A row for each trajectory. One missing verdict leaves it without a score."""
    table = frame.drop(columns=list(_OF_RUBRICS), errors="ignore").take(members(row))
    for key in table.select_dtypes("number"):  # it may be written on a task's first row alone
        table[key] = frame[key].groupby(row).max().to_numpy()
    count = np.bincount(row)

    def all_passed(passed: NDArray[Any]) -> Floats:
        return np.where(np.isnan(passed), np.nan, passed == count)

    for key in ("judge", "human"):
        if key in frame:
            table[key] = all_passed(np.bincount(row, frame[key]))
    verdict = _verdicts(frame)
    passed = np.bincount(row, verdict)
    table["success"] = all_passed(passed)
    table["score"] = passed / count
    if "weight" in frame:
        weight = _weights(frame, row)
        table["score"] = np.bincount(row, weight * verdict) / np.bincount(row, weight)
    known = np.nan_to_num(verdict)
    weight = _weights(frame, row)
    table["rubrics_passed"] = np.bincount(row, known)
    table["worst_case"] = (np.bincount(row, known) == count).astype(float)
    table["best_case"] = (np.bincount(row, verdict != 0) == count).astype(float)
    table["worst_score"] = np.bincount(row, weight * known) / np.bincount(row, weight)
    if "score" not in frame:
        table["true_success"] = table["human"]
    # One empty row stands for a lost trajectory, whose rubrics are unknown.
    is_empty = (frame["rubric"] == "").to_numpy() & np.isnan(verdict)
    is_lost = np.bincount(row[is_empty], minlength=len(count)) == count
    table["n_rubrics"] = np.where(is_lost, np.nan, count) if is_lost.any() else count
    return table


def _verdicts(rubrics: pd.DataFrame) -> Floats:
    return rubrics["score" if "score" in rubrics else "judge"].to_numpy()


def _weights(rubrics: pd.DataFrame, row: NDArray[Any]) -> Floats:
    """Rubrics weigh equally if a trajectory has no weights, or only zeros."""
    if "weight" not in rubrics:
        return np.ones(len(row))
    weight = rubrics["weight"].fillna(1).to_numpy()
    return np.where(np.bincount(row, weight)[row] > 0, weight, 1)


def with_plain_task_names(results: Results) -> Results:
    """Take the tasks' names out of Arrow, so that a user finds them like the other labels."""
    names: Any = pd.Index(results.labels["task"], dtype="object")
    return _with_origin(replace(results, labels={**results.labels, "task": names}), results.origin)


def with_masks(results: Results) -> Results:
    """Add the masks of failed rubrics that stages work on, if masks can hold the verdicts."""
    if results.origin is None or (rubrics := results.origin.rubrics) is None:
        return results
    row = rubrics["row"].to_numpy()
    verdict, weight = _verdicts(rubrics), _weights(rubrics, row)
    place = rubrics.groupby("row").cumcount().to_numpy()
    if place.max() >= MAX_RUBRICS or np.isnan(verdict).any():
        return results
    added = {"failed": np.bincount(row, (verdict == 0) << place).astype(np.uint32)}
    weights = None
    if (weight != 1).any():
        weights = np.zeros((len(results), MAX_RUBRICS))
        weights[row, place] = weight
        added["weighting"] = np.arange(len(results), dtype=np.uint32)
    masked = replace(results, columns={**results.columns, **added}, weights=weights)
    return _with_origin(masked, results.origin)


def _with_origin(results: Results, origin: Origin | None) -> Results:
    object.__setattr__(results, "origin", origin)
    return results


def table_source(name: str, rows: Trajectories, asked: Request) -> Source:
    """Trajectories as a source whose roles are all declared, so that options apply as to a file."""
    frame = pd.DataFrame({key: labelled(rows, key) for key in rows.column_names()})
    roles: dict[str, Sequence[str]] = {role: (role,) for role in USUAL}
    roles |= {"rubric": (), "weight": (), "successes": (), "trials": ()}
    if list(rows.agents) == ["agent"]:
        roles["agent"] = ()
    origin = rows.origin if isinstance(rows, Results) else None
    rubrics = origin.rubrics if origin else None
    is_scored = "score" in asked.outcomes
    if rubrics is None and is_scored and rows.has("failed") and rows.column("n_rubrics").max() > 1:
        rubrics = rows.rubric_frame().rename(columns={"passed": "score"})
    of_rubrics = rows.of_rubrics if isinstance(rows, Results) else "n_rubrics" in frame
    if rubrics is not None and not {"score", "rubric"} & asked.named.keys():
        frame = frame.take(rubrics["row"].to_numpy())
        frame = frame.assign(**{str(key): rubrics[key].array for key in rubrics if key != "row"})
        roles |= {"rubric": ("rubric",), "weight": ("weight",)}
    elif of_rubrics and "success" not in asked.extras:
        roles["score"] = ("success",)  # a verb's rate stays the perfect rate
    notes = tuple(origin.notes) if origin else ()
    return Source(Path(name), frame, unit="row", notes=notes, axes=rows.axes, roles=roles)


def labelled(rows: Trajectories, name: str) -> Any:
    """A column, as a categorical if it has labels."""
    if name not in rows.labels:
        return rows.column(name)
    labels: Any = rows.labels[name]
    if not isinstance(labels, pd.Index):  # an Index remembers that its labels are distinct
        labels = pd.Index(labels, dtype="object")
    return pd.Categorical.from_codes(rows.column(name), labels, validate=False)
