"""A parameter may have any name, even that of a method such as `then`.

Worlds and stages gain methods with each release, and a user's class may already have a parameter
of that name. Each side then keeps its own meaning: trajsim's code reaches the method, and all other
code the parameter. So trajsim reads a parameter's value from `vars(params)`.
"""

import inspect
import sys
import warnings
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)

_PACKAGE = __name__.partition(".")[0]
_NOTHING = object()


class _Shared:
    """A name that is both a parameter and an inherited attribute."""

    def __init__(self, name: str, inherited: Any) -> None:
        self.name, self.inherited = name, inherited

    def __get__(self, instance: Any, owner: type) -> Any:
        reader = sys._getframe(1).f_globals.get("__name__", "")
        if reader.partition(".")[0] == _PACKAGE:
            bind = getattr(type(self.inherited), "__get__", None)
            return bind(self.inherited, instance, owner) if bind else self.inherited
        if instance is None:  # or pydantic would take the method for a subclass's default
            raise AttributeError(self.name)
        return vars(instance)[self.name]

    def __set__(self, instance: Any, value: Any) -> None:
        """Having this makes Python ask `__get__` before the instance's own dictionary."""
        raise AttributeError(f"{self.name} is read-only.")


class AnyNames(ModelMetaclass):
    """Makes models whose parameters hide nothing from trajsim."""

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any], **more: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Field name .* shadows an attribute")
            model: Any = super().__new__(cls, name, bases, body, **more)
        for key in model.model_fields:
            inherited = inspect.getattr_static(model, key, _NOTHING)
            if inherited is not _NOTHING and not isinstance(inherited, _Shared):
                setattr(model, key, _Shared(key, inherited))
        return model
