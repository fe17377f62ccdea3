"""Frozen, validated parameter models: the base of every world and stage."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sim.core.errors import InputError, unknown
from sim.model.shadowing import AnyNames


def parameter(default: Any, low: float, high: float, meaning: str) -> Any:
    """Declare a numeric parameter of a world or a stage.

    Args:
        default: Its value unless a plan or `--set` gives another.
        low: The least value allowed. The range also bounds tuning and sweeps.
        high: The greatest value allowed.
        meaning: A phrase that `trajsim params` shows.
    """
    return Field(default, ge=low, le=high, description=meaning)


def probability(default: float, meaning: str) -> Any:
    """Declare a parameter that runs from 0 to 1.

    Args:
        default: Its value unless a plan or `--set` gives another.
        meaning: A phrase that `trajsim params` shows.
    """
    return parameter(default, 0, 1, meaning)


def plain_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """With NumPy's scalars as Python's."""
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}


class Parameter(NamedTuple):
    """One entry of `Params.parameter_table`."""

    value: Any
    kind: Any
    """Its declared type. Only a `float` can be tuned."""
    bounds: tuple[float, float] | None
    meaning: str


class Params(BaseModel, metaclass=AnyNames):
    """The parameters of a world or a stage. A plan finds the class by its `name`.

    A change to released outcomes is a new class with the next `version`, beside the old one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)

    name: ClassVar[str]
    version: ClassVar[int] = 1
    nested_parameters: ClassVar[tuple[str, ...]] = ()
    """Parameters that are tables, whose entries each have a path of their own."""

    @classmethod
    def build(cls, values: Mapping[str, Any], where: str = "") -> Self:
        """The defaults with some values changed.

        Args:
            values: Parameters' values by name.
            where: Text to put before the parameter's name in an error.
        """
        plain = plain_values(values)
        try:
            return cls.model_validate(plain)
        except ValidationError as error:
            problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            raise InputError(f"{where}{cls.name}: {reason}.")
        key = str(problem["loc"][0])
        if key not in cls.model_fields:
            raise InputError(f"{where}{key}: {unknown('parameter', key, cls.model_fields)}")
        if limits := cls.bounds(key):
            kind = "whole number" if cls.model_fields[key].annotation is int else "number"
            reason = f"give a {kind} from {limits[0]:,} to {limits[1]:,}"
        raise InputError(f"{where}{key} = {plain.get(key)!r:.200}: {reason}.")

    def replace(self, **changes: Any) -> Self:
        """A validated copy. (pydantic's own `model_copy` skips validation.)

        Args:
            **changes: New values by path.
        """
        return self.with_values(changes)

    def with_values(self, changes: Mapping[str, Any], where: str = "") -> Self:
        """Like `replace`, with text to put before the path in an error."""
        values = {key: vars(self)[key] for key in type(self).model_fields}
        return self.build({**values, **changes}, where)

    def parameter_table(self) -> dict[str, Parameter]:
        """Every parameter that a path can reach, by that path."""
        return {
            key: Parameter(vars(self)[key], *about) for key, about in _described(type(self)).items()
        }

    def parameter_values(self) -> dict[str, Any]:
        """Every parameter's value, by its path."""
        return {path: entry.value for path, entry in self.parameter_table().items()}

    @classmethod
    def bounds(cls, key: str) -> tuple[float, float] | None:
        found = {
            side: getattr(rule, side)
            for rule in cls.model_fields[key].metadata
            for side in ("ge", "le")
            if hasattr(rule, side)
        }
        return (found["ge"], found["le"]) if len(found) == 2 else None

    def record(self, real: type = np.float64) -> Any:
        """The numeric parameters as a NumPy record, which kernels read by name."""
        return numeric_records(self, real)[0]


def numeric_records(
    params: Params, real: type, count: int = 1, varied: Mapping[str, Any] | None = None
) -> Any:
    """`count` records of the numeric parameters. `varied` gives some a value for each record."""
    layout = _layout(type(params), real)
    records = np.array([tuple(vars(params)[key] for key in layout.names or ())], layout)
    if count > 1:
        records = records.repeat(count)
    for key, values in (varied or {}).items():
        records[key] = values
    return records


@functools.cache
def _described(model: type[Params]) -> dict[str, tuple[Any, tuple[float, float] | None, str]]:
    return {
        key: (field.annotation, model.bounds(key), field.description or "")
        for key, field in model.model_fields.items()
    }


@functools.cache
def _layout(model: type[Params], real: type) -> np.dtype[Any]:
    kinds: dict[Any, type] = {float: real, int: np.int64, bool: np.bool_}
    fields = model.model_fields.items()
    numeric = [(key, kinds[field.annotation]) for key, field in fields if field.annotation in kinds]
    return np.dtype(numeric, align=True)
