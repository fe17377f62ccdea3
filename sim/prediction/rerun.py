"""What a second run of the same tasks would show, given what the first one did.

Each world runs twice the trials on one set of tasks: the earlier trials stand for the first run,
and the later ones for the second. The second is then moved by as much as it would follow the first,
had that shown the paper's figures:

    rerun = second + slope · (paper − first)

The slope is the regression of the second run on the first within a world. It is 1 where a task's
outcome never varies, and 0 where all tasks are alike.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sim.core.rng import derive
from sim.model import registry
from sim.prediction.questions import Question
from sim.studies.ensemble import Ensemble
from sim.studies.plan import PaperFigure
from sim.studies.setting import TASKS, TRIALS, Setting
from sim.studies.verdicts import Columns

Floats = NDArray[np.float64]
MOST_TRIALS = 200
"""In the two runs together."""
_NO_BUDGET = 10**12
_COLLINEAR = 0.02  # combinations of figures that vary less than this, relatively, are left out


def reruns(
    before: Setting, after: Setting, questions: Sequence[Question], count: int, threads: int | None
) -> Columns:
    """A rerun in each world, for the questions that have one. `after` is how it is run."""
    if not _has_same_tasks(before, after):
        return {}
    figures = _figures_by_family(before)
    by_size: dict[tuple[int, int], dict[Question, str]] = {}
    for question in questions:
        families = [family for request in question.requests for family in request.families]
        trials = before.trials + max(after.trials, question.trials)
        later = f"trial {before.trials}-{trials - 1}"
        name = question.with_statistics([each.narrowed(later) for each in question.parsed])
        if name and trials <= MOST_TRIALS and all(family in figures for family in families):
            tasks = min(_tasks_run(before, figures[family]) for family in families)
            by_size.setdefault((tasks, trials), {})[question] = name

    found: dict[str, Floats] = {}
    for (tasks, trials), names in by_size.items():
        given = {question: _first_run(before, after, question, figures) for question in names}
        earlier = list(dict.fromkeys(f.measurement for own in given.values() for f in own))
        first = _twice(before, earlier, tasks, before.trials, count, threads)
        second = _twice(after, list(names.values()), tasks, trials, count, threads)
        for question, own in given.items():
            seen = np.stack([first[figure.measurement] for figure in own], axis=-1)
            paper = np.array([figure.value for figure in own])
            moved = _given(second[names[question]], seen, paper)
            found[question.measurement] = np.clip(moved, *question.limits)
    return found


def _has_same_tasks(before: Setting, after: Setting) -> bool:
    return TASKS in before.sizes and before.sizes[TASKS] == after.sizes[TASKS]


def _figures_by_family(setting: Setting) -> dict[str, list[PaperFigure]]:
    """The first run: the fitted figures that are statistics of one family at the plan's size."""
    found: dict[str, list[PaperFigure]] = {}
    for figure in setting.study.plan.paper:
        request = setting.request(figure.measurement)
        if figure.held_out or request is None or request.across_agents or request.size:
            continue
        if "true_" in request.statistic and figure.n < setting.tasks():
            continue  # only a sample of that run has human labels
        if registry.find_statistic(request.statistic) and request.trials <= setting.trials:
            found.setdefault(request.families[0], []).append(figure)
    return found


def _first_run(
    before: Setting, after: Setting, question: Question, figures: dict[str, list[PaperFigure]]
) -> list[PaperFigure]:
    """The figures that a rerun follows. Of runs at several budgets, the nearest one's."""
    found = []
    for request, statistic in zip(question.requests, question.parsed, strict=True):
        family = request.families[0]
        allowed = after.families[family].parameter_values().get("budget") or _NO_BUDGET
        asked = min(statistic.means[0].bin.budget or _NO_BUDGET, allowed)
        by_budget: dict[int, list[PaperFigure]] = {}
        for figure in figures[family]:
            own = before.request(figure.measurement)
            assert own is not None
            by_budget.setdefault(before.run_behind(own) or _NO_BUDGET, []).append(figure)
        distances = {budget: abs(math.log(budget / asked)) for budget in by_budget}
        found += by_budget[min(distances, key=distances.__getitem__)]
    return found


def _tasks_run(setting: Setting, figures: Sequence[PaperFigure]) -> int:
    """A model may have been run on fewer tasks than the others."""
    overall = [figure.n for figure in figures if "[" not in figure.measurement]
    return min(max(overall, default=setting.tasks()), setting.tasks())


def _twice(
    setting: Setting, names: Sequence[str], tasks: int, trials: int, count: int, threads: int | None
) -> dict[str, Floats]:
    """Each measurement on two sets of tasks in each world, with the shape (2, worlds)."""
    sizes = {**setting.sizes, TASKS: tasks, TRIALS: trials}
    copies = []
    for copy in range(2):
        sized = replace(setting, sizes=sizes, seed=derive(setting.seed, "rerun", copy))
        copies.append(Ensemble(sized, count, threads).single_runs(names))
    return {name: np.stack([columns[name] for columns in copies]) for name in names}


def _given(second: Floats, first: Floats, paper: Floats) -> Floats:
    """`second` is (2, worlds), and `first` (2, worlds, figures)."""
    worlds = min(second.shape[1], first.shape[1])
    second, first = second[:, :worlds], first[:, :worlds]
    first = np.where(np.isnan(first), paper, first)  # an empty bin says nothing
    # The difference of a world's two copies leaves out what differs between worlds.
    steps, follows = first[0] - first[1], second[0] - second[1]
    known = ~np.isnan(follows)
    spread = np.where(steps.std(axis=0) > 0, steps.std(axis=0), np.inf)
    slopes = np.linalg.lstsq(steps[known] / spread, follows[known], rcond=_COLLINEAR)[0] / spread
    return np.ravel(second + (paper - first) @ slopes)
