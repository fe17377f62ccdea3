"""The rubric world's kernel. `tests/support/rubric_twin.py` says the same thing plainly.

A block of trajectories runs in lanes, with one array for each variable. A trajectory's rubrics
are the bits of a word, so a mechanism is a draw for each bit and then a little mask algebra.
Every step is a small loop without branches, which LLVM vectorises. Lanes are sorted by rubric
count, so the loop for rubric k stops where the tasks that have one end.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import aligned_empty, count_bits, kernel, step
from sim.core.portable import lognormal_factor
from sim.core.rng import (
    BLOCK,
    JUMP_HIGH,
    JUMP_LOW,
    draw_at,
    start_state,
    stream_key,
    to_uniform,
    to_uniform_pair,
)
from sim.model.masks import MAX_RUBRICS

f32, i32, u32, u64 = np.float32, np.int32, np.uint32, np.uint64

MODES = ("stop", "skip", "abandon", "partial", "hallucinate", "shortcut", "slip", "budget")
"""What can cost a rubric. Bit i of a trajectory's `modes` stands for MODES[i]."""
MODE_COUNT = len(MODES)

SHAPE, FACTOR, PACE, KIND, STOP, SHORTCUT, CONTENT, SLIP, SKIP, ABANDON, DIFFICULTY = (
    stream_key(f"rubric.{name}")
    for name in (
        *("shape", "factor", "pace", "kind", "stop", "shortcut"),
        *("content", "slip", "skip", "abandon", "difficulty"),
    )
)
PACE_TAIL = stream_key("rubric.pace_tail")

SLOTS = MAX_RUBRICS // 2
"""Of each stream, for one trial. Trial t starts at slot t · SLOTS."""
SETUP_STEPS = 3
VECTOR = 8  # loops run in whole vectors; the spare lanes hold tasks that nothing reads

_WIDTH = BLOCK + 16  # the padding keeps the arrays out of each other's cache sets
_WORDS = (
    *("ticket", "rank", "origin", "jump_low", "jump_high", "apps", "rubrics", "cell", "entries"),
    *("side", "content", "slipped", "skipped", "abandoned", "stopped", "shortcut", "late"),
    *("attempted", "failed", "modes", "steps", "by_cell", "by_steps"),
)
_REALS = ("factor", "pace", "slip_chance", "spent")
LANES = np.dtype(
    [(name, u32, _WIDTH) for name in _WORDS]
    + [(name, f32, _WIDTH) for name in _REALS]
    + [("task", u64, _WIDTH), ("having", u32, MAX_RUBRICS + 1)],
    align=True,
)
"""Scratch space. In one record, LLVM can see that the arrays never overlap."""

ROW = np.dtype([(name, u32) for name in ("apps", "rubrics", "side", "failed", "modes", "steps")])


@step
def _padded(n: int) -> int:
    return (n + VECTOR - 1) // VECTOR * VECTOR


@step
def _bits(lanes: Any, j: int, state: np.uint64) -> np.uint32:
    return draw_at(state, lanes.jump_low[j], lanes.jump_high[j])


@step
def _pair(lanes: Any, j: int, state: np.uint64) -> tuple[np.float32, np.float32]:
    return to_uniform_pair(_bits(lanes, j, state))


@step
def _bit_if(condition: Any, bit: Any) -> np.uint32:
    return u32(bit) if condition else u32(0)


@step
def _strikes(lanes: Any, j: int, state: np.uint64, chance: Any, bit: Any) -> np.uint32:
    """`bit` and the one above it, each set with the given chance."""
    u, v = _pair(lanes, j, state)
    return u32(_bit_if(u < chance, bit) | _bit_if(v < chance, bit << u32(1)))


@step
def _bits_below(count: Any) -> np.uint32:
    """The lowest `count` bits, for a count of 1 to 32."""
    return u32(u32(0xFFFFFFFF) >> u32(u32(32 - count) & u32(31)))


@step
def _lowest(mask: Any) -> np.uint32:
    return u32(mask & u32(u32(0) - mask))


@step
def _before(mask: Any) -> np.uint32:
    """The bits below the lowest of `mask`; all of them, if it has none."""
    return u32(_lowest(mask) - u32(1))


@step
def _draw_tasks(lanes: Any, n: int, table: NDArray[np.uint64], state: np.uint64) -> None:
    """Draw the tasks, and sort them by falling rubric count: `having[k]` of them have rubric k."""
    size = u64(u32(len(table)))
    for j in range(n):
        lanes.ticket[j] = (u64(draw_at(state, JUMP_LOW[j], JUMP_HIGH[j])) * size) >> u64(32)
    for k in range(MAX_RUBRICS + 1):
        lanes.having[k] = 0
    for j in range(n):
        last = u32(table[lanes.ticket[j]] & u64(0xFF)) - u32(1)
        lanes.rank[j] = lanes.having[last]
        lanes.having[last] += u32(1)
    for k in range(MAX_RUBRICS - 1, -1, -1):
        lanes.having[k] += lanes.having[k + 1]
    for j in range(n):
        task = table[lanes.ticket[j]]
        lane = u32(lanes.having[task & u64(0xFF)] + lanes.rank[j])
        lanes.origin[lane], lanes.task[lane] = j, task
    for j in range(n):
        origin = lanes.origin[j]
        lanes.jump_low[j], lanes.jump_high[j] = JUMP_LOW[origin], JUMP_HIGH[origin]
    for j in range(n):
        word = u32(lanes.task[j])
        lanes.rubrics[j], lanes.apps[j] = word & u32(0xFF), (word >> u32(8)) & u32(0xFF)
        lanes.cell[j], lanes.entries[j] = word >> u32(16), lanes.task[j] >> u64(32)


@step
def _draw_once(
    lanes: Any, n: int, p: Any, seed: np.uint64, task_seed: np.uint64, slot: int, block: int
) -> None:
    """What is drawn once a trajectory: factor, pace, kinds, a premature DONE, a shortcut."""
    state, correlation = start_state(seed, FACTOR, slot, block), p.correlation
    for j in range(n):
        u = to_uniform(_bits(lanes, j, state))
        lanes.factor[j] = f32(1) + correlation * (f32(4) * u * u * u - f32(1))

    state, task_sd = start_state(task_seed, DIFFICULTY, 0, block), p.task_sd
    if task_sd > 0:
        for j in range(n):
            lanes.factor[j] *= lognormal_factor(task_sd, _bits(lanes, j, state))

    state, spread = start_state(seed, PACE, slot, block), p.pace_spread
    for j in range(n):
        lanes.pace[j] = f32(1) + spread * (f32(2) * to_uniform(_bits(lanes, j, state)) - f32(1))

    pace_sd = p.pace_sd
    if pace_sd > 0:
        state = start_state(seed, PACE_TAIL, slot, block)
        for j in range(n):
            lanes.pace[j] *= lognormal_factor(pace_sd, _bits(lanes, j, state))

    state = start_state(task_seed, KIND, 0, block)
    for j in range(n):
        lanes.side[j] = _bits(lanes, j, state)

    state, stop, stop_per_app = start_state(seed, STOP, slot, block), p.stop, p.stop_per_app
    for j in range(n):
        whether, where = _pair(lanes, j, state)
        chance = (stop + stop_per_app * f32(i32(lanes.apps[j] - u32(1)))) * lanes.factor[j]
        bit = u32(u32(1) << u32(i32(where * f32(i32(lanes.rubrics[j]))) & 31))
        lanes.stopped[j] = _bit_if(whether < chance, bit)

    state = start_state(seed, SHORTCUT, slot, block)
    shortcut, slip, stress = p.shortcut, p.slip, p.stress
    for j in range(n):
        more_apps = f32(i32(lanes.apps[j] - u32(1)))
        taken = to_uniform(_bits(lanes, j, state)) < shortcut * lanes.factor[j]
        lanes.shortcut[j] = _bit_if(taken & (more_apps > f32(0)), lanes.side[j])
        lanes.slip_chance[j] = (slip + stress * more_apps) * lanes.factor[j]
        lanes.content[j] = lanes.slipped[j] = lanes.skipped[j] = lanes.abandoned[j] = 0


@step
def _draw_rubrics(lanes: Any, k: int, p: Any, seed: np.uint64, slot: int, block: int) -> None:
    """Bits k and k + 1 of each mask: every event that could strike those two rubrics."""
    n, bit, next_bit = _padded(lanes.having[k]), u32(1 << k), u32(2 << k)

    # Two streams a loop: each fills the gaps in the other's chain of instructions.
    content, slip = start_state(seed, CONTENT, slot, block), start_state(seed, SLIP, slot, block)
    partial, hallucinate = p.partial, p.hallucinate
    for j in range(n):
        u, v = _pair(lanes, j, content)
        slipped = _strikes(lanes, j, slip, lanes.slip_chance[j], bit)
        chance = (partial if u32(lanes.side[j] & bit) else hallucinate) * lanes.factor[j]
        next_chance = (partial if u32(lanes.side[j] & next_bit) else hallucinate) * lanes.factor[j]
        lanes.content[j] |= _bit_if(u < chance, bit) | _bit_if(v < next_chance, next_bit)
        lanes.slipped[j] |= slipped

    skip, abandon = start_state(seed, SKIP, slot, block), start_state(seed, ABANDON, slot, block)
    skip_chance, abandon_chance = p.skip, p.abandon
    for j in range(n):
        skipped = _strikes(lanes, j, skip, skip_chance * lanes.factor[j], bit)
        abandoned = _strikes(lanes, j, abandon, abandon_chance * lanes.factor[j], bit)
        lanes.skipped[j] |= skipped
        lanes.abandoned[j] |= abandoned


@step
def _follow_events(lanes: Any, n: int) -> None:
    """Which rubrics the agent would attempt, and fail, if it had no budget."""
    for j in range(n):
        entries, within = lanes.entries[j], u32(~lanes.entries[j])
        skips = u32(lanes.skipped[j] & entries)
        # Adding 1 after a skipped app's first rubric carries through the rest of that app.
        skipped = u32((u32(u32(within + u32(skips << u32(1))) ^ within) & within) | skips)
        reached = u32(_bits_below(lanes.rubrics[j]) & _before(lanes.stopped[j]))
        abandoned = _lowest(u32(lanes.abandoned[j] & entries & u32(~skips) & reached))
        reached = u32(reached & _before(abandoned))
        lanes.abandoned[j], lanes.skipped[j] = abandoned, skipped & reached
        lanes.attempted[j] = reached & u32(~skipped)
        lanes.failed[j] = lanes.shortcut[j] | lanes.content[j] | lanes.slipped[j]
        lanes.spent[j], lanes.late[j] = 0, 0


@step
def _steps(lanes: Any, j: int, work: np.float32) -> Any:
    return f32(SETUP_STEPS) + lanes.pace[j] * work


@step
def _spend_steps(lanes: Any, k: int, p: Any) -> None:
    """Pay for the attempt at rubric k, and mark it if it ends past the budget."""
    bit, success, budget = u32(1 << k), p.steps_per_rubric, f32(p.budget)
    failure = success + p.retry_steps
    for j in range(_padded(lanes.having[k])):
        cost = failure if u32(lanes.failed[j] & bit) else success
        lanes.spent[j] += cost if u32(lanes.attempted[j] & bit) else f32(0)
        lanes.late[j] |= bit if _steps(lanes, j, lanes.spent[j]) > budget else u32(0)


@step
def _settle(lanes: Any, n: int, p: Any) -> None:
    """End each trajectory, and blame every lost rubric on its first cause."""
    grind, budget = p.grind, f32(p.budget)
    for j in range(n):
        late = u32(lanes.late[j] & lanes.attempted[j])
        in_time = _before(late)
        done = u32(lanes.attempted[j] & in_time)
        abandoned = u32(0) if late else lanes.abandoned[j]
        stopped = u32(0) if u32(late | abandoned) else lanes.stopped[j]
        content = u32(lanes.content[j] & done & u32(~lanes.shortcut[j]))
        lanes.modes[j] = (
            _bit_if(stopped, 1 << 0)
            | _bit_if(u32(lanes.skipped[j] & in_time), 1 << 1)
            | _bit_if(abandoned, 1 << 2)
            | _bit_if(u32(content & lanes.side[j]), 1 << 3)
            | _bit_if(u32(content & u32(~lanes.side[j])), 1 << 4)
            | _bit_if(u32(lanes.shortcut[j] & done), 1 << 5)
            | _bit_if(u32(lanes.slipped[j] & done & u32(~(lanes.shortcut[j] | content))), 1 << 6)
            | _bit_if(late, 1 << 7)
        )
        rubrics = _bits_below(lanes.rubrics[j])
        lanes.failed[j] = rubrics & (lanes.failed[j] | u32(~done))
        lanes.side[j] &= rubrics
        steps = _steps(lanes, j, lanes.spent[j] + (grind if abandoned else f32(0)))
        lanes.steps[j] = i32(np.ceil(steps if steps < budget else budget))


@step
def _count(
    lanes: Any, n: int, by_cell: NDArray[Any], by_steps: NDArray[Any], totals: NDArray[Any]
) -> None:
    side = side_failed = u32(0)
    for j in range(n):
        side = u32(side + count_bits(lanes.side[j]))
        side_failed = u32(side_failed + count_bits(u32(lanes.side[j] & lanes.failed[j])))
    totals[MODE_COUNT] += side
    totals[MODE_COUNT + 1] += side_failed
    for mode in range(MODE_COUNT):
        struck = u32(0)
        for j in range(n):
            struck = u32(struck + u32(lanes.modes[j] & u32(1 << mode)))
        totals[mode] += struck >> mode
    for j in range(n):
        lost = count_bits(lanes.failed[j])
        outcome = u32(u32(lost != u32(0)) + u32(lost == lanes.rubrics[j]))
        lanes.by_cell[j] = lanes.cell[j] * u32(by_cell.shape[1]) + lost
        lanes.by_steps[j] = outcome * u32(by_steps.shape[1]) + lanes.steps[j]
    cell_counts, step_counts = by_cell.flat, by_steps.flat
    for j in range(n):
        cell_counts[lanes.by_cell[j]] += 1
        step_counts[lanes.by_steps[j]] += 1


@step
def _write_rows(lanes: Any, n: int, rows: NDArray[Any], first: int, trials: int) -> None:
    for j in range(n):
        row = rows[u64(first + lanes.origin[j] * trials)]
        row.apps, row.rubrics, row.side = lanes.apps[j], lanes.rubrics[j], lanes.side[j]
        row.failed, row.modes, row.steps = lanes.failed[j], lanes.modes[j], lanes.steps[j]


@kernel
def run_tables(
    records: NDArray[Any],
    shape: NDArray[Any],
    seeds: NDArray[np.uint64],
    task_seeds: NDArray[np.uint64],
    first_block: int,
    tasks: int,
    trials: int,
    by_cell: NDArray[np.int64],
    by_steps: NDArray[np.int64],
    totals: NDArray[np.int64],
    rows: NDArray[Any],
) -> None:
    """Run a table for each record, from the start of a block. Fill `rows`, or else the counts.

    by_cell[cell, rubrics lost], by_steps[perfect | between | zero score, steps], and totals:
    the trajectories that each mode struck, then side-effect rubrics in all and failed.
    """
    scratch = aligned_empty(1, LANES)
    for table in range(len(records)):
        p, seed, task_seed = records[table], seeds[table], task_seeds[table]
        for offset in range(0, tasks, BLOCK):
            lanes, size = scratch[0], min(BLOCK, tasks - offset)
            block, padded = first_block + offset // BLOCK, _padded(size)
            _draw_tasks(lanes, size, shape, start_state(task_seed, SHAPE, 0, block))
            most_rubrics = i32(lanes.rubrics[0])
            for trial in range(trials):
                _draw_once(lanes, padded, p, seed, task_seed, trial * SLOTS, block)
                for k in range(0, most_rubrics, 2):
                    _draw_rubrics(lanes, k, p, seed, trial * SLOTS + k // 2, block)
                _follow_events(lanes, padded)
                for k in range(most_rubrics):
                    _spend_steps(lanes, k, p)
                _settle(lanes, padded, p)
                if len(rows):
                    _write_rows(
                        lanes, size, rows, (table * tasks + offset) * trials + trial, trials
                    )
                else:
                    _count(lanes, size, by_cell, by_steps, totals)
