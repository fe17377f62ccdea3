"""What all judges share: checked columns, threads, and one draw for each item of a trajectory.

An item is a requirement or a rubric. Item k of a trajectory is bit k of a mask.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sim.core.errors import InputError, check_range
from sim.core.parallel import ordered_map, spans
from sim.core.rng import checked_seed, stream_key
from sim.judges.kernel import extremes, mark_items
from sim.model import MAX_TRAJECTORIES, Stage, Streams, Trajectories
from sim.model.masks import failed_unless
from sim.model.stage import in_task_order, in_trial_order, recast

Words = NDArray[np.uint32]

_TABLE_COLUMNS = {"rubrics": "n_rubrics", "requirements": "n_rubrics", "violated": "failed"}
_SPAN = 2**17
_NONE = np.empty(0, np.uint32)


class Judge(Stage):
    """A stage that grades trajectories from their rubrics' true outcomes, on its own streams.

    After it, statistics read its verdicts; `true_success` and `true_score` keep the truth.
    """

    reads: ClassVar[Mapping[str, tuple[int, int]]]
    """The columns that the judge needs, each with its range."""

    def apply(self, rows: Trajectories, draws: Streams) -> Trajectories:
        rows = recast(rows, Trajectories)  # so that the kernels take its columns without a copy
        first, trials, tables = draws.grid
        columns = {
            name: in_trial_order(rows.column(_TABLE_COLUMNS.get(name, name)), tables, trials)
            for name in self.reads
        }
        by_trial = self._grade_series(columns, draws.trial_seeds().ravel(), first)
        verdicts = in_task_order(by_trial, tables, trials)
        if verdicts.dtype == bool:  # one verdict on the whole task
            verdicts = failed_unless(verdicts, rows.column("n_rubrics"))
        return rows.judged(failed=verdicts)

    def _grade_series(
        self, columns: Mapping[str, NDArray[Any]], seeds: NDArray[np.uint64], start: int
    ) -> NDArray[Any]:
        """The columns hold one series of trajectories for each seed, all of one length."""
        if vars(type(self)).get("takes_batches") is True:
            words = {name: self._words(name, self._column(columns, name)) for name in columns}
            return self.verdicts(words, Draws(self.name, seeds, start))
        series = {name: column.reshape(len(seeds), -1) for name, column in columns.items()}
        verdicts = [
            self.grade({name: series[name][place] for name in series}, seed, start=start)
            for place, seed in enumerate(seeds.tolist())
        ]
        return np.concatenate(verdicts)

    def grade(
        self, runs: Any, seed: int, *, start: int = 0, threads: int | None = 1
    ) -> NDArray[Any]:
        """A verdict for each trajectory, without a world. `world.then(judge)` is the usual way.

        Args:
            runs: A DataFrame, a record array or a dict of arrays, with the columns in `reads`.
            seed: Fixes the judge's draws.
            start: Row i takes the draws of trajectory start + i.
            threads: How many threads; None for all cores. The verdicts never depend on it.
        """
        columns = {name: self._column(runs, name) for name in self.reads}
        n, *others = {len(column) for column in columns.values()}
        if others:
            raise InputError(
                f"Give one value for each trajectory in each of: {', '.join(columns)}."
            )
        start = check_range("start", start, 0, MAX_TRAJECTORIES)
        seeds = np.array([checked_seed(seed)])

        def grade_span(span: tuple[int, int]) -> NDArray[Any]:
            part = slice(span[0], sum(span))
            words = {name: self._words(name, column[part]) for name, column in columns.items()}
            return self.verdicts(words, Draws(self.name, seeds, start + span[0]))

        if n <= _SPAN:
            return grade_span((0, n))
        verdicts = np.empty(n, grade_span((0, 0)).dtype)

        def fill(span: tuple[int, int]) -> None:
            verdicts[span[0] : sum(span)] = grade_span(span)

        list(ordered_map(fill, spans(n, _SPAN), threads))
        return verdicts

    def verdicts(self, columns: Mapping[str, Words], draws: "Draws") -> NDArray[Any]:
        """Grade some trajectories, whose columns have been checked."""
        raise NotImplementedError

    def _column(self, runs: Any, name: str) -> NDArray[Any]:
        try:
            column = np.asarray(runs[name])
        except (KeyError, ValueError):
            needed = ", ".join(self.reads)
            raise InputError(
                f"No column {name!r}. The judge {self.name} reads: {needed}."
            ) from None
        if column.ndim != 1 or column.dtype.kind not in "iu":
            raise InputError(f"Column {name!r}: give one whole number for each trajectory.")
        return column

    def _words(self, name: str, values: NDArray[Any]) -> Words:
        """The values as the kernel takes them, without a copy where they already are so."""
        low, high = self.reads[name]
        if values.itemsize == 4 and values.flags.carray and len(values):
            least, greatest = extremes(values.view(np.uint32))
            if low <= least and greatest <= high:
                return values.view(np.uint32)
        for end in (values.min(), values.max()) if len(values) else ():
            if not low <= end <= high:
                raise InputError(
                    f"{name} = {end}: give a whole number from {low:,} to {high:,}, which is what "
                    f"the judge {self.name} can read."
                )
        return values.astype(np.uint32)


@dataclass(frozen=True)
class Draws:
    """One judge's streams. Each seed serves an equal share of the rows, from `start` on."""

    judge: str
    seeds: NDArray[np.uint64]
    start: int

    @property
    def seed(self) -> np.uint64:
        """For a user's judge, which is given one series at a time."""
        (only,) = self.seeds
        return np.uint64(only)

    def key(self, mechanism: str) -> np.uint64:
        return stream_key(f"{self.judge}.{mechanism}")

    def mark(
        self,
        mechanism: str,
        mask: Words,
        items: Words | None,
        if_set: ArrayLike,
        if_clear: ArrayLike,
        *,
        by: Words | None = None,
    ) -> Words:
        """Mark each item with one chance if its bit of `mask` is set, else another.

        Without `items`, each trajectory has one. With `by`, the chances are lists that it indexes.
        In a batch, they may have a row for each table.
        """
        chances = np.empty((*np.broadcast(if_set, if_clear, [[0]]).shape, 2))
        chances[..., 0], chances[..., 1] = if_set, if_clear
        marks = np.empty_like(mask)
        items, by = (_NONE if column is None else column for column in (items, by))
        mark_items(marks, mask, items, by, chances, self.seeds, self.key(mechanism), self.start)
        return marks
