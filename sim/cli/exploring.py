"""The verb `sweep`."""

import logging
from typing import Annotated

from typer import Option

import sim
from sim.cli import options, output


def sweep(
    study: options.Study,
    vary: options.Vary = None,
    jitter: Annotated[
        float | None,
        Option(
            metavar="FRACTION",
            parser=options.fraction,
            help="Instead, move every parameter by up to this.",
        ),
    ] = None,
    samples: Annotated[int, Option(metavar="N", help="Cells to try under --jitter.")] = 100,
    changes: options.Set = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    out: options.Out = None,
    root: options.Root = None,
    json: options.Json = False,
) -> None:
    """Map where each claim holds, over a grid or under jitter.

    With --out, finished cells are kept, and the same command resumes after a kill.

    Example: trajsim sweep mypcbench --vary claude.shortcut=0:0.4:9 --out map
    """
    axes = options.axes(vary)
    if scheduler:
        logging.disable(logging.ERROR)  # Dask logs a traceback for each lost connection
    with output.progress(study) as progress:
        done = sim.sweep(
            study,
            vary=axes,
            jitter=jitter,
            samples=samples,
            set=options.assignments(changes),
            seed=seed,
            out=out,
            scheduler=scheduler,
            root=root,
            threads=threads,
            progress=progress,
        )
    if done.resumed:
        output.warn(f"{done.resumed:,} cells were already finished.", label="resumed")
    if json:
        return output.json(done.to_dict())
    output.show(done.summary())
    output.report_in(out)
    return None
