"""What-ifs: a study's statistics under other conditions, over all the worlds that fit."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.core.parallel import Progress, no_progress
from sim.model.params import plain_values
from sim.output.files import PathLike
from sim.prediction import cautions
from sim.prediction.answers import Prediction
from sim.prediction.questions import Question, answerable, questions_of, trajectories_in_a_world
from sim.studies.ensemble import Ensemble
from sim.studies.report.labels import Labels
from sim.studies.setting import Setting
from sim.studies.study import load
from sim.studies.verdicts import Columns, fixed, median_and_interval

__all__ = ["Prediction", "predict"]

MAX_TRAJECTORIES = 5 * 10**9
_USUAL_TRAJECTORIES = 10**8  # past this, fewer of the draws are used
_FEWEST_WORLDS, _WORLDS_WITHOUT_DRAWS = 200, 400
_TRUE_TASKS_WITHOUT_DRAWS = 4000
_REPEATED_WORLDS = 24

Floats = NDArray[np.float64]


def predict(
    study: str,
    *statistics: str | Sequence[str],
    set: Mapping[str, Any] | None = None,
    seed: int | None = None,
    root: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Prediction:
    """Predict statistics over the posterior that `tune --adopt` stored.

    Args:
        study: The study's name.
        *statistics: Statistics of every family, such as "pass^8" or "rank"; or measurements, such
            as "a.success - b.success". By default, "success".
        set: The what-if: parameters, `tasks`, `trials` or `stages`, by path.
        seed: Another seed than the plan's.
        root: Your folder of studies.
        threads: How many threads; all cores by default. The result never depends on it.
        progress: Called with the work done and the work in all.
    """
    words = [word for each in statistics for word in ([each] if isinstance(each, str) else each)]
    changes = plain_values(set or {})
    if "replicates" in changes:
        raise InputError("replicates plays no part in a prediction. Set tasks or trials.")
    before = Setting.of(load(study, root), seed)
    after = before.changed(changes)
    posterior = before.study.posterior
    questions = questions_of(words or ["success"], after)
    names = [question.measurement for question in questions]
    size = (_TRUE_TASKS_WITHOUT_DRAWS, before.trials)
    if posterior:
        size = (posterior.true_tasks, posterior.true_trials)
    count = _worlds(after, questions, size, posterior.count if posterior else _WORLDS_WITHOUT_DRAWS)

    changed = Ensemble(after, count, threads)
    truths = changed.true_values(names, *size)
    progress(1, 4)
    runs = changed.single_runs(names)
    repeats = Ensemble(after, min(count, _REPEATED_WORLDS), threads).true_values(names, *size, 1)
    progress(2, 4)
    old_truths: Columns = {}
    old_runs: Columns = {}
    if changes:
        unchanged, known = Ensemble(before, count, threads), answerable(before, questions)
        only_sizes = not after.overridden and after.families == before.families
        is_same = only_sizes and not before.study.source
        old_truths = truths if is_same else unchanged.true_values(known, *size)
        old_runs = unchanged.single_runs(known)
    progress(3, 4)

    rows = []
    for question in questions:
        name = question.measurement
        row: dict[str, Any] = {
            "family": question.family,
            "statistic": question.statistic,
            "measurement": name,
        }
        row |= _answer(question, truths[name], runs[name], posterior is not None)
        row |= {"trials": max(after.trials, question.trials), "unchanged": None, "change": None}
        row["simulation_se"] = _simulation_error(truths[name], repeats[name])
        if name in old_runs:
            old, new = old_truths[name], truths[name]
            row["unchanged"] = _answer(question, old, old_runs[name], posterior is not None)
            shared = min(len(old), len(new))
            row["change"] = _true(question, new[:shared] - old[:shared], posterior is not None)
        rows.append(row)
    data = {
        "study": before.study.name,
        "set": changes,
        "seed": before.seed,
        "sizes": dict(after.sizes),
        "worlds": min(map(len, truths.values())) if posterior else 1,
        "predictions": rows,
        "warnings": cautions.of(before, after, questions, truths, old_truths),
    }
    progress(4, 4)
    return Prediction(data, Labels.of(before.study.plan, after.families))


def _worlds(
    setting: Setting, questions: Sequence[Question], size: tuple[int, int], most: int
) -> int:
    """As many of the draws as a few seconds allow, and enough for a 95% interval."""
    each = trajectories_in_a_world(setting, questions, *size)
    each += trajectories_in_a_world(setting, questions, max(setting.sizes.values()), setting.trials)
    count = min(max(_USUAL_TRAJECTORIES // each, _FEWEST_WORLDS), most)
    if count * each > MAX_TRAJECTORIES:
        raise InputError(
            f"This prediction needs {count * each:,} trajectories, over the limit of "
            f"{MAX_TRAJECTORIES:,}. Ask for fewer tasks, trials or families."
        )
    return count


def _true(question: Question, values: Floats, has_draws: bool) -> dict[str, float]:
    """Ranks are whole numbers, so their mean says more than their median."""
    median, low, high = median_and_interval(values)
    if not math.isnan(median) and (question.is_rank or not has_draws):
        median = fixed(float(np.nanmean(values)))
    if not has_draws:
        low = high = math.nan
    return {"estimate": median, "low": low, "high": high}


def _answer(question: Question, truths: Floats, runs: Floats, has_draws: bool) -> dict[str, Any]:
    _, run_low, run_high = median_and_interval(runs)
    answer = _true(question, truths, has_draws) | {"run_low": run_low, "run_high": run_high}
    if question.is_rank:
        answer |= {"first": _chance_of_first(truths), "run_first": _chance_of_first(runs)}
    return answer


def _chance_of_first(ranks: Floats) -> float:
    """A tie of two for first place has the rank 1.5, and counts half."""
    return fixed(float(((ranks == 1) + (ranks == 1.5) / 2).mean()))


def _simulation_error(truths: Floats, repeats: Floats) -> float:
    """Of one world's true value, from measuring some worlds twice."""
    differences = truths[: len(repeats)] - repeats
    differences = differences[~np.isnan(differences)]
    return fixed(math.sqrt(np.square(differences).mean() / 2)) if len(differences) else math.nan
