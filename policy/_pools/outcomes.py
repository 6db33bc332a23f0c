"""How a run ends, and what that says of its commit."""

from enum import StrEnum, auto

from attrs import frozen

from .._leases import Stop


class RunOutcome(StrEnum):
    """How a run ended.

    Attributes:
        SUCCEEDED: Its command exited 0, or its block ended with no exception.
        FAILED: Its command or block failed.
        TIMED_OUT: Its command ran past its time limit.
        CANCELLED: It was cancelled or interrupted.
        GAVE_UP: No slot came within its timeout.
        REFUSED: The limits changed while it waited, and it can no longer fit; or it waited for its own ancestor.
        LOST: Its process died, or its connection to a shared store stayed away.
    """

    SUCCEEDED = auto()
    FAILED = auto()
    TIMED_OUT = auto()
    CANCELLED = auto()
    GAVE_UP = auto()
    REFUSED = auto()
    LOST = auto()


class Exit(StrEnum):
    """How a run's own process comes to leave the pool, unless its command was stopped."""

    FINISHED = auto()
    ERROR = auto()
    INTERRUPT = auto()
    TIMEOUT = auto()


_STOPPED = {Stop.DEADLINE: RunOutcome.TIMED_OUT, Stop.CANCEL: RunOutcome.CANCELLED, Stop.LOST_LEASE: RunOutcome.LOST}


def outcome_of(how: Exit | Stop, exit_status: int | None = None, *, began: bool, lost: bool) -> RunOutcome:
    """Of a run that leaves by itself. `began` says that its work did, and `lost` that its lease is lost."""
    if lost:
        return RunOutcome.LOST
    if isinstance(how, Stop):
        return _STOPPED[how]
    if not began:
        return RunOutcome.GAVE_UP if how is Exit.TIMEOUT else RunOutcome.CANCELLED
    if how is Exit.INTERRUPT:
        return RunOutcome.CANCELLED
    return RunOutcome.SUCCEEDED if how is Exit.FINISHED and not exit_status else RunOutcome.FAILED


def outcome_of_gone(*, cancelling: bool) -> RunOutcome:
    """Of a run whose process is gone. One that was asked to end has done so."""
    return RunOutcome.CANCELLED if cancelling else RunOutcome.LOST


def outcome_of_waiter(recorded: RunOutcome | None, *, cancelling: bool, lost: bool) -> RunOutcome | None:
    """None while it may still begin. One that is cancelled between its grant and its waking may not."""
    return recorded or (RunOutcome.LOST if lost else RunOutcome.CANCELLED if cancelling else None)


class CommitState(StrEnum):
    PENDING = auto()
    SUCCESS = auto()
    # The command ran, and did not pass.
    FAILURE = auto()
    # The run says nothing of the commit.
    ERROR = auto()


@frozen
class CommitStatus:
    state: CommitState
    description: str


_ENDS = {
    RunOutcome.SUCCEEDED: (CommitState.SUCCESS, "succeeded"),
    RunOutcome.FAILED: (CommitState.FAILURE, "failed"),
    RunOutcome.TIMED_OUT: (CommitState.FAILURE, "ran past its time limit"),
    RunOutcome.CANCELLED: (CommitState.ERROR, "was cancelled"),
    RunOutcome.GAVE_UP: (CommitState.ERROR, "gave up waiting for a slot"),
    RunOutcome.REFUSED: (CommitState.ERROR, "no longer fits its pool"),
    RunOutcome.LOST: (CommitState.ERROR, "lost its process"),
}


def pending_status(run: str) -> CommitStatus:
    return CommitStatus(CommitState.PENDING, f"{run} is queued or running")


def final_status(run: str, outcome: RunOutcome, exit_status: int | None) -> CommitStatus:
    """`exit_status` is None if no command ran to an end."""
    state, words = _ENDS[outcome]
    if outcome is not RunOutcome.FAILED:
        return CommitStatus(state, f"{run} {words}")
    if exit_status is None:
        return CommitStatus(CommitState.ERROR, f"{run} could not run its command")
    return CommitStatus(state, f"{run} {words} with exit status {exit_status}")
