"""The judges' kernels. `tests/support/judge_twins.py` says the same thing plainly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import aligned_empty, count_bits, kernel, step
from sim.core.rng import BLOCK, fill_uniform, start_state
from sim.worlds.events import EVENT_FIELDS, ITEMS, WIDTH, draw_events, power, to_threshold

f32, u32 = np.float32, np.uint32

LANES = np.dtype([*EVENT_FIELDS, ("pairs", u32, WIDTH)], align=True)
_VECTOR = 32


@step
def _whole_vectors(n: int) -> int:
    """Spare lanes cost less than a loop's remainder, and nothing reads them."""
    return (n + _VECTOR - 1) // _VECTOR * _VECTOR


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
    seeds: NDArray[np.uint64],
    key: np.uint64,
    start: int,
) -> None:
    """The work of `Draws.mark`. An empty `items` means one each; an empty `by`, level 0."""
    tables, levels, _ = chances.shape
    pairs = np.empty((tables, levels), u32)  # both thresholds in a word, for one look-up
    for table in range(tables):
        for level in range(levels):
            if_set, if_clear = chances[table, level, 0], chances[table, level, 1]
            pairs[table, level] = to_threshold(if_set) | to_threshold(if_clear) << 16
    scratch, length = aligned_empty(1, LANES), len(marks) // len(seeds)
    for series in range(len(seeds)):
        seed, own_pairs, done = seeds[series], pairs[series * tables // len(seeds)], 0
        while done < length:
            block, first = divmod(start + done, BLOCK)
            lanes, n = scratch[0], min(BLOCK - first, length - done)
            part = slice(series * length + done, series * length + done + n)
            _set_thresholds(lanes, first, n, by[part], own_pairs)
            most, width = _most(items[part]), _whole_vectors(first + n)
            for item in range(0, most, ITEMS):
                draw_events(lanes, width, item, min(ITEMS, most - item), seed, key, block)
                _collect(lanes, first, u32(item & 31), mask[part], marks[part])
            _drop_spare_bits(marks[part], items[part])
            done += n


@kernel
def pass_whole(
    passed: NDArray[np.bool_],
    violated: NDArray[np.uint32],
    requirements: NDArray[np.uint32],
    sees: NDArray[np.float32],
    errors: NDArray[np.float32],
    seeds: NDArray[np.uint64],
    keys: tuple[np.uint64, np.uint64],
    start: int,
) -> bool:
    """A web judge's verdicts. One draw settles whether it perceives a violation anywhere.

    `errors` has a row for each table: the chances that the judge misses, invents and believes.
    Returns whether every violation is of a requirement that its trajectory has.
    """
    uniform, stray, length = np.empty(BLOCK, f32), u32(0), len(passed) // len(seeds)
    for series in range(len(seeds)):
        seed, done = seeds[series], 0
        misses, invents, believes = errors[series * len(errors) // len(seeds)]
        while done < length:
            block, first = divmod(start + done, BLOCK)
            n, at = min(BLOCK - first, length - done), series * length + done
            mask, count, seen, verdicts = violated[at:], requirements[at:], sees[at:], passed[at:]
            fill_uniform(uniform[:n], start_state(seed, keys[0], 0, block), first)
            for j in range(n):
                violations = count_bits(mask[j])
                unnoticed = power(f32(1) - seen[j] * (f32(1) - misses), violations)
                unsuspected = power(f32(1) - seen[j] * invents, u32(count[j] - violations))
                verdicts[j] = uniform[j] < unnoticed * unsuspected
                stray = u32(stray | u32(mask[j] >> u32(count[j] & u32(31))))
            if believes:
                fill_uniform(uniform[:n], start_state(seed, keys[1], 0, block), first)
                for j in range(n):
                    verdicts[j] |= (uniform[j] < believes) & (mask[j] != u32(0))
            done += n
    return not stray


@kernel
def look_up(table: NDArray[np.float32], places: NDArray[np.uint32]) -> NDArray[np.float32]:
    """NumPy would first copy the places into wider numbers."""
    found = np.empty(len(places), f32)
    for j in range(len(places)):
        found[j] = table[places[j]]
    return found


@kernel
def neighbours(masks: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """The bits next to a set one."""
    beside = np.empty_like(masks)
    for j in range(len(masks)):
        beside[j] = u32(masks[j] << u32(1)) | u32(masks[j] >> u32(1))
    return beside


@kernel
def widen(struck: NDArray[np.uint32], items: NDArray[np.uint32]) -> None:
    """Turn each 1 into a mask of all of its trajectory's items."""
    for j in range(len(struck)):
        struck[j] = u32(u32(u32(0) - struck[j]) >> u32(u32(u32(32) - items[j]) & u32(31)))


@kernel
def extremes(words: NDArray[np.uint32]) -> tuple[int, int]:
    """The least and the greatest of at least one word, in one pass."""
    least = greatest = words[0]
    for j in range(len(words)):
        least, greatest = min(least, words[j]), max(greatest, words[j])
    return int(least), int(greatest)
