"""`tune --adopt`: putting a fit into its study."""

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sim.core.errors import InputError
from sim.freezing.register import amendable, register, stated
from sim.output.files import read_text, write_text
from sim.studies.plan import NEWEST_FORMAT
from sim.studies.posterior import METHOD, Adopted, FittedParameter, Interval, basis_of, read_adopted
from sim.studies.running import check_measurements
from sim.studies.setting import TRIALS, Setting
from sim.studies.study import Study
from sim.tuning.proposal import fitted_plan

if TYPE_CHECKING:
    from sim.tuning.fitted import Fitted

_TIMES_THE_PAPER = 25  # so the simulation's error is a fifth of the paper's, and adds 2% to it
_FEWEST_TRUE_TASKS, _MOST_TRUE_TASKS = 4000, 10**6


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
    if study.posterior_path.exists():
        read_adopted(study.posterior_path)  # a file that trajsim did not write is not replaced


def study_with(fit: "Fitted", adopting: bool) -> tuple[Study, str | None]:
    """The study with the fit in its plan; and the text of its draws, if the fit has some.

    A least-squares fit that is only proposed leaves the plan's free list as it is.
    """
    data = fit.to_dict()
    is_posterior = data.get("method") == "posterior"
    free = fit.free if adopting or is_posterior else None
    plan = fitted_plan(fit.setting, fit.values, fit._problem.new_figures, free, is_posterior)
    study = replace(fit.setting.study, plan_text=plan)
    return study, _adopted(fit, data, study).text() if is_posterior else None


def _adopted(fit: "Fitted", data: dict[str, Any], study: Study) -> Adopted:
    tasks = max((n for size, n in data["sizes"].items() if size != TRIALS), default=1)
    targets = [row for row in data["targets"] if math.isfinite(row["fitted"])]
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
        basis=basis_of(study),
        draws={path: (column + 0.0).tolist() for path, column in fit._draws_by_path().items()},
    )


def adopt(fit: "Fitted", reason: str | None) -> Adoption:
    """Write the plan and the draws, and amend any registration. On a failure, nothing changes."""
    fitted = fit.setting.study
    root = None if fitted.bundled else fitted.root
    with amendable(fitted.name, root) as study:
        check_adopting(study, True, reason)
        if (study.plan_text, study.source) != (fitted.plan_text, fitted.source):
            raise InputError(f"{study.plan_path} has changed since this fit began. Tune again.")
        changed, draws = study_with(fit, adopting=True)
        check_measurements(Setting.of(changed, changed.plan.seed ^ 1))
        new = {study.posterior_path: draws, study.plan_path: changed.plan_text}
        old = {path: read_text(path, 100) if path.exists() else None for path in new}
        _put(new)
    written = [path for path in reversed(new) if new[path] is not None]
    if study.registration is None:
        return Adoption(written, amended=False)
    # Format 1 has no place for the digest of the draws.
    upgrade = draws is not None and study.registration.format == 1
    try:
        done = register(study.name, reason=reason, upgrade=upgrade, root=root)
    except InputError:
        _put(old)
        raise
    amended = done.status != "unchanged"
    return Adoption([*written, study.record_path] if amended else written, amended)


def _put(texts: dict[Path, str | None]) -> None:
    for path, text in texts.items():
        if text is None:
            path.unlink(missing_ok=True)
        else:
            write_text(path, text)
