"""The kernel's scratch space, with one array for each variable, and the draws that fill it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import step
from sim.core.rng import BLOCK, fill_bits

f32, i32, u32 = np.float32, np.int32, np.uint32

_WIDTH = BLOCK + 16  # the padding keeps the arrays out of each other's cache sets
_WORDS = (
    *("type", "rubrics", "every", "bits", "threshold"),
    *("errors", "fatal", "attempted", "failed", "steps", "endless"),
)
_REALS = ("log_rate", "rubric_length", "normal", "lasting", "rate", "lasting_pace")
LANES = np.dtype(
    [(name, u32, _WIDTH) for name in _WORDS] + [(name, f32, _WIDTH) for name in _REALS], align=True
)
"""In one record, LLVM can see that the arrays never overlap."""


@step
def draw_normals(lanes: Any, n: int, quantiles: NDArray[Any], state: np.uint64) -> None:
    """Each draw serves two tasks, the low half first. A half's top 12 bits pick a quantile.

    The quantiles are an argument because LLVM would read a constant table with slow gathers.
    """
    fill_bits(lanes.bits, n // 2, state)
    source, target = quantiles.view(u32), lanes.normal.view(u32)  # integers are stored faster
    for j in range(n // 2):
        bits = lanes.bits[j]
        target[2 * j] = source[bits >> u32(4) & u32(0xFFF)]
        target[2 * j + 1] = source[bits >> u32(20)]


@step
def bits_below(count: Any) -> np.uint32:
    """The lowest `count` bits, for a count of 0 to 32."""
    return u32(u32(0xFFFFFFFF) >> u32(u32(32 - count) & u32(31))) if count else u32(0)


@step
def threshold_of(chance: np.float32) -> np.uint32:
    """A 24-bit draw is below this with the given chance."""
    return u32(i32(np.ceil(chance * f32(2**24))))


@step
def is_below(bits: np.uint32, threshold: np.uint32) -> np.uint32:
    """1 if the top 24 bits are below the threshold. A comparison would widen to 64 bits."""
    return u32(u32(u32(bits >> u32(8)) - threshold) >> u32(31))
