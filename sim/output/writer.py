"""The one writer of folders of results. It replaces and deletes only files that it wrote.

A manifest in the folder lists those files with their digests, so a file that the user has since
edited counts as the user's. The files and the manifest change as one, through a journal.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from sim.core.errors import InputError
from sim.output.files import digest_of, is_inside, naming, refuse_frozen
from sim.output.journal import Changes, changing, complete
from sim.output.text import json_text

REPORT = "report.md"
MANIFEST = ".trajsim.json"
_JOURNAL = ".trajsim.journal"
# Release 0.1 kept no manifest, and ended its reports with this.
_OLD_SIGNATURE = b"<!-- Written by trajsim. -->"

Manifest = dict[str, dict[str, str]]
"""For each file's path within the folder, its `sha256` and the `kind` of result that it is of."""


def check_folder(folder: Path, names: Iterable[str] = (), inputs: Iterable[Path] = ()) -> None:
    """Refuse now, before long work, what `write_folder` would refuse afterwards.

    Args:
        folder: Where the results will go.
        names: Files that will be written, besides the report.
        inputs: Files that the work reads.
    """
    _require_folder(folder)
    refuse_frozen(folder, folder)
    names = [REPORT, *names]
    _refuse_inputs(folder, names, inputs)
    complete(folder / _JOURNAL)
    if not _old_report(folder):
        for name in names:
            _require_replaceable(folder, name, _manifest(folder))


def write_folder(
    folder: Path, files: Mapping[str, str | bytes], kind: str, *, inputs: Iterable[Path] = ()
) -> None:
    """Write all of `files` or, if one would replace a file of the user's, none.

    Args:
        folder: Where to write. It is made if need be.
        files: Each file's content, by its path within the folder.
        kind: Files of an earlier write of this kind are deleted, unless they are written again.
        inputs: Files to keep even if trajsim wrote them, because the result came from them.
    """
    with changing_folder(folder) as changes:
        changes |= folder_changes(folder, files, kind, inputs=list(inputs))


@contextmanager
def changing_folder(folder: Path) -> Iterator[Changes]:
    """Hold the folder's lock, for a write that depends on what the folder has now."""
    _require_folder(folder)
    refuse_frozen(folder, folder)
    with naming(folder), changing(folder / _JOURNAL) as changes:
        yield changes


def folder_changes(
    folder: Path,
    files: Mapping[str, str | bytes],
    kind: str,
    *,
    inputs: Collection[Path] = (),
    restored: Collection[str] = (),
) -> Changes:
    """What `write_folder` would change. The files in `restored` are replaced even if edited."""
    _require_folder(folder)
    _refuse_inputs(folder, files, inputs)
    contents = {
        name: content.encode() if isinstance(content, str) else content
        for name, content in files.items()
    }
    manifest = _manifest(folder)
    for name in [*restored, *_from_old_release(folder, contents)]:
        # An edited file may be restored, but is never merely deleted.
        if name in manifest and name not in contents:
            continue
        if is_inside(name) and (digest := digest_of(folder / name)):
            manifest[name] = {"kind": kind, "sha256": digest}

    changes: Changes = {}
    listed: Manifest = {}
    for name, entry in manifest.items():
        if entry["kind"] != kind or _is_among(folder / name, inputs):
            listed[name] = entry
        elif name not in contents and _is_replaceable(folder, name, manifest):
            changes[folder / name] = None
    for name, content in contents.items():
        listed[name] = {"kind": kind, "sha256": hashlib.sha256(content).hexdigest()}
        if digest_of(folder / name) != listed[name]["sha256"]:
            _require_replaceable(folder, name, manifest)
            changes[folder / name] = content
    return changes | {folder / MANIFEST: json_text({"files": dict(sorted(listed.items()))})}


def written_names(folder: Path) -> list[str]:
    """The files that trajsim has written in the folder, whether or not they were edited since."""
    return list(_manifest(folder))


def _manifest(folder: Path) -> Manifest:
    """A manifest that is missing or spoilt claims no file."""
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())["files"]
        return {
            name: {"kind": entry["kind"], "sha256": entry["sha256"]}
            for name, entry in listed.items()
            if is_inside(name)
        }
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _is_replaceable(folder: Path, name: str, manifest: Manifest) -> bool:
    path = folder / name
    if not os.path.lexists(path):
        return True
    return name in manifest and manifest[name]["sha256"] == digest_of(path)


def _require_replaceable(folder: Path, name: str, manifest: Manifest) -> None:
    _require_folder((folder / name).parent)
    if _is_replaceable(folder, name, manifest):
        return
    cause = "was edited after trajsim wrote it" if name in manifest else "trajsim did not write"
    raise InputError(
        f"Writing to {folder} would replace your {folder / name}, which {cause}. "
        "Choose a new folder, or move that file."
    )


def _old_report(folder: Path) -> bytes:
    """The report, if a release that kept no manifest wrote it."""
    report = folder / REPORT
    if (folder / MANIFEST).exists() or not report.is_file():
        return b""
    content = report.read_bytes()
    return content if content.rstrip().endswith(_OLD_SIGNATURE) else b""


def _from_old_release(folder: Path, contents: Mapping[str, bytes]) -> list[str]:
    """An old report with the same title came from the same command, and so did its files."""
    old = _old_report(folder)
    if not old or REPORT not in contents:
        return []
    same_title = old.splitlines()[0] == contents[REPORT].splitlines()[0]
    return list(contents) if same_title else [REPORT]


def _require_folder(folder: Path) -> None:
    """Refuse a place where no folder is, and none can be made."""
    for place in folder, *folder.parents:
        if place.is_symlink() and not place.exists():
            raise InputError(f"{place}: this link leads nowhere. Remove it, or make its folder.")
        if place.exists() and not place.is_dir():
            raise InputError(f"{place}: this is a file. Give the name of a folder, or move it.")


def _is_among(path: Path, others: Iterable[Path]) -> bool:
    return path.exists() and any(other.exists() and path.samefile(other) for other in others)


def _refuse_inputs(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    inputs = list(inputs)
    for name in names:
        if _is_among(folder / name, inputs):
            raise InputError(
                f"Writing to {folder} would replace {folder / name}, which is an input. "
                "Choose a new folder."
            )
