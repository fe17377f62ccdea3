"""What a title says of the figures under it.

    Airline (n=50) / pass^4 (%) ↑
    group    tasks   statistic, unit

The names of statistics and axes come from the registry.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from sim.model import registry
from sim.parsing.cells import column_key
from sim.parsing.typeset import unmarked, with_carets

LABELS = {
    "model": ("agent", "system", "method", "strategy", "llm", "model name", "models", "name"),
    "n": (
        *("tasks", "n tasks", "# tasks", "num tasks", "number of tasks", "instances", "problems"),
        *(
            "total tasks",
            "# instances",
            "# problems",
            "questions",
            "# questions",
            "# of tasks",
            "examples",
            "# examples",
            "count",
        ),
    ),
    "trials": ("n trials", "# trials", "num trials", "runs", "repeats", "epochs"),
    "statistic": ("metric", "metrics", "measure"),
    **dict.fromkeys(("k", "held_out", "shape"), ()),
}
"""The roles of columns that describe a row, besides the registry's axes, with their titles."""
FAILURE, SUCCESSES = "failure", "successes"
"""The roles of columns that give success in another way: as its complement, and as a count."""
ALL = ("all", "overall", "total", "all tasks")

_HINTS = {
    "model": "model agent llm lm vlm backbone scaffold harness framework system method setting "
    "prompt variant version config configuration mode effort shot thinking tool",
    "group": "task benchmark dataset domain category subset split level difficulty tier site "
    "website environment app language subject easy hard",
}
_AVERAGE = {"avg", "average", "mean", "macro", "micro", "weighted", "unweighted"}
_ERROR = {"se", "sem", "sd", "std", "stdev", "stderr", "ci", "±"}
_FILLER = {"rate", "usd", "percent", "s", "sec", "of", "dev"}
_PER_TASK = {"per", "task", "trajectory", "episode", "instance"}
_LOWER = {"error", "errors", "failure", "failures", "fail", "failed", "incorrect", "wrong"}
_LOWER |= {"unresolved", "unsolved", "unsuccessful"}
_WORD = re.compile(r"[^\W_]+(?:[\^@][^\W_]+)?|[±#¢]")
_TASK = "(?:task|instance|problem|question)"
_TASKS = re.compile(
    rf"[(\[,]? ?\bn ?= ?(\d[\d,]*)(?: {_TASK}s| samples)? ?[)\]]?|\(?(\d[\d,]*) {_TASK}s\)?",
    re.IGNORECASE,
)
_REPEATS = re.compile(
    r"\bn ?= ?\d+ (?:[a-z]+ )?"
    r"(?:(?:seed|run|trial|repeat|repetition|attempt|rollout|generation|epoch)s?\b"
    rf"(?: (?:each|per {_TASK}))?|per {_TASK})",
    re.IGNORECASE,
)
_SO_MANY = rf"([1-9][\d,]{{0,8}})(k)? (?:{_TASK}|episode|run)s\b"
_PER = re.compile(rf"\bper {_SO_MANY}", re.IGNORECASE)
_VARIANT = re.compile(
    r"\b(?:(?:chat)?gpt|claude|sonnet|opus|haiku|gemini|gemma|llama|qwen|deepseek|mi[sx]tral|grok"
    r"|kimi|glm|o[134])(?![a-z])|\b\d+(?:b|[- ]shot)\b|^(?:run|seed|trial) ?#?\d+$|^n ?= ?\d+$"
    r"|^[$€£] ?\d|^\d[\d.,]*[km]? tokens$|^tokens / \d",
    re.IGNORECASE,
)
_SUMMARY = re.compile(
    r"total|all (?:models|agents|methods)"
    r"|(?:(?:macro|micro|weighted|overall)[- ])?(?:avg|average|mean|median)\.?"
    r"(?: ?\(.*| (?:of|over|across) .*)?",
    re.IGNORECASE,
)
_DIFFERENCE = re.compile(
    r"(?i:(?:rel|abs|avg|relative|absolute|average)\.? )?"
    r"(?:[Δ∆](?!-).*|(?:[Ii]mprovements?|[Ii]mpr(?:ov)?\.|[Gg]ains?|[Dd]iff(?:erence|\.))"
    r"(?: ?\(.*| (?:vs|over|from)\b.*)?)"
)
_SCALE = re.compile(r"\(?(?:[01] ?[-–] ?|/ ?|out of )(\d+)\)?", re.IGNORECASE)


@dataclass(frozen=True)
class Title:
    statistic: str = ""
    """Such as score or pass^4. It ends in its sign, as pass^ does, while its k is unknown."""
    rest: str = ""
    """What it says besides: a bin, a k, or a model."""
    axis: str = ""
    """The axis of which `rest` is a value."""
    tasks: int | None = None
    may_count_trials: bool = False
    """`tasks` is a bare n, which papers also use for the samples of each task."""
    per: int | None = None
    """The figures are totals over so many tasks."""
    scale: int | None = None
    """The value that stands for 100%."""
    lower_is_better: bool = False
    is_error: bool = False


def is_rate(statistic: str) -> bool:
    quantity = registry.QUANTITIES.get(statistic) or registry.find_quantity(statistic)
    return quantity is None or quantity.unit == registry.PERCENT


def is_success(statistic: str) -> bool:
    return registry.canonical(statistic) == "success"


def lacks_k(statistic: str) -> bool:
    return statistic in registry.QUANTITIES and registry.QUANTITIES[statistic].takes_k


def is_average(text: str) -> bool:
    words = set(_words(text))
    return bool(words & _AVERAGE) and words <= _AVERAGE | set(ALL)


def names_a_summary(name: str) -> bool:
    """Of the models' figures. "Average human" is a model."""
    return bool(_SUMMARY.fullmatch(unmarked(name)))


def names_a_difference(name: str) -> bool:
    return bool(_DIFFERENCE.fullmatch(unmarked(name)))


def names_a_variant(title: str) -> bool:
    """A model, a run or an allowance, which is no group of tasks."""
    return bool(_VARIANT.search(title))


def hint_in(title: str) -> str:
    """The role that a title suggests, if its column is needed to tell rows apart."""
    words = [word.removesuffix("s") for word in _words(title)]
    for role, hints in _HINTS.items():
        if set(words) & set(hints.split()):
            return role
    return ""


def tasks_in(text: str) -> tuple[int | None, str]:
    """The number of tasks that a text such as "Easy (n=83)" states, and the text without it."""
    if found := _TASKS.search(_PER.sub("", _REPEATS.sub("", text))):
        count = int((found[1] or found[2]).replace(",", "")[:12])
        return count, " ".join(text.replace(found[0], " ").split())
    return None, text


def _counts_in(typed: str) -> tuple[Title, str]:
    """What a title counts, and the title without that."""
    per = _PER.search(typed)
    tasks, text = tasks_in(_PER.sub("", _REPEATS.sub("", typed)))
    found = Title(
        tasks=tasks,
        may_count_trials=bool(tasks) and not re.search(rf"\d {_TASK}s", typed, re.IGNORECASE),
        per=int(per[1].replace(",", "")) * (1000 if per[2] else 1) if per else None,
    )
    return found, text


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _key(title: str) -> str:
    return column_key(re.sub(r"[.%()\[\]↑↓]", "", unmarked(title)))


class Vocabulary:
    """The titles that are known now, since a quantity may be declared at any time."""

    def __init__(self) -> None:
        self.axes = {a.name: a for a in registry.AXES.values() if a.in_papers}
        labels = LABELS | {axis.name: axis.in_papers for axis in self.axes.values()}
        self.labels = _by_key(labels.items())
        printed = [q for q in registry.shared() if q.in_papers or q in registry.amounts()]
        self.statistics = _by_key([*((q.name, q.in_papers) for q in printed), ("perfect", ())])

    def label(self, title: str) -> str:
        """The role of a column that describes rows, or "" if the title names none."""
        return self.labels.get(_key(title), "")

    def statistic(self, phrase: str) -> str:
        key = _key(phrase)
        if lacks_k(key.removesuffix("k")):
            return key.removesuffix("k")
        quantity = registry.find_quantity(key)
        if quantity and quantity.takes_k:
            return key
        stem, sign, _ = key.partition("@")
        return "success" if sign and stem in _AVERAGE else self.statistics.get(key, "")

    def is_title(self, cell: str) -> bool:
        return len(cell) < 40 and bool(self.label(cell) or self.statistic(with_carets(cell)))

    def title(self, levels: Sequence[str]) -> Title:
        """What a column's titles say together, from the top one down."""
        joined, rests = Title(), []
        for level in levels:
            own = self._level(level, is_upper=level != levels[-1])
            said = {key: value for key, value in vars(own).items() if value}
            joined = replace(joined, **said)
            rests += [own.rest] if own.rest else []
        if joined.tasks and not (rests or joined.statistic) and len(levels) == 1:
            return Title(rest=levels[0]) if joined.may_count_trials else joined  # n=1 beside n=4
        return replace(joined, rest=" / ".join(rests))

    def _level(self, typed: str, is_upper: bool) -> Title:
        if not is_rate(self._find_statistic(typed)[0]):  # as in "Cost ($/100 tasks)"
            typed = re.sub(rf"(?i)/ ?(?={_SO_MANY})", " per ", typed)
        found, text = _counts_in(re.sub(r" ?([\^@]) ?", r"\1", with_carets(typed)))
        text = re.sub(r"\b9\d ?% ?(?=CI)", "", text)  # it says nothing of the figures' unit
        found = replace(found, scale=100 if "%" in text else None, lower_is_better="↓" in text)
        text = unmarked(re.sub(r"[(\[] ?[%$↑↓, ]* ?[)\]]|[%↑↓]", " ", text))
        if is_upper and (axis := self.axis_of(text)):
            return replace(found, axis=axis)
        if (value := self._value_on_axis(text)) is not None:
            return replace(found, axis=value[0], rest=value[1])
        stem, _, limit = text.partition("@")
        if limit.isdecimal() and self.statistics.get(_key(stem)) == "success":
            return replace(found, rest=limit)  # SR@15 may be of 15 steps or of 15 trials
        statistic, rest = self._find_statistic(text)
        if statistic == "score" and (scale := _SCALE.fullmatch(rest)):
            return replace(found, statistic=statistic, scale=int(scale[1]) or None)
        words = set(_words(rest))
        if words & _ERROR and words <= _ERROR | _FILLER | _AVERAGE | {"error"}:
            beside_value = statistic and (words & (_AVERAGE | {"±"}) or rest.startswith(("(", "[")))
            return replace(found, statistic=statistic, is_error=not beside_value)
        filler = _FILLER | _AVERAGE
        if not is_rate(statistic):
            filler |= {*_PER_TASK, registry.parse(statistic).about.unit.casefold()}
        if statistic and words <= filler:
            rest = ""
        if rest.startswith("(") and rest.endswith(")"):
            rest = rest[1:-1]
        if statistic and (value := self._value_on_axis(rest)) is not None:
            return replace(found, statistic=statistic, axis=value[0], rest=value[1])
        own = words - _FILLER - _AVERAGE - _PER_TASK - {"tasks"}
        is_negated = statistic == "success" and own in ({"not"}, {"non"})
        is_lower = found.lower_is_better or is_negated or bool(own and own <= _LOWER)
        return replace(found, statistic=statistic, rest=rest, lower_is_better=is_lower)

    def axis_of(self, word: str) -> str:
        """The axis that a word names, or whose values it counts, as steps does the budget's."""
        forms = [_key(word), f"{_key(word)}s"]
        for axis in self.axes.values():
            if any(self.labels.get(form) == axis.name or form == axis.column for form in forms):
                return axis.name
        return ""

    def _value_on_axis(self, text: str) -> tuple[str, str] | None:
        """The axis and the value of a title such as "15 steps", "2-3 apps" or "budget=50"."""
        value = r"[<>≤≥=]* ?\d[\d.]*(?: ?(?:[-–]|to) ?\d[\d.]*|\+)?"
        found = re.fullmatch(rf"(?P<value>{value})[ -]?(?P<word>[^\d]+)", text)
        found = found or re.fullmatch(rf"(?P<word>[^\d=:]+?) ?[=: ] ?(?P<value>{value})", text)
        axis = self.axis_of(found["word"]) if found else ""
        if not found or axis in ("", "group"):
            return None
        is_range = not found["value"].isdecimal()
        return "length" if axis == "budget" and is_range else axis, found["value"]

    def _find_statistic(self, text: str) -> tuple[str, str]:
        """The longest run of words that names a statistic, and the text around it."""
        words = list(_WORD.finditer(text))[:12]
        runs = [(first, last) for at, first in enumerate(words) for last in words[at:]]
        found = [
            (statistic, first.start(), last.end())
            for first, last in runs
            if (statistic := self.statistic(text[first.start() : last.end()]))
        ]
        if not found:
            return "", " ".join(text.split())
        # The first is the column's own, except that in "Accuracy (pass^4)" the k is what matters.
        with_k = [each for each in found if each[0] not in self.statistics.values()]
        statistic, start, end = min(with_k or found, key=lambda each: (each[1], -each[2]))
        rest = re.sub(r"\( ?\)", " ", f"{text[:start]} {text[end:].lstrip('.')}")
        rest = " ".join(rest.split()).strip("_-–:,. ")
        return statistic, "" if self.statistic(rest) == "success" and is_rate(statistic) else rest


def _by_key(entries: Iterable[tuple[str, Sequence[str]]]) -> dict[str, str]:
    return {_key(title): role for role, titles in entries for title in (role, *titles)}
