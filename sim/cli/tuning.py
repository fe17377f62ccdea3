"""The verb `tune`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

import sim
from sim.cli import options, output
from sim.cli.reading import TABLES
from sim.core.errors import InputError


def _bounds(text: str) -> tuple[str, list[float] | None]:
    """What one --free flag says."""
    if "=" not in text:
        return text, None
    path, _, numbers = text.rpartition("=")
    try:
        low, high = map(float, numbers.split(":"))
    except ValueError:
        path = ""
    if not path:
        raise InputError(f"--free {text!r}: write PATH=LOW:HIGH, with numbers.")
    return path.strip(), [low, high]


@options.with_flags(TABLES)
def tune(
    study: options.Study,
    targets: Annotated[
        Path | None, Option(metavar="FILE", help="A table of targets, in place of the plan's.")
    ] = None,
    free: Annotated[
        list[str] | None,
        Option(metavar="PATH[=LOW:HIGH]", help="A parameter to fit, in place of the plan's list."),
    ] = None,
    units: Annotated[
        str | None, Option(metavar="percent|fraction", help="For a table that leaves it open.")
    ] = None,
    posterior: Annotated[
        bool | None,
        Option(
            help="Find every world that fits, not only the best. By default, as the plan says.",
            show_default=False,
        ),
    ] = None,
    hold_out: Annotated[
        list[str] | None,
        Option(metavar="STATISTIC", help="Predict these cells, and don't fit them. Repeatable."),
    ] = None,
    ranges: Annotated[
        bool, Option(help="In least squares, find the range that fits about as well.")
    ] = True,
    adopt: Annotated[
        bool, Option("--adopt", help="Write the fit, the free list and the draws into the study.")
    ] = False,
    reason: options.Reason = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    out: options.Out = None,
    root: options.Root = None,
    json: options.Json = False,
    **reading: Any,
) -> None:
    """Fit parameters to a paper's figures, and show what those leave open.

    PATH is PARAMETER (each family its own), FAMILY.PARAMETER, or shared.PARAMETER (one value for
    all). --out also gets a proposed plan. Only --adopt changes the study's own.

    Example: trajsim tune tau --adopt
    """
    from sim.studies.study import load, locate
    from sim.tuning.adopting import check_adopting
    from sim.tuning.proposal import fault_of, proposal_in

    check_adopting(load(study, root), adopt, reason)
    inputs = [targets] if targets else []
    proposal = proposal_in(out, locate(study, root), inputs) if out else None
    bounds = dict(map(_bounds, free or []))
    with output.progress(study) as progress:
        fit = sim.tune(
            study,
            targets=targets,
            free=bounds,
            units=units,
            posterior=posterior,
            hold_out=hold_out or (),
            ranges=ranges,
            seed=seed,
            root=root,
            threads=threads,
            progress=progress,
            **reading,
        )
        if out:
            fit.write(out)
        data = fit.to_dict()
        adoption = fit.adopt(reason) if adopt else None
    if fit.account:
        data["account"] = fit.account.to_dict()
    if adoption:
        data["adopted"] = [str(path) for path in adoption.files]
        if not fit.fits:
            output.warn("The fit was adopted, though it does not match the figures.")
    if proposal and (fault := fault_of(proposal)):
        output.warn(fault)
    if json:
        return output.json(data)
    if fit.account:
        output.say(fit.account.sentence())
    output.show(fit.summary())
    if proposal:
        output.report_in(out)
        output.say(f"Proposed plan: {proposal.plan_path}", wrap=False)
    if adoption:
        output.say()
        for path in adoption.files:
            output.say(f"Wrote {path}", wrap=False)
        output.say(
            f"Next: trajsim {'freeze' if adoption.amended else 'predict'} {study}", wrap=False
        )
    return None
