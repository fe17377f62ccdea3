"""What a world is asked to draw: one table, or many small ones with parameters of their own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.errors import InputError, check_range
from sim.core.parallel import spans
from sim.core.rng import BLOCK, checked_seed
from sim.model.columns import Grid
from sim.model.params import Params

MAX_TRAJECTORIES = 10**11
MAX_ROWS = 10**8
"""Of a table in memory."""
MAX_TRIALS = 10_000
MAX_TABLES = 10**7

Model = TypeVar("Model", bound=Params)


class Piece(NamedTuple):
    """One agent's trials of the tasks first … first + tasks − 1."""

    first: int
    tasks: int
    trials: int
    seed: int
    task_seed: int

    @classmethod
    def checked(cls, tasks: int, seed: int, trials: int, task_seed: int | None) -> "Piece":
        tasks = check_range("tasks", tasks, 1, MAX_TRAJECTORIES)
        trials = check_range("trials", trials, 1, MAX_TRIALS)
        check_range("tasks × trials", tasks * trials, 1, MAX_TRAJECTORIES)
        task_seed = seed if task_seed is None else task_seed
        return cls(0, tasks, trials, int(checked_seed(seed)), int(checked_seed(task_seed)))

    @classmethod
    def of_simulate(cls, n: int, seed: int, start: int) -> "Piece":
        piece = cls.checked(check_range("n", n, 1, MAX_ROWS), seed, 1, None)
        return piece._replace(first=check_range("start", start, 0, MAX_TRAJECTORIES))

    def as_batch(self) -> "Batch":
        """A batch of this one table."""
        seeds = np.array([[self.seed], [self.task_seed]], np.uint64)
        return Batch({}, self.tasks, self.trials, seeds[0], seeds[1], self.first)

    def split(self, size: int) -> Iterator["Piece"]:
        for start, count in spans(self.tasks, size):
            yield self._replace(first=self.first + start, tasks=count)


@dataclass(frozen=True)
class Batch:
    """Table i has the parameters `values[path][i]`, and the i-th seed and task seed."""

    values: Mapping[str, NDArray[Any]]
    tasks: int
    trials: int
    seeds: NDArray[np.uint64]
    task_seeds: NDArray[np.uint64]
    first: int = 0
    """The number of the first task. It is 0 in a batch of several tables."""

    @classmethod
    def checked(
        cls,
        world: Params,
        values: Mapping[str, ArrayLike],
        tasks: int,
        seeds: ArrayLike,
        trials: int,
        task_seeds: ArrayLike | None,
    ) -> "Batch":
        size = Piece.checked(tasks, 0, trials, None)
        own_seeds = _seeds(seeds)
        shared_seeds = own_seeds if task_seeds is None else _seeds(task_seeds)
        columns = {path: np.asarray(column) for path, column in values.items()}
        for path, column in {**columns, "task_seeds": shared_seeds}.items():
            if column.shape != own_seeds.shape:
                raise InputError(
                    f"{path}: give one value for each of the {len(own_seeds):,} seeds."
                )
        for path, column in columns.items():
            # A range holds all the numbers if it holds the two ends.
            numeric = column.dtype.kind in "iuf"
            for value in (column.min(), column.max()) if numeric else set(column.tolist()):
                world.with_values({path: value})
        return cls(columns, size.tasks, size.trials, own_seeds, shared_seeds)

    def __len__(self) -> int:
        return len(self.seeds)

    @property
    def is_single(self) -> bool:
        """Whether it is one table with the world's own parameters, which every world can draw."""
        return len(self) == 1 and not self.values

    @property
    def grid(self) -> Grid:
        return Grid(self.first, self.trials, len(self))

    def piece(self, table: int = 0) -> Piece:
        seeds = int(self.seeds[table]), int(self.task_seeds[table])
        return Piece(self.first, self.tasks, self.trials, *seeds)

    def from_block(self) -> tuple["Batch", int]:
        """Kernels start at a block: this batch from there, and how many rows that puts in front."""
        lead_in = self.first % BLOCK
        if not lead_in:
            return self, 0
        wider = replace(self, first=self.first - lead_in, tasks=self.tasks + lead_in)
        return wider, lead_in * self.trials

    def part(self, start: int, count: int) -> "Batch":
        """Some of its tables."""
        part = slice(start, start + count)
        values = {path: column[part] for path, column in self.values.items()}
        return replace(
            self, values=values, seeds=self.seeds[part], task_seeds=self.task_seeds[part]
        )

    def one_by_one(self, world: Model) -> Iterator[tuple[Model, Piece]]:
        """Each table's world, and what to draw from it."""
        for table in range(len(self)):
            values = {path: column[table] for path, column in self.values.items()}
            yield world.with_values(values) if values else world, self.piece(table)


def _seeds(given: Any) -> NDArray[np.uint64]:
    if np.ndim(given) != 1 or not 1 <= len(given) <= MAX_TABLES:
        raise InputError(f"seeds: give a list with a seed for each of 1 to {MAX_TABLES:,} tables.")
    if isinstance(given, np.ndarray) and given.dtype.kind in "iu" and given.min() >= 0:
        return np.ascontiguousarray(given, np.uint64)
    return np.array([checked_seed(seed) for seed in given], np.uint64)
