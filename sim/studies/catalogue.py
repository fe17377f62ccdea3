"""Finding a world or a judge by its name, in an experiment file or in the package."""

import importlib
import pkgutil
from collections.abc import Iterable, Iterator
from types import ModuleType

from sim.core.errors import InputError, unknown
from sim.model import Params

_PACKAGES = ("sim.worlds", "sim.judges")


def defined_in(module: ModuleType) -> list[type[Params]]:
    classes = (item for item in vars(module).values() if isinstance(item, type))
    models = (model for model in classes if issubclass(model, Params))
    return [model for model in models if isinstance(getattr(model, "name", None), str)]


def bundled_modules(first: str = "") -> Iterator[ModuleType]:
    """Imported one by one, the likeliest first, so that a search loads little."""
    found = [
        (module.name != first, f"{package}.{module.name}")
        for package in _PACKAGES
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__)
    ]
    return (importlib.import_module(name) for _, name in sorted(found))


def split_version(spec: str) -> tuple[str, int | None]:
    """`NAME`, or `NAME@VERSION`."""
    name, _, version = spec.partition("@")
    if version and not version.isdecimal():
        raise InputError(f"{spec!r}: write a version like {name}@1.")
    return name, int(version) if version else None


def find_model(name: str, version: int | None, modules: Iterable[ModuleType]) -> type[Params]:
    """The class called `name` in the first module that has one; by default its latest version."""
    known: list[str] = []
    for module in modules:
        models = defined_in(module)
        known += [model.name for model in models]
        if versions := {model.version: model for model in models if model.name == name}:
            if version is None or version in versions:
                return versions[max(versions) if version is None else version]
            raise InputError(
                f"{name!r} has no version {version} here, only {sorted(versions)}. "
                "If the study is from a later release, upgrade trajsim."
            )
    raise InputError(unknown("world or judge", name, known))
