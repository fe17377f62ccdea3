"""Rubric outcomes as bit masks: bit k of a trajectory's mask is set if rubric k failed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import count_bits, kernel

MAX_RUBRICS = 32

Words = NDArray[np.uint32]
Floats = NDArray[np.float64]


def all_rubrics(counts: NDArray[Any]) -> Words:
    """The mask in which each of a trajectory's rubrics failed."""
    return failed_unless(np.zeros(len(counts), bool), counts)


def failed_unless(passed: NDArray[np.bool_], counts: NDArray[Any]) -> Words:
    """The masks of trajectories that each pass or fail whole."""
    return _whole_masks(passed, counts.astype(np.uint32, copy=False))


@kernel
def _whole_masks(passed: NDArray[np.bool_], counts: Words) -> Words:
    u32, masks = np.uint32, np.empty(len(counts), np.uint32)
    for j in range(len(counts)):
        every = u32(u32(0xFFFFFFFF) >> u32(u32(u32(MAX_RUBRICS) - counts[j]) & u32(31)))
        masks[j] = u32(0) if passed[j] | (counts[j] == 0) else every
    return masks


def packed(flags: NDArray[np.bool_]) -> Words:
    """Masks from a row of flags for each trajectory."""
    bits = np.uint32(1) << np.arange(flags.shape[1], dtype=np.uint32)
    return np.asarray((flags * bits).sum(axis=1, dtype=np.uint32))


@kernel
def plain_scores(failed: Words, counts: Words) -> Floats:
    """The fraction of each trajectory's rubrics that passed."""
    scores = np.empty(len(failed))
    for j in range(len(failed)):
        count = np.int32(counts[j])
        scores[j] = np.int32(count - np.int32(count_bits(failed[j]))) / count
    return scores


@kernel
def scores_out_of(failed: Words, count: int) -> Floats:
    """The same, where all have `count` rubrics."""
    scores = np.empty(len(failed))
    for j in range(len(failed)):
        scores[j] = np.int32(count - np.int32(count_bits(failed[j]))) / count
    return scores


@kernel
def weighted_scores(failed: Words, counts: Words, weights: Floats, weighting: Words) -> Floats:
    """The same by weight. Trajectory j's rubrics weigh weights[weighting[j]]."""
    scores = np.empty(len(failed))
    for j in range(len(failed)):
        earned = at_stake = 0.0
        for k in range(counts[j]):
            weight = weights[weighting[j], k]
            at_stake += weight
            earned += 0.0 if failed[j] >> k & 1 else weight
        scores[j] = earned / at_stake
    return scores
