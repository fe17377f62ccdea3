"""The verb `predict`."""

from dataclasses import replace
from typing import Annotated

from typer import Argument

import sim
from sim.cli import options, output
from sim.output.writer import check_folder


def predict(
    study: options.Study,
    statistics: Annotated[
        list[str] | None,
        Argument(
            metavar="STATISTIC...",
            help="Such as success (the default), score, pass^8, rank or 'success[airline]'.",
            show_default=False,
        ),
    ] = None,
    changes: options.Set = None,
    vary: options.Vary = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    out: options.Out = None,
    root: options.Root = None,
    json: options.Json = False,
) -> None:
    """Answer a what-if over all the worlds that fit the data.

    First fit the study with `tune --adopt`. --set takes tasks, trials, stages (such as
    per_rubric, a judge), or a parameter (such as budget, retry.attempts, rubrics or stretch).
    --vary compares several settings, and says which are worth their cost.

    Example: trajsim predict tau pass^8 rank --set tasks=200
    """
    settings, axes = options.assignments(changes), options.axes(vary)
    if out:
        check_folder(out, ["predictions.csv", "predictions.png", "predictions.svg"])
    with output.progress(study) as progress:
        found = sim.predict(
            study,
            *statistics or [],
            set=settings,
            vary=axes,
            seed=seed,
            root=root,
            threads=threads,
            progress=progress,
        )
        if out:
            found.write(out)
    if json:
        output.json(found.to_dict())
    else:
        summary = found.summary()
        output.show(replace(summary, notes=()))
        output.report_in(out)
    for warning in found.warnings:
        output.warn(warning)
