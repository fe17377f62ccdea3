"""The registry of quantities and axes, and the one parser of a statistic's name.

    true_pass^3[airline,length 30+]
    └─quantity┘ └───────bin───────┘

Worlds, result files, papers' tables, claims and predictions all take their names from here. The
shared ones are declared in `quantities.py`, and a world's own beside that world.
"""

import functools
import math
import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError, unknown

PERCENT, POINTS = "%", "points"
"""The units of a fraction and of a difference of fractions. Both are shown times 100."""

Column = Callable[[str], NDArray[Any]]
"""Gives a column by its name, as a bin's budget leaves it."""
Term = str | Callable[[Column], NDArray[Any]]
"""A number for each trajectory: a column, or a function of columns. NaN means unknown."""

_NAME = re.compile(r"(?P<stem>\w+[\^@](?=[0-9])|\w+)(?P<k>[0-9]{1,9})?(?:\[(?P<bin>.+)\])?")
_NUMBER = r"\d+(?:\.\d+)?"
_RANGE = re.compile(
    rf"(?:(?P<axis>\w+) )?"
    rf"(?:(?P<low>{_NUMBER})(?:(?P<open>\+)|-(?P<strict><)?(?P<high>{_NUMBER}))?"
    rf"|<(?P<below>{_NUMBER}))"
)
BIN_FORMS = "2-3 or 7+ (apps), 'rubrics 3-5', 'length <30', 'budget 50' or 'group NAME'"


class Range(NamedTuple):
    """The trajectories that lie from `low` to `high` on an axis, both included."""

    attribute: str
    low: float
    high: float


class Bin(NamedTuple):
    """The tasks that lie in all the `ranges` and have all the `names` among their labels."""

    ranges: tuple[Range, ...] = ()
    names: tuple[str, ...] = ()
    budget: int | None = None
    """A trajectory that took more steps than this counts as cut off, and earns nothing."""


class Mean(NamedTuple):
    """The mean of a term over the tasks of a bin."""

    term: Term
    bin: Bin = Bin()
    among: Term | None = None
    """A weight for each trajectory, such as 1 for a failure and 0 for a success."""
    k: int = 0
    """If not 0, the mean is of the chance that all of k trials have the term."""
    any_of_k: bool = False


@dataclass(frozen=True)
class Quantity:
    """What a statistic measures. With no formula, it is the mean of the column of its name."""

    name: str
    """One that ends in ^ or @ takes a number of trials, as pass^3 does."""
    label: str
    unit: str = ""
    meaning: str = ""
    _: KW_ONLY
    in_files: tuple[str, ...] = ()
    """The names of its column in result files. Where a file has several, the first wins."""
    in_papers: tuple[str, ...] = ()
    """The titles of its column in a paper's table, besides its name."""
    is_outcome: bool = False
    """A trajectory earns it, so it is 0 for one that a budget cuts off."""
    adds_up: bool = False
    """A trajectory spends it, so a trial's is the sum over its attempts."""
    twin: str = ""
    """The same quantity before any judge, if that is not called true_NAME."""
    world: str = ""
    """The one world that has it, if it is not shared."""

    term: Term | None = None
    among: Term | None = None
    """As in `Mean`."""
    of: tuple[str, ...] = ()
    """The quantities whose means `combine` takes, if it is no mean itself."""
    combine: Callable[..., Any] = np.asarray
    brackets: str = "[BIN]"
    read: Callable[[str], tuple[Mean, ...]] | None = None
    """Where its brackets hold no single bin: the means, from the text in them."""
    across_agents: bool = False

    @property
    def takes_k(self) -> bool:
        return self.name.endswith(("^", "@"))

    @property
    def is_column(self) -> bool:
        return self.term is None and not self.of and self.read is None

    @property
    def form(self) -> str:
        """How to write it, such as pass^K[BIN]."""
        return self.name + ("K" if self.takes_k else "") + self.brackets

    def means(self, brackets: str, k: int = 0) -> tuple[Mean, ...]:
        if self.read:
            return tuple(mean._replace(k=k) for mean in self.read(brackets))
        if self.of:
            return tuple(mean for part in self.of for mean in QUANTITIES[part].means(brackets))
        chosen = parse_bin(brackets)
        return (Mean(self.term or self.name, chosen, self.among, k, self.name.endswith("@")),)


@dataclass(frozen=True)
class Axis:
    """What a bin can select by. A quantity that is a column is also an axis."""

    name: str
    column: str
    phrase: str
    """A bin of it in words, with {} for the range."""
    _: KW_ONLY
    is_whole: bool = True
    in_files: tuple[str, ...] = ()
    in_papers: tuple[str, ...] = ()


class Statistic(NamedTuple):
    """A name, parsed."""

    about: Quantity
    k: int
    brackets: str
    """The text in its brackets, if it has any."""
    means: tuple[Mean, ...]

    @property
    def quantity(self) -> str:
        """Its name without the brackets, such as success or pass^3."""
        return f"{self.about.name}{self.k or ''}"

    @property
    def trials(self) -> int:
        """The trials of a task that it needs."""
        return max(self.k, 1)

    @property
    def bin(self) -> Bin:
        """Its bin; the first, if it has two."""
        return self.means[0].bin

    def narrowed(self, part: str) -> str | None:
        """Its name with one more part in its bin, or None if its brackets hold no single bin."""
        if self.about.read:
            return None
        return _spelled(self.quantity, f"{part},{self.brackets}" if self.brackets else part)

    @property
    def true_twin(self) -> str | None:
        """The name of the same statistic before any judge, if there is one."""
        twin = QUANTITIES.get(self.about.twin or f"true_{self.about.name}")
        return _spelled(f"{twin.name}{self.k or ''}", self.brackets) if twin else None


def _spelled(quantity: str, brackets: str) -> str:
    return f"{quantity}[{brackets}]" if brackets else quantity


QUANTITIES: dict[str, Quantity] = {}
AXES: dict[str, Axis] = {}


def declare(*entries: Quantity | Axis) -> None:
    """Make quantities and axes known everywhere."""
    for entry in entries:
        if isinstance(entry, Axis):
            AXES[entry.name] = entry
        else:
            QUANTITIES[entry.name] = entry
    parse.cache_clear()
    parse_bin.cache_clear()


def shared() -> list[Quantity]:
    """The quantities that belong to no one world."""
    return [quantity for quantity in QUANTITIES.values() if not quantity.world]


def amounts() -> list[Quantity]:
    """What a result file may record of a trajectory besides its outcome, such as steps and cost."""
    return [quantity for quantity in shared() if quantity.in_files and not quantity.is_outcome]


def names_in_files() -> dict[str, tuple[str, ...]]:
    """For each column of Trajectories that a result file can give, its usual names there."""
    of_axes = {axis.column: axis.in_files for axis in AXES.values() if axis.in_files}
    return of_axes | {q.name: q.in_files for q in shared() if q.in_files}


def forms(world: str = "") -> dict[str, str]:
    """The meaning of each form of statistic: the shared ones, or one world's own."""
    return {q.form: q.meaning or q.label for q in QUANTITIES.values() if q.world == world}


def find_axis(name: str) -> Axis | None:
    quantity = QUANTITIES.get(name)
    if quantity and quantity.is_column and not quantity.world:
        return Axis(name, name, f"{name} {{}}", is_whole=False)
    return AXES.get(name)


def find_quantity(name: str) -> Quantity | None:
    """The quantity of a statistic's name, whatever its brackets hold."""
    match = _NAME.fullmatch(name)
    if not match or (match["k"] and int(match["k"]) == 0):
        return None
    stem = match["stem"]
    return QUANTITIES.get(stem) or QUANTITIES.get(stem.replace("perfect", "success"))


@functools.lru_cache(2**15)
def parse(name: str) -> Statistic:
    """Read a statistic's name, such as "pass^3[airline]"."""
    match, about = _NAME.fullmatch(name), find_quantity(name)
    if match and about:
        k, brackets = int(match["k"] or 0), match["bin"] or ""
        if means := about.means(brackets, k):
            return Statistic(about, k, brackets, means)
    known = [form.removesuffix("[BIN]") for form in forms()]
    raise InputError(unknown("statistic", name, [about.form] if about else known))


def find_statistic(name: str) -> Statistic | None:
    """Like `parse`, with None for a name that is no statistic."""
    try:
        return parse(name)
    except InputError:
        return None


def canonical(name: str) -> str:
    """One spelling for each statistic: perfect, pass^1 and pass@1 are all success."""
    statistic = find_statistic(name)
    if statistic is None:
        return name
    quantity = statistic.quantity
    if statistic.k == 1:
        quantity = str(statistic.about.term or statistic.about.name.removesuffix("^"))
    return _spelled(quantity, statistic.brackets)


@functools.lru_cache(4096)
def parse_bin(label: str) -> Bin:
    """Read a bin such as "rubrics 3-5" or "airline,length 30+"."""
    # What follows "group " is a name to its end, so that a name may hold commas or be a number.
    head, *group = re.split(r"(?:^|,)\s*group ", label, maxsplit=1)
    ranges, names, budget = [], [], None
    for part in (part.strip() for part in head.split(",")):
        if part in ("", "all"):
            continue
        match = _RANGE.fullmatch(part)
        if cut := re.fullmatch(r"budget (\d+)", part):
            budget = int(cut[1])
        elif match and _is_numeric(match["axis"] or "apps"):
            ranges.append(_range(match, label))
        elif re.match(r"(apps|rubrics|length|budget) ", part):
            raise InputError(f"bin {label!r}: write it like {BIN_FORMS}.")
        else:
            names.append(part)
    return Bin(tuple(ranges), (*names, *group), budget)


def _is_numeric(axis: str) -> bool:
    return axis not in ("budget", "group") and find_axis(axis) is not None


def _range(match: re.Match[str], label: str) -> Range:
    low = float(match["low"] or 0)
    high = math.inf if match["open"] else float(match["high"] or match["below"] or low)
    if high < low:
        raise InputError(f"bin {label!r}: put the lower end first.")
    if match["strict"] or match["below"]:
        high = math.nextafter(high, -math.inf)
    return Range(match["axis"] or "apps", low, high)
