"""The one way to draw from a world, and the totals of what it draws.

A world implements `draw_tables`. All else that makes trajectories or statistics comes through here.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from sim.core.errors import InputError
from sim.core.parallel import Progress, no_progress, ordered_map, spans
from sim.core.rng import BLOCK
from sim.legacy.overrides import replaces
from sim.model import statistics
from sim.model.batch import Batch, Piece
from sim.model.bins import has_labels
from sim.model.frames import Frame, rows_from_frames
from sim.model.params import Params
from sim.model.stage import trial_seed
from sim.model.trajectories import Trajectories
from sim.model.units import Floats

Drawn = Trajectories | Mapping[str, Trajectories]
"""One table, or one for each agent."""

_ROWS_AT_A_TIME = 2**17  # so that a batch's rows stay in the processor's cache


class Drawable(Params):
    """The half of `World` that makes trajectories."""

    chunk: ClassVar[int] = 2**16
    """How many trajectories are held in memory at a time."""

    def draw_tables(self, tables: Batch) -> Drawn | None:
        """The trajectories of all the tables, in order of table, task and trial.

        A world must draw a single table. For any other batch it may return None, and is then asked
        for each table in turn. By default, each trial is `simulate` with a seed of its own.
        """
        if not tables.is_single:
            return None
        piece = tables.piece()
        frames = [
            self.simulate(piece.tasks, trial_seed(piece.seed, trial), start=piece.first)
            for trial in range(piece.trials)
        ]
        return rows_from_frames(self.name, frames, piece.first)

    def rows_per_trial(self) -> float:
        """The rows drawn for one trial of a task: its configurations, agents and attempts."""
        return 1

    def tasks_at_a_time(self, trials: int) -> int:
        """How many tasks a long simulation holds in memory."""
        return max(self.chunk // trials // BLOCK, 1) * BLOCK

    # Adapters. A subclass may replace any of them, and is then drawn through its replacement.

    def simulate(self, n: int, seed: int, *, start: int = 0) -> Frame:
        """A row for each of n trajectories. Each is the same whatever `n` and `start` are.

        Args:
            n: How many trajectories.
            seed: Fixes all draws.
            start: The number of the first trajectory.
        """
        piece = Piece.of_simulate(n, seed, start)
        if type(self).draw_tables is not Drawable.draw_tables:
            return one_table(self.draw_tables(piece.as_batch())).to_frame()
        if replaces(self, "draw_piece"):
            return self.draw_piece(piece).to_frame()
        raise InputError(f"The world {self.name!r} defines no simulate(n, seed, *, start).")

    def draw_piece(self, piece: Piece) -> Trajectories:
        """One table."""
        return one_table(_draw_single(self, piece))

    def draw_agents(self, piece: Piece) -> dict[str, Trajectories]:
        """One table for each agent, which is what stages take."""
        is_replaced = replaces(self, "draw_piece")
        drawn = self.draw_piece(piece) if is_replaced else _draw_single(self, piece)
        assert drawn is not None
        return dict(drawn.by_agent() if isinstance(drawn, Trajectories) else drawn)

    def draw_batch(self, tables: Batch) -> Trajectories | None:
        """Many tables at once, or None if they must be drawn one by one."""
        if replaces(self, "simulate", "draw_piece"):
            return None
        drawn = self.draw_tables(tables)
        return None if drawn is None else one_table(drawn)


def _draw_single(world: Drawable, piece: Piece) -> Drawn | None:
    owner = Drawable if replaces(world, "simulate") else type(world)
    return owner.draw_tables(world, piece.as_batch())


def one_table(drawn: Drawn | None) -> Trajectories:
    assert drawn is not None, "draw_tables must draw a single table"
    if isinstance(drawn, Trajectories):
        return drawn
    first, *others = drawn.values()
    return Trajectories.combine(drawn) if others else first


def drawn_tables(world: Drawable, tables: Batch) -> Iterator[Trajectories]:
    """All the tables in one, if the world can draw them so, or else each in turn."""
    together = world.draw_batch(tables) if len(tables) > 1 else None
    if together is not None:
        yield together
    else:
        yield from (own.draw_piece(piece) for own, piece in tables.one_by_one(world))


def tables_at_a_time(world: Drawable, tasks: int, trials: int) -> int:
    if tasks > world.tasks_at_a_time(trials):
        return 1
    return max(int(_ROWS_AT_A_TIME / (tasks * trials * world.rows_per_trial())), 1)


def parts_of(tables: Batch, count: int, size: int) -> Iterator[tuple[int, Batch]]:
    """Batches of `count` tables and `size` tasks, each with the place of its first table."""
    for start in range(0, len(tables), count):
        for first, tasks in spans(tables.tasks, size):
            yield start, replace(tables.part(start, count), first=first, tasks=tasks)


def totals_of(rows: Trajectories, names: Sequence[str], first: int) -> Floats:
    """The totals behind one agent's statistics, in a piece that starts at the task `first`."""
    statistics.require_one_agent(rows, names)
    means = statistics.means_of(names)
    # A user's world has only the groups that it drew, so a later piece may lack one.
    known = [first == 0 or has_labels(rows, mean.bin) for mean in means]
    found = np.zeros((len(means), 2, rows.grid.copies if rows.grid else 1))
    if any(known):
        found[known] = statistics.totals(rows, list(itertools.compress(means, known)))
    return found


def statistics_of(
    world: Drawable,
    names: Sequence[str],
    tables: Batch,
    threads: int | None = 1,
    progress: Progress = no_progress,
) -> Floats:
    """A row for each table and a column for each statistic, in constant memory."""
    tasks, size = tables.tasks, world.tasks_at_a_time(tables.trials)
    count = tables_at_a_time(world, tasks, tables.trials)
    jobs = parts_of(tables, count, size)

    def add_up(job: tuple[int, Batch]) -> tuple[int, Floats]:
        start, part = job
        found = [totals_of(rows, names, part.first) for rows in drawn_tables(world, part)]
        return start, np.concatenate(found, axis=-1)

    summed = np.zeros((len(statistics.means_of(names)), 2, len(tables)))
    for done, (start, totals) in enumerate(ordered_map(add_up, jobs, threads), 1):
        summed[..., start : start + count] += totals
        progress(done, math.ceil(len(tables) / count) * math.ceil(tasks / size))
    return statistics.from_totals(names, summed)
