"""A page of the view, small enough for an agent's context."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from attrs import frozen
from returns.result import Result, Success

from .._refusal import Refusal, refuse, shown
from .._time import require_zone
from .._wire import to_wire
from .executor import NativeProof, native_proof
from .item import Item

LIMIT_DEFAULT = 10
LIMIT_MAX = 50
OFFSET_MAX = 2**31 - 1
PAGE_BYTES_MAX = 16_384


@frozen
class PageCounts:
    """The items of one page, by `ready`. The last three counts divide the ready ones by `dispatchable`."""

    ready: int
    not_ready: int
    readiness_unmeasured: int
    dispatchable: int
    excluded_ready: int
    dispatchability_unmeasured_ready: int


@frozen
class Pagination:
    """Where a page lies among the `total` open tasks. Ask again from `next_offset` until that is None."""

    total: int
    offset: int
    limit: int
    returned: int
    omitted: int
    next_offset: int | None


@frozen
class Page:
    """The readiness of some open tasks, in order of name. As JSON it takes at most 16 KiB.

    Attributes:
        native_foreman: Whether the caller is proved to be an executor.
        counts: Of the `items` on this page alone.
    """

    observed_at: datetime
    native_foreman: NativeProof
    counts: PageCounts
    items: tuple[Item, ...]
    pagination: Pagination

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {
            **fields,
            "counts_scope": "returned_items",
            "unexamined_in_response": self.pagination.omitted,
            "context_complete": self.pagination.omitted == 0,
            "authorizes_dispatch": False,
            "schema_version": 2,
            "authorizes_progression": False,
            "budget": {"output_bytes": PAGE_BYTES_MAX},
        }


def check_window(offset: int, limit: int) -> Result[None, Refusal]:
    for name, value, least, most in (("limit", limit, 1, LIMIT_MAX), ("offset", offset, 0, OFFSET_MAX)):
        if type(value) is not int or not least <= value <= most:
            return refuse(f"invalid_{name}", f"The {name} must be from {least} to {most:,}, not {shown(value)}.")
    return Success(None)


def build_page(
    items: Sequence[Item],
    *,
    total: int,
    now: datetime,
    offset: int = 0,
    limit: int = LIMIT_DEFAULT,
    native_foreman: NativeProof | None = None,
) -> Result[Page, Refusal]:
    """Put as many items on a page as fit.

    Args:
        items: What `assess` says of the open tasks from `offset` on, in order of name.
        total: The number of all open tasks.
        now: The time of the observation, with a zone.
        offset: How many tasks come before the first item.
        limit: The most items to take, from 1 to 50.
        native_foreman: What is proved of the caller; by default nothing.

    Returns:
        The page, or the refusal "invalid_limit", "invalid_offset" or, if not one item fits, "context_budget_exceeded".
    """
    require_zone(now)
    proof = native_foreman or native_proof({}, None)

    def page_of(count: int) -> Page:
        taken = tuple(items[:count])
        end = offset + len(taken)
        pagination = Pagination(total, offset, count, len(taken), total - len(taken), end if end < total else None)
        return Page(now, proof, _counts(taken), taken, pagination)

    def fit(_: None) -> Result[Page, Refusal]:
        if _fits(whole := page_of(limit)):
            return Success(whole)
        smaller = range(1, len(whole.items))
        if fitting := bisect_left(smaller, True, key=lambda count: not _fits(page_of(count))):
            return Success(page_of(fitting))
        return refuse(
            "context_budget_exceeded",
            f"The item of {shown(items[0].task)} does not fit a page of {PAGE_BYTES_MAX:,} bytes. "
            f"Go on from offset {offset + 1}.",
        )

    return check_window(offset, limit).bind(fit)


def _fits(page: Page) -> bool:
    return len(json.dumps(to_wire(page), indent=2)) + len("\n") <= PAGE_BYTES_MAX


def _counts(items: Sequence[Item]) -> PageCounts:
    ready = Counter(item.ready for item in items)
    free = Counter(item.dispatchable for item in items if item.ready)
    return PageCounts(ready[True], ready[False], ready[None], free[True], free[False], free[None])
