"""Seeing which of the user's files a process reads."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from sim.core.errors import InputError
from sim.studies.experiment import is_installed
from sim.studies.result import SUMS
from sim.studies.study import Study
from sim.studies.usage import companions

_SYSTEM_FOLDERS = ("/dev", "/etc", "/lib", "/proc", "/sys", "/usr", "/System", "/Library")
_CACHE_VARIABLES = ("MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
_COMPILED_SUFFIXES = (".pyc", ".nbi", ".nbc")
# Arrow opens files in C++, but first passes their paths through one of these.
_ARROWS_PATH_FUNCTIONS = ("_stringify_path", "encode_file_path")


class FileWatcher:
    """Notes the files that this process opens from now on.

    Python cannot remove an audit hook, so only a process that exists for the purpose makes one.
    """

    def __init__(self, is_thorough: bool) -> None:
        """Only a thorough watcher sees what Arrow opens, and SQLite's `file:` addresses."""
        self.is_thorough = is_thorough
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._given_to_arrow: dict[str, dict[str, int]] = {}
        if is_thorough:
            self._watch_arrow()
        self._modules_before = set(sys.modules)
        sys.addaudithook(self._notice)

    @contextmanager
    def looking_away(self) -> Iterator[None]:
        read = set(self._read)
        yield
        self._read = read

    def _notice(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "sqlite3.connect") or isinstance(arguments[0], int):
            return
        name = os.fsdecode(arguments[0])
        if self.is_thorough and event != "open" and name.startswith("file:"):
            name = url2pathname(urlsplit(name).path)
        path = _absolute(name)
        is_fresh = event == "open" and arguments[2] & (os.O_TRUNC | os.O_EXCL | os.O_APPEND)
        if is_fresh:
            self._written.add(path)
        elif path not in self._written:
            self._read.add(path)

    def _watch_arrow(self) -> None:
        import pyarrow  # noqa: F401 (its other modules take these functions from those loaded here)

        for name, module in list(sys.modules.items()):
            for function in _ARROWS_PATH_FUNCTIONS:
                if name.startswith("pyarrow") and function in vars(module):
                    setattr(module, function, self._noting(getattr(module, function)))

    def _noting(self, convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def noted(given: Any) -> Any:
            converted = convert(given)
            path = _absolute(os.fsdecode(converted))
            if converted and path not in self._given_to_arrow:
                self._given_to_arrow[path] = _change_times(Path(path))
            return converted

        return noted

    def used_by(self, study: Study) -> list[str]:
        """The user's files among those read or imported, and those that the study declares."""
        paths = set(self._read)
        for given, before in self._given_to_arrow.items():
            # Arrow does not say whether it reads or writes, but what it reads stays as it was.
            untouched = before.items() & _change_times(Path(given)).items()
            paths |= {path for path, _ in untouched} - self._written
        for name in sys.modules.keys() - self._modules_before:
            if file := getattr(sys.modules[name], "__dict__", {}).get("__file__"):
                paths.add(_absolute(file))
        names = {_users_name(Path(path), study.root) for path in paths if Path(path).is_file()}
        # A discussion that calls `result.to_dict()` reads the last freeze's sums: no input.
        own = (study.plan_path, study.experiment_path, study.record_path, study.outputs / SUMS)
        names -= set(map(study.name_of, own))
        return sorted({*filter(None, names), *_declared(study), *companions(study)})


def _absolute(path: str) -> str:
    return os.path.abspath(path)  # noqa: PTH100 (links stay unresolved)


def _change_times(path: Path) -> dict[str, int]:
    """Of a file, or of each file in a data set's folder, where Arrow skips the hidden ones."""
    files = path.rglob("[!._]*") if path.is_dir() else [path]
    return {str(file): file.stat().st_mtime_ns for file in files if file.is_file()}


def _declared(study: Study) -> list[str]:
    """The experiment's TRAJSIM_FILES: those that compiled code opens, which Python does not see."""
    declared = getattr(study.module, "TRAJSIM_FILES", [])
    if not isinstance(declared, list | tuple):
        raise InputError(f"{study.experiment_path}: TRAJSIM_FILES must be a list of paths.")
    names = [Path(str(name)).as_posix() for name in declared]
    for name in names:
        if not (study.root / name).is_file():
            raise InputError(
                f"{study.experiment_path}: TRAJSIM_FILES names {name}, which is no file. "
                "Give its path from the folder that has prereg/."
            )
    return names


def _users_name(path: Path, root: Path) -> str | None:
    """The path from `root`, or None for a file of Python, a package, the system or a cache."""
    if is_installed(path) or path.suffix in _COMPILED_SUFFIXES:
        return None
    caches = [Path(os.environ[name]) for name in _CACHE_VARIABLES if os.environ.get(name)]
    if any(
        path.is_relative_to(cache) and not root.absolute().is_relative_to(cache) for cache in caches
    ):
        return None
    for home in root.absolute(), root.resolve():
        if path.is_relative_to(home):
            return path.relative_to(home).as_posix()
    if any(
        path.is_relative_to(folder) for folder in (*_SYSTEM_FOLDERS, sys.prefix, sys.base_prefix)
    ):
        return None
    home = root.resolve()
    relative = Path(os.path.relpath(path, home)) if path.drive == home.drive else path
    if any(part.startswith(".") and part != ".." for part in relative.parts):
        return None
    return relative.as_posix()
