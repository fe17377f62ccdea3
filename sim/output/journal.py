"""Changing several files as one, so that after a kill they are all old or all new.

1. A list of the changes is written, and then a draft beside each file.
2. Renaming the list to the journal's name commits the changes.
3. Each draft takes its file's place, and the journal is deleted.

Whoever reads the files first calls `complete`, which finishes step 3 for a writer that was killed.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sim.output.files import digest_of, draft_of, drafting, is_inside, locked, swap_in, sync_folder

Changes = dict[Path, str | bytes | None]
"""Each file's new content, or None to delete it."""


@contextmanager
def changing(journal: Path) -> Iterator[Changes]:
    """Hold the journal's lock, and then make the changes that the block has filled in.

    The files are in the journal's folder, or below it.
    """
    with locked(_lock_of(journal)):
        _replay(journal)
        _discard(journal)
        changes: Changes = {}
        yield changes
        try:
            if changes:
                _commit(journal, changes)
        finally:
            _discard(journal)
        _replay(journal)


def complete(journal: Path) -> None:
    """Finish the changes that a killed writer had committed, if there are any."""
    if journal.exists():
        with locked(_lock_of(journal)):
            _replay(journal)


def _lock_of(journal: Path) -> Path:
    return journal.with_name(f"{journal.name}.lock")


def _commit(journal: Path, changes: Changes) -> None:
    entries = [
        (path.relative_to(journal.parent).as_posix(), digest_of(path.resolve()), content is None)
        for path, content in changes.items()
    ]
    with drafting(journal) as stream:
        json.dump(entries, stream)
    for path, content in changes.items():
        if content is not None:
            with drafting(path) as stream:
                stream.buffer.write(content.encode() if isinstance(content, str) else content)
    _sync_folders(changes)
    swap_in(journal)
    sync_folder(journal.parent)


def _replay(journal: Path) -> None:
    entries = _entries(journal)
    for path, digest_before, is_deleted in entries:
        # What the user has saved there since a kill is the user's.
        if path.exists() and digest_of(path.resolve()) != digest_before:
            draft_of(path).unlink(missing_ok=True)
        elif is_deleted:
            path.unlink(missing_ok=True)
        elif draft_of(path).exists():
            swap_in(path)
    _sync_folders(path for path, _, _ in entries)
    journal.unlink(missing_ok=True)


def _discard(journal: Path) -> None:
    """Clear away the drafts of changes that were never committed."""
    for path, _, _ in _entries(draft_of(journal)):
        with suppress(OSError):  # the fault that stopped the write is the one to report
            draft_of(path).unlink()
    draft_of(journal).unlink(missing_ok=True)


def _entries(listing: Path) -> list[tuple[Path, str | None, bool]]:
    """A list that is missing or half written names no file."""
    try:
        return [
            (listing.parent / name, digest_before, is_deleted)
            for name, digest_before, is_deleted in json.loads(listing.read_bytes())
            if is_inside(name)
        ]
    except (FileNotFoundError, ValueError, TypeError, AttributeError):
        return []


def _sync_folders(paths: Iterable[Path]) -> None:
    for folder in {path.resolve().parent for path in paths}:
        sync_folder(folder)
