"""Verifying a frozen study: check its files, recompute from nothing, and name any difference."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sim.core.errors import InputError
from sim.core.jit import fresh_kernels
from sim.core.parallel import Progress, no_progress
from sim.freezing.exported import inventory_of
from sim.freezing.stored import (
    Files,
    damage,
    frozen_result,
    is_of_registration,
    moved_numbers,
    results_of,
    stored_files,
    verdicts_of,
    with_unix_line_ends,
)
from sim.output.files import PathLike, read_text
from sim.output.text import counted, markdown
from sim.output.writer import REPORT
from sim.studies.record import (
    EditedRecord,
    Freeze,
    Registration,
    parse_record,
    plan_differences,
    reorderings,
)
from sim.studies.result import SUMS, sha256
from sim.studies.running import run_study
from sim.studies.study import Location, Study, locate, locations
from sim.studies.usage import changed_files, text_digest

_RESTORE = "Restore it from version control, or freeze again."
_REJECTED = (
    "The fit was rejected: no parameters could have produced the data, so don't rely on the "
    "study's predictions."
)


class _Outcome(NamedTuple):
    study: str
    cause: str | None
    """None, or one of those that docs/freezing.md lists."""
    message: str
    changes: list[str]
    fingerprint: str | None


class Verification(_Outcome):
    """A tuple of five, as it was released. What was added since is reached by name."""

    checked: Sequence[str] = ()
    """Each check that held, in order."""
    notes: Sequence[str] = ()
    """Amendments, changes that moved no number, and what could not be checked."""
    outcomes: Sequence[dict[str, Any]] = ()
    """With real results: for each claim about them, whether it came true."""

    @property
    def ok(self) -> bool:
        return self.cause is None

    def to_dict(self) -> dict[str, object]:
        found = {"checked": self.checked, "notes": self.notes, "outcomes": self.outcomes}
        return self._asdict() | {"ok": self.ok} | found


@dataclass
class _Failure(Exception):
    cause: str
    message: str
    changes: Sequence[str] = ()


def verify(
    *studies: str,
    root: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    results: Any = None,
    under: str | None = None,
    **options: Any,
) -> list[Verification]:
    """Check frozen studies against their registrations, and recompute them.

    Args:
        studies: Their names. By default the frozen studies in your folder or, if it has no
            studies, the bundled ones.
        root: Your folder of studies.
        threads: How many threads to use. All cores by default.
        progress: Called with the work done and the work in all.
        results: The real experiment's results, as `read` takes them. The study's claims are then
            checked against them too.
        under: The what-if that they were gathered under, if the claims name several; or "none".
        **options: How to read them, as for `read`.
    """
    chosen = [locate(name, root) for name in studies] or _every_frozen(root)
    if results is None and (under or options):
        raise InputError(f"--{next(iter(options), 'under')} goes with --results.")
    if results is not None and len(chosen) > 1:
        raise InputError("Name the one study that these results are for.")
    checks = []
    for index, at in enumerate(chosen):

        def overall(done: int, total: int, before: int = index) -> None:
            progress(before * total + done, len(chosen) * total)

        try:
            checks.append(_verify(Study.read(at), threads, overall))
        except EditedRecord as error:
            checks.append(Verification(at.name, "edited registration", str(error), [], None))
        except InputError as error:
            if len(chosen) == 1:
                raise
            checks.append(Verification(at.name, "broken", str(error), [], None))
    if results is not None and checks[0].ok:
        from sim.freezing.outcomes import outcomes  # which needs pandas, as nothing else here does
        from sim.readers.reading import read

        rows = read(results, **options)
        checks[0].outcomes = outcomes(frozen_result(chosen[0].name, root), rows, under, threads)
        account = [rows.origin.describe()] if rows.origin else []
        checks[0].notes = [*checks[0].notes, *account, *rows.notes]
    return checks


def _every_frozen(root: PathLike | None) -> list[Location]:
    known = list(locations(root).values())
    own = [at for at in known if not at.bundled]
    for record in sorted(Path(root or ".").glob("prereg/*.registration.json")):
        at = Location(record.name.removesuffix(".registration.json"), record.parent.parent, False)
        if not at.plan_path.exists():  # a frozen study whose plan is lost must fail
            own.append(at)
    if frozen := [at for at in own or known if _was_frozen(at)]:
        return frozen
    raise InputError("No study here is frozen. Freeze one, or name a bundled one: trajsim list")


def _was_frozen(at: Location) -> bool:
    if at.outputs.is_dir():
        return True
    if not at.record_path.exists():
        return False
    with suppress(InputError):
        return parse_record(read_text(at.record_path), at.record_path).frozen is not None
    return True  # a record that can't be read may be of a frozen study


def registered_only(root: PathLike | None) -> list[str]:
    """The user's studies that are registered and have no outputs."""
    own = (at for at in locations(root).values() if not at.bundled and at.record_path.exists())
    return [at.name for at in own if not at.outputs.is_dir()]


def _verify(study: Study, threads: int | None, progress: Progress) -> Verification:
    stored = stored_files(study)
    fingerprint = sha256(stored[SUMS]) if SUMS in stored else None
    checked: list[str] = []
    notes: list[str] = []
    try:
        checked += _check_export(study)
        record = _check_plan(study, stored)
        checked.append("the plan matches its registration")
        if study.posterior and not study.posterior.fits:
            notes.append(_REJECTED)
        notes += _history(record)
        edits = changed_files(study)
        notes += [f"Since registration, {edit}." for edit in edits]
        if not edits:
            checked.append(_files_checked(study, record))
        _check_data(study, record, stored)
        checked.append(f"the frozen data match {SUMS} and the registration")
        if record.frozen:
            checked.append(_check_report(study, record.frozen, notes))
        else:
            checked += _check_old_report(study, record, stored, notes)
            notes += _limits_of_format_1(study, record)
        _check_numbers(study, record, stored, threads, progress)
        checked.append("recomputing gives the same bytes")
        message = "Recomputed, and identical."
        if edits:
            message += " The study's files have changed since registration."
        outcome = Verification(study.name, None, message, [], fingerprint)
    except _Failure as failure:
        changes = list(failure.changes)
        outcome = Verification(study.name, failure.cause, failure.message, changes, fingerprint)
    outcome.checked, outcome.notes = checked, notes
    return outcome


def _check_export(study: Study) -> list[str]:
    """If the study is an export's copy, the export's page and numbers are checked too."""
    inventory = inventory_of(study)
    if inventory is None:
        return []
    if missing := inventory.missing_data(study.root):
        message = "The export left out files that the study reads. Ask its authors, and add them:"
        raise _Failure("missing data", message, missing)
    if edits := inventory.edits(study.root):
        raise _Failure("edited export", "The folder is not as it was exported.", edits)
    return [f"the export's {len(inventory.files):,} files are as trajsim wrote them"]


def _check_plan(study: Study, stored: Files) -> Registration:
    record = study.registration
    if not stored and record and record.frozen:
        message = f"{study.outputs} was frozen, and is gone. {_RESTORE}"
        raise _Failure("not frozen", message)
    if not stored:
        raise _Failure("not frozen", f"Nothing is in {study.outputs}. Freeze the study first.")
    if record is None:
        raise _Failure("changed plan", f"{study.record_path} is missing. Restore it.")
    if not study.is_registered:
        message = f"{study.plan_path} differs from its registration. Undo that, or amend it."
        raise _Failure("changed plan", message, plan_differences(record.plan, study.content))
    return record


def _history(record: Registration) -> list[str]:
    return [
        f"Amendment {count}, to the {amendment.of}: {' '.join(amendment.reason.split())}"
        for count, amendment in enumerate(record.amendments, 1)
    ]


def _files_checked(study: Study, record: Registration) -> str:
    if not study.source:
        return (
            f"{', '.join(record.files) or 'the plan'} is as registered, and there is no experiment"
        )
    if not record.files:
        return "the experiment is as registered"
    return f"the experiment and {counted(len(record.files), 'file')} that it uses are as registered"


def _check_data(study: Study, record: Registration, stored: Files) -> None:
    if fault := damage(stored):
        raise _Failure("edited output", f"In {study.outputs}, {fault}. {_RESTORE}")
    unix = with_unix_line_ends(stored)
    if converted := [name for name in stored if unix[name] != stored[name]]:
        raise _Failure(
            "changed line ends",
            f"In {study.outputs}, the line ends of {', '.join(converted)} are now CRLF; the "
            "numbers are untouched. Put `* text=auto eol=lf` in .gitattributes, and check the "
            "files out again.",
        )
    if is_of_registration(study, stored):
        return
    results = results_of(stored)
    if results.get("plan_sha256") != record.plan_sha256:
        raise _Failure("changed plan", "The plan was amended after the freeze. Freeze it again.")
    if record.frozen and results.get("registration_sha256") == record.terms_sha256:
        message = f"{study.outputs} is not the freeze that the registration records. {_RESTORE}"
        raise _Failure("edited output", message)
    raise _Failure(
        "changed registration",
        f"{study.record_path} is not the registration that the outputs were frozen under. "
        "If you amended it, freeze again. If not, restore it.",
    )


def _check_report(study: Study, frozen: Freeze, notes: list[str]) -> str:
    """Compare with what the freeze wrote, and not with what this release would write."""
    present = []
    for name, digest in frozen.files.items():
        path = study.outputs / name
        if not path.is_file():
            if name == REPORT:
                raise _Failure("edited report", f"{path} is missing. {_RESTORE}")
            notes.append(f"The figure {name} is missing.")
        elif text_digest(path.read_bytes()) != digest:
            raise _Failure("edited report", f"{path} was edited after the freeze. {_RESTORE}")
        else:
            present.append(name)
    if len(present) == 1:
        return f"{REPORT} is as it was frozen"
    return f"{REPORT} and {counted(len(present) - 1, 'figure file')} are as they were frozen"


def _check_old_report(
    study: Study, record: Registration, stored: Files, notes: list[str]
) -> list[str]:
    """Format 1 has no digest of the report, so look for rows that start `| ID | VERDICT |`."""
    path = study.outputs / REPORT
    if not path.is_file():
        notes.append(f"There is no {REPORT} to check.")
        return []
    report = path.read_text(encoding="utf-8", errors="replace")
    verdicts, found, changes = verdicts_of(stored), 0, []
    for claim, verdict in verdicts.items():
        row = rf"^\| {re.escape(markdown(claim))} \|\W*(pass|fail|inconclusive)\W*?\|"
        if shown := re.search(row, report, re.MULTILINE | re.IGNORECASE):
            found += 1
            if shown[1].lower() != verdict:
                changes.append(f"{claim}: {verdict} in the frozen data, {shown[1]} in the report")
    if changes:
        raise _Failure("edited report", f"{path} gives other verdicts. {_RESTORE}", changes)
    count = re.search(r"Amendments: (none|\d+)\.", report)
    if count and count[1] != str(len(record.amendments) or "none"):
        notes.append(f"{REPORT} does not show the registration's amendments. Freeze again.")
    if found < len(verdicts):
        notes.append(f"Some verdicts could not be found in {REPORT}.")
        return []
    return [f"{REPORT} gives the frozen verdicts"]


def _limits_of_format_1(study: Study, record: Registration) -> list[str]:
    notes = []
    # The record holds each family's parameters as well as the defaults that they came from.
    for name, recorded in record.families.items():
        present = study.families[name].parameter_values() if name in study.families else {}
        for key in sorted(recorded.keys() & present.keys()):
            if recorded[key] != present[key]:
                notes.append(
                    f"{name}.{key} was registered as {recorded[key]}, and is now {present[key]}: "
                    "the registration's pinned defaults seem to have been edited."
                )
    notes.append(
        "Format 1 records neither the other files that the experiment uses nor the report's "
        "text, so those were not checked."
    )
    return notes


def _check_numbers(
    study: Study, record: Registration, stored: Files, threads: int | None, progress: Progress
) -> None:
    with fresh_kernels():
        result = run_study(study, threads, progress)
    if result.files == stored:
        return
    moved = moved_numbers(stored, result.files)
    if reordered := reorderings(study.content, record.plan):  # no digest before format 3 sees it
        message = (
            f"Recomputing gives other numbers, and {study.record_path} has keys in another order "
            "than the plan, which can change them. If it was saved with sorted keys, restore it."
        )
        raise _Failure("changed registration", message, reordered + moved)
    message = f"The files match {SUMS}, but recomputing gives other numbers."
    raise _Failure("different computation", message, moved)
