"""What-ifs: a study's statistics under other conditions, over all the worlds that fit."""

from collections.abc import Mapping, Sequence
from typing import Any

from sim.core.errors import InputError
from sim.core.parallel import Progress, no_progress
from sim.model.params import plain_values
from sim.output.files import PathLike
from sim.prediction.answers import Prediction
from sim.prediction.doubts import rejection, warnings_of
from sim.prediction.frontier import frontier, trades
from sim.prediction.outlook import Forecast
from sim.prediction.questions import Question, questions_of
from sim.studies.extrapolation import Extrapolation, extent_of, extrapolations, observed_in
from sim.studies.grid import Axis, check_grid, grid
from sim.studies.measurements import PAST_THE_BUDGET, past_the_budget
from sim.studies.report.labels import Labels
from sim.studies.setting import Setting
from sim.studies.study import load

__all__ = ["Prediction", "predict"]

MAX_SETTINGS = 200


def predict(
    study: str,
    *statistics: str | Sequence[str],
    set: Mapping[str, Any] | None = None,
    vary: Mapping[str, Axis] | None = None,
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
        vary: For each path, {"values": [...]} or (low, high, steps), as `sweep` takes them.
            Every combination is predicted.
        seed: Another seed than the plan's.
        root: Your folder of studies.
        threads: How many threads; all cores by default. The result never depends on it.
        progress: Called with the work done and the work in all.
    """
    words = [word for each in statistics for word in ([each] if isinstance(each, str) else each)]
    changes, cells = plain_values(set or {}), grid(vary or {})
    planned = Setting.of(load(study, root), seed)
    settings = _settings(planned, changes, cells)
    questions = questions_of(words or ["success"], settings[-1])
    _refuse_bins_past_the_budget(questions, settings)
    asked = {question.family for question in questions}
    traded = [each for each in trades(settings) if each.success.family in asked] if vary else []
    needed = list(dict.fromkeys([*questions, *(question for each in traded for question in each)]))
    forecast = Forecast.of(planned, settings, needed, threads, progress)

    posterior = planned.study.posterior
    reached = _extrapolations(planned, settings, questions) if posterior else []
    data = {
        "study": planned.study.name,
        "rejected": rejection(posterior),
        "set": changes,
        "vary": list(cells[0]),
        "seed": planned.seed,
        "sizes": {path: n for path, n in settings[0].sizes.items() if path not in cells[0]},
        "worlds": min(map(len, forecast.outlooks[0].truths.values())) if posterior else 1,
        "predictions": [
            forecast.row(question, outlook, setting) | {"at": cell}
            for question in questions
            for cell, setting, outlook in zip(cells, settings, forecast.outlooks, strict=True)
        ],
        "frontier": [
            entry for each in traded for entry in frontier(each, forecast, cells, planned.tasks())
        ],
        "extrapolations": [each.to_dict() for each in reached],
        "warnings": warnings_of(planned, settings, forecast, reached),
    }
    return Prediction(data, Labels.of(planned.study.plan, settings[0].families))


def _settings(
    planned: Setting, changes: Mapping[str, Any], cells: Sequence[dict[str, Any]]
) -> list[Setting]:
    """A setting for each cell. With nothing set or varied, it is `planned` itself."""
    if "replicates" in {*changes, *cells[0]}:
        raise InputError("replicates plays no part in a prediction. Set tasks or trials.")
    if len(cells) > MAX_SETTINGS:
        raise InputError(f"{len(cells):,} settings are over the limit of {MAX_SETTINGS}.")
    if both := [path for path in cells[0] if path in changes]:
        raise InputError(f"{both[0]} is both set and varied. Give it once.")
    if not changes and not cells[0]:
        return [planned]
    changed = planned.changed(changes)
    check_grid(changed, cells)
    return [changed.changed(cell) for cell in cells]


def _refuse_bins_past_the_budget(
    questions: Sequence[Question], settings: Sequence[Setting]
) -> None:
    for question in questions:
        for request in question.requests:
            budgets = [past_the_budget(request, setting.families) for setting in settings]
            if all(budgets):
                remedy = f"Use --set budget={budgets[0]}."
                raise InputError(f"{question.measurement}: {PAST_THE_BUDGET} {remedy}")


def _extrapolations(
    planned: Setting, settings: Sequence[Setting], questions: Sequence[Question]
) -> list[Extrapolation]:
    requests = [request for question in questions for request in question.requests]
    asked: dict[str, list[float]] = {}
    for setting in settings:
        for axis, values in extent_of(setting, requests).items():
            asked.setdefault(axis, []).extend(values)
    return extrapolations(observed_in(planned), asked)
