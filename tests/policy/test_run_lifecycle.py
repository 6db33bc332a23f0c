"""A run's life, with no store: the pool is a list here."""

from itertools import count

import pytest
from attrs import evolve
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from wipgate.policy._leases import Presence, Stop
from wipgate.policy._pools import lifecycle
from wipgate.policy._pools.lifecycle import Entry, Pool
from wipgate.policy._pools.outcomes import Exit, RunOutcome, outcome_of, outcome_of_waiter
from wipgate.policy.pools import PoolLimit, grant

LIMITS = st.builds(PoolLimit, st.integers(1, 4), per_repository=st.none() | st.integers(1, 3))
PICK = st.integers(0, 30)
SOME_ARRIVED = precondition(lambda self: self.presence)


class Life(RuleBasedStateMachine):
    @initialize(limit=LIMITS)
    def open(self, limit):
        self.limit, self.runs, self.presence, self.outcomes = limit, {}, {}, {}
        # A death or a return goes unnoticed until someone reaps.
        self.unnoticed = False

    def pool(self):
        holders, waiters = ([run for run in self.runs.values() if run.holds is holds] for holds in (True, False))
        return Pool("ci", {"ci": self.limit}, holders, iter(waiters), self.presence.__getitem__)

    def pick(self, number):
        """Half of the time one that has not ended."""
        leases = list(self.runs if number % 2 and self.runs else self.presence)
        return leases[number // 2 % len(leases)]

    def fits(self, weight):
        return weight <= min(self.limit.global_, self.limit.per_repository or weight)

    def apply(self, changes, ends=None):
        """`ends` has the outcomes of the event itself. Nobody else may end but the dead."""
        dead = {
            lease: "cancelled" if run.cancelling else "lost"
            for lease, run in self.runs.items()
            if self.presence[lease] is Presence.GONE
        }
        ends = {lease: outcome for lease, outcome in (ends or {}).items() if lease in self.runs}
        for entry, outcome, _ in changes.ended:
            assert entry.lease not in self.outcomes, "a run ends once"
            assert outcome == (dead | ends)[entry.lease]
            self.outcomes[self.runs.pop(entry.lease).lease] = outcome
        assert not ends.keys() & self.runs.keys()
        if changes.added:
            self.runs[changes.added.lease] = changes.added
        if asked := changes.asked_to_end:
            self.runs[asked.lease] = evolve(self.runs[asked.lease], cancelling=True)
        for entry in changes.started:
            self.start(self.runs[entry.lease])
            assert entry is changes.added or entry.lease in changes.woken
        assert changes.idle is not any(run.holds for run in self.runs.values())

    def start(self, run):
        assert not run.holds
        assert self.presence[run.lease] is Presence.HERE
        holders = [run, *(each for each in self.runs.values() if each.holds)]
        own = [each for each in holders if each.repository == run.repository]
        assert sum(each.weight for each in holders) <= self.limit.global_
        assert sum(each.weight for each in own) <= (self.limit.per_repository or self.limit.global_)
        earlier = [each for each in self.waiting() if int(each.id) < int(run.id)]
        assert run.lane is None or (run.repository, run.lane) not in {
            (each.repository, each.lane) for each in own[1:] + earlier
        }
        self.runs[run.lease] = evolve(run, holds=True)

    def waiting(self):
        return [run for run in self.runs.values() if not run.holds and self.presence[run.lease] is Presence.HERE]

    @rule(repository=st.sampled_from("ab"), lane=st.sampled_from([None, "x"]), weight=st.sampled_from([1, 1, 2, 3]))
    def arrive(self, repository, lane, weight):
        name = str(len(self.presence))
        arrived = lifecycle.arrive(self.pool(), Entry(name, "ci", repository, lane=lane, weight=weight, lease=name))
        if self.fits(weight):
            self.presence[name], self.unnoticed = Presence.HERE, False
            self.apply(arrived.unwrap())
        else:
            assert arrived.failure().code == "weight_over_limit"

    @SOME_ARRIVED
    @rule(number=PICK, outcome=st.sampled_from(RunOutcome))
    def leave(self, number, outcome):
        lease = self.pick(number)
        self.apply(lifecycle.leave(self.pool(), lease, outcome), {lease: outcome})

    @SOME_ARRIVED
    @rule(number=PICK)
    def cancel(self, number):
        lease = self.pick(number)
        holds = lease in self.runs and self.runs[lease].holds
        self.apply(lifecycle.cancel(self.pool(), lease), {} if holds else {lease: "cancelled"})
        if holds and self.presence[lease] is not Presence.GONE:
            assert self.runs[lease].cancelling

    @rule(limit=LIMITS)
    def change_limits(self, limit):
        self.limit, self.unnoticed = limit, False
        refused = {run.lease: "refused" for run in self.runs.values() if not run.holds and not self.fits(run.weight)}
        self.apply(lifecycle.change_limits(self.pool()), refused)

    @SOME_ARRIVED
    @rule(number=PICK, presence=st.sampled_from(Presence))
    def vanish_or_return(self, number, presence):
        if self.presence[lease := self.pick(number)] is not Presence.GONE:
            self.presence[lease], self.unnoticed = presence, True

    @rule()
    def reap(self):
        self.apply(lifecycle.reap(self.pool()))
        self.unnoticed = False
        assert Presence.GONE not in map(self.presence.get, self.runs)

    @invariant()
    def nobody_waits_who_could_start(self):
        if not self.unnoticed and len(self.waiting()) == len(list(self.pool().waiters)):
            assert grant({"ci": self.limit}, self.pool().holders, self.waiting()).started == ()

    @invariant()
    def no_run_is_mislaid(self):
        assert sorted([*self.runs, *self.outcomes]) == sorted(self.presence)


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=60, stateful_step_count=40)


def test_a_hand_over_reads_and_probes_only_the_front_of_an_endless_queue():
    numbers, probed = count(), []
    waiters = (Entry(str(number), "ci", "a", lease=str(number)) for number in numbers)
    holder = Entry("h", "ci", "a", lease="h", holds=True)
    pool = Pool("ci", {"ci": PoolLimit(1)}, [holder], waiters, lambda lease: probed.append(lease) or Presence.HERE)
    changes = lifecycle.leave(pool, "h", RunOutcome.SUCCEEDED)
    assert ([each.id for each in changes.started], changes.woken) == (["0"], ["0", "1"])
    assert (probed, next(numbers)) == (["0"], 2)


@pytest.mark.parametrize(
    ("how", "status", "began", "outcome"),
    [
        (Exit.FINISHED, None, True, "succeeded"),
        (Exit.FINISHED, 0, True, "succeeded"),
        (Exit.FINISHED, 3, True, "failed"),
        (Exit.ERROR, None, True, "failed"),
        (Exit.TIMEOUT, None, True, "failed"),
        (Exit.INTERRUPT, None, True, "cancelled"),
        (Exit.TIMEOUT, None, False, "gave_up"),
        (Exit.ERROR, None, False, "cancelled"),
        (Stop.DEADLINE, 0, True, "timed_out"),
        (Stop.CANCEL, 0, True, "cancelled"),
        (Stop.LOST_LEASE, 0, True, "lost"),
    ],
)
def test_the_outcome_of_a_run_that_leaves(how, status, began, outcome):
    assert [outcome_of(how, status, began=began, lost=lost) for lost in (False, True)] == [outcome, "lost"]


def test_a_waiter_begins_only_if_nothing_has_ended_it():
    assert outcome_of_waiter(None, cancelling=False, lost=False) is None
    assert outcome_of_waiter(None, cancelling=True, lost=False) == "cancelled"
    assert outcome_of_waiter(None, cancelling=True, lost=True) == "lost"
    assert outcome_of_waiter(RunOutcome.REFUSED, cancelling=True, lost=True) == "refused"


def test_a_holder_that_is_known_to_be_dead_is_ended_though_its_lease_is_still_held():
    holder, waiter = Entry("1", "ci", "acme/api", lease="h", holds=True), Entry("2", "ci", "acme/api", lease="w")
    pool = Pool("ci", {"ci": PoolLimit(1)}, [holder], [waiter], lambda _: Presence.HERE)
    changes = lifecycle.end_gone(pool, "h")
    assert (changes.ended, changes.started) == ([(holder, "lost", None)], [waiter])


def test_a_dead_holder_that_is_cancelled_was_lost_before_that():
    holder = Entry("1", "ci", "acme/api", lease="h", holds=True)
    changes = lifecycle.cancel(Pool("ci", {"ci": PoolLimit(1)}, [holder], [], lambda _: Presence.GONE), "h")
    assert (changes.asked_to_end, changes.ended) == (None, [(holder, "lost", None)])
