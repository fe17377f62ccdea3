"""The options of reading, and which of a table's columns plays which role."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from sim.core.errors import InputError, unknown
from sim.parsing.cells import column_key
from sim.parsing.roles import Columns, named_columns
from sim.parsing.sheet import Sheet

# Where a table has several of a role's names, the first wins.
USUAL = {
    "task": (
        *("task_id", "task", "scenario_id", "scenario", "sample_id", "instance_id", "id"),
        *("task_name", "problem_id", "question_id", "example_id", "doc_id", "item_id"),
        *("scenario_name", "problem", "problem_name", "question", "case_id", "test_case"),
    ),
    "score": (
        *("score", "reward", "success", "passed", "pass", "correct", "resolved", "outcome"),
        *("is_resolved", "is_correct", "is_success", "successful", "solved", "cum_reward"),
        "score_binarized",
    ),
    "successes": ("successes", "n_successes", "n_success", "n_passed", "n_correct", "num_correct"),
    "trials": ("trials", "n_trials", "num_trials", "attempts", "n_attempts", "n_samples", "n"),
    "agent": ("agent", "agent_name", "model", "model_name"),
    "app": ("app", "app_name"),
    "trial": ("trial", "epoch", "rollout", "repeat", "attempt"),
    "rubric": ("rubric_id", "rubric", "rubric_index", "requirement_id"),
    "weight": ("weight", "rubric_weight"),
    "n_apps": ("n_apps", "num_apps", "app_count"),
    "judge": ("judge", "judge_label", "predicted_label", "final_eval"),
    "human": ("human", "human_label"),
    "steps": ("steps", "n_steps", "num_steps", "length"),
    "cost": ("cost", "cost_usd", "total_cost", "agent_cost"),
    "tokens": ("tokens", "total_tokens", "n_tokens"),
    "seconds": ("seconds", "duration", "total_time"),
    "group": ("group", "domain", "category", "task_family"),
    "length": ("length",),
    "n_rubrics": ("n_rubrics", "num_rubrics"),
    "success": ("success", "perfect", "passed", "resolved"),
    "true_success": ("true_success",),
    "true_score": ("true_score",),
}
_RIVALS_OF_TASK_ID = ("task", "scenario_id", "scenario", "sample_id", "instance_id")
IDENTITY = ("task", "agent", "app", "trial", "rubric")
"""The labels that say what a row is."""
COUNTS = ("successes", "trials")
OUTCOMES = ("score", "judge", "human")
SIDE_OUTCOMES = ("success", "true_success", "true_score")
LABELS = (*IDENTITY, "group")
AXIS = "axis "
"""In front of an axis' name, so that it can't be taken for a role."""
_JUDGED = {"judge": "success", "human": "true_success"}
"""What stands for each side of an audit in a simulated table that a judge has graded."""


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
    records: str | None
    total: int | None
    pool: bool | None


@dataclass(frozen=True)
class Request:
    """What a verb needs of the results, and what its user has said about them."""

    outcomes: tuple[str, ...]
    """The roles that must have a column."""
    roles: tuple[str, ...]
    """Further roles, which are read if they have one."""
    extras: tuple[str, ...] = ()
    """The same, but a column that the user did not name is passed over if it does not fit."""
    named: Mapping[str, str] = field(default_factory=dict)
    """The columns that the user named. "" means that no column plays the role."""
    axes: tuple[str, ...] = ()
    threshold: float | None = None
    records: str | None = None
    total: int | None = None
    pool: bool = False

    @property
    def all_roles(self) -> tuple[str, ...]:
        counts = COUNTS if "score" in self.outcomes else ()
        return (*IDENTITY, *self.outcomes, *counts, *self.roles, *self.extras)

    @property
    def is_plain(self) -> bool:
        """Whether the user gave no option."""
        return self == Request(self.outcomes, self.roles, self.extras)

    def names_for(self, *roles: str) -> list[str]:
        """The columns that could play any of `roles`."""
        return [
            name
            for role in roles
            for name in ([self.named[role]] if role in self.named else USUAL[role])
            if name
        ]


def request(
    options: Mapping[str, Any],
    outcomes: Iterable[str],
    roles: Iterable[str],
    extras: Iterable[str] = (),
) -> Request:
    """Check the user's options: those of `ReadOptions`, further roles, and `threshold`."""
    given = {key: value for key, value in options.items() if value is not None}
    for role, names in named_columns(given.pop("columns", None), [*USUAL, "axis"]).items():
        given[role] = names if role == "axis" else "".join(names[:1])
    axis = given.pop("axis", ())
    settings = {
        key: given.pop(key) for key in ("threshold", "records", "total", "pool") if key in given
    }
    asked = Request(
        tuple(outcomes),
        tuple(roles),
        tuple(extras),
        {role: str(name) for role, name in given.items()},
        (axis,) if isinstance(axis, str) else tuple(axis),
        **settings,
    )
    for role in asked.named:
        if role not in asked.all_roles:
            known = [*asked.all_roles, "axis", "records", "total", "pool"]
            raise InputError(unknown("option", role, known))
    if asked.threshold is not None and not abs(asked.threshold) < float("inf"):
        raise InputError(f"--threshold {asked.threshold}: give the lowest score that passes.")
    if asked.total is not None and not (isinstance(asked.total, int) and 0 < asked.total <= 10**6):
        raise InputError(f"--total {asked.total}: give the number of tasks, up to a million.")
    taken = [column_key(name) for name in (*asked.named.values(), *asked.axes) if name]
    for name in (*asked.named.values(), *asked.axes):
        if taken.count(column_key(name)) > 1:
            raise InputError(f"The column {name!r} is named twice. Give it one role.")
    return asked


def flag(role: str) -> str:
    return "--" + role.replace("_", "-")


def candidates(
    asked: Request, declared: Mapping[str, Sequence[str]], axes: Collection[str]
) -> dict[str, Sequence[str]]:
    """The names to look for in each role: the user's, or else the format's, or the usual ones.

    A column that the user named has no second role.
    """
    taken = {column_key(name) for name in (*asked.named.values(), *axes)}
    found: dict[str, Sequence[str]] = {}
    for role in asked.all_roles:
        if role in asked.named:
            found[role] = asked.names_for(role)
        else:
            usual = declared.get(role, USUAL[role])
            found[role] = [name for name in usual if column_key(name) not in taken]
    if "length" in found and "steps" not in asked.named:
        found["steps"] = [name for name in found["steps"] if name != "length"]
    if "judge" in asked.outcomes:
        found |= {role: [role] for role in _JUDGED.values() if column_key(role) not in taken}
    return found


def assign(
    table: Sheet, looked_for: Mapping[str, Sequence[str]], asked: Request
) -> tuple[dict[str, str], list[str]]:
    """Each role's column, and a note wherever there was a choice."""
    table.require(*filter(None, asked.named.values()))
    found = {role: [name for name in names if name in table] for role, names in looked_for.items()}
    notes = _pass_over_row_numbers(table, found, asked)
    found = {role: names for role, names in found.items() if names}
    counted = found.get("trials", [""])[0]
    _settle_outcomes(table, found, asked)
    if counted.endswith("trials") and "trials" not in found and "trial" not in found:
        notes.append(
            f"{table.source}: each row counts as one trial, whatever its {table.title(counted)!r}. "
            "If a column counts the successes, name it with --successes."
        )
    if "rubric" not in found:
        for role in {"weight", "n_apps"}.intersection(asked.roles):
            if asked.named.get(role):
                raise InputError(f"{table.source}: {flag(role)} needs rubric rows. Give --rubric.")
            found.pop(role, None)
    chosen = {role: names[0] for role, names in found.items()}
    for role, names in found.items():
        rivals = [name for name in names[1:] if name not in chosen.values()]
        if role == "task" and names[0] == "task_id":
            rivals = [name for name in rivals if name in _RIVALS_OF_TASK_ID]
        if rivals and role not in asked.extras:
            notes.append(
                f"{table.source}: {table.title(names[0])!r} is taken as the {role}, and not "
                f"{table.title(rivals[0])!r}. {flag(role)} changes that."
            )
    return chosen, notes


def _pass_over_row_numbers(table: Sheet, found: dict[str, list[str]], asked: Request) -> list[str]:
    """An `id` that differs on every row names no task if a column that does name tasks repeats."""
    if "task" in asked.named or found["task"][:1] != ["id"]:
        return []
    ids = table.labels("id").names
    if len(ids) < len(table):
        return []
    for name in found["task"][1:]:
        # Two tasks may have one wording, so a column of text must repeat throughout.
        most = len(table) // 2 if name in ("problem", "question") else len(table) - 1
        if 1 < len(table.labels(name).names) <= most:
            found["task"] = [name, "id"]
            return []
    known = {column_key(name) for names in USUAL.values() for name in names}
    unused = [name for name in table.header if name and column_key(name) not in known]
    if unused and len(found["task"]) == 1 and _counts_up(ids.to_pylist()):
        return [
            f"{table.source}: {table.title('id')!r} numbers the rows, so each row counts as a task "
            f"of its own. If another column, such as {unused[0]!r}, names the tasks, give --task."
        ]
    return []


def _counts_up(ids: Sequence[str]) -> bool:
    if len(ids) < 2 or not re.fullmatch("[01]", ids[0]):
        return False
    return all(label == str(number) for number, label in enumerate(ids, int(ids[0])))


def _settle_outcomes(table: Sheet, found: dict[str, list[str]], asked: Request) -> None:
    """Choose between scores and counts, and refuse a table that lacks a needed column."""
    if "judge" in asked.outcomes:
        judged = {role: found.pop(name, []) for role, name in _JUDGED.items()}
        if all(judged.values()):
            found |= {role: names for role, names in judged.items() if role not in found}
    counted = any(asked.named.get(role) for role in COUNTS)
    if counted or ("score" not in found and "successes" in found):
        # Beside a number of trials, a column such as `passed` is a count too.
        if (score := found.pop("score", None)) and score[0] not in ("score", "reward"):
            found.setdefault("successes", score)
        if "rubric" in found:
            raise InputError(f"{table.source}: counts can't be by rubric. Give --rubric ''.")
        needed: Sequence[str] = COUNTS
    else:
        for role in COUNTS:
            found.pop(role, None)
        needed = asked.outcomes
        if "score" not in found and "judge" in found and "human" in found:
            needed = ("judge", "human")
    for role in ("task", *needed):
        if role not in found:
            header = ", ".join(repr(name[:40]) for name in table.header[:16]) or "none"
            more = f" and {len(table.header) - 16:,} more" if len(table.header) > 16 else ""
            raise InputError(
                f"{table.source}: no {role} column among {header}{more}. Name it with {flag(role)}."
            )
    # A second outcome is kept only beside a plain score that the user left as it is.
    changed = asked.threshold is not None or asked.named.get("score", "score") != "score"
    if changed or "rubric" in found or found.get("score", [""])[0] not in ("score", "reward"):
        found.pop("success", None)
