"""One job: its state, the table of its transitions, and its record."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from enum import StrEnum, auto
from typing import Any, Literal

from attrs import evolve, field, frozen

from .._leases import ProcessId
from .._usage import Session
from .._wire import OPTIONAL
from .inputs import BoundFile


class DispatchState(StrEnum):
    RESERVED = auto()
    SENDING = auto()
    SENT_BUT_NOT_STARTED = auto()
    # Its worker has it.
    OUT = auto()
    # Its command has ended well, and it has not reported. The command may only have sent it on.
    EXITED = auto()
    REPORTED = auto()
    # It was sent, and may be reserved again.
    DROPPED = auto()
    NOT_SENT = auto()


class JobEvent(StrEnum):
    LAUNCH = auto()
    STALL = auto()
    APPLY = auto()
    WITHDRAW = auto()
    EXIT = auto()
    REPORT = auto()
    DROP = auto()


S, E = DispatchState, JobEvent
_SETTLING = {E.APPLY: S.OUT, E.WITHDRAW: S.NOT_SENT}
_ENDING = {E.REPORT: S.REPORTED, E.DROP: S.DROPPED}

# What is not listed cannot happen.
JOB_TRANSITIONS: Mapping[DispatchState, Mapping[JobEvent, DispatchState]] = {
    S.RESERVED: {E.LAUNCH: S.SENDING, E.STALL: S.SENT_BUT_NOT_STARTED, E.EXIT: S.EXITED, **_SETTLING, **_ENDING},
    S.SENDING: {E.STALL: S.SENT_BUT_NOT_STARTED, E.EXIT: S.EXITED, **_SETTLING, **_ENDING},
    S.SENT_BUT_NOT_STARTED: {**_SETTLING, **_ENDING},
    S.OUT: {E.EXIT: S.EXITED, **_ENDING},
    S.EXITED: _ENDING,
    S.REPORTED: {E.DROP: S.DROPPED},
    S.DROPPED: {},
    S.NOT_SENT: {},
}


class Delivery(StrEnum):
    """How far a dispatch has got on its way to the worker. `applied` and `not_sent` are final."""

    RESERVED = "reserved"
    SENDING = "sending"
    SENT_BUT_NOT_STARTED = "sent_but_not_started"
    APPLIED = "applied"
    NOT_SENT = "not_sent"


_STATUSES = {state: Delivery.__members__.get(state.name, Delivery.APPLIED) for state in DispatchState}


class Verdict(StrEnum):
    """What a job's report concludes. `blocking` sends a task with a profile into its next round."""

    PASS = "pass"
    BLOCKING = "blocking"


class JobOutcome(StrEnum):
    """How a job ended. A `deferred` one asked to be tried later, and a `lost` one's process died without a word."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    DEFERRED = "deferred"
    LOST = "lost"


# What a caller may pass for each: the member, or its text.
VerdictName = Verdict | Literal["pass", "blocking"]
Settlement = Delivery | Literal["applied", "not_sent", "sent_but_not_started"]
CloseOn = Literal["failure", "exit"]


@frozen
class Report:
    """One whose file has no path is kept in the store, under its digest."""

    file: BoundFile
    verdict: Verdict
    at: datetime
    head: str | None = field(default=None, metadata=OPTIONAL)


@frozen(kw_only=True)
class Attendance:
    """How wipgate itself runs a job. `wrapper` is the process that holds its lease and records its end.

    `lease` is None where the store can give none. `handed_in` is a report that takes effect when the command ends.
    A foreman with no store has no `wrapper`, and its jobs' ids stand for their leases.

    `output_at` is when its command last broke the silence, which is minded from `minded_since` on, if at all.
    `streamed` says that the job's figures have been raised from its output, with no event in the log.
    """

    lease: str | None
    wrapper: ProcessId | None
    queued: bool = field(default=False, metadata=OPTIONAL)
    close_on: str | None = field(default=None, metadata=OPTIONAL)
    command: ProcessId | None = field(default=None, metadata=OPTIONAL)
    folder: str | None = field(default=None, metadata=OPTIONAL)
    log: str | None = field(default=None, metadata=OPTIONAL)
    cancelling: bool = field(default=False, metadata=OPTIONAL)
    handed_in: Report | None = field(default=None, metadata=OPTIONAL)
    minded_since: datetime | None = field(default=None, metadata=OPTIONAL)
    output_at: datetime | None = field(default=None, metadata=OPTIONAL)
    streamed: bool = field(default=False, metadata=OPTIONAL)


@frozen
class JobEnd:
    """`problem` says in words how it failed."""

    outcome: JobOutcome
    at: datetime
    exit_status: int | None = field(default=None, metadata=OPTIONAL)
    problem: str | None = field(default=None, metadata=OPTIONAL)


@frozen
class Dispatch:
    """One job, dated by its reservation. Its `state` changes only by `after`.

    `worker` is the planned alias, or the identity that was given at the launch.
    """

    id: str
    role: str
    fix_round: int
    state: DispatchState = field(metadata={"wire": "status"})
    at: datetime
    kind: str
    worker: str
    report: Report | None = field(default=None, metadata=OPTIONAL)
    # When it was dropped.
    lost_at: datetime | None = field(default=None, metadata=OPTIONAL)
    deadline: datetime | None = field(default=None, metadata=OPTIONAL)
    attendance: Attendance | None = field(default=None, metadata=OPTIONAL)
    end: JobEnd | None = field(default=None, metadata=OPTIONAL)
    cost: Decimal | None = field(default=None, metadata=OPTIONAL)
    tokens: int | None = field(default=None, metadata=OPTIONAL)
    # Whether it has used more than those figures say, by an amount that nobody knows.
    partial: bool = field(default=False, metadata=OPTIONAL)
    sessions: tuple[Session, ...] = field(default=(), metadata=OPTIONAL)
    # The tools that its agent was not allowed to use.
    denied: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    # False for a job from format 1, where one with no profile had no end on record.
    tracked: bool = field(default=False, metadata=OPTIONAL)

    def can(self, event: JobEvent) -> bool:
        return event in JOB_TRANSITIONS[self.state]

    def after(self, event: JobEvent, **changes: Any) -> "Dispatch":
        return evolve(self, state=JOB_TRANSITIONS[self.state][event], **changes)

    @property
    def status(self) -> Delivery:
        """Its state as its sender sees it."""
        return _STATUSES[self.state]

    @property
    def is_pending(self) -> bool:
        return self.state in (S.RESERVED, S.SENDING)

    @property
    def is_settled(self) -> bool:
        return not self.can(E.APPLY)

    @property
    def is_dropped(self) -> bool:
        return not self.can(E.DROP)

    @property
    def is_out(self) -> bool:
        return self.state is S.OUT or not self.is_settled or self.attended is not None

    @property
    def attended(self) -> Attendance | None:
        """Its attendance, while its command may run. One that `start` runs may report, and go on."""
        return self.attendance if self.end is None and self.state is not S.NOT_SENT else None

    @property
    def runs_from_queue(self) -> bool:
        return (attended := self.attended) is not None and attended.queued

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        """The wire form has the `status`. What else the state says is told by which fields are set."""
        return fields | {"status": self.status.value}

    @staticmethod
    def _unwrap(wire: dict[str, Any]) -> dict[str, Any]:
        if wire["status"] != Delivery.APPLIED:
            return wire
        marks = {"lost_at": S.DROPPED, "report": S.REPORTED, "end": S.EXITED}
        return {**wire, "status": next((state for key, state in marks.items() if wire.get(key)), S.OUT).value}
