"""The verbs of a study's life: list, run, register, freeze, verify."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import sim
from sim.cli import options, output, reading
from sim.output.writer import check_folder


def list_(root: options.Root = None, json: options.Json = False) -> None:
    """List your studies and the bundled ones.

    Example: trajsim list
    """
    studies = sim.list_studies(root=root).to_dict("records")
    if json:
        return output.json({"studies": studies})
    return output.table(
        ("Study", "Status", "From", "Title"),
        [
            (s["study"], s["status"], "bundled" if s["bundled"] else "here", s["title"])
            for s in studies
        ],
    )


def run(
    study: options.Study,
    seed: options.Seed = None,
    changes: options.Set = None,
    threads: options.Threads = None,
    out: options.Out = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit 1 unless every claim passes and every control works.")
    ] = False,
    root: options.Root = None,
    json: options.Json = False,
) -> None:
    """Test a study's claims, and print the verdicts.

    With --seed, --set or an unregistered plan, the run is exploratory. PATH is PARAMETER (in
    every family), FAMILY.PARAMETER, a size such as tasks, or replicates.

    Example: trajsim run mypcbench --set claude.shortcut=0.1 --out try
    """
    settings = options.assignments(changes)
    if out:
        check_folder(out, ["results.json", "measurements.csv"])
    with output.progress(study) as progress:
        result = sim.run(
            study, root=root, seed=seed, set=settings, threads=threads, progress=progress
        )
        if out:
            result.write(out)
    if json:
        output.json(result.to_dict())
    else:
        output.show(result.summary())
        _print_standing(result)
        output.report_in(out)
    _note_changed_files(result)
    if strict and not result.holds:
        raise Exit(1)


def _note_changed_files(result: "sim.Result") -> None:
    from sim.studies.usage import changed_files, doubts_about_draws

    study = result._setting.study
    for doubt in doubts_about_draws(study):
        output.warn(doubt)
    if edits := changed_files(study):
        output.warn(
            f"Since registration, {'; '.join(edits)}. The report says so. Your own worlds keep "
            f'their registered defaults until: trajsim register {study.name} --reason "…"',
            label="note",
        )


def _print_standing(result: "sim.Result") -> None:
    from sim.freezing.stored import stored_files

    data = result.to_dict()
    if data["exploratory"]:
        registered = result._setting.study.is_registered
        cause = "--seed or --set changes the run" if registered else "this plan is not registered"
        output.say(f"Exploratory: {cause}.", "yellow")
    elif stored_files(result._setting.study) == result.files:
        output.say("It matches the frozen outputs.", "green")
    elif data["frozen_fingerprint"]:
        output.say(
            f"It differs from the frozen outputs. See: trajsim verify {data['study']}", "red"
        )


def _print_changes(changes: list[str]) -> None:
    from sim.studies.record import listed

    for line in listed(changes).split("\n")[1:]:
        output.say(line, wrap=False)


def register(
    study: options.Study,
    reason: options.Reason = None,
    upgrade: Annotated[
        bool, Option("--upgrade", help="Move an older registration up to the newest format.")
    ] = False,
    root: options.Root = None,
    json: options.Json = False,
) -> None:
    """Register a study's plan, before running it.

    This records the plan and the digests of the study's files, and pins its worlds. A change to
    any of them takes --reason.

    Example: trajsim register my_study
    """
    with output.progress(study):
        done = sim.register(study, reason=reason, upgrade=upgrade, root=root)
    for warning in done.warnings:
        output.warn(warning)
    if json:
        return output.json({"study": study} | done.to_dict())
    output.say(f"{study}: {done.status}.", "bold")
    _print_changes(done.changes)
    output.say(f"Plan hash: {done.plan_sha256}", wrap=False)
    if done.status != "unchanged":
        if done.files:
            output.say("Files recorded:")
            _print_changes(list(done.files))
        for note in done.notes:
            output.say(note)
        output.say("Commit prereg/ now, as proof of the date. Then:")
        output.say(f"trajsim freeze {study}", wrap=False)
    return None


def freeze(
    study: options.Study,
    reason: options.Reason = None,
    threads: options.Threads = None,
    root: options.Root = None,
    json: options.Json = False,
) -> None:
    """Regenerate a registered study's outputs/STUDY/.

    It shows which numbers changed. Different results or changed files take --reason.

    Example: trajsim freeze my_study
    """
    with output.progress(study) as progress:
        done = sim.freeze(study, reason=reason, root=root, threads=threads, progress=progress)
    _note_changed_files(done.result)
    if json:
        return output.json(done.result.to_dict() | {"status": done.status, "changes": done.changes})
    output.show(done.result.summary())
    moved = "" if done.status == "frozen" else " No values changed."
    if done.changes:
        moved = " Recorded as an amendment:"
    output.say(f"Wrote {done.folder}.{moved}", "bold", wrap=False)
    _print_changes(done.changes)
    if done.status != "unchanged":
        output.say("Commit it together with prereg/.")
    return None


@options.with_flags(reading.VERDICTS | reading.READING)
def verify(
    studies: Annotated[
        list[str] | None,
        Argument(metavar="STUDY", help="Names from `trajsim list`.", show_default=False),
    ] = None,
    results: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="The real experiment's results: did the claims come true?"),
    ] = None,
    under: Annotated[
        str | None,
        Option(metavar="NAME", help="The what-if that --results were run under, or none."),
    ] = None,
    threads: options.Threads = None,
    root: options.Root = None,
    json: options.Json = False,
    **how: Any,
) -> None:
    """Recompute frozen studies and compare the bytes.

    Without a name: every frozen study in your folder or, if it has no studies, the bundled ones.

    Example: trajsim verify mypcbench
    """
    from sim.freezing.verify import registered_only

    with output.progress("verify") as progress:
        how |= {"results": results or None, "under": under}
        checks = sim.verify(*studies or [], root=root, threads=threads, progress=progress, **how)
    ok = all(check.ok for check in checks)
    if json:
        output.json({"ok": ok, "studies": [check.to_dict() for check in checks]})
    else:
        for check in checks:
            status = "verified" if check.ok else f"FAILED: {check.cause}"
            output.say(f"{check.study}: {status}", "green" if check.ok else "red")
            output.say(f"  {check.message}", wrap=False)
            _print_changes([str(check.fingerprint)] if check.ok else check.changes)
            for line in check.checked:
                output.item("  Checked:", f"{line}.")
            for line in check.notes:
                output.item("  Note:", line)
            if check.outcomes:
                _print_outcomes(check.study, check.outcomes, root)
    for name in [] if studies else registered_only(root):
        output.warn(f"{name} is registered, but has no frozen outputs to verify.", label="note")
    if not ok or any(each["came_true"] is False for each in checks[0].outcomes):
        raise Exit(1)


def _print_outcomes(name: str, outcomes: Sequence[dict[str, Any]], root: Path | None) -> None:
    from sim.freezing.outcomes import outcome_blocks
    from sim.studies.report.labels import Labels
    from sim.studies.study import load

    study = load(name, root)
    output.say()
    output.blocks(outcome_blocks(outcomes, Labels.of(study.plan, study.families)))
