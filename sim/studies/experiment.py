"""Experiment files: loading them, and showing their errors at the user's own line."""

import errno
import hashlib
import importlib
import linecache
import math
import os
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from sim.core.errors import InputError
from sim.core.rng import derive
from sim.studies.plan import PaperFigure

SHARED_TASKS = ("same", "tasks")
"""The labels from which a replicate derives the seed of its shared tasks."""
_MODULE_PREFIX = "trajsim_experiment_"
_PACKAGE = Path(__file__).parent.parent
_INSTALLED = (_PACKAGE, Path(sysconfig.get_path("stdlib")))
_INSTALLED_PARTS = ("site-packages", "dist-packages", "__pycache__", ".dist-info", ".egg-info")
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_last_folders: list[str] = []
"""What loading the last experiment added to `sys.path`."""
_users_modules: set[str] = set()
"""The user's modules that experiments have imported."""


@dataclass(frozen=True)
class Run:
    """What `measure` is given: one replicate of one setting."""

    families: Mapping[str, Any]
    """Each family's world or judge, by name."""
    sizes: Mapping[str, int]
    seed: int
    """This replicate's own seed."""
    paper: Sequence[PaperFigure] = ()
    """The plan's published figures."""
    claims_only: bool = False
    """Only the claims' measurements will be kept, so the others may be skipped."""
    _targets: Sequence[str] | None = None

    def wants(self, *words: str) -> bool:
        """False only in tuning, when no target's name contains any of `words`.

        Args:
            *words: Parts of the names of the measurements that you could skip.
        """
        targets = self._targets
        return targets is None or any(word in name for word in words for name in targets)

    @property
    def task_seed(self) -> int:
        """The seed of this replicate's tasks, for families that share them."""
        return derive(self.seed, *SHARED_TASKS)

    def seed_for(self, name: str) -> int:
        """A seed that is independent of every other name's: give each family its own.

        Args:
            name: Usually a family's name.
        """
        return derive(self.seed, name)


def measurements_of(returned: Any) -> dict[str, float]:
    """What `measure` returned, checked."""
    if not hasattr(returned, "items"):
        kind = type(returned).__name__
        raise InputError(f"measure(run) returned a {kind}. Return a dict of named numbers.")
    values = dict(returned.items())
    for name, value in values.items():
        if type(value) is float and type(name) is str:
            continue
        if not isinstance(name, str) or not isinstance(value, Real | np.bool_ | None):
            raise InputError(
                f"measure(run) returned {name!r}: {value!r:.60}. Give each name one number, "
                "or NaN where it is undefined."
            )
        values[name] = math.nan if value is None else float(value)
    return values


def digest(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()


def load_module(source: str, path: Path) -> ModuleType:
    """Run the source itself: no bytecode is cached, and a cluster's workers need no file."""
    module = ModuleType(_MODULE_PREFIX + digest(source)[:16])
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    linecache.cache[str(path)] = (len(source), None, source.splitlines(True), str(path))
    with _fresh_imports(path.absolute().parent), blamed_on(path, "on loading"):
        exec(compile(source, path, "exec"), module.__dict__)
    return module


@contextmanager
def _fresh_imports(folder: Path) -> Iterator[None]:
    """Let an experiment import the modules beside it, as they are now.

    A module that an earlier experiment imported may have been edited since, or be another
    study's module of the same name.
    """
    for name in _users_modules | _modules_in([str(folder), *_last_folders]):
        sys.modules.pop(name, None)
    sys.path[:] = [entry for entry in sys.path if entry not in _last_folders]
    importlib.invalidate_caches()
    path_before, modules_before = list(sys.path), set(sys.modules)
    sys.path.append(str(folder))
    # Cached bytecode would miss an edit that keeps the file's size, made within a second.
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        yield
    finally:
        sys.dont_write_bytecode = usual
        added = [entry for entry in sys.path if entry not in path_before]
        _last_folders[:] = [entry for entry in added if not is_installed(Path(entry))]
        _users_modules.clear()
        _users_modules.update(_modules_in([str(folder.parent), *_last_folders]) - modules_before)


def _modules_in(folders: Sequence[str]) -> set[str]:
    """The imported modules whose source is the user's, and is in one of the folders."""
    starts = tuple(f"{form}{os.sep}" for at in folders for form in (at, Path(at).resolve()))
    names = set()
    for name, module in list(sys.modules.items()):
        file = str(getattr(module, "__dict__", {}).get("__file__"))
        is_source_there = file.startswith(starts) and file.endswith(".py")
        is_program = name == "__main__" or name.startswith(_MODULE_PREFIX)
        if is_source_there and not is_program and not is_installed(Path(file)):
            names.add(name)
    return names


def is_installed(path: Path) -> bool:
    """Whether a file belongs to Python, to trajsim or to an installed package."""
    if path.is_relative_to(_PACKAGE / "experiments"):  # a wheel's bundled studies are like a user's
        return False
    if any(path.is_relative_to(folder) for folder in _INSTALLED):
        return True
    return any(part.endswith(_INSTALLED_PARTS) for part in path.parts)


def experiment_of(model: type) -> Path | None:
    """The experiment file that defines a class, if one does."""
    own = model.__module__.startswith(_MODULE_PREFIX)
    return Path(str(sys.modules[model.__module__].__file__)) if own else None


@contextmanager
def blamed_on(path: Path, when: str) -> Iterator[None]:
    """Turn whatever the experiment raises into a message that shows its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno in _DISK_FULL:
            raise  # no fault of the experiment's
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        reason = str(error)
        if isinstance(error, SyntaxError) and error.filename == str(path):
            lines, reason = [error.lineno], error.msg
        place, code = f"{path}", ""
        if lines and lines[-1]:
            place += f", line {lines[-1]}"
            code = f"\n    {linecache.getline(str(path), lines[-1]).strip()}"
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{place}, {when}: {kind}{reason}{code}") from error
