"""Every call on the pools, and the simulation's own account of who holds and who waits."""

import os
from dataclasses import dataclass

from wipgate.adapters import MustWait, WipgateError
from wipgate.adapters._store import runs
from wipgate.policy._pools.outcomes import RunOutcome

from .world import expect, require


@dataclass(eq=False)
class Run:
    """`outcome` is set once wipgate must have ended it; `alive` is about its process."""

    ticket: object
    pool: str
    repository: str
    lane: str | None
    weight: int
    holds: bool = False
    alive: bool = True
    cancelling: bool = False
    outcome: str | None = None

    def __repr__(self):
        return f"<{self.ticket.id} {self.pool} {self.repository} {self.lane} x{self.weight}>"


class Yard:
    def __init__(self, world, pools, books):
        self.world, self.pools, self.books = world, pools, books
        self.unfinished, self.living = [], []

    def arrive(self, pool, repository, lane, weight):
        limits = self.books.limits
        refusal = None if limits.fits(pool, weight) else "weight_over_limit" if pool in limits.pools else "unknown_pool"
        slot = self.pools.slot(pool, repository=repository, lane=lane, weight=weight)
        if (ticket := self.world.attempt(refusal, slot._arrive)) is None:
            return None
        run = Run(ticket, pool, repository, lane, weight)
        self.unfinished.append(run)
        self.living.append(run)
        return run

    def look(self, run):
        """What a waiter does when it wakes: True if it holds its slot, False if it waits on, None if it is out."""
        was_started = run.ticket.started
        try:
            run.ticket.wait(0)
        except MustWait as error:
            require(not run.holds and not run.outcome, f"{run} was told to wait, but is not in the queue")
            self.world.note("refusals", error.code)
            return False
        except WipgateError as error:
            require(run.outcome or run.cancelling, f"{run} was put out of its queue for nothing: {error}")
            self.world.note("refusals", error.code)
            return None
        require(was_started or not (run.outcome or run.cancelling), f"{run} began after it was ended")
        return True

    def leave(self, run, outcome):
        self.living.remove(run)
        run.alive, run.outcome = False, run.outcome or outcome
        run.ticket.leave(RunOutcome(outcome))

    def cancel(self, run):
        self.pools.cancel(run.ticket.id)
        if run.holds and run.ticket.started:
            run.cancelling = True
        else:
            run.outcome = run.outcome or "cancelled"

    def kill(self, run):
        """As its process's death would: the lease goes, and the store is not told."""
        self.living.remove(run)
        run.alive, lease = False, run.ticket.lease
        if run.ticket._bell is not None:
            run.ticket._bell.close()
        if run.ticket.store.shared:
            lease.release()
        else:
            os.close(lease.descriptor)

    def limits_changed(self):
        for run in self.unfinished:
            if not run.holds and not run.outcome and not self.books.limits.fits(run.pool, run.weight):
                run.outcome = "refused"

    def compare(self, transaction):
        """Grants are learned from the store, and each is judged by the books."""
        stored = {
            row[0]: row[1] is not None
            for row in transaction.query("SELECT number, started_at FROM runs WHERE ended_at IS NULL")
        }
        for run in list(self.unfinished):
            if run.ticket.number not in stored:
                require(run.outcome or not run.alive, f"{run} lives, and was ended")
                self.unfinished.remove(run)
                self.world.note("outcomes", f"run {runs.state(transaction, run.ticket.number, run.ticket.name)[1]}")
            else:
                require(not run.outcome, f"{run} should have ended as {run.outcome}")
        expect(sorted(stored), [run.ticket.number for run in self.unfinished], "the unfinished runs")
        for run in self.unfinished:
            require(stored[run.ticket.number] or not run.holds, f"{run} had its slot taken away")
            if stored[run.ticket.number] and not run.holds:
                obstacle = self._obstacle(run) if run.alive else "its death"
                require(obstacle is None, f"{run} was granted a slot despite {obstacle}")
                run.holds = True
        # A death goes unnoticed until someone looks, and may hold up its pool until then.
        for pool in self.books.limits.pools.keys() - {run.pool for run in self.unfinished if not run.alive}:
            limited = set()
            for run in (run for run in self.unfinished if run.pool == pool and not run.holds):
                if (obstacle := self._obstacle(run)) == "its pool's limit":
                    break
                require(obstacle or run.repository in limited, f"{run} waits for nothing")
                if obstacle == "its repository's limit":
                    limited.add(run.repository)

    def compare_status(self, status):
        shown = {each.id for pool in status.pools for each in (*pool.current, *pool.queue)}
        running = {each.id for pool in status.pools for each in pool.current if each.state != "starting"}
        for run in self.unfinished:
            if run.alive:
                id = run.ticket.id
                expect((id in shown, id in running), (True, run.holds), f"whether {run} is shown, and running")

    def _obstacle(self, run):
        overall, each = self.books.limits.pools[run.pool]
        others = [other for other in self.unfinished if other.pool == run.pool and other.alive and other is not run]
        holders = [other for other in others if other.holds]
        ahead = [other for other in others if other.holds or other.ticket.number < run.ticket.number]
        if run.lane and any((other.repository, other.lane) == (run.repository, run.lane) for other in ahead):
            return "its busy lane"
        if run.weight + sum(other.weight for other in holders if other.repository == run.repository) > each:
            return "its repository's limit"
        return "its pool's limit" if run.weight + sum(other.weight for other in holders) > overall else None
