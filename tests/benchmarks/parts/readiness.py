"""The readiness view: what a page costs as the store grows."""

from contextlib import contextmanager
from functools import partial

from harness import copy_task, interleaved, peak_memory, relative

from wipgate.adapters import Gate

from support import limits

REPOSITORY = "acme/service"
PAGE = 10
IN_FLIGHT = 20

EVERY_PAGE = """
import sys
from wipgate.adapters import Gate
with Gate.open(sys.argv[1]) as gate:
    offset = 0
    while offset is not None:
        offset = gate.ready(offset=offset, limit=50).pagination.next_offset
"""

ONE_PAGE = """
import sys
from wipgate.adapters import Gate
with Gate.open(sys.argv[1]) as gate:
    gate.ready(limit=50)
"""


def bench_page(folder):
    """`ready` with a limit of 10 on an open `Gate`. In both stores 20 tasks are in flight, and they fill the last page;
    the others are only admitted. All are renamed copies of real tasks. Memory is the peak resident size of a new
    process that follows `next_offset` to the end, with a limit of 50.

    Samples: 300.
    """
    with (
        paging(folder / "few", total=100, in_flight=IN_FLIGHT) as few,
        paging(folder / "many", total=10_000, in_flight=IN_FLIGHT) as many,
    ):
        few_first, few_last, first, last = interleaved(*few, *many, rounds=300)
    yield relative("The first page of `ready`, 10,000 tasks open", first, "with 100", few_first, at_most=2)
    yield relative("The last page", last, "with 100", few_last, at_most=2)
    yield peak_memory("Peak memory of a process that reads every page", folder, EVERY_PAGE, folder / "many")


def bench_crowded(folder):
    """The same first page, with every open task in flight. Memory is that of a new process that reads one page with a
    limit of 50.

    Samples: 100.
    """
    with (
        paging(folder / "few", total=100, in_flight=100) as (few, _),
        paging(folder / "many", total=10_000, in_flight=10_000) as (many, _),
    ):
        floor, work = interleaved(few, many, rounds=100)
    yield relative("The first page, all 10,000 in flight", work, "with 100, all in flight", floor, at_most=5)
    yield peak_memory("Peak memory of a process that reads it", folder, ONE_PAGE, folder / "many")


@contextmanager
def paging(store, *, total, in_flight):
    """Calls that read the first and the last page. The tasks in flight sort last, and there is room for one more."""
    with Gate.open(store) as gate:
        room = in_flight + 1
        gate.configure(limits(room, room, repositories={"*": (room, room)}))
        gate.settle(gate.start("started", repository=REPOSITORY).dispatch, "applied")
        copy_task(store, "started", in_flight - 1)
        if total > in_flight:
            gate.admit("admitted", repository=REPOSITORY)
            copy_task(store, "admitted", total - in_flight - 1)
        first, last = (partial(gate.ready, offset=offset, limit=PAGE) for offset in (0, total - PAGE))
        assert (first().pagination.total, len(first().items), len(last().items)) == (total, PAGE, PAGE)
        yield first, last
