"""Whether a table's rates are percentages, fractions, or on a scale of their own."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

from sim.core.errors import InputError
from sim.papers.columns import Column, Layout
from sim.papers.rows import Entries, Entry
from sim.papers.titles import FAILURE, SUCCESSES, is_rate, is_success
from sim.parsing.cells import to_number
from sim.parsing.refusal import Refusal, flags
from sim.parsing.typeset import Figure, figure_in

SCALES = {"fraction": 1, "percent": 100}
_SMALL_SCALE = 10


@dataclass(frozen=True)
class Units:
    """What the user says of rates that have no % sign."""

    name: str | None
    """A key of SCALES."""
    top: float | None
    """The highest possible score. In a table without scores, it holds for every rate."""

    def __post_init__(self) -> None:
        if self.name not in (None, *SCALES):
            raise InputError(f"units = {self.name!r}: give percent or fraction.")
        if self.top is not None and not (isinstance(self.top, Real) and 0 < self.top < math.inf):
            raise InputError(f"--scale {self.top}: give the highest score that is possible.")

    @property
    def scale(self) -> int | None:
        return SCALES.get(self.name or "")


def rate_in(entry: Entry) -> float:
    """As a fraction, if the cell shows what it is a part of."""
    figure = _figure(entry)
    try:
        value = to_number(figure.value)
    except ValueError as error:
        raise entry.fault(str(error)) from None
    if figure.of is not None:
        is_count = figure.value.isdecimal() and figure.of and not figure.of % (entry.tasks or 1)
        if not is_count:
            raise entry.fault("Give one figure in a cell, or successes over all the trials.")
    return value / (figure.of or 1)


def amount_in(entry: Entry, has_decimal_commas: bool) -> float:
    """Such as $1,200.50, 1.200,50 or 12.3k. It is NaN if the cell holds no amount."""
    cell = entry.cell
    power = {"k": 3, "K": 3, "M": 6}.get(cell[-1:], 0)
    figure = figure_in(cell[:-1] if power else cell.removesuffix("s"))
    if not figure or figure.of or figure.value.endswith("%"):
        return math.nan
    typed = figure.value
    if has_decimal_commas and not power and not entry.column.has_decimal_points:
        typed = typed.replace(".", "")
    typed = typed.replace(",", "." if has_decimal_commas else "")
    if not re.fullmatch(r"\d*\.?\d+(e[-+]?\d+)?", typed):
        return math.nan
    return float(typed) * 10.0**power / (entry.per or 1)


def _figure(entry: Entry) -> Figure:
    if figure := figure_in(entry.cell):
        return figure
    raise entry.fault("Give a number, or leave the cell empty.")


def scales_of(
    entries: Entries,
    numbers: Mapping[Entry, float],
    layout: Layout,
    units: Units,
    trials: int | None,
) -> dict[Entry, float]:
    """What to divide each rate by. With `trials`, a percentage must be of whole trajectories."""
    rates = [entry for entry in numbers if is_rate(entry.statistic)]
    scores = {entry for entry in rates if entry.statistic == "score"} or set(rates)
    tops = {entry: units.top if entry in scores else None for entry in rates}
    stated = {
        entry: _own_scale(entry, trials or 1) or tops[entry] or units.scale for entry in rates
    }
    bare = {entry: numbers[entry] for entry in rates if not stated[entry] and numbers[entry] > 0}
    for column in layout.figures:
        own = {entry: value for entry, value in bare.items() if entry.column is column}
        if own:
            _check_scale(column, own, layout, entries)
    scale = _bare_scale(layout.source, bare, numbers, stated, trials)
    return {entry: stated[entry] or scale for entry in rates}


def _own_scale(entry: Entry, trials: int) -> int | None:
    figure = _figure(entry)
    if figure.value.endswith("%") or figure.of:
        return 1
    if entry.statistic == SUCCESSES:
        return (entry.tasks or 1) * trials
    return entry.column.title.scale or entry.per


def _check_scale(
    column: Column, own: Mapping[Entry, float], layout: Layout, entries: Entries
) -> None:
    """Bare numbers may be counts, or marks out of ten, and not percentages."""
    top, name = max(own.values()), repr(column.name)
    if not column.names_a_statistic or top <= 1:
        return
    are_counts = column.is_whole and all(
        is_success(entry.statistic) and value <= (entry.tasks or 0) for entry, value in own.items()
    )
    is_off_scale = 2 * sum(value > 100 for value in own.values()) >= len(own)
    if are_counts and top > 100:
        raise layout.ask(f"{name} runs to {top:g}, so it looks like a count.", SUCCESSES, column)
    if is_off_scale:
        problem = (
            f"{layout.source}: {name} runs to {top:g}, and a rate is from 0% to 100%. If it is a "
            "score out of N, pass --scale N."
        )
        if all(entry.column is column for entry in entries.used):
            raise Refusal(problem)
        raise Refusal(f"{problem} Or leave it out.", ignore=[*layout.ignore, column.name])
    if are_counts and column.name.lower().endswith("ed"):
        otherwise = flags(columns={SUCCESSES: column.name})
        entries.notes.append(f"{name} is read as percent. If it counts tasks, pass {otherwise}.")
    elif top <= _SMALL_SCALE and column.title.statistic == "score":
        entries.notes.append(
            f"{name} is read as percent, though it runs only to {top:g}. If it is out of "
            f"{_SMALL_SCALE}, pass --scale {_SMALL_SCALE}."
        )


def _bare_scale(
    source: str,
    bare: Mapping[Entry, float],
    numbers: Mapping[Entry, float],
    stated: Mapping[Entry, float | None],
    trials: int | None,
) -> int:
    """A statistic with a value above 1 is read as percent. The table is read as fractions if some
    value can't be a percentage: 0.46% of 50 tasks is less than one task. Anything else is refused.
    """
    over_one = {entry.statistic for entry, value in bare.items() if value > 1}
    marked = {entry.statistic for entry in stated if stated[entry]}
    small = [entry for entry, value in bare.items() if value <= 1]
    successes = {
        (entry.model, entry.label): numbers[entry] / (stated[entry] or 100)
        for entry in stated
        if is_success(entry.statistic)
    }

    def is_too_small(entry: Entry) -> bool:
        """As a percentage it is less than one task, or a score below the success rate."""
        if entry.statistic == "score":
            return successes.get((entry.model, entry.label), 0) > bare[entry] / 100
        return bare[entry] / 100 * (entry.tasks or 0) < 0.75

    if not (over_one or marked) and any(
        bare[entry] < 1 and (is_too_small(entry) or _is_no_count(entry, bare[entry], trials))
        for entry in small
    ):
        return SCALES["fraction"]
    for entry in small:
        if entry.statistic not in over_one or (trials in (None, 1) and is_too_small(entry)):
            likely = "percent" if over_one or entry.statistic in marked else "fraction"
            other = "fraction" if likely == "percent" else "percent"
            fault = entry.fault(
                "That may be a percentage or a fraction, and the table leaves it open. It looks "
                f"like --units {likely}; if not, pass --units {other}, or add % signs."
            )
            raise Refusal(f"{source}, {entry.place}: {fault}", units=likely)
    return SCALES["percent"]


def _is_no_count(entry: Entry, percent: float, trials: int | None) -> bool:
    """Whether no whole number of successes would round to this, as a percentage."""
    if trials is None or not (is_success(entry.statistic) or entry.statistic == FAILURE):
        return False
    total = (entry.tasks or 1) * trials
    decimals = len(re.split("[.,]", _figure(entry).value)[-1])
    nearest = round(percent * total / 100) * 100 / total
    return abs(nearest - percent) > 10.0**-decimals
