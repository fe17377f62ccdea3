"""The end of the report: the registration, the measurements' names, and the parameters."""

from collections.abc import Mapping
from typing import Any

from sim.output.document import Block, Code, Paragraph, Table
from sim.output.text import counted
from sim.studies.record import Registration
from sim.studies.report import amendments
from sim.studies.report.evidence import Evidence, assignments, listed
from sim.studies.study import Study
from sim.studies.usage import changed_files, companions

_LONGEST_VALUE = 300
_MAX_COLUMNS = 6
"""Of values in one table of parameters, so that it fits a page."""


def registration(evidence: Evidence) -> list[Block]:
    study, data = evidence.study, evidence.data
    record = study.registration
    fingerprint = Code(data["fingerprint"], "Fingerprint (sha256 of SHA256SUMS)")
    if record is None or not study.is_registered:
        return [fingerprint, "This plan is not registered."]
    return [
        fingerprint,
        Code(record.plan_sha256, "Plan hash"),
        "A hash proves no date; version control does.",
        _state_of_files(study, record),
        *_data_files(study),
        *amendments.blocks(study, record),
    ]


def _state_of_files(study: Study, record: Registration) -> Block:
    if edits := changed_files(study):
        return Paragraph(f"{'; '.join(edits)}.", "The study has changed since registration:", "bad")
    files = ["the plan", "the experiment"] if study.source else ["the plan"]
    if record.files:
        files.append(counted(len(record.files), "other file"))
    when = "registration or the last amendment" if record.amendments else "registration"
    return f"Unchanged since {when}: {listed(files)}."


def _data_files(study: Study) -> list[Block]:
    rows = list(data_files(study).items())
    caption = "The data files that the study reads. A text file is hashed with Unix line ends."
    return [Table(["File", "sha256"], rows, caption, "data")] if rows else []


def data_files(study: Study) -> dict[str, str]:
    """The digests of the registered files that are neither code nor a posterior's draws."""
    files = study.registration.files if study.registration else {}
    draws = companions(study)
    return {name: sha for name, sha in files.items() if not (name.endswith(".py") or name in draws)}


def names(evidence: Evidence) -> list[Block]:
    """The name behind each label of the report's tables."""
    plan, label = evidence.plan, evidence.labels.label
    shown = dict.fromkeys([*plan.claim_measurements(), *(f.measurement for f in plan.paper)])
    rows = [[label(name), name] for name in shown if label(name) != name]
    if not rows:
        return []
    caption = "What the plan and measurements.csv call each measurement."
    return [Table(["Label", "Name"], rows, caption, "names")]


def parameters(evidence: Evidence) -> list[Block]:
    """For each world, what its families share, then tables of what differs."""
    by_world: dict[str, dict[str, dict[str, str]]] = {}
    for family, params in evidence.families.items():
        values = {path: _value(value) for path, value in params.parameter_values().items()}
        by_world.setdefault(f"{params.name}, version {params.version}", {})[family] = values
    shown: list[Block] = []
    for world, families in by_world.items():
        shown += _parameters_of(world, families)
    return shown


def _parameters_of(world: str, families: Mapping[str, Mapping[str, str]]) -> list[Block]:
    paths = dict.fromkeys(path for values in families.values() for path in values)
    by_path = {path: [values.get(path, "–") for values in families.values()] for path in paths}
    shared = {path: values[0] for path, values in by_path.items() if len(set(values)) == 1}
    differing = {path: values for path, values in by_path.items() if path not in shared}
    text = f"Used by {listed(list(families))}."
    if shared:
        text += f" {'Shared' if len(families) > 1 else 'Values'}: {assignments(shared)}."
    shown: list[Block] = [Paragraph(text, f"{world}.")]
    if not differing:
        return shown

    grid = [["Parameter", *families], *([path, *values] for path, values in differing.items())]
    if len(differing) < len(families):
        grid = [list(column) for column in zip(*grid, strict=True)]
        grid[0][0] = "Family"
    for start in range(1, len(grid[0]), _MAX_COLUMNS):
        header, *rows = ([row[0], *row[start : start + _MAX_COLUMNS]] for row in grid)
        shown.append(Table(header, rows, f"Parameters that differ between families: {world}."))
    return shown


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key}:{count}" for key, count in value.items())
    if isinstance(value, list) and len(str(value)) > _LONGEST_VALUE:
        return f"{len(value):,} entries, in the plan"
    return f"{value:g}" if isinstance(value, float) else str(value) or "none"
