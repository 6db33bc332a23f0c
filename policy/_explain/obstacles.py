"""Every row that applies to a task, with what is behind it."""

from collections.abc import Iterator

from attrs import evolve

from .._readiness import (
    OTHER_CALLER,
    STUCK_REASONS,
    TURN,
    Case,
    Obstacle,
    Reason,
    applying,
    goes_ahead,
    obstacles_in,
    situation,
)
from .._tasks import in_cycles


def findings(case: Case) -> tuple[tuple[Obstacle, ...], tuple[Obstacle, ...]]:
    """What stops a start, and the unknowns that do not, both in the order of the checks."""
    obstacles: list[Obstacle] = []
    notes: list[Obstacle] = []
    left_out: set[str] = {Reason.PREPARATION_READY}
    for row in applying(case):
        if row.reason in left_out:
            continue
        left_out.update(row.hides)
        (notes if goes_ahead(row.ready, row.dispatchable) else obstacles).extend(row.obstacles(case))
        if row.is_last:
            return tuple(obstacles), ()
    if OTHER_CALLER.applies(case):
        obstacles += OTHER_CALLER.obstacles(case)
        notes = [note for note in notes if note.reason not in OTHER_CALLER.hides]
    return tuple(obstacles), tuple(notes)


def queue_notes(queued: Case) -> Iterator[Obstacle]:
    """What stops no `start`, but keeps the queue from the task or leaves it stuck."""
    found = situation(queued, in_cycles(queued.facts.dependencies))
    if found.reason in (*STUCK_REASONS, TURN.reason) or (found.reason == Reason.PUBLISH_PENDING and not queued.role):
        yield from obstacles_in(queued, found)
    for row in applying(queued) if queued.role else ():
        if row.queue_only:
            until = f"until {end.isoformat(timespec='seconds')}" if (end := row.ends(queued)) else None
            yield from (evolve(each, detail=until or each.detail) for each in row.obstacles(queued))
