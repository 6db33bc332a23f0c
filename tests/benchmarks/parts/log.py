"""The log: reading its end costs the same however long it is."""

from contextlib import ExitStack, closing
from functools import partial

from attrs import evolve
from harness import interleaved, relative

from wipgate.adapters import Gate
from wipgate.adapters._store import events
from wipgate.adapters._store.location import open_store
from wipgate.adapters._store.schema import insertion

from support import limits

OTHER_TASKS = 200


def fill(location, count):
    """The first events are those of `first`, and all later ones are copies of them for other tasks."""
    with Gate.open(location) as gate:
        gate.configure(limits())
        with gate.dispatch("first", repository="acme/api"):
            pass
        told = gate.events("first")
    copies = (evolve(event, task=f"t-{number}") for number in range(OTHER_TASKS) for event in told)
    rows = [events.row_of(each, each.at, each.actor) for each in copies]
    with closing(open_store(location, None)) as store, store.write() as transaction:
        for number in range(told.next_after + 1, count + 1):
            transaction.execute(insertion("events"), (number, *rows[number % len(rows)]))


def bench_log(folder):
    """`show` of the first task, and `events`, on an open `Gate`. All later events are copies of that task's, for 200
    other tasks.

    Samples: 200, and 5 for `--repo`.
    """
    with ExitStack() as stack:
        gates = []
        for count in (1000, 1_000_000):
            fill(folder / str(count), count)
            gates.append(stack.enter_context(Gate.open(folder / str(count))))
        for work, call, at_most in (
            ("`show`, with 1,000,000 events", lambda gate: gate.show("first"), 2),
            ("The last page of `log`", Gate.events, 2),
            ("`log --repo`, for one that has no event", lambda gate: gate.events(repository="acme/web"), None),
        ):
            few, many = interleaved(*(partial(call, gate) for gate in gates), rounds=200 if at_most else 5)
            yield relative(work, many, "with 1,000", few, at_most=at_most)
