"""The web world's kernel. `tests/support/web_twin.py` says the same thing plainly.

A block of trajectories goes in lanes, with one array for each variable. A trajectory's reference
steps, and its requirements, are the bits of a word: a mechanism is a draw for each bit, then some
mask algebra.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import aligned_empty, count_bits, kernel, step
from sim.core.portable import exp32, to_normal
from sim.core.rng import BLOCK, JUMP_HIGH, JUMP_LOW, draw_at, start_state, stream_key, to_uniform
from sim.worlds.events import EVENT_FIELDS, WIDTH, draw_events, power, to_threshold
from sim.worlds.web.poisson import count_at

f32, u32, u64 = np.float32, np.uint32, np.uint64

MAX_LENGTH = 16
MAX_REQUIREMENTS = MAX_LENGTH // 2
_LOOP_BITS = 9
MAX_LOOP = 2**_LOOP_BITS - 1

LENGTH, AGENT, DEAD_END, SLIP, WANDER, LOOP, LABEL, PROBE, DIFFICULTY = (
    stream_key(f"web.{name}")
    for name in (
        *("length", "agent", "dead_end", "slip", "wander", "loop", "label", "probe"),
        "difficulty",
    )
)

_WORDS = (
    *("explorer", "length", "requirements", "stuck", "walked", "detours", "reached"),
    *("violated", "loop", "steps", "success", "label", "probe"),
)
LANES = np.dtype(
    EVENT_FIELDS
    + [(name, u32, WIDTH) for name in _WORDS]
    + [(name, f32, WIDTH) for name in ("uniform", "chance", "difficulty")],
    align=True,
)

COUNTS = ("reference_steps", "requirements", "steps", "violated")
FLAGS = ("explorer", "stuck", "success", "label", "probe")
TALLIED = ("count", "steps", "stuck", "label", "probe")


@step
def _bits(j: int, state: np.uint64) -> np.uint32:
    return draw_at(state, JUMP_LOW[j], JUMP_HIGH[j])


@step
def _bits_below(count: Any) -> np.uint32:
    return u32(u32(u32(1) << u32(count & u32(31))) - u32(1))


@step
def _draw_tasks(
    lanes: Any, n: int, p: Any, lengths: Any, seed: np.uint64, task_seed: np.uint64, block: int
) -> None:
    state, tickets = start_state(task_seed, LENGTH, 0, block), u64(u32(len(lengths)))
    for j in range(n):
        lanes.length[j] = (u64(_bits(j, state)) * tickets) >> u64(32)
    for j in range(n):
        lanes.length[j] = lengths[lanes.length[j]]
    state, explorers = start_state(seed, AGENT, 0, block), p.explorers
    for j in range(n):
        lanes.requirements[j] = u32(lanes.length[j] + u32(1)) >> u32(1)
        lanes.explorer[j] = to_uniform(_bits(j, state)) < explorers
    state, task_sd = start_state(task_seed, DIFFICULTY, 0, block), p.task_sd
    if task_sd > 0:
        for j in range(n):
            lanes.difficulty[j] = exp32(task_sd * to_normal(_bits(j, state)))


@step
def _draw_errors(
    lanes: Any,
    n: int,
    items: int,
    chance: Any,
    fix: Any,
    task_sd: Any,
    seed: np.uint64,
    key: Any,
    block: int,
) -> None:
    """Mark the items that an error struck in `below_a`, and those where it lasts in `below_b`.

    One draw settles both: an explorer fixes the errors in the top fraction of those that strike.
    """
    strikes, lasts = to_threshold(chance), to_threshold(chance * (f32(1) - fix))
    for j in range(n):
        lanes.threshold_a[j] = strikes
        lanes.threshold_b[j] = lasts if lanes.explorer[j] else strikes
    if task_sd > 0:
        for j in range(n):
            odds = chance * lanes.difficulty[j]
            own = odds / (f32(1) - chance + odds)
            lanes.threshold_a[j] = to_threshold(own)
            lanes.threshold_b[j] = to_threshold(own * (f32(1) - fix) if lanes.explorer[j] else own)
    draw_events(lanes, n, 0, items, seed, key, block)


@step
def _walk(lanes: Any, n: int) -> None:
    """Follow the reference path up to the first lasting dead end."""
    for j in range(n):
        path = _bits_below(lanes.length[j])
        blocked = u32(lanes.below_b[j] & path)
        cleared = u32(u32(blocked - u32(1)) & u32(~blocked) & path)
        stuck, progress = u32(blocked != u32(0)), count_bits(cleared)
        lanes.stuck[j], lanes.walked[j] = stuck, progress + stuck
        lanes.reached[j] = _bits_below(u32(progress >> u32(1)) if stuck else lanes.requirements[j])
        lanes.detours[j] = count_bits(u32(lanes.below_a[j] & cleared))


@step
def _meet_requirements(lanes: Any, n: int, p: Any) -> None:
    detour_steps = u32(p.detour_steps)
    for j in range(n):
        met = u32(lanes.reached[j] & u32(~lanes.below_b[j]))
        lanes.violated[j] = _bits_below(lanes.requirements[j]) & u32(~met)
        lanes.success[j] = lanes.violated[j] == u32(0)
        detours = u32(lanes.detours[j] + count_bits(u32(lanes.below_a[j] & met)))
        lanes.steps[j] = lanes.walked[j] + u32(detour_steps * detours)


@step
def _wander(lanes: Any, n: int, tables: NDArray[Any], state: np.uint64) -> None:
    for j in range(n):
        lanes.uniform[j] = to_uniform(_bits(j, state))
    for j in range(n):
        lanes.steps[j] += count_at(tables[lanes.explorer[j], lanes.walked[j]], lanes.uniform[j])


@step
def _loop(lanes: Any, n: int, p: Any, state: np.uint64) -> None:
    """A loop lasts c steps or more with the chance rᶜ. Find the largest c with rᶜ ≥ 1 − u."""
    ratio, limit = np.float64(p.loop_steps) / (1 + np.float64(p.loop_steps)), u32(p.loop_limit)
    for j in range(n):
        lanes.uniform[j], lanes.chance[j] = f32(1) - to_uniform(_bits(j, state)), 1
        lanes.loop[j] = 0
    for bit in range(_LOOP_BITS - 1, -1, -1):
        stride = u32(1 << bit)
        factor = f32(ratio**stride)
        for j in range(n):
            chance = lanes.chance[j]
            lasts = chance * factor >= lanes.uniform[j]
            lanes.chance[j] = chance * (factor if lasts else f32(1))
            lanes.loop[j] |= stride if lasts else u32(0)
    for j in range(n):
        lanes.steps[j] += lanes.stuck[j] * min(lanes.loop[j], limit)


@step
def _label(lanes: Any, n: int, p: Any, seed: np.uint64, block: int) -> None:
    """Two labels and a third on disagreement come to the same as the majority of three."""
    overlook, labellers = p.overlook, 3 if p.adjudicate else 1
    for j in range(n):
        lanes.chance[j] = power(overlook, count_bits(lanes.violated[j]))
        lanes.label[j] = 0
    for labeller in range(labellers):
        state = start_state(seed, LABEL, labeller, block)
        for j in range(n):
            lanes.label[j] += u32(to_uniform(_bits(j, state)) < lanes.chance[j])
    for j in range(n):
        lanes.label[j] = lanes.label[j] > u32(labellers // 2)


@step
def _probe(lanes: Any, n: int, chance: np.float32, state: np.uint64) -> None:
    for j in range(n):
        lanes.probe[j] = to_uniform(_bits(j, state)) < power(chance, lanes.requirements[j])


@step
def _write(columns: Any, offset: int, n: int, sources: Any) -> None:
    for i in range(len(columns)):
        column, source = columns[i][offset:], sources[i]
        for j in range(n):
            column[j] = source[j]


@step
def _run_block(
    lanes: Any, n: int, p: Any, lengths: Any, wanders: Any, seeds: Any, block: int
) -> None:
    task_seed, agent_seed, seed = seeds
    _draw_tasks(lanes, n, p, lengths, agent_seed, task_seed, block)
    _draw_errors(lanes, n, MAX_LENGTH, p.dead_end, p.recover, p.task_sd, seed, DEAD_END, block)
    _walk(lanes, n)
    _draw_errors(lanes, n, MAX_REQUIREMENTS, p.slip, p.repair, p.task_sd, seed, SLIP, block)
    _meet_requirements(lanes, n, p)
    _wander(lanes, n, wanders, start_state(seed, WANDER, 0, block))
    _loop(lanes, n, p, start_state(seed, LOOP, 0, block))
    _label(lanes, n, p, seed, block)
    _probe(lanes, n, p.probe, start_state(task_seed, PROBE, 0, block))


@kernel
def run_tables(
    records: NDArray[Any],
    lengths: NDArray[np.uint8],
    wanders: NDArray[Any],
    task_seeds: NDArray[np.uint64],
    trial_seeds: NDArray[np.uint64],
    first_block: int,
    counts: tuple[NDArray[np.int32], ...],
    flags: tuple[NDArray[np.bool_], ...],
) -> None:
    """Fill the columns COUNTS and FLAGS, in order of table, trial and task, from a block's start.

    `trial_seeds` has a row for each table. Its first trial's seed is also the agent's.
    """
    scratch, done, tasks = aligned_empty(1, LANES), 0, len(counts[0]) // trial_seeds.size
    for table in range(len(records)):
        for seed in trial_seeds[table]:
            seeds = task_seeds[table], trial_seeds[table, 0], seed
            for offset in range(0, tasks, BLOCK):
                lanes, n = scratch[0], min(BLOCK, tasks - offset)
                block = first_block + offset // BLOCK
                _run_block(lanes, n, records[table], lengths, wanders, seeds, block)
                counted = lanes.length, lanes.requirements, lanes.steps, lanes.violated
                flagged = lanes.explorer, lanes.stuck, lanes.success, lanes.label, lanes.probe
                _write(counts, done, n, counted)
                _write(flags, done, n, flagged)
                done += n


@kernel
def add_to_tally(tally: NDArray[np.int64], counts: Any, flags: Any) -> None:
    """Add each row to tally[explorer, reference steps, success], as the sums in TALLIED."""
    length, _, steps, _ = counts
    explorer, stuck, success, label, probe = flags
    for j in range(len(length)):
        sums = tally[np.uint8(explorer[j]), u32(length[j]), np.uint8(success[j])]
        sums[0] += 1
        sums[1] += steps[j]
        sums[2] += stuck[j]
        sums[3] += label[j]
        sums[4] += probe[j]
