"""What the columns of a paper's table mean."""

import difflib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from sim.core.errors import InputError, unknown
from sim.parsing.sheet import Sheet, column_key
from sim.parsing.typeset import unmarked

BINS = ("apps", "rubrics", "length", "budget", "group")  # in the order of a bin's label
_SYNONYMS = {
    "model": ("agent", "system", "method", "strategy", "llm", "model name", "models", "name"),
    "n": ("tasks", "n tasks", "# tasks", "num tasks", "number of tasks", "instances", "problems"),
    "trials": ("n trials", "# trials", "num trials", "runs", "repeats", "epochs"),
    "group": ("domain", "category", "subset", "split"),
    "apps": ("n apps", "# apps"),
    "rubrics": ("n rubrics", "# rubrics"),
    "length": ("task length",),
    "budget": ("step budget", "max steps"),
    "success": (
        *("success rate", "sr", "resolved", "resolved rate", "resolve rate", "resolution rate"),
        *("accuracy", "acc", "pass rate", "solved", "solve rate", "task success", "perfect rate"),
        *("task success rate", "completion rate", "full completion"),
    ),
    "score": ("partial score", "rubric score", "mean score", "avg score", "average score"),
    "steps": ("mean steps", "avg steps", "average steps", "# steps", "n steps"),
    **dict.fromkeys(("perfect", "score_se", "steps_se", "held_out", "shape"), ()),
}
_ROLES = {column_key(name): role for role, names in _SYNONYMS.items() for name in (role, *names)}
_PASS = re.compile(r"pass([\^@ˆ])([1-9]\d{0,3})")
_PERCENT = re.compile(r"\(%\)|\[%\]|%")
_DERIVED = ("k_eff", "independent_perfect")  # which `analyze` writes beside the targets
_RELEASED = ("model", "apps", "rubrics", "n", "perfect", "score", "score_se", "held_out", "shape")
MEASURED = ("measurement", "value", "n", "kind", "se", "held_out")
"""The columns of the other form of table, which has a row for each measurement."""

KNOWN_TITLES = [
    *(name for role, names in _SYNONYMS.items() for name in (role, *names)),
    *(f"{rate} {sign}" for rate in ("perfect", "success", "score") for sign in ("%", "(%)")),
    *(f"pass{sign}{k}" for sign in "^@" for k in range(1, 11)),
    *MEASURED,
]
"""Enough of the titles to find a header below a caption."""


@dataclass
class Header:
    titles: dict[str, str] = field(default_factory=dict)
    """The user's title for each role. A statistic's role is its name."""
    unused: list[str] = field(default_factory=list)

    @property
    def statistics(self) -> list[str]:
        return [role for role in self.titles if is_rate(role) or role == "steps"]

    def says_percent(self, role: str) -> bool:
        return "%" in self.titles[role]


def is_rate(role: str) -> bool:
    return role == "score" or is_success(role) or role.startswith("pass")


def is_success(role: str) -> bool:
    return role in ("perfect", "success", "pass^1", "pass@1")


def role_of(title: str) -> str | None:
    key = column_key(re.sub(r"\([↑↓]\)|\.", "", unmarked(_PERCENT.sub("", title))))
    if match := _PASS.fullmatch(key):
        return f"pass{'@' if match[1] == '@' else '^'}{match[2]}"
    return _ROLES.get(key)


def is_falloff(table: Sheet) -> bool:
    """Whether the table has the columns that the first release asked for."""
    keys = {column_key(_PERCENT.sub("", title)) for title in table.header}
    return {"model", "n"} <= keys and all(
        keys & either for either in ({"apps", "rubrics"}, {"perfect", "score"})
    )


def header_of(table: Sheet, ignore: Collection[str], falloff_only: bool) -> Header:
    """Each column's role.

    Args:
        table: The table.
        ignore: Titles of columns to leave out.
        falloff_only: Know only the columns that the first release knew.
    """
    keys = [column_key(title) for title in table.header]
    for title in ignore:
        if column_key(title) not in keys:
            raise InputError(f"--ignore: {unknown('column', title, table.header)}")
    skipped = {column_key(title) for title in (*ignore, *_DERIVED, "")}
    header = Header()
    for title in table.header:
        if column_key(title) in skipped:
            continue
        role = role_of(title)
        if falloff_only and column_key(_PERCENT.sub("", title)) not in map(column_key, _RELEASED):
            role = None
        if role is None:
            header.unused.append(title)
        elif role == "model" and role in header.titles:
            header.titles[f"model {len(header.titles)}"] = title
        elif role in header.titles:
            raise InputError(
                f"{table.source}: two columns give {role}, {header.titles[role]!r} and {title!r}. "
                "Keep one."
            )
        else:
            header.titles[role] = title
    if falloff_only:
        if "apps" in header.titles:
            header.titles.pop("rubrics", None)
        header.titles |= {
            r: header.titles.pop(r) for r in ("perfect", "score") if r in header.titles
        }
        for rate in {"perfect", "score"} - header.titles.keys():
            if any(rate[:4] in title.lower() for title in header.unused):
                raise InputError(f"{table.source}: {unknown('column', rate, table.header)}")
    refuse_near_misses(table.source, header.unused, set(_RELEASED) - header.titles.keys())
    return header


def refuse_near_misses(source: str, unused: Iterable[str], missing: Iterable[str]) -> None:
    """A title that is nearly a missing column's is a mistake."""
    by_key = {column_key(name): name for name in sorted(missing)}
    for title in unused:
        if close := difflib.get_close_matches(column_key(title), by_key, 1, cutoff=0.75):
            raise InputError(
                f"{source}: the column {title!r} is nearly {by_key[close[0]]!r}. Name it so, or "
                "delete it."
            )
