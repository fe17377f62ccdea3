"""Registering a plan, and amending the registration."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from sim.core.errors import InputError
from sim.freezing import fresh
from sim.freezing.stored import (
    damage,
    freeze_of,
    results_of,
    stored_files,
    verdicts_of,
    with_unix_line_ends,
)
from sim.output.files import PathLike, naming
from sim.output.journal import Changes, changing
from sim.output.writer import written_names
from sim.studies.experiment import digest
from sim.studies.plan import NEWEST_FORMAT
from sim.studies.record import (
    Amendment,
    Format,
    Freeze,
    PinnedWorld,
    Registration,
    content_hash,
    differences,
    listed,
    plan_differences,
    plan_digest,
)
from sim.studies.result import SUMS, sha256
from sim.studies.running import check_measurements, control_settings
from sim.studies.setting import Setting, varied_in
from sim.studies.study import Study, locate
from sim.studies.usage import changed_files, doubts_about_draws, file_differences, present_digests
from sim.studies.verdicts import fitted_but_called_held_out

_UNTRACED = (
    "trajsim records the files that Python, Arrow and SQLite open. It can't trace those of other "
    "compiled libraries (such as h5py, polars or DuckDB) or of other programs, nor environment "
    "variables or the network. List any such file under TRAJSIM_FILES in the experiment."
)


class _Outcome(NamedTuple):
    status: str
    """registered, amended or unchanged."""
    plan_sha256: str
    changes: list[str]


class Registered(_Outcome):
    """A tuple of three, as it was released. What was added since is reached by name."""

    files: Sequence[str] = ()
    """The user's files that are recorded, besides the plan and the experiment."""
    notes: Sequence[str] = ()
    """What a registration can't record."""
    warnings: Sequence[str] = ()

    def to_dict(self) -> dict[str, object]:
        added = {"files": self.files, "notes": self.notes, "warnings": self.warnings}
        return self._asdict() | added


def register(
    study: str, *, reason: str | None = None, upgrade: bool = False, root: PathLike | None = None
) -> Registered:
    """Record a study's plan and the digests of its files, and pin its worlds.

    Args:
        study: The study's name.
        reason: Why a registered study has changed. It is recorded as an amendment.
        upgrade: Move a registration of an older format up to the newest. Then freeze again.
        root: Your folder of studies.
    """
    with amending(study, root) as (found, writes):
        record, changes = next_record(found, reason, upgrade)
        status = "unchanged"
        if record != found.registration:
            writes[found.record_path] = record.text()
            status = "amended" if found.registration else "registered"
        done = Registered(status, record.plan_sha256, changes)
        done.files = list(record.files)
        done.notes = [_UNTRACED] if found.source else []
        done.warnings = fitted_but_called_held_out(found.plan) + doubts_about_draws(found)
    return done


@contextmanager
def amending(name: str, root: PathLike | None) -> Iterator[tuple[Study, Changes]]:
    """The study, which no other command may change meanwhile, and the files to write as one."""
    at = locate(name, root)
    at.require_writable()
    with naming(at.root), changing(at.journal_path) as writes:
        yield Study.read(at), writes


def next_record(study: Study, reason: str | None, upgrade: bool) -> tuple[Registration, list[str]]:
    """What `register` would record, and how that differs from the last record."""
    if study.registration is None:
        return _first(study, stated(reason))
    return _amended(study, study.registration, stated(reason), upgrade)


def stated(reason: str | None) -> str | None:
    return reason if reason and reason.strip() else None


def under(study: Study, record: Registration) -> Study:
    return replace(study, record_text=record.text())


def _first(study: Study, reason: str | None) -> tuple[Registration, list[str]]:
    """A new record. Where outputs show that there was an earlier one, it says so."""
    stored = stored_files(study)
    results = results_of(stored)
    has_outputs = SUMS in stored or "plan_sha256" in results or written_names(study.outputs)
    if not has_outputs:
        return revised(study, NEWEST_FORMAT)
    hashes = study.plan_hash, content_hash(study.content)  # the second is that of formats 1 and 2
    plan = "this plan" if results.get("plan_sha256") in hashes else "another plan"
    if not reason:
        raise InputError(
            f"{study.outputs} was frozen from {plan}, and {study.record_path} is missing. Restore "
            f'it. If it is lost, say so: trajsim register {study.name} --reason "…"'
        )
    changes = [
        f"the registration was missing, and outputs had been frozen from {plan}",
        f"their fingerprint: {sha256(stored[SUMS]) if SUMS in stored else 'lost'}",
        *(f"their verdict on {claim}: {found}" for claim, found in verdicts_of(stored).items()),
    ]
    earlier = [] if damage(stored) else results.get("amendments", [])
    record, _ = revised(study, NEWEST_FORMAT)
    amendment = Amendment(of="registration", reason=reason, changes=changes)
    return record.amended(*map(Amendment.model_validate, earlier), amendment), changes


def _amended(
    study: Study, old: Registration, reason: str | None, upgrade: bool
) -> tuple[Registration, list[str]]:
    new_format: Format = NEWEST_FORMAT if upgrade else old.format
    edits = changed_files(study)
    if study.is_registered and new_format == old.format and not (edits and reason):
        return old, [f"{edit}; --reason records that" for edit in edits]
    record, changes = revised(study, new_format)
    if not reason and (edits or not study.is_registered):
        raise InputError(
            f"{study.plan_path} has changed since it was registered:{listed(changes)}\n"
            f'Say why, and it is recorded: trajsim register {study.name} --reason "…"'
        )
    reason = reason or f"Moved up to format {new_format}."
    return record.amended(Amendment(of="registration", reason=reason, changes=changes)), changes


def revised(study: Study, new_format: Format) -> tuple[Registration, list[str]]:
    """The record of the study as it is now, with its history, and how it differs from the last."""
    old, edits = study.registration, changed_files(study)
    # Release 0.1 registered such a plan, so one of its format gets only a warning.
    is_strict = new_format > 1 and study.plan.format > 1
    if is_strict and (mislabelled := fitted_but_called_held_out(study.plan)):
        raise InputError(
            f"{study.plan_path}: {mislabelled[0]} Give the claim the role fitted or, if the "
            "figure was never tuned to, mark the figure `held_out = true`."
        )
    if old and edits:
        study = _without_own_pins(study, old)

    # A trial on another seed catches a mistyped name, and peeks at no registered number.
    trial = Setting.of(study, study.plan.seed ^ 1)
    control_settings(trial)
    varied_in(trial)  # refuses draws that were fitted for another plan
    check_measurements(trial)

    additions: dict[str, Any] = {}
    if new_format > 1:
        # A file that only some replicates read is known from an earlier freeze, not from a trial.
        names = [*fresh.files_to_register(study), *(old.files if old else ())]
        additions = {"files": present_digests(study, names), "frozen": _last_freeze(study)}
    record = _record(study, new_format).model_copy(update=additions)
    if old is None:
        return record, []
    return record.amended(*old.amendments), _changes(study, old, record, edits)


def _last_freeze(study: Study) -> Freeze | None:
    """From the record or, if that is lost or of format 1, from the outputs."""
    if study.registration and study.registration.frozen:
        return study.registration.frozen
    stored = with_unix_line_ends(stored_files(study))
    return None if damage(stored) else freeze_of(stored, {})


def _without_own_pins(study: Study, record: Registration) -> Study:
    """The user's worlds are part of the user's files, so their present defaults are registered."""
    own = {spec for spec, model, _ in study.worlds() if not model.__module__.startswith("sim.")}
    pins = {spec: pin for spec, pin in record.worlds.items() if spec not in own}
    return under(study, record.model_copy(update={"worlds": pins}))


def _changes(study: Study, old: Registration, new: Registration, edits: list[str]) -> list[str]:
    changes = plan_differences(old.plan, new.plan)
    if not changes and not study.is_registered:
        changes.append("claims, controls or figures were reordered")
    changes += dict.fromkeys(edits + file_differences(old.files, new.files))
    if edits:
        changes += differences(*(each.model_dump(include={"worlds"}) for each in (old, new)))
    if old.format != new.format:
        changes.append(f"the registration's format: {old.format} → {new.format}")
    return changes


def _record(study: Study, record_format: Format) -> Registration:
    worlds = {}
    for spec, model, pinned in study.worlds():
        defaults: dict[str, Any] = {
            key: field.get_default(call_default_factory=True)
            for key, field in model.model_fields.items()
            if not field.is_required()
        }
        worlds[spec] = PinnedWorld(version=model.version, defaults=defaults | pinned)
    return Registration(
        format=record_format,
        plan_sha256=plan_digest(study.content, record_format),
        experiment_sha256=digest(study.source),
        amendments=[],
        worlds=worlds,
        families={name: params.parameter_values() for name, params in study.families.items()},
        plan=study.content,
    )
