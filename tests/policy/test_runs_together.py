"""Runs that bear on each other: one within another's command, and several that post under one context."""

import pytest

from wipgate.policy._leases import Presence
from wipgate.policy._pools.lifecycle import Entry, Pool
from wipgate.policy._pools.nesting import waits_for_ancestors
from wipgate.policy._pools.overtaking import later_run
from wipgate.policy.pools import PoolLimit


def entry(name, **fields):
    return Entry(name, "ci", "acme/api", lease=name, **fields)


@pytest.mark.parametrize(
    ("weight", "ancestors", "blocking"),
    [(1, ["outer"], []), (2, ["outer"], ["outer"]), (1, ["outer", "other"], ["outer", "other"]), (2, [], [])],
)
def test_a_waiter_is_blocked_only_by_the_holders_that_wait_for_it(weight, ancestors, blocking):
    holders, waiters = [entry("outer"), entry("other")], [entry("first"), entry("inner", weight=weight)]
    pool = Pool("ci", {"ci": PoolLimit(2)}, holders, iter(waiters), lambda _: Presence.HERE)
    assert [each.lease for each in waits_for_ancestors(pool, "inner", ancestors)] == blocking


@pytest.mark.parametrize(
    ("before", "after", "later"),
    [
        ([], ["Built by hand", "r-1 passed"], None),
        ([], ["r-2 passed", "r-3 is queued or running"], "r-2"),
        (["Built by hand", "r-2 is queued or running"], ["r-2 passed"], None),
        (["r-2 passed"], ["r-2 is queued or running"], "r-2"),
    ],
    ids=["its own", "a new run", "the end of an earlier one", "the same number from another store"],
)
def test_a_later_run_is_one_that_began_after_this_one(before, after, later):
    assert later_run("r-1", before, after) == later
