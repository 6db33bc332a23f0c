"""A job that is done by running a command: one that was asked for by name, or one from the queue."""

import os
import signal
import subprocess
import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple, Unpack

from returns.result import Result, Success

from wipgate.policy import Refusal
from wipgate.policy import _tasks as rules
from wipgate.policy._agents import with_heard
from wipgate.policy._leases import ProcessId
from wipgate.policy._queue import Ending, JobResult, ending_of, unless_quota_is_spent
from wipgate.policy._tasks import JobOutcome, Step, TaskSummary, Verdict, summarize

from .._errors import WipgateError
from .._store.protocol import LOOK_AGAIN_SECONDS, Store
from .._system.background import deadline_after
from .._system.child import CannotEnter, Child, Spawning, forwarding_signals, handling
from .._system.doorbell import Doorbell
from .._system.watch import Watched, watch_command
from . import starting
from .attending import Assignment, Attendant, insisting, is_cancelled, record_end
from .capturing import read_head
from .job_folder import RESULT, job_folder, read_result
from .listening import Listener
from .writing import Context, change_owner


class Ran(NamedTuple):
    """`interrupted` says that the command died of a Ctrl-C that was meant for this process too."""

    outcome: JobOutcome
    exit_status: int
    task: TaskSummary
    problem: str | None = None
    interrupted: bool = False
    told_to_end: bool = False
    verdict: Verdict | None = None

    @property
    def blocks(self) -> bool:
        return self.outcome is JobOutcome.SUCCEEDED and self.verdict is Verdict.BLOCKING


class Stopper:
    """Lets another thread stop the job that runs, or the next one."""

    def __init__(self) -> None:
        self.requested = False
        self.bell: Doorbell | None = None

    def request(self) -> None:
        self.requested = True
        self.ring()

    def ring(self) -> None:
        if (bell := self.bell) is not None:
            bell.ring()


def run_named(
    store: Store,
    step: Step,
    attendant: Attendant,
    command: Sequence[str],
    *,
    worker: str | None,
    seconds_max: float | None,
    stdout: int | None,
    agent: str | None,
    on_sent: Callable[[], object],
) -> Ran | Step:
    """Launch a job that `start` has reserved, run its command and record the end. A refused launch gives its step."""
    dispatch = str(step.dispatch)
    variables = _variables(step) | {"WIPGATE_WORKER": worker or step.worker, "WIPGATE_STORE": store.full_location}
    stopper = Stopper()
    with forwarding_signals() as child, _listening(agent, child, stopper, seconds_max) as listener:
        if not (launched := starting.launch(store, dispatch, worker=worker)):
            return launched
        stdout = listener.before(stdout)
        watched = _watch(
            store, attendant, dispatch, child, command, variables, seconds_max, stopper, on_sent, stdout=stdout
        )
        status, outcome = watched.status, rules.outcome_of_command(watched.stop, watched.status, queued=False)
        ending = unless_quota_is_spent(with_heard(Ending(outcome, status), listener.heard()))
        try:
            task = summarize(insisting(partial(record_end, store, dispatch, ending), rest=_rest))
        except WipgateError as error:
            raise type(error)(
                error.code, f"The command exited {status}, which could not be recorded. {error}"
            ) from error
    listener.warn_if_unheard(ending)
    return Ran(ending.outcome, status, task, ending.problem, child.interrupted)


def run_queued(
    store: Store,
    assignment: Assignment,
    attendant: Attendant,
    command: Sequence[str],
    *,
    seconds_max: float | None,
    stdout: int | None,
    stopper: Stopper,
    agent: str | None,
    on_sent: Callable[[], object] = lambda: None,
) -> Ran:
    """It passes signals on, so only the main thread may call it."""
    task, job = assignment.task, assignment.job
    assert job.attendance is not None
    with (
        forwarding_signals() as child,
        _listening(agent, child, stopper, seconds_max) as listener,
        ExitStack() as stack,
    ):
        try:
            folder = stack.enter_context(
                job_folder(str(job.attendance.folder), assignment.brief, assignment.feedback())
            )
            log = stack.enter_context(_open_log(job.attendance.log)).fileno() if job.attendance.log else None
            stdout = listener.before(stdout if log is None else log)
        except OSError:
            _not_sent(store, job.id)
            raise
        cwd, link = task.inputs.checkout.path if task.inputs.checkout else None, task.link or rules.Link()
        variables = _variables(assignment.step) | {
            "WIPGATE_STORE": store.location,
            "WIPGATE_REPOSITORY": task.repository,
            "WIPGATE_ATTEMPT": str(assignment.attempt),
            "WIPGATE_BRANCH": link.branch,
            "WIPGATE_PULL_REQUEST": str(link.pull_request) if link.pull_request else None,
            "WIPGATE_JOB_DIR": str(folder),
            "WIPGATE_RESULT": str(folder / RESULT),
            "PWD": cwd or os.environ.get("PWD"),
        }
        how = Spawning(cwd=cwd, stdin=subprocess.DEVNULL, stdout=stdout, stderr=log)
        try:
            watched = _watch(store, attendant, job.id, child, command, variables, seconds_max, stopper, on_sent, **how)
        except CannotEnter as error:
            # The fault is this task's alone, so it must not end the work on the others.
            ending = Ending(JobOutcome.FAILED, problem=str(error), result=JobResult(cost=Decimal(0), tokens=0))
        else:
            ending = with_heard(_ending(store, assignment, watched, child, folder), listener.heard())
        # Once the end is recorded, nobody would clear away the folder after this process's death.
        stack.close()
        ended = insisting(partial(record_end, store, job.id, ending), whatever_fails=True, rest=_rest)
    listener.warn_if_unheard(ending)
    job = ended.dispatch(job.id) or job
    outcome, problem = (job.end.outcome, job.end.problem) if job.end else (ending.outcome, None)
    status, verdict = ending.exit_status or 0, job.report.verdict if job.report else None
    return Ran(outcome, status, summarize(ended), problem, child.interrupted, child.told_to_end, verdict)


def _ending(store: Store, assignment: Assignment, watched: Watched, child: Child, folder: Path) -> Ending:
    dispatch = assignment.job.id
    if watched.all_gone is False:
        # With no end recorded the job is lost, and so is not tried again beside them.
        raise WipgateError("job_not_ended", f"Processes of the job {dispatch} cannot be ended, so it is left as lost.")
    outcome = rules.outcome_of_command(watched.stop, watched.status, queued=True, told_to_end=child.told_to_end)
    head = read_head(store, assignment.task, dispatch, "pass") if outcome is JobOutcome.SUCCEEDED else None
    return ending_of(outcome, watched.status, read_result(folder), head)


@contextmanager
def _listening(agent: str | None, child: Child, stopper: Stopper, seconds_max: float | None) -> Iterator[Listener]:
    """The job's end is recorded first. Then a slow reader is waited for, but no longer than the job would have been."""
    listener, deadline = Listener(agent), deadline_after(seconds_max)
    try:
        yield listener
    finally:
        listener.flush(lambda: stopper.requested or child.told_to_end or time.monotonic() > deadline)


def _open_log(path: str) -> BinaryIO:
    # Old logs may have been cleared away with their folder.
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    return open(path, "ab")


def _rest(error: WipgateError, seconds: float) -> None:
    """With no command left to pass a signal on to, it ends this wait for the store, and the job is lost."""
    with handling((signal.SIGINT, signal.SIGTERM), signal.SIG_DFL):
        with suppress(OSError):
            warnings.warn(f"The end of a job cannot be recorded yet. {error} Trying on.", stacklevel=1)
        time.sleep(seconds)


def _variables(step: Step) -> dict[str, str | None]:
    return {
        "WIPGATE_TASK": step.task,
        "WIPGATE_DISPATCH": step.dispatch,
        "WIPGATE_ROLE": step.role,
        "WIPGATE_WORKER_KIND": step.worker_kind,
        "WIPGATE_WORKER": step.worker,
    }


def _watch(
    store: Store,
    attendant: Attendant,
    dispatch: str,
    child: Child,
    command: Sequence[str],
    variables: Mapping[str, str | None],
    seconds_max: float | None,
    stopper: Stopper,
    on_sent: Callable[[], object],
    **how: Unpack[Spawning],
) -> Watched:
    def on_spawn(process: ProcessId) -> None:
        def note(task: rules.Task, at: Context) -> Result[rules.Task, Refusal]:
            # Nobody needs to find a command that is over, and its end says that it went out.
            is_over = attendant.queued and child.has_exited
            return Success(task) if is_over else rules.note_spawn(task, dispatch, process, now=at.now)

        change_owner(store, dispatch, note, winding_down=True)
        # The job runs, whether or not anyone still reads what we print.
        with suppress(OSError):
            on_sent()

    try:
        with closing(store.listen(attendant.name) if attendant.lease else store.listen_for_tasks()) as stopper.bell:
            return watch_command(
                child,
                command,
                variables,
                lease=attendant.lease,
                mark=attendant.name,
                ends_when_lost=False,
                leaves_nothing=attendant.queued,
                seconds_max=seconds_max,
                is_cancelled=lambda: stopper.requested or is_cancelled(store, dispatch),
                bell=stopper.bell,
                look_seconds=LOOK_AGAIN_SECONDS,
                on_spawn=on_spawn,
                **how,
            )
    except (WipgateError, OSError) as error:
        if not child.spawned and not isinstance(error, CannotEnter):
            _not_sent(store, dispatch)
        raise


def _not_sent(store: Store, dispatch: str) -> None:
    insisting(
        lambda: change_owner(store, dispatch, lambda task, at: rules.settle(task, dispatch, "not_sent", now=at.now)),
        rest=_rest,
    )
