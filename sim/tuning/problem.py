"""What a fit is asked to do, whichever method does it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sim.core.errors import InputError, unknown
from sim.core.rng import derive
from sim.model import World
from sim.output.files import PathLike
from sim.parsing.account import Account
from sim.studies.plan import PaperFigure
from sim.studies.setting import Setting
from sim.tuning.aims import aims_of
from sim.tuning.objective import Free, FreeParameter, parameters_for, simplest

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Problem:
    setting: Setting
    """The study with a table's models added, on a seed derived from the plan's."""
    figures: Sequence[PaperFigure]
    """The targets, held out or not."""
    fitted: Sequence[str]
    """The families that the targets inform."""
    parameters: Sequence[FreeParameter]
    free: Mapping[str, list[float]]
    sets: Mapping[str, Any]
    """The parameters that a table sets."""
    notes: Sequence[str]
    new_figures: Sequence[PaperFigure]
    """The targets that the plan lacks, or has otherwise."""
    inputs: Sequence[Path]
    account: Account | None

    @property
    def aimed(self) -> list[PaperFigure]:
        return [figure for figure in self.figures if not figure.held_out]


def problem_of(
    planned: Setting,
    targets: "PathLike | pd.DataFrame | None",
    units: str | None,
    free: Free | Sequence[str] | None,
    hold_out: Sequence[str],
    posterior: bool,
    **reading: Any,
) -> Problem:
    """Check `tune`'s arguments against the study."""
    plan = planned.study.plan
    original = replace(planned, seed=derive(planned.seed, "tune"), replicates=plan.tune.replicates)
    setting, given, source, sets, notes, account = aims_of(
        original, targets, units, not posterior, **reading
    )
    figures = _holding_out(setting, given, hold_out)
    aimed = [figure for figure in figures if not figure.held_out]
    if not aimed:
        raise InputError(
            f"{source}: no figure is a target. Give one that is not "
            "held out and has a standard error, in the plan's `paper` or with --targets FILE."
        )
    names = [figure.measurement for figure in figures]
    setting = simplest(setting, original, names)
    if setting.runs_experiment:
        setting.require(dict.fromkeys(names, source))
    fitted = list(setting.families) if setting.runs_experiment else _families_of(setting, aimed)
    predicted = [name for name in _families_of(setting, figures) if name not in fitted]
    paths = _free_paths(free, plan.tune.free)
    for path in paths if free else ():
        if set(setting.parameter(path)[0]).isdisjoint(fitted):
            raise InputError(f"--free {path}: the targets are of {', '.join(fitted)} only.")
    parameters = parameters_for(setting, paths, fitted, predicted)
    if not parameters:
        raise InputError(
            f"No parameter of {', '.join(fitted)} is free. Pass --free PATH, or list some under "
            f"[tune.free] in {setting.study.plan_path}."
        )
    notes = [*notes, *_no_longer_free(setting, parameters, fitted)] if free else notes
    bounds = {path: _bounds_of(setting, path, limits) for path, limits in paths.items()}
    new = figures if targets is not None else [f for f in figures if f not in given]
    inputs = [Path(targets)] if isinstance(targets, str | os.PathLike) else []
    return Problem(setting, figures, fitted, parameters, bounds, sets, notes, new, inputs, account)


def _holding_out(
    setting: Setting, figures: Sequence[PaperFigure], words: Sequence[str]
) -> list[PaperFigure]:
    """The figures, with those that one of the words names held out."""
    names = [_names_of(setting, figure.measurement) for figure in figures]
    for word in words:
        if not any(word in own for own in names):
            known = list(dict.fromkeys(name for own in names for name in own))
            raise InputError(f"--hold-out: {unknown('target', word, known)}")
    return [
        figure if set(words).isdisjoint(own) else figure.model_copy(update={"held_out": True})
        for figure, own in zip(figures, names, strict=True)
    ]


def _names_of(setting: Setting, measurement: str) -> list[str]:
    """For a.pass^3[retail]: pass^3, pass^3[retail], a.pass^3 and the whole name."""
    request = setting.request(measurement)
    if request is None:
        return [measurement]
    quantity = request.statistic.partition("[")[0]
    owner = measurement.rpartition(request.statistic)[0]
    synonyms = ["success", "perfect", "pass^1", "pass@1"]
    quantities = [quantity, *synonyms] if quantity in synonyms else [quantity]
    forms = [*quantities, *(request.statistic.replace(quantity, q, 1) for q in quantities)]
    return [*forms, *(owner + form for form in forms), measurement]


def _families_of(setting: Setting, figures: Sequence[PaperFigure]) -> list[str]:
    """The families that these figures are of. A rank, for one, is of every world."""
    requests = [setting.request(figure.measurement) for figure in figures]
    named = [family for request in requests if request for family in request.families]
    if any(request and request.across_agents and len(request.families) < 2 for request in requests):
        named += [name for name, world in setting.families.items() if isinstance(world, World)]
    return list(dict.fromkeys(named))


def _free_paths(free: Free | Sequence[str] | None, planned: Free) -> Free:
    """A path without bounds takes the plan's, if it has some for that path or parameter."""
    free = [free] if isinstance(free, str) else free
    given: Free = free if isinstance(free, Mapping) else dict.fromkeys(free or ())
    return {
        path: limits or planned.get(path) or planned.get(path.rpartition(".")[2])
        for path, limits in given.items()
    } or planned


def _no_longer_free(
    setting: Setting, parameters: Sequence[FreeParameter], fitted: Sequence[str]
) -> list[str]:
    """A note, if `--free` leaves out some of the plan's free parameters."""
    freed = {(family, parameter.key) for parameter in parameters for family in parameter.families}
    dropped = []
    for path in setting.study.plan.tune.free:
        families, key = setting.parameter(path)
        if any(family in fitted and (family, key) not in freed for family in families):
            dropped.append(path)
    if not dropped:
        return []
    return [
        f"--free replaces the plan's free list, so these stay at the plan's values: "
        f"{', '.join(dropped)}. To fit them too, give each its own --free."
    ]


def _bounds_of(setting: Setting, path: str, given: Sequence[float] | None) -> list[float]:
    families, key = setting.parameter(path)
    own = setting.families[families[0]].parameter_table()[key].bounds
    return [float(end) for end in given or own or ()]
