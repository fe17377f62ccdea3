"""Linear passes over values grouped by integer codes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int64]

DENSE = 8
"""Keys are counted in an array, not sorted, while it needs at most this many cells a key."""


def encode(labels: Any) -> tuple[Codes, NDArray[Any]]:
    """Each label's rank among the distinct labels, and those labels. A missing one comes last.

    Args:
        labels: A column of text, numbers or categories.
    """
    column = labels if hasattr(labels, "dtype") else pd.Series(list(labels), dtype=object)
    seen, distinct = pd.factorize(column, use_na_sentinel=False)
    # Ranked by value: a categorical's own order may follow the order of the rows.
    rank, ordered = pd.factorize(np.asarray(distinct), sort=True, use_na_sentinel=False)
    return rank[seen], ordered


def combine(outer: Codes, inner: Codes) -> Codes:
    """Number the distinct (outer, inner) pairs from 0, in order.

    Args:
        outer: Codes from 0, which the order follows first.
        inner: Codes from 0, as many.
    """
    width = int(inner.max()) + 1
    keys = outer.astype(np.int64) * width + inner
    if (int(outer.max()) + 1) * width > DENSE * len(keys):
        return np.unique(keys, return_inverse=True)[1]
    rank = np.bincount(keys)
    present = np.flatnonzero(rank > 0)
    rank[present] = np.arange(len(present))
    return rank.take(keys)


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


def group_sums(values: Floats, group: Codes) -> Floats:
    """Sums that don't depend on the order of their terms, for terms of about 1 or less.

    Each term is cut into two short parts, whose sums are exact up to 2²⁵ terms.

    Args:
        values: The numbers.
        group: Each value's group, as a code from 0.
    """
    coarse = np.rint(values * 2.0**26) * 2.0**-26
    sums = np.asarray(np.bincount(group, coarse), np.float64)
    if (rest := values - coarse).any():
        sums += np.bincount(group, np.rint(rest * 2.0**54)) * 2.0**-54
    return sums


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
    if copies is not None:
        values, group = values.repeat(copies), group.repeat(copies)
    return group_sums(values, group) / np.bincount(group)


def group_moments(
    values: Floats, group: Codes, copies: Codes | None = None
) -> tuple[Codes, Floats, Floats]:
    """Each group's size, mean and sample variance. The variance of one member is NaN.

    Args:
        values: The numbers.
        group: Each value's group, as a code from 0.
        copies: How often each value counts.
    """
    if copies is not None:
        values, group = values.repeat(copies), group.repeat(copies)
    sizes = np.bincount(group)
    means = group_sums(values, group) / sizes
    squares = group_sums((values - means[group]) ** 2, group)
    return sizes, means, squares / np.where(sizes > 1, sizes - 1, np.nan)


def runs(ordered: Codes) -> Codes:
    """Codes from 0 without gaps, for sorted codes of which some were dropped.

    Args:
        ordered: Codes that never fall.
    """
    return np.cumsum(np.diff(ordered, prepend=ordered[:1]) != 0)
