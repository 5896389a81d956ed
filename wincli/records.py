"""Immutable records that are quick to declare.

typing.NamedTuple and dataclasses compile source code for each class. A small run declares over a hundred of
them, which took a sixth of its time. Type checkers see the standard library's own.
"""

from collections import namedtuple
from functools import cache
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform


@cache
def _template(size: int) -> Any:
    """Return a named tuple of this size, whose compiled parts serve all others of that size."""
    return namedtuple("Template", [f"field{place}" for place in range(size)])


class _Tuple(tuple[Any, ...]):
    __slots__ = ()
    _fields: ClassVar[tuple[str, ...]]

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, **changes: Any) -> Self:
        changed = tuple.__new__(type(self), map(changes.pop, self._fields, self))
        if changes:
            raise TypeError(f"{type(self).__name__} has no field {next(iter(changes))}")
        return changed

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in self._asdict().items())})"
        )


class _NamedTupleType(type):
    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> Any:
        made: Any = type(name, (_Tuple,), {**namespace, "__slots__": ()})
        made._fields = fields = tuple(made.__annotations__)
        made._field_defaults = {field: namespace[field] for field in fields if field in namespace}
        template = _template(len(fields))
        for field, other in zip(fields, template._fields, strict=True):
            setattr(made, field, getattr(template, other))
        code = template.__new__.__code__.replace(co_varnames=("_cls", *fields))
        made.__new__ = FunctionType(
            code, template.__new__.__globals__, name, (*made._field_defaults.values(),)
        )
        return made


if TYPE_CHECKING:
    from typing import NamedTuple as NamedTuple
else:
    NamedTuple = type.__new__(_NamedTupleType, "NamedTuple", (), {})


@dataclass_transform(eq_default=False)
class Record:
    """A record that may extend another and cache properties.

    Two are equal only if they are the same object.
    """

    _fields: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, kw_only: bool = False) -> None:
        cls._fields = tuple(dict.fromkeys((*cls._fields, *cls.__annotations__)))

    def __init__(self, *values: Any, **named: Any) -> None:
        # A field that is not given has the default of its class.
        named.update(zip(self._fields, values, strict=False))
        vars(self).update(named, _given=named)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A {type(self).__name__} can't be changed. Use its method `replace`.")

    def replace(self, **changes: Any) -> Self:
        """Return a copy with these fields changed, and without what its properties have cached."""
        twin, given = object.__new__(type(self)), vars(self)["_given"] | changes
        vars(twin).update(given, _given=given)
        return twin
