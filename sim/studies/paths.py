"""The paths that name the families' parameters: KEY, FAMILY.KEY and A+B.KEY.

A key is a parameter, STAGE.PARAMETER, or `stages`.
"""

from collections.abc import Collection, Mapping

from sim.core.errors import InputError, unknown
from sim.model import Params, World
from sim.studies.families import STAGES
from sim.studies.measurements import owner_splits

Families = Mapping[str, Params]


def keys_of(params: Params) -> list[str]:
    keys = list(params.parameter_table())
    return [*keys, STAGES] if isinstance(params, World) else keys


def any_has(families: Families, key: str) -> bool:
    return any(key in keys_of(params) for params in families.values())


def parameter(path: str, families: Families, sizes: Collection[str]) -> tuple[list[str], str]:
    """The families and the key that a path names."""
    readings = list(owner_splits(path, families))
    readings = readings or list(owner_splits(path.removeprefix("families."), families))
    for names, key in readings:
        if all(key in keys_of(families[name]) for name in names):
            return names, key
    if readings and not any_has(families, path):  # a family may be named like a stage
        names, key = readings[0]
        known = [
            k
            for name in names
            if key not in keys_of(families[name])
            for k in keys_of(families[name])
        ]
        raise InputError(f"{path}: {unknown('parameter', key, known)}")
    key = path.removeprefix("shared.")
    if having := [name for name in families if key in keys_of(families[name])]:
        return having, key
    known = [known for name in families for known in keys_of(families[name])]
    owner = key.removeprefix("families.").rpartition(".")[0]
    if owner and not any(other.startswith(f"{owner}.") for other in known):
        stranger = next(name for name in owner.split("+") if name not in families)
        raise InputError(
            f"{path}: {unknown('family', stranger, families)} If it is a stage, attach "
            f"it first, as in {STAGES}={stranger}."
        )
    others = ["replicates", *sizes] if key == path else []
    raise InputError(f"{path}: {unknown('parameter', key, known + others)}")


def lacking(path: str, families: Families) -> tuple[list[str], str]:
    """The families that a path is meant for and that lack the stage in it, and its key."""

    def has_owner(family: str, key: str) -> bool:
        owners = (known.partition(".")[0] for known in keys_of(families[family]))
        return "." not in key or key.partition(".")[0] in owners

    if any_has(families, path):
        return [], path
    owned = path.removeprefix("families.")
    for names, key in [*owner_splits(path, families), *owner_splits(owned, families)]:
        return [name for name in names if not has_owner(name, key)], key
    key = path.removeprefix("shared.")
    return [] if any(has_owner(name, key) for name in families) else list(families), key
