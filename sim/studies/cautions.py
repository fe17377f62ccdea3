"""What an answer rests on that the data did not settle, for predictions and for claims."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sim.core.errors import InputError
from sim.model import World, registry
from sim.model.params import Parameter
from sim.output.text import number
from sim.studies.ensemble import Ensemble
from sim.studies.extrapolation import extent_of, extrapolations, observed_in, statistics_by_family
from sim.studies.measurements import Asked
from sim.studies.plan import Claim
from sim.studies.posterior import Adopted
from sim.studies.setting import Setting, varied_in

_TASKS, _MOST_FAMILIES, _MOST_K, _WORLDS = 4000, 3, 16, 200
_MOVED = 0.01  # of the answer itself
_UNMOVED = 0.1  # of a figure's standard error
_CORRELATED = 0.3


def under_claims(setting: Setting) -> dict[str, list[str]]:
    """For each claim of a study with draws, a sentence for each thing that it rests on."""
    posterior, claims = setting.study.posterior, setting.study.plan.claims
    if posterior is None:
        return {}
    return {claim.id: _under_claim(setting, posterior, claim) for claim in claims}


def _under_claim(setting: Setting, posterior: Adopted, claim: Claim) -> list[str]:
    by_what_if: dict[str | None, list[Asked]] = {}
    simulated = []
    for condition in claim.conditions:
        terms = setting.terms(condition.measurement)
        requests = [(term.what_if, term.request) for term in terms if term.request]
        for what_if, request in requests:
            by_what_if.setdefault(what_if, []).append(request)
        if len(requests) == len(terms):  # an experiment's measurement would take too long
            simulated.append(condition.measurement)

    sentences, observed = [], observed_in(setting)
    for what_if, asked in by_what_if.items():
        changed = setting.under(what_if)
        if what_if:
            sentences.append(f"It rests on the what-if {what_if}, which no fitted figure shows.")
        sentences += [each.text for each in extrapolations(observed, extent_of(changed, asked))]
        sentences += never_informed(setting, changed, asked)
    truths = Ensemble(setting, min(posterior.count, _WORLDS), None).true_values(
        simulated, _TASKS, posterior.true_trials
    )
    sentences += left_open(setting, posterior, truths.values())
    return list(dict.fromkeys(sentences))


def never_informed(before: Setting, after: Setting, requests: Iterable[Asked]) -> list[str]:
    """A sentence on the parameters that move an answer, though they move no fitted figure."""
    asked = statistics_by_family(after, requests)
    found, varied = {}, varied_in(after)
    for family in list(asked)[:_MOST_FAMILIES]:
        world, names = after.families[family], list(map(_with_few_trials, asked[family]))
        assert isinstance(world, World)
        for key, parameter in world.parameter_table().items():
            is_settled = key in found or key in varied[family] or (family, key) in after.overridden
            if parameter.kind is not float or is_settled:
                continue
            answers = np.array(list(_across_range(world, key, names)))
            is_moved = np.abs(answers - answers[0]) > _MOVED * np.abs(answers).max(axis=0)
            if is_moved.any() and not _moves_figures(before, family, key):
                found[key] = parameter.value
    if not found:
        return []
    values = ", ".join(f"{key} = {number(value)}" for key, value in found.items())
    those = "those values" if len(found) > 1 else "that value"
    return [
        f"No data informed {values}. The answer rests on {those}, and no interval covers another."
    ]


def _with_few_trials(name: str) -> str:
    """What moves pass@10000 moves pass@16 too, which is far quicker to try."""
    statistic = registry.parse(name)
    return name.replace(str(statistic.k), str(_MOST_K), 1) if statistic.k > _MOST_K else name


def _across_range(world: World, key: str, names: Sequence[str]) -> Iterator[list[float]]:
    """The statistics at the parameter's value and at two others, all on the same draws."""
    parameter = world.parameter_table()[key]
    trials = max(registry.parse(name).trials for name in names)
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
        if request.families == (family,) and registry.find_statistic(request.statistic):
            error = figure.error if figure.error > 0 else figure.value / 10
            errors[_with_few_trials(request.statistic)] = error
    if not errors or not isinstance(world, World) or key not in world.parameter_table():
        return False
    figures = np.array(list(_across_range(world, key, list(errors))))
    return bool((np.abs(figures - figures[0]) > _UNMOVED * np.abs([*errors.values()])).any())


def left_open(
    setting: Setting, posterior: Adopted, answers: Iterable[NDArray[np.float64]]
) -> list[str]:
    """A sentence on the open parameters whose draws go with any of the answers."""
    varying = [each for each in answers if np.isfinite(each).all() and each.std() > 0]
    keys: dict[str, None] = {}
    for row in posterior.parameters:
        if row.status != "open" or row.name not in posterior.draws:
            continue
        draws = np.array(posterior.draws[row.name])
        correlations = (np.corrcoef(draws[: len(each)], each)[0, 1] for each in varying)
        if any(abs(correlation) > _CORRELATED for correlation in correlations):
            keys[setting.parameter(row.name)[1]] = None
    if not keys:
        return []
    them = "them" if len(keys) > 1 else "it"
    return [
        f"The data left {', '.join(keys)} open. The answer rests on the plan's bounds for {them}."
    ]
