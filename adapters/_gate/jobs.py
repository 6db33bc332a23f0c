"""A job from the queue that the caller's own code does."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial

from attrs import evolve

from wipgate.policy._amounts import Money
from wipgate.policy._leases import Stop
from wipgate.policy._queue import Ending, JobResult, parse_result
from wipgate.policy._tasks import DEFER_STATUS, JobOutcome, Link, Step, VerdictName, outcome_of_command
from wipgate.policy._time import require_zone

from .._errors import InputError, accepted
from .._store.protocol import Store
from .._system.background import deadline_after
from .._system.marks import marking_all
from .attending import Assignment, Attendant, insisting, is_cancelled, record_end
from .capturing import read_head
from .controls import note_spending

PROBLEM_LETTERS_MAX = 500


class Job:
    """A job from the queue, attended for as long as the block of `Gate.job` lasts.

    Attributes:
        task: Its task's name.
        repository: Its task's repository.
        role: Such as `developer` or `reviewer`.
        dispatch: Its id.
        worker_kind: The kind of worker that is planned for it.
        attempt: 1, and one more for each failure in a row before it.
        brief: What the task is about; empty if it was admitted with none.
        feedback: The blocking reports that it must answer, and how its last attempt failed; else empty.
        checkout: The path of its task's checkout, if that has one.
        link: Its task's branch and pull request, where they are known.
        step: The whole answer with which it was reserved.
    """

    task: str
    repository: str
    role: str
    dispatch: str
    worker_kind: str
    attempt: int
    brief: str
    feedback: str
    checkout: str | None
    link: Link
    step: Step

    def __init__(self, store: Store, assignment: Assignment, seconds_max: float | None) -> None:
        task, job = assignment.task, assignment.job
        self.task, self.repository, self.link = task.name, str(task.repository), task.link or Link()
        self.role, self.dispatch, self.worker_kind, self.step = job.role, job.id, job.kind, assignment.step
        self.attempt, self.brief, self.feedback = assignment.attempt, assignment.brief, assignment.feedback()
        self.checkout = task.inputs.checkout.path if task.inputs.checkout else None
        self._store, self._task, self._deadline = store, task, deadline_after(seconds_max)
        self._result, self._deferred, self._ended = JobResult(), False, False
        self._quota_until: datetime | None = None

    @property
    def cancelled(self) -> bool:
        """Whether to stop: the job was cancelled, its task abandoned, or its time is over. Nothing stops your code."""
        return time.monotonic() >= self._deadline or is_cancelled(self._store, self.dispatch)

    def report(
        self,
        *,
        verdict: VerdictName | None = None,
        text: str | None = None,
        branch: str | None = None,
        pull_request: int | None = None,
    ) -> None:
        """Give the job's result. It takes effect when the block ends, and a later call replaces it.

        Args:
            verdict: `pass` or `blocking`. With none the job passes, unless it is a reviewer's or a tester's.
            text: The report, of at most 1 MiB. A blocking one is the next round's feedback.
            branch: The branch that has the work, for `sync` to follow.
            pull_request: The number of its pull request, likewise.

        Raises:
            InputError: `invalid_result`, or `late_report` after the block.
        """
        if self._ended:
            raise InputError("late_report", f"The job {self.dispatch} has ended. Report it inside its block.")
        said = {"verdict": verdict, "report": text, "branch": branch, "pull_request": pull_request}
        self._result = accepted(parse_result(said))

    def defer(self, *, quota_until: datetime | None = None) -> None:
        """Ask for the job to be tried later. When the block ends it backs off, and uses no attempt.

        Args:
            quota_until: The worker's quota is used up until then, so no job of its `window_group` starts sooner.
        """
        self._deferred, self._quota_until = True, quota_until and require_zone(quota_until)

    def spend(self, *, cost: Money | None = None, tokens: int | None = None) -> None:
        """Set what the job has used so far, at once. The arguments are those of `Gate.spend`."""
        note_spending(self._store, self.dispatch, cost, tokens)

    def _end(self, error: BaseException | None) -> None:
        self._ended = True
        problem = _problem(error) if isinstance(error, Exception) else None
        stop = Stop.DEADLINE if time.monotonic() >= self._deadline else Stop.CANCEL if self.cancelled else None
        status = 1 if error is not None else DEFER_STATUS if self._deferred else 0
        outcome = outcome_of_command(stop, status, queued=True, told_to_end=not isinstance(error, Exception | None))
        head = read_head(self._store, self._task, self.dispatch, "pass") if outcome is JobOutcome.SUCCEEDED else None
        result = evolve(self._result, quota_spent=self._quota_until is not None, quota_until=self._quota_until)
        insisting(partial(record_end, self._store, self.dispatch, Ending(outcome, None, problem, result, head)))


def _problem(error: Exception) -> str:
    """A file's name in it may be no valid Unicode, and the next attempt's feedback must be."""
    return f"{type(error).__name__}: {error}"[:PROBLEM_LETTERS_MAX].encode(errors="backslashreplace").decode()


@contextmanager
def doing(job: Job, attendant: Attendant) -> Iterator[Job]:
    """The mark lets others find what the block has spawned, should this process die."""
    try:
        with marking_all(attendant.name):
            yield job
    except BaseException as error:
        job._end(error)
        raise
    job._end(None)
