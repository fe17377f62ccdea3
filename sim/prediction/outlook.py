"""The answers to some questions in one setting, beside those in the plan's own."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from sim.core.parallel import Progress
from sim.prediction.questions import Question, answerable, true_twins
from sim.prediction.rerun import reruns
from sim.prediction.values import Floats, Worlds
from sim.studies.setting import Setting
from sim.studies.verdicts import Columns, fixed, median_and_interval


@dataclass(frozen=True)
class Outlook:
    """Each measurement's value in each world. A rerun may be lacking."""

    truths: Columns
    runs: Columns
    reruns: Columns
    errors: Mapping[str, float]
    """The simulation's, in the true values that were simulated."""

    @classmethod
    def of(
        cls,
        planned: Setting,
        setting: Setting,
        questions: Sequence[Question],
        worlds: Worlds,
        integrated: Columns,
    ) -> Self:
        simulated = [question for question in questions if question.measurement not in integrated]
        truths = {**integrated, **worlds.simulated(setting, simulated)}
        again: Columns = {}
        if planned.study.posterior:
            again = reruns(planned, setting, questions, worlds.count, worlds.threads)
        errors = worlds.simulation_errors(setting, simulated, truths)
        return cls(truths, worlds.runs(setting, questions, truths), again, errors)


@dataclass(frozen=True)
class Forecast:
    """The questions in each of some changed settings, and in the plan as it is."""

    questions: Sequence[Question]
    twins: Mapping[Question, Question]
    outlooks: Sequence[Outlook]
    unchanged: Outlook | None
    has_draws: bool

    @classmethod
    def of(
        cls,
        planned: Setting,
        settings: Sequence[Setting],
        questions: Sequence[Question],
        threads: int | None,
        progress: Progress,
    ) -> Self:
        twins = {q: twin for each in settings for q, twin in true_twins(each, questions).items()}
        asked = list(dict.fromkeys([*questions, *twins.values()]))
        jobs = [(setting, asked) for setting in settings]
        if is_changed := settings[0] is not planned:
            jobs.append((planned, answerable(planned, asked)))
        worlds = Worlds.affordable(settings, asked, threads)
        # A change is surest where both sides are simulated on the same draws, or neither is.
        integrated = [worlds.integrated(*job) for job in jobs]
        exact = set.intersection(*map(set, integrated))
        outlooks = []
        for (setting, own), found in zip(jobs, integrated, strict=True):
            kept = {name: values for name, values in found.items() if name in exact}
            outlooks.append(Outlook.of(planned, setting, own, worlds, kept))
            progress(len(outlooks), len(jobs))
        unchanged = outlooks.pop() if is_changed else None
        return cls(questions, twins, outlooks, unchanged, planned.study.posterior is not None)

    def row(self, question: Question, outlook: Outlook, setting: Setting) -> dict[str, Any]:
        """One entry of the JSON's `predictions`."""
        twin = self.twins.get(question)
        return {
            "family": question.family,
            "statistic": question.statistic,
            "measurement": question.measurement,
            **self._answer(question, outlook),
            "trials": max(setting.trials, question.trials),
            "unchanged": self._unchanged(question),
            "change": self._change(question, outlook),
            "simulation_se": outlook.errors.get(question.measurement, 0.0),
            "true": self.row(twin, outlook, setting) if twin else None,
        }

    def moved(self, name: str, outlook: Outlook) -> Floats | None:
        """How much a true value differs from the unchanged one, within each world."""
        if self.unchanged is None or name not in self.unchanged.truths:
            return None
        old, new = self.unchanged.truths[name], outlook.truths[name]
        shared = min(len(old), len(new))
        return new[:shared] - old[:shared]

    def _unchanged(self, question: Question) -> dict[str, float] | None:
        if self.unchanged is None or question.measurement not in self.unchanged.truths:
            return None
        return self._answer(question, self.unchanged)

    def _change(self, question: Question, outlook: Outlook) -> dict[str, float] | None:
        change = self.moved(question.measurement, outlook)
        return None if change is None else self._true(question, change)

    def _true(self, question: Question, values: Floats) -> dict[str, float]:
        """Ranks are whole numbers, so their mean says more than their median."""
        median, low, high = median_and_interval(values)
        if not math.isnan(median) and (question.is_rank or not self.has_draws):
            median = fixed(float(np.nanmean(values)))
        if not self.has_draws:
            low = high = math.nan
        return {"estimate": median, "low": low, "high": high}

    def _answer(self, question: Question, outlook: Outlook) -> dict[str, float]:
        truths, runs = outlook.truths[question.measurement], outlook.runs[question.measurement]
        answer = self._true(question, truths)
        _, answer["run_low"], answer["run_high"] = median_and_interval(runs)
        again = outlook.reruns.get(question.measurement, np.empty(0))
        _, answer["rerun_low"], answer["rerun_high"] = median_and_interval(again)
        if question.is_rank:
            answer |= {"first": _chance_of_first(truths), "run_first": _chance_of_first(runs)}
        return answer


def _chance_of_first(ranks: Floats) -> float:
    """A tie of two for first place has the rank 1.5, and counts half."""
    return fixed(float(((ranks == 1) + (ranks == 1.5) / 2).mean()))
