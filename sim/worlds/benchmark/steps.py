"""The part of the kernel that says how long a trajectory takes, and where it ends.

Its pace has a standard normal draw z. With ρ = pace_difficulty and λ = pace_lasting,

    z = ρ·z_hard + √(1 − ρ²)·(√λ·z_lasting + √(1 − λ)·z_trial)

where z_hard is task_sd·z_task + affinity_sd·z_agent, scaled to a spread of 1. One rubric takes

    pace · L/K · exp(pace_sd·z)                           in a trajectory without an error
    pace · L/K · exp(failure_pace + failure_pace_sd·z)    in one with an error

steps. With the chance `runaway`, one with an error then goes on until the budget stops it.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import count_bits, step
from sim.core.portable import exp32
from sim.core.rng import fill_bits
from sim.model.masks import MAX_RUBRICS
from sim.worlds.benchmark.lanes import bits_below, draw_normals, is_below, threshold_of

f32, f64, i32, u32 = np.float32, np.float64, np.int32, np.uint32

MAX_STEPS = 2**30


class PaceWeights(NamedTuple):
    """What each standard normal draw counts for in z."""

    task: np.float32
    agent: np.float32
    lasting: np.float32
    trial: np.float32


@step
def pace_weights(p: Any) -> PaceWeights:
    task_sd, affinity_sd, lasting = f64(p.task_sd), f64(p.affinity_sd), f64(p.pace_lasting)
    spread = np.sqrt(task_sd * task_sd + affinity_sd * affinity_sd)
    link = f64(p.pace_difficulty) if spread > 0 else 0.0  # no task is harder than another
    per_sd, rest = link / spread if spread > 0 else 0.0, 1 - link * link
    return PaceWeights(
        f32(per_sd * task_sd),
        f32(per_sd * affinity_sd),
        f32(np.sqrt(rest * lasting)),
        f32(np.sqrt(rest * (1 - lasting))),
    )


@step
def is_plain(p: Any) -> bool:
    """Whether every trajectory's pace is a draw of its own, whatever its task and outcome."""
    is_by_task = p.pace_difficulty != 0 or p.pace_lasting != 0
    return not (is_by_task or p.failure_pace != 0 or p.failure_pace_sd != 0)


@step
def add_to_lasting_pace(lanes: Any, n: int, weight: np.float32) -> None:
    """Add a multiple of the latest normal draws."""
    if weight != 0:
        for j in range(n):
            lanes.lasting_pace[j] += weight * lanes.normal[j]


@step
def pace_factors(quantiles: NDArray[Any], p: Any, rows: int) -> NDArray[Any]:
    """exp(pace_sd·z) for every quantile z; or none, if a table has too few rows to repay that."""
    factors = np.empty(len(quantiles) if rows > len(quantiles) and is_plain(p) else 0, f32)
    for i in range(len(factors)):
        factors[i] = exp32(p.pace_sd * quantiles[i])
    return factors


@step
def draw_pace(
    lanes: Any, n: int, quantiles: NDArray[Any], factors: NDArray[Any], p: Any, state: np.uint64
) -> None:
    """Leave the exponential of the module's equations in `normal`."""
    if len(factors):
        draw_normals(lanes, n, factors, state)
        return
    draw_normals(lanes, n, quantiles, state)
    success_sd = p.pace_sd
    if is_plain(p):
        for j in range(n):
            lanes.normal[j] = exp32(success_sd * lanes.normal[j])
        return
    of_trial, shift = pace_weights(p).trial, p.failure_pace
    failure_sd = p.failure_pace_sd if p.failure_pace_sd else success_sd
    for j in range(n):
        z = lanes.lasting_pace[j] + of_trial * lanes.normal[j]
        has_error = u32(lanes.errors[j] & lanes.every[j]) != 0
        lanes.normal[j] = shift + failure_sd * z if has_error else success_sd * z
    for j in range(n):
        lanes.normal[j] = exp32(lanes.normal[j])


@step
def draw_runaways(lanes: Any, n: int, chance: np.float32, state: np.uint64) -> None:
    fill_bits(lanes.bits, n, state)
    threshold = threshold_of(chance)
    for j in range(n):
        has_error = min(u32(lanes.errors[j] & lanes.every[j]), u32(1))
        lanes.endless[j] = has_error & is_below(lanes.bits[j], threshold)


@step
def settle(lanes: Any, n: int, p: Any, failed: NDArray[Any], steps: NDArray[Any]) -> None:
    """End each trajectory: at its last rubric, at its first fatal error, or at the budget."""
    pace, limit = p.pace, i32(p.budget if p.budget else MAX_STEPS)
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
            in_time = f32(limit) / (pace * lanes.rubric_length[j] * lanes.normal[j])
            lanes.errors[j] |= u32(~bits_below(u32(i32(min(in_time, f32(MAX_RUBRICS))))))
    for j in range(n):
        needed = np.ceil(pace * lanes.rubric_length[j] * lanes.normal[j] * f32(i32(attempted[j])))
        steps[j] = min(i32(min(needed, f32(MAX_STEPS))), limit)
        failed[j] = lanes.errors[j] & lanes.every[j]
    if p.runaway > 0:
        for j in range(n):
            steps[j] = max(u32(steps[j]), u32(lanes.endless[j] * u32(limit)))
