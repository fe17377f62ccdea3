"""Whether rows that share a task's id are its trials.

They are if a trial column, a benchmark's format or --pool says so, or if nothing tells them apart.
Rows of different domains are different tasks. Any other column that tells them apart is pointed
out; and where ids seem to restart in it, and that changes the rate, the user is asked.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.parsing.cells import column_key
from sim.parsing.refusal import Refusal, flags
from sim.parsing.sheet import concatenated
from sim.readers.choosing import ERROR_WORDS
from sim.readers.columns import AXIS, FILE, OUTCOMES, ROW, TRIAL_WORDS, Request, usual
from sim.readers.source import TABLE, Source
from sim.readers.suspects import error_marks, is_set, place
from sim.readers.values import joined_labels

Codes = NDArray[Any]
_DOMAINS = ("domain", "subject", "suite", "dataset", "benchmark", "benchmark_id", "subset", "split")
_FOLDER = re.compile(r"folder_\d+")
_NUMBER_OR_TIME = re.compile(r"[\d_:.TZ -]+")
_VAGUE = ("group", "category")
_ENDING = re.compile(rf"{ERROR_WORDS.pattern}|status|failure|reason$", re.IGNORECASE)
_COUNTER = re.compile(r"\D{0,9}\d+")
_FEW_VALUES, _SAMPLE = 20, 1000
_A_POINT = 0.01


def codes_by(frame: pd.DataFrame, *keys: str) -> Codes:
    """One number, from 0, for the rows that agree on those of `keys` that the frame has."""
    groups = frame.groupby([key for key in keys if key in frame], observed=True, sort=False)
    return groups.ngroup().to_numpy()


def configuration(frame: pd.DataFrame) -> list[str]:
    """The columns on which an agent's trials of one configuration agree."""
    return ["agent", "app", "task", *(key for key in frame.columns if key.startswith(AXIS))]


def other_columns(frame: pd.DataFrame, sources: Sequence[Source]) -> dict[str, pd.Categorical]:
    """The columns without a role that all the sources have, with a value for each row."""
    free = [source.other_columns() for source in sources]
    shared = [name for name in free[0] if all(name in names for names in free)]
    return {name: _column(frame, sources, name) for name in shared}


def _column(frame: pd.DataFrame, sources: Sequence[Source], name: str) -> pd.Categorical:
    whole = concatenated([source.sheet.text(name) for source in sources])
    starts = np.cumsum([0, *(len(source.sheet) for source in sources)])
    return whole.take(starts[frame[FILE]] + frame[ROW].to_numpy())


def settle_repeats(
    frame: pd.DataFrame, sources: Sequence[Source], asked: Request, pooled: bool
) -> list[str]:
    """Give ids that restart in each domain their domain's name, and check the other repeats."""
    notes: list[str] = []
    keys = codes_by(frame, *configuration(frame), "trial", "rubric")
    if _repeats(keys).any() and (domain := _restarts_in(frame, sources, keys)):
        title, labels = domain
        frame["task"] = joined_labels([labels, frame["task"].array], "/")
        notes.append(
            f"{sources[0].sheet.source}: the same ids occur in more than one {title!r}, and count "
            f"as different tasks there. If they are trials, give {flags(columns={'trial': title})}."
        )
        keys = codes_by(frame, *configuration(frame), "trial", "rubric")
    if pooled:
        notes += _across_pooled_files(frame, sources)
        keys = _within(keys, frame[FILE])
    if _repeats(keys).any():
        notes += _check_repeats(frame, sources, keys, asked)
    return notes


def _repeats(keys: Codes) -> NDArray[np.bool_]:
    """The rows whose key another row has too."""
    return np.asarray(np.bincount(keys)[keys] > 1)


def _within(keys: Codes, codes: Any) -> Codes:
    """Keys that `codes` split further."""
    codes = np.asarray(codes, np.int64)
    return np.asarray(pd.factorize(keys * (codes.max() + 1) + codes)[0])


def _restarts_in(
    frame: pd.DataFrame, sources: Sequence[Source], keys: Codes
) -> tuple[str, pd.Categorical] | None:
    """The title and the labels of a column of domains in which some repeated rows differ."""
    columns = _groups(frame, sources)
    for name in _DOMAINS:
        if all(_is_free(source, name) for source in sources):
            columns[sources[0].sheet.title(name)] = _column(frame, sources, name)
    for title, labels in columns.items():
        tasks = _within(keys, labels.codes)
        if tasks.max() == keys.max():
            continue
        if column_key(title) not in _VAGUE:
            if sources[0].format == TABLE and (is_blank := np.asarray(labels == "")).any():
                raise InputError(
                    f"{place(frame, sources, int(is_blank.argmax()))}: {title} is missing, yet the "
                    f"same ids occur in more than one. Give every row its {title}."
                )
            return title, labels
        # A category may also say how a trial ended, and then a task's trials fall unevenly in it.
        sizes = pd.Series(np.bincount(tasks)[tasks]).groupby(frame["agent"].cat.codes.to_numpy())
        if _has_counters(frame) and sizes.nunique().max() == 1:
            return title, labels
    return None


def _groups(frame: pd.DataFrame, sources: Sequence[Source]) -> dict[str, Any]:
    """The column of groups, if there is one, under its title."""
    if "group" not in frame:
        return {}
    return {sources[0].sheet.title(sources[0].chosen["group"][0]): frame["group"].array}


def _is_free(source: Source, name: str) -> bool:
    used = {column_key(title) for titles in source.chosen.values() for title in titles}
    return source.sheet.title(name) in source.sheet.titles() and column_key(name) not in used


def _outcome(frame: pd.DataFrame) -> "pd.Series[float]":
    return frame["score" if "score" in frame else "judge"]


def _has_counters(frame: pd.DataFrame) -> bool:
    """Whether ids are such as restart: 7 or q7, and not a task's own name."""
    return all(_COUNTER.fullmatch(task) for task in frame["task"].cat.categories[:_SAMPLE])


def _changes_the_rate(frame: pd.DataFrame, codes: Any) -> bool:
    """Whether some agent's rate moves if `codes` split the tasks."""

    def rates(tasks: Codes) -> "pd.Series[float]":
        by_task = _outcome(frame).groupby([frame["agent"].cat.codes, tasks]).mean()
        return by_task.groupby(level=0).mean()

    tasks = codes_by(frame, "app", "task")
    return bool((rates(tasks) - rates(_within(tasks, codes))).abs().max() > _A_POINT)


def _with(source: Source, role: str, column: str) -> dict[str, Any]:
    """The `columns` that add a column to those that a role has."""
    own = [source.sheet.title(name) for name in source.chosen.get(role, ())]
    return {role: ([column, *own] if role == "task" else [*own, column]) if own else column}


def _across_pooled_files(frame: pd.DataFrame, sources: Sequence[Source]) -> list[str]:
    tasks = codes_by(frame, *configuration(frame))
    is_shared = _within(tasks, frame[FILE]).max() > tasks.max()
    has_own_names = sources[0].format != TABLE and not _has_counters(frame)
    is_one_file = len({source.path for source in sources}) == 1
    if not is_shared or has_own_names or is_one_file:
        return []
    is_by_name = all(source.agent for source in sources)
    if is_by_name and not _seem_to_restart(frame, FILE, frame[FILE].to_numpy()):
        return []
    fate = "count as" if is_by_name else "--pool makes them"
    return [
        f"The same ids occur in several files, and {fate} trials of one task. If ids "
        f"restart in each file, add {flags(columns=_with(sources[0], 'task', FILE))}."
    ]


def _check_repeats(
    frame: pd.DataFrame, sources: Sequence[Source], keys: Codes, asked: Request
) -> list[str]:
    rows = np.flatnonzero(keys == keys[_repeats(keys).argmax()])[:2]
    first, second = (place(frame, sources, row) for row in rows)
    same = f"{second} repeats task {frame['task'].iloc[rows[0]]!r} of {first}"
    _refuse_reruns(frame, sources, keys, asked, same)
    differing = _differing_columns(frame, sources, keys)
    if _within(keys, frame[FILE]).max() > keys.max():
        differing[FILE] = frame[FILE].to_numpy()
    listed = f" Such rows differ in {' and '.join(map(repr, differing))}." if differing else ""
    jobs = [column for column in differing if _may_name_agents(frame, sources, column)]
    is_open = jobs and not asked.pool and "agent" not in asked.named
    if is_open and not _seem_to_restart(frame, jobs[0], differing[jobs[0]]):
        apart = _with(sources[0], "agent", jobs[0])
        raise Refusal(
            f"{same}. No name tells their agents apart, yet they may differ in model or settings. "
            f"Give {flags(columns=apart)} for different agents, --pool for one agent's trials, or "
            f"{flags(columns=_with(sources[0], 'task', jobs[0]))} for different tasks.",
            columns=apart,
        )
    if "trial" in frame or "rubric" in frame:
        if "trial" in sources[0].chosen or "rubric" in frame:
            same += f", with the same {'rubric' if 'rubric' in frame else 'trial'}"
        pool = " If the files are further trials, give --pool." if FILE in differing else ""
        raise Refusal(
            f"{same}.{listed} Delete the duplicate, or name the column that tells them apart with "
            f"--trial, --agent, --app, --axis or --rubric.{pool}",
            **_likely_mend(frame, sources, differing),
        )
    if not differing:
        if sources[0].format != TABLE:
            return []
        return [f"{same}. Such rows count as repeated trials. If they are duplicates, delete them."]
    column = next(iter(differing))
    as_tasks = flags(columns=_with(sources[0], "task", column))
    as_agents = flags(columns=_with(sources[0], "agent", column))
    if _seem_to_restart(frame, column, differing[column]):
        as_trials = "--pool" if column == FILE else flags(columns={"trial": column})
        raise Refusal(
            f"{same}.{listed} The ids seem to restart there, and the rate depends on it. Give "
            f"{as_tasks} for different tasks, {as_agents} for agents, or {as_trials} for trials.",
            columns=_with(sources[0], "task", column),
        )
    return [
        f"{same}.{listed} They are averaged as repeated trials. If they are not, give {as_agents} "
        f"for different agents, {as_tasks} for tasks, or {flags(axis=column)} for settings."
    ]


def _refuse_reruns(
    frame: pd.DataFrame, sources: Sequence[Source], keys: Codes, asked: Request, same: str
) -> None:
    """A harness may append a rerun after an error, and leave the failure that it wrote."""
    tasks, first = codes_by(frame, "agent", "app", "task"), sources[0]
    if first.format != TABLE or np.ptp(np.bincount(tasks)) == 0:
        return
    scores = _outcome(frame).to_numpy()
    for mark in (mark for title in first.sheet.titles() for mark in error_marks(first, title)):
        if not all(mark in source.sheet for source in sources):
            continue
        is_marked = is_set(_column(frame, sources, mark))
        clean = np.bincount(keys, ~is_marked)
        is_rerun = is_marked & ~np.isnan(scores) & (clean[keys] == 1)
        # Where every failure has a message, a message is no sign of a crash.
        if clean.max() == 1 and is_rerun.any() and (scores[~is_marked] < 1).any():
            # A task that was never rerun must stay, as unscored.
            role = "skip" if clean.min() == 1 else "error"
            mend = {role: [*asked.named.get(role, ()), mark]}
            raise Refusal(
                f"{same}. It looks like a rerun after an error, which has a score too. Leave the "
                f"errors out with {flags(columns=mend)}, or number the rows with --trial.",
                columns=mend,
            )


def _may_name_agents(frame: pd.DataFrame, sources: Sequence[Source], column: str) -> bool:
    """Whether a file or a folder may stand for an agent that the rows do not name in full."""
    source, is_folder = sources[0], bool(_FOLDER.fullmatch(column))
    if source.has_vague_agents:
        return is_folder or column == FILE
    if not is_folder or "agent" in source.chosen or source.agent:
        return False
    names = _column(frame, sources, column).categories
    return not all(TRIAL_WORDS.search(name) or _NUMBER_OR_TIME.fullmatch(name) for name in names)


def _seem_to_restart(frame: pd.DataFrame, column: str, codes: Any) -> bool:
    """Numbered tasks, of which the column's values have sets that differ much in size."""
    if TRIAL_WORDS.search(column) or _tells_the_end(frame, column, codes):
        return False
    # Ids that only some of the sets share would have more rows than the others.
    rows = frame.groupby(["agent", "task"], observed=True).size()
    if not _has_counters(frame) or rows.groupby(level=0, observed=True).nunique().max() == 1:
        return False
    tasks = frame["task"].cat.codes.groupby([frame["agent"].cat.codes, codes]).nunique()
    by_agent = tasks.groupby(level=0)
    is_lopsided = (by_agent.min() < 0.9 * by_agent.max()).any()
    return bool(is_lopsided) and _changes_the_rate(frame, codes)


def _tells_the_end(frame: pd.DataFrame, column: str, codes: Any) -> bool:
    """Whether a column says how a trial ended: by its title, or since it fixes the outcome."""
    if _ENDING.search(column):
        return True
    outcomes = _outcome(frame).groupby(np.asarray(codes)).nunique()
    return bool(outcomes.max() == 1 and _outcome(frame).nunique() > 1)


def _likely_mend(
    frame: pd.DataFrame, sources: Sequence[Source], differing: dict[str, Any]
) -> dict[str, Any]:
    """Unless a column is known to number trials, keeping its values apart mixes nothing up."""
    if not differing:
        return {}
    column = next(iter(differing))
    if _ENDING.search(column):
        return {}
    if _seem_to_restart(frame, column, differing[column]):
        return {"columns": _with(sources[0], "task", column)}
    if column == FILE:
        return {"pool": True}
    return {
        "columns": _with(sources[0], "trial" if TRIAL_WORDS.search(column) else "agent", column)
    }


def _differing_columns(
    frame: pd.DataFrame, sources: Sequence[Source], keys: Codes
) -> dict[str, Any]:
    """The codes of the columns of few values that vary within most of some agent's repeated tasks.

    A run's id or time differs on every row, and a failure's kind only now and then.
    """
    outcomes = {column_key(name) for role in OUTCOMES for name in usual(role)}
    repeats = _repeats(keys)
    group, agent = keys[repeats], frame["agent"].cat.codes.to_numpy()[repeats]
    most = max(_FEW_VALUES, np.bincount(keys).max())
    columns = _groups(frame, sources) | other_columns(frame, sources)
    found = []
    for name, column in columns.items():
        labels = column.categories
        if not 1 < len(labels) <= most or column_key(name) in outcomes:
            continue
        varies = pd.Series(column.codes[repeats]).groupby([agent, group]).nunique() > 1
        fraction = varies.groupby(level=0).mean().max()
        is_numeric = all(re.fullmatch(r"[\d.eE+-]*", label) for label in labels)
        # Measurements and error messages vary by chance, so they must vary everywhere to count.
        if fraction == 1 or (fraction > 0.5 and not is_numeric and "" not in labels):
            found.append((is_numeric, "" in labels, -fraction, name))
    return {name: columns[name].codes for *_, name in sorted(found)[:4]}
