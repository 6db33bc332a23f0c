"""The one runner of a job's command, in stages: prepare its site, run it, finish, and record its end."""

import signal
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from attrs import Factory, evolve, frozen
from returns.result import Result, Success

from wipgate.policy import Refusal
from wipgate.policy import _tasks as rules
from wipgate.policy._agents import AGENTS, why_not_trusted
from wipgate.policy._leases import ProcessId, Stop
from wipgate.policy._queue import Ending, ending_of, unprepared
from wipgate.policy._tasks import JobOutcome, Task, TaskSummary, Verdict, summarize

from ..._errors import WipgateError
from ..._store.protocol import LOOK_AGAIN_SECONDS, Store
from ..._store.retry import WHATEVER_FAILS, WHILE_AWAY, retrying
from ..._system.background import deadline_after
from ..._system.child import CannotEnter, Child, Spawning, forwarding_signals, handling, own_group
from ..._system.doorbell import Doorbell
from ..._system.watch import Watched, watch_command
from ..writing import Context, change_owner
from .attending import Attendant, is_cancelled, record_end
from .job_folder import PROMPT
from .listening import Listener
from .renewing import Renewer
from .sites import NotPrepared, Site


class Command(NamedTuple):
    """With `agent`, its output is read as that program's stream.

    If it `waits_for_reader`, even one who has stalled is waited for once the job's end is recorded.
    If it `is_own`, it is that agent's own command, and `arguments` are only the program and what the user adds.
    """

    arguments: Sequence[str]
    seconds_max: float | None = None
    stdout: int | None = None
    agent: str | None = None
    silence_max: float | None = None
    waits_for_reader: bool = False
    is_own: bool = False


class Ran(NamedTuple):
    """`interrupted` says that the command died of a Ctrl-C that was meant for this process too."""

    outcome: JobOutcome
    exit_status: int
    task: TaskSummary
    problem: str | None = None
    interrupted: bool = False
    told_to_end: bool = False
    verdict: Verdict | None = None
    denied: tuple[str, ...] = ()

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


@frozen
class Runner:
    store: Store
    attendant: Attendant
    dispatch: str
    command: Command
    stopper: Stopper = Factory(Stopper)
    on_sent: Callable[[], object] = lambda: None
    listener: Listener = Factory(lambda self: Listener(self.command.agent, self.command.silence_max), takes_self=True)

    def run(self, prepare: AbstractContextManager[Site]) -> Ran:
        """All stages. It passes signals on, so only the main thread may call it."""
        with forwarding_signals() as child, self.attempt(prepare, child) as ending:
            task = self._record(ending)
        job = task.dispatch(self.dispatch)
        outcome, problem = (job.end.outcome, job.end.problem) if job and job.end else (ending.outcome, None)
        status, verdict = ending.exit_status or 0, job.report.verdict if job and job.report else None
        denied = job.denied if job else ()
        return Ran(outcome, status, summarize(task), problem, child.interrupted, child.told_to_end, verdict, denied)

    @contextmanager
    def attempt(self, prepare: AbstractContextManager[Site], child: Child) -> Iterator[Ending]:
        """Gives the ending once the site is cleared, which nobody would do for a job whose end is recorded.

        A slow reader of the output is waited for after the block, but no longer than the job would have been.
        """
        listener, deadline = self.listener, deadline_after(self.command.seconds_max)

        def is_in_a_hurry() -> bool:
            gives_up = listener.is_stalled and not self.command.waits_for_reader
            return gives_up or self.stopper.requested or child.told_to_end or time.monotonic() > deadline

        try:
            yield (ending := self._at_site(prepare, child))
        finally:
            listener.close(is_in_a_hurry)
        listener.warn(ending)

    def _at_site(self, prepare: AbstractContextManager[Site], child: Child) -> Ending:
        site = None
        try:
            with prepare as site, self._invoking(site) as (arguments, spawning):
                try:
                    watched = self._watch(arguments, site._replace(spawning=spawning), child)
                finally:
                    self.listener.end()
                return site.finish(self.listener.completed(self._ending(site, child, watched)))
        except NotPrepared as error:
            return error.ending
        except CannotEnter as error:
            # The fault is this task's alone, so it must not end the work on the others.
            return unprepared(str(error), may_pass=False)
        except (WipgateError, OSError) as error:
            # A launch that is refused, or cannot reach the store, has left nothing to give back.
            if not child.spawned and (site or isinstance(error, OSError)):
                retrying(partial(change_owner, self.store, self.dispatch, self._unsent), WHILE_AWAY, rest=_rest)
            raise

    @contextmanager
    def _invoking(self, site: Site) -> Iterator[tuple[Sequence[str], Spawning]]:
        if not self.command.is_own:
            yield self.command.arguments, site.spawning
            return
        (program, *added), folder = self.command.arguments, str(site.variables["WIPGATE_JOB_DIR"])
        agent = AGENTS[str(self.command.agent)]
        if changed := site.unlike_base(agent.settings):
            raise NotPrepared(unprepared(why_not_trusted(changed), may_pass=False))
        self.listener.stops = self.listener.stops.of_own_command(site.left)
        # Arguments are short, and anyone on the host can read them.
        with TemporaryFile(dir=folder) as file:
            file.write(agent.input(Path(folder, PROMPT).read_bytes().decode()).encode())
            file.seek(0)
            arguments = [program, *agent.arguments(folder, site.left.cost, added)]
            yield arguments, site.spawning | Spawning(stdin=file.fileno())

    def _watch(self, arguments: Sequence[str], site: Site, child: Child) -> Watched:
        store, attendant, stopper, listener = self.store, self.attendant, self.stopper, self.listener
        to = site.spawning | Spawning(stdout=site.spawning.get("stdout") or self.command.stdout)
        spawning = listener.before(to, site.variables, queued=attendant.queued)
        with closing(store.listen(attendant.name) if attendant.lease else store.listen_for_tasks()) as stopper.bell:
            return watch_command(
                child,
                arguments,
                site.variables,
                # In a process that does other things, its other children must get neither the lease nor the mark.
                lease=attendant.lease if child.is_sole else None,
                mark=attendant.name if child.is_sole else f"{attendant.name}-command",
                ends_when_lost=False,
                leaves_nothing=attendant.queued,
                seconds_max=self.command.seconds_max,
                is_cancelled=lambda: stopper.requested or is_cancelled(store, self.dispatch),
                bell=stopper.bell,
                look_seconds=LOOK_AGAIN_SECONDS,
                on_spawn=partial(self._note_spawn, child),
                on_look=Renewer(store, self.dispatch, listener).renew_if_due,
                # The thread that looks may be waiting for the store, and this one never does.
                must_stop=lambda: Stop.CANCEL if stopper.requested else Stop.DEADLINE if listener.must_end() else None,
                **spawning | Spawning(process_group=own_group() if attendant.queued else None),
            )

    def _note_spawn(self, child: Child, process: ProcessId) -> None:
        def note(task: Task, at: Context) -> Result[Task, Refusal]:
            # Nobody needs to find a command that is over, and its end says that it went out.
            is_over = self.attendant.queued and child.has_exited
            if is_over:
                return Success(task)
            minded = rules.mind_silence(task, self.dispatch, now=at.now) if self.listener.minds_silence else task
            return rules.note_spawn(minded, self.dispatch, process, now=at.now)

        change_owner(self.store, self.dispatch, note, winding_down=True)
        # The job runs, whether or not anyone still reads what we print.
        with suppress(OSError):
            self.on_sent()

    def _ending(self, site: Site, child: Child, watched: Watched) -> Ending:
        if (queued := self.attendant.queued) and watched.all_gone is False:
            # With no end recorded the job is lost, and so is not tried again beside them.
            words = f"Processes of the job {self.dispatch} cannot be ended, so it is left as lost."
            raise WipgateError("job_not_ended", words)
        told = queued and child.told_to_end
        outcome = rules.outcome_of_command(watched.stop, watched.status, queued=queued, told_to_end=told)
        if self.listener.is_over(outcome):
            return evolve(ending_of(JobOutcome.SUCCEEDED, 0, site.read_result()), exit_status=None)
        return ending_of(outcome, watched.status, site.read_result())

    def _record(self, ending: Ending) -> Task:
        record = partial(record_end, self.store, self.dispatch, self.attendant.excuse(ending), self.listener.output())
        try:
            return retrying(record, WHATEVER_FAILS if self.attendant.queued else WHILE_AWAY, rest=_rest)
        except WipgateError as error:
            words = f"The command exited {ending.exit_status}, which could not be recorded. {error}"
            raise type(error)(error.code, words) from error

    def _unsent(self, task: Task, at: Context) -> Result[Task, Refusal]:
        """The job of a `with` block has gone out, whatever becomes of its command."""
        settled = rules.settle(task, self.dispatch, "not_sent", now=at.now, max_rounds=at.max_rounds(task))
        return Success(settled.value_or(task))


def _rest(error: WipgateError, seconds: float) -> None:
    """With no command left to pass a signal on to, it ends this wait for the store, and the job is lost."""
    with handling((signal.SIGINT, signal.SIGTERM), signal.SIG_DFL):
        with suppress(OSError):
            warnings.warn(f"The end of a job cannot be recorded yet. {error} Trying on.", stacklevel=1)
        time.sleep(seconds)
