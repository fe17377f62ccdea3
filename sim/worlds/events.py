"""One yes-or-no event for each of a trajectory's steps or rubrics, as a bit mask.

These draws are most of a kernel's work, so each 32-bit draw serves two trajectories: number j of a
block takes half j mod 2 of draw ⌊j/2⌋, the low half first. So chances are multiples of 2⁻¹⁶.
"""

from typing import Any

import numpy as np

from sim.core.jit import step
from sim.core.rng import BLOCK, JUMP_HIGH, JUMP_LOW, draw_at, start_state

u16 = np.uint16

ITEMS = 16
"""The bits of a mask."""
WIDTH = BLOCK + 32  # the padding keeps the arrays out of each other's cache sets
EVENT_FIELDS = [
    ("draws", np.uint32, WIDTH // 2),
    *((name, u16, WIDTH) for name in ("threshold_a", "threshold_b", "below_a", "below_b")),
]
"""Fields for a kernel's scratch record. In one record, LLVM sees that the arrays never overlap."""

_ALWAYS = 2**16 - 1


@step
def power(base: np.float32, exponent: np.uint32) -> np.float32:
    """The chance that each of `exponent` events happens, for up to 15, by squaring."""
    result = np.float32(1)
    for bit in range(4):
        result *= base if np.uint32(exponent & np.uint32(1 << bit)) else np.float32(1)
        base *= base
    return result


@step
def to_threshold(chance: Any) -> np.uint16:
    return u16(min(int(np.float64(chance) * 2**16 + 0.5), _ALWAYS))


@step
def draw_events(
    lanes: Any, n: int, first_item: int, items: int, seed: np.uint64, key: np.uint64, block: int
) -> None:
    """Bit k of `below_a` and `below_b`: is item first_item + k's draw below that threshold?"""
    halves = lanes.draws.view(u16)
    for j in range(n):
        lanes.below_a[j] = lanes.below_b[j] = 0
    for k in range(items):
        state, bit = start_state(seed, key, first_item + k, block), u16(1 << k)
        for j in range((n + 1) // 2):
            lanes.draws[j] = draw_at(state, JUMP_LOW[j], JUMP_HIGH[j])
        for j in range(n):
            draw = min(halves[j], u16(_ALWAYS - 1))
            lanes.below_a[j] |= bit if draw < lanes.threshold_a[j] else u16(0)
            lanes.below_b[j] |= bit if draw < lanes.threshold_b[j] else u16(0)
