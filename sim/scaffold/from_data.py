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
from sim.papers.budgets import checked_budget
from sim.papers.effort import effort_of
from sim.papers.from_results import paper_of, scored
from sim.papers.judged import as_judged, labels_of
from sim.papers.table import TableOptions, read_paper
from sim.papers.tasks import kinds_of
from sim.parsing.refusal import flag, with_every_problem
from sim.scaffold.choices import choices_for
from sim.scaffold.evidence import FigureKinds
from sim.scaffold.writing import plan_text
from sim.studies import catalogue
from sim.studies.running import check_measurements
from sim.studies.setting import Setting
from sim.studies.study import Location, Study

_FOR_TABLES_ONLY = ("units", "n", "ignore")
_MOST_AGENTS_WITH_STEPS = 40  # each has up to nine free parameters, and a posterior takes 400


def from_table(table: Any, options: Mapping[str, Any]) -> FigureKinds:
    options = dict(options)
    for key in options.keys() - vars(TableOptions()).keys():
        raise InputError(
            f"{flag(key)} is for --results. A table's columns get their roles with --column "
            "ROLE=NAME."
        )
    if isinstance(trials := options.get("trials"), str) and trials.isdecimal():
        options["trials"] = int(trials)  # for results, the same flag names a column
    return with_every_problem(lambda mended: _with_tasks(read_paper(table, **mended)), options)


def _with_tasks(paper: Paper) -> FigureKinds:
    source = paper.figures[0].source
    if not paper.models:
        raise InputError(
            f"{source}: a table of measurements is for `tune --targets`. To start a study, give a "
            "row for each model, with the columns model, n and a statistic such as success."
        )
    return FigureKinds(paper, kinds_of(paper.bins, source))


def from_results(results: Any, options: Mapping[str, Any]) -> FigureKinds:
    for key in options.keys() & set(_FOR_TABLES_ONLY):
        raise InputError(f"--{key} is for --table, and not for --results.")
    items = results if isinstance(results, list | tuple) else [results]
    names = [Path(item).absolute().name for item in items if isinstance(item, str | os.PathLike)]
    source = names[0] if names else "result rows"
    if len(names) > 1:
        source += f" and {len(names) - 1} more"
    options = dict(options)
    budget = options.pop("budget", None)
    budget = None if budget is None else checked_budget(budget)
    named = options | dict(options.get("columns") or {})
    is_judged = bool(named.get("judge") or named.get("human"))
    if is_judged and not (named.get("judge") and named.get("human")):
        raise InputError(
            "A judge is fitted to its verdicts and to human labels, so give both --judge and "
            "--human. With no labels, give the verdicts' column with --score."
        )
    results = sim.read(results, **options)
    notes = results.notes
    if not is_judged and results.has("judge") and results.has("human"):
        notes.append("To fit a judge to the verdicts and the labels, give --judge and --human.")
    rows = as_judged(results, source, notes) if is_judged else results
    rows, trials = scored(rows, source, notes)
    paper, kinds = paper_of(rows, trials, source, notes)
    labels = labels_of(rows, trials, source) if is_judged else None
    if labels:
        paper.figures.extend(labels.figures)
    paper = paper._replace(account=results.origin.account if results.origin else None)
    return FigureKinds(paper, kinds, effort_of(rows, trials, budget, source), labels)


def _usual_world(evidence: FigureKinds) -> str:
    """The rubric world suits data by apps, but has no groups, lengths, prices or fitted budget."""
    is_general = (
        evidence.is_binned_by("length")
        or any(chosen.names for chosen in evidence.bins)
        or (evidence.effort and evidence.effort.is_budget_stated)
    )
    return "rubric" if evidence.is_binned_by("apps") and not is_general else "benchmark"


def _for_world(evidence: FigureKinds, world: str) -> FigureKinds:
    """The evidence with the figures of steps and spending that this world can be fitted to."""
    paper, effort = evidence.paper, evidence.effort
    figures = list(zip(paper.figures, evidence.parsed, strict=True))
    limit = None
    if world != "benchmark":
        limit = "only in the world benchmark"
        unpriced = [f for f, s in figures if not s.about.adds_up or s.quantity == "steps"]
        if world == "rubric" and len(unpriced) < len(figures):
            note = "Cost, tokens and seconds are left out. To fit them, give --world benchmark."
            paper = paper._replace(figures=unpriced, notes=[*paper.notes, note])
    elif len(paper.models) > _MOST_AGENTS_WITH_STEPS:
        limit = f"for {_MOST_AGENTS_WITH_STEPS} agents at most"
    if effort is None:
        return replace(evidence, paper=paper)
    if limit and effort.is_budget_stated:
        raise InputError(f"--budget: steps under a budget are fitted {limit}.")
    if limit:
        note = f"Only mean steps are fitted, so don't ask about budgets. More is fitted {limit}."
        return replace(evidence, paper=paper._replace(notes=[*paper.notes, note]), effort=None)
    others = [figure for figure, statistic in figures if not statistic.about.adds_up]
    paper = paper._replace(figures=others + effort.figures, notes=paper.notes + effort.notes)
    return replace(evidence, paper=paper)


def plan_for(at: Location, evidence: FigureKinds, world: str | None) -> tuple[str, list[str]]:
    """The plan's text, which has been tried; and what the user should know about it."""
    world = world or _usual_world(evidence)
    name, version = catalogue.split_version(world)
    model = catalogue.find_model(name, version, catalogue.bundled_modules(name))
    if not issubclass(model, World):
        raise InputError(f"--world {world}: that is no world. `trajsim params` lists them.")
    evidence = _for_world(evidence, name)
    paper, kinds, choices = evidence.paper, evidence.kinds, choices_for(model(), evidence)
    text = plan_text(at.name, world, paper, sum(kind["count"] for kind in kinds), choices)
    study = Study(at.name, at.root, False, text, "", None)
    try:
        check_measurements(replace(Setting.of(study), seed=0))
    except InputError as error:
        reason = str(error).removeprefix(f"{at.plan_path}: ")
        raise InputError(f"The world {world} can't give these figures: {reason}") from None
    return text, [*paper.notes, *choices.assumptions]
