"""The user's own files that a study uses besides its plan and its experiment.

These are the modules that the experiment imports, the data that it reads, and the posterior draws
beside the plan. Each goes by its path from the study's root folder.
"""

import glob
import hashlib
from collections.abc import Iterable
from pathlib import Path

from sim.core.errors import InputError
from sim.output.files import is_inside
from sim.studies.experiment import digest
from sim.studies.study import Study

MAX_FILE_MB = 2000


def text_digest(content: bytes) -> str:
    """A sha256 that git's conversion of a text file's line ends does not change."""
    is_text = b"\0" not in content
    return hashlib.sha256(content.replace(b"\r\n", b"\n") if is_text else content).hexdigest()


def digests(root: Path, names: Iterable[str]) -> dict[str, str]:
    """The digest of each of the named files that exists."""
    found = {}
    for name in sorted(set(names)):
        path = root / name
        if not path.is_file():
            continue
        if path.stat().st_size > MAX_FILE_MB * 10**6:
            raise InputError(
                f"{path}: a study's file is over the limit of {MAX_FILE_MB:,} MB. "
                "Give the experiment an extract of it."
            )
        found[name] = text_digest(path.read_bytes())
    return found


def companions(study: Study) -> list[str]:
    """The files that are part of a study by their name alone: prereg/NAME.posterior.*."""
    paths = set(study.plan_path.parent.glob(f"{glob.escape(study.name)}.posterior.*"))
    paths.discard(study.posterior_path)
    if study.draws is not None:
        paths.add(study.posterior_path)
    return sorted(map(study.name_of, paths))


def present_digests(study: Study, names: Iterable[str]) -> dict[str, str]:
    """Of the named files and the companions. The draws are the study's, saved yet or not."""
    draws = study.name_of(study.posterior_path)
    found = digests(study.root, {*names, *companions(study)} - {draws})
    if study.draws is not None:
        found[draws] = text_digest(study.draws)
    return dict(sorted(found.items()))


def registered_contents(study: Study) -> dict[str, bytes]:
    """The registered modules and data inside the study's folder, which a copy of it needs."""
    names = study.registration.files if study.registration else {}
    return {
        name: (study.root / name).read_bytes()
        for name in names
        if is_inside(name) and name not in companions(study) and (study.root / name).is_file()
    }


def changed_files(study: Study) -> list[str]:
    """A line for each file that is not as it was registered, the experiment included."""
    record = study.registration
    if record is None:
        return []
    changes = []
    if study.experiment_changed:
        changes.append(f"{study.name_of(study.experiment_path)} changed")
    if record.format == 1:
        return changes
    return changes + file_differences(record.files, present_digests(study, record.files))


def code_digests(study: Study, names: Iterable[str]) -> dict[str, str]:
    """Of the named files and the experiment, whose own name changes when a study is copied."""
    return digests(study.root, names) | {"the experiment": digest(study.source)}


def doubts_about_draws(study: Study) -> list[str]:
    """Why the adopted draws may be stale, where trajsim can't be sure enough to refuse them."""
    adopted = study.posterior
    if adopted is None:
        return []
    refit = f"trajsim tune {study.name} --adopt"
    files = adopted.basis.files
    if files and (edits := file_differences(files, code_digests(study, files))):
        return [
            f"Since the draws were fitted, {'; '.join(edits)}. If that changes how the paper's "
            f"figures are simulated, the draws are stale. To fit again: {refit}"
        ]
    if adopted.basis.terms:
        return []
    for fitted in adopted.parameters:
        free = study.plan.tune.free
        bounds = [free[path] for path in free if f".{fitted.name}".endswith(f".{path}")]
        if bounds and [fitted.bound_low, fitted.bound_high] not in bounds:
            return [
                f"The draws are stale: the bounds of {fitted.name} have changed since they were "
                f"fitted. To fit again: {refit}"
            ]
    return [
        "Release 0.2 adopted these draws, and did not record a figure's se, the sizes or "
        f"same_tasks. If you have changed one since, fit again: {refit}"
    ]


def file_differences(old: dict[str, str], new: dict[str, str]) -> list[str]:
    changes = []
    for name in old | new:
        if name not in new:
            changes.append(f"{name} was removed")
        elif name not in old:
            changes.append(f"{name} was added")
        elif old[name] != new[name]:
            changes.append(f"{name} changed")
    return changes
