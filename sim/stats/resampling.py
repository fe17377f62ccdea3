"""The hierarchical bootstrap's kernels.

A drawn copy of a task resamples its configurations, then their trials. With 0/1 scores the
copy's mean can take few values, so its exact distribution is tabulated once by convolution, and a
copy costs one draw however many trajectories it has. Other tasks are resampled draw by draw.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import kernel, step
from sim.core.rng import MULTIPLIER, next_bits, start_state, stream_key, u32, u64
from sim.stats.groups import Codes, Floats

MAX_STEPS = 255
"""A task is tabulated if its mean moves in at most this many steps from 0 to 1."""
GUIDE_BITS = 7
SHARE_A_DRAW = 5
"""Up to this many trials are picked by the digits of one draw: 5⁵ is tiny beside 2³²."""
TASK_STREAM = stream_key("bootstrap.scenarios")
COPY_STREAM = stream_key("bootstrap.copies")


class Layout(NamedTuple):
    """Sorted scores. Group g of a level holds items edges[g] … edges[g + 1] − 1 of the next."""

    score: Floats
    means: Floats
    """Of each configuration."""
    configuration_edges: Codes
    task_edges: Codes
    app_edges: Codes
    shape: Codes
    """For each task, the sizes of the axes to resample. Whole configurations are one axis."""


def resample(
    layout: Layout, tabulate: NDArray[np.bool_], levels: list[bool], resamples: int, seed: np.uint64
) -> Floats:
    """App means, a row for each app.

    Args:
        layout: The scores, and how they are nested.
        tabulate: For each task, whether its resampled mean may be drawn from a table.
        levels: Whether to resample tasks, configurations and trials.
        resamples: How many to draw.
        seed: Of the resampling.
    """
    tasks, configurations, trials = levels
    steps = np.zeros(len(layout.shape), np.int64)
    _count_steps(steps, tabulate, layout.task_edges, layout.configuration_edges)
    table_edges = np.concatenate([[0], np.cumsum(steps + (steps > 0))])
    limits = np.empty(table_edges[-1], u32)
    guide = np.empty((len(steps), 2**GUIDE_BITS), np.uint8)
    work = np.empty((4, MAX_STEPS + 1))
    _tabulate(limits, guide, table_edges, layout, configurations, trials, work)
    out = np.empty((len(layout.app_edges) - 1, resamples))
    chosen = np.empty(np.diff(layout.task_edges).max(), np.int64)
    table_of = np.full(len(steps), -1, np.int32)
    _share_tables(table_of, limits, table_edges, np.zeros(2**16, np.int32))
    tables = (table_of, limits, guide, table_edges, 1 / np.maximum(steps, 1))
    _resample(out, layout, tables, tasks, configurations, trials, seed, chosen)
    return out


@kernel
def _count_steps(
    steps: Codes, tabulate: NDArray[np.bool_], task_edges: Codes, configuration_edges: Codes
) -> None:
    """Configurations × the least common multiple of their trials; 0 if that is too many."""
    for s in range(len(steps)):
        first, end = task_edges[s], task_edges[s + 1]
        multiple = 1
        for c in range(first, end):
            n = configuration_edges[c + 1] - configuration_edges[c]
            if multiple <= MAX_STEPS and multiple % n:
                multiple *= n // math.gcd(multiple, n)
        if tabulate[s] and multiple * (end - first) <= MAX_STEPS:
            steps[s] = multiple * (end - first)


@step
def _add_configuration(
    law: Floats, width: int, n: int, rate: float, trials: bool, weight: float, binomial: Floats
) -> None:
    """Add `weight` × the distribution of a configuration's mean, in steps of 1 / width."""
    if not trials:
        law[int(rate * width + 0.5)] += weight
        return
    binomial[0] = weight
    for trial in range(1, n + 1):
        binomial[trial] = binomial[trial - 1] * rate
        for wins in range(trial - 1, 0, -1):
            binomial[wins] = binomial[wins] * (1 - rate) + binomial[wins - 1] * rate
        binomial[0] *= 1 - rate
    stride = width // n
    for wins in range(n + 1):
        law[wins * stride] += binomial[wins]


@kernel
def _tabulate(
    limits: NDArray[np.uint32],
    guide: NDArray[np.uint8],
    table_edges: Codes,
    layout: Layout,
    configurations: bool,
    trials: bool,
    work: Floats,
) -> None:
    """Invert each distribution: 31 random bits select the first step whose limit is above them.

    The guide holds where to start that search, given the leading bits.
    """
    total, summed, law, binomial = work[0], work[1], work[2], work[3]
    means, edges = layout.means, layout.configuration_edges
    for s in range(len(guide)):
        table, steps = table_edges[s], table_edges[s + 1] - table_edges[s] - 1
        if steps < 0:
            continue
        first, count = layout.task_edges[s], layout.shape[s, 0]
        width = steps // count
        total[0] = 1.0
        for slot in range(count):
            if slot == 0 or not configurations:
                for value in range(width + 1):
                    law[value] = 0.0
                pool = count if configurations else 1
                for c in range(first + slot, first + slot + pool):
                    n = edges[c + 1] - edges[c]
                    _add_configuration(law, width, n, means[c], trials, 1 / pool, binomial)
            for value in range((slot + 1) * width + 1):
                summed[value] = 0.0
            for value in range(slot * width + 1):
                for added in range(width + 1):
                    summed[u64(value + added)] += total[value] * law[added]
            total, summed = summed, total
        below, cell = 0.0, 0
        for value in range(steps + 1):
            below += total[value]
            limit = 2**31 if value == steps else int(below * 2**31 + 0.5)
            limits[table + value] = limit
            while cell << (31 - GUIDE_BITS) < limit:
                guide[s, cell] = value
                cell += 1


@kernel
def _share_tables(
    table_of: NDArray[np.int32], limits: NDArray[np.uint32], edges: Codes, seen: NDArray[np.int32]
) -> None:
    """Point tasks with equal tables at one of them, so that a large suite stays in cache."""
    for s in range(len(table_of)):
        size, digest = edges[s + 1] - edges[s], u64(0)
        for value in range(size):
            digest = (digest + u64(limits[edges[s] + value])) * MULTIPLIER
        other = seen[digest >> u64(48)]
        same = edges[other + 1] - edges[other] == size
        for value in range(size):
            same = same and limits[edges[other] + value] == limits[edges[s] + value]
        if size:
            table_of[s] = seen[digest >> u64(48)] = other if same else s


@step
def _below(state: np.uint64, n: Any) -> tuple[np.uint64, np.uint64]:
    """The next state, and a whole number below n."""
    state, bits = next_bits(state)
    return state, (u64(bits) * u64(n)) >> u64(32)


@step
def _choose_by_axis(state: np.uint64, chosen: Codes, shape: Codes, s: Any, count: int) -> np.uint64:
    """Resample each axis of a full product. Cells are sorted by level, and grow in place."""
    chosen[0], filled, stride = 0, 1, count
    for axis in range(shape.shape[1]):
        size = shape[s, axis]
        if size == 1:
            break
        stride //= size
        for slot in range(size - 1, -1, -1):
            state, level = _below(state, size)
            for cell in range(filled):
                chosen[u64(slot * filled + cell)] = chosen[cell] + np.int64(level) * stride
        filled *= size
    return state


@kernel
def _resample(
    out: Floats,
    layout: Layout,
    tables: tuple[NDArray[Any], ...],
    tasks: bool,
    configurations: bool,
    trials: bool,
    seed: np.uint64,
    chosen: Codes,
) -> None:
    score, means, configuration_edges, task_edges, app_edges, shape = layout
    table_of, limits, guide, table_edges, step_size = tables

    # Nested so that numba inlines it: a call would count references to `score` every time.
    def trial_mean(state: np.uint64, start: Any, n: int) -> tuple[np.uint64, float]:
        wins, digits = 0.0, u64(0)
        for trial in range(n):
            if trial == 0 or n > SHARE_A_DRAW:
                state, bits = next_bits(state)
                digits = u64(bits)
            digits = u64(u32(digits)) * u64(n)
            wins += score[u64(start) + (digits >> u64(32))]
        return state, wins / n

    for app in range(len(out)):
        size = app_edges[app + 1] - app_edges[app]
        for b in range(out.shape[1]):
            picking = start_state(seed, TASK_STREAM, app, b)
            state = start_state(seed, COPY_STREAM, app, b)
            total = 0.0
            for slot in range(size):
                s = u64(slot)
                if tasks:
                    picking, s = _below(picking, size)
                s += u64(app_edges[app])
                if table_of[s] >= 0:
                    table = u64(table_of[s])
                    state, bits = next_bits(state)
                    value = u64(guide[table, bits >> u32(32 - GUIDE_BITS)])
                    while limits[u64(table_edges[table]) + value] <= bits >> u32(1):
                        value += u64(1)
                    total += np.int64(value) * step_size[table]
                    continue
                first = task_edges[s]
                count = task_edges[s + u64(1)] - first
                by_axis = configurations and shape[s, 1] > 1
                if by_axis:
                    state = _choose_by_axis(state, chosen, shape, s, count)
                copy = 0.0
                for cell in range(count):
                    c = u64(cell)
                    if by_axis:
                        c = u64(chosen[cell])
                    elif configurations:
                        state, c = _below(state, count)
                    c += u64(first)
                    mean, start = means[c], configuration_edges[c]
                    n = configuration_edges[c + u64(1)] - start
                    if trials and n > 1:
                        state, mean = trial_mean(state, start, n)
                    copy += mean
                total += copy / count
            out[app, b] = total / size
