"""A study's frozen files: reading them, checking their hashes, and comparing two sets."""

import csv
import io
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sim.core.errors import InputError
from sim.output.files import PathLike
from sim.output.text import FORMULA_STARTS
from sim.studies.plan import check_format
from sim.studies.record import Freeze, content_hash, differences
from sim.studies.result import MEASUREMENTS, RECORD_KEYS, RESULTS, SUMS, Result, sha256
from sim.studies.setting import Setting
from sim.studies.study import Location, Study, load
from sim.studies.verdicts import Summary

Files = Mapping[str, bytes]
PROVENANCE = "provenance.json"
_FROZEN = (MEASUREMENTS, RESULTS, SUMS)
# In results.json, null under these keys is an undefined number.
_NUMBERS = {"median", "mean", "se", "low", "high", "holds", "paper_se", "simulated", "z"}


def stored_files(at: Location) -> dict[str, bytes]:
    paths = {name: at.outputs / name for name in _FROZEN}
    stored = {name: path.read_bytes() for name, path in paths.items() if path.is_file()}
    check_format(results_of(stored), paths[RESULTS])
    return stored


def results_of(files: Files) -> dict[str, Any]:
    """results.json, or nothing if it is missing or spoilt."""
    with suppress(KeyError, ValueError, TypeError, RecursionError):
        return dict(json.loads(files[RESULTS]))
    return {}


def verdicts_of(files: Files) -> dict[str, str]:
    with suppress(KeyError, TypeError):
        return {claim["id"]: claim["verdict"] for claim in results_of(files)["claims"]}
    return {}


def with_unix_line_ends(files: Files) -> dict[str, bytes]:
    return {name: content.replace(b"\r\n", b"\n") for name, content in files.items()}


def damage(stored: Files) -> str | None:
    """How the files fall short of SHA256SUMS, whatever their line ends."""
    for name in _FROZEN:
        if name not in stored:
            return f"{name} is missing"
    unix = with_unix_line_ends(stored)
    for name in MEASUREMENTS, RESULTS:
        if f"{sha256(unix[name])}  {name}".encode() not in unix[SUMS].splitlines():
            return f"{name} does not match {SUMS}: one was edited"
    return None


def frozen_result(study: str, root: PathLike | None = None) -> Result:
    """A study's result, read from its frozen files. Nothing is recomputed.

    It has no `replicates`, since those are not frozen.

    Args:
        study: The study's name.
        root: The folder of studies.
    """
    found = load(study, root)
    stored = with_unix_line_ends(stored_files(found))
    if not stored:
        raise InputError(f"{study} is not frozen. First run: trajsim freeze {study}")
    if damage(stored) or not is_of_registration(found, stored):
        raise InputError(
            f"{found.outputs} does not match the study's plan and registration. "
            f"To see why: trajsim verify {study}"
        )
    data = json.loads(stored[RESULTS], object_hook=_undefined_as_nan)
    return Result(Setting.of(found), data, _summaries(stored), None)


def is_of_registration(study: Study, stored: Files) -> bool:
    """Whether these files were frozen from the study's plan, under its present registration."""
    record, results = study.registration, results_of(stored)
    if record is None or not study.is_registered or results.get("format") != record.format:
        return False
    if record.format == 1:
        return results.get("plan_sha256") == record.plan_sha256
    is_last_freeze = record.frozen is not None and record.frozen.fingerprint == sha256(
        stored.get(SUMS, b"")
    )
    return is_last_freeze and results.get("registration_sha256") == record.terms_sha256


def _undefined_as_nan(entry: dict[str, Any]) -> dict[str, Any]:
    return entry | {key: math.nan for key in _NUMBERS & entry.keys() if entry[key] is None}


def _rows(files: Files) -> list[dict[str, Any]]:
    text = files.get(MEASUREMENTS, b"").decode(errors="replace")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def _summaries(files: Files) -> dict[str, Summary]:
    summaries = {}
    for row in _rows(files):
        name = row["measurement"]
        if name.startswith("'") and name[1:].startswith(FORMULA_STARTS):
            name = name[1:]
        mean, se, low, high = (float(row[key] or "nan") for key in ("mean", "se", "low", "high"))
        summaries[name] = Summary(mean, se, low, high, int(row["undefined"]))
    return summaries


def _numbers(files: Files) -> dict[str, Any]:
    """What the files say, less what they say about the registration."""
    measured = {
        row.pop("measurement", ""): {str(key): _number(cell) for key, cell in row.items()}
        for row in _rows(files)
    }
    results = {key: value for key, value in results_of(files).items() if key not in RECORD_KEYS}
    return {"measured": measured} | results


def _number(text: Any) -> Any:
    with suppress(ValueError, TypeError):
        return float(text)
    return text


def freeze_of(files: Files, readable: Mapping[str, str]) -> Freeze:
    """What a registration keeps of a freeze. `readable` has the report's and figures' digests."""
    return Freeze(
        fingerprint=sha256(files[SUMS]),
        numbers_sha256=numbers_digest(files),
        verdicts=verdicts_of(files),
        files=dict(readable),
    )


def numbers_digest(files: Files) -> str:
    return content_hash(_numbers(files))


def moved_numbers(old: Files, new: Files) -> list[str]:
    """What differs between two sets of frozen files: verdicts first, then means, then the rest."""

    def rank(line: str) -> tuple[bool, bool]:
        return not (line.startswith("claims") and ".verdict: " in line), ".mean: " not in line

    before, after = _numbers(old), _numbers(new)
    changes = sorted(differences(before, after), key=rank)
    old_names, new_names = list(before["measured"]), list(after["measured"])
    if old_names != new_names and sorted(old_names) == sorted(new_names):
        changes.append("the measurements are returned in another order")
    return changes
