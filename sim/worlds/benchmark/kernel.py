"""The benchmark world's kernel. `tests/support/benchmark_twin.py` says the same thing plainly.

A block of tasks runs in lanes, with one array for each variable, and one trial after another. A
trajectory's rubrics are the bits of a word. Every step is a small loop without branches, which
LLVM vectorises. A mechanism that is switched off draws nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import aligned_empty, kernel, rotate_right, step
from sim.core.portable import exp32
from sim.core.rng import BLOCK, fill_bits, start_state, stream_key
from sim.model.masks import MAX_RUBRICS
from sim.worlds.benchmark.lanes import LANES, bits_below, draw_normals, is_below, threshold_of
from sim.worlds.benchmark.steps import (
    add_to_lasting_pace,
    draw_pace,
    draw_runaways,
    is_plain,
    pace_factors,
    pace_weights,
    settle,
)

f32, u32, u64 = np.float32, np.uint32, np.uint64

RUBRICS, LENGTH, TASK, AFFINITY, LUCK, ERROR, FATAL = (
    stream_key(f"benchmark.{name}")
    for name in ("rubrics", "length", "task", "affinity", "luck", "error", "fatal")
)
PACE, LASTING_PACE, RUNAWAY = (
    stream_key(f"benchmark.{name}") for name in ("pace", "lasting_pace", "runaway")
)
LEAST_SKEW = 0.01  # less would drown in the exponential's rounding, and counts as none
VECTOR = 16  # loops run in whole vectors; the spare lanes hold tasks that nothing reads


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
        lanes.every[j] = bits_below(lanes.rubrics[j])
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
    draw_normals(lanes, n, quantiles, state)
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
def _draw_lasting(
    lanes: Any,
    n: int,
    quantiles: NDArray[Any],
    p: Any,
    seed: np.uint64,
    task_seed: np.uint64,
    block: int,
) -> None:
    """What all of a task's trials share: their difficulty, and a part of their pace."""
    weights = pace_weights(p)
    if not is_plain(p):
        for j in range(n):
            lanes.lasting_pace[j] = 0
    _draw_difficulty(lanes, n, quantiles, p, start_state(task_seed, TASK, 0, block))
    add_to_lasting_pace(lanes, n, weights.task)
    affinity_sd = p.affinity_sd
    if affinity_sd > 0:
        draw_normals(lanes, n, quantiles, start_state(seed, AFFINITY, 0, block))
        for j in range(n):
            lanes.lasting[j] += affinity_sd * lanes.normal[j]
        add_to_lasting_pace(lanes, n, weights.agent)
    if weights.lasting > 0:
        draw_normals(lanes, n, quantiles, start_state(seed, LASTING_PACE, 0, block))
        add_to_lasting_pace(lanes, n, weights.lasting)


@step
def _set_chances(
    lanes: Any, n: int, quantiles: NDArray[Any], luck_sd: np.float32, state: np.uint64
) -> None:
    """The chance that a rubric meets an error in this trial."""
    if luck_sd > 0:
        draw_normals(lanes, n, quantiles, state)
        for j in range(n):
            lanes.rate[j] = exp32(lanes.lasting[j] + luck_sd * lanes.normal[j])
    else:
        for j in range(n):
            lanes.rate[j] = exp32(lanes.lasting[j])
    for j in range(n):
        lanes.threshold[j] = threshold_of(f32(1) - exp32(-lanes.rate[j]))


@step
def _with_strikes(mask: np.uint32, bits: np.uint32, threshold: np.uint32) -> np.uint32:
    """Push in two bits, each set by its own half of a draw, as in `to_uniform_pair`."""
    second = is_below(u32(rotate_right(u32(bits), u32(16))), threshold)
    return u32(u32(u32(u32(mask << u32(1)) | second) << u32(1)) | is_below(bits, threshold))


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
                lanes.fatal[j] = _with_strikes(lanes.fatal[j], lanes.bits[j], threshold_of(fatal))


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
    scratch = aligned_empty(1, LANES)
    for table in range(len(records)):
        p, seed, task_seed = records[table], seeds[table], task_seeds[table]
        factors, rubrics = pace_factors(quantiles, p, tasks * trials), 0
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
            _draw_lasting(lanes, n, quantiles, p, seed, task_seed, block)
            for trial in range(trials):
                if trial == 0 or p.luck_sd > 0:
                    luck = start_state(seed, LUCK, trial, block)
                    _set_chances(lanes, n, quantiles, p.luck_sd, luck)
                _draw_errors(lanes, n, rubrics, p.fatal, seed, trial, block)
                draw_pace(lanes, n, quantiles, factors, p, start_state(seed, PACE, trial, block))
                if p.runaway > 0:
                    draw_runaways(lanes, n, p.runaway, start_state(seed, RUNAWAY, trial, block))
                row = (table * tasks + offset) * trials + trial
                if trials == 1:
                    settle(lanes, size, p, out[0, row:], out[1, row:])
                else:
                    settle(lanes, n, p, lanes.failed, lanes.steps)
                    _write(lanes.failed, size, out[0, row:], trials)
                    _write(lanes.steps, size, out[1, row:], trials)
                if len(types) > 1:
                    _write(lanes.type, size, out[2, row:], trials)
                    _write(lanes.rubrics, size, out[3, row:], trials)
