"""Freezing a study's outputs."""

import json
import platform
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sim import __version__
from sim.core.errors import InputError
from sim.core.jit import fresh_kernels
from sim.core.parallel import Progress, no_progress
from sim.freezing import fresh
from sim.freezing.register import amending, revised, stated, under
from sim.freezing.stored import (
    PROVENANCE,
    Files,
    damage,
    freeze_of,
    moved_numbers,
    numbers_digest,
    results_of,
    stored_files,
    verdicts_of,
    with_unix_line_ends,
)
from sim.output.files import PathLike
from sim.output.journal import Changes
from sim.output.presentable import saved_files
from sim.output.text import json_text, markdown
from sim.output.writer import folder_changes, written_names
from sim.studies.record import Amendment, Registration, differences, listed, plan_differences
from sim.studies.result import SUMS, Result
from sim.studies.running import run_study
from sim.studies.study import Study
from sim.studies.usage import changed_files, file_differences, present_digests, text_digest

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Frozen(NamedTuple):
    status: str
    """frozen, replaced or unchanged."""
    folder: Path
    changes: list[str]
    result: Result

    def _repr_markdown_(self) -> str:
        status = markdown(f"Outputs {self.status}: {self.folder}")
        return f"{status}\n\n{self.result._repr_markdown_()}"

    def plot(self, name: str | None = None) -> "Figure":
        """Draw one of the report's figures.

        Args:
            name: The figure's file name without its ending. By default, the first figure.
        """
        return self.result.plot(name)


def freeze(
    study: str,
    *,
    reason: str | None = None,
    root: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
) -> Frozen:
    """Run a registered study, and write its results and report to outputs/STUDY/.

    Args:
        study: The study's name.
        reason: Why the results, or the files that the study uses, have changed. It is needed
            only if they have, and is recorded as an amendment.
        root: Your folder of studies.
        threads: How many threads to use. All cores by default.
        progress: Called with the work done and the work in all.
    """
    with amending(study, root) as (found, writes), fresh_kernels():
        return _freeze(found, writes, stated(reason), threads, progress)


def _freeze(
    study: Study, writes: Changes, reason: str | None, threads: int | None, progress: Progress
) -> Frozen:
    stored, saved_record = with_unix_line_ends(stored_files(study)), study.record_text
    record, edits = _require_registered(study, stored), []
    was_frozen = bool(stored or record.frozen)
    if record.format > 1 and (edits := changed_files(study)):
        _require_reason(study, reason, "The study's files have changed since registration", edits)
        record, edits = revised(study, record.format)
        study = under(study, record)

    result = run_study(study, threads, progress)
    used = _require_repeatable(study, result, threads)
    if record.format > 1:
        files = present_digests(study, [*record.files, *used])
        if unrecorded := file_differences(record.files, files):
            _require_reason(
                study, reason, "The registration does not cover these files", unrecorded
            )
            record, edits = record.model_copy(update={"files": files}), edits + unrecorded

    moved = _moved(record, stored, result.files)
    if moved:
        _require_reason(study, reason, f"The results differ from those of {study.outputs}", moved)
    if reason and (changes := edits + moved):
        record = record.amended(
            Amendment(of="results" if moved else "registration", reason=reason, changes=changes)
        )

    result = result.recorded_in(under(study, record))
    writes |= _files_of(study, record, result, saved_record)
    status = "replaced" if was_frozen else "frozen"
    if stored.get(SUMS) == result.files[SUMS]:
        status = "unchanged"
    return Frozen(status, study.outputs, edits + moved, result)


def _require_registered(study: Study, stored: Files) -> Registration:
    record, name = study.registration, study.name
    if record is None:
        raise InputError(f"{study.plan_path} is not registered. First run: trajsim register {name}")
    if not study.is_registered:
        raise InputError(
            f"{study.plan_path} has changed since it was registered:"
            f"{listed(plan_differences(record.plan, study.content))}\n"
            f'Undo that, or amend it: trajsim register {name} --reason "…"'
        )
    if not damage(stored) and not record.follows(results_of(stored)):
        raise InputError(
            f"{study.outputs} was frozen under a registration that {study.record_path} does not "
            "continue. Restore that registration from version control. If it is lost, delete "
            f'this one and run: trajsim register {name} --reason "…"'
        )
    return record


def _require_reason(study: Study, reason: str | None, what: str, changes: list[str]) -> None:
    if not reason:
        raise InputError(
            f"{what}:{listed(changes)}\n"
            f'Say why, and it is recorded: trajsim freeze {study.name} --reason "…"'
        )


def _require_repeatable(study: Study, result: Result, threads: int | None) -> list[str]:
    """Refuse a study that a new process does not reproduce. Returns the files that it used."""
    if not study.source:  # only trajsim's own code ran
        return []
    again = fresh.rerun(study, threads)
    if again.files != result.files:
        raise InputError(
            f"{study.experiment_path}: a second run, in a new process, gives other numbers, so the "
            f"study could never verify:{listed(moved_numbers(result.files, again.files)[:3])}\n"
            "Take all randomness from run.seed, and keep no state between replicates."
        )
    return again.used


def _moved(record: Registration, stored: Files, new: Files) -> list[str]:
    """How the new results differ from the last frozen ones, even if those were deleted."""
    last = record.frozen
    if last is None:
        is_same = not stored or stored.get(SUMS) == new[SUMS]
        return [] if is_same else moved_numbers(stored, new)
    if last.numbers_sha256 == numbers_digest(new):
        return []
    if last.numbers_sha256 == numbers_digest(stored):
        return moved_numbers(stored, new)
    return [
        *differences({"verdict": last.verdicts}, {"verdict": verdicts_of(new)}),
        f"the earlier outputs were deleted or edited; their fingerprint was {last.fingerprint}",
    ]


def _files_of(
    study: Study, record: Registration, result: Result, saved_record: str | None
) -> Changes:
    files = saved_files(result.document())
    if record.format > 1:
        readable = {
            name: text_digest(content.encode() if isinstance(content, str) else content)
            for name, content in files.items()
            if name not in result.files
        }
        record = record.model_copy(update={"frozen": freeze_of(result.files, readable)})
    files[PROVENANCE] = json_text(_provenance(sorted(files)))
    writes = folder_changes(study.outputs, files, "frozen", restored=_frozen_before(study))
    if record.text() != saved_record:
        writes[study.record_path] = record.text()
    return writes


def _provenance(names: list[str]) -> dict[str, object]:
    return {
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "trajsim": __version__,
        "packages": {name: version(name) for name in ("numba", "numpy", "scipy")},
        "files": names,
    }


def _frozen_before(study: Study) -> list[str]:
    """The files that the last freeze wrote."""
    names = written_names(study.outputs)
    stored = stored_files(study)
    if "plan_sha256" in results_of(stored):
        names += stored
    with suppress(OSError, ValueError, KeyError, TypeError):
        provenance = json.loads((study.outputs / PROVENANCE).read_bytes())
        names += [*map(str, provenance["files"]), PROVENANCE]
    return names
