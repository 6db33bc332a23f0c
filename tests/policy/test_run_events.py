"""Each event of a run's life, as the whole of its changes. test_run_lifecycle.py plays them at random."""

import pytest
from attrs import evolve

from wipgate.policy._leases import Presence
from wipgate.policy._pools.lifecycle import Changes, End, Entry, Pool, cancel, is_overdue, leave, reap
from wipgate.policy._pools.outcomes import RunOutcome
from wipgate.policy.pools import PoolLimit

H, K = (Entry(name, "ci", "acme/api", lease=name, holds=True) for name in "hk")
A, B, C, D = (Entry(name, "ci", "acme/api", lease=name) for name in "abcd")


def pool(holders, waiters=(), *, slots=1, gone="", away=""):
    presence = {each.lease: Presence.HERE for each in (*holders, *waiters)}
    presence |= dict.fromkeys(gone, Presence.GONE) | dict.fromkeys(away, Presence.AWAY)
    return Pool("ci", {"ci": PoolLimit(slots)}, holders, waiters, presence.__getitem__)


@pytest.mark.parametrize(("others", "idle"), [([], True), ([K], False)])
def test_a_pool_is_idle_once_its_last_holder_has_left(others, idle):
    changes = leave(pool([H, *others], slots=2), "h", RunOutcome.FAILED, 3)
    assert changes == Changes(ended=[End(H, RunOutcome.FAILED, 3)], idle=idle)


def test_a_run_that_has_ended_already_frees_nothing():
    assert leave(pool([H], [A]), "ended", RunOutcome.SUCCEEDED) == reap(pool([H], [A])) == Changes()


def test_a_slot_passes_over_the_dead_and_the_absent_and_the_next_in_line_is_woken_to_watch():
    assert leave(pool([H], [A, B, C, D], gone="a", away="b"), "h", RunOutcome.SUCCEEDED) == Changes(
        started=[C], ended=[End(H, RunOutcome.SUCCEEDED), End(A, RunOutcome.LOST)], woken=["c", "d"], forgotten=["a"]
    )


def test_those_who_start_are_woken_with_the_first_waiter_and_each_ones_successor():
    holder = evolve(H, lane="main")
    blocked = [evolve(each, id=each.id * 2, lease=each.lease * 2, lane="main") for each in (A, B, C, D)]
    changes = reap(pool([holder], [*blocked[:2], A, *blocked[2:]], slots=2))
    assert changes == Changes(started=[A], woken=["aa", "a", "cc"])


def test_a_cancelled_holder_keeps_its_slot_even_while_away_and_ends_as_cancelled_if_it_dies():
    asked = evolve(H, cancelling=True)
    assert cancel(pool([H], [A], away="h"), "h") == Changes(asked_to_end=asked, woken=["h"])
    assert reap(pool([asked], [A], gone="ha")) == Changes(
        ended=[End(asked, RunOutcome.CANCELLED), End(A, RunOutcome.LOST)], forgotten=["h", "a"], idle=True
    )


def test_a_waiter_that_was_passed_over_is_overdue_once_it_is_back():
    assert [is_overdue(each) for each in (pool([], [A]), pool([], [A], away="a"), pool([H], [A]))] == [
        True,
        False,
        False,
    ]
