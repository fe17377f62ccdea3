"""Users' subclasses that replace a released method: a kernel must not go round the replacement."""

import functools
import inspect
from typing import Any, TypeVar

from pydantic import BaseModel

from sim.core.errors import InputError

Model = TypeVar("Model", bound=BaseModel)
_SAMPLE = 1000


def replaces(world: object, *methods: str) -> bool:
    """Whether any of these methods comes from a subclass of the class that draws the world."""
    return not _replaced(type(world)).isdisjoint(methods)  # type: ignore[arg-type]


@functools.lru_cache(256)
def _replaced(model: type) -> set[str]:
    """The names that are defined below `draw_tables`."""
    names: set[str] = set()
    for owner in model.__mro__:
        if inspect.isfunction(vars(owner).get("draw_tables")):
            break
        names |= {name for name, value in vars(owner).items() if callable(value)}
    return names


@functools.cache
def _redeclared(model: type, base: type[BaseModel], keys: tuple[str, ...]) -> dict[str, Any]:
    below = model.__mro__[: model.__mro__.index(base)]
    own = {key for subclass in below for key in inspect.get_annotations(subclass)}
    return {key: base.model_fields[key].default for key in keys if key in own}


def as_kernel_sees(world: Model, base: type[BaseModel], added: tuple[str, ...]) -> Model:
    """The world with those of the `added` parameters switched off that a subclass declares itself.

    A subclass from before `base` gained such a parameter has a meaning of its own for the name.
    """
    defaults = _redeclared(type(world), base, added)
    return world.model_copy(update=defaults) if defaults else world


def require_same_outcomes(world: Any, base: Any, columns: list[str]) -> None:
    """A tally is counted without `simulate`, so an override must leave these columns alone."""
    if replaces(world, "simulate"):
        own, inherited = world.simulate(_SAMPLE, 0), base.simulate(world, _SAMPLE, 0)
        for column in columns:
            if column in own and own[column].tolist() != inherited[column].tolist():
                raise InputError(
                    f"The world {world.name!r} changes the column {column} in simulate, which its "
                    "tally would not see. Make the change a stage, and attach it with `then`."
                )


def require_own_tasks(name: str, piece: Any, method: str) -> None:
    """An overridden `method` has one seed, so it can't repeat a task or share one."""
    if piece.trials > 1 or piece.task_seed != piece.seed:
        raise InputError(
            f"The world {name!r} overrides {method}, which can't repeat or share a task. For "
            "trials or a task_seed, make the change a stage, and attach it with `then`."
        )
