"""`tune --adopt`: putting a fit into its study."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from sim.core.errors import InputError
from sim.freezing import fresh
from sim.freezing.register import amending, next_record, stated
from sim.studies.basis import basis_of
from sim.studies.plan import NEWEST_FORMAT
from sim.studies.posterior import METHOD, Adopted, FittedParameter, Interval, parse_adopted
from sim.studies.running import check_measurements
from sim.studies.setting import TRIALS, Setting
from sim.studies.study import Study
from sim.studies.usage import code_digests, companions
from sim.tuning.objective import Vector
from sim.tuning.problem import Problem
from sim.tuning.proposal import fitted_plan

_TIMES_THE_PAPER = 25  # so the simulation's error is a fifth of the paper's, and adds 2% to it
_FEWEST_TRUE_TASKS, _MOST_TRUE_TASKS = 4000, 10**6


class Solution(NamedTuple):
    """What a study takes from a fit."""

    problem: Problem
    values: dict[str, Any]
    draws: dict[str, Vector]
    report: dict[str, Any]
    """What `--json` prints."""


class Adoption(NamedTuple):
    files: list[Path]
    """Those that were written."""
    amended: bool
    """Whether the study was registered, so that its registration was amended."""


def check_adopting(study: Study, adopt: bool, reason: str | None) -> None:
    """Refuse before the fit what would be refused after it."""
    if not adopt:
        if reason:
            raise InputError("--reason goes with --adopt.")
        return
    study.require_writable()
    if study.registration and not stated(reason):
        raise InputError(
            f"{study.name} is registered. Say why its fit changes, and that is recorded: "
            f'trajsim tune {study.name} --adopt --reason "…"'
        )
    if study.draws is not None:  # a file that trajsim did not write is not replaced
        parse_adopted(study.draws, study.posterior_path)


def study_with(fit: Solution, adopting: bool) -> tuple[Study, str | None]:
    """The study with the fit in its plan; and the text of its draws, if the fit has some.

    A least-squares fit that is only proposed leaves the plan's free list as it is.
    """
    problem, is_posterior = fit.problem, fit.report.get("method") == "posterior"
    free = problem.free if adopting or is_posterior else None
    tuned = problem.setting.changed(fit.values)
    plan = fitted_plan(tuned, fit.values, problem.new_figures, free, is_posterior)
    study = replace(tuned.study, plan_text=plan)
    return study, _adopted(fit, study).text() if is_posterior else None


def _adopted(fit: Solution, study: Study) -> Adopted:
    data = fit.report
    tasks = max((n for size, n in data["sizes"].items() if size != TRIALS), default=1)
    targets = [row for row in data["targets"] if math.isfinite(row["fitted"])]
    basis = basis_of(study.plan, study.families)
    return Adopted(
        format=NEWEST_FORMAT,
        method=METHOD,
        **{key: data[key] for key in ("fits", "p_value", "hardest", "settled", "priors")},
        true_tasks=min(max(_TIMES_THE_PAPER * tasks, _FEWEST_TRUE_TASKS), _MOST_TRUE_TASKS),
        true_trials=data["sizes"].get(TRIALS, 1),
        parameters=[
            FittedParameter(**{key: row[key] for key in FittedParameter.model_fields})
            for row in data["parameters"]
        ],
        targets=[Interval(**{key: row[key] for key in Interval.model_fields}) for row in targets],
        basis=basis.model_copy(update={"files": _code_behind(fit, study)}),
        draws={path: (column + 0.0).tolist() for path, column in fit.draws.items()},
    )


def _code_behind(fit: Solution, study: Study) -> dict[str, str]:
    """The digests of the experiment and the files that it uses, if the fit ran any of it."""
    has_own_worlds = any(not model.__module__.startswith("sim.") for _, model, _ in study.worlds())
    if not (fit.problem.setting.runs_experiment or has_own_worlds):
        return {}
    return code_digests(study, set(fresh.used_files(study)) - set(companions(study)))


def adopt(fit: Solution, reason: str | None) -> Adoption:
    """Write the plan, the draws and any amended registration: all of them or none."""
    fitted = fit.problem.setting.study
    with amending(fitted.name, None if fitted.bundled else fitted.root) as (study, writes):
        check_adopting(study, True, reason)
        if (study.plan_text, study.source) != (fitted.plan_text, fitted.source):
            raise InputError(f"{study.plan_path} has changed since this fit began. Tune again.")
        changed, draws = study_with(fit, adopting=True)
        changed = replace(
            changed, record_text=study.record_text, draws=draws.encode() if draws else None
        )
        check_measurements(Setting.of(changed, changed.plan.seed ^ 1))
        writes |= {study.plan_path: changed.plan_text, study.posterior_path: draws}
        if study.registration:
            # Format 1 has no place for the digest of the draws.
            upgrade = draws is not None and study.registration.format == 1
            record, _ = next_record(changed, reason, upgrade)
            if record != study.registration:
                writes[study.record_path] = record.text()
    written = [path for path, content in writes.items() if content is not None]
    return Adoption(written, amended=study.record_path in writes)
