"""Values to and from the JSON text in a column.

The last key of the text is a checksum of the rest, because a garbled digit or name is still good JSON.
"""

import json
import zlib
from typing import Any, TypeVar

from wipgate.policy import from_wire, to_wire

from .._errors import StoreError

T = TypeVar("T")

_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=to_wire)
_SEAL = ',"crc32":'


def encode(value: object) -> str:
    return seal(_ENCODER.encode(value))


def seal(text: str) -> str:
    return text if text == "{}" else f"{(body := text[:-1])}{_SEAL}{_checksum(body)}}}"


def unseal(text: str) -> Any:
    """The wire form; ValueError if the text is not as it was written."""
    if text == "{}":
        return {}
    body, _, checksum = text.rpartition(_SEAL) if isinstance(text, str) else ("", "", "")
    # Format 2 padded a long record with spaces.
    if checksum.rstrip(" ") != f"{_checksum(body)}}}":
        raise ValueError("the checksum differs")
    return json.loads(body + "}")


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode())


def decode(text: str, cls: type[T], what: str) -> T:
    try:
        value = from_wire(unseal(text), cls).value_or(None)
    except (TypeError, ValueError):
        value = None
    if value is None:
        raise damaged(what)
    return value


def damaged(what: str) -> StoreError:
    return StoreError("store_damaged", f"The store's record of {what} is damaged. Restore the store from a backup.")
