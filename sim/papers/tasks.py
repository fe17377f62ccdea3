"""The tasks that a table's bins describe: as many of each kind as its rows say."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sim.core.errors import InputError
from sim.model.masks import MAX_RUBRICS
from sim.model.registry import Bin, Range, parse_bin

Kind = dict[str, Any]
"""Some tasks: their `count`, and any of `group`, `apps`, `rubrics` and `length`."""

OTHER = "other"
"""The group of the tasks that are counted in `all` and in no named group."""
_MOST = {"apps": 100, "rubrics": MAX_RUBRICS}
_MAX_KINDS = 5000


def kinds_of(bins: Mapping[str, int], source: str) -> list[Kind]:
    """Tasks that put the stated number in every bin.

    Within a bin, tasks are spread evenly. Attributes that no row crosses are independent.

    Args:
        bins: The number of tasks under each bin's label; "" stands for all tasks.
        source: The table's name, for a message.
    """
    counts: dict[Bin, int] = {}
    for label, count in bins.items():
        tasks = parse_bin(label)._replace(budget=None)  # a budget selects no tasks
        counts[tasks] = max(counts.get(tasks, 0), count)
    for axis, low, _ in (each for chosen in counts for each in chosen.ranges):
        if axis != "length" and axis not in _MOST:
            raise InputError(
                f"{source}: a new plan's tasks have no {axis}. Use --column length=NAME."
            )
        if low > _MOST.get(axis, math.inf):
            raise InputError(f"{source}: {low:,.0f} {axis} are over the limit of {_MOST[axis]}.")
    values = _candidates(counts)
    if math.prod(map(len, values.values())) > _MAX_KINDS:
        raise InputError(f"{source}: its bins make over {_MAX_KINDS:,} kinds of task. Use fewer.")
    kinds = [dict(zip(values, own, strict=True)) for own in itertools.product(*values.values())]
    members = {chosen: [_is_in(kind, chosen) for kind in kinds] for chosen in counts}
    sizes = _whole(_proportional_fit(members, counts))
    for label in bins:
        chosen = parse_bin(label)._replace(budget=None)
        count, found = counts[chosen], sum(itertools.compress(sizes, members[chosen]))
        if abs(found - count) > max(2, 0.02 * count):
            raise InputError(
                f"{source}: the numbers of tasks don't add up. The bin {label or 'all'!r} has "
                f"n = {count:,}, and the other rows give it {found:,}. Correct n. If some "
                "bins overlap, leave them out with --ignore."
            )
    return [{"count": size, **kind} for kind, size in zip(kinds, sizes, strict=True) if size]


def _candidates(counts: Mapping[Bin, int]) -> dict[str, list[Any]]:
    """The values that each attribute may take."""
    values: dict[str, list[Any]] = {}
    if groups := list(dict.fromkeys(name for chosen in counts for name in chosen.names)):
        values["group"] = groups
        named = sum(counts.get(Bin(names=(group,)), math.inf) for group in groups)
        if counts.get(Bin(), 0) > named and OTHER not in groups:
            groups.append(OTHER)
    ranges = [each for chosen in counts for each in chosen.ranges]
    for attribute in dict.fromkeys(each.attribute for each in ranges):
        own = [each for each in ranges if each.attribute == attribute]
        possible = _lengths(own) if attribute == "length" else _whole_values(own, _MOST[attribute])
        listed = [v for v in possible if any(each.low <= v <= each.high for each in own)]
        binned = sum(n for chosen, n in counts.items() if set(chosen.ranges) & set(own))
        # A value outside every bin is needed only for tasks that the bins leave over.
        values[attribute] = possible if counts.get(Bin(), 0) > binned else listed
    return values


def _whole_values(ranges: list[Range], most: int) -> list[Any]:
    """An open bin such as 7+ runs to one and a half times its start."""
    ends = [each.high if each.high < math.inf else 1.5 * each.low for each in ranges]
    return list(range(1, min(math.floor(max(ends)), most) + 1))


def _lengths(ranges: list[Range]) -> list[Any]:
    """One length for each stretch between two ends of bins: their geometric mean."""
    ends = sorted({round(end, 9) for each in ranges for end in each[1:] if 0 < end < math.inf})
    lengths = {each.low for each in ranges if each.low == each.high}
    if any(each.low != each.high for each in ranges):
        ends = [ends[0] / 4, *ends, ends[-1] * 4] if ends else [1, 1]
        lengths |= {float(f"{math.sqrt(a * b):.4g}") for a, b in itertools.pairwise(ends)}
    return sorted(lengths - {0})


def _is_in(kind: Kind, chosen: Bin) -> bool:
    in_ranges = all(each.low <= kind[each.attribute] <= each.high for each in chosen.ranges)
    return in_ranges and all(kind["group"] == name for name in chosen.names)


def _proportional_fit(members: Mapping[Bin, list[bool]], counts: Mapping[Bin, int]) -> list[float]:
    """Iterative proportional fitting: scale each bin's tasks to its count, in turn."""
    masks = {chosen: np.array(inside, bool) for chosen, inside in members.items()}
    sizes = np.ones(len(next(iter(masks.values()))))
    for _ in range(500):
        before = sizes.copy()
        for chosen, inside in masks.items():
            if inside.any():
                sizes[inside] *= counts[chosen] / sizes[inside].sum()
        if np.allclose(before, sizes, rtol=0, atol=1e-7):
            break
    return list(sizes)


def _whole(sizes: Iterable[float]) -> list[int]:
    """Rounded so that the running total stays true, which keeps neighbouring kinds' sums."""
    totals = [0, *(math.floor(total + 0.4999) for total in itertools.accumulate(sizes))]
    return [after - before for before, after in itertools.pairwise(totals)]


def totals_by(kinds: Iterable[Kind], attribute: str) -> Counter[Any]:
    """The number of tasks with each value of an attribute. It is empty if they have none."""
    totals: Counter[Any] = Counter()
    for kind in kinds:
        if attribute in kind:
            totals[kind[attribute]] += kind["count"]
    return totals
