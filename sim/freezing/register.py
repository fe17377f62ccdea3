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
from sim.output.files import PathLike, locked, write_text
from sim.output.writer import written_names
from sim.studies.experiment import digest
from sim.studies.plan import NEWEST_FORMAT
from sim.studies.posterior import varied_in
from sim.studies.record import (
    Amendment,
    Freeze,
    PinnedWorld,
    Registration,
    differences,
    listed,
)
from sim.studies.result import SUMS, sha256
from sim.studies.running import check_measurements, control_settings
from sim.studies.setting import Setting
from sim.studies.study import Study, locate
from sim.studies.usage import changed_files, digests, file_differences
from sim.studies.verdicts import fitted_but_called_held_out


class _Outcome(NamedTuple):
    status: str
    """registered, amended or unchanged."""
    plan_sha256: str
    changes: list[str]


class Registered(_Outcome):
    """A tuple of three, as it was released. What was added since is reached by name."""

    warnings: Sequence[str] = ()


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
    with amendable(study, root) as found:
        if found.registration is None:
            record, changes = _first(found, stated(reason))
        else:
            record, changes = _amended(found, found.registration, stated(reason), upgrade)
        status = "unchanged"
        if record != found.registration:
            write_text(found.record_path, record.text())
            status = "amended" if found.registration else "registered"
        done = Registered(status, record.plan_sha256, changes)
        done.warnings = fitted_but_called_held_out(found.plan)
        return done


@contextmanager
def amendable(name: str, root: PathLike | None) -> Iterator[Study]:
    """The study, which no other `register` or `freeze` may change until this block ends."""
    at = locate(name, root)
    at.require_writable()
    with locked(at.record_path.with_name(f".{at.name}.trajsim.lock")):
        yield Study.read(at)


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
    plan = "this plan" if results.get("plan_sha256") == study.plan_hash else "another plan"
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
    new_format = NEWEST_FORMAT if upgrade else old.format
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


def revised(study: Study, new_format: int) -> tuple[Registration, list[str]]:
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

    additions: dict[str, Any] = {"format": new_format}
    if new_format > 1:
        # A file that only some replicates read is known from an earlier freeze, not from a trial.
        names = [*fresh.used_files(study), *(old.files if old else ())]
        additions |= {"files": digests(study.root, names), "frozen": _last_freeze(study)}
    record = _record(study).model_copy(update=additions)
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
    changes = differences(old.plan, new.plan)
    if not changes and not study.is_registered:
        changes.append("claims, controls or figures were reordered")
    changes += dict.fromkeys(edits + file_differences(old.files, new.files))
    if edits:
        changes += differences(*(each.model_dump(include={"worlds"}) for each in (old, new)))
    if old.format != new.format:
        changes.append(f"the registration's format: {old.format} → {new.format}")
    return changes


def _record(study: Study) -> Registration:
    worlds = {}
    for spec, model, pinned in study.worlds():
        defaults: dict[str, Any] = {
            key: field.get_default(call_default_factory=True)
            for key, field in model.model_fields.items()
            if not field.is_required()
        }
        worlds[spec] = PinnedWorld(version=model.version, defaults=defaults | pinned)
    return Registration(
        format=NEWEST_FORMAT,
        plan_sha256=study.plan_hash,
        experiment_sha256=digest(study.source),
        amendments=[],
        worlds=worlds,
        families={name: params.parameter_values() for name, params in study.families.items()},
        plan=study.content,
    )
