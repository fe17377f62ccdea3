"""What a fit aims at: the plan's figures, or a table's with its models added to the study."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from sim.core.errors import InputError
from sim.model import World
from sim.model.bins import rows_in
from sim.model.registry import parse_bin
from sim.output.files import PathLike
from sim.parsing.account import Account
from sim.parsing.refusal import flag
from sim.studies.plan import PaperFigure
from sim.studies.setting import TASKS, TRIALS, Setting
from sim.tuning.objective import at_size

if TYPE_CHECKING:
    import pandas as pd

_MIX_TOLERANCE = 0.1
_MIX_SAMPLE = 200_000


class Aims(NamedTuple):
    setting: Setting
    figures: list[PaperFigure]
    source: str
    sets: dict[str, Any]
    """The parameters that the table sets."""
    notes: list[str]
    account: Account | None = None


def aims_of(
    setting: Setting,
    table: "PathLike | pd.DataFrame | None",
    units: str | None,
    needs_errors: bool = True,
    **reading: Any,
) -> Aims:
    """The targets of a fit.

    Args:
        setting: The study's setting.
        table: A table whose figures replace the plan's.
        units: The table's, if it leaves them open.
        needs_errors: Every target must have a standard error, as least squares needs.
        **reading: The other options of `read_paper`.
    """
    study = setting.study
    if table is None:
        for option, value in {"units": units, **reading}.items():
            if value:
                raise InputError(
                    f"{flag(option)} applies to a table. Give one with --targets FILE."
                )
        figures = [figure for figure in study.plan.paper if figure.error > 0 or not needs_errors]
        return Aims(setting, figures, str(study.plan_path), {}, [])
    from sim.papers.table import read_paper

    as_released = study.plan.format == 1
    paper = read_paper(table, units, setting.families, as_released=as_released, **reading)
    figures, source = paper.figures, paper.figures[0].source
    for figure in figures:
        if needs_errors and not figure.error > 0:
            raise InputError(f"{source}: {figure.measurement} is of kind other. Give it an se.")
    unsuited = (
        f"For a study that suits it: trajsim new NAME --table {source}. Or give the columns "
        "measurement, value and n."
    )
    new = [name for name in paper.models if name not in setting.families]
    if new and not study.plan.world:
        raise InputError(f"{source}: {study.name} names no one world for {new[0]}. {unsuited}")
    families = {**setting.families, **{name: study.family(name) for name in new}}
    sets = {f"{name}.{key}": v for name, own in paper.models.items() for key, v in own.items()}
    setting = replace(setting, families=families).changed(sets, f"{source}: ")
    if paper.trials > setting.trials:
        setting = setting.changed({f"sizes.{TRIALS}": paper.trials})
    try:
        by_model = setting.offered(figure.measurement for figure in figures)
        for model in paper.models:
            if model not in by_model:
                raise InputError(f"{model} is no world, or {study.name} has no size `{TASKS}`.")
            at_size(setting.worlds_alone(), 1, setting.trials).measure(0, by_model[model])
    except InputError as error:
        raise InputError(f"{source}: {error} {unsuited}") from None
    notes = [note for model in paper.models if (note := _other_mix(setting, model, figures))]
    return Aims(setting, figures, source, sets, paper.notes + notes, paper.account)


def _other_mix(setting: Setting, model: str, figures: list[PaperFigure]) -> str | None:
    """An overall rate is simulated on the world's mix of tasks, which may not be the table's."""
    counts = {}
    for figure in figures:
        request = setting.request(figure.measurement)
        if request and request.families == (model,):
            counts[request.statistic.partition("[")[2][:-1]] = figure.n
    world = setting.families[model]
    if "" not in counts or len(counts) == 1 or not isinstance(world, World):
        return None
    rows = world.trajectories(_MIX_SAMPLE, 0)
    for label, n in counts.items():
        inside = rows_in(rows, parse_bin(label))
        theirs, ours = n / counts[""], 1.0 if inside is None else inside.mean()
        if abs(theirs - ours) > _MIX_TOLERANCE:
            return (
                f"{theirs:.0%} of {model}'s tasks are in bin {label}, but {ours:.0%} of the "
                "world's, so the overall rates don't compare. Give the table a shape column."
            )
    return None
