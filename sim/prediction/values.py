"""Each question's true value in each world, and what one run would show."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.core.rng import derive
from sim.model import World, statistics
from sim.model.registry import Mean
from sim.prediction.questions import Question
from sim.studies.ensemble import Ensemble
from sim.studies.setting import Setting, varied_in
from sim.studies.verdicts import Columns, fixed

Floats = NDArray[np.float64]

MAX_TRAJECTORIES = 5 * 10**9
_USUAL_TRAJECTORIES = 10**8  # past this, fewer of the draws are used
_FEWEST_WORLDS, _WORLDS_WITHOUT_DRAWS = 200, 400
_TRUE_TASKS_WITHOUT_DRAWS = 4000
_REPEATED_WORLDS = 24
_MANY_TRIALS = 100
"""Past this k, true values take fewer tasks, and a run takes one draw for each task."""
_FEWEST_TRUE_TASKS = 400


@dataclass(frozen=True)
class Worlds:
    """How many of a study's draws answer a prediction, and on how many tasks each."""

    count: int
    true_tasks: int
    true_trials: int
    threads: int | None

    @classmethod
    def affordable(
        cls, settings: Sequence[Setting], questions: Sequence[Question], threads: int | None
    ) -> "Worlds":
        """As many of the draws as a few seconds allow, and enough for a 95% interval."""
        worlds = cls(_WORLDS_WITHOUT_DRAWS, _TRUE_TASKS_WITHOUT_DRAWS, settings[0].trials, threads)
        if posterior := settings[0].study.posterior:
            worlds = cls(posterior.count, posterior.true_tasks, posterior.true_trials, threads)
        each = max(sum(worlds._trajectories(setting, questions) for setting in settings), 1)
        count = min(max(_USUAL_TRAJECTORIES // each, _FEWEST_WORLDS), worlds.count)
        if count * each > MAX_TRAJECTORIES:
            raise InputError(
                f"This prediction needs {count * each:,} trajectories, over the limit of "
                f"{MAX_TRAJECTORIES:,}. Ask for fewer tasks, trials, families or settings."
            )
        return cls(count, worlds.true_tasks, worlds.true_trials, threads)

    def _trajectories(self, setting: Setting, questions: Sequence[Question]) -> int:
        """About how many it takes to answer the questions in one world."""
        everyone = [name for name, world in setting.families.items() if isinstance(world, World)]
        tables = set()
        for question in questions:
            sizes = []
            if _integrated(setting, question, {}) is None:
                sizes.append((self._tasks_for(question), max(self.true_trials, question.trials)))
            if not _is_one_draw_a_task(setting, question):
                sizes.append((max(setting.sizes.values()), max(setting.trials, question.trials)))
            for request in question.requests:
                families = everyone if request.across_agents else request.families
                tables |= {(family, *size) for family in families for size in sizes}
        return sum(tasks * trials for _, tasks, trials in tables)

    def _tasks_for(self, question: Question) -> int:
        fewer = self.true_tasks * _MANY_TRIALS // question.trials
        return min(max(fewer, _FEWEST_TRUE_TASKS), self.true_tasks)

    def integrated(self, setting: Setting, questions: Sequence[Question]) -> Columns:
        """The true values that need no simulation."""
        varied = {
            family: {key: draws[: self.count] for key, draws in own.items()}
            for family, own in varied_in(setting).items()
        }
        found = {q.measurement: _integrated(setting, q, varied) for q in questions}
        return {
            name: np.broadcast_to(values, self.count)
            for name, values in found.items()
            if values is not None
        }

    def simulated(
        self, setting: Setting, questions: Sequence[Question], count: int = 0, repeat: int = 0
    ) -> Columns:
        """True values from many tasks, in the first `count` worlds or in all."""
        by_size: dict[int, list[str]] = {}
        for question in questions:
            by_size.setdefault(self._tasks_for(question), []).append(question.measurement)
        ensemble = Ensemble(setting, min(count or self.count, self.count), self.threads)
        found: dict[str, Floats] = {}
        for tasks, names in by_size.items():
            found |= ensemble.true_values(names, tasks, self.true_trials, repeat)
        return found

    def simulation_errors(
        self, setting: Setting, questions: Sequence[Question], truths: Columns
    ) -> dict[str, float]:
        """Of one world's true value, from measuring some worlds twice."""
        errors = {}
        for name, again in self.simulated(setting, questions, _REPEATED_WORLDS, 1).items():
            differences = truths[name][: len(again)] - again
            squares = np.square(differences[~np.isnan(differences)])
            errors[name] = fixed(math.sqrt(squares.mean() / 2)) if len(squares) else math.nan
        return errors

    def runs(self, setting: Setting, questions: Sequence[Question], truths: Columns) -> Columns:
        """What one run on new tasks shows in each world."""
        found: dict[str, Floats] = {}
        for question in questions:
            if _is_one_draw_a_task(setting, question):
                found[question.measurement] = _binomial(setting, question, truths)
        names = [q.measurement for q in questions if q.measurement not in found]
        return found | dict(Ensemble(setting, self.count, self.threads).single_runs(names))


def _integrated(
    setting: Setting, question: Question, varied: Mapping[str, Mapping[str, Floats]]
) -> Floats | None:
    terms = []
    for request in question.requests if question.parsed else ():
        world = setting.families[request.families[0]]
        quadrature = world._quadrature() if isinstance(world, World) else None
        own = varied.get(request.families[0], {})
        values = quadrature.expected(request.statistic, own) if quadrature else None
        if values is None:
            return None
        terms.append(values)
    if not terms:
        return None
    return terms[0] - terms[1] if len(terms) == 2 else terms[0]


def _is_one_draw_a_task(setting: Setting, question: Question) -> bool:
    """With just k trials, a task meets pass@k or pass^k or it doesn't: a run is binomial."""
    return len(question.parsed) == 1 and question.trials > max(_MANY_TRIALS, setting.trials)


def _binomial(setting: Setting, question: Question, truths: Columns) -> Floats:
    world = setting.families[question.requests[0].families[0]]
    assert isinstance(world, World)
    rows = world.trajectories(setting.tasks(), setting.seed)
    tasks = int(statistics.totals(rows, [Mean("success", question.parsed[0].bin)])[0, 1, 0])
    rates = truths[question.measurement]
    generator = np.random.default_rng(derive(setting.seed, "run", question.measurement))
    wins = generator.binomial(tasks, np.clip(np.nan_to_num(rates), 0, 1))
    return np.where(np.isnan(rates), np.nan, wins / (tasks or np.nan))
