"""Integer counts of many web trajectories, and the statistics that they give."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError, unknown
from sim.model.registry import PERCENT, Quantity, declare, forms
from sim.worlds.web.kernel import COUNTS, FLAGS, MAX_LENGTH, TALLIED, add_to_tally

AGENTS = ("greedy", "explorer")
DIFFICULTIES = {"easy": slice(1, 6), "medium": slice(6, 11), "hard": slice(11, None)}
_OUTCOMES = ("failed", "succeeded")

_own = functools.partial(Quantity, world="web", brackets="[GROUP]")
declare(
    _own("label", "label", PERCENT, "Fraction that the simulated labeller passes"),
    _own("stuck", "stuck", PERCENT, "Fraction that end in a loop"),
    _own("probe", "probe", PERCENT, "Fraction of the tasks that a plain search solves"),
    _own(
        "efficiency",
        "efficiency",
        "",
        "Mean of steps / reference steps, over successful trajectories only",
        term=lambda column: column("steps") / column("length"),
        among="success",
    ),
)
STATISTICS = {
    "success[GROUP]": "Fraction that meet every requirement. GROUP is optional: an agent "
    "(greedy, explorer), a difficulty (easy, medium, hard), an outcome (failed, succeeded), or "
    "several in that order, like greedy,hard",
    "steps[GROUP]": "Mean steps",
    **forms("web"),
}


def _selections() -> dict[str, tuple[str, tuple[slice, ...]]]:
    """Each statistic in full, with its name and its slices of a tally's first three axes."""
    agents, outcomes = (
        {word: slice(index, index + 1) for index, word in enumerate(words)}
        for words in (AGENTS, _OUTCOMES)
    )
    axes = [{"": slice(None), **axis}.items() for axis in (agents, DIFFICULTIES, outcomes)]
    found = {}
    for form, *choices in itertools.product(STATISTICS, *axes):
        words, slices = zip(*choices, strict=True)
        name, group = form.removesuffix("[GROUP]"), ",".join(filter(None, words))
        found[f"{name}[{group}]" if group else name] = name, slices
    return found


SELECTIONS = _selections()
_AXES = (len(AGENTS), MAX_LENGTH + 1, len(_OUTCOMES))
_LENGTHS = np.arange(MAX_LENGTH + 1).clip(min=1)[:, None]
_SUCCEEDED = np.array([0, 1])


@dataclass(frozen=True)
class Tally:
    """Read a statistic by name: `tally["success[greedy,hard]"]`. An empty group gives NaN."""

    sums: NDArray[np.int64]

    @classmethod
    def of(cls, runs: Mapping[str, NDArray[Any]]) -> Self:
        """Count the result of `Web.columns`."""
        sums = np.zeros((*_AXES, len(TALLIED)), np.int64)
        add_to_tally(sums, *(tuple(runs[name] for name in names) for names in (COUNTS, FLAGS)))
        return cls(sums)

    def __getitem__(self, statistic: str) -> float:
        if statistic not in SELECTIONS:
            raise InputError(unknown("statistic", statistic, SELECTIONS))
        name, group = SELECTIONS[statistic]
        column = dict(zip(TALLIED, self.sums.transpose(3, 0, 1, 2), strict=True))
        top, counts = column.get(name, column["count"]), column["count"]
        if name == "success":
            top = counts * _SUCCEEDED
        elif name == "efficiency":
            top, counts = column["steps"] * _SUCCEEDED / _LENGTHS, counts * _SUCCEEDED
        count = int(counts[group].sum())
        return math.fsum(top[group].ravel().tolist()) / count if count else math.nan
