"""What a prediction rests on that the data did not settle."""

import contextlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from sim.core.errors import InputError
from sim.model import World, statistics
from sim.model.params import Parameter
from sim.output.text import number
from sim.prediction.questions import Question
from sim.studies.posterior import Adopted
from sim.studies.setting import Setting, varied_in
from sim.studies.verdicts import Columns

_TASKS, _MOST_FAMILIES = 4000, 3
_MOVED = 0.01  # of the answer itself
_UNMOVED = 0.1  # of a figure's standard error
_CORRELATED = 0.3


def of(
    before: Setting, after: Setting, questions: Sequence[Question], truths: Columns, old: Columns
) -> list[str]:
    """The warnings of a prediction. `truths` and `old` are its true values after and before."""
    study, posterior = before.study, before.study.posterior
    if posterior is None:
        return [
            f"{study.name} has no posterior, so these answers are of one world, and have no "
            f"interval for the true value. For one: trajsim tune {study.name} --posterior --adopt"
        ]
    found = []
    if not posterior.fits:
        found.append("No parameters could have produced the data, so don't rely on these answers.")
    if not posterior.settled:
        found.append("The fit did not settle, so the intervals are rough.")
    if unfitted := _never_informed(before, after, questions):
        values = ", ".join(f"{key} = {number(value)}" for key, value in unfitted.items())
        found.append(
            f"No data informed {values}. The answers rest on "
            f"{'those values' if len(unfitted) > 1 else 'that value'}, and the intervals don't "
            "cover any other. Give your own with --set."
        )
    if left_open := _left_open(after, posterior, truths, old):
        found.append(
            f"The data left {', '.join(left_open)} open. The answers rest on the plan's bounds "
            f"for {'them' if len(left_open) > 1 else 'it'}."
        )
    if empty := [name for name, values in truths.items() if np.isnan(values).mean() > 0.5]:
        found.append(f"{empty[0]} is undefined in most worlds. Perhaps no task is in its bin.")
    return found


def _never_informed(
    before: Setting, after: Setting, questions: Sequence[Question]
) -> dict[str, float]:
    """The parameters that move an answer, though they move none of the fitted figures."""
    asked: dict[str, dict[str, None]] = {}
    for request in (request for question in questions for request in question.requests):
        name = request.statistic
        if request.across_agents:
            name = "success" + "".join(name.partition("[")[1:])
        for family in request.families or after.families:
            if statistics.is_statistic(name):
                asked.setdefault(family, {})[name] = None
    found, varied = {}, varied_in(after)
    for family in list(asked)[:_MOST_FAMILIES]:
        world, fitted = after.families[family], varied[family]
        if not isinstance(world, World):
            continue
        for key, parameter in world.parameter_table().items():
            is_settled = key in found or key in fitted or (family, key) in after.overridden
            if parameter.kind is not float or is_settled:
                continue
            answers = np.array(list(_across_range(world, key, list(asked[family]))))
            is_moved = np.abs(answers - answers[0]) > _MOVED * np.abs(answers).max(axis=0)
            if is_moved.any() and not _moves_figures(before, family, key):
                found[key] = parameter.value
    return found


def _across_range(world: World, key: str, names: Sequence[str]) -> Iterator[list[float]]:
    """The statistics at the parameter's value and at two others, all on the same draws."""
    parameter = world.parameter_table()[key]
    trials = max(statistics.parse(name).trials for name in names)
    yield world.statistics_of(names, _TASKS, 0, trials)
    for value in _other_values(parameter):
        with contextlib.suppress(InputError):
            yield world.with_values({key: value}).statistics_of(names, _TASKS, 0, trials)


def _other_values(parameter: Parameter) -> list[float]:
    if parameter.bounds is None or not math.isfinite(sum(parameter.bounds)):
        return [parameter.value / 2, 2 * parameter.value + 1]
    low, high = parameter.bounds
    return [low + (high - low) / 4, high - (high - low) / 4]


def _moves_figures(before: Setting, family: str, key: str) -> bool:
    world, errors = before.families[family], {}
    for figure in before.study.plan.paper:
        request = before.request(figure.measurement)
        if figure.held_out or not request or request.across_agents:
            continue
        if request.families == (family,) and statistics.is_statistic(request.statistic):
            errors[request.statistic] = figure.error if figure.error > 0 else figure.value / 10
    if not errors or not isinstance(world, World) or key not in world.parameter_table():
        return False
    figures = np.array(list(_across_range(world, key, list(errors))))
    return bool((np.abs(figures - figures[0]) > _UNMOVED * np.abs([*errors.values()])).any())


def _left_open(after: Setting, posterior: Adopted, truths: Columns, old: Columns) -> list[str]:
    """The open parameters whose draws go with an answer, or with its change."""
    answers = list(truths.values())
    answers += [truths[name] - own for name, own in old.items() if len(own) == len(truths[name])]
    answers = [each for each in answers if np.isfinite(each).all() and each.std() > 0]
    keys: dict[str, None] = {}
    for row in posterior.parameters:
        if row.status != "open" or row.name not in posterior.draws:
            continue
        draws = np.array(posterior.draws[row.name])
        correlations = (np.corrcoef(draws[: len(each)], each)[0, 1] for each in answers)
        if any(abs(correlation) > _CORRELATED for correlation in correlations):
            keys[after.parameter(row.name)[1]] = None
    return list(keys)
