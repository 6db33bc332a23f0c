"""Each `work` on record: whether it lives, what troubles it, and which jobs are its to count or to take."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple

from attrs import evolve, field, frozen

from .._leases import ProcessId
from .._readiness import Case, Liveness
from .._tasks import JobOutcome
from .._time import age_seconds
from .._wire import OPTIONAL
from .endings import FAILURES, Ending
from .selection import Selection, can_go, jobs_of, selected_roles

TROUBLES_MAX = 20
# After one has stopped in good order, it is missed for so long. Its user may have turned to `next`.
MISSED_SECONDS = 7 * 86_400


class TroubleCause(StrEnum):
    """What hinders a `work`.

    Attributes:
        FORGE: Its sync cannot read a repository.
        DISK: A folder takes no writes, so it starts no job.
        NOTIFIER: Alerts do not arrive at one of its addresses.
    """

    FORGE = auto()
    DISK = auto()
    NOTIFIER = auto()


class WorkerState(StrEnum):
    """Only a `live` one takes jobs.

    Attributes:
        DRAINING: It was told to end, and lets its jobs finish.
        SUSPENDED: Its process is stopped, as by Ctrl-Z.
        STOPPED: It has ended in good order.
        LOST: It was killed, or its host is out of reach.
        UNKNOWN: Its lease cannot be probed.
    """

    LIVE = auto()
    DRAINING = auto()
    SUSPENDED = auto()
    STOPPED = auto()
    LOST = auto()
    UNKNOWN = auto()


@frozen
class Trouble:
    """What hinders a `work` now.

    Attributes:
        subject: The repository, the path, or the place of the address.
        message: The latest cause, in words.
        since: When this `work` first met it, with no good try between.
    """

    cause: TroubleCause
    subject: str
    message: str
    since: datetime


@frozen(kw_only=True)
class WorkRecord:
    """`name` is never used again, and is part of the leases of its jobs. `jobs_max` of those run at a time."""

    name: str
    host: str
    process: ProcessId
    lease: str
    selection: Selection
    jobs_max: int
    started_at: datetime
    troubles: tuple[Trouble, ...] = field(default=(), metadata=OPTIONAL)
    draining: bool = field(default=False, metadata=OPTIONAL)
    stopped_at: datetime | None = field(default=None, metadata=OPTIONAL)
    replaced: bool = field(default=False, metadata=OPTIONAL)


class SeenWork(NamedTuple):
    """With what the system says of its process and its lease, and how many of its jobs have no end yet."""

    record: WorkRecord
    process: Liveness | None
    lease_held: bool | None
    jobs: int

    @property
    def state(self) -> WorkerState:
        holds = {
            WorkerState.STOPPED: self.record.stopped_at is not None,
            WorkerState.LOST: self.process is Liveness.GONE or self.lease_held is False,
            WorkerState.SUSPENDED: self.process is Liveness.SUSPENDED,
            WorkerState.UNKNOWN: self.lease_held is None,
            WorkerState.DRAINING: self.record.draining,
        }
        return next((state for state, is_true in holds.items() if is_true), WorkerState.LIVE)

    @property
    def has_ended(self) -> bool:
        return self.state in (WorkerState.STOPPED, WorkerState.LOST)


def with_troubles(record: WorkRecord, present: Mapping[TroubleCause, Mapping[str, str]], now: datetime) -> WorkRecord:
    """`present` has each cause's messages, by subject. A trouble that lasts keeps its date."""
    since = {(each.cause, each.subject): each.since for each in record.troubles}
    troubles = [
        Trouble(cause, subject, message, since.get((cause, subject), now))
        for cause, messages in sorted(present.items())
        for subject, message in sorted(messages.items())[:TROUBLES_MAX]
    ]
    return evolve(record, troubles=tuple(troubles))


def unless_disk_is_full(ending: Ending, causes: Callable[[], Collection[str]]) -> Ending:
    """A failure on a disk that takes no writes is none of the job's. Nothing starts until that is mended."""
    if ending.outcome in FAILURES and (found := causes()):
        return evolve(ending, outcome=JobOutcome.DEFERRED, problem=" ".join([*found, ending.problem or ""]).rstrip())
    return ending


def superseded(works: Iterable[SeenWork]) -> list[WorkRecord]:
    """Those that a new `work` takes off the record."""
    return [each.record for each in works if each.has_ended and not each.jobs]


def replaced(works: Iterable[SeenWork]) -> list[WorkRecord]:
    """Those that a new `work` leaves on the record only so that their jobs are counted, as it leaves them."""
    return [evolve(each.record, replaced=True) for each in works if each.has_ended and each.jobs]


def has_room(own: WorkRecord, own_jobs: int, works: Collection[SeenWork]) -> bool:
    """The jobs that one on this host has left count for its like. While it has none, they count for each later one."""
    here = [each for each in works if each.record.host == own.host and each.record.name != own.name]
    served = {each.record.selection for each in here if not each.has_ended}

    def is_predecessor(other: WorkRecord) -> bool:
        is_unclaimed = other.selection not in served and other.started_at <= own.started_at
        return other.selection == own.selection or is_unclaimed

    return own_jobs + sum(each.jobs for each in here if each.has_ended and is_predecessor(each.record)) < own.jobs_max


def among(selection: Selection, host: str, works: Iterable[SeenWork]) -> Selection:
    """A job is left to the host that has its task's unpublished work, while a `work` that would take it lives there."""
    living = (each.record for each in works if each.state is WorkerState.LIVE)
    return evolve(selection, rivals=tuple((each.host, each.selection) for each in living if each.host != host))


def remembered(works: Iterable[SeenWork], now: datetime) -> list[SeenWork]:
    told = (each for each in works if not (each.record.replaced and each.has_ended))
    kept = (each for each in told if each.jobs or age_seconds(each.record.stopped_at or now, now) <= MISSED_SECONDS)
    return sorted(kept, key=lambda each: (each.record.started_at, each.record.name))


def first_without_worker(cases: Iterable[Case], works: Sequence[SeenWork]) -> Case | None:
    """Its job could start, and no `work` that lives would take it. An executor that has had none needs none."""
    executors = {each.record.selection.executor for each in works}
    living = [each.record.selection for each in works if each.state is WorkerState.LIVE]

    def is_left(case: Case) -> bool:
        def startable(selection: Selection) -> set[str | None]:
            return {job.role for job in jobs_of(case.task, case.facts, selection, probed=False) if can_go(job)}

        everything = Selection(executor=None, workspace=True)
        roles: set[str | None] = set(selected_roles(case.task, everything))
        for each in living:
            # With no kinds it plans as anyone would, which saves judging each task of a long queue.
            roles.difference_update(startable(each) if each.kinds else selected_roles(case.task, each))
        return bool(roles and roles & startable(everything))

    return next((case for case in cases if case.task.inputs.executor in executors and is_left(case)), None)


def first_with_lost_worker(paused: Iterable[Case], works: Sequence[SeenWork]) -> Case | None:
    """The `work` that would go on after its job's pause is lost. One that has stopped may be run by a timer."""
    lost, living = (
        {each.record.selection for each in works if each.state is state}
        for state in (WorkerState.LOST, WorkerState.LIVE)
    )

    def roles(case: Case, selections: Iterable[Selection]) -> set[str]:
        return {role for each in selections for role in selected_roles(case.task, each)}

    return next((case for case in paused if roles(case, lost) - roles(case, living)), None) if lost else None
