"""The benchmark world's kernel. `tests/support/benchmark_twin.py` says the same thing plainly.

A block of tasks runs in lanes, with one array for each variable, and one trial after another. A
trajectory's rubrics are the bits of a word. Every step is a small loop without branches, which
LLVM vectorises. A mechanism that is switched off draws nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import count_bits, kernel, rotate_right, step
from sim.core.portable import exp32
from sim.core.rng import (
    BLOCK,
    JUMP_HIGH,
    JUMP_LOW,
    draw_at,
    start_state,
    stream_key,
)
from sim.model.masks import MAX_RUBRICS

f32, i32, u32, u64 = np.float32, np.int32, np.uint32, np.uint64

RUBRICS, LENGTH, TASK, AFFINITY, LUCK, ERROR, FATAL, PACE = (
    stream_key(f"benchmark.{name}")
    for name in ("rubrics", "length", "task", "affinity", "luck", "error", "fatal", "pace")
)
MAX_STEPS = 2**30
LEAST_SKEW = 0.01  # less would drown in the exponential's rounding, and counts as none
VECTOR = 16  # loops run in whole vectors; the spare lanes hold tasks that nothing reads

_WIDTH = BLOCK + 16  # the padding keeps the arrays out of each other's cache sets
_WORDS = ("type", "rubrics", "bits", "threshold", "errors", "fatal", "failed", "steps")
_REALS = ("normal", "lasting", "rate", "rubric_length", "pace")
LANES = np.dtype(
    [(name, u32, _WIDTH) for name in _WORDS] + [(name, f32, _WIDTH) for name in _REALS], align=True
)
"""Scratch space. In one record, LLVM can see that the arrays never overlap."""


@step
def _draw_bits(lanes: Any, n: int, state: np.uint64) -> None:
    for j in range(n):
        lanes.bits[j] = draw_at(state, JUMP_LOW[j], JUMP_HIGH[j])


@step
def _draw_normals(lanes: Any, n: int, quantiles: NDArray[Any], state: np.uint64) -> None:
    """Each draw serves two tasks, the low half first. A half's top 12 bits pick a quantile.

    The quantiles are an argument because LLVM would read a constant table with slow gathers.
    """
    _draw_bits(lanes, n // 2, state)
    halves = lanes.bits.view(np.uint16)
    for j in range(n):
        lanes.normal[j] = quantiles[halves[j] >> u32(4)]


@step
def _bits_below(count: Any) -> np.uint32:
    """The lowest `count` bits, for a count of 0 to 32."""
    return u32(u32(0xFFFFFFFF) >> u32(u32(32 - count) & u32(31))) if count else u32(0)


@step
def _deal(lanes: Any, n: int, deal: NDArray[np.uint32], first_task: int) -> None:
    place = u64(first_task % len(deal))
    for j in range(n):
        lanes.type[j] = deal[place]
        place = u64(0) if place + u64(1) == u64(len(deal)) else place + u64(1)


@step
def _draw_mix(lanes: Any, n: int, tickets: NDArray[np.uint32], state: np.uint64) -> None:
    if len(tickets) > 1:
        _draw_bits(lanes, n, state)
        for j in range(n):
            lanes.type[j] += tickets[(u64(lanes.bits[j]) * u64(len(tickets))) >> u64(32)]


@step
def _log_rate(task: Any, p: Any, effects: NDArray[np.float32]) -> np.float32:
    """The logarithm of a rubric's expected errors, before any draw."""
    return f32(
        p.length_power * task.log_length - task.log_rubrics + effects[task.group] - p.ability
    )


@step
def _look_up(lanes: Any, n: int, types: NDArray[Any], p: Any, effects: NDArray[Any]) -> int:
    """Fill in what the tasks' types fix, and return the most rubrics that one has."""
    if len(types) == 1:
        log_rate, rubrics = _log_rate(types[0], p, effects), types[0].rubrics
        rubric_length = types[0].rubric_length
        for j in range(n):
            lanes.type[j], lanes.rubrics[j] = 0, rubrics
            lanes.lasting[j], lanes.rubric_length[j] = log_rate, rubric_length
        return int(rubrics)
    most = u32(1)
    for j in range(n):
        task = types[lanes.type[j]]
        lanes.lasting[j] = _log_rate(task, p, effects)
        lanes.rubrics[j], lanes.rubric_length[j] = task.rubrics, task.rubric_length
        most = max(most, task.rubrics)
    return int(most)


@step
def _add_lasting(
    lanes: Any, n: int, quantiles: NDArray[Any], sd: np.float32, state: np.uint64
) -> None:
    if sd > 0:
        _draw_normals(lanes, n, quantiles, state)
        for j in range(n):
            lanes.lasting[j] += sd * lanes.normal[j]


@step
def _threshold(chance: np.float32) -> np.uint32:
    """A 24-bit draw is below this with the given chance."""
    return u32(i32(np.ceil(chance * f32(2**24))))


@step
def _add_skewed(
    lanes: Any, n: int, quantiles: NDArray[Any], sd: np.float32, skew: np.float32, state: np.uint64
) -> None:
    """Add a lognormal draw, moved and scaled to the mean 0 and the spread `sd`."""
    square, series = np.float64(skew) * np.float64(skew), 1.0
    for term in range(20, 1, -1):  # (exp(square) − 1) / square, which stays exact near 0
        series = 1 + series * square / term
    scale, shift = f32(sd / (skew * np.sqrt(series))), f32(square / 2)
    _draw_normals(lanes, n, quantiles, state)
    for j in range(n):
        lanes.lasting[j] += scale * (exp32(skew * lanes.normal[j] - shift) - f32(1))


@step
def _set_chances(
    lanes: Any, n: int, quantiles: NDArray[Any], luck_sd: np.float32, state: np.uint64
) -> None:
    """The chance that a rubric meets an error in this trial."""
    if luck_sd > 0:
        _draw_normals(lanes, n, quantiles, state)
        for j in range(n):
            lanes.rate[j] = exp32(lanes.lasting[j] + luck_sd * lanes.normal[j])
    else:
        for j in range(n):
            lanes.rate[j] = exp32(lanes.lasting[j])
    for j in range(n):
        lanes.threshold[j] = _threshold(f32(1) - exp32(-lanes.rate[j]))


@step
def _strikes(j: int, state: np.uint64, threshold: np.uint32, bit: np.uint32) -> np.uint32:
    """`bit` and the one above it, each set by its own half of a draw, as in `to_uniform_pair`."""
    bits = draw_at(state, JUMP_LOW[j], JUMP_HIGH[j])
    first, second = u32(bits >> u32(8)), u32(rotate_right(u32(bits), u32(16)) >> u32(8))
    struck = bit if first < threshold else u32(0)
    return u32(struck | (u32(bit << u32(1)) if second < threshold else u32(0)))


@step
def _draw_errors(
    lanes: Any, n: int, rubrics: int, fatal: np.float32, seed: np.uint64, trial: int, block: int
) -> None:
    for j in range(n):
        lanes.errors[j] = lanes.fatal[j] = 0
    for k in range(0, rubrics, 2):
        slot, bit = trial * (MAX_RUBRICS // 2) + k // 2, u32(1 << k)
        state = start_state(seed, ERROR, slot, block)
        for j in range(n):
            lanes.errors[j] |= _strikes(j, state, lanes.threshold[j], bit)
        if fatal > 0:
            state = start_state(seed, FATAL, slot, block)
            for j in range(n):
                lanes.fatal[j] |= _strikes(j, state, _threshold(fatal), bit)


@step
def _pace_factors(quantiles: NDArray[Any], pace_sd: np.float32, rows: int) -> NDArray[Any]:
    """exp(pace_sd·z) for every quantile z; or none, if a table has too few rows to repay that."""
    factors = np.empty(len(quantiles) if rows > len(quantiles) else 0, f32)
    for i in range(len(factors)):
        factors[i] = exp32(pace_sd * quantiles[i])
    return factors


@step
def _draw_pace(
    lanes: Any, n: int, quantiles: NDArray[Any], factors: NDArray[Any], p: Any, state: np.uint64
) -> None:
    """The steps that one rubric takes."""
    pace, pace_sd = p.pace, p.pace_sd
    if len(factors):
        _draw_normals(lanes, n, factors, state)
        for j in range(n):
            lanes.pace[j] = pace * lanes.rubric_length[j] * lanes.normal[j]
    else:
        _draw_normals(lanes, n, quantiles, state)
        for j in range(n):
            lanes.pace[j] = pace * lanes.rubric_length[j] * exp32(pace_sd * lanes.normal[j])


@step
def _settle(lanes: Any, n: int, budget: int) -> None:
    """End each trajectory: at its last rubric, at its first fatal error, or at the budget."""
    limit = f32(budget if budget else MAX_STEPS)
    for j in range(n):
        every = _bits_below(lanes.rubrics[j])
        deadly = u32(lanes.errors[j] & lanes.fatal[j])
        attempted = u32(every & u32(deadly ^ u32(deadly - u32(1))))  # up to the lowest deadly bit
        lanes.failed[j] = every & u32(lanes.errors[j] | u32(~attempted))
        steps = np.ceil(lanes.pace[j] * f32(i32(count_bits(attempted))))
        lanes.steps[j] = i32(min(steps, limit))
    if budget:
        for j in range(n):
            in_time = u32(i32(min(limit / lanes.pace[j], f32(MAX_RUBRICS))))
            lanes.failed[j] |= _bits_below(lanes.rubrics[j]) & u32(~_bits_below(in_time))


@step
def _write(lanes: Any, n: int, out: NDArray[np.uint32], first_row: int, trials: int) -> None:
    for column, source in enumerate((lanes.type, lanes.rubrics, lanes.failed, lanes.steps)):
        target = out[column, first_row:]
        if trials == 1:  # without a stride, the copy vectorises
            for j in range(n):
                target[j] = source[j]
        else:
            for j in range(n):
                target[u64(j * trials)] = source[j]


@kernel
def run_tables(
    records: NDArray[Any],
    effects: NDArray[np.float32],
    types: NDArray[Any],
    deal: NDArray[np.uint32],
    rubric_mix: NDArray[np.uint32],
    length_mix: NDArray[np.uint32],
    quantiles: NDArray[np.float32],
    seeds: NDArray[np.uint64],
    task_seeds: NDArray[np.uint64],
    first_block: int,
    tasks: int,
    trials: int,
    out: NDArray[np.uint32],
) -> None:
    """Fill the four rows of `out` (type, rubrics, failed, steps) with one table for each record."""
    scratch = np.empty(1, LANES)
    for table in range(len(records)):
        p, seed, task_seed = records[table], seeds[table], task_seeds[table]
        factors = _pace_factors(quantiles, p.pace_sd, tasks * trials)
        for offset in range(0, tasks, BLOCK):
            lanes, block = scratch[0], first_block + offset // BLOCK
            size = min(BLOCK, tasks - offset)
            n = (size + VECTOR - 1) // VECTOR * VECTOR
            if len(types) > 1:
                _deal(lanes, n, deal, block * BLOCK)
                _draw_mix(lanes, n, rubric_mix, start_state(task_seed, RUBRICS, 0, block))
                _draw_mix(lanes, n, length_mix, start_state(task_seed, LENGTH, 0, block))
            rubrics = _look_up(lanes, n, types, p, effects[table])
            difficulty = start_state(task_seed, TASK, 0, block)
            if abs(p.task_skew) < LEAST_SKEW:
                _add_lasting(lanes, n, quantiles, p.task_sd, difficulty)
            else:
                _add_skewed(lanes, n, quantiles, p.task_sd, p.task_skew, difficulty)
            _add_lasting(lanes, n, quantiles, p.affinity_sd, start_state(seed, AFFINITY, 0, block))
            for trial in range(trials):
                _set_chances(lanes, n, quantiles, p.luck_sd, start_state(seed, LUCK, trial, block))
                _draw_errors(lanes, n, rubrics, p.fatal, seed, trial, block)
                _draw_pace(lanes, n, quantiles, factors, p, start_state(seed, PACE, trial, block))
                _settle(lanes, n, p.budget)
                _write(lanes, size, out, (table * tasks + offset) * trials + trial, trials)
