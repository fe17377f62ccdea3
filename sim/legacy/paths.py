"""Released import paths, such as `sim.rng`, whose modules now live in a folder."""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "sim.errors": "sim.core.errors",
    "sim.figures": "sim.output.figures",
    "sim.files": "sim.output.files",
    "sim.jit": "sim.core.jit",
    "sim.parallel": "sim.core.parallel",
    "sim.params": "sim.model",
    "sim.rng": "sim.core.rng",
    "sim.tables": "sim.legacy.tables",
    "sim.text": "sim.output.text",
}


class MovedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Importing an old path gives the very module at the new one."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in MOVED:
            return None
        return importlib.util.spec_from_loader(name, self)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
