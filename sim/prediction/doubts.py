"""A prediction's warnings: about the fit, and about what the answers rest on."""

from collections.abc import Sequence

import numpy as np

from sim.model import registry
from sim.output.text import few
from sim.prediction.outlook import Forecast
from sim.prediction.track_record import track_record
from sim.studies import cautions
from sim.studies.extrapolation import Extrapolation
from sim.studies.measurements import Asked
from sim.studies.posterior import Adopted
from sim.studies.setting import Setting
from sim.studies.usage import doubts_about_draws

_NEAR_AN_END = 0.05


def rejection(posterior: Adopted | None) -> str | None:
    """What a prediction from a rejected fit opens with."""
    if posterior is None or posterior.fits:
        return None
    worst = f" They miss {', '.join(posterior.hardest)} by most." if posterior.hardest else ""
    return f"No parameters could have produced the data, so don't rely on these answers.{worst}"


def warnings_of(
    planned: Setting,
    settings: Sequence[Setting],
    forecast: Forecast,
    reached: Sequence[Extrapolation],
) -> list[str]:
    study, posterior = planned.study, planned.study.posterior
    if posterior is None:
        return [
            f"{study.name} has no posterior, so these answers are of one world, and have no "
            f"interval for the true value. For one: trajsim tune {study.name} --posterior --adopt"
        ]
    found = list(filter(None, [rejection(posterior)]))
    if not posterior.settled:
        found.append("The fit did not settle, so the intervals are rough.")
    if posterior.method is None and (weak := _weak_in_release_0_2(planned, posterior, reached)):
        found.append(
            f"These draws are from trajsim 0.2, whose intervals were wrong for {weak}. "
            f"Fit again: trajsim tune {study.name} --adopt"
        )
    found += doubts_about_draws(study)

    requests = [request for question in forecast.questions for request in question.requests]
    for setting in {id(each): each for each in (settings[0], settings[-1])}.values():
        unfitted = cautions.never_informed(planned, setting, requests)
        found += [f"{sentence} Give your own with --set." for sentence in unfitted]
    answers = [values for outlook in forecast.outlooks for values in outlook.truths.values()]
    moves = [forecast.moved(name, each) for each in forecast.outlooks for name in each.truths]
    answers += [values for values in moves if values is not None]
    found += cautions.left_open(planned, posterior, answers)
    found += _costs_without_a_success(planned, requests)
    found += _truths_without_labels(planned, requests)
    found += _refilled_bins(settings[0], requests)
    found += [each.text for each in reached]
    found += track_record(planned, settings, forecast.questions, reached)
    for outlook in forecast.outlooks:
        if empty := [name for name, own in outlook.truths.items() if np.isnan(own).mean() > 0.5]:
            found.append(f"{empty[0]} is undefined in most worlds. Perhaps no task is in its bin.")
    return list(dict.fromkeys(found))


def _costs_without_a_success(planned: Setting, requests: Sequence[Asked]) -> list[str]:
    figures = {figure.measurement: figure.value for figure in planned.study.plan.paper}
    return [
        f"{family} never succeeded, so its cost per success may be infinite. The estimate and the "
        "upper end come from the prior."
        for request in requests
        for family in request.families
        if request.statistic.startswith("cost_per_") and figures.get(f"{family}.success") == 0
    ]


def _truths_without_labels(planned: Setting, requests: Sequence[Asked]) -> list[str]:
    fitted = (planned.request(f.measurement) for f in planned.study.plan.paper if not f.held_out)
    labelled = {name for r in fitted if r and "true_" in r.statistic for name in r.families}
    asked = dict.fromkeys(family for request in requests for family in request.families)
    if labelled and (unlabelled := [family for family in asked if family not in labelled]):
        return [
            f"No human label is of {few(unlabelled)}. Its true figures assume that the judge errs "
            "on it as on the others, and no interval covers a difference."
        ]
    return []


def _refilled_bins(setting: Setting, requests: Sequence[Asked]) -> list[str]:
    changed = {key for _, key in setting.overridden}
    parsed = filter(None, (registry.find_statistic(each.of_one_agent) for each in requests))
    binned = {r.attribute for each in parsed for mean in each.means for r in mean.bin.ranges}
    return [
        f"A bin of {axis} is filled after {key} has changed the tasks. So the what-if and the "
        "unchanged figure are of different tasks, and their difference is no effect."
        for key, axis in (("stretch", "length"), ("split", "rubrics"))
        if key in changed and axis in binned
    ]


def _weak_in_release_0_2(
    planned: Setting, posterior: Adopted, reached: Sequence[Extrapolation]
) -> str | None:
    rates = [figure.value for figure in planned.study.plan.paper if figure.kind == "rate"]
    if len(posterior.basis.families) >= 3:
        return "tables of three or more models"
    if any("effects." in path for path in posterior.draws):
        return "tables with groups"
    if any(min(rate, 1 - rate) < _NEAR_AN_END for rate in rates):
        return "rates near 0 or 100%"
    if any(each.axis == "k" for each in reached):
        return "more trials than were observed"
    return None
