"""One row of a paper's table: its numbers, their unit, and its bin."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sim.core.errors import InputError
from sim.model.bins import parse_bin
from sim.papers.headers import BINS, is_success
from sim.parsing.sheet import to_number
from sim.parsing.typeset import name_key, unmarked, value_and_error
from sim.studies.plan import MAX_SIZE, PaperFigure, validated

SCALES = {"fraction": 1, "percent": 100}
_TRUTH = {"": False, "no": False, "false": False, "0": False, "yes": True, "true": True, "1": True}
_ALL = ("all", "overall", "total")
_NUMBER = r"\d+(?:\.\d+)?"
_ROUNDING = 0.005


class Row(NamedTuple):
    place: str
    cells: dict[str, str]
    """By role."""

    def refuse(self, role: str, fix: str) -> InputError:
        return InputError(f"{self.place}: {role} is {self.cells.get(role, '')!r:.60}. {fix}")

    def typed(self, role: str) -> str:
        """A cell's number as it was typed, without its marks and its error."""
        return value_and_error(self.cells.get(role, ""))[0]

    def number(self, role: str, bare_scale: int = 1) -> float:
        typed = self.typed(role)
        try:
            return to_number(typed) / (1 if typed.endswith("%") else bare_scale)
        except ValueError as error:
            raise self.refuse(role, str(error)) from None

    def whole(self, role: str, meaning: str) -> int:
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", typed := self.typed(role)):
            value = float(typed.replace(",", ""))  # a count has no decimals
        else:
            value = self.number(role)
        if not (1 <= value <= MAX_SIZE and value.is_integer()):
            raise self.refuse(role, f"Give the number of {meaning}, as a whole number.")
        return int(value)

    @property
    def tasks(self) -> int:
        return self.whole("n", "tasks behind the row")

    def error(self, role: str, of: str, stated: int | None, scale: int) -> float:
        """A bare standard error has the unit of its value, unless only that has a % sign."""
        se = self.number(role, scale)
        if se > 0 and not stated and "%" in self.cells[of] and "%" not in self.cells[role]:
            raise self.refuse(role, f"Write it in percent with a % sign, as the {of} is.")
        return se

    def figure(self, source: str, **values: Any) -> PaperFigure:
        content: dict[str, Any] = {"n": self.tasks, "source": source}
        content["held_out"] = _TRUTH.get(self.cells.get("held_out", "").lower())
        if content["held_out"] is None:
            raise self.refuse("held_out", "Write yes or no.")
        for key, value in values.items():
            if not isinstance(value, float):
                content[key] = value
            elif not math.isnan(value):
                content[key] = round(value, 12)  # undoes the noise of dividing by 100
        return validated(PaperFigure, content, self.place)


def bin_label(row: Row, spellings: dict[str, str]) -> str:
    """The row's bin as a statistic names it, or "" for all tasks.

    `spellings` keeps the first spelling of each group, for rows that differ only in case.
    """
    roles = [role for role in BINS if role in row.cells]
    parts = []
    for role in roles:
        cell = " ".join(unmarked(row.cells[role]).split())
        if cell.lower() in _ALL or (not cell and len(roles) > 1):
            continue
        if role != "group":
            parts.append(_range_label(row, role, cell))
        elif name_key(cell) in ("avg", "average", "mean"):
            raise row.refuse(
                role, "If the row is over all tasks, write all. If it averages groups, delete it."
            )
        elif cell:
            parts.append(group_label(spellings.setdefault(name_key(cell), cell)))
        else:
            raise row.refuse(role, "Name the group in every row, or write all.")
    return ",".join(parts)


def group_label(group: str) -> str:
    """A group's name, with "group" before it if it would be taken for another kind of bin."""
    try:
        stands_alone = parse_bin(group).names == (group,)
    except InputError:
        stands_alone = False
    return group if stands_alone else f"group {group}"


def _range_label(row: Row, role: str, cell: str) -> str:
    label = re.sub(r"\s|apps?$|rubrics?$|steps?$", "", cell.lower())
    label = re.sub("[–—−]|to", "-", label)
    label = re.sub(rf"^(?:≥|>=)({_NUMBER})$", r"\1+", label)
    if role == "budget":
        if not label.isdecimal() or int(label) == 0:
            raise row.refuse(role, "Write the number of steps allowed, or all.")
        return f"budget {int(label)}"
    if role == "length":
        label = re.sub("^(?:≤|<=)", "0-", label).replace(">", "") + ("+" if ">" in label else "")
        match = re.fullmatch(rf"({_NUMBER})(?:-<?({_NUMBER})|\+)?|<{_NUMBER}", label)
        forms = "<15, 15-60, 60+ or all, in one unit and without its name"
    else:
        label = re.sub("^(?:≤|<=)", "1-", label)
        label = re.sub(r"^>(\d{1,9})$", lambda found: f"{int(found[1]) + 1}+", label)
        match = re.fullmatch(r"(\d+)(?:-(\d+)|\+)?", label)
        forms = "1, 2-3, 7+ or all"
    if not match or (match[2] and float(match[2]) < float(match[1])):
        raise row.refuse(role, f"Write a bin like {forms}. (Spreadsheets turn 2-3 to a date.)")
    return label if role == "apps" else f"{role} {label}"


def bare_scale(rows: Sequence[Row], stated: Mapping[str, int | None], trials: int | None) -> int:
    """What to divide a rate by if neither its cell, its header nor --units gives its unit.

    A column with a value above 1 is read as percent. The table is read as fractions if some value
    can't be a percentage: 0.46% of 50 tasks is less than one task. Anything else is refused.

    Args:
        rows: The table's rows.
        stated: For each column of rates, the scale that its header or --units gives it.
        trials: With this, a percentage must also make a whole number of trajectories.
    """
    bare = [
        (row, rate, row.number(rate))
        for row in rows
        for rate in stated
        if not (stated[rate] or row.typed(rate).endswith("%")) and row.number(rate) > 0
    ]
    over_one = {rate for _, rate, value in bare if value > 1}
    small = [(row, rate, value) for row, rate, value in bare if value <= 1]
    marked = any(stated.values()) or any("%" in row.cells[rate] for row in rows for rate in stated)
    if not (over_one or marked):
        for row, rate, value in small:
            if value < 1 and (_is_too_small(row, rate) or _is_no_count(row, rate, trials)):
                return SCALES["fraction"]
    for row, rate, _ in small:
        if rate not in over_one or (trials in (None, 1) and _is_too_small(row, rate)):
            raise row.refuse(
                rate,
                "That may be a percentage or a fraction, and the table leaves it open. Add % "
                "signs, or pass --units percent or --units fraction.",
            )
    return SCALES["percent"]


def _is_too_small(row: Row, rate: str) -> bool:
    """Whether, as a percentage, it is less than one task, or a score below the success rate."""
    if rate == "score":
        successes = [row.number(role, 100) for role in row.cells if is_success(role)]
        return any(success > row.number(rate, 100) for success in successes)
    return row.number(rate, 100) * row.tasks < 0.75


def _is_no_count(row: Row, rate: str, trials: int | None) -> bool:
    """Whether no whole number of successes would round to this, as a percentage."""
    if trials is None or not is_success(rate):
        return False
    total, percent = row.tasks * trials, row.number(rate)
    decimals = len(re.split("[.,]", row.typed(rate))[-1])
    nearest = round(percent * total / 100) * 100 / total
    return abs(nearest - percent) > 10.0**-decimals


def check_rates(row: Row, rates: Mapping[str, float]) -> None:
    """Refuse a row that no benchmark could give. `rates` has its filled cells, as fractions."""
    for rate, value in rates.items():
        if not 0 <= value <= 1:
            raise row.refuse(rate, "Give a rate from 0% to 100%.")
    successes = [rate for rate in rates if is_success(rate)]
    for rate in successes:
        if rates[rate] > rates.get("score", 1) + _ROUNDING:
            raise row.refuse(rate, "It can't be above the score. Are the columns swapped?")
        if abs(rates[rate] - rates[successes[0]]) > _ROUNDING:
            raise row.refuse(rate, f"It should equal {successes[0]}. Keep one of the two columns.")
    for sign, direction, other in ("^", 1, "@"), ("@", -1, "^"):
        by_k = sorted((int(rate[5:]), rate) for rate in rates if rate.startswith(f"pass{sign}"))
        ordered = [*successes[:1], *(rate for _, rate in by_k)]
        for fewer, more in itertools.pairwise(ordered):
            if direction * (rates[more] - rates[fewer]) > _ROUNDING:
                side = "above" if sign == "^" else "below"
                raise row.refuse(
                    more,
                    f"It can't be {side} {fewer}. Is it pass{other}k? pass^k needs all k trials "
                    "to succeed, and pass@k any one.",
                )
