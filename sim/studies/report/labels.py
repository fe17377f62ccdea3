"""Readable labels and units for measurements.

A name is read as OWNER.QUANTITY[BIN]@SIZE, where only the quantity is needed. So
`sonnet.pass^2[airline]` becomes "sonnet: pass^2 (airline)", in percent. A plan's `labels` and
`units` can reword a whole name, or any one part wherever it occurs.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from sim.core.errors import InputError, unknown
from sim.model import Params, World, registry
from sim.model.registry import PERCENT as PERCENT
from sim.model.registry import POINTS as POINTS
from sim.model.world import is_registered_for
from sim.output.text import number
from sim.studies.measurements import MINUS, UNDER, Term, owner_splits, request_of, terms_of
from sim.studies.plan import Plan

MOST_DIGITS = 7

_NAME = re.compile(r"(?P<stem>[^\[]*)(?:\[(?P<bin>.*)\])?", re.DOTALL)
_DOT_BETWEEN_WORDS = re.compile(r"(?<!\d)\.|\.(?!\d)")


class Parts(NamedTuple):
    """A measurement's name, taken apart. What it lacks is empty."""

    owner: str
    """A family, A+B, or whatever else stands before the last dot."""
    quantity: str
    bin: str
    size: str


@dataclass(frozen=True)
class Labels:
    plan: Plan
    families: Mapping[str, Params]

    @classmethod
    def of(cls, plan: Plan, families: Mapping[str, Params]) -> Self:
        return cls(plan, families)

    def terms(self, name: str) -> list[Term]:
        what_ifs = [control.id for control in self.plan.controls]
        return terms_of(name, lambda own: request_of(own, self.families, self.plan.sizes), what_ifs)

    def _sides(self, name: str) -> list[str]:
        """The two names of a difference, or else the name itself."""
        return [
            term.measurement + (UNDER + term.what_if if term.what_if else "")
            for term in self.terms(name)
        ]

    def parts(self, name: str) -> Parts:
        first, *second = self.terms(name)
        if second or first.what_if:
            return Parts("", name, "", "")
        unsized, at, size = name.rpartition("@")
        if not at or size not in self.plan.sizes:
            unsized, size = name, ""
        found = _NAME.fullmatch(unsized)
        if not found or (MINUS in name and not first.request):
            return Parts("", name, "", "")
        for names, quantity in owner_splits(found["stem"], self.families):
            return Parts("+".join(names), quantity, found["bin"] or "", size)
        *owners, quantity = _DOT_BETWEEN_WORDS.split(found["stem"])
        return Parts(".".join(owners), quantity, found["bin"] or "", size)

    def label(self, name: str) -> str:
        if name in self.plan.labels:
            return self.plan.labels[name]
        first, *second = self.terms(name)
        if second:
            return self._difference([self.label(side) for side in self._sides(name)])
        if first.what_if:
            return self.label(first.measurement) + UNDER + self._word(first.what_if)
        parts = self.parts(name)
        about = _shared(parts.quantity)
        may_be_a_total = about and about.adds_up and not first.request  # an experiment's own cost
        label = self._word(parts.quantity) if may_be_a_total else self.quantity(parts.quantity)
        if details := self.details(parts):
            label += f" ({details})"
        return f"{self.owner(parts.owner)}: {label}" if parts.owner else label

    def _difference(self, terms: list[str]) -> str:
        """What the terms have in common is said once."""
        owners, _, rests = zip(*(term.rpartition(": ") for term in terms), strict=True)
        if all(owners) and len(set(owners)) == 1:
            return f"{owners[0]}: {' minus '.join(rests)}"
        if all(owners) and len(set(rests)) == 1:
            return f"{' minus '.join(owners)}: {rests[0]}"
        return " minus ".join(terms)

    def owner(self, owner: str) -> str:
        if owner in self.plan.labels or owner in self.families:
            return self.plan.labels.get(owner, owner)
        if "+" in owner:
            return " and ".join(map(self.owner, owner.split("+")))
        return ", ".join(map(self._word, _DOT_BETWEEN_WORDS.split(owner)))

    def quantity(self, quantity: str) -> str:
        about = _shared(quantity)
        if about is None or about.takes_k or quantity in self.plan.labels:
            return self._word(quantity)
        return about.label.replace("success", "perfect") if "perfect" in quantity else about.label

    def details(self, parts: Parts) -> str:
        """The bin and the size, in words."""
        details = []
        if parts.bin:
            details.append(self.bin(parts.quantity, parts.bin))
        if parts.size:
            details.append(f"on {self.plan.sizes[parts.size]:,} tasks")
        return ", ".join(details)

    def bin(self, quantity: str, chosen: str) -> str:
        if chosen in self.plan.labels:
            return self.plan.labels[chosen]
        pieces = [piece.strip() for piece in chosen.split(",")]
        if not takes_bins(quantity):
            return ", ".join(map(self._word, pieces))
        joint = " to " if quantity.endswith("_drop") else ", "
        return joint.join(map(self._bin_piece, pieces))

    def _bin_piece(self, piece: str) -> str:
        axis = numeric_axis(piece)
        if axis is None or piece in self.plan.labels:
            return self._word(piece.removeprefix("group "))
        about = registry.find_axis(axis.attribute)
        assert about is not None
        is_one = axis.tick == "1" and about.phrase.startswith("{}")
        return (about.phrase.removesuffix("s") if is_one else about.phrase).format(axis.tick)

    def _word(self, word: str) -> str:
        return self.plan.labels.get(word, word.replace("_", " "))

    def unit(self, name: str) -> str:
        if name in self.plan.units:
            return self.plan.units[name]
        first, *second = self.terms(name)
        if first.what_if and not second:
            return self.unit(first.measurement)
        if second:
            units = {self.unit(side) for side in self._sides(name)}
            unit = units.pop() if len(units) == 1 else ""
            return POINTS if unit == PERCENT else unit
        parts = self.parts(name)
        for key in parts.quantity, parts.owner:
            if key in self.plan.units:
                return self.plan.units[key]
        if unit := self._unit_of_statistic(parts):
            return unit
        kinds = {figure.kind for figure in self.plan.paper if figure.measurement == name}
        return PERCENT if kinds & {"rate", "score"} else ""

    def _unit_of_statistic(self, parts: Parts) -> str:
        """An experiment's own "score" may be on any scale, so only a family's has a known unit."""
        if parts.quantity == "disagreement":
            return PERCENT
        params = self.families.get(parts.owner)
        if params is None:
            return ""
        about = registry.find_quantity(parts.quantity)
        if about and (not about.world or _is_own(params, parts)):
            return about.unit
        described = params.statistics if isinstance(params, World) else {}
        for form, meaning in described.items():
            if form.partition("[")[0] == parts.quantity and meaning.startswith("Fraction"):
                return PERCENT
        return ""

    def unused_keys(self, names: Iterable[str]) -> list[str]:
        """A sentence for each key of `labels` or `units` that is no part of these names."""
        known = dict.fromkeys(self.families)
        for name in names:
            terms = self.terms(name)
            known |= dict.fromkeys(term.what_if for term in terms if term.what_if)
            for term in name, *self._sides(name), *(term.measurement for term in terms):
                parts = self.parts(term)
                pieces = [piece.strip() for piece in parts.bin.split(",")]
                groups = [piece.removeprefix("group ") for piece in pieces]
                owners = _DOT_BETWEEN_WORDS.split(parts.owner)
                known |= dict.fromkeys(filter(None, [term, *parts, *pieces, *groups, *owners]))
        return [
            f"The plan's {table} has a key that is not used: {unknown('name', key, known)}"
            for table, keys in (("[labels]", self.plan.labels), ("[units]", self.plan.units))
            for key in keys
            if key not in known
        ]

    def text(self, name: str, value: float, digits: int = 3) -> str:
        """A value of the measurement, with its unit."""
        unit = self.unit(name)
        if not math.isfinite(value):
            return "undefined"
        return with_unit(scaled(value, unit, digits), unit)

    def exact(self, name: str, value: float) -> str:
        """A threshold or a published value, with every digit that was given."""
        unit = self.unit(name)
        return with_unit(f"{value * scale(unit):.10g}", unit)

    def interval(self, name: str, low: float, high: float, digits: int = 3) -> str:
        """With more digits if its ends would otherwise look the same."""
        unit = self.unit(name)
        if not (math.isfinite(low) and math.isfinite(high)):
            return "undefined"
        while digits < MOST_DIGITS and low != high:
            if scaled(low, unit, digits) != scaled(high, unit, digits):
                break
            digits += 1
        return with_unit(f"{scaled(low, unit, digits)} to {scaled(high, unit, digits)}", unit)


def scale(unit: str) -> int:
    return 100 if unit in (PERCENT, POINTS) else 1


def scaled(value: float, unit: str, digits: int = 3) -> str:
    """The value as its unit shows it.

    A percentage has the same decimals whatever its size, unless it would look like 0 or 100.
    """
    if scale(unit) == 1:
        shown = number(value, digits)
        has_lost_zeros = value != round(value) and "e" not in shown and "," not in shown
        return f"{value:#.{digits}g}".removesuffix(".") if has_lost_zeros else shown
    for decimals in range(digits - 2, MOST_DIGITS):
        shown = f"{100 * value:z.{decimals}f}"
        if value in (0, 1) or float(shown) not in (0, 100):
            return shown
    return f"{100 * value:z.{digits - 2}f}"


def with_unit(shown: str, unit: str) -> str:
    if unit == POINTS and shown in ("1", "-1"):
        unit = "point"
    return f"{shown}%" if unit == PERCENT else f"{shown} {unit}".strip()


def _shared(quantity: str) -> registry.Quantity | None:
    about = registry.find_quantity(quantity)
    return None if about is None or about.world else about


def _is_own(params: Params, parts: Parts) -> bool:
    name = f"{parts.quantity}[{parts.bin}]" if parts.bin else parts.quantity
    return isinstance(params, World) and is_registered_for(params, name)


def takes_bins(quantity: str) -> bool:
    """Whether numbers in its brackets select tasks, as they do for the built-in statistics."""
    about = _shared(quantity)
    return about is not None and "BIN" in about.brackets


class Place(NamedTuple):
    """Where a bin lies on a numeric axis."""

    attribute: str
    order: tuple[float, float]
    tick: str


def numeric_axis(piece: str) -> Place | None:
    """The place of a bin such as "rubrics 3-5", or None for one that is only a name."""
    try:
        chosen = registry.parse_bin(piece)
    except InputError:
        return None
    if chosen.budget is not None:
        return Place("budget", (chosen.budget, chosen.budget), str(chosen.budget))
    if not chosen.ranges:
        return None
    attribute, low, high = chosen.ranges[0]
    return Place(attribute, (low, high), piece.removeprefix(f"{attribute} ").replace("-", "–"))


def sentence_case(text: str) -> str:
    """With a capital, unless it starts with a name such as pass^k."""
    if text.startswith(("pass^", "pass@")):
        return text
    return text[:1].upper() + text[1:]
