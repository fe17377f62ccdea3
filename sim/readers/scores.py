"""A column of outcomes as numbers from 0 to 1: from words, percentages or any other scale."""

import math
import re
from typing import Any

import numpy as np

from sim.core.errors import InputError
from sim.parsing.cells import NO_VALUE, UNSAVED, VERDICTS, cell_text, column_key, is_outcome
from sim.parsing.refusal import Refusal, flags
from sim.parsing.sheet import Flags, Floats, Sheet
from sim.readers import suspects
from sim.readers.choosing import ERROR_WORDS, FEW_WORDS
from sim.readers.columns import OUTCOMES, Request, usual
from sim.readers.source import Source

_SCALES = {5: 5, 10: 8, 100: 50}
"""The tops of usual scales, each with how high some score must be to suggest it."""
_COUNTED = "(tests?|(test)?cases|checks|questions|rubrics|criteria|score|points|marks|reward)"
_MAXIMUM = re.compile(
    f"(n|num)?{_COUNTED}?(total|max|maximum|possible|outof|full)(possible)?{_COUNTED}?(possible)?"
    f"|(n|num){_COUNTED}"
)
_FAILURES = re.compile(f"(n|num)?{_COUNTED}?(failed|fails?|failures|wrong|incorrect){_COUNTED}?")
_COUNT = re.compile(
    r"^(?!.*(rate|%|perc|pct)).*(pass(ed|es)|correct\b|solved|successes)", re.IGNORECASE
)
_PLACEHOLDER = 99
"""Beside 0 and 1, a lone number this large is no rating."""
_NO_NUMBERS = dict.fromkeys(VERDICTS, math.nan)
_LATE = re.compile(r"timed?[\W_]?out", re.IGNORECASE)


def marked_as_errors(source: Source, role: str = "score") -> Flags:
    """The rows that a column in the role `error` marks.

    A mark such as human=-1 says that the label is missing, and any other that the score is.
    """

    def column(name: str) -> str:
        return column_key(name.partition("=")[0])

    labels, own = ({*map(column, source.chosen.get(side, ()))} for side in ("human", role))
    marked = np.zeros(len(source.sheet), bool)
    for name in source.chosen.get("error", ()):
        if column(name) in own or (role != "human" and column(name) not in labels):
            marked |= suspects.is_set(source.sheet.text(name))
    return marked


def outcome(source: Source, role: str, asked: Request, notes: list[str]) -> Floats:
    """A row that is marked as an error has no outcome, whatever its cell says."""
    sheet, name = source.sheet, source.chosen[role][0]
    values = np.full(len(sheet), np.nan)
    errors = marked_as_errors(source, role)
    if errors.all():
        return values
    if errors.any():
        sheet = sheet.without(errors, "an error")
    if role in ("judge", "human"):
        _refuse_placeholder(source, role, asked)
        _require_one_scale(source, role, asked)
    if role not in OUTCOMES:  # a second outcome, which no option changes
        asked = Request(asked.outcomes)
    found = _scores(sheet, name, role, asked, notes)
    is_verdict = role != "score" or "rubric" in source.chosen
    needs_verdicts = is_verdict and role in (*OUTCOMES, "success", "true_success")
    if needs_verdicts and (partial := found % 1 > 0).any():
        fix = "A verdict is needed here: give --threshold, the lowest score that passes."
        # Only the user knows which of the humans' ratings pass.
        is_guessed = role in asked.outcomes and role != "human"
        middle = {"threshold": (asked.scale or 1) / 2} if is_guessed else {}
        sheet.refuse(name, partial, fix, **middle)
    values[~errors] = found
    return values


def _ratings(source: Source, role: str) -> Floats:
    """An outcome's numbers, with NaN for words and errors, and throughout if it can't be read."""
    try:
        numbers = source.sheet.numbers(source.chosen[role][0], _NO_NUMBERS)
    except InputError:
        return np.full(len(source.sheet), np.nan)
    return np.where(marked_as_errors(source, role), np.nan, numbers)


def _refuse_placeholder(source: Source, role: str, asked: Request) -> None:
    """A threshold would make a verdict of the -1 or the 99 that stands for "not labelled"."""
    ratings, name = _ratings(source, role), source.chosen[role][0]
    is_odd = ratings < 0
    if np.isin((0, 1), ratings).all() and not ((ratings > 1) & (ratings < _PLACEHOLDER)).any():
        is_odd |= ratings >= _PLACEHOLDER
    odd, others = np.unique(ratings[is_odd]), np.unique(ratings[~is_odd & (ratings >= 0)])
    is_meant = asked.threshold is not None and asked.threshold <= 0
    if is_meant or len(odd) != 1 or odd[0] % 1 or len(others) < 2:
        return
    title = source.sheet.title(name)
    mark = {"error": [*asked.named.get("error", ()), f"{title}={cell_text(odd[0])}"]}
    fix = (
        f"If that stands for no verdict, give {flags(columns=mark)}. If it is one, say which "
        f"value passes, as in {flags(columns={role: f'{title}={others[-1]:g}'})}."
    )
    source.sheet.refuse(name, is_odd, fix, columns=mark)


def _require_one_scale(source: Source, role: str, asked: Request) -> None:
    """All outcomes but those of 0 and 1 go by one threshold, so their scales must be alike."""
    highest = {}
    for own in (side for side in OUTCOMES if side in source.chosen):
        ratings = _ratings(source, own)
        if ((ratings > 0) & (ratings != 1)).any():
            highest[own] = float(np.nanmax(ratings))
    if role not in highest or len(set(np.searchsorted((1, *_SCALES), [*highest.values()]))) < 2:
        return
    low, *_, high = sorted(highest, key=highest.__getitem__)
    if asked.scale is not None and highest[low] >= (asked.threshold or 0):
        return
    sheet = source.sheet
    narrow, wide = (sheet.title(source.chosen[own][0]) for own in (low, high))
    raise InputError(
        f"{sheet.source}: {wide!r} reaches {highest[high]:g} and {narrow!r} only "
        f"{highest[low]:g}, so one --threshold can't serve both. Write one of them as pass or "
        f"fail, or say which value passes, as in --column {low}={narrow}=VALUE."
        + ("" if asked.scale else " If they do have one scale, give it with --scale.")
    )


def _scores(sheet: Sheet, name: str, role: str, asked: Request, notes: list[str]) -> Floats:
    """Numbers go by the threshold or the scale. Words such as "pass" are verdicts already."""
    try:
        values = sheet.numbers(name, VERDICTS)
    except InputError:
        if role in asked.outcomes:
            _refuse_words(sheet, name, role, asked)
        raise
    # One side of an audit often has verdicts, and the other a scale.
    if role != "score" and np.isin(values[~np.isnan(values)], (0, 1)).all():
        return values
    is_outside = (values < 0) | (values > 1)
    if asked.threshold is None and asked.scale is None and not is_outside.any():
        return values
    numbers = sheet.numbers(name, _NO_NUMBERS)
    if asked.threshold is not None and not np.isinf(numbers).any():
        scaled = _thresholded(sheet, name, numbers, asked.threshold, notes)
    else:
        scaled = _scaled(sheet, name, numbers, role, asked.scale, notes)
    return np.where(np.isnan(numbers), values, scaled)


def _refuse_words(sheet: Sheet, name: str, role: str, asked: Request) -> None:
    """Words beside verdicts, such as "timeout" beside "pass" and "fail", may mark an error."""
    labels = sheet.text(name)
    words = [label for label in labels.categories if not is_outcome(label)]
    if UNSAVED in words or any(map(str.isdigit, "".join(words))) or len(words) > FEW_WORDS:
        return
    title, wrong = sheet.title(name), np.asarray(labels.isin(words))
    listed = ", ".join(repr(word[:40]) for word in words)
    known = [label for label in labels.categories if label.lower() not in NO_VALUE]
    if len(known) == len(words):
        fix = f"Say which of {listed} passes, as in --column {role}={title}=WORD."
        sheet.refuse(name, wrong, fix)
    # Where a verdict is lacking, one of the other words may stand for it, and be no error.
    verdicts = {VERDICTS.get(label.lower()): label for label in known}
    others = [word for word in words if not ERROR_WORDS.search(word) and not _LATE.search(word)]
    if others and not verdicts.keys() >= {0, 1}:
        passing = verdicts.get(1) or max(others, key=lambda word: (labels == word).sum())
        problem = f"say which word of {title!r} passes. It may be {passing!r}; any other fails."
        raise Refusal(f"{sheet.source}: {problem}", columns={role: f"{title}={passing}"})
    errors = [*asked.named.get("error", ()), *(f"{title}={word}" for word in words)]
    fix = (
        f"Give a number or a verdict. Or mark {listed} as an error, which leaves such a row "
        "unscored; with --unscored fail, it fails."
    )
    sheet.refuse(name, wrong, fix, **({} if role == "human" else {"columns": {"error": errors}}))


def _thresholded(
    sheet: Sheet, name: str, numbers: Floats, threshold: float, notes: list[str]
) -> Floats:
    if threshold > 1 and not np.isnan(numbers).all() and np.nanmax(numbers) <= 1:
        raise InputError(
            f"{sheet.source}: no {sheet.title(name)} is above 1, so none reaches --threshold "
            f"{threshold:g}. Give a fraction for percentages. Write verdicts as pass or fail."
        )
    notes += suspects.off_the_scale(sheet, name, numbers, threshold)
    # A score stored as float32 may lie just under the same decimal.
    return (numbers >= threshold - 1e-7 * abs(threshold)).astype(np.float64)


def _scaled(
    sheet: Sheet, name: str, numbers: Floats, role: str, scale: float | None, notes: list[str]
) -> Floats:
    positive = numbers[numbers > 0]
    is_percent = len(positive) and positive.max() == 100 and positive.min() > 1
    is_open = scale is None and role == "score"
    if is_open and is_percent and _own_maximum(sheet, name, numbers) in ({}, {"scale": 100}):
        notes.append(f"{sheet.source}: {sheet.title(name)!r} is taken as a score from 0 to 100.")
        scale = 100
    top = scale or 1
    if (wrong := (numbers < 0) | (numbers > top)).any():
        fix = (
            f"Scores run from 0 to {top:g}: correct it, or give --scale, the highest that is "
            "possible, or --threshold, the lowest that passes."
        )
        mend: dict[str, Any] = {}
        if role == "score":
            fix += (
                " If it counts successes, or points out of each row's own total, give --successes "
                "and --trials: each then counts as a trial."
            )
            mend = _own_maximum(sheet, name, numbers) if is_open else {}
        if scale is None and role != "human":
            mend = mend or _likely_scale(sheet, name, numbers)
        sheet.refuse(name, wrong, fix, **mend)
    return numbers / top


def _own_maximum(sheet: Sheet, name: str, numbers: Floats) -> dict[str, Any]:
    """The options that read scores out of the total that another column gives, if one does."""
    title = sheet.title(name)

    def as_counts(*trials: str) -> dict[str, Any]:
        total = trials[0] if len(trials) == 1 else list(trials)
        return {"columns": {"score": "", "successes": title, "trials": total}}

    others = [other for other in sheet.titles() if other != title]
    for other in others:
        is_trials = column_key(other) in map(column_key, usual("trials"))
        is_maximum = _MAXIMUM.fullmatch(column_key(other))
        if (is_trials or is_maximum) and (tops := _bounds(sheet, other, numbers)) is not None:
            is_scale = not is_trials and np.ptp(tops) == 0
            return {"scale": float(tops[0])} if is_scale else as_counts(other)
    failures = [other for other in others if _FAILURES.fullmatch(column_key(other))]
    return as_counts(title, *failures) if failures and _COUNT.search(title) else {}


def _bounds(sheet: Sheet, title: str, numbers: Floats) -> Floats | None:
    """A column's numbers in the scored rows, if none is under its row's score."""
    is_scored = ~np.isnan(numbers)
    try:
        tops = sheet.numbers(title)[is_scored]
    except InputError:
        return None
    return tops if (tops >= numbers[is_scored]).all() else None


def _likely_scale(sheet: Sheet, name: str, numbers: Floats) -> dict[str, Any]:
    """A usual scale whose top the scores come near, unless they may be counts."""
    positive = numbers[numbers > 0]
    # A few scores above 1 are more likely mistakes than the sign of a scale.
    if 2 * (positive > 1).sum() <= max(len(positive), 2) or (numbers < 0).any():
        return {}
    if _COUNT.search(name):
        return {}
    for other in sheet.titles():  # whatever its title, one that some scores reach may be a total
        tops = None if other == sheet.title(name) else _bounds(sheet, other, numbers)
        if tops is not None and (tops == numbers[~np.isnan(numbers)])[tops > 1].any():
            return {}
    return next(
        ({"scale": top} for top, near in _SCALES.items() if near <= positive.max() <= top), {}
    )
