"""Running a study: its replicates, the same at the paper's size, and each control."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sim.core.errors import InputError, check_range
from sim.core.parallel import Progress, no_progress, ordered_map, spans
from sim.output.files import PathLike
from sim.studies.ensemble import claims_true_values
from sim.studies.measurements import PAST_THE_BUDGET, past_the_budget
from sim.studies.plan import MAX_REPLICATES
from sim.studies.result import Result
from sim.studies.setting import Setting, Varied, in_replicates, varied_in
from sim.studies.study import Study, load
from sim.studies.verdicts import Columns

_BATCHES = 25  # a setting's replicates go to the threads in about this many pieces


def run(
    study: str,
    *,
    root: PathLike | None = None,
    seed: int | None = None,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Result:
    """Test a study's claims. With `seed`, `set` or an unregistered plan, it is exploratory.

    Args:
        study: Its name, as `trajsim list` shows it.
        root: Your folder of studies; by default this one.
        seed: Another seed than the plan's.
        set: Changes to parameters, stages or sizes, by path.
        threads: How many threads; all cores by default. The result never depends on it.
        progress: Called with the work done and the work in all.
    """
    return run_study(load(study, root), threads, progress, seed=seed, changes=set or {})


def run_study(
    study: Study,
    threads: int | None,
    progress: Progress,
    *,
    seed: int | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Result:
    plan = study.plan
    main = Setting.of(study, seed).changed(changes or {})
    controls = control_settings(main)
    check_measurements(main)

    # Every setting has the same seed: a control differs by its mechanism alone.
    others = list(controls.values())
    if plan.paper_sizes:
        others.append(main.changed({f"sizes.{key}": n for key, n in plan.paper_sizes.items()}))
    claimed = plan.claim_measurements()
    jobs = [(main, plan.measurements(), False), *((setting, claimed, True) for setting in others)]
    truths = claims_true_values(main, threads)
    truths_under = {name: claims_true_values(under, threads) for name, under in controls.items()}
    whole, *rest = run_settings(jobs, threads, progress)
    return Result.of(
        main,
        whole,
        controls=dict(zip(controls, rest, strict=False)),
        paper_size=rest[-1] if plan.paper_sizes else None,
        exploratory=seed is not None or bool(changes) or not study.is_registered,
        changes=changes or {},
        truths=truths,
        truths_under=truths_under,
    )


def control_settings(main: Setting) -> dict[str, Setting]:
    return {control.id: main.under(control.id) for control in main.study.controls}


def check_measurements(main: Setting) -> None:
    plan, path = main.study.plan, main.study.plan_path
    claimed = {name: f"{path}: claims[{c.id}]" for c in plan.claims for name in c.measurements}
    main.require(claimed, claims_only=True)
    if plan.format >= 3:
        _refuse_bins_past_the_budget(main, claimed)
    if needed := plan.report_measurements():
        main.require({name: f"{path}: {place}" for name, place in needed.items()})


def _refuse_bins_past_the_budget(main: Setting, claimed: Mapping[str, str]) -> None:
    for name, place in claimed.items():
        for term in main.terms(name):
            families = main.under(term.what_if).families
            if budget := term.request and past_the_budget(term.request, families):
                remedy = f"Give a control `set = {{ budget = {budget} }}`, and measure `under` it."
                raise InputError(f"{place}: {name}: {PAST_THE_BUDGET} {remedy}")


def run_settings(
    jobs: Sequence[tuple[Setting, Sequence[str], bool]],
    threads: int | None,
    progress: Progress = no_progress,
) -> list[Columns]:
    """Each job's replicates. A job is a setting, the names it needs, and whether only those."""
    batches = [
        (index, start, count)
        for index, (setting, _, _) in enumerate(jobs)
        for start, count in spans(setting.replicates, -(-setting.replicates // _BATCHES))
    ]

    varied = [varied_in(setting) for setting, _, _ in jobs]

    def run_batch(batch: tuple[int, int, int]) -> Columns:
        index, start, count = batch
        setting, needed, only = jobs[index]
        found = _replicates(setting, varied[index], range(start, start + count), needed, only)
        names = needed if only else dict.fromkeys([*found, *needed])
        return {name: found.get(name, np.full(count, np.nan)) for name in names}

    columns: list[dict[str, Any]] = [{} for _ in jobs]
    for done, part in enumerate(ordered_map(run_batch, batches, threads)):
        index, start, count = batches[done]
        for name, values in part.items():
            if name not in columns[index]:
                columns[index][name] = np.full(jobs[index][0].replicates, np.nan)
            columns[index][name][start : start + count] = values
        progress(done + 1, len(batches))
    return list(columns)


def replicate(study: str, number: int, *, root: PathLike | None = None) -> dict[str, float]:
    """One replicate's measurements, alone: the same as that row of a full run.

    Args:
        study: Its name.
        number: Which replicate, from 0.
        root: Your folder of studies; by default this one.
    """
    setting = Setting.of(load(study, root))
    needed = setting.study.plan.measurements()
    number = check_range("number", number, 0, MAX_REPLICATES)
    found = _replicates(setting, varied_in(setting), range(number, number + 1), needed, False)
    return {name: float(column[0]) for name, column in found.items()}


def _replicates(
    setting: Setting, draws: Varied, numbers: range, needed: Sequence[str], claims_only: bool
) -> Columns:
    seeds, varied = setting.seeds(numbers), in_replicates(draws, numbers)
    return setting.evaluate(needed, seeds, varied, claims_only=claims_only, first=numbers[0])
