"""Integer counts of many trajectories, and the statistics that they give."""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.model import registry
from sim.stats.conjunction import k_eff
from sim.worlds.rubric import quantities
from sim.worlds.rubric.kernel import MODE_COUNT, MODES
from sim.worlds.rubric.shapes import cells

PERFECT, BETWEEN, ZERO_SCORE = range(3)  # rows of by_steps
STATISTICS = {
    "perfect[BIN]": "Fraction of tasks with every rubric passed",
    "score[BIN]": "Mean fraction of a task's rubrics passed, by weight",
    "k_eff[BIN]": "ln(perfect) / ln(score)",
    "perfect_drop[BIN,BIN]": "Perfect in the first bin less the second",
    "score_drop[BIN,BIN]": "Score in the first bin less the second",
    "steps": "Mean steps",
    "zero_score": "Fraction of tasks with no rubric passed",
    **registry.forms(quantities.WORLD),
}
_COUNTED_BIN = re.compile(r"|all|(rubrics )?\d+(-\d+|\+)?")


def ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan


@dataclass
class Tally:
    """Read a statistic by name: `tally["perfect[7+]"]`. An empty bin gives NaN."""

    shape: str
    by_cell: NDArray[np.int64]
    by_steps: NDArray[np.int64]
    totals: NDArray[np.int64]
    scores: NDArray[np.float64] | None = None
    """Each cell's summed score, where counts of lost rubrics don't give it."""
    is_retried: bool = False
    """Whether its steps are sums over attempts, which no budget cuts."""
    _bins: dict[str, tuple[float, float]] = field(default_factory=dict, repr=False)

    @classmethod
    def empty(cls, shape: str, budget: int) -> Self:
        rubrics, per_count = _cell_weights(shape)
        sizes = (len(rubrics), len(per_count)), (3, budget + 1), MODE_COUNT + 2
        by_cell, by_steps, totals = (np.zeros(size, np.int64) for size in sizes)
        return cls(shape, by_cell, by_steps, totals)

    @classmethod
    def of(cls, shape: str, budget: int, masks: NDArray[Any], scores: NDArray[np.float64]) -> Self:
        """Count what `Rubric.masks` gave, as the kernel would have."""
        tally = cls.empty(shape, max(budget, int(masks["steps"].max())))
        known = np.array([apps * 2**32 + rubrics for apps, rubrics in cells(shape)])
        keys = masks["apps"].astype(np.int64) * 2**32 + masks["rubrics"]
        if not np.isin(keys, known).all():
            raise InputError("masks gave a task outside the shape.")
        cell, lost = known.searchsorted(keys), np.bitwise_count(masks["failed"])
        outcome = np.select([lost == 0, lost == masks["rubrics"]], [PERFECT, ZERO_SCORE], BETWEEN)
        np.add.at(tally.by_cell, (cell, lost), 1)
        np.add.at(tally.by_steps, (outcome, masks["steps"]), 1)
        struck = [np.count_nonzero(masks["modes"] >> mode & 1) for mode in range(MODE_COUNT)]
        side_effects = masks["side"], masks["side"] & masks["failed"]
        tally.totals[:] = [*struck, *(np.bitwise_count(mask).sum() for mask in side_effects)]
        tally.scores = np.bincount(cell, scores, len(known)).astype(np.float64)
        return tally

    def __add__(self, other: "Tally") -> "Tally":
        shorter, longer = sorted((self.by_steps, other.by_steps), key=np.size)
        by_cell, by_steps = self.by_cell + other.by_cell, longer.copy()
        by_steps[:, : shorter.shape[1]] += shorter
        scores = None
        if self.scores is not None or other.scores is not None:
            scores = np.add(self._per_cell[2], other._per_cell[2])
        return Tally(
            self.shape,
            by_cell,
            by_steps,
            self.totals + other.totals,
            scores,
            self.is_retried or other.is_retried,
        )

    def __getitem__(self, statistic: str) -> float:
        return reader(statistic)(self)

    @functools.cached_property
    def _per_cell(self) -> tuple[list[int], list[int], list[float], int, int]:
        """Tasks, perfect tasks and summed score in each cell; all rubrics, and those lost."""
        rubrics, per_count = _cell_weights(self.shape)
        tasks, perfect, lost = (self.by_cell @ per_count).T
        score = tasks - lost / rubrics if self.scores is None else self.scores
        return tasks.tolist(), perfect.tolist(), score.tolist(), int(tasks @ rubrics), lost.sum()

    @functools.cached_property
    def _within_steps(self) -> list[list[int]]:
        within: list[list[int]] = self.by_steps.cumsum(axis=1).tolist()
        return within

    @functools.cached_property
    def tasks(self) -> int:
        return sum(row[-1] for row in self._within_steps)

    def rates(self, label: str) -> tuple[float, float]:
        """Perfect and score in one bin."""
        if label not in self._bins:
            tasks, perfect, score, *_ = self._per_cell
            members = _members(self.shape, label)
            count = sum(map(tasks.__getitem__, members))
            self._bins[label] = (
                ratio(sum(map(perfect.__getitem__, members)), count),
                ratio(math.fsum(map(score.__getitem__, members)), count),
            )
        return self._bins[label]

    def mean_steps(self, *rows: int) -> float:
        # A trajectory of s steps is missing from the first s running totals.
        within = [self._within_steps[row] for row in rows]
        steps = sum(len(totals) * totals[-1] - sum(totals) for totals in within)
        return ratio(steps, sum(totals[-1] for totals in within))

    def share_within(self, row: int, steps: int | None = None) -> float:
        within = self._within_steps[row]
        if steps is not None and (steps >= len(within) or self.is_retried):
            return math.nan  # what another budget would have left is unknown
        return ratio(within[-1 if steps is None else steps], self.tasks)

    def kind_pass(self, side_effect: bool) -> float:
        *_, rubrics, lost = self._per_cell
        side, side_lost = self.totals[MODE_COUNT:].tolist()
        return 1 - (
            ratio(side_lost, side) if side_effect else ratio(int(lost) - side_lost, rubrics - side)
        )


@functools.lru_cache(64)
def _cell_weights(shape: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each cell's rubric count; and what a task adds to tasks, perfect and lost, by count lost."""
    rubrics = np.array([count for _, count in cells(shape)])
    return rubrics, np.array([(1, lost == 0, lost) for lost in range(rubrics.max() + 1)])


@functools.lru_cache(1024)
def _members(shape: str, label: str) -> list[int]:
    """The cells of a bin."""
    return [
        index
        for index, (apps, rubrics) in enumerate(cells(shape))
        if all(
            low <= (apps if attribute == "apps" else rubrics) <= high
            for attribute, low, high in registry.parse_bin(label).ranges
        )
    ]


@functools.lru_cache(1024)
def reader(name: str) -> Callable[[Tally], float]:
    """The function that reads a statistic from the counts."""
    statistic = registry.parse(name)
    quantity, labels = statistic.quantity, statistic.brackets.split(",")
    are_counted = all(map(_COUNTED_BIN.fullmatch, labels))
    column = int(quantity.startswith("score"))
    match quantity, labels:
        case "success" | "score", [label] if are_counted:
            return lambda tally: tally.rates(label)[column]
        case "k_eff", [label] if are_counted:
            return lambda tally: k_eff(*tally.rates(label))
        case "success_drop" | "score_drop", [first, last] if are_counted:
            return lambda tally: tally.rates(first)[column] - tally.rates(last)[column]
        case "steps", [""]:
            return lambda tally: tally.mean_steps(PERFECT, BETWEEN, ZERO_SCORE)
        case "zero_score", [""]:
            return lambda tally: tally.share_within(ZERO_SCORE)
        case "zero_score_steps", [""]:
            return lambda tally: tally.mean_steps(ZERO_SCORE)
        case "perfect_within", [steps]:
            return lambda tally: tally.share_within(PERFECT, int(steps))
        case "side_effect_pass" | "knowledge_pass", [""]:
            return lambda tally: tally.kind_pass(quantity == "side_effect_pass")
        case "mode", [mode]:
            index = MODES.index(mode)
            return lambda tally: ratio(tally.totals.item(index), tally.tasks)
    raise InputError(
        f"A tally does not count {name}. Use the world's statistics_of, or a bin like 1, 2-3, 7+ "
        "or 'rubrics 3-5'."
    )
