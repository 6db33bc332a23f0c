"""A run, as the status of its commit."""

from enum import StrEnum, auto

from attrs import frozen

from .record import RunOutcome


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
