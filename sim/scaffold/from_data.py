"""A plan for a paper's table or for result files."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import sim
from sim.core.errors import InputError
from sim.model import World
from sim.papers import Paper
from sim.papers.from_results import paper_of
from sim.papers.table import TableOptions, read_paper
from sim.papers.tasks import Kind, kinds_of
from sim.parsing.refusal import flag, with_every_problem
from sim.scaffold.choices import FigureKinds, choices_for
from sim.scaffold.writing import plan_text
from sim.studies import catalogue
from sim.studies.running import check_measurements
from sim.studies.setting import Setting
from sim.studies.study import Location, Study

_FOR_TABLES_ONLY = ("units", "n", "ignore")


def from_table(table: Any, options: Mapping[str, Any]) -> tuple[Paper, list[Kind]]:
    options = dict(options)
    for key in options.keys() - vars(TableOptions()).keys():
        raise InputError(
            f"{flag(key)} is for --results. A table's columns get their roles with --column "
            "ROLE=NAME."
        )
    if isinstance(trials := options.get("trials"), str) and trials.isdecimal():
        options["trials"] = int(trials)  # for results, the same flag names a column
    return with_every_problem(lambda mended: _with_tasks(read_paper(table, **mended)), options)


def _with_tasks(paper: Paper) -> tuple[Paper, list[Kind]]:
    source = paper.figures[0].source
    if not paper.models:
        raise InputError(
            f"{source}: a table of measurements is for `tune --targets`. To start a study, give a "
            "row for each model, with the columns model, n and a statistic such as success."
        )
    return paper, kinds_of(paper.bins, source)


def from_results(results: Any, options: Mapping[str, Any]) -> tuple[Paper, list[Kind]]:
    for key in options.keys() & set(_FOR_TABLES_ONLY):
        raise InputError(f"--{key} is for --table, and not for --results.")
    items = results if isinstance(results, list | tuple) else [results]
    names = [Path(item).absolute().name for item in items if isinstance(item, str | os.PathLike)]
    source = names[0] if names else "result rows"
    if len(names) > 1:
        source += f" and {len(names) - 1} more"
    rows = sim.read(results, **options)
    paper, kinds = paper_of(rows, source)
    return paper._replace(account=rows.origin.account if rows.origin else None), kinds


def plan_for(
    at: Location, paper: Paper, kinds: list[Kind], world: str | None
) -> tuple[str, list[str]]:
    """The plan's text, which has been tried; and what the user should know about it."""
    evidence = FigureKinds(paper, kinds)
    if world is None:
        general = evidence.is_binned_by("length") or any(chosen.names for chosen in evidence.bins)
        world = "rubric" if evidence.is_binned_by("apps") and not general else "benchmark"
    name, version = catalogue.split_version(world)
    model = catalogue.find_model(name, version, catalogue.bundled_modules(name))
    if not issubclass(model, World):
        raise InputError(f"--world {world}: that is no world. `trajsim params` lists them.")
    choices = choices_for(model(), evidence)
    text = plan_text(at.name, world, paper, sum(kind["count"] for kind in kinds), choices)
    study = Study(at.name, at.root, False, text, "", None)
    try:
        check_measurements(replace(Setting.of(study), seed=0))
    except InputError as error:
        reason = str(error).removeprefix(f"{at.plan_path}: ")
        raise InputError(f"The world {world} can't give these figures: {reason}") from None
    return text, [*paper.notes, *choices.assumptions]
