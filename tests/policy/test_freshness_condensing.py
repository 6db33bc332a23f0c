"""Condensed rows give every job what the whole file would, whatever is appended to them."""

import random
from datetime import timedelta
from itertools import product

from wipgate.policy._freshness import (
    Job,
    Outcome,
    condensed_events,
    condensed_receipts,
    last_job,
    read_ledger,
    read_log,
)

from support import NOW

JOBS = [
    Job(definition_id=definition, target=target, label=label)
    for definition, target, label in product(["a", None], ["one", None], ["main", None])
]
OWN = {"definition_id": "a", "target": "one", "instance_label": "main"}
OWNERS = [
    *[OWN] * 3,
    *(OWN | {key: value} for key in OWN for value in ("other", None, ["a list"])),
    {"definition_id": "a", "instance_label": "main"},
]


def receipt(choice, number):
    return choice(OWNERS) | {
        "repository": choice(["o/a", "O/A", "o/b"]),
        "outcome": choice(list(Outcome)),
        "primary": choice([True, True, False]),
        "source": choice(["forge", "forge", "checkout"]),
        "number": number,
    }


def event(choice, number):
    return choice(OWNERS) | {
        "event": choice(["start", "listed", "end", "end", "end"]),
        "at": (NOW + timedelta(seconds=number)).isoformat(),
        "repositories": [f"o/{number}"],
        "seconds": choice([1, 99]),
        "max_seconds": 9,
    }


def files(row, condense):
    """Pairs of a whole file, and the same with its start condensed in two goes."""
    for seed in range(40):
        rows = [row(random.Random(1000 * seed + number).choice, number) for number in range(150)]
        yield rows, condense(condense(rows[:60]) + rows[60 : 150 - seed]) + rows[150 - seed :]


def test_the_ledger_is_the_same():
    for (whole, short), job in product(files(receipt, condensed_receipts), JOBS):
        expected, found = read_ledger(whole, job), read_ledger(short, job)
        assert found.trails == expected.trails
        assert {each.row["number"] for each in found.untrusted} == {each.row["number"] for each in expected.untrusted}


def test_the_log_is_the_same():
    for (whole, short), job in product(files(event, condensed_events), JOBS):
        assert read_log(short, job) == read_log(whole, job)
        assert last_job([each for each in short if "target" in each], job) == last_job(
            [each for each in whole if "target" in each], job
        )


def test_of_receipts_that_say_the_same_only_the_last_stays():
    rows = [OWN | {"repository": "o/a", "outcome": "noop", "number": number} for number in range(9)]
    assert condensed_receipts(rows) == rows[-1:]


def test_a_timely_end_stays_where_it_parts_two_late_ones():
    ends = [OWN | {"event": "end", "seconds": seconds, "max_seconds": 9} for seconds in (1, 2, 90, 3, 4, 91, 92, 5, 6)]
    assert [each["seconds"] for each in condensed_events(ends)] == [2, 90, 4, 91, 92, 6]
