"""A run's life. Each event is a function from a pool as it stands to the changes that follow."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import tee
from typing import NamedTuple

from attrs import Factory, define, evolve, frozen
from returns.result import Result, Success

from .._config import PoolLimit
from .._leases import Presence, takes_part
from .._refusal import Refusal, failure
from .outcomes import RunOutcome, outcome_of_gone
from .rule import Run, misfit, verdicts


@frozen(kw_only=True)
class Entry(Run):
    """A run that holds a slot or waits for one. Its lease is its alone."""

    lease: str
    holds: bool = False
    cancelling: bool = False

    @classmethod
    def of(cls, run: Run, lease: str, id: str = "") -> "Entry":
        return cls(id or run.id, run.pool, run.repository, lane=run.lane, weight=run.weight, lease=lease)


class Pool(NamedTuple):
    """`waiters` are in order of arrival. They are read once, and no further than needed, so they may be lazy.

    `presence` is asked by lease, and no more than needed: each answer may cost a probe.
    """

    name: str
    limits: Mapping[str, PoolLimit]
    holders: Sequence[Entry]
    waiters: Iterable[Entry]
    presence: Callable[[str], Presence]


class End(NamedTuple):
    entry: Entry
    outcome: RunOutcome
    exit_status: int | None = None


@define
class Changes:
    """`woken` are the leases to ring for, and `forgotten` those of the dead. An `idle` pool has no holder left."""

    added: Entry | None = None
    started: list[Entry] = Factory(list)
    ended: list[End] = Factory(list)
    asked_to_end: Entry | None = None
    woken: list[str] = Factory(list)
    forgotten: list[str] = Factory(list)
    idle: bool = False


def arrive(pool: Pool, entry: Entry) -> Result[Changes, Refusal]:
    """The dead are cleared away first, so that the newcomer waits for none of them.

    Where living holders fill the pool, it waits in any case, and the queue is not even read.
    """
    if refusal := misfit(pool.limits, entry):
        return failure(refusal)
    is_full = sum(each.weight for each in pool.holders) >= pool.limits[pool.name].global_
    if is_full and all(pool.presence(each.lease) is Presence.HERE for each in pool.holders):
        return Success(Changes(added=entry))
    return Success(_reap(pool, Changes(added=entry), entry))


def leave(pool: Pool, lease: str, outcome: RunOutcome, exit_status: int | None = None) -> Changes:
    """A run that has ended already keeps its outcome, and frees nothing."""
    entry, rest = _take(pool, lease)
    return _serve(rest, Changes(ended=[End(entry, outcome, exit_status)] if entry else []))


def cancel(pool: Pool, lease: str, *, claimed: bool = True) -> Changes:
    """A waiter ends at once, even one that has been granted a slot but has not woken and `claimed` it.

    A holder is asked to end, and keeps its slot until it has.
    """
    entry, rest = _take(pool, lease)
    changes = Changes(woken=[lease])
    if entry and entry.holds and claimed:
        if pool.presence(lease) is not Presence.GONE:
            changes.asked_to_end = entry = evolve(entry, cancelling=True)
        rest = rest._replace(holders=[*rest.holders, entry])
    elif entry:
        changes.ended.append(End(entry, RunOutcome.CANCELLED))
    return _serve(rest, changes)


def change_limits(pool: Pool) -> Changes:
    """`pool` has the new limits. They stop no holder, start whom they can, and end the waiters that cannot fit."""
    changes, fitting = Changes(), []
    for entry in pool.waiters:
        if misfit(pool.limits, entry):
            changes.ended.append(End(entry, RunOutcome.REFUSED))
            changes.woken.append(entry.lease)
        else:
            fitting.append(entry)
    return _reap(pool._replace(waiters=fitting), changes)


def reap(pool: Pool) -> Changes:
    """End all the dead, however far back they wait, and hand their room on."""
    return _reap(pool, Changes())


def end_gone(pool: Pool, lease: str) -> Changes:
    """Reap a run that is known to be dead, though something that it left behind may still have its lease."""
    return reap(pool._replace(presence=lambda name: Presence.GONE if name == lease else pool.presence(name)))


def starting(pool: Pool, is_here: Callable[[Entry], bool] = lambda _: True) -> list[Entry]:
    """Whom the rule starts. Every event ends in this; a replay, where nobody dies or sleeps, needs no more."""
    if (limit := pool.limits.get(pool.name)) is None:
        return []
    found = verdicts(limit, pool.holders, pool.waiters, until_blocked=True, is_here=is_here)
    return [entry for entry, reason in found if reason is None]


def is_overdue(pool: Pool) -> bool:
    """Whether a waiter could start: one that was passed over while it was away, and is back."""
    return any(pool.presence(entry.lease) is not Presence.AWAY for entry in starting(pool))


def _take(pool: Pool, lease: str) -> tuple[Entry | None, Pool]:
    """The run that has this lease, and the pool without it."""
    holders, waiters = {each.lease: each for each in pool.holders}, pool.waiters
    if (found := holders.pop(lease, None)) is None:
        queue = {each.lease: each for each in waiters}
        found, waiters = queue.pop(lease, None), queue.values()
    return found, Pool(pool.name, pool.limits, [*holders.values()], waiters, pool.presence)


def _reap(pool: Pool, changes: Changes, *newcomer: Entry) -> Changes:
    holders = [each for each in pool.holders if _counts(pool, each, changes)]
    waiters = [each for each in pool.waiters if _counts(pool, each, changes)]
    changes.started = starting(Pool(pool.name, pool.limits, holders, [*waiters, *newcomer], pool.presence))
    # A newcomer is not rung: it learns from the answer whether it has started.
    return _conclude(changes, holders, waiters)


def _serve(pool: Pool, changes: Changes) -> Changes:
    """Only holders and those about to start are probed."""
    holders = [each for each in pool.holders if _counts(pool, each, changes)]
    if not pool.waiters:
        return _conclude(changes, holders, ())
    absent = set()

    def is_here(entry: Entry) -> bool:
        if not _counts(pool, entry, changes):
            absent.add(entry.lease)
        return entry.lease not in absent

    judged, queue = tee(pool.waiters)
    changes.started = starting(Pool(pool.name, pool.limits, holders, judged, pool.presence), is_here)
    return _conclude(changes, holders, (each for each in queue if each.lease not in absent))


def _counts(pool: Pool, entry: Entry, changes: Changes) -> bool:
    """Whether the rule counts this run. One that is gone for good is ended."""
    if (presence := pool.presence(entry.lease)) is Presence.GONE:
        changes.ended.append(End(entry, outcome_of_gone(cancelling=entry.cancelling)))
        changes.forgotten.append(entry.lease)
    return takes_part(presence, holds=entry.holds)


def _conclude(changes: Changes, holders: Sequence[Entry], waiters: Iterable[Entry]) -> Changes:
    """Wake those who start, and those who must watch anew: the first waiter the holders, any other its predecessor."""
    starters, changed = {each.lease for each in changes.started}, True
    changes.idle = not holders and not starters
    for entry in waiters if starters else ():
        if changed or entry.lease in starters:
            changes.woken.append(entry.lease)
        changed = entry.lease in starters
        starters.discard(entry.lease)
        if not changed and not starters:
            break
    return changes
