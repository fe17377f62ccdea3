"""The best fit by least squares, the ranges that fit about as well, and the leave-out refits."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sim.core.errors import InputError, unknown
from sim.core.parallel import Progress, ordered_map
from sim.core.rng import derive
from sim.studies.plan import LeaveOut, PaperFigure
from sim.studies.setting import Setting
from sim.tuning import search
from sim.tuning.fit import Fit
from sim.tuning.objective import FreeParameter, Objective, changes_for, parameters_for, undefined
from sim.tuning.problem import Problem

_CHECK_FACTOR = 10  # the fresh seeds run this many times the fit's trajectories


def least_squares(
    problem: Problem, ranges: bool, refits: bool, threads: int | None, progress: Progress
) -> Fit:
    """Minimise χ². `refits` says whether the plan's leave-out schemes apply."""
    setting, figures, aimed = problem.setting, problem.figures, problem.aimed
    parameters, fitted = problem.parameters, problem.fitted
    plan = setting.study.plan
    whole = Objective(setting, figures, parameters)
    blocks = replace(whole, targets=aimed).blocks()
    schemes = plan.tune.leave_out if refits else []
    folds = [partial(_refit, setting, aimed, s, name, fitted) for s in schemes for name in fitted]
    done, total = 0, len(blocks) + len(folds) + (2 * len(parameters) if ranges else 0)

    def run_all(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
        nonlocal done
        results = []
        for result in ordered_map(lambda job: job(), jobs, threads):
            results.append(result)
            progress(done := done + 1, total)
        return results

    _check_defined(whole)
    bests = run_all([partial(search.best_fit, b, plan.tune.start == "plan") for b in blocks])
    rows: dict[str, dict[str, Any]] = {}
    alike, changes = [], dict(problem.sets)
    for block, best in zip(blocks, bests, strict=True):
        sides = itertools.product(range(len(block.parameters)), (0, 1)) if ranges else ()
        reaches = run_all([partial(search.reach, block, best, *side) for side in sides])
        rows |= _parameter_rows(block.parameters, best, reaches)
        pairs = search.look_alikes(block, best)
        alike += [
            (block.parameters[one].name, block.parameters[other].name) for one, other in pairs
        ]
    changes |= changes_for(parameters, [rows[parameter.name]["fitted"] for parameter in parameters])
    for refitted in run_all(folds):
        changes |= refitted

    tuned = replace(setting.changed(changes), seed=derive(setting.seed, "check"))
    tuned = replace(
        tuned, replicates=tuned.replicates * (_CHECK_FACTOR if whole.is_separable else 2)
    )
    check = Objective(tuned, figures, [])
    fitted_rows = [rows[parameter.name] for parameter in parameters]
    best_values = np.array([[row["fitted"] for row in fitted_rows]])
    return Fit(problem, changes, best_values, check, fitted_rows, alike)


def _check_defined(objective: Objective) -> None:
    """Refuse a target that is undefined both at the plan's values and mid-range."""
    at_plan = objective.predict(objective.plan_shares())
    if np.isnan(at_plan).any():
        middle = objective.predict(np.full(len(objective.parameters), 0.5))
        for target, one, other in zip(objective.targets, at_plan, middle, strict=True):
            if math.isnan(one) and math.isnan(other):
                raise undefined(target)


def _parameter_rows(
    parameters: Sequence[FreeParameter], best: search.Found, reaches: Sequence[Any]
) -> dict[str, dict[str, Any]]:
    rows = {}
    # A good fit met on one parameter's profile counts for every parameter's range.
    witnesses = np.array([shares for _, met in reaches for shares in met])
    for index, (parameter, share) in enumerate(zip(parameters, best.shares, strict=True)):
        low, high, status = math.nan, math.nan, None
        if reaches:
            ends = [*witnesses[:, index], reaches[2 * index][0], reaches[2 * index + 1][0]]
            low, high = parameter.rounded(min(ends)), parameter.rounded(max(ends))
            if max(ends) - min(ends) > 0.9:
                status = "free"
            elif min(ends) < 0.005 or max(ends) > 0.995:
                status = "one-sided"
            else:
                status = "pinned"
        rows[parameter.name] = {
            "name": parameter.name,
            "fitted": parameter.rounded(share),
            "low": low,
            "high": high,
            "bound_low": parameter.low,
            "bound_high": parameter.high,
            "status": status,
            "on_bound": bool(min(share, 1 - share) < 0.003),
        }
    return rows


def _refit(
    setting: Setting,
    targets: Sequence[PaperFigure],
    scheme: LeaveOut,
    family: str,
    fitted: Sequence[str],
) -> dict[str, float]:
    """What `family` + suffix gets from a fit that never sees the family's left-out figures."""
    where = f"{setting.study.plan_path}: tune.leave_out"
    for name in fitted:
        if name + scheme.suffix not in setting.families:
            raise InputError(
                f"{where}: {unknown('family', name + scheme.suffix, setting.families)}"
            )
    known = [target.measurement.rpartition(".")[2] for target in targets]
    for statistic in scheme.statistics:
        if statistic not in known:
            raise InputError(f"{where}: {unknown('target', statistic, known)}")
    # The main fit saw those figures, so nothing here starts from its values.
    blind = replace(setting, families={n: setting.families[n + scheme.suffix] for n in fitted})
    left_out = {f"{family}.{statistic}" for statistic in scheme.statistics}
    kept = [target for target in targets if target.measurement not in left_out]
    if len(blind.offered(target.measurement for target in kept)) < len(fitted):
        raise InputError(f"{where}: each family needs a target FAMILY.STATISTIC that is kept in.")
    objective = Objective(blind.worlds_alone(), kept, parameters_for(blind, scheme.free, fitted))
    best = search.best_fit(objective, from_plan=False)
    return {
        f"{family}{scheme.suffix}.{parameter.key}": parameter.rounded(share)
        for parameter, share in zip(objective.parameters, best.shares, strict=True)
        if family in parameter.families
    }
