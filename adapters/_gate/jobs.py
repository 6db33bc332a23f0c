"""A job from the queue that the caller's own code does."""

import math
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from wipgate.policy._agents import AGENTS
from wipgate.policy._amounts import Money
from wipgate.policy._leases import Stop
from wipgate.policy._queue import Ending, Selection, ending_of, overlaid, parse_result, unless_quota_is_spent
from wipgate.policy._secrets import secrets_in
from wipgate.policy._stops import without_secrets
from wipgate.policy._tasks import JobOutcome, Link, Step, VerdictName, outcome_of_command
from wipgate.policy._time import check_time_limit, require_zone

from .._errors import InputError, WipgateError, accepted
from .._store.protocol import Store
from .._store.retry import WHILE_AWAY, retrying
from .._system.background import deadline_after
from .._system.child import Child, require_program
from .._system.marks import marking_all
from .around_jobs import CatchingUp, place, published
from .controls import note_spending
from .queueing import Taker
from .running.attending import Assignment, Attendant, is_cancelled, record_end
from .running.job_folder import job_folder, read_result
from .running.runner import Command, Runner, Stopper
from .running.sites import NotPrepared, Placed, in_job_folder
from .workspaces.options import Workspaces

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
        workspace: The folder to work in, if the job was taken with `workspaces` and its task has no checkout.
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
    workspace: str | None
    link: Link
    step: Step

    def __init__(self, store: Store, attendant: Attendant, placed: Placed, seconds_max: float | None) -> None:
        assignment, self._placed, self.workspace = placed.assignment, placed, placed.assignment.workspace
        task, job = assignment.task, assignment.job
        self.task, self.repository, self.link = task.name, str(task.repository), task.link or Link()
        self.role, self.dispatch, self.worker_kind, self.step = job.role, job.id, job.kind, assignment.step
        self.attempt, self.brief, self.feedback = assignment.attempt, assignment.brief, assignment.feedback()
        self.checkout = task.inputs.checkout.path if task.inputs.checkout else None
        self._store, self._attendant, self._assignment = store, attendant, assignment
        self._deadline, self._stopper, self._running = deadline_after(seconds_max), Stopper(), threading.Lock()
        self._ending, self._has_run, self._ended = Ending(JobOutcome.SUCCEEDED), False, False
        self._output, self._clearing = "", ExitStack()
        self._folder: Path | None = None

    @property
    def cancelled(self) -> bool:
        """Whether to stop: the job was cancelled, its task abandoned, or its time is over. Nothing stops your code."""
        return time.monotonic() >= self._deadline or is_cancelled(self._store, self.dispatch)

    @property
    def prompt(self) -> str:
        """One text for an agent: its role, the brief, the feedback, and how to give a verdict or ask a question.

        The result file that it names is read when the block ends, also if your own code has started the agent.
        """
        text = self._assignment.prompt(self.feedback)
        # While a command runs, the folder is that command's.
        if self._running.acquire(blocking=False):
            try:
                if not (self._has_run or self._ended or self._folder):
                    made = job_folder(self._assignment.job_folder, self.brief, self.feedback, text)
                    self._folder = self._clearing.enter_context(made)
            finally:
                self._running.release()
        return text

    def run(
        self,
        command: Sequence[str] | None = None,
        *,
        agent: str | None = None,
        agent_args: Sequence[str] = (),
        max_silence: float | None = None,
    ) -> JobOutcome:
        """Do the job with a command, as `wipgate work` would. Its exit status and its result file become the job's.

        It gets the job's variables and folder. At a cancellation or the time limit it is ended, with all that it has
        started. This blocks, so under asyncio hand it to `asyncio.to_thread`.

        Args:
            command: The program and its arguments. A job runs one command. With none, in a workspace, the `agent`
                is run on the prompt.
            agent: `claude`, `codex` or `gemini`: read cost, tokens, errors and a spent quota from its JSON stream.
            agent_args: What to add to the agent's own command.
            max_silence: End it as timed out once it has printed nothing, or its agent no event, for so many seconds.

        Returns:
            How the command ended. That takes effect when the block ends.

        Raises:
            WipgateError: `command_not_found` or `command_not_executable`.
        """
        if is_own := command is None and agent is not None and self._assignment.workspace is not None:
            command = [str(agent), *agent_args]
        elif command is None or agent_args:
            raise ValueError("Give a command and no agent_args, unless the job has a workspace and you name its agent.")
        if isinstance(command, str) or isinstance(agent_args, str) or not command or agent not in (None, *AGENTS):
            raise ValueError(f"Give the command as a list of arguments, and as the agent one of {', '.join(AGENTS)}.")
        check_time_limit(max_silence, "max_silence")
        with self._running:
            if self._has_run or self._ended:
                raise ValueError("A job runs one command, inside its block.")
            left = self._deadline - time.monotonic()
            arguments = [require_program(command), *command[1:]]
            how = Command(arguments, None if left == math.inf else left, None, agent, max_silence, is_own=is_own)
            self._read_folder()
            self._has_run, runner = True, Runner(self._store, self._attendant, self.dispatch, how, self._stopper)
            # The block may go on after the command, so its folder is looked at only at the end.
            site = in_job_folder(self._store, self._placed._replace(finish=lambda ending: ending))
            with runner.attempt(site, Child(is_sole=False)) as ran:
                self._ending = evolve(ran, result=overlaid(self._ending.result, ran.result))
                self._output = runner.listener.output()
        return unless_quota_is_spent(ran).outcome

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
        parsed = accepted(parse_result(said))
        self._set(**{key: getattr(parsed, key) for key in said})

    def defer(self, *, quota_until: datetime | None = None) -> None:
        """Ask for the job to be tried later. When the block ends it backs off, and uses no attempt.

        Args:
            quota_until: The worker's quota is used up until then, so no job of its `window_group` starts sooner.
        """
        self._set(quota_spent=quota_until is not None, quota_until=quota_until and require_zone(quota_until))
        self._ending = evolve(self._ending, outcome=JobOutcome.DEFERRED)

    def spend(self, *, cost: Money | None = None, tokens: int | None = None) -> None:
        """Set what the job has used so far, at once. The arguments are those of `Gate.spend`."""
        note_spending(self._store, self.dispatch, cost, tokens)

    def _set(self, **fields: Any) -> None:
        self._ending = evolve(self._ending, result=evolve(self._ending.result, **fields))

    def _read_folder(self) -> None:
        """Clear away the folder that `prompt` has made. What the block has said itself counts before its result."""
        folder, self._folder = self._folder, None
        if folder is not None:
            with self._clearing:
                left = ending_of(self._ending.outcome, 0, read_result(folder))
            self._ending = evolve(left, exit_status=None, result=overlaid(left.result, self._ending.result))

    def _end(self, error: BaseException | None) -> None:
        # Its command may still run in another thread, and the next attempt must not run beside it.
        self._stopper.request()
        with self._running:
            self._read_folder()
            self._ended, ending = True, self._ending
        stop = Stop.DEADLINE if time.monotonic() >= self._deadline else Stop.CANCEL if self.cancelled else None
        if stop is not None or error is not None:
            # An interrupt or a cancelled coroutine comes from outside. `sys.exit` is the block's own doing.
            own = error if isinstance(error, Exception | SystemExit) else None
            outcome = outcome_of_command(stop, 1, queued=True, told_to_end=error is not own)
            problem = ending.problem if own is None else _problem(own)
            ending = evolve(ending, outcome=outcome, problem=problem)
        if ending.problem or ending.result.report:
            ending = without_secrets(ending, secrets_in(os.environ))
        ending = self._attendant.excuse(self._placed.finish(ending))
        retrying(partial(record_end, self._store, self.dispatch, ending, self._output), WHILE_AWAY)


def _problem(error: BaseException) -> str:
    """A file's name in it may be no valid Unicode, and the next attempt's feedback must be."""
    return f"{type(error).__name__}: {error}"[:PROBLEM_LETTERS_MAX].encode(errors="backslashreplace").decode()


def taker_for(
    store: Store,
    selection: Selection,
    seconds_max: float | None,
    attendant: Attendant | None,
    workspaces: Workspaces | None,
) -> Taker:
    return Taker(store, selection, seconds_max, attendant, catch_up=CatchingUp(store, workspaces, selection))


@contextmanager
def placing(store: Store, workspaces: Workspaces | None, assignment: Assignment) -> Iterator[Placed]:
    """Around `doing`."""
    with ExitStack() as stack:
        try:
            placed = stack.enter_context(place(store, workspaces, assignment))
        except NotPrepared as error:
            retrying(partial(record_end, store, assignment.job.id, error.ending), WHILE_AWAY)
            raise WipgateError(error.code, f"{assignment.task.name}: {error}") from error.__cause__
        yield placed
    published(store, workspaces, assignment.task.name)


@contextmanager
def doing(job: Job) -> Iterator[Job]:
    """The mark lets others find what the block has spawned, should this process die."""
    try:
        with marking_all(job._attendant.name):
            yield job
    except BaseException as error:
        job._end(error)
        raise
    job._end(None)
