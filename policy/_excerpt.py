"""Any wire form, cut to fit an agent's context. It keeps its shape, and says what it left out."""

import json
from bisect import bisect_left
from collections.abc import Callable, Collection
from typing import Any

from returns.result import Result, Success

from ._readiness import PAGE_BYTES_MAX
from ._refusal import Refusal, refuse, shown

Wire = dict[str, Any]

ITEMS_MAX = 1000
# Lists and texts shrink together. A task's name is whole at every scale but 0.
_TEXT_BYTES_PER_ITEM = 1100
_TEXT_BYTES_MIN = 128


def excerpt(wire: Wire, *, latest: Collection[str] = ()) -> Result[Wire, Refusal]:
    """As much as fits. Long lists and texts keep their beginning, but the lists in `latest` their end."""

    def at(scale: int) -> Wire:
        cut = _Cut(scale, latest)
        kept: Wire = cut.apply(wire, "")
        return kept | cut.notes()

    return _largest(at)


def excerpt_of_part(wire: Wire, part: str, offset: int) -> Result[Wire, Refusal]:
    """A page of the list or text at `part`, a JSON Pointer."""
    whole = _find(wire, part)
    if not isinstance(whole, list | str):
        return refuse("invalid_part", f"The answer has no list or text at {shown(part)}. Take a part from left_out.")

    def at(scale: int) -> Wire:
        cut = _Cut(scale, ())
        value = cut.window(whole, part, offset)
        end = offset + len(value)
        place = {"part": part, "total": len(whole), "offset": offset, "returned": len(value)}
        return place | {"next_offset": end if end < len(whole) else None, "value": value} | cut.notes()

    return _largest(at)


class _Cut:
    """Cuts each list to `scale` items, and each text in proportion."""

    def __init__(self, scale: int, latest: Collection[str]) -> None:
        self._items = max(scale, 1)
        self._text_bytes = min(max(scale * _TEXT_BYTES_PER_ITEM, _TEXT_BYTES_MIN), PAGE_BYTES_MAX)
        self._latest = latest
        self._left_out: list[Wire] = []

    def apply(self, value: Any, part: str) -> Any:
        if isinstance(value, dict):
            return {key: self.apply(each, f"{part}/{key}") for key, each in value.items()}
        if not isinstance(value, list | str):
            return value
        offset = max(len(value) - self._items, 0) if part in self._latest else 0
        kept = self.window(value, part, offset)
        if len(kept) < len(value):
            self._left_out.append({"part": part, "total": len(value), "offset": offset, "returned": len(kept)})
        return kept

    def window(self, value: list[Any] | str, part: str, offset: int) -> list[Any] | str:
        if isinstance(value, list):
            items = enumerate(value[offset : offset + self._items], offset)
            return [self.apply(each, f"{part}/{index}") for index, each in items]
        # A file's name may hold bytes that are no Unicode, which the reader could not be sent.
        text = value[offset : offset + self._text_bytes].encode(errors="replace").decode()
        if _size(text) <= self._text_bytes:
            return text
        return text[: _greatest(len(text), lambda length: _size(text[:length]) <= self._text_bytes)]

    def notes(self) -> Wire:
        return {"left_out": self._left_out} if self._left_out else {}


def _find(value: Any, part: str) -> Any:
    before, *keys = part.split("/")
    for key in keys:
        if isinstance(value, list):
            value = {str(index): each for index, each in enumerate(value)}
        value = value.get(key) if isinstance(value, dict) else None
    return None if before else value


def _largest(at: Callable[[int], Wire]) -> Result[Wire, Refusal]:
    if _size(whole := at(ITEMS_MAX)) <= PAGE_BYTES_MAX:
        return Success(whole)
    if (scale := _greatest(ITEMS_MAX, lambda each: _size(at(each)) <= PAGE_BYTES_MAX)) >= 0:
        return Success(at(scale))
    return refuse("context_budget_exceeded", f"The answer cannot be cut to {PAGE_BYTES_MAX:,} bytes.")


def _greatest(below: int, fits: Callable[[int], bool]) -> int:
    """-1 if not even 0 fits."""
    return bisect_left(range(below), True, key=lambda each: not fits(each)) - 1


def _size(value: object) -> int:
    """With spaces and in ASCII, so that it also fits once a client has written it anew."""
    return len(json.dumps(value))
