"""The roles that a column can play, their usual names, and what the user said of them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from sim.core.errors import InputError, unknown
from sim.model import registry
from sim.parsing.cells import column_key
from sim.parsing.refusal import flag as flag
from sim.parsing.roles import Columns, named_columns

# The registry has the names of quantities. Where a table has several of a role's, the first wins.
_USUAL = {
    "task": (
        *("task_id", "task", "scenario_id", "scenario", "sample_id", "instance_id", "id"),
        *("task_name", "problem_id", "question_id", "example_id", "doc_id", "item_id"),
        *("scenario_name", "problem", "problem_name", "question", "case_id", "test_case"),
    ),
    "agent": ("agent", "agent_name", "model", "model_name"),
    "app": ("app", "app_name"),
    "trial": ("trial", "epoch", "rollout", "repeat", "attempt"),
    "rubric": ("rubric_id", "rubric", "rubric_index", "requirement_id"),
    "successes": ("successes", "n_successes", "n_success", "n_passed", "n_correct", "num_correct"),
    "trials": ("trials", "n_trials", "num_trials", "attempts", "n_attempts", "n_samples", "n"),
    "weight": ("weight", "rubric_weight"),
    "judge": ("judge", "judge_label", "predicted_label", "final_eval"),
    "human": ("human", "human_label"),
    "error": (),  # marks rows whose score does not count
    "skip": (),  # marks rows to pass over
}
IDENTITY = ("task", "agent", "app", "trial", "rubric")
"""The labels that say what a row is."""
LABELS = (*IDENTITY, "group")
MARKS = ("error", "skip")
COUNTS = ("successes", "trials")
OUTCOMES = ("score", "judge", "human")
AXIS = "axis "
"""In front of an axis' name, so that it can't be taken for a role."""
FILE, ROW = "file", "row"
"""Columns that every table has, unless it has its own: its file's name, and each row's number."""
TRIAL_WORDS = re.compile(
    r"(^|[\W_])(seed|run|trial|rep|repeat|repetition|replicate|iter|iteration|sample|try|attempt"
    r"|rollout|epoch|episode|round|date|time|timestamp)s?($|[\W\d_])",
    re.IGNORECASE,
)
"""In the name of a column or a key that numbers trials."""
_SETTINGS = ("threshold", "scale", "records", "total", "pool")


def usual_names() -> dict[str, tuple[str, ...]]:
    """Every role, with the names that its column usually has."""
    return _USUAL | registry.names_in_files()


def usual(role: str) -> tuple[str, ...]:
    return _USUAL[role] if role in _USUAL else registry.names_in_files()[role]


def amounts() -> list[str]:
    """The roles of what a trajectory spends, such as steps and cost."""
    return [quantity.name for quantity in registry.amounts()]


class ReadOptions(TypedDict, total=False):
    """How to read results. `sim.read` describes each option."""

    columns: Columns | None
    task: str | None
    score: str | None
    agent: str | None
    app: str | None
    axis: str | Sequence[str] | None
    trial: str | None
    rubric: str | None
    weight: str | None
    n_apps: str | None
    successes: str | None
    trials: str | None
    scale: float | None
    records: str | None
    total: int | None
    pool: bool | None


@dataclass(frozen=True)
class Request:
    """What a verb needs of the results, and what its user has said about them."""

    outcomes: tuple[str, ...] = ("score",)
    """The roles that must have a column."""
    is_verb: bool = True
    """A verb reports one outcome, where `sim.read` keeps a `success` beside a `score`."""
    named: Mapping[str, list[str]] = field(default_factory=dict)
    """The columns that the user named. An empty list means that no column plays the role."""
    axes: tuple[str, ...] = ()
    """A lone "" sets aside those that a file declares."""
    threshold: float | None = None
    scale: float | None = None
    records: str | None = None
    total: int | None = None
    pool: bool = False

    @property
    def roles(self) -> list[str]:
        """Those that are read."""
        if "score" in self.outcomes:
            unread = ["success"] if self.is_verb else []
        else:  # to an audit, a column called length holds steps
            unread = ["score", "success", "true_success", "true_score", "weight", "length", *COUNTS]
        return [role for role in usual_names() if role not in unread]

    def is_optional(self, role: str) -> bool:
        """Whether the role's column is left out, and not refused, if it does not fit."""
        essential = (*IDENTITY, *self.outcomes, *COUNTS, "weight", *self.named)
        return role not in essential and not role.startswith(AXIS)

    @property
    def is_plain(self) -> bool:
        """Whether the user gave no option."""
        return self == Request(self.outcomes, self.is_verb)

    def names_for(self, *roles: str) -> list[str]:
        """The columns that could play any of `roles`."""
        return [name for role in roles for name in self.named.get(role, usual(role))]

    def likely_titles(self) -> list[str]:
        """The names by which a table's header is found."""
        essential = [role for role in self.roles if not self.is_optional(role)]
        return [*self.names_for(*essential, *OUTCOMES), *self.axes]


def request(options: Mapping[str, Any], outcomes: Sequence[str], is_verb: bool) -> Request:
    """Check the user's options. An option with a role's name is short for an entry of `columns`."""
    given = {key: value for key, value in options.items() if value not in (None, (), [])}
    settings = {key: given.pop(key) for key in _SETTINGS if key in given}
    roles = [*Request(tuple(outcomes), is_verb).roles, "axis"]
    named = named_columns(given.pop("columns", None), roles)
    for option in given.keys() - roles:
        raise InputError(unknown("option", option, [*roles, "columns", *_SETTINGS]))
    for role, names in named_columns(given, roles).items():
        if role != "axis" and named.get(role, names) != names:
            raise InputError(f"{flag(role)} and --column {role}= name different columns. Give one.")
        named[role] = list(dict.fromkeys([*names, *named.get(role, ())]))
    axes = tuple(named.pop("axis") or [""]) if "axis" in named else ()
    asked = Request(tuple(outcomes), is_verb, named, axes, **settings)
    _check(asked)
    return asked


def _check(asked: Request) -> None:
    if asked.threshold is not None and not abs(asked.threshold) < float("inf"):
        raise InputError(f"--threshold {asked.threshold}: give the lowest score that passes.")
    if asked.scale is not None and not 0 < asked.scale < float("inf"):
        raise InputError(f"--scale {asked.scale}: give the highest score that is possible.")
    if asked.total is not None and not (isinstance(asked.total, int) and 0 < asked.total <= 10**6):
        raise InputError(f"--total {asked.total}: give the number of tasks, up to a million.")
    for role, names in asked.named.items():
        if len(names) > 1 and role not in (*LABELS, *amounts(), "score", "trials", *MARKS):
            raise InputError(f"--column: the {role} is one column. Give {names[0]!r} or another.")
    taken = claimed(asked)
    for name in taken:
        if list(map(column_key, taken)).count(column_key(name)) > 1:
            raise InputError(f"The column {name!r} is named twice. Give it one role.")


def claimed(asked: Request) -> list[str]:
    """The named columns that can have no second role.

    One of a label's several columns can. So can an amount: tokens may be the unit of the steps.
    """
    shared = (*amounts(), *MARKS)
    alone = [names for role, names in asked.named.items() if len(names) == 1 and role not in shared]
    return [*(name for (name,) in alone), *filter(None, asked.axes)]
