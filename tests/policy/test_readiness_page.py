"""A page of the view: its counts, its window and its budget."""

import json

import pytest
from attrs import evolve

from wipgate.policy import to_wire
from wipgate.policy._readiness.executor import NativeProof, ProofReason
from wipgate.policy._readiness.page import PageCounts, Pagination
from wipgate.policy.readiness import Item, build_page

from support import NOW
from support.records import refused


def item(ready=True, dispatchable=True, task="t", padding=0):
    return Item(task=task, ready=ready, dispatchable=dispatchable, reason="x" * padding)


def size(page):
    return len(f"{json.dumps(to_wire(page), indent=2)}\n".encode())


@pytest.mark.parametrize(("total", "next_offset", "complete"), [(0, None, True), (1, 0, False)])
def test_the_wire_form_of_a_page(total, next_offset, complete):
    counts = ["ready", "not_ready", "readiness_unmeasured", "dispatchable", "excluded_ready"]
    window = {"total": total, "offset": 0, "limit": 10, "returned": 0, "omitted": total, "next_offset": next_offset}
    assert to_wire(build_page([], total=total, now=NOW).unwrap()) == {
        "observed_at": "2027-01-05T12:00:00+00:00",
        "native_foreman": {"verified": False, "reason": "native_context_unavailable"},
        "counts_scope": "returned_items",
        "counts": dict.fromkeys([*counts, "dispatchability_unmeasured_ready"], 0),
        "items": [],
        "pagination": window,
        "unexamined_in_response": total,
        "context_complete": complete,
        "authorizes_dispatch": False,
        "schema_version": 2,
        "authorizes_progression": False,
        "budget": {"output_bytes": 16384},
    }


def test_a_page_counts_its_items_and_carries_the_proof():
    answers = {(True, True): 1, (True, False): 2, (True, None): 3, (False, False): 4, (None, False): 5}
    items = [item(*answer) for answer, count in answers.items() for _ in range(count)]
    proof = NativeProof(True, ProofReason.NATIVE_IDENTITY_VERIFIED)
    page = build_page(items, total=99, now=NOW, limit=50, native_foreman=proof).unwrap()
    assert (page.counts, page.items, page.native_foreman) == (PageCounts(6, 4, 5, 1, 2, 3), tuple(items), proof)


@pytest.mark.parametrize(
    ("offset", "limit", "returned", "next_offset"),
    [(0, 1, 1, 1), (2, 2, 2, 4), (3, 2, 2, None), (3, 50, 2, None), (2**31 - 1, 10, 0, None)],
)
def test_the_next_offset_follows_the_last_item(offset, limit, returned, next_offset):
    page = build_page(([item()] * 5)[offset:], total=5, now=NOW, offset=offset, limit=limit).unwrap()
    assert page.pagination == Pagination(5, offset, limit, returned, 5 - returned, next_offset)


@pytest.mark.parametrize(
    ("name", "value", "bounds"),
    [
        ("limit", 0, "1 to 50"),
        ("limit", 51, "1 to 50"),
        ("limit", 2.0, "1 to 50"),
        ("offset", -1, "0 to 2,147,483,647"),
        ("offset", 2**31, "0 to 2,147,483,647"),
    ],
)
def test_a_window_out_of_bounds_is_refused(name, value, bounds):
    assert build_page([], total=0, now=NOW, **{name: value}) == refused(
        f"invalid_{name}", f"The {name} must be from {bounds}, not {value}."
    )


def test_a_page_is_dated_with_a_zone():
    with pytest.raises(ValueError, match="time zone"):
        build_page([], total=0, now=NOW.replace(tzinfo=None))


@pytest.mark.parametrize(("padding", "fitting"), [(9000, 1), (7000, 2), (3500, 4)])
def test_a_page_shrinks_to_the_most_items_that_fit(padding, fitting):
    page = build_page([item(padding=padding)] * 5, total=5, now=NOW).unwrap()
    assert page.pagination == Pagination(5, 0, fitting, fitting, 5 - fitting, fitting)


def test_an_item_may_fill_the_budget_to_the_last_byte_and_no_further():
    def page_of(only):
        return build_page([only], total=9, now=NOW, offset=3, limit=1)

    largest = item(padding=16_384 - size(page_of(item()).unwrap()))
    assert size(page_of(largest).unwrap()) == 16_384
    assert page_of(evolve(largest, task="tt")) == refused(
        "context_budget_exceeded", "The item of 'tt' does not fit a page of 16,384 bytes. Go on from offset 4."
    )
