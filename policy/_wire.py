"""Values to plain dicts and lists, and back.

A field named `global_` is `global` on the wire. A field with the metadata `OPTIONAL` is left out while it has its
default, and one with `UNWRITTEN` always. A class may put its fields into an envelope with `_wrap`, and take them out
again with `_unwrap`; one with a form of its own has `_write` and `_read`.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, TypeVar, get_args, get_origin

import attrs
from cattrs import Converter, override
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn
from returns.result import Result, Success

from ._amounts import money_text
from ._refusal import Refusal, refuse, shown
from ._time import parse_instant

T = TypeVar("T")

OPTIONAL: Mapping[str, Any] = {"optional": True}
UNWRITTEN: Mapping[str, Any] = {"wire": None}


class Versioned:
    """A whole answer, whose wire form says its version."""

    __slots__ = ()

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {"schema_version": 1, **fields}


def _overrides(cls: type) -> dict[str, Any]:
    def of(field: "attrs.Attribute[Any]") -> Any:
        name = field.metadata.get("wire", field.name.removesuffix("_"))
        return override(omit=name is None or None, rename=name, omit_if_default="optional" in field.metadata)

    return {field.name: of(field) for field in attrs.fields(cls)}


def _unstructure_hook(cls: type, converter: Converter) -> Callable[[Any], Any]:
    if hasattr(cls, "_write"):
        return lambda value: value._write()
    to_fields: Callable[[Any], Any] = make_dict_unstructure_fn(cls, converter, **_overrides(cls))
    if not hasattr(cls, "_wrap"):
        return to_fields
    return lambda value: value._wrap(to_fields(value))


def _structure_hook(cls: type, converter: Converter) -> Callable[[Any, Any], Any]:
    if read := getattr(cls, "_read", None):
        return lambda wire, _: read(wire)
    from_fields: Callable[[Any, Any], Any] = make_dict_structure_fn(cls, converter, **_overrides(cls))
    unwrap = getattr(cls, "_unwrap", wire_mapping)
    return lambda wire, _: from_fields(unwrap(wire), cls)


def wire_mapping(wire: object) -> dict[str, Any]:
    if not isinstance(wire, dict):
        raise ValueError(f"expected a mapping, not {shown(wire)}")
    return wire


def _is_sequence(cls: Any) -> bool:
    return get_origin(cls) is Sequence or (get_origin(cls) is tuple and Ellipsis in get_args(cls))


def _sequence_hook(cls: Any, converter: Converter) -> Callable[[Any, Any], Any]:
    """cattrs would make four letters of "main", and an empty list of an empty mapping."""
    item = get_args(cls)[0]
    return lambda wire, _: tuple([converter.structure(each, item) for each in wire_list(wire)])


def wire_list(wire: object) -> Sequence[Any]:
    if not isinstance(wire, list | tuple):
        raise ValueError(f"expected a list, not {shown(wire)}")
    return wire


def _scalar(wire: object, cls: type) -> object:
    """cattrs would make 1 of true and "None" of null. Enums of text come here too, and check their own members."""
    accepted = (int, float) if cls is float else (str,) if issubclass(cls, str) else (cls,)
    if type(wire) not in accepted:
        raise ValueError(f"expected {cls.__name__}, not {shown(wire)}")
    return cls(wire)


def _instant(wire: object, _: type) -> datetime:
    if (time := parse_instant(wire)) is None:
        raise ValueError(f"expected a time with an offset, not {shown(wire)}")
    return time


def _money(wire: object, _: type) -> Decimal:
    if not isinstance(wire, str) or not re.fullmatch(r"[0-9]{1,30}(\.[0-9]{1,30})?", wire):
        raise ValueError(f"expected money as text, not {shown(wire)}")
    return Decimal(wire)


def _make_converter() -> Converter:
    converter = Converter(detailed_validation=False, unstruct_collection_overrides={tuple: list})
    converter.register_unstructure_hook_factory(attrs.has, _unstructure_hook)
    converter.register_structure_hook_factory(attrs.has, _structure_hook)
    converter.register_structure_hook_factory(_is_sequence, _sequence_hook)
    converter.register_unstructure_hook(StrEnum, str)
    converter.register_unstructure_hook(datetime, datetime.isoformat)
    converter.register_structure_hook(datetime, _instant)
    converter.register_unstructure_hook(Decimal, money_text)
    converter.register_structure_hook(Decimal, _money)
    converter.register_structure_hook(
        Decimal | int, lambda wire, _: wire if type(wire) is int else _money(wire, Decimal)
    )
    for scalar in (str, int, float, bool):
        converter.register_structure_hook(scalar, _scalar)
    return converter


_CONVERTER = _make_converter()


def to_wire(value: object) -> Any:
    """Turn a value of wipgate into plain dicts, lists, text and numbers, ready for `json.dumps`.

    Example:
        >>> from wipgate.policy import Limit, from_wire, to_wire
        >>> to_wire(Limit(4, 2))
        {'in_flight': 4, 'integration': 2}
        >>> from_wire({"in_flight": 4, "integration": 2}, Limit).unwrap()
        Limit(in_flight=4, integration=2)
    """
    return _CONVERTER.unstructure(value)


def from_wire(wire: object, cls: type[T]) -> Result[T, Refusal]:
    """Read back what `to_wire` made of a value of class `cls`. Keys that this version does not know are ignored.

    Returns:
        A `Success` with the value, or a `Failure` with the refusal "invalid_wire_form".
    """
    try:
        return Success(_CONVERTER.structure(wire, cls))
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        cause = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
        return refuse("invalid_wire_form", f"This is no {cls.__name__}: {cause}.")
