"""Notes on what is read as it stands, yet may not be what it seems."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.parsing.cells import NO_VALUE, VERDICTS
from sim.parsing.refusal import flags
from sim.parsing.sheet import Flags, Floats, Sheet
from sim.readers.choosing import ERROR_WORDS, passes_at_zero
from sim.readers.columns import AXIS, FILE, ROW, amounts
from sim.readers.source import TABLE, Source

_SUMMARY_ROW = re.compile(
    r"(grand |sub-?)?(totals?|sum|mean|average|avg|median|sd|std|stdev|count|overall|all)"
    r"( (tasks|score))?[.:]?"
    r"|((total|mean|average|overall) )?"
    r"((pass|success|(re)?solve)[ _]rate|accuracy|(re)?solved|passed)( ?\(?%\)?)?:?",
    re.IGNORECASE,
)
_LOWER_IS_BETTER = re.compile(
    r"↓|lower is better|(^|[\W_])(loss|errors?|fail|failed|failure|wer|cer|mse|mae)($|[\W_])",
    re.IGNORECASE,
)
_JUDGED = re.compile(r"(^|[\W_])(eval|evaluation|verdict|judge?ment|grade)$", re.IGNORECASE)
_VALIDITY = re.compile(r"(^|[\W_])valid$", re.IGNORECASE)
_FALSE = re.compile(r"^(false|no|0)$", re.IGNORECASE)
_STATUS = re.compile(r"status|state|reason|mode", re.IGNORECASE)
_LAST_ROWS, _FEW_VALUES = 10, 20
_ROUNDING = 0.005
_SUITE_AXES = ("instance", "profile", "theme", "start_screen")


def place(frame: pd.DataFrame, sources: Sequence[Source], row: int) -> str:
    """Where a row of the joined tables came from."""
    return sources[int(frame[FILE].iloc[row])].sheet.place(frame[ROW].iloc[row])


def is_set(flag: pd.Categorical) -> Flags:
    """Where a flag is true, or holds a message."""
    unset = {*NO_VALUE, "0", "[]", "{}", *(word for word in VERDICTS if VERDICTS[word] == 0)}
    unset -= {"fail", "failed", "failure"}
    return np.array([label.lower() not in unset for label in flag.categories]).take(flag.codes)


# One source


def in_source(source: Source, frame: pd.DataFrame) -> list[str]:
    # Only pointed out, since a task may well be called "sum".
    notes = [
        f"{where}: {mark.partition('=')[2]!r} counts as a task. If it is a summary, give "
        f"{flags(columns={'skip': mark})}."
        for where, mark in summary_rows(source, "task")
    ]
    notes += _missing_amounts(source, frame)
    if "score" in source.chosen:
        notes += _lower_is_better(source)
        if source.format == TABLE and "error" not in source.chosen:
            notes += _error_flags(source, frame) + _rival_verdicts(source, frame)
    if not any(key.startswith(AXIS) for key in source.chosen) and {*_SUITE_AXES} <= {
        *source.sheet.header
    }:
        # A CSV file of the suite world can't declare its axes, and numbers trials across them.
        notes.append(
            "No axis is named, so a task's configurations count as its trials, and pass^k and "
            f"pass@k are taken across them. To keep them apart, add {flags(axis=_SUITE_AXES)}."
        )
    return notes


def summary_rows(source: Source, *roles: str) -> list[tuple[str, str]]:
    """The place of each row of totals at a table's end, and what marks it, such as task=Total."""
    sheet, found = source.sheet, {}
    for role in roles:
        for name in source.chosen.get(role, ()):
            column = sheet.text(name)
            for row in range(len(sheet))[-_LAST_ROWS:]:
                label = str(column[row])
                # Each agent may have a task called Total, but an app called "all" has many rows.
                if _SUMMARY_ROW.fullmatch(label) and (
                    role == "task" or (column == label).sum() == 1
                ):
                    found[f"{sheet.title(name)}={label}"] = sheet.place(row)
    return [(where, mark) for mark, where in found.items()]


def footer(source: Source, frame: pd.DataFrame) -> list[tuple[str, str]]:
    """Like `summary_rows`, for a last row whose fraction is the mean of the verdicts above it."""
    if "score" not in source.chosen or len(frame) <= _LAST_ROWS or source.format != TABLE:
        return []
    above, last = frame["score"].iloc[:-1].dropna(), frame["score"].iloc[-1]
    if not 0 < last < 1 or not abs(last - above.mean()) <= _ROUNDING or (above % 1).any():
        return []
    name = source.chosen["task"][-1]
    labels = source.sheet.text(name)
    label = str(labels[-1])
    if any(map(str.isdigit, label.replace("@1", ""))) or (labels == label).sum() > 1:
        return []
    return [(source.sheet.place(len(frame) - 1), f"{source.sheet.title(name)}={label}")]


def _missing_amounts(source: Source, frame: pd.DataFrame) -> list[str]:
    """A crash is expected to leave none, and rubric rows may give theirs once."""
    if "rubric" in frame:
        return []
    notes = []
    is_scored = frame["score" if "score" in frame else "judge"].notna()
    for role in amounts():
        if role in frame and len(rows := frame[ROW][frame[role].isna() & is_scored]):
            notes.append(
                f"{source.sheet.place(rows.iloc[0])}: this has no {role}, like {len(rows):,} of "
                f"the {is_scored.sum():,} scored rows. That is unknown, and does not count as 0."
            )
    return notes


def _lower_is_better(source: Source) -> list[str]:
    title = source.sheet.title(source.chosen["score"][0])
    if "=" in title or not (_LOWER_IS_BETTER.search(title) or passes_at_zero(source.sheet, title)):
        return []
    return [
        f"{source.sheet.source}: lower seems to be better in {title!r}, but 1 counts as a success. "
        f"If 0 is one, give {flags(columns={'score': f'{title}=0'})}."
    ]


def _error_flags(source: Source, frame: pd.DataFrame) -> list[str]:
    """Harnesses often write a score of 0 for a crash or a judge's failure, and say so beside it."""
    sheet, notes = source.sheet, []
    for title in sheet.titles():
        for name in error_marks(source, title):
            marked = is_set(sheet.text(name)) & frame["score"].notna().to_numpy()
            if marked.any() and not marked.all():
                notes.append(
                    f"{sheet.first(title, marked)} {marked.sum():,} of {len(sheet):,} rows are "
                    "marked so, yet have a score, which counts. To leave them unscored, give "
                    f"{flags(columns={'error': name})}."
                )
    return notes


def error_marks(source: Source, title: str) -> list[str]:
    """What in a column may mark errors: the column itself, or some of its values."""
    is_flag, is_validity = ERROR_WORDS.search(title), _VALIDITY.search(title)
    if not (is_flag or is_validity or _STATUS.search(title)) or [title] in source.chosen.values():
        return []
    labels = source.sheet.text(title).categories
    if is_flag:
        is_measured = any(re.fullmatch(r"-?[\d.]+", label) for label in {*labels} - {"0", "1"})
        return [] if is_measured else [title]
    marks = _FALSE if is_validity else ERROR_WORDS
    few = labels if len(labels) <= _FEW_VALUES else ()
    return [f"{title}={label}" for label in few if marks.search(label)]


def _rival_verdicts(source: Source, frame: pd.DataFrame) -> list[str]:
    """A column called success may be the agent's own claim, with a judge's verdict beside it."""
    sheet, notes = source.sheet, []
    for title in filter(_JUDGED.search, sheet.titles()):
        inner = next(
            (cell for cell in sheet.column(title)[:_FEW_VALUES] if isinstance(cell, dict)), None
        )
        names = [title] if inner is None else [f"{title}.{key}" for key in inner]
        for name in filter(_JUDGED.search, names):
            if [name] in source.chosen.values() or name not in sheet:
                continue
            labels = sheet.text(name)
            meanings = [VERDICTS.get(label.lower(), np.nan) for label in labels.categories]
            differs = np.abs(np.take(meanings, labels.codes) - frame["score"].to_numpy()) == 1
            if differs.any():
                notes.append(
                    f"{sheet.source}: {name!r} holds verdicts too, which differ from the score in "
                    f"{differs.sum():,} rows. To use them, give {flags(columns={'score': name})}."
                )
    return notes


def off_the_scale(sheet: Sheet, name: str, scores: Floats, threshold: float) -> list[str]:
    """A threshold passes any large number, such as a year that was taken for a rating."""
    given = scores[scores > 0]
    for top in (1, 10, 100):
        if top >= threshold and 2 * (given <= top).sum() > len(given):
            if not (odd := (scores < 0) | (scores > top)).any():
                break
            return [
                f"{sheet.first(name, odd)} That is off the scale of the others, 0 to {top}, in "
                f"{odd.sum():,} of {len(scores):,} rows. They go by the threshold like any other. "
                "If they are mistakes, empty those cells."
            ]
    return []


# The joined sources


def in_labels(frame: pd.DataFrame, sources: Sequence[Source]) -> list[str]:
    notes = []
    for role, column in frame.select_dtypes("category").items():
        labels = column.cat.categories
        if twins := _twins(labels):
            found = (
                f"{place(frame, sources, int((column == twins[1]).argmax()))}: the {role} "
                f"{twins[1]!r} differs from {twins[0]!r} only in case or letter form."
            )
            if role in ("agent", "app"):  # ids may differ so on purpose, but these hardly do
                raise InputError(f"{found} Spell them alike, or rename one.")
            notes.append(f"{found} They count as two. If they are one, spell them alike.")
        for label in labels if role in ("agent", "app") else ():
            if (plain := label.rstrip(".,;:")) != label and plain in labels:
                notes.append(
                    f"The {role}s {plain!r} and {label!r} count as two. If they are one, spell "
                    "them alike."
                )
            # R writes a missing label as NA, which may also be North America.
            if label.lower() in NO_VALUE or label == "<NA>":
                rows = np.flatnonzero(column == label)
                notes.append(
                    f"{place(frame, sources, rows[0])}: {label!r} counts as an {role} of its own, "
                    f"with {len(rows):,} of the rows. If the {role} is missing there, fill it in."
                )
    return notes


def amounts_of_rubrics(frame: pd.DataFrame, trajectory: NDArray[Any]) -> list[str]:
    return [
        f"A trajectory's rubric rows differ in their {role}, and the largest is taken as its own. "
        "If they are parts, write their total on one row."
        for role in amounts()
        if role in frame and frame[role].groupby(trajectory).nunique().max() > 1
    ]


def _twins(labels: "pd.Index[str]") -> tuple[str, str] | None:
    """Two labels such as Mail and mail."""
    seen: dict[str, str] = {}
    for label in labels.tolist():
        first = seen.setdefault(unicodedata.normalize("NFKC", label).casefold(), label)
        if first != label:
            return first, label
    return None
