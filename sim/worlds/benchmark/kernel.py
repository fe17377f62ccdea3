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
from sim.core.rng import BLOCK, fill_bits, start_state, stream_key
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
_WORDS = (
    *("type", "rubrics", "every", "bits", "threshold"),
    *("errors", "fatal", "attempted", "failed", "steps"),
)
_REALS = ("log_rate", "rubric_length", "normal", "lasting", "rate")
LANES = np.dtype(
    [(name, u32, _WIDTH) for name in _WORDS] + [(name, f32, _WIDTH) for name in _REALS], align=True
)
"""Scratch space. In one record, LLVM can see that the arrays never overlap."""


@step
def _draw_normals(lanes: Any, n: int, quantiles: NDArray[Any], state: np.uint64) -> None:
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
        fill_bits(lanes.bits, n, state)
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
            lanes.rubrics[j], lanes.log_rate[j] = rubrics, log_rate
            lanes.rubric_length[j] = rubric_length
    else:
        for j in range(n):
            task = types[lanes.type[j]]
            lanes.log_rate[j] = _log_rate(task, p, effects)
            lanes.rubrics[j], lanes.rubric_length[j] = task.rubrics, task.rubric_length
    most = u32(1)
    for j in range(n):
        lanes.every[j] = _bits_below(lanes.rubrics[j])
        most = max(most, lanes.rubrics[j])
    return int(most)


@step
def _draw_difficulty(lanes: Any, n: int, quantiles: NDArray[Any], p: Any, state: np.uint64) -> None:
    """Start `lasting`, the logarithm of a rubric's expected errors in all of a task's trials."""
    sd, skew = p.task_sd, p.task_skew
    if sd == 0:
        for j in range(n):
            lanes.lasting[j] = lanes.log_rate[j]
        return
    _draw_normals(lanes, n, quantiles, state)
    if abs(skew) < LEAST_SKEW:
        for j in range(n):
            lanes.lasting[j] = lanes.log_rate[j] + sd * lanes.normal[j]
        return
    square, series = np.float64(skew) * np.float64(skew), 1.0
    for term in range(20, 1, -1):  # (exp(square) − 1) / square, which stays exact near 0
        series = 1 + series * square / term
    scale, shift = f32(sd / (skew * np.sqrt(series))), f32(square / 2)
    for j in range(n):
        lognormal = exp32(skew * lanes.normal[j] - shift)
        lanes.lasting[j] = lanes.log_rate[j] + scale * (lognormal - f32(1))


@step
def _add_affinity(lanes: Any, n: int, quantiles: NDArray[Any], p: Any, state: np.uint64) -> None:
    sd = p.affinity_sd
    if sd > 0:
        _draw_normals(lanes, n, quantiles, state)
        for j in range(n):
            lanes.lasting[j] += sd * lanes.normal[j]


@step
def _threshold(chance: np.float32) -> np.uint32:
    """A 24-bit draw is below this with the given chance."""
    return u32(i32(np.ceil(chance * f32(2**24))))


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
def _is_below(bits: np.uint32, threshold: np.uint32) -> np.uint32:
    """1 if the top 24 bits are below the threshold. A comparison would widen to 64 bits."""
    return u32(u32(u32(bits >> u32(8)) - threshold) >> u32(31))


@step
def _with_strikes(mask: np.uint32, bits: np.uint32, threshold: np.uint32) -> np.uint32:
    """Push in two bits, each set by its own half of a draw, as in `to_uniform_pair`."""
    second = _is_below(u32(rotate_right(u32(bits), u32(16))), threshold)
    return u32(u32(u32(u32(mask << u32(1)) | second) << u32(1)) | _is_below(bits, threshold))


@step
def _draw_errors(
    lanes: Any, n: int, rubrics: int, fatal: np.float32, seed: np.uint64, trial: int, block: int
) -> None:
    """The last rubrics come first. What a mask held before ends up above its rubrics."""
    for pair in range((rubrics - 1) // 2, -1, -1):
        slot = trial * (MAX_RUBRICS // 2) + pair
        fill_bits(lanes.bits, n, start_state(seed, ERROR, slot, block))
        for j in range(n):
            lanes.errors[j] = _with_strikes(lanes.errors[j], lanes.bits[j], lanes.threshold[j])
        if fatal > 0:
            fill_bits(lanes.bits, n, start_state(seed, FATAL, slot, block))
            for j in range(n):
                lanes.fatal[j] = _with_strikes(lanes.fatal[j], lanes.bits[j], _threshold(fatal))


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
    """Leave exp(pace_sd·z_pace) in `normal`."""
    if len(factors):
        _draw_normals(lanes, n, factors, state)
    else:
        pace_sd = p.pace_sd
        _draw_normals(lanes, n, quantiles, state)
        for j in range(n):
            lanes.normal[j] = exp32(pace_sd * lanes.normal[j])


@step
def _settle(lanes: Any, n: int, p: Any, failed: NDArray[Any], steps: NDArray[Any]) -> None:
    """End each trajectory: at its last rubric, at its first fatal error, or at the budget."""
    pace, limit = p.pace, f32(p.budget if p.budget else MAX_STEPS)
    attempted = lanes.rubrics
    if p.fatal > 0:
        attempted = lanes.attempted
        for j in range(n):
            deadly = u32(lanes.errors[j] & lanes.fatal[j])
            reached = u32(lanes.every[j] & u32(deadly ^ u32(deadly - u32(1))))
            lanes.errors[j] |= u32(~reached)
            attempted[j] = count_bits(reached)
    if p.budget:
        for j in range(n):
            in_time = limit / (pace * lanes.rubric_length[j] * lanes.normal[j])
            lanes.errors[j] |= u32(~_bits_below(u32(i32(min(in_time, f32(MAX_RUBRICS))))))
    for j in range(n):
        needed = np.ceil(pace * lanes.rubric_length[j] * lanes.normal[j] * f32(i32(attempted[j])))
        steps[j] = i32(min(needed, limit))
        failed[j] = lanes.errors[j] & lanes.every[j]


@step
def _write(source: NDArray[Any], n: int, target: NDArray[Any], trials: int) -> None:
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
    """Fill the rows of `out` with one table for each record.

    They are failed and steps; and, if there are several types of task, type and rubrics.
    """
    scratch = np.empty(1, LANES)
    for table in range(len(records)):
        p, seed, task_seed = records[table], seeds[table], task_seeds[table]
        factors, rubrics = _pace_factors(quantiles, p.pace_sd, tasks * trials), 0
        for offset in range(0, tasks, BLOCK):
            lanes, block = scratch[0], first_block + offset // BLOCK
            size = min(BLOCK, tasks - offset)
            n = (size + VECTOR - 1) // VECTOR * VECTOR
            if len(types) > 1:
                _deal(lanes, n, deal, block * BLOCK)
                _draw_mix(lanes, n, rubric_mix, start_state(task_seed, RUBRICS, 0, block))
                _draw_mix(lanes, n, length_mix, start_state(task_seed, LENGTH, 0, block))
            if len(types) > 1 or offset == 0:
                rubrics = _look_up(lanes, n, types, p, effects[table])
            _draw_difficulty(lanes, n, quantiles, p, start_state(task_seed, TASK, 0, block))
            _add_affinity(lanes, n, quantiles, p, start_state(seed, AFFINITY, 0, block))
            for trial in range(trials):
                if trial == 0 or p.luck_sd > 0:
                    luck = start_state(seed, LUCK, trial, block)
                    _set_chances(lanes, n, quantiles, p.luck_sd, luck)
                _draw_errors(lanes, n, rubrics, p.fatal, seed, trial, block)
                _draw_pace(lanes, n, quantiles, factors, p, start_state(seed, PACE, trial, block))
                row = (table * tasks + offset) * trials + trial
                if trials == 1:
                    _settle(lanes, size, p, out[0, row:], out[1, row:])
                else:
                    _settle(lanes, n, p, lanes.failed, lanes.steps)
                    _write(lanes.failed, size, out[0, row:], trials)
                    _write(lanes.steps, size, out[1, row:], trials)
                if len(types) > 1:
                    _write(lanes.type, size, out[2, row:], trials)
                    _write(lanes.rubrics, size, out[3, row:], trials)
