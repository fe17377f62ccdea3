"""The judges' kernels. `tests/support/judge_twins.py` says the same thing plainly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import count_bits, kernel, step
from sim.core.rng import BLOCK, fill_uniform, start_state
from sim.worlds.events import EVENT_FIELDS, ITEMS, WIDTH, draw_events, power, to_threshold

f32, u32 = np.float32, np.uint32

LANES = np.dtype([*EVENT_FIELDS, ("pairs", u32, WIDTH)], align=True)
WEB_LANES = np.dtype([(name, f32, WIDTH) for name in ("uniform", "seen")])


@step
def _most(items: NDArray[np.uint32]) -> int:
    most = u32(1)
    for j in range(len(items)):
        most = max(most, items[j])
    return int(most)


@step
def _set_thresholds(lanes: Any, first: int, n: int, by: NDArray[Any], pairs: NDArray[Any]) -> None:
    if not len(by):
        pair = pairs[0]
        for j in range(first + n):
            lanes.pairs[j] = pair
    looked_up = lanes.pairs[first:]
    for j in range(len(by)):
        looked_up[j] = pairs[by[j]]
    for j in range(first + n):
        lanes.threshold_a[j], lanes.threshold_b[j] = lanes.pairs[j], lanes.pairs[j] >> u32(16)


@step
def _collect(
    lanes: Any, first: int, shift: np.uint32, mask: NDArray[Any], marks: NDArray[Any]
) -> None:
    if_set, if_clear = lanes.below_a[first:], lanes.below_b[first:]
    for j in range(len(marks)):
        a, b = u32(u32(if_set[j]) << shift), u32(u32(if_clear[j]) << shift)
        marks[j] = (marks[j] if shift else u32(0)) | a & mask[j] | b & u32(~mask[j])


@step
def _drop_spare_bits(marks: NDArray[np.uint32], items: NDArray[np.uint32]) -> None:
    for j in range(len(items)):
        marks[j] &= u32(u32(0xFFFFFFFF) >> u32(u32(u32(32) - items[j]) & u32(31)))


@kernel
def mark_items(
    marks: NDArray[np.uint32],
    mask: NDArray[np.uint32],
    items: NDArray[np.uint32],
    by: NDArray[np.uint32],
    chances: NDArray[np.float64],
    seed: np.uint64,
    key: np.uint64,
    start: int,
) -> None:
    """The work of `Draws.mark`. An empty `items` means one a run; an empty `by`, column 0."""
    pairs = np.empty(chances.shape[1], u32)  # both thresholds in a word: one look-up a run
    for level in range(len(pairs)):
        pairs[level] = to_threshold(chances[0, level]) | to_threshold(chances[1, level]) << 16
    scratch, done = np.empty(1, LANES), 0
    while done < len(marks):
        block, first = divmod(start + done, BLOCK)
        lanes, n = scratch[0], min(BLOCK - first, len(marks) - done)
        part = slice(done, done + n)
        _set_thresholds(lanes, first, n, by[part], pairs)
        most = _most(items[part])
        for item in range(0, most, ITEMS):
            draw_events(lanes, first + n, item, min(ITEMS, most - item), seed, key, block)
            _collect(lanes, first, u32(item & 31), mask[part], marks[part])
        _drop_spare_bits(marks[part], items[part])
        done += n


@kernel
def pass_runs(
    passed: NDArray[np.bool_],
    violated: NDArray[np.uint32],
    requirements: NDArray[np.uint32],
    steps: NDArray[np.uint32],
    sees: NDArray[np.float32],
    misses: np.float32,
    invents: np.float32,
    believes: np.float32,
    seed: np.uint64,
    keys: tuple[np.uint64, np.uint64],
    start: int,
) -> bool:
    """A web judge's verdicts. One draw settles whether it perceives a violation anywhere.

    Returns whether every violation is of a requirement that its run has.
    """
    scratch, done, stray = np.empty(1, WEB_LANES), 0, u32(0)
    while done < len(passed):
        block, first = divmod(start + done, BLOCK)
        lanes, n = scratch[0], min(BLOCK - first, len(passed) - done)
        mask, count, length = violated[done:], requirements[done:], steps[done:]
        fill_uniform(lanes.uniform[:n], start_state(seed, keys[0], 0, block), first)
        for j in range(n):
            lanes.seen[j] = sees[length[j]]
        verdicts = passed[done:]
        for j in range(n):
            seen, violations = lanes.seen[j], count_bits(mask[j])
            unnoticed = power(f32(1) - seen * (f32(1) - misses), violations)
            unsuspected = power(f32(1) - seen * invents, u32(count[j] - violations))
            verdicts[j] = lanes.uniform[j] < unnoticed * unsuspected
            stray = u32(stray | u32(mask[j] >> u32(count[j] & u32(31))))
        if believes:
            fill_uniform(lanes.uniform[:n], start_state(seed, keys[1], 0, block), first)
            for j in range(n):
                verdicts[j] |= (lanes.uniform[j] < believes) & (mask[j] != u32(0))
        done += n
    return not stray


@kernel
def neighbours(masks: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """The bits next to a set one."""
    beside = np.empty_like(masks)
    for j in range(len(masks)):
        beside[j] = u32(masks[j] << u32(1)) | u32(masks[j] >> u32(1))
    return beside


@kernel
def widen(struck: NDArray[np.uint32], items: NDArray[np.uint32]) -> None:
    """Turn each 1 into a mask of all of its run's items."""
    for j in range(len(struck)):
        struck[j] = u32(u32(u32(0) - struck[j]) >> u32(u32(u32(32) - items[j]) & u32(31)))


@kernel
def extremes(words: NDArray[np.uint32]) -> tuple[int, int]:
    """The least and the greatest of at least one word, in one pass."""
    least = greatest = words[0]
    for j in range(len(words)):
        least, greatest = min(least, words[j]), max(greatest, words[j])
    return int(least), int(greatest)
