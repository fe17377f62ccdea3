"""A table's columns, and what has been settled about them."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from sim.model import registry
from sim.papers.titles import ALL, Title, is_rate
from sim.parsing.cells import column_key
from sim.parsing.refusal import Refusal
from sim.parsing.typeset import figure_in, is_missing, plain

_DECIMAL_COMMA = re.compile(r"0,|\d+(\.\d{3})*,(?!\d{3}\b)|\d+(\.\d{3}){2}")
_POINTS_GROUP = re.compile(r"[^.]*|[1-9]\d{0,2}(\.\d{3})+(,\d+)?")
HEADINGS = "headings"
"""The name of the column that a table's heading rows make."""


@dataclass(eq=False)
class Column:
    name: str
    levels: tuple[str, ...]
    cells: list[str]
    """One for each row of data."""
    carried: list[str]
    """The same, with the text from above in each empty cell."""
    title: Title = field(default_factory=Title)
    role: str = ""
    """What it says of a row. It is "" for a column of figures, and for one that is not used."""
    label: str = ""
    """The bin that --column gave it."""
    is_assigned: bool = False
    is_doubtful: bool = False
    """It may be a group of tasks, but is more likely another kind of number."""
    blocks: Literal["", "found", "unclear"] = ""
    """Whether the rows of each name are known, if names do not stand on the first of theirs."""

    def only(self, rows: Sequence[int]) -> "Column":
        cells, carried = ([own[row] for row in rows] for own in (self.cells, self.carried))
        return Column(self.name, self.levels, cells, carried, blocks=self.blocks)

    @functools.cached_property
    def numbers(self) -> list[str]:
        """As they were typed. There are none if most of its cells are text."""
        filled = [figure_in(cell) for cell in self.cells if not is_missing(cell)]
        found = [figure.value for figure in filled if figure]
        return found if 2 * len(found) >= len(filled) else []

    @property
    def is_text(self) -> bool:
        return not self.numbers and not all(map(is_missing, self.cells))

    @property
    def is_whole(self) -> bool:
        return bool(self.numbers) and all(map(str.isdecimal, self.numbers))

    @functools.cached_property
    def has_decimal_points(self) -> bool:
        """Some point in it can't be a mark of thousands."""
        return not all(map(_POINTS_GROUP.fullmatch, self.numbers))

    @property
    def values(self) -> list[float]:
        """Its numbers, roughly: without regard to a unit."""
        typed = [number.rstrip("%").replace(",", ".").replace("−", "-") for number in self.numbers]
        return [float(number) if number.count(".") < 2 else float("inf") for number in typed]

    @property
    def may_be_rates(self) -> bool:
        """A model's column may have a rating or two among its rates."""
        is_money = any(cell.startswith(("$", "€", "£")) for cell in self.cells)
        in_range = sum(0 <= value <= 100 for value in self.values)
        return not is_money and 4 * in_range > 3 * len(self.values)

    @property
    def names_a_statistic(self) -> bool:
        """Its title is a statistic's name, with at most a value on an axis."""
        title = self.title
        is_plain = not title.rest or title.axis or title.rest.lower() in ALL or self.is_assigned
        return bool(title.statistic and is_plain)

    @property
    def names_a_rate(self) -> bool:
        return self.names_a_statistic and is_rate(self.title.statistic)


@dataclass
class Layout:
    source: str
    columns: list[Column]
    ignore: Sequence[str]
    unknown: list[Column] = field(default_factory=list)
    """Columns that get no role from their titles."""
    figures: list[Column] = field(default_factory=list)
    models_across: bool = False
    """The titles over the figures name models, or variants of each row's model."""
    reasons: dict[Column, str] = field(default_factory=dict)
    """Why a column is not used, if there is more to say than that it has no role."""
    notes: list[str] = field(default_factory=list)

    def having(self, *roles: str) -> list[Column]:
        return [column for column in self.columns if column.role in roles]

    @property
    def spare(self) -> list[Column]:
        """Those that are not yet needed."""
        taken = [c for c in self.figures if not c.is_doubtful] + list(self.reasons)
        return [c for c in self.columns if not c.role and c not in taken and any(c.cells)]

    @functools.cached_property
    def has_decimal_commas(self) -> bool:
        return any(_DECIMAL_COMMA.match(n) for column in self.figures for n in column.numbers)

    def filled_down(self, column: Column) -> list[str]:
        """Papers print a model once over its rows, and likewise a bin that stands to its left."""
        if column.role == "model":
            return _with_their_bases(column.carried)
        place, bins = self.columns.index(column), self.having(*registry.AXES)
        inner = [other for other in (*self.having("model"), *bins) if other is not column]
        is_outer = all(place < self.columns.index(other) for other in inner)
        # Beside a bin of another kind, an empty cell stands for all tasks.
        is_one_kind = all(other.role == (column.role or "group") for other in bins)
        return column.carried if is_outer and is_one_kind else column.cells

    def ask(self, problem: str, role: str, column: Column) -> Refusal:
        """A refusal that suggests a role for the column."""
        return Refusal(f"{self.source}: {problem}", columns={role: column.name})


def _with_their_bases(names: list[str]) -> list[str]:
    """A name such as "+ tools" that stands under several models is a variant of each."""
    whole, base = [], ""
    for name in names:
        is_variant = name.startswith(("+", "w/", "- ", "↳"))
        base = base if is_variant else name
        whole.append(f"{base} {name}".strip() if is_variant else name)
    return whole if len(set(whole)) > len(set(names)) else names


def named(columns: Sequence[Column], name: str) -> list[Column]:
    """The column of that name, or else all those with that title among theirs."""
    key = column_key(plain(name))
    exact = [column for column in columns if column_key(column.name) == key]
    return exact or [column for column in columns if key in map(column_key, column.levels)]
