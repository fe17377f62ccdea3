"""What a prediction is asked: from the user's words to measurements."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from sim.core.errors import InputError
from sim.model import registry
from sim.studies.measurements import MINUS, Asked, has_judge
from sim.studies.setting import TRIALS, Setting

MAX_QUESTIONS = 2000


class Question(NamedTuple):
    family: str | None
    """None for a measurement of no one family."""
    statistic: str
    measurement: str
    requests: tuple[Asked, ...] = ()
    """What it asks of the worlds: one statistic, or the two of a difference. Empty for anything
    else, such as an experiment's measurement."""

    @property
    def is_rank(self) -> bool:
        return len(self.requests) == 1 and self.requests[0].statistic.startswith("rank")

    @property
    def trials(self) -> int:
        """The trials of a task that it needs."""
        return max((request.trials for request in self.requests), default=1)

    @property
    def parsed(self) -> list[registry.Statistic]:
        """Its statistics, if each is one family's own at the plan's size; or else none."""
        found = [registry.find_statistic(request.statistic) for request in self.requests]
        if any(request.across_agents or request.size for request in self.requests):
            return []
        return [statistic for statistic in found if statistic] if all(found) else []

    def with_statistics(self, names: Sequence[str | None]) -> str | None:
        """The measurement with other statistics in place of its own, if none is lacking."""
        if not names or None in names:
            return None
        pairs = zip(self.requests, names, strict=True)
        return MINUS.join(f"{request.families[0]}.{name}" for request, name in pairs)

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that it can be."""
        if len(self.parsed) != 1 or self.parsed[0].about.unit == registry.POINTS:
            return -math.inf, math.inf
        return 0, 1 if self.parsed[0].about.unit == registry.PERCENT else math.inf


def questions_of(words: Sequence[str], setting: Setting) -> list[Question]:
    """A bare statistic is asked of every family that has it. Each question is tried once."""
    measured = setting.experiment(0)
    questions = {}
    for word in (" ".join(word.split()) for word in words):
        names = [f"{family}.{word}" for family in setting.families]
        names = [name for name in names if name in measured or setting.request(name)]
        if word in measured or setting.request(word) or not names:
            names = [word]
        for name in names:
            questions[name] = _question(name, setting, measured)
    if len(questions) > MAX_QUESTIONS:
        raise InputError(f"{len(questions):,} predictions are over the limit of {MAX_QUESTIONS:,}.")
    _try(setting, list(questions.values()))
    return list(questions.values())


def _question(name: str, setting: Setting, measured: dict[str, float]) -> Question:
    if name in measured:
        owners = [family for family in setting.families if name.startswith(f"{family}.")]
        family = max(owners, key=len, default=None)
        return Question(family, name.removeprefix(f"{family}."), name)
    terms = setting.terms(name)
    requests = tuple(term.request for term in terms if term.request and not term.what_if)
    if len(requests) < len(terms):
        if not measured and "." not in name and MINUS not in name:
            registry.parse(name)  # whose message lists the statistics
        return Question(None, name, name)
    if len({request.statistic for request in requests}) > 1:
        return Question(None, name, name, requests)
    family = MINUS.join("+".join(request.families) for request in requests) or None
    return Question(family, requests[0].statistic, name, requests)


def _try(setting: Setting, questions: Sequence[Question]) -> None:
    """Raise an InputError if the setting can't answer them all."""
    trials = max(setting.trials, *(question.trials for question in questions))
    sizes = {**setting.sizes, TRIALS: trials}
    if not setting.study.source:
        sizes = dict.fromkeys(sizes, 1) | {TRIALS: trials}
    names = [question.measurement for question in questions]
    replace(setting, sizes=sizes).require(dict.fromkeys(names, "predict"))


def answerable(setting: Setting, questions: Iterable[Question]) -> list[Question]:
    """Those that the setting can answer. A what-if may have added a judge or a group."""
    by_statistic: dict[str, list[Question]] = {}
    for question in questions:
        by_statistic.setdefault(question.statistic, []).append(question)
    found = []
    for alike in by_statistic.values():
        with contextlib.suppress(InputError):
            _try(setting, alike)
            found += alike
    return found


def true_twins(setting: Setting, questions: Iterable[Question]) -> dict[Question, Question]:
    """For each question whose answer a judge gives, the same question before the judge."""
    twins = {}
    for question in questions:
        name = question.with_statistics([statistic.true_twin for statistic in question.parsed])
        if name and any(has_judge(setting.families[r.families[0]]) for r in question.requests):
            twins[question] = _question(name, setting, {})
    return twins
