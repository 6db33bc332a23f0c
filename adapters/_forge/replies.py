"""A forge's JSON as attrs classes. An error names the field but never its value, which might repeat the token."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from attrs import has
from cattrs import BaseValidationError, Converter, transform_error
from cattrs.gen import make_dict_structure_fn

from wipgate.policy._time import parse_instant

from .._errors import WipgateError

T = TypeVar("T")


def structured(reply: object, cls: type[T]) -> T:
    """Fields that `cls` lacks are ignored."""
    if not isinstance(reply, dict):
        raise unusable("it is no mapping")
    try:
        return _CONVERTER.structure(reply, cls)
    except BaseValidationError as error:
        cause, _, field = transform_error(error, format_exception=_cause)[0].partition(" @ $.")
        raise unusable(f"its {field} {cause}") from None


def says_open(state: str, whose: str) -> bool:
    if state not in ("open", "closed"):
        raise unusable(f"{whose} state is neither open nor closed")
    return state == "open"


def unusable(cause: str) -> WipgateError:
    return WipgateError("http_bad_reply", f"The forge's reply is not what its API gives: {cause}.")


def _cause(error: BaseException, _: object) -> str:
    if isinstance(error, KeyError):
        return "is missing"
    return "is no time with an offset" if isinstance(error, ValueError) else "is of the wrong type"


def _exactly(value: object, kind: type) -> Any:
    """cattrs would make 1 of true and "None" of null."""
    if type(value) is not kind:
        raise TypeError
    return value


def _time(value: object, _: type) -> datetime:
    if (time := parse_instant(value)) is None:
        raise ValueError
    return time


def _from_mapping(cls: type[T]) -> Callable[[object, object], T]:
    """cattrs would blame the first field of what is no mapping at all."""
    structure = make_dict_structure_fn(cls, _CONVERTER)
    return lambda value, _: structure(_exactly(value, dict), cls)


_CONVERTER = Converter()
_CONVERTER.register_structure_hook_factory(has, _from_mapping)
_CONVERTER.register_structure_hook(datetime, _time)
for _kind in (str, int, bool):
    _CONVERTER.register_structure_hook(_kind, _exactly)
