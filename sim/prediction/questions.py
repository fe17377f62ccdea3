"""What a prediction is asked: from the user's words to measurements."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sim.core.errors import InputError
from sim.model import World, statistics
from sim.studies.measurements import MINUS, Asked
from sim.studies.setting import TRIALS, Setting

MAX_QUESTIONS = 2000


class Question(NamedTuple):
    family: str | None
    """None for a measurement of no one family."""
    statistic: str
    measurement: str
    requests: tuple[Asked, ...] = ()
    """What it asks of the worlds: one statistic, or the two of a difference."""

    @property
    def is_rank(self) -> bool:
        return len(self.requests) == 1 and self.requests[0].statistic.startswith("rank")

    @property
    def trials(self) -> int:
        """The trials of a task that it needs."""
        return max((request.trials for request in self.requests), default=1)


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
    if request := setting.request(name):
        family = "+".join(request.families) or None
        return Question(family, request.statistic, name, (request,))
    requests = tuple(filter(None, map(setting.request, name.split(MINUS))))
    if len(requests) == 2 and requests[0].statistic == requests[1].statistic:
        family = MINUS.join("+".join(request.families) for request in requests)
        return Question(family, requests[0].statistic, name, requests)
    if not measured and "." not in name and MINUS not in name:
        statistics.parse(name)  # whose message lists the statistics
    return Question(None, name, name, requests)


def _try(setting: Setting, questions: Sequence[Question]) -> None:
    """Raise an InputError if the setting can't answer them all."""
    trials = max(setting.trials, *(question.trials for question in questions))
    sizes = {**setting.sizes, TRIALS: trials}
    if not setting.study.source:
        sizes = dict.fromkeys(sizes, 1) | {TRIALS: trials}
    names = [question.measurement for question in questions]
    replace(setting, sizes=sizes).require(dict.fromkeys(names, "predict"))


def answerable(setting: Setting, questions: Sequence[Question]) -> list[str]:
    """The measurements that exist without the what-if, which may have added a judge or a group."""
    by_statistic: dict[str, list[Question]] = {}
    for question in questions:
        by_statistic.setdefault(question.statistic, []).append(question)
    names = []
    for alike in by_statistic.values():
        with contextlib.suppress(InputError):
            _try(setting, alike)
            names += [question.measurement for question in alike]
    return names


def trajectories_in_a_world(
    setting: Setting, questions: Sequence[Question], tasks: int, trials: int
) -> int:
    """About how many it takes to answer them once."""
    worlds = [name for name, world in setting.families.items() if isinstance(world, World)]
    tables = {
        (family, max(trials, request.trials))
        for question in questions
        for request in question.requests
        for family in (worlds if request.across_agents else request.families)
    }
    return max(tasks * sum(trials for _, trials in tables), 1)
