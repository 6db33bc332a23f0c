"""A run's life. Each event is a function from a pool as it stands to the changes that follow."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, tee
from typing import NamedTuple

from attrs import Factory, define, evolve, frozen
from returns.result import Failure, Result, Success

from .._config import PoolLimit
from .._leases import Presence, takes_part
from .._refusal import Refusal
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
    """The dead are cleared away first, so that the newcomer waits for none of them."""
    if refusal := misfit(pool.limits, entry):
        return Failure(refusal)
    changes = Changes(added=entry)
    _reap(pool, changes, newcomers=[entry])
    # It learns from the answer whether it has started.
    changes.woken = [lease for lease in changes.woken if lease != entry.lease]
    return Success(changes)


def leave(pool: Pool, lease: str, outcome: RunOutcome, exit_status: int | None = None) -> Changes:
    """A run that has ended already keeps its outcome, and frees nothing."""
    entry, rest = _take(pool, lease)
    return _serve(rest, Changes(ended=[End(entry, outcome, exit_status)] if entry else []))


def cancel(pool: Pool, lease: str) -> Changes:
    """A waiter ends at once. A holder is asked to end, and keeps its slot until it has."""
    entry, rest = _take(pool, lease)
    changes = Changes(woken=[lease])
    if entry and entry.holds:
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


def serve(pool: Pool) -> Changes:
    """Start whom the rule starts. Only holders and those about to start are probed."""
    return _serve(pool, Changes())


def is_overdue(pool: Pool) -> bool:
    """Whether a waiter could start: one that was passed over while it was away, and is back."""
    return any(pool.presence(entry.lease) is not Presence.AWAY for entry in _starting(pool, lambda _: True))


def _take(pool: Pool, lease: str) -> tuple[Entry | None, Pool]:
    """The run that has this lease, and the pool without it."""
    searched, waiters = tee(pool.waiters)
    found = next((each for each in chain(pool.holders, searched) if each.lease == lease), None)
    holders = [each for each in pool.holders if each is not found]
    return found, Pool(pool.name, pool.limits, holders, (each for each in waiters if each is not found), pool.presence)


def _reap(pool: Pool, changes: Changes, newcomers: Sequence[Entry] = ()) -> Changes:
    holders = [each for each in pool.holders if _counts(pool, each, changes)]
    waiters = [each for each in pool.waiters if _counts(pool, each, changes)]
    return _serve(Pool(pool.name, pool.limits, holders, [*waiters, *newcomers], lambda _: Presence.HERE), changes)


def _serve(pool: Pool, changes: Changes) -> Changes:
    absent = set()

    def is_here(entry: Entry) -> bool:
        if not _counts(pool, entry, changes):
            absent.add(entry.lease)
        return entry.lease not in absent

    holders = [each for each in pool.holders if _counts(pool, each, changes)]
    judged, queue = tee(pool.waiters)
    changes.started = _starting(Pool(pool.name, pool.limits, holders, judged, pool.presence), is_here)
    if started := {each.lease for each in changes.started}:
        changes.woken += _to_wake((each.lease for each in queue if each.lease not in absent), started)
    changes.idle = not holders and not started
    return changes


def _starting(pool: Pool, is_here: Callable[[Entry], bool]) -> list[Entry]:
    if (limit := pool.limits.get(pool.name)) is None:
        return []
    found = verdicts(limit, pool.holders, pool.waiters, until_blocked=True, is_here=is_here)
    return [entry for entry, reason in found if reason is None]


def _counts(pool: Pool, entry: Entry, changes: Changes) -> bool:
    """Whether the rule counts this run. One that is gone for good is ended."""
    if (presence := pool.presence(entry.lease)) is Presence.GONE:
        changes.ended.append(End(entry, outcome_of_gone(cancelling=entry.cancelling)))
        changes.forgotten.append(entry.lease)
    return takes_part(presence, holds=entry.holds)


def _to_wake(queue: Iterable[str], started: set[str]) -> Iterator[str]:
    """Those who start, and those who must now watch others: the first waiter the holders, the rest a predecessor."""
    changed, left = True, len(started)
    for lease in queue:
        if lease in started:
            yield lease
            changed, left = True, left - 1
        elif changed:
            yield lease
            changed = False
            if not left:
                return
