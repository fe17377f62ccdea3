"""Published figures: from a paper's table, or worked out from result files."""

from typing import Any, NamedTuple

from sim.core.errors import InputError
from sim.parsing.account import Account
from sim.studies.plan import PaperFigure

MAX_MODELS, MAX_CELLS = 200, 5000
STEPS_CV = 0.7
"""The spread of one task's steps over their mean, where no error is given."""


class Paper(NamedTuple):
    """What is known of some models on one benchmark."""

    figures: list[PaperFigure]
    models: dict[str, dict[str, Any]]
    """Each model, with the parameters that the table sets for it: its task shape."""
    notes: list[str]
    trials: int
    bins: dict[str, int]
    """The number of tasks in each bin, by its label. "" stands for all tasks."""
    account: Account | None = None
    """What was read, and what was passed over."""


def measurement(model: str, statistic: str, label: str) -> str:
    """A figure's name in a plan. `label` is its bin, or "" for all tasks."""
    return f"{model}.{statistic}[{label}]" if label else f"{model}.{statistic}"


def check_limits(source: str, models: int, figures: int) -> None:
    for count, most, what in (models, MAX_MODELS, "models"), (figures, MAX_CELLS, "figures"):
        if count > most:
            raise InputError(f"{source}: {count:,} {what} are over the limit of {most:,}.")
