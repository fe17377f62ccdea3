"""The settings that `--vary` stands for, in a sweep or a prediction."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sim.core.errors import InputError
from sim.model.params import plain_values
from sim.studies.setting import TRIALS, Setting

MAX_CELLS = 100_000
Cell = dict[str, Any]
Axis = Sequence[Any] | Mapping[str, Sequence[Any]]
"""(low, high, steps), {"values": [...]}, or a list that has text."""


def grid(vary: Mapping[str, Axis]) -> list[Cell]:
    """Every combination of the paths' values. The last path changes fastest."""
    axes = [_values(path, axis) for path, axis in vary.items()]
    if (count := math.prod(map(len, axes))) > MAX_CELLS:
        raise InputError(f"{count:,} cells are over the limit of {MAX_CELLS:,}. Take fewer steps.")
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*axes)]


def _values(path: str, axis: Any) -> list[Any]:
    is_listed = isinstance(axis, Mapping) and list(axis) == ["values"]
    given = axis["values"] if is_listed else axis
    values = []
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        values = [plain_values({path: value})[path] for value in given]
    if values and not is_listed and all(isinstance(value, int | float) for value in values):
        if len(values) == 3:
            return _evenly_spaced(path, *values)
        values = []  # were two numbers a list, three would seem to be one too
    if not values or not all(isinstance(value, int | float | str) for value in values):
        raise InputError(
            f'{path} = {axis!r:.60}: give (low, high, steps), or {{"values": [...]}} with numbers '
            "or text."
        )
    if len(set(values)) < len(values):
        raise InputError(f"{path}: a value is listed twice. List each once.")
    return values


def _evenly_spaced(path: str, low: float, high: float, steps: float) -> list[float]:
    if not (steps >= 2 and steps % 1 == 0):
        raise InputError(f"{path}: steps = {steps:g}. Give a whole number, 2 or more.")
    if steps > MAX_CELLS:
        raise InputError(
            f"{steps:,.0f} cells are over the limit of {MAX_CELLS:,}. Take fewer steps."
        )
    if not -math.inf < low < high < math.inf:
        raise InputError(f"{path}={low:g}:{high:g}: the low end must be below the high.")
    return [_tidy(low + (high - low) * step / (steps - 1)) for step in range(int(steps))]


def check_grid(setting: Setting, cells: Sequence[Cell]) -> None:
    """Refuse a bad value now and not hours in, and two paths that set the same thing."""
    owners: dict[str, str] = {}
    for path in cells[0]:
        for value in dict.fromkeys(cell[path] for cell in cells):
            setting.changed({path: value})
        places = [path.removeprefix("sizes.")]
        if places[0] not in (*setting.sizes, TRIALS, "replicates"):
            families, key = setting.with_stages_of([path]).parameter(path)
            places = [f"{family}.{key}" for family in families]
        for place in places:
            if owners.setdefault(place, path) != path:
                raise InputError(f"{owners[place]} and {path} both set {place}. Vary it once.")


def _tidy(value: float) -> float:
    """0.3 and not 0.30000000000000004; and 2, which a whole-number parameter takes, not 2.0."""
    value = float(f"{value:.10g}")
    return int(value) if value.is_integer() else value
