"""Linear passes over values grouped by integer codes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.jit import kernel

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]

DENSE = 8
"""Keys are counted in an array, not sorted, while it needs at most this many cells a key."""
_MANY = 20_000
"""From this many values on, the kernel is worth the time that it takes to load."""


def encode(labels: Any) -> tuple[Codes, NDArray[Any]]:
    """Each label's rank among the distinct labels, and those labels. A missing one comes last.

    Args:
        labels: A column of text, numbers or categories.
    """
    column = labels if hasattr(labels, "dtype") else pd.Series(list(labels), dtype=object)
    seen, distinct = _factorized(column)
    # Ranked by value: a categorical's own order may follow the order of the rows.
    distinct = np.asarray(distinct)
    if distinct.dtype.kind == "i" and (distinct[1:] > distinct[:-1]).all():
        return seen, distinct
    rank, ordered = pd.factorize(distinct, sort=True, use_na_sentinel=False)
    return rank[seen], ordered


def _factorized(column: Any) -> tuple[Codes, Any]:
    """Codes without gaps, and their labels. Codes that are already small need no hashing."""
    categories = column.dtype.categories if isinstance(column.dtype, pd.CategoricalDtype) else None
    is_integers = isinstance(column.dtype, np.dtype) and column.dtype.kind == "i"
    if len(column) and (categories is not None or is_integers):
        codes = np.asarray(column if categories is None else pd.Categorical(column).codes)
        size = int(codes.max()) + 1
        if codes.min() >= 0 and size <= DENSE * len(codes):
            codes, used = _without_gaps(codes.astype(np.int64), size)
            return codes, used.astype(column.dtype) if categories is None else categories[used]
    return pd.factorize(column, use_na_sentinel=False)


def combine(outer: Codes, inner: Codes) -> Codes:
    """Number the distinct (outer, inner) pairs from 0, in order.

    Args:
        outer: Codes from 0, which the order follows first.
        inner: Codes from 0, as many.
    """
    width = int(inner.max()) + 1
    size = (int(outer.max()) + 1) * width
    keys = np.multiply(outer, width, dtype=np.int64)
    keys += inner
    if size > DENSE * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    return _without_gaps(keys, size)[0]


def _without_gaps(keys: Codes, size: int) -> tuple[Codes, Codes]:
    """Each key's rank among the distinct keys, and those keys. All must be below `size`."""
    present = np.zeros(size, bool)
    present[keys] = True
    used = np.flatnonzero(present)
    if len(used) == size:
        return keys, used
    rank = np.empty(size, np.int64)
    rank[used] = np.arange(len(used))
    return rank.take(keys), used


def ranks(values: Floats) -> Codes:
    """Each value's rank among the distinct values, from 0.

    Args:
        values: Numbers, none of them NaN.
    """
    return pd.factorize(values, sort=True)[0]


def members(group: Codes) -> Codes:
    """The position of one member of each group.

    Args:
        group: Codes from 0 without gaps.
    """
    found = np.empty(int(group.max()) + 1, np.int64)
    found[group] = np.arange(len(group))
    return found


def distinct_counts(group: Codes, code: Codes) -> Codes:
    """How many different codes each group holds.

    Args:
        group: Each item's group, as a code from 0.
        code: Each item's own code.
    """
    width, groups = int(code.max()) + 1, int(group.max()) + 1
    keys = group * width + code
    dense = groups * width <= DENSE * len(keys)
    return np.bincount(
        (np.flatnonzero(np.bincount(keys) > 0) if dense else np.unique(keys)) // width
    )


def group_sums(values: Floats, group: Codes, copies: Codes | None = None) -> Floats:
    """Sums that don't depend on the order of their terms, for terms of about 1 or less.

    Each term is cut into two short parts, whose sums are exact up to 2²⁵ terms.

    Args:
        values: The numbers.
        group: Each value's group, as a code from 0.
        copies: How often each value counts. The sums are those of the repeated values, to the bit.
    """
    return sums_and_sizes(values, group, copies)[0]


def sums_and_sizes(
    values: Floats, group: Codes, copies: Codes | None = None
) -> tuple[Floats, Codes]:
    """`group_sums`, and each group's number of members.

    Args:
        values: The numbers.
        group: Each value's group, as a code from 0.
        copies: How often each value counts.
    """
    if len(values) >= _MANY and (copies is None or (copies == 1).all()):
        if len(values) != len(group) or group.min() < 0:
            raise ValueError("Give each value one group, as a code from 0.")
        # One layout of the arguments means one compiled kernel.
        values = np.require(values, np.float64, ["C", "W"])
        group = np.require(group, np.int64, ["C", "W"])
        return _add_up(values, group, int(group.max()) + 1)
    coarse = np.rint(values * 2.0**26) * 2.0**-26
    rest = np.rint((values - coarse) * 2.0**54)
    if copies is not None:
        coarse, rest = coarse * copies, rest * copies
    sums = np.asarray(np.bincount(group, coarse), np.float64)
    if rest.any():
        sums += np.bincount(group, rest) * 2.0**-54
    return sums, np.bincount(group, copies).astype(np.int64, copy=False)


@kernel
def _add_up(values: Floats, group: Codes, groups: int) -> tuple[Floats, Codes]:
    """`sums_and_sizes`, to the same bits, in one pass."""
    sums, rests, sizes = np.zeros(groups), np.zeros(groups), np.zeros(groups, np.int64)
    for i in range(len(values)):
        coarse, code = np.rint(values[i] * 2.0**26) * 2.0**-26, np.uint64(group[i])
        sums[code] += coarse
        rests[code] += np.rint((values[i] - coarse) * 2.0**54)
        sizes[code] += 1
    for g in range(groups):
        sums[g] += rests[g] * 2.0**-54
    return sums, sizes


def total(values: Floats) -> float:
    """A sum that doesn't depend on the order of its terms, whatever their size.

    Args:
        values: The numbers.
    """
    return float(np.sort(values).sum())


def group_means(values: Floats, group: Codes, copies: Codes | None = None) -> Floats:
    """Every code up to the largest must have a member.

    Args:
        values: The numbers.
        group: Each value's group, as a code from 0.
        copies: How often each value counts.
    """
    sums, sizes = sums_and_sizes(values, group, copies)
    return sums / sizes


def group_moments(
    values: Floats, group: Codes, copies: Codes | None = None
) -> tuple[Codes, Floats, Floats]:
    """Each group's size, mean and sample variance. The variance of one member is NaN.

    Args:
        values: The numbers.
        group: Each value's group, as a code from 0.
        copies: How often each value counts.
    """
    sums, sizes = sums_and_sizes(values, group, copies)
    means = sums / sizes
    if (sizes == 1).all():
        return sizes, means, np.full(len(sizes), np.nan)
    deviations = values - means[group]
    squares = group_sums(np.square(deviations, out=deviations), group, copies)
    return sizes, means, squares / np.where(sizes > 1, sizes - 1, np.nan)


def runs(ordered: Codes) -> Codes:
    """Codes from 0 without gaps, for sorted codes of which some were dropped.

    Args:
        ordered: Codes that never fall.
    """
    return np.cumsum(np.diff(ordered, prepend=ordered[:1]) != 0)
