"""Real results as Trajectories, with what a file holds beyond a simulated table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.model.masks import MAX_RUBRICS
from sim.model.trajectories import Trajectories
from sim.parsing.account import Account
from sim.parsing.sheet import Floats, categorical, frame_table
from sim.readers.columns import AXIS, FILE, LABELS, MARKS, OUTCOMES, ROW, Request, usual_names
from sim.readers.source import Source
from sim.readers.source import Stated as Stated

MAX_NAMES = 1000
"""Of agents, and of apps."""
BOOKKEEPING = ("file_number", "worst_case", "best_case", "rubrics_passed", "worst_score")
"""Columns for the verbs: a place in `Origin.paths`; the outcome if all that is unscored failed, or
passed; and from rubric rows, how many passed and the score if the unscored ones failed."""
_OF_RUBRICS = ("rubric", "weight", *OUTCOMES)


@dataclass(frozen=True)
class Origin:
    """How a table was read."""

    account: Account
    paths: list[Path]
    stated: list[Stated | None]
    """For each of `paths`, its own headline figure."""
    columns: dict[str, Any]
    """The user's name for each role's column, and a list under "axis"."""
    notes: list[str]
    threshold: float | None
    rubrics: pd.DataFrame | None
    """A row for each rubric, with its trajectory under `row`. A file may have more rubrics than a
    mask holds, and missing verdicts, and a judge's and a human's verdict on each."""
    others: Callable[[], dict[str, pd.Categorical]]
    """Reads the columns that have no role, with a value for each trajectory."""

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

    @property
    def account(self) -> dict[str, Any] | None:
        """The files and rows that were found, used and passed over. A changed copy has none."""
        return self.origin.account.to_dict() if self.origin else None

    def column_names(self) -> list[str]:
        """The columns of `to_frame`, in its order."""
        return [name for name in super().column_names() if name not in BOOKKEEPING]

    def rubric_frame(self) -> pd.DataFrame:
        """A DataFrame with a row for each rubric: row (of this table), rubric, passed, weight."""
        if self.origin is None or (rubrics := self.origin.rubrics) is None:
            return super().rubric_frame()
        weight = rubrics["weight"].fillna(1) if "weight" in rubrics else 1.0
        return rubrics[["row", "rubric"]].assign(passed=_verdicts(rubrics), weight=weight)


def collapsed(frame: pd.DataFrame, row: NDArray[Any]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """From rubric rows, a row for each trajectory, and the rubrics' own columns.

    One missing verdict leaves a trajectory without a score. Keeping those that failed another
    rubric, and so are known to be imperfect, would bias the rate.
    """
    rubrics = frame[[key for key in _OF_RUBRICS if key in frame]].assign(row=row)
    table = frame.drop(columns=list(_OF_RUBRICS), errors="ignore")
    table = table[~pd.Series(row).duplicated()].reset_index(drop=True)
    for key in table.select_dtypes("float"):  # it may be written on a task's first row alone
        table[key] = frame[key].groupby(row).max().to_numpy()
    count = np.bincount(row)

    def all_passed(verdicts: Any) -> Floats:
        passed = np.bincount(row, verdicts)
        return np.where(np.isnan(passed), np.nan, passed == count)

    for key in ("judge", "human"):
        if key in frame:
            table[key] = all_passed(frame[key])
    verdict, weight = _verdicts(rubrics), _weights(rubrics)
    worst, at_stake = np.nan_to_num(verdict), np.bincount(row, weight)
    table["success"] = all_passed(verdict)
    table["score"] = np.bincount(row, weight * verdict) / at_stake
    table["worst_case"], table["best_case"] = all_passed(worst), all_passed(verdict != 0)
    table["rubrics_passed"] = np.bincount(row, worst)
    table["worst_score"] = np.bincount(row, weight * worst) / at_stake
    if "score" not in frame:
        table["true_success"] = table["human"]
    # One empty row stands for a lost trajectory, whose rubrics are unknown.
    is_empty = (frame["rubric"] == "").to_numpy() & np.isnan(verdict)
    is_lost = np.bincount(row[is_empty], minlength=len(count)) == count
    table["n_rubrics"] = np.where(is_lost, np.nan, count) if is_lost.any() else count
    return table, rubrics


def _verdicts(rubrics: pd.DataFrame) -> Floats:
    return rubrics["score" if "score" in rubrics else "judge"].to_numpy()


def _weights(rubrics: pd.DataFrame) -> Floats:
    """Rubrics weigh equally if a trajectory has no weights, or only zeros."""
    if "weight" not in rubrics:
        return np.ones(len(rubrics))
    row, weight = rubrics["row"].to_numpy(), rubrics["weight"].fillna(1).to_numpy()
    return np.where(np.bincount(row, weight)[row] > 0, weight, 1)


def as_results(frame: pd.DataFrame, origin: Origin, with_masks: bool) -> Results:
    """The table of a frame that has a row for each trajectory and a column for each role."""
    columns: dict[str, NDArray[Any]] = {}
    labels: dict[str, Any] = {}
    axes = {key: _axis_name(key) for key in frame.columns if key.startswith(AXIS)}
    for key in frame.columns.drop([FILE, ROW]):
        name, values = axes.get(key, key), frame[key]
        if key == "trial" and (numbers := _whole_numbers(values.cat.categories)) is not None:
            columns[name] = numbers.take(values.cat.codes.to_numpy())
        elif key in LABELS or key in axes:
            columns[name], labels[name] = values.cat.codes.to_numpy(), values.cat.categories
        else:
            columns[name] = values.to_numpy()
    if "score" not in columns:  # a judge's verdicts and human labels, as in a judged world
        columns |= {"score": columns["judge"], "true_success": columns["human"]}
    columns["file_number"] = frame[FILE].to_numpy()
    if origin.rubrics is None:
        columns["worst_case"] = np.nan_to_num(columns["score"], nan=0)
        columns["best_case"] = np.nan_to_num(columns["score"], nan=1)
    masks, weights = _masks(origin.rubrics if with_masks else None, len(frame))
    of_rubrics = origin.rubrics is not None
    results = Results(
        columns | masks, labels, tuple(axes.values()), weights=weights, of_rubrics=of_rubrics
    )
    object.__setattr__(results, "origin", origin)
    return results


def _axis_name(key: str) -> str:
    """An axis keeps its prefix only if it would be taken for another column."""
    name = key.removeprefix(AXIS)
    reserved = {*usual_names(), *BOOKKEEPING, "failed", "weighting", "task_type"} - {*MARKS}
    return key if name in reserved else name


def _whole_numbers(labels: Iterable[str]) -> NDArray[np.int64] | None:
    if all(label.isdecimal() and len(label) < 18 and str(int(label)) == label for label in labels):
        return np.array(list(map(int, labels)), np.int64)
    return None


def _masks(rubrics: pd.DataFrame | None, rows: int) -> tuple[dict[str, Any], Floats | None]:
    """The masks of failed rubrics that stages work on, and the weights, if masks hold them."""
    if rubrics is None:
        return {}, None
    row, verdict, weight = rubrics["row"].to_numpy(), _verdicts(rubrics), _weights(rubrics)
    place = rubrics.groupby("row").cumcount().to_numpy()
    if place.max() >= MAX_RUBRICS or np.isnan(verdict).any():
        return {}, None
    failed = np.bincount(row, (verdict == 0) << place).astype(np.uint32)
    if (weight == 1).all():
        return {"failed": failed}, None
    weights = np.zeros((rows, MAX_RUBRICS))
    weights[row, place] = weight
    return {"failed": failed, "weighting": np.arange(rows, dtype=np.uint32)}, weights


def table_source(name: str, rows: Trajectories, asked: Request) -> Source:
    """Trajectories as a source whose roles are all declared, so that options apply as to a file."""
    frame = pd.DataFrame({key: _labelled(rows, key) for key in rows.column_names()})
    roles: dict[str, Sequence[str]] = {role: (role,) for role in usual_names()}
    roles |= dict.fromkeys(("rubric", "weight", "successes", "trials", *MARKS), ())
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
    elif of_rubrics and asked.is_verb:
        roles["score"] = ("success",)  # a verb's rate stays the perfect rate
    notes = tuple(origin.notes) if origin else ()
    return Source(Path(name), frame_table(frame, name), notes=notes, axes=rows.axes, roles=roles)


def _labelled(rows: Trajectories, name: str) -> Any:
    """A column, as a categorical if it has labels."""
    codes = rows.column(name)
    return categorical(codes, rows.labels[name]) if name in rows.labels else codes
