"""Reading text, locking, and writing one file so that a kill leaves the old one whole."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import TextIO

from sim.core.errors import InputError

PathLike = str | os.PathLike[str]
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)
_WAIT_MINUTES = 10


def read_text(path: Path, limit_mb: int = 10) -> str:
    with _reading(path, limit_mb):
        return path.read_text(encoding="utf-8-sig")


def read_bytes(path: Path, limit_mb: int) -> bytes:
    with _reading(path, limit_mb):
        return path.read_bytes()


@contextmanager
def _reading(path: Path, limit_mb: int) -> Iterator[None]:
    try:
        if path.stat().st_size > limit_mb * 10**6:
            raise InputError(f"{path}: the file is over the limit of {limit_mb:,} MB.")
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def digest_of(path: Path) -> str | None:
    """None for anything but a regular file: trajsim writes no links."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def is_inside(name: str) -> bool:
    """Whether a stored path stays within the folder that it is relative to."""
    path = PurePosixPath(name.replace("\\", "/"))
    return not (path.is_absolute() or Path(name).drive or ".." in path.parts)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process or thread holds the lock file `path`, and hold it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(_system_lock(path))
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            path.unlink(missing_ok=True)
            held.enter_context(_marker_lock(path.with_suffix(".held")))
        yield


@contextmanager
def _system_lock(path: Path) -> Iterator[None]:
    """The system releases this lock when its holder is killed.

    The holder deletes the file, so whoever was waiting checks that the file it has locked is
    still the one at `path`.
    """
    from filelock import FileLock

    while True:
        with path.open("ab") as awaited, FileLock(path, fallback_to_soft=False):
            if not _is_at(awaited.fileno(), path):
                continue
            try:
                yield
            finally:
                with suppress(OSError):  # Windows deletes no file that is open
                    path.unlink()
            return


def _marker_lock(path: Path) -> AbstractContextManager[object]:
    """Without flock, the file's existence is the lock. Only its own machine sees a holder die."""
    from filelock import SoftFileLock, Timeout

    try:
        return SoftFileLock(path).acquire(timeout=60 * _WAIT_MINUTES)
    except Timeout:
        raise InputError(
            f"{path} has kept this command waiting for {_WAIT_MINUTES} minutes. If no other "
            "trajsim is writing there, delete that file."
        ) from None


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Give a failed write a place: the error for a full disk names none."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise


def draft_of(path: Path) -> Path:
    """Beside the file that `path` leads to, so that a symbolic link stays one.

    The name is always the same, so the next write clears away a draft that a kill left.
    """
    real = path.resolve()
    return real.with_name(f".{real.name}.trajsim.draft")


@contextmanager
def drafting(path: Path) -> Iterator[TextIO]:
    """Open the draft of `path`. When the block ends, the draft is on the disk."""
    draft = draft_of(path)
    draft.parent.mkdir(parents=True, exist_ok=True)
    with draft.open("w", encoding="utf-8", newline="") as stream:
        with suppress(OSError):  # the file may be new, or its file system have no permissions
            shutil.copymode(path, draft)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def swap_in(path: Path) -> None:
    """One rename, which unlike `os.rename` and `shutil.move` also replaces a file on Windows."""
    draft_of(path).replace(path.resolve())


def sync_folder(folder: Path) -> None:
    """Put a folder's names on the disk. Windows and some file systems have no such call."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Open a draft that takes the place of `path` once it is complete."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: this is not a regular file. Give the name of a file.")
    draft = draft_of(path)
    with naming(path), locked(draft.with_suffix(".lock")):
        try:
            with drafting(path) as stream:
                yield stream
            swap_in(path)
            sync_folder(draft.parent)
        finally:
            draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text)


def check_out_file(path: Path, suffix: str) -> None:
    """A mistake in the shell's completion must not replace a plan, a program or frozen data."""
    refuse_frozen(path, path.parent)
    refuse_frozen(path, path.resolve().parent)
    if path.is_file() and path.stat().st_size and path.resolve().suffix.lower() != suffix:
        raise InputError(f"{path} exists, and is no {suffix} file. Choose another name.")


def refuse_frozen(out: Path, folder: Path) -> None:
    """Refuse `out` if `folder` holds a study's frozen outputs, or is the place for them."""
    is_frozen = (folder / "SHA256SUMS").exists() and (folder / "provenance.json").exists()
    for place in folder.absolute(), folder.resolve():
        plan = place.parent.parent / "prereg" / f"{place.name}.toml"
        if is_frozen or (place.parent.name == "outputs" and plan.exists()):
            raise InputError(f"{out}: only `trajsim freeze` writes there. Choose another place.")
