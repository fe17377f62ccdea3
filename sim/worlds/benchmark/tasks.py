"""The benchmark world's tasks: which types there are, and how often each comes.

`shape` and `groups` are dealt: with as many tasks as their counts sum to, each has exactly its
count. The mixes `rubrics` and `length` are drawn for each task, independently.
"""

import functools
import itertools
import math
import pickle
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sim.core import portable
from sim.core.errors import unknown
from sim.model.masks import MAX_RUBRICS
from sim.model.trajectories import Grid, Trajectories
from sim.worlds import weights as rubric_weights
from sim.worlds.rubric.shapes import cells

Mix = int | float | str | list[Any] | dict[Any, Any]
"""One value, a list of values, or values with counts: "3:2 8:1" or {3: 2, 8: 1}."""

MAX_COUNT = 10**6
MAX_TYPES = 10**5
MAX_LENGTH = 10**6
TYPE = np.dtype(
    [("rubrics", np.uint32), ("group", np.uint32)]
    + [(name, np.float32) for name in ("log_length", "log_rubrics", "rubric_length")]
)
_GOLDEN_RATIO = 0.6180339887498949


class Entry(NamedTuple):
    """Some tasks of a shape. What it leaves open comes from the mixes."""

    tasks: int = 1
    group: str | None = None
    rubrics: int | None = None
    length: float | None = None
    apps: int | None = None
    weights: tuple[float, ...] | None = None


@dataclass(frozen=True)
class TaskTypes:
    """A type is an entry, a value of the mix `rubrics` and one of `length`, in that order."""

    attributes: Mapping[str, NDArray[Any]]
    groups: list[str]
    weights: NDArray[np.float64] | None
    for_kernel: NDArray[Any]
    deal: NDArray[np.uint32]
    """Task t has the first type deal[t mod len(deal)]."""
    mixes: tuple[NDArray[np.uint32], NDArray[np.uint32]]
    """To that, each mix adds one of its numbers, drawn uniformly."""

    def table(self, columns: Mapping[str, NDArray[Any]], grid: Grid) -> Trajectories:
        labels = {"group": self.groups} if self.groups else {}
        return Trajectories(columns, labels, (), self.attributes, self.weights, grid)


class TaskSettings(Protocol):
    """The parameters that shape the tasks."""

    @property
    def shape(self) -> str | list[dict[str, Any]]: ...
    @property
    def groups(self) -> Mix: ...
    @property
    def rubrics(self) -> Mix: ...
    @property
    def length(self) -> Mix: ...
    @property
    def weights(self) -> str: ...
    @property
    def stretch(self) -> float: ...
    @property
    def split(self) -> int: ...


def task_types(world: TaskSettings) -> TaskTypes:
    settings = world.shape, world.groups, world.rubrics, world.length
    # Lists and dicts can't key a cache, but their bytes can.
    return _task_types(pickle.dumps(settings), world.weights, world.stretch, world.split)


@functools.lru_cache(64)
def _task_types(settings: bytes, weights: str, stretch: float, split: int) -> TaskTypes:
    shape, groups, rubrics, length = pickle.loads(settings)
    entries = _entries(shape, groups)
    rubric_mix = _mix("rubrics", rubrics, lambda value: _whole("rubrics", value, MAX_RUBRICS))
    length_mix = _mix("length", length, _length)
    _refuse_conflicts(entries, list(rubric_mix), list(length_mix), weights)
    if len(entries) * len(rubric_mix) * len(length_mix) > MAX_TYPES:
        raise ValueError(f"there may be {MAX_TYPES:,} different kinds of task at most")

    types = []
    for entry, mixed_rubrics, mixed_length in itertools.product(entries, rubric_mix, length_mix):
        count = entry.rubrics or mixed_rubrics
        types.append(entry._replace(rubrics=count, length=entry.length or mixed_length or count))
    whole_rubrics = np.array([task.rubrics for task in types], np.uint32)
    if whole_rubrics.max() * split > MAX_RUBRICS:
        raise ValueError(f"split = {split} gives a task over {MAX_RUBRICS} rubrics, the limit")
    rubric_weights.check_covers(weights, set(whole_rubrics.tolist()))

    names = list(dict.fromkeys(task.group for task in types if task.group is not None))
    code = {name: place for place, name in enumerate(names)}
    attributes = {"length": np.array([task.length for task in types], float) * stretch}
    if names:
        attributes["group"] = np.array([code[str(task.group)] for task in types], np.int32)
    if types[0].apps:
        attributes["n_apps"] = np.array([task.apps for task in types], np.uint32)

    table = None
    if weights != rubric_weights.EQUAL:
        table = rubric_weights.patterns(weights).weights
    elif any(task.weights for task in types):
        own = [task.weights or (1.0,) * int(task.rubrics or 1) for task in types]
        table = rubric_weights.weight_table(own)
        attributes["weighting"] = np.arange(len(types), dtype=np.uint32)
    if table is not None:
        table = np.ascontiguousarray(table.repeat(split, axis=1)[:, :MAX_RUBRICS])

    return TaskTypes(
        attributes,
        names,
        table,
        _for_kernel(whole_rubrics * split, attributes),
        _deal(entries) * np.uint32(len(rubric_mix) * len(length_mix)),
        (_tickets(rubric_mix) * np.uint32(len(length_mix)), _tickets(length_mix)),
    )


def _for_kernel(rubrics: NDArray[Any], attributes: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
    records = np.zeros(len(rubrics), TYPE)
    records["rubrics"], records["group"] = rubrics, attributes.get("group", 0)
    records["log_length"] = [portable.log(length) for length in attributes["length"].tolist()]
    records["log_rubrics"] = [portable.log(count) for count in rubrics.tolist()]
    records["rubric_length"] = attributes["length"] / rubrics
    return records


def _tickets(counts: Mapping[Any, int]) -> NDArray[np.uint32]:
    return np.arange(len(counts), dtype=np.uint32).repeat(list(counts.values()))


def _deal(entries: list[Entry]) -> NDArray[np.uint32]:
    """Each entry as often as its count, in an order whose every beginning is a fair sample."""
    tickets = np.arange(len(entries), dtype=np.uint32).repeat([entry.tasks for entry in entries])
    spread = np.arange(1, len(tickets) + 1) * _GOLDEN_RATIO % 1
    return tickets[spread.argsort(kind="stable").argsort(kind="stable")]


def _mix(name: str, given: Mix, read: Any) -> dict[Any, int]:
    """Each value of a mix, as `read` understands it, with its count."""
    pairs: list[tuple[Any, Any]]
    if isinstance(given, dict):
        pairs = list(given.items())
    elif isinstance(given, str):
        words = given.split("," if "," in given else None)
        pairs = [_value_and_count(word.strip()) for word in words if word.strip()]
    else:
        pairs = [(value, 1) for value in (given if isinstance(given, list) else [given])]
    counts: Counter[Any] = Counter()
    for value, count in pairs:
        counts[read(value)] += _whole(f"{name}: a count", count, MAX_COUNT)
    if not 1 <= counts.total() <= MAX_COUNT:
        raise ValueError(
            f"{name}: give a value, or a mix whose counts sum to {MAX_COUNT:,} at most"
        )
    return dict(counts)


def _value_and_count(word: str) -> tuple[str, str]:
    value, colon, count = word.rpartition(":")
    return (value.strip(), count) if colon else (word, "1")


def _number(given: Any) -> float:
    try:
        return math.nan if isinstance(given, bool) else float(given)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _whole(name: str, given: Any, most: int) -> int:
    value = _number(given)
    if not (1 <= value <= most and value.is_integer()):
        raise ValueError(f"{name} must be a whole number from 1 to {most:,}, and not {given!r}")
    return int(value)


def _length(given: Any) -> float:
    if not 0 <= _number(given) <= MAX_LENGTH:
        raise ValueError(f"length must be a number from 0 to {MAX_LENGTH:,}, and not {given!r}")
    return _number(given)


def _entries(shape: str | list[dict[str, Any]], groups: Mix) -> list[Entry]:
    if shape and groups:
        raise ValueError("give groups or a shape, not both. A shape's entries can name a group")
    if groups:
        return [Entry(count, group) for group, count in _mix("groups", groups, str).items()]
    if not shape:
        return [Entry()]
    if isinstance(shape, str):
        return [Entry(n, rubrics=rubrics, apps=apps) for (apps, rubrics), n in cells(shape).items()]
    entries = [_entry(f"shape[{number}]", table) for number, table in enumerate(shape, 1)]
    for key in ("group", "apps"):
        if len({getattr(entry, key) is None for entry in entries}) > 1:
            raise ValueError(f"shape: give {key} in every entry or in none")
    if sum(entry.tasks for entry in entries) > MAX_COUNT:
        raise ValueError(f"shape: the counts may sum to {MAX_COUNT:,} at most")
    return entries


def _entry(place: str, table: Mapping[str, Any]) -> Entry:
    values: dict[str, Any] = {}
    limits = {"count": MAX_COUNT, "rubrics": MAX_RUBRICS, "apps": MAX_COUNT}
    known = [*limits, "group", "length", "weights"]
    for key, given in table.items():
        if key in limits:
            values[key] = _whole(f"{place}.{key}", given, limits[key])
        elif key == "group":
            values[key] = str(given)
        elif key == "length":
            values[key] = _length(given)
        elif key == "weights":
            listed = given.split("/") if isinstance(given, str) else given
            values[key] = rubric_weights.checked_pattern(listed)
        else:
            raise ValueError(f"{place}: {unknown('key', key, known).rstrip('.')}")
    weights = values.get("weights")
    if weights and values.setdefault("rubrics", len(weights)) != len(weights):
        raise ValueError(f"{place} has {values['rubrics']} rubrics, but {len(weights)} weights")
    return Entry(values.pop("count", 1), **values)


def _refuse_conflicts(
    entries: list[Entry], rubrics: list[int], lengths: list[float], weights: str
) -> None:
    """A setting that the shape overrules would be ignored without a word."""
    if rubrics != [1] and all(entry.rubrics for entry in entries):
        raise ValueError("the shape gives every task's rubrics. For more rubrics, set split")
    if lengths != [0] and all(entry.length for entry in entries):
        raise ValueError("the shape gives every task's length. For longer tasks, set stretch")
    if weights != rubric_weights.EQUAL and any(entry.weights for entry in entries):
        raise ValueError("the shape gives the weights, so leave weights equal")
