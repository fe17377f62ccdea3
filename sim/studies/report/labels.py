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
from sim.model import Params, World
from sim.model.bins import parse_bin
from sim.output.text import number
from sim.studies.measurements import MINUS, owner_splits
from sim.studies.plan import Plan

PERCENT, POINTS = "%", "points"
"""The units of a fraction and of a difference of fractions. Both are shown times 100."""
MOST_DIGITS = 7

_QUANTITIES = {
    "success": ("success rate", PERCENT),
    "perfect": ("perfect rate", PERCENT),
    "score": ("mean score", PERCENT),
    "k_eff": ("effective number of rubrics", ""),
    "steps": ("mean length", "steps"),
    "zero_score": ("trajectories that score zero", PERCENT),
    "success_drop": ("drop in success rate", POINTS),
    "perfect_drop": ("drop in perfect rate", POINTS),
    "score_drop": ("drop in mean score", POINTS),
    "true_success": ("true success rate", PERCENT),
    "true_perfect": ("true perfect rate", PERCENT),
    "true_score": ("true mean score", PERCENT),
    "agreement": ("judge's agreement", PERCENT),
    "disagreement": ("disagreement", PERCENT),
}
_NAME = re.compile(r"(?P<stem>[^\[]*)(?:\[(?P<bin>.*)\])?", re.DOTALL)
_PASS_K = re.compile(r"pass[\^@]\d+")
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

    def parts(self, name: str) -> Parts:
        unsized, at, size = name.rpartition("@")
        if not at or size not in self.plan.sizes:
            unsized, size = name, ""
        found = _NAME.fullmatch(unsized)
        if not found or MINUS in name:
            return Parts("", name, "", "")
        for names, quantity in owner_splits(found["stem"], self.families):
            return Parts("+".join(names), quantity, found["bin"] or "", size)
        *owners, quantity = _DOT_BETWEEN_WORDS.split(found["stem"])
        return Parts(".".join(owners), quantity, found["bin"] or "", size)

    def label(self, name: str) -> str:
        if name in self.plan.labels:
            return self.plan.labels[name]
        if MINUS in name:
            return self._difference([self.label(term) for term in name.split(MINUS)])
        parts = self.parts(name)
        label = self.quantity(parts.quantity)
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
        if quantity in _QUANTITIES and quantity not in self.plan.labels:
            return _QUANTITIES[quantity][0]
        return self._word(quantity)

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
        if axis.attribute == "length":
            return f"length {axis.tick}"
        if axis.attribute == "budget":
            return f"within {axis.tick} steps"
        noun = axis.attribute.removesuffix("s") if axis.tick == "1" else axis.attribute
        return f"{axis.tick} {noun}"

    def _word(self, word: str) -> str:
        return self.plan.labels.get(word, word.replace("_", " "))

    def unit(self, name: str) -> str:
        if name in self.plan.units:
            return self.plan.units[name]
        if MINUS in name:
            units = {self.unit(term) for term in name.split(MINUS)}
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
        if _PASS_K.fullmatch(parts.quantity):
            return PERCENT
        if parts.quantity in _QUANTITIES:
            return _QUANTITIES[parts.quantity][1]
        described = params.statistics if isinstance(params, World) else {}
        for form, meaning in described.items():
            if form.partition("[")[0] == parts.quantity and meaning.startswith("Fraction"):
                return PERCENT
        return ""

    def unused_keys(self, names: Iterable[str]) -> list[str]:
        """A sentence for each key of `labels` or `units` that is no part of these names."""
        known = dict.fromkeys(self.families)
        for name in names:
            for term in name, *name.split(MINUS):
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
    return f"{shown}%" if unit == PERCENT else f"{shown} {unit}".strip()


def takes_bins(quantity: str) -> bool:
    """Whether numbers in its brackets select tasks, as they do for the built-in statistics."""
    return quantity in _QUANTITIES or quantity == "rank" or bool(_PASS_K.fullmatch(quantity))


class Place(NamedTuple):
    """Where a bin lies on a numeric axis."""

    attribute: str
    order: tuple[float, float]
    tick: str


def numeric_axis(piece: str) -> Place | None:
    """The place of a bin such as "rubrics 3-5", or None for one that is only a name."""
    try:
        chosen = parse_bin(piece)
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
