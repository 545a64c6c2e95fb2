"""Laws, measures, priors and kernels are values; a user's subclass of one is an ordinary class."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import attrs
import numpy as np


def value[Class: type](cls: Class) -> Class:
    """Make a class immutable, hashable and equal by the fields that it annotates itself.

    Its repr is the call that builds it. The class writes its own ``__init__``, which checks the
    arguments and stores them with `assign`. A subclass that is not decorated in turn may have any
    attributes, so no field can vouch for it: it is mutable, and equal only to itself.
    """
    attrs.define(cls, frozen=True, slots=False, init=False, field_transformer=_own_fields)
    for name in ("__setattr__", "__delattr__", "__eq__", "__hash__"):
        setattr(cls, name, _for_class_alone(cls, getattr(cls, name), getattr(object, name)))
    cls.__repr__ = _for_class_alone(cls, cls.__repr__, _summary)  # type: ignore[method-assign]
    return cls


def assign(instance: object, **attributes: Any) -> None:
    """Set attributes of a value while it is built. Arrays are copied and made read-only."""
    for name, attribute in attributes.items():
        if isinstance(attribute, np.ndarray):
            attribute = attribute.copy()
            attribute.flags.writeable = False
        vars(instance)[name] = attribute


def source(item: Any) -> str:
    """Write an argument as it would be typed: an array as a list, a function by its name."""
    if isinstance(item, np.ndarray | np.generic):
        return repr(item.tolist())
    return getattr(item, "__name__", None) or repr(item)


def _comparable(item: Any) -> Any:
    return (item.shape, *item.ravel().tolist()) if isinstance(item, np.ndarray) else item


def _own_fields(cls: type, fields: list[Any]) -> list[Any]:
    """Drop inherited fields, since a family has parameters of its own, and let arrays be fields."""
    return [
        field.evolve(eq_key=_comparable, repr=source) for field in fields if not field.inherited
    ]


def _for_class_alone(cls: type, method: Callable[..., Any], otherwise: Callable[..., Any]) -> Any:
    def chosen(self: object, *arguments: Any) -> Any:
        return (method if type(self) is cls else otherwise)(self, *arguments)

    return chosen


def _summary(self: object) -> str:
    numbers = [
        f"{name}={source(item)}"
        for name, item in vars(self).items()
        if isinstance(item, Real) and not name.startswith("_")
    ]
    return f"<{type(self).__name__}: {', '.join(numbers)}>"
