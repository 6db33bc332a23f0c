"""All that needs a person at one moment."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import StrEnum, auto
from typing import Any

from attrs import field, frozen

from .._landing import same_work
from .._log import EventKind
from .._queue import SeenWork, TroubleCause
from .._readiness import Case, Facts, Reason, Situation, State, situation
from .._sync import landing_of, still_seen
from .._tasks import LandingStatus, Seen, StuckReason, Task, in_cycles
from .._wire import OPTIONAL

RATIONED_SECONDS = 3600
# A `work` on its host records a lost job well within this, and the task goes on.
LOST_SECONDS = 60
# Nobody is woken for a forge that restarts.
OUTAGE_SECONDS = 300


class Cause(StrEnum):
    """Of a `trouble` event."""

    BREAKER = auto()
    FORGE = auto()
    DISK = auto()
    BUDGET = auto()
    QUOTA = auto()


_RATIONS: Mapping[str | None, Cause] = {
    Reason.BUDGET_EXHAUSTED: Cause.BUDGET,
    Reason.START_RATE_LIMIT: Cause.BUDGET,
    Reason.QUOTA_EXHAUSTED: Cause.QUOTA,
}


@frozen
class Concern:
    """Two that are equal are the same, and are logged once.

    Attributes:
        why: The reason, the request's status, or the trouble's `Cause`.
        subject: The task, or what the trouble is with.
        work: The commit that awaits a person.
        detail: What else its event says.
        seconds: How long it must have lasted to be logged.
        seen_by: The `work` that has met it, if no other can tell.
    """

    kind: EventKind
    why: str
    subject: str | None = None
    work: str | None = field(default=None, metadata=OPTIONAL)
    detail: Mapping[str, Any] = field(factory=dict, eq=False, kw_only=True, metadata=OPTIONAL)
    seconds: int = field(default=0, eq=False, kw_only=True, metadata=OPTIONAL)
    seen_by: str | None = field(default=None, eq=False, kw_only=True, metadata=OPTIONAL)

    @property
    def task(self) -> str | None:
        return None if self.kind is EventKind.TROUBLE else self.subject


def concerns_of(cases: Sequence[Case], facts: Facts, works: Iterable[SeenWork]) -> list[Concern]:
    """`cases` are those of all open tasks."""
    cycles = in_cycles({case.task.name: case.task for case in cases})
    found = [concern for case in cases if (concern := _of_task(case.task, situation(case, cycles)))]
    paused = (kind for kind, breaker in sorted(facts.breakers.items()) if breaker.paused_at)
    found += (Concern(EventKind.TROUBLE, Cause.BREAKER, kind) for kind in paused)
    return list(dict.fromkeys([*found, *_of_works(works)]))


def unread_requests(tasks: Iterable[Task]) -> Collection[str]:
    """An outage of the forge does not mend what was wrong with these."""
    return {task.name for task in tasks if (seen := landing_of(task)) and seen.status is LandingStatus.UNKNOWN}


def awaiting_person(task: Task, found: Situation) -> Seen | None:
    """Its request, if only a person's review or merge is missing. A ready one says why wipgate does not merge it."""
    if found.state is not State.LANDING or (seen := still_seen(task)) is None:
        return None
    is_left = seen.status is LandingStatus.READY_TO_MERGE and seen.detail
    return seen if is_left or seen.status is LandingStatus.AWAITING_REVIEW else None


def _of_task(task: Task, found: Situation) -> Concern | None:
    if found.state is State.STUCK:
        detail = {"code": task.exception} if found.reason == Reason.TASK_EXCEPTION else {}
        seconds = LOST_SECONDS if found.reason == StuckReason.WORKER_LOST else 0
        return Concern(EventKind.STUCK, str(found.reason), task.name, detail=detail, seconds=seconds)
    if seen := awaiting_person(task, found):
        about = {"pull_request": seen.pull_request, "url": seen.url}
        return Concern(EventKind.AWAITS_PERSON, seen.status, task.name, _own_head(task, seen), detail=about)
    cause = _RATIONS.get(found.reason)
    return Concern(EventKind.TROUBLE, cause, seconds=RATIONED_SECONDS) if cause else None


def _own_head(task: Task, seen: Seen) -> str | None:
    """A merge of the base by wipgate is nothing new to look at."""
    return min(same_work(task, str(seen.head)) - {each.new for each in task.landing.base_merges}, default=seen.head)


def _of_works(works: Iterable[SeenWork]) -> Iterator[Concern]:
    """A notifier's own fault is not sent through it."""
    for work in works:
        for each in () if work.has_ended else work.record.troubles:
            if each.cause is not TroubleCause.NOTIFIER:
                subject = f"{each.subject} on {work.record.host}" if each.cause is TroubleCause.DISK else each.subject
                yield Concern(
                    EventKind.TROUBLE,
                    Cause(each.cause),
                    subject,
                    detail={"problem": each.message},
                    seconds=OUTAGE_SECONDS if each.cause is TroubleCause.FORGE else 0,
                    seen_by=work.record.name,
                )
