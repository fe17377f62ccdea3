"""Poisson counts from one uniform each, by inverting a table.

A larger uniform never gives a smaller count, so a small change of a mean moves few counts.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import step

_COUNTS = 512  # ten standard deviations above the largest mean, 20 × 16
_BUCKETS = 256

TABLE = np.dtype([("cdf", np.float32, _COUNTS), ("guide", np.uint16, _BUCKETS)], align=True)
"""`guide` holds the least count of each bucket of uniforms, so a search takes about one step."""


@functools.lru_cache(64)
def poisson_tables(rates: tuple[float, ...], most_steps: int) -> NDArray[Any]:
    """Table [i, s] has the mean rates[i] · s."""
    means = np.outer(rates, np.arange(most_steps + 1))
    factors = means.reshape(-1, 1) / np.arange(_COUNTS).clip(min=1)
    factors[:, 0] = [math.exp(-mean) for mean in means.flat]
    tables = np.empty(means.size, TABLE)
    tables["cdf"] = factors.cumprod(axis=1).cumsum(axis=1)
    tables["cdf"][:, -1] = 1  # every search ends here at the latest
    edges = np.arange(_BUCKETS, dtype=np.float32) / _BUCKETS
    tables["guide"] = [cdf.searchsorted(edges, "right") for cdf in tables["cdf"]]
    return tables.reshape(means.shape)


@step
def count_at(table: Any, uniform: np.float32) -> np.uint32:
    count = np.uint32(table.guide[np.uint32(np.int32(uniform * np.float32(_BUCKETS)))])
    # One step without a branch settles nearly every search, so the loop is well predicted.
    count = np.uint32(count + np.uint32(table.cdf[count] <= uniform))
    while table.cdf[count] <= uniform:
        count = np.uint32(count + np.uint32(1))
    return count
