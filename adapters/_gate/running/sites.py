"""Where a job's command runs: what is prepared for it, and what is looked at once it has ended."""

import os
import subprocess
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple

from attrs import evolve
from returns.result import Result, Success

from wipgate.policy import Refusal
from wipgate.policy._queue import Ending, JobResult
from wipgate.policy._tasks import JobOutcome, Link, Step
from wipgate.policy._usage import Usage

from ..._errors import WipgateError
from ..._store.protocol import Store
from ..._system.child import Spawning
from .. import starting
from ..capturing import read_head
from .attending import Assignment
from .job_folder import RESULT, job_folder, read_result


class Site(NamedTuple):
    """`finish` has the last word on the job's ending, while the site still stands. `left` is of its budgets.

    `unlike_base` gives those of a workspace's files, among these pathspecs, that are not as its base has them.
    """

    variables: Mapping[str, str | None]
    spawning: Spawning
    read_result: Callable[[], Result[JobResult, Refusal]] = lambda: Success(JobResult())
    finish: Callable[[Ending], Ending] = lambda ending: ending
    left: Usage = Usage()
    unlike_base: Callable[[Sequence[str]], Sequence[str]] = lambda _: ()


class Placed(NamedTuple):
    """A job from the queue with its folder. `finish` looks at that. The `hidden` variables hold our secrets."""

    assignment: Assignment
    finish: Callable[[Ending], Ending]
    hidden: Collection[str] = ()
    unlike_base: Callable[[Sequence[str]], Sequence[str]] = lambda _: ()


def unplaced(store: Store, assignment: Assignment) -> Placed:
    """For one that has no workspace."""
    return Placed(assignment, partial(with_head, store, assignment))


class NotPrepared(WipgateError):
    """The job ends so, and its command is not run."""

    def __init__(self, ending: Ending) -> None:
        super().__init__("workspace_unavailable", str(ending.problem))
        self.ending = ending


@contextmanager
def in_place(store: Store, step: Step, worker: str | None) -> Iterator[Site]:
    """For a job that `start` has reserved: its caller's own folder and streams. A refused launch raises."""
    launched = starting.prepared(starting.launch(store, step.dispatch, worker=worker))
    yield Site(_variables(launched) | {"WIPGATE_STORE": store.full_location}, Spawning())


@contextmanager
def in_job_folder(store: Store, placed: Placed) -> Iterator[Site]:
    """For a job from the queue."""
    assignment = placed.assignment
    task, job = assignment.task, assignment.job
    assert job.attendance is not None
    with ExitStack() as stack:
        told = (assignment.brief, feedback := assignment.feedback(), assignment.prompt(feedback))
        folder = stack.enter_context(job_folder(assignment.job_folder, *told))
        log = stack.enter_context(_open_log(job.attendance.log)).fileno() if job.attendance.log else None
        cwd, link = assignment.folder, task.link or Link()
        variables = _variables(assignment.step) | {
            "WIPGATE_STORE": store.location,
            "WIPGATE_REPOSITORY": task.repository,
            "WIPGATE_ATTEMPT": str(assignment.attempt),
            "WIPGATE_BRANCH": link.branch,
            "WIPGATE_PULL_REQUEST": str(link.pull_request) if link.pull_request else None,
            "WIPGATE_WORKSPACE": assignment.workspace,
            "WIPGATE_JOB_DIR": str(folder),
            "WIPGATE_RESULT": str(folder / RESULT),
            "PWD": cwd or os.environ.get("PWD"),
        }
        spawning = Spawning(cwd=cwd, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        yield Site(
            dict.fromkeys(placed.hidden) | variables,
            spawning,
            partial(read_result, folder),
            placed.finish,
            assignment.left,
            placed.unlike_base,
        )


def with_head(store: Store, assignment: Assignment, ending: Ending) -> Ending:
    if ending.outcome is not JobOutcome.SUCCEEDED:
        return ending
    return evolve(ending, head=read_head(store, assignment.task, assignment.job.id, "pass"))


def _variables(step: Step) -> dict[str, str | None]:
    return {
        "WIPGATE_TASK": step.task,
        "WIPGATE_DISPATCH": step.dispatch,
        "WIPGATE_ROLE": step.role,
        "WIPGATE_WORKER_KIND": step.worker_kind,
        "WIPGATE_WORKER": step.worker,
    }


def _open_log(path: str) -> BinaryIO:
    # Old logs may have been cleared away with their folder.
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    return open(path, "ab")
