"""A table's entries as the figures of a plan, if a benchmark could have given them."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from sim.model import registry
from sim.papers import STEPS_CV, measurement
from sim.papers.columns import Layout
from sim.papers.problems import BadCellError, Problem, refuse
from sim.papers.rows import Entries, Entry
from sim.papers.titles import FAILURE, SUCCESSES, is_rate, is_success
from sim.papers.units import Units, amount_in, rate_in, scales_of
from sim.parsing.cells import to_number
from sim.parsing.refusal import Refusal
from sim.parsing.typeset import figure_in, is_missing
from sim.studies.plan import PaperFigure, validated

_TRUTH = {"": False, "no": False, "false": False, "0": False, "yes": True, "true": True, "1": True}
_ROUNDING = 0.005


def figures_of(
    entries: Entries, layout: Layout, units: Units, trials: int | None
) -> dict[Entry, PaperFigure]:
    numbers = {}
    no_amounts = []
    for entry in entries.used:
        if is_rate(entry.statistic):
            try:
                numbers[entry] = rate_in(entry)
            except BadCellError as fault:
                entries.problems.append(fault.at(entry.place))
        elif 0 < (amount := amount_in(entry, layout.has_decimal_commas)) < math.inf:
            numbers[entry] = amount
        else:
            no_amounts.append(entry)
    entries.pass_over(no_amounts, "no amount above 0")
    scales = scales_of(entries, numbers, layout, units, trials)
    values = {entry: number / scales.get(entry, 1) for entry, number in numbers.items()}
    entries.pass_over(_means_of_groups(values), "it weighs groups equally, and not tasks")
    together: dict[tuple[int, str, str], list[Entry]] = {}
    for entry in filter(values.__contains__, entries.used):
        if entry.statistic == FAILURE:
            values[entry] = 1 - values[entry]
        if entry.statistic in (FAILURE, SUCCESSES):
            entry.statistic = "success"
        together.setdefault((entry.row, entry.model, entry.label), []).append(entry)

    figures, repeats = {}, []
    for own in together.values():
        _refuse_two_of_one(own, layout)
        again = [entry for entry in own if is_success(entry.statistic)][1:]
        repeats += again
        try:
            _check_rates({entry: values[entry] for entry in own if is_rate(entry.statistic)})
            for entry in own:
                if entry not in again:
                    figures[entry] = _figure(
                        entry, values[entry], layout, scales.get(entry, 1), units
                    )
        except BadCellError as fault:
            entries.problems.append(fault.at(own[0].place))
    entries.pass_over(repeats, "success again")
    entries.problems += repeated([(e.place, figure.measurement) for e, figure in figures.items()])
    rows = {entry.place for entry in entries.used} | {each.place for each in entries.problems}
    refuse(layout.source, entries.problems, layout.ignore, len(rows), layout)
    return figures


def _means_of_groups(values: Mapping[Entry, float]) -> list[Entry]:
    """The figures for all tasks, if they are plain means over groups that differ in size."""
    parts: dict[tuple[str, str, str | None], list[Entry]] = {}
    for entry in values:
        if entry.axes <= {"group"} and is_rate(entry.statistic):
            key = entry.model, entry.statistic, entry.bin.get("budget")
            parts.setdefault(key, []).append(entry)
    off_plain, off_weighted = [], []
    for own in parts.values():
        groups = [entry for entry in own if entry.axes]
        rates, sizes = [values[e] for e in groups], [e.tasks or 1 for e in groups]
        for whole in (entry for entry in own if not entry.axes and len(groups) > 1):
            off_plain.append(abs(values[whole] - fmean(rates)))
            off_weighted.append(abs(values[whole] - fmean(rates, sizes)))
    if not off_plain or max(off_plain) > _ROUNDING or max(off_weighted) <= 2 * _ROUNDING:
        return []
    return [entry for own in parts.values() for entry in own if not entry.axes]


def repeated(names: Sequence[tuple[str, str]]) -> list[Problem]:
    """Of each row's place and measurement, those that an earlier row has."""
    firsts: dict[str, str] = {}
    found: dict[str, Problem] = {}
    for place, name in names:
        if (first := firsts.setdefault(name, place)) != place:
            found.setdefault(place, Problem(place, f"{name} is also at {first}. Keep one."))
    return list(found.values())


def _refuse_two_of_one(own: Sequence[Entry], layout: Layout) -> None:
    for one, other in itertools.combinations(own, 2):
        if one.statistic == other.statistic:
            # Of "Resolved" and "% Resolved", the first is a count.
            kept, gone = (
                (other, one) if one.column.is_whole > other.column.is_whole else (one, other)
            )
            raise Refusal(
                f"{layout.source}: two columns give {one.statistic}, {one.column.name!r} and "
                f"{other.column.name!r}. Keep one, such as {kept.column.name!r}.",
                ignore=[*layout.ignore, gone.column.name],
            )


def _check_rates(rates: Mapping[Entry, float]) -> None:
    """Refuse one model's rates in one bin, if no benchmark could give them."""
    for entry, value in rates.items():
        if not 0 <= value <= 1:
            raise entry.fault("Give a rate from 0% to 100%.")
    successes = [entry for entry in rates if is_success(entry.statistic)]
    score = next((value for entry, value in rates.items() if entry.statistic == "score"), 1)
    for entry in successes:
        if rates[entry] > score + _ROUNDING:
            raise entry.fault("It can't be above the score. Are the columns swapped?")
        if abs(rates[entry] - rates[successes[0]]) > _ROUNDING:
            first = successes[0].column.name
            raise entry.fault(f"It should equal {first}. Keep one of the two columns.")
    parsed = {entry: registry.parse(entry.statistic) for entry in rates}
    for any_of_k in False, True:
        means = {entry: statistic.means[0] for entry, statistic in parsed.items()}
        of_k = [
            e for e, m in means.items() if m.k and (m.term, m.any_of_k) == ("success", any_of_k)
        ]
        ordered = [*successes[:1], *sorted(of_k, key=lambda entry: parsed[entry].k)]
        for fewer, more in itertools.pairwise(ordered):
            gain = rates[more] - rates[fewer]
            if (-gain if any_of_k else gain) > _ROUNDING:
                side, other = ("below", "pass^k") if any_of_k else ("above", "pass@k")
                raise more.fault(
                    f"It can't be {side} {fewer.statistic}. Is it {other}? pass^k needs all k "
                    "trials to succeed, and pass@k any one."
                )


def _figure(entry: Entry, value: float, layout: Layout, scale: float, units: Units) -> PaperFigure:
    content: dict[str, Any] = {
        "measurement": measurement(entry.model, entry.statistic, entry.label)
    }
    if entry.statistic == "score":
        content |= {"kind": "score", "se": _error(entry, layout, scale, units) or None}
    elif not is_rate(entry.statistic):
        usual = float(f"{STEPS_CV * value / math.sqrt(entry.tasks or 1):.3g}")
        content |= {"kind": "other", "se": _error(entry, layout, 1, units) or usual}
    held_out = next((column.cells[entry.row] for column in layout.having("held_out")), "")
    return paper_figure(layout.source, entry.place, held_out, value=value, n=entry.tasks, **content)


def _error(entry: Entry, layout: Layout, scale: float, units: Units) -> float:
    """A bare standard error has the unit of its value, unless only that has a % sign."""
    for column in layout.having(f"{entry.statistic}_se"):
        cell = column.cells[entry.row]
        if column.title.rest == entry.column.title.rest and not is_missing(cell):
            stated = entry.column.title.scale or units.scale
            return standard_error(
                column.name, cell, entry.cell, stated if is_rate(entry.statistic) else 1, scale
            )
    return 0


def standard_error(name: str, cell: str, of: str, stated: int | None, scale: float) -> float:
    se = plain_number(name, cell, stated or scale)
    if se > 0 and not stated and "%" in of and "%" not in cell:
        raise BadCellError(name, cell, "Write it in percent with a % sign, as its value is.")
    return se


def plain_number(name: str, cell: str, bare_scale: float) -> float:
    typed = figure.value if (figure := figure_in(cell)) and not figure.of else cell
    try:
        return to_number(typed) / (1 if typed.endswith("%") else bare_scale)
    except ValueError as error:
        raise BadCellError(name, cell, str(error)) from None


def paper_figure(source: str, place: str, held_out: str, **values: Any) -> PaperFigure:
    content: dict[str, Any] = {
        "source": Path(source).name,
        "held_out": _TRUTH.get(held_out.lower()),
    }
    if content["held_out"] is None:
        raise BadCellError("held_out", held_out, "Write yes or no.")
    for key, value in values.items():
        if not isinstance(value, float):
            content[key] = value
        elif not math.isnan(value):
            content[key] = round(value, 12)  # undoes the noise of dividing by 100
    return validated(PaperFigure, content, f"{source}, {place}")
