"""Steps, cost, tokens and seconds: which columns hold them, whose they are, and in what unit."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from sim.core.errors import InputError
from sim.parsing.cells import NO_VALUE, Shared, column_key, to_number
from sim.parsing.refusal import flags
from sim.parsing.sheet import Floats, Sheet
from sim.readers.columns import Request, amounts
from sim.readers.source import TABLE, Chosen, Source

USAGE = ("usage", "token_usage", "metrics", "stats", "model_stats")
"""The objects in which a record may keep what it spent."""
_LARGEST = 10**12
_TOKEN_PARTS = (
    ("input_tokens", "output_tokens"),
    ("total_input_tokens", "total_output_tokens"),
    ("prompt_tokens", "completion_tokens"),
)
_CACHED = ("cache_read_input_tokens", "cache_creation_input_tokens")
"""Tokens that an API leaves out of its `input_tokens`."""
_SIGNS = "$€£¥"
_TIME = "(total|elapsed|wall)?(time|duration|latency|runtime|elapsed)"
_WITH_UNIT = {
    "cost": re.compile(rf"(total)?cost[(\[]?([{_SIGNS}]|usd|eur|gbp)[)\]]?"),
    "seconds": re.compile(rf"{_TIME}([(\[]s[)\]]|[(\[]?(secs?|seconds)[)\]]?)"),
}
"""The keys of titles that state a unit in which an amount is read."""
_WITH_ANY_UNIT = {
    "cost": re.compile(r"(total)?cost[(\[].*"),
    "tokens": re.compile(r"(total)?tokens[(\[].*"),
    "seconds": re.compile(rf"{_TIME}([(\[].*|ms|mins?|minutes|hours)"),
}
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
"""A number such as 11.500, whose mark may stand before decimals or thousands."""
_WITH_MARK = {
    ".": re.compile(r"-?(\d*|[1-9]\d{0,2}(,\d{3})+)\.\d+%?|[1-9]\d{0,2}(,\d{3}){2,}"),
    ",": re.compile(r"-?(\d*|[1-9]\d{0,2}(\.\d{3})+),\d+%?|[1-9]\d{0,2}(\.\d{3}){2,}"),
}
"""The numbers that can be written with each decimal mark."""
_CLOCK = re.compile(r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?")
_LIKELY_SECONDS, _MANY_SECONDS = (0.1, 20_000), 1000
_SAMPLE = 1000


# Which columns


def further_columns(source: Source, chosen: Chosen, asked: Request, notes: list[str]) -> Chosen:
    """The columns of the amounts that have none with a usual name."""
    sheet, found = source.sheet, {}
    used = {column_key(name) for names in chosen.values() for name in names}
    free = {column_key(title): title for title in sheet.titles() if column_key(title) not in used}
    settled = {*chosen, *asked.named, *source.roles}
    for role in (role for role in _WITH_ANY_UNIT if role not in settled):
        if role == "tokens":
            names = _token_parts(sheet, notes)
        else:
            names = [free[key] for key in free if _WITH_UNIT[role].fullmatch(key)][:1]
        if names:
            found[role] = names
        elif others := [free[key] for key in free if _WITH_ANY_UNIT[role].fullmatch(key)]:
            notes.append(
                f"{sheet.source}: {others[0]!r} is left out, since its unit is not converted. "
                f"Convert it, and call it {role!r}."
            )
    return found


def _token_parts(sheet: Sheet, notes: list[str]) -> list[str]:
    for place in ("", *(f"{outer}." for outer in USAGE)):
        for parts in _TOKEN_PARTS:
            if all(place + part in sheet for part in parts):
                names = [place + part for part in parts]
                if cached := [place + part for part in _CACHED if place + part in sheet]:
                    notes.append(
                        f"{sheet.source}: the tokens leave out {cached[0]!r}. To count the cache "
                        f"too, give {flags(columns={'tokens': names + cached})}."
                    )
                return names
    return []


def by_owner(source: Source, asked: Request, notes: list[str]) -> dict[str, Chosen]:
    """For each of several columns of scores, its own roles: gpt_cost goes with gpt_correct."""
    scores = source.chosen["score"]
    shared = {role: names for role, names in source.chosen.items() if role not in amounts()}
    own = {score: shared | {"score": [score]} for score in scores}
    for role in (role for role in amounts() if role in source.chosen):
        for name in source.chosen[role]:
            if owner := _owner(name, scores):
                own[owner].setdefault(role, []).append(name)
                continue
            problem = (
                f"{source.sheet.source}: a row has several scores, and nothing says whose {role} "
                f"{source.sheet.title(name)!r} is. Give each a column that is named after it."
            )
            if not asked.is_optional(role):
                raise InputError(problem)
            notes.append(f"{problem} This one is left out.")
    return own


def _owner(name: str, scores: Sequence[str]) -> str | None:
    """The score whose title shares the most words with an amount's, and has the fewest others."""
    words = _words(name)
    fit = {score: (len(words & _words(score)), -len(_words(score))) for score in scores}
    best, second, *_ = sorted(scores, key=fit.__getitem__, reverse=True)
    return best if fit[best][0] and fit[best] > fit[second] else None


def _words(title: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", title.casefold()))


# Their values


def amount(source: Source, role: str, asked: Request, notes: list[str]) -> Floats:
    """What each of a row's trajectories spent."""
    spent = np.zeros(len(source.sheet))
    for name in source.chosen[role]:
        values = within(source.sheet, name, _numbers(source, role, name), 0)
        spent += _of_one_trial(source, name, values, notes)
    if role == "seconds" and source.format == TABLE and role not in asked.named:
        notes += _check_unit(source.sheet, source.chosen[role][0], spent)
    return spent


def within(sheet: Sheet, name: str, values: Floats, least: int) -> Floats:
    if (wrong := (values < least) | (values > _LARGEST)).any():
        cause = "It can't be negative. " if values[wrong.argmax()] < 0 else ""
        fix = f"Give a number from {least} to a trillion, or leave the cell empty."
        sheet.refuse(name, wrong, cause + fix)
    return values


def _numbers(source: Source, role: str, name: str) -> Floats:
    """A list, such as of messages, stands for its length, and a duration for its seconds."""
    sheet = source.sheet
    column = sheet.column(name)
    if column.dtype == object and any(isinstance(cell, list | np.ndarray) for cell in column):
        lengths = [len(cell) if isinstance(cell, list | np.ndarray) else np.nan for cell in column]
        return np.array(lengths, float)
    if role == "seconds" and pd.api.types.is_timedelta64_dtype(column):
        return np.asarray(column.dt.total_seconds(), np.float64)
    if not pd.api.types.is_string_dtype(column) or _is_plain(column):
        return sheet.numbers(name)
    return sheet.parsed(name, partial(_number, role, _decimal_mark(source, role, name)))


def _is_plain(column: "pd.Series[str]") -> bool:
    """Whether all cells are numbers such as 12 or 0.5, which show what any 11.500 among them is."""
    if column.str.contains(rf"[,:{_SIGNS}]|\.\d+\.").any():
        return False
    is_grouped = column.str.fullmatch(_GROUPED.pattern)
    return not is_grouped.any() or bool((column.str.contains(".", regex=False) & ~is_grouped).any())


def currencies(sources: Sequence[Source]) -> set[str]:
    """The signs in the titles and the cells of the costs."""
    found: set[str] = set()
    for source in sources:
        for name in source.chosen.get("cost", ()):
            column = source.sheet.column(name)
            found |= set(_SIGNS) & set(source.sheet.title(name))
            if pd.api.types.is_string_dtype(column):
                found |= {sign for sign in _SIGNS if column.str.contains(sign, regex=False).any()}
    return found


def _bare(cell: str) -> str:
    return cell.strip(_SIGNS + " \u00a0")


def _marks_in(sheet: Sheet, names: Sequence[str], rows: int | None = _SAMPLE) -> set[str]:
    """The decimal marks that some columns show beyond doubt."""
    columns = (sheet.column(name).iloc[:rows] for name in names)
    texts = (column.dropna().unique() for column in columns if pd.api.types.is_string_dtype(column))
    cells = {_bare(cell) for text in texts for cell in text.tolist()}
    sure = [cell for cell in cells if not _GROUPED.fullmatch(cell)]
    return {mark for mark, number in _WITH_MARK.items() if any(map(number.fullmatch, sure))}


def _decimal_mark(source: Source, role: str, name: str) -> str | None:
    """As the column shows it, or else the table's other numbers. None if it is in doubt."""
    sheet = source.sheet
    numeric = [title for key in ("score", *amounts()) for title in source.chosen.get(key, ())]
    own = _marks_in(sheet, [name]) or _marks_in(sheet, [name], None)
    if marks := own or _marks_in(sheet, numeric):
        return marks.pop() if len(marks) == 1 else None
    if "," in _marks_in(sheet, source.other_columns()):  # 0,7 may also be a list
        return None
    has_points = sheet.column(name).str.contains(".", regex=False).any()
    if role == "tokens":  # which are whole, unless they are means
        return None if has_points else "."
    return "." if has_points else None


def _number(role: str, mark: str | None, cell: str) -> float:
    if role == "seconds" and _CLOCK.fullmatch(cell):
        return pd.Timedelta(cell.replace(",", "")).total_seconds()
    cell = _bare(cell) if role == "cost" and cell.lower() not in NO_VALUE else cell
    is_grouped = _GROUPED.fullmatch(cell)
    if mark is None and is_grouped:
        raise ValueError(
            "The mark may stand before decimals or thousands. Leave out the thousands' marks, or "
            "give a fourth decimal."
        )
    if mark and (is_grouped or _WITH_MARK[mark].fullmatch(cell)):
        cell = cell.replace("," if mark == "." else ".", "").replace(mark, ".")
    return to_number(cell)


def _of_one_trial(source: Source, name: str, values: Floats, notes: list[str]) -> Floats:
    """An amount that is written once for several trials is split if its title calls it a total."""
    sheet = source.sheet
    sharing = _trials_sharing(source, name)
    if not (sharing > 1).any():
        return values
    title = sheet.title(name)
    found = f"{sheet.source}: {title!r} is given once for several trials, and is taken as"
    if "total" in column_key(title):
        notes.append(
            f"{found} their total. If it is that of one trial, drop 'total' from its name."
        )
        return values / np.fmax(sharing, 1)
    notes.append(f"{found} that of one trial. If it is their total, put 'total' in its name.")
    return values


def _trials_sharing(source: Source, name: str) -> Floats:
    """For each row, the number of trials for which its cell was written."""
    sheet, column = source.sheet, source.sheet.column(name)
    trials = np.ones(len(sheet))
    if "rubric" in source.chosen:  # its rows are parts of one trial
        return trials
    if "trials" in source.chosen:
        trials = np.sum([sheet.numbers(own) for own in source.chosen["trials"]], axis=0)
    if column.dtype == object and any(isinstance(cell, Shared) for cell in column):
        cells = [id(cell) if isinstance(cell, Shared) else -row for row, cell in enumerate(column)]
        return pd.Series(trials).groupby(np.array(cells)).transform("sum").to_numpy()
    return trials


def _check_unit(sheet: Sheet, name: str, seconds: Floats) -> list[str]:
    """pandas saves a duration as days in Excel, and as milliseconds in JSON."""
    title, column, given = sheet.title(name), sheet.column(name), seconds[seconds > 0]
    has_unit = re.search(r"sec|[\W_]s\W?$", title, re.IGNORECASE)
    is_clock = ":" in str(column.iloc[int((seconds > 0).argmax())])
    if has_unit or is_clock or not len(given):
        return []
    median, (least, most) = float(np.median(given)), _LIKELY_SECONDS
    found = (
        f"{sheet.source}: {title!r} names no unit, and its median of {median:,.6g} may be in "
        f"{'days' if median < least else 'milliseconds'}."
    )
    if not least <= median <= most:
        as_seconds = flags(columns={"seconds": title})
        raise InputError(f"{found} Convert it, or if these are seconds, give {as_seconds}.")
    is_odd = median > _MANY_SECONDS and not (given % 1).any()
    return [f"{found} It is taken as seconds."] if is_odd else []
