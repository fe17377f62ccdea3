"""Trajectories from the DataFrames of a world that defines only `simulate`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.model.trajectories import Grid, Trajectories

if TYPE_CHECKING:
    import pandas

Frame: TypeAlias = "pandas.DataFrame"

_LABELLED = ("agent", "app", "group")
# In a Trajectories these names mean something that a user's column of that name may not.
_RESERVED = ("trial", "failed", "true_failed", "task_type", "weighting")


def rows_from_frames(world: str, frames: Sequence[Any], first: int) -> Trajectories:
    """One table from a DataFrame for each trial of the tasks from `first` on."""
    import pandas as pd

    for frame in frames:
        if not isinstance(frame, pd.DataFrame):
            raise InputError(f"simulate returned a {type(frame).__name__}. Return a DataFrame.")
    table = pd.concat([frame.reset_index(drop=True) for frame in frames]).sort_index(kind="stable")
    if "success" not in table and "perfect" in table:
        table = table.rename(columns={"perfect": "success"})
    if "success" not in table and "score" not in table:
        raise InputError(
            f"The world {world!r} gives no column success or score, only: "
            f"{', '.join(map(str, table.columns))}. Add one to what simulate returns."
        )
    columns: dict[str, NDArray[Any]] = {}
    labels: dict[str, Any] = {}
    for name in table.columns.difference(_RESERVED, sort=False):
        if name in _LABELLED or not pd.api.types.is_numeric_dtype(table[name]):
            categories = table[name].astype("category").cat
            columns[name], labels[name] = categories.codes.to_numpy(), list(categories.categories)
        else:
            columns[name] = table[name].to_numpy()
    _check_outcomes(world, columns, labels)
    is_grid = "task" not in table or frames[0]["task"].is_unique
    return Trajectories(columns, labels, grid=Grid(first, len(frames)) if is_grid else None)


def _check_outcomes(world: str, columns: dict[str, NDArray[Any]], labels: dict[str, Any]) -> None:
    for name in {"success", "score"} & set(columns):
        values = columns[name] = columns[name].astype(np.float64)
        valid = (values >= 0) & (values <= 1) if name == "score" else np.isin(values, (0, 1))
        if name in labels or not (valid | np.isnan(values)).all():
            allowed = "numbers from 0 to 1" if name == "score" else "0 or 1"
            raise InputError(f"The world {world!r}: the column {name} must hold {allowed}.")
