"""`Gate`: every operation on tasks."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, TypedDict, Unpack

from attrs import evolve

from wipgate.policy import Config, Decision
from wipgate.policy import _tasks as rules
from wipgate.policy._amounts import Money
from wipgate.policy._config import Revision
from wipgate.policy._tasks import (
    Allowance,
    Audit,
    CloseOn,
    JobOutcome,
    OutcomeName,
    ProfileName,
    ReadbackPhase,
    Settlement,
    Step,
    TaskSummary,
    VerdictName,
)
from wipgate.policy._time import check_time_limit, check_timeout, require_zone

from .._errors import InputError, accepted
from .._files.config import Source
from .._files.paths import File
from .._lazy import lazy_modules
from .._store.location import StoreClient
from .._system.blocks import holding
from .lookup import new_id

# Each is imported at its first use, so that a short command starts quickly.
if TYPE_CHECKING:
    from wipgate.policy import _alerts, _explain, _log, _queue, _readiness, _status, _sync

    from .._system import room
    from . import (
        audit,
        capturing,
        controls,
        deciding,
        jobs,
        queueing,
        recovery,
        starting,
        status,
        story,
        supervision,
        views,
        writing,
    )
    from .alerts import notifiers, sending
    from .forge import sync
    from .running import attending
    from .workspaces import options
else:
    _alerts, _explain, _log, _queue = lazy_modules("wipgate.policy", "_alerts _explain _log _queue")
    _readiness, _status, _sync = lazy_modules("wipgate.policy", "_readiness _status _sync")
    (room,) = lazy_modules("wipgate.adapters._system", "room")
    audit, capturing, controls, deciding = lazy_modules(__package__, "audit capturing controls deciding")
    jobs, queueing, recovery, starting = lazy_modules(__package__, "jobs queueing recovery starting")
    status, story, supervision, views, writing = lazy_modules(__package__, "status story supervision views writing")
    notifiers, sending, sync = lazy_modules(__package__, "alerts.notifiers alerts.sending forge.sync")
    attending, options = lazy_modules(__package__, "running.attending workspaces.options")

SYNC_SECONDS = 60.0


class _StartOptions(TypedDict, total=False):
    repository: str | None
    role: str | None
    fix_round: int
    generation: int | None
    replan: bool
    branch: str | None
    pull_request: int | None
    wait: bool
    timeout: float | None
    max_seconds: float | None


class Gate(StoreClient):
    """The gate for the tasks of one store. Open it with `Gate.open`, and share it between threads freely.

    Every write is one durable transaction. Any method raises `InputError` if it refuses its input, and then changes
    nothing, and `StoreError` if the store cannot be used.

    Example:
        >>> from wipgate.adapters import Gate
        >>> with Gate.open("gate-store") as gate:
        ...     _ = gate.configure({"schema_version": 9})
        ...     with gate.dispatch("fix-12", repository="acme/api") as step:
        ...         print("send the", step.role, "job to an agent")
        ...     gate.close_task("fix-12", outcome="merged").in_flight
        send the developer job to an agent
        False
    """

    def configure(self, source: Source, *more: Source, allow_removal: bool = False, dry_run: bool = False) -> Revision:
        """Put a configuration in force, and create the store if it is new.

        Started tasks keep the one that they started under.

        Args:
            source: A JSON, YAML or TOML file, a mapping, or a `Config`.
            *more: Further ones. Each section may be in only one.
            allow_removal: Drop the sections in force that these do not have.
            dry_run: Only say what would change.

        Returns:
            The revision now in force, with what changed.

        Raises:
            InputError: `invalid_config`, with all faults, `duplicate_section` or `section_removed`.
        """
        select = controls.preview if dry_run else controls.configure
        return select(self._store, (source, *more), allow_removal=allow_removal)

    def configuration(self) -> Config:
        """The configuration in force. `configure` takes it back, and `to_wire` makes plain data of it."""
        return controls.configuration(self._store)

    def register(self, task: str, *, repository: str | None = None) -> TaskSummary:
        """Make a task known before its inputs are, so that others can come after it. It starts only after `admit`.

        Args:
            task: Its name.
            repository: Its `owner/name`, if that is known yet.
        """
        return writing.change_or_add(
            self._store, task, lambda known, at: rules.register(known, now=at.now, repository=repository)
        )

    def admit(
        self,
        task: str,
        *,
        repository: str | None = None,
        again: bool = False,
        executor: str | None = None,
        policies: Sequence[File] | None = None,
        contract: File | None = None,
        checkout: File | None = None,
        profile: ProfileName | None = None,
        exclude_kinds: Sequence[str] | None = None,
        specialists: Sequence[str] | None = None,
        after: Sequence[str] | None = None,
        base: str | None = None,
        branch: str | None = None,
        pull_request: int | None = None,
        priority: int | None = None,
        lane: str | None = None,
        brief: str | None = None,
    ) -> TaskSummary:
        """Make a task known and capture its inputs. It takes no slot, and a repeat changes nothing.

        Args:
            task: Its name: one line of at most 1,024 bytes.
            repository: Its `owner/name`. A new task needs it.
            again: Admit it anew, as its next generation. Its files are captured again, and an input that is not given
                stays as it was. This reopens a closed task.
            executor: Who may start it; by default the executor that the caller runs under, or `default`.
            policies: Files that must not change while it is open.
            contract: Its contract, which must not change either.
            checkout: Its git working tree, which must stay at the accepted head once the developer has passed.
            profile: Walk the phases: `full`; `bounded`, which has no tester; or `reviewed`, which has only a reviewer.
            exclude_kinds: Worker kinds that must not get it.
            specialists: Domains that each need a report, given by `evidence`, before it starts.
            after: Tasks that must be merged first.
            base: The branch that its workspace begins at and its request is for; "" is the default branch.
            branch: The head branch of its pull request, for `sync`. It may be given at any time, without `again`.
            pull_request: That request's number, likewise.
            priority: Higher goes first in the queue; 0 is the default. It too may be given at any time.
            lane: Tasks of one repository and lane are in flight one at a time. "" leaves the lane. Likewise.
            brief: What the task is about, for its workers: at most 64 KiB. Likewise.

        Raises:
            InputError: `inputs_differ` if it is admitted with other inputs and `again` is not set;
                `repository_required`, `repository_mismatch`, `task_unsettled`, `dependency_cycle`, `file_unreadable` or
                `unknown_kind`.
        """
        return capturing.admit(
            self._store,
            task,
            repository=repository,
            again=again,
            branch=branch,
            pull_request=pull_request,
            priority=priority,
            lane=lane,
            brief=brief,
            executor=executor,
            policies=policies,
            contract=contract,
            checkout=checkout,
            profile=profile,
            exclude_kinds=exclude_kinds,
            specialists=specialists,
            after=after,
            base=base,
        )

    def capacity(self, task: str, *, repository: str | None = None, now: datetime | None = None) -> Decision:
        """Whether capacity would let a task start. This writes nothing, and so holds no slot.

        Args:
            task: Its name.
            repository: Its `owner/name`. A task that is not known needs it.
            now: Judge today's records as of this time, which matters for capacity exceptions.

        Returns:
            The decision, which is true if the task may start.
        """
        return deciding.read_decision(self._store, task, repository, now)

    def ready(
        self,
        *,
        task: str | None = None,
        offset: int = 0,
        limit: int = 10,
        generation: int | None = None,
        now: datetime | None = None,
    ) -> "_readiness.Page":
        """What `start` would find for each of a page of the open tasks. It reserves, saves and sends nothing.

        Args:
            task: Look at this task alone.
            offset: Skip this many tasks, in order of name.
            limit: How many to look at, from 1 to 50.
            generation: The generation that you expect them to have.
            now: Judge today's records as of this time.

        Raises:
            InputError: `task` is unknown or complete, or `offset` or `limit` is out of range.
        """
        now = None if now is None else require_zone(now)
        return views.read_page(self._store, task=task, offset=offset, limit=limit, now=now, generation=generation)

    def explain(
        self, task: str, *, repository: str | None = None, now: datetime | None = None
    ) -> "_explain.TaskExplanation":
        """Every obstacle that `start` would meet, and the smallest ways out. It writes nothing.

        Args:
            task: Its name.
            repository: Its `owner/name`. A task that is not known needs it.
            now: Judge today's records as of this time.

        Returns:
            The explanation, which is true if the task may start.
        """
        return views.read_task_explanation(self._store, task, repository, None if now is None else require_zone(now))

    def start(
        self,
        task: str,
        *,
        repository: str | None = None,
        role: str | None = None,
        fix_round: int = 0,
        generation: int | None = None,
        replan: bool = False,
        branch: str | None = None,
        pull_request: int | None = None,
        wait: bool = False,
        timeout: float | None = None,
        max_seconds: float | None = None,
    ) -> Step:
        """Run the checks and reserve a task's next job, in one transaction. A wait reserves nothing.

        Send the job after `launch`, and then `settle` it; `dispatch` does all three. The task keeps its slot until it
        is closed, even if this process dies.

        Args:
            task: Its name.
            repository: Its `owner/name`. With it, a task that is not known is admitted first.
            role: Reserve a further job, such as `reviewer`, of a started task that has no profile.
            fix_round: The round that this further job belongs to.
            generation: The generation that you expect; another one makes the task wait.
            replan: Discard the recorded plan, and choose the worker kind anew.
            branch: The head branch of its pull request, for `sync`.
            pull_request: That request's number.
            wait: Block for as long as the task must wait.
            timeout: Block for at most this many seconds.
            max_seconds: Show the job as overdue, and its task as stuck, if it has not ended by then.

        Returns:
            A step that is true if this call reserved a job. If not, its `reason` says why.

        Raises:
            InputError: `unknown_task`, `not_configured`, `wrong_caller`, or a role that the task cannot have.

        Example:
            >>> from wipgate.adapters import Gate
            >>> with Gate.open("start-store") as gate:
            ...     _ = gate.configure({"schema_version": 9})
            ...     if step := gate.start("fix-12", repository="acme/api"):
            ...         print("send the", gate.launch(step.dispatch).role, "job")
            ...         _ = gate.settle(step.dispatch, "applied")
            send the developer job
        """
        check_timeout(timeout)
        check_time_limit(max_seconds)
        start = partial(starting.start, role=role, fix_round=fix_round, replan=replan)
        attempt = partial(
            start, self._store, task, repository, generation, rules.Link(branch, pull_request), max_seconds
        )
        return starting.keep_trying(self._store, attempt, timeout) if wait or timeout is not None else attempt()

    def next(
        self,
        *,
        repositories: Sequence[str] = (),
        roles: Sequence[str] = (),
        kinds: Sequence[str] = (),
        wait: bool = False,
        timeout: float | None = None,
        max_seconds: float | None = None,
    ) -> Step:
        """Reserve the first job of the queue that can start: finish first, then by priority, then fairly.

        Send it as you would after `start`. To have wipgate attend it, and try it again if it fails, use `job`.

        Args:
            repositories: Take only tasks of these.
            roles: Take only jobs of these roles.
            kinds: Plan only among these worker kinds.
            wait: Block until there is a job, also while the queue is empty.
            timeout: Block for at most this many seconds.
            max_seconds: Show the job as overdue, and its task as stuck, if it has not ended by then.

        Returns:
            A step that is true if a job was reserved. If not, it says why the first must wait, or its reason is
            `queue_empty`.
        """
        selection = _queue.Selection(repositories=repositories, roles=roles, kinds=kinds)
        return queueing.Taker(self._store, selection, max_seconds).take(wait=wait, timeout=timeout)

    @contextmanager
    def job(
        self,
        *,
        repositories: Sequence[str] = (),
        roles: Sequence[str] = (),
        kinds: Sequence[str] = (),
        wait: bool = False,
        timeout: float | None = None,
        max_seconds: float | None = None,
        close_on: CloseOn | None = None,
        workspaces: "options.Workspaces | None" = None,
    ) -> "Iterator[jobs.Job]":
        """Take the next job, and attend it for as long as the `with` block lasts.

        The job passes if the block ends normally. An exception is a failed attempt, which the queue tries again, and
        so is the death of this process. Look at `job.cancelled` now and then, or let `job.run` run a command for it.

        Args:
            repositories: As for `next`, and so are `roles`, `kinds`, `wait` and `timeout`.
            max_seconds: After this long `job.cancelled` turns true, and the attempt has timed out.
            close_on: `failure` closes a task as abandoned when its attempts are used up. `exit` also closes it as
                merged when its job passes, unless it has a further phase or a link.
            workspaces: Give the job its task's git workspace, as `job.workspace`, and publish the work that passes.

        Raises:
            MustWait: Every job must wait, or `timeout` has passed.
            NothingToStart: No task has a job to start.
            WipgateError: `system_error`, if the disk of the jobs' folders is full or read-only. No job is taken.
                `workspace_unavailable`, if none could be prepared. That job has ended, and the queue goes on.

        Example:
            >>> from wipgate.adapters import Gate
            >>> with Gate.open("queue-store") as gate:
            ...     _ = gate.configure({"schema_version": 9})
            ...     _ = gate.admit("fix-12", repository="acme/api", brief="Mend the login.")
            ...     with gate.job(close_on="exit") as job:
            ...         job.report(verdict="pass", text=f"Done: {job.brief}")
            ...     print(gate.show("fix-12").state)
            merged
        """
        selection = _queue.Selection(
            repositories=repositories, roles=roles, kinds=kinds, workspace=workspaces is not None
        )
        room.require_room()
        with closing(attending.Attendant(self._store, queued=True, close_on=close_on, runs_command=False)) as attendant:
            taker = jobs.taker_for(self._store, selection, max_seconds, attendant, workspaces)
            starting.prepared(taker.take(wait=wait, timeout=timeout))
            with (
                jobs.placing(self._store, workspaces, taker.assignment) as placed,
                jobs.doing(jobs.Job(self._store, attendant, placed, max_seconds)) as job,
            ):
                yield job

    def queue(
        self,
        *,
        repositories: Sequence[str] = (),
        roles: Sequence[str] = (),
        kinds: Sequence[str] = (),
        limit: int = 1000,
    ) -> "_queue.QueueOrder":
        """The first `limit` jobs of the queue, in order, each with what it waits for. It writes nothing.

        The filters are those of `next`.
        """
        selection = _queue.Selection(repositories=repositories, roles=roles, kinds=kinds, workspace=True)
        return queueing.read_order(self._store, selection, limit)

    def cancel(self, dispatch: str | None) -> JobOutcome | None:
        """End a job that wipgate runs, with all that it started. The task of one from the queue is escalated.

        Args:
            dispatch: The job's id.

        Returns:
            How the job has ended; None while it has only been asked to.

        Raises:
            InputError: `unknown_dispatch`, or `job_unattended` if it was sent by other means.
        """
        return recovery.cancel(self._store, dispatch)

    def launch(self, dispatch: str | None, *, worker: str | None = None) -> Step:
        """Check a reserved job once more, just before it is sent.

        If it must not go, it becomes `not_sent`, and this raises.

        Args:
            dispatch: The `dispatch` of the step that reserved it.
            worker: Who does the job; by default its alias. A reviewer or tester must not have developed the task.

        Raises:
            MustWait: A hold, a changed input or spent quota has come in the way.
            NothingToStart: The job was launched or settled before, or the task is closed.
            InputError: `unknown_dispatch`, also for the None of a step that reserved nothing.
        """
        return starting.prepared(starting.launch(self._store, dispatch, worker=worker))

    def settle(self, dispatch: str | None, status: Settlement) -> TaskSummary:
        """Record what became of a dispatch. It checks no limit, and a repeat changes nothing.

        Args:
            dispatch: The `dispatch` of the step that reserved it.
            status: `applied` (the worker has it), `not_sent` (the job may be started again) or `sent_but_not_started`.

        Raises:
            InputError: `unknown_dispatch`, or `dispatch_final` once it is `applied` or `not_sent`.
        """
        return writing.change_owner(
            self._store,
            dispatch,
            lambda known, at: rules.settle(known, str(dispatch), status, now=at.now, max_rounds=at.max_rounds(known)),
            # Dropping a job may move its task on a phase.
            winding_down=status != "not_sent",
        )

    @contextmanager
    def dispatch(self, task: str, *, worker: str | None = None, **request: Unpack[_StartOptions]) -> Iterator[Step]:
        """Reserve and launch a job, let the `with` block send it, and settle it as applied.

        After an exception in the block nobody knows whether the job went out, so its dispatch stays `sending`, and
        counts, until you settle it.

        Args:
            task: Its name.
            worker: Who does the job, as for `launch`.
            **request: The options of `start`.

        Raises:
            MustWait: The task may not start now, or `timeout` has passed.
            NothingToStart: The job is out already, or the task is closed.
        """

        accepted(_readiness.check_worker(worker))
        step = starting.prepared(self.start(task, **request))
        id = str(step.dispatch)
        yield evolve(self.launch(id, worker=worker), capacity=step.capacity)
        starting.confirm_sent(self._store, id)

    def report(
        self, dispatch: str | None, file: File | None = None, *, verdict: VerdictName, text: str | None = None
    ) -> TaskSummary:
        """End a job with its report. A task with a profile then moves on, or goes into its next round.

        Args:
            dispatch: The job's dispatch id.
            file: The report. It is bound by its path and bytes, so keep it as it is, outside the checkout.
            verdict: `pass` or `blocking`.
            text: In place of a file: the report itself, which the store keeps. At most 1 MiB.

        Raises:
            InputError: `already_reported`, `late_report` if the job was dropped, `file_unreadable`, or
                `head_unverified` if git cannot read the checkout that a developer's pass accepts.
        """
        return capturing.report(self._store, dispatch, file, text, verdict)

    def give_up(self, dispatch: str | None) -> TaskSummary:
        """Drop a job whose worker died, so that it can be started again. The task keeps its slot.

        Args:
            dispatch: The job's dispatch id.

        Raises:
            InputError: `unknown_dispatch`, `already_reported`, or `job_running` if it is from the queue and lives.
        """
        return recovery.give_up(self._store, dispatch)

    def evidence(self, task: str, domain: str, file: File) -> TaskSummary:
        """Bind a specialist's report to a task, in place of any earlier one for that domain.

        Args:
            task: Its name.
            domain: One of the specialists that it was admitted with.
            file: The report, which must keep its bytes.

        Raises:
            InputError: `unknown_task`, `unknown_domain` or `file_unreadable`.
        """
        return capturing.bind_evidence(self._store, task, domain, file)

    def readback(self, task: str, phase: ReadbackPhase, *, evidence: str) -> TaskSummary:
        """Record your own proof that a merge, a publication or a clean-up is done. The last closes the task as merged.

        Args:
            task: Its name.
            phase: The phase that it is in: `merge`, `publish` or `cleanup`.
            evidence: The proof in one line, such as the merge commit.

        Raises:
            InputError: `unknown_task` or `wrong_phase`.
        """
        return writing.change_known(
            self._store, task, lambda known, at: rules.readback(known, phase, evidence=evidence, now=at.now)
        )

    def escalate(self, task: str, *, code: str) -> TaskSummary:
        """Put a task in the phase `exception`, where it gets no job until `retry`.

        Args:
            task: Its name.
            code: Why, in a word or two.

        Raises:
            InputError: `unknown_task`, or `wrong_phase` if it is closed or not admitted.
        """
        return writing.change_known(self._store, task, lambda known, at: rules.escalate(known, code=code, now=at.now))

    def retry(self, task: str, *, new_round: bool = False, feedback: str | None = None) -> TaskSummary:
        """End an escalation: grant one more round if the task's phase was blocked, else restore that phase.

        After `publish_refused` only the publishing is tried again.

        Args:
            task: Its name.
            new_round: Send it back to `implement` from any phase, as after a rebase.
            feedback: A text for its next job, of at most 64 KiB. With this the task need not be escalated, and one
                that is landing gets a new round.

        Raises:
            InputError: `wrong_phase`, `invalid_feedback`, or `job_out` if a new round must wait for a job.
        """
        return controls.retry(self._store, task, new_round, feedback)

    def hold(
        self,
        task: str | None = None,
        *,
        reason: str,
        repository: str | None = None,
        name: str | None = None,
        until: datetime | timedelta | None = None,
    ) -> None:
        """Give one task, a repository's tasks or all tasks no further job until `resume`. Jobs that are out go on.

        Args:
            task: Its name. With neither this nor `repository`, all tasks are held.
            reason: Why, in one line.
            repository: Hold the tasks of this `owner/name`.
            name: Holds with different names stand side by side, and are lifted apart.
            until: When the hold ends by itself: a time, or a span from now.

        Raises:
            InputError: `unknown_task`, or `invalid_time` for an end that is past.
        """
        controls.hold(self._store, task, repository, reason, name, until)

    def resume(
        self,
        task: str | None = None,
        *,
        repository: str | None = None,
        name: str | None = None,
        kind: str | None = None,
    ) -> None:
        """Lift the one hold that `hold` put on with the same `task`, `repository` and `name`. All others stay.

        With `kind` alone, close that worker kind's breaker instead.
        """
        if kind is None:
            controls.resume(self._store, task, repository, name)
        elif (task, repository, name) == (None, None, None):
            controls.resume_kind(self._store, kind)
        else:
            raise InputError("invalid_hold", "Name either a worker kind or a hold.")

    def holds(self, task: str | None = None, *, repository: str | None = None) -> "tuple[_status.HoldStatus, ...]":
        """The holds that apply now to a task, to the tasks of a repository or, with neither, to all tasks."""
        return controls.holds(self._store, task, repository)

    def allow(self, task: str, *, until: datetime | timedelta, reason: str) -> Allowance:
        """Grant a capacity exception: let one task start past the limits. It outlasts `configure`, and lifts no hold.

        Args:
            task: Its name. It need not be known yet.
            until: When the exception ends: a time, or a span from now.
            reason: Why, in one line.

        Raises:
            InputError: `invalid_time` for an end that is past.
        """
        return controls.allow(self._store, task, until, reason)

    def revoke(self, task: str) -> Allowance | None:
        """Take back the capacity exception that `allow` gave a task, and return it. A task that has started goes on."""
        return controls.revoke(self._store, task)

    def quota(self, kind: str, *, remaining: float, until: datetime | timedelta | None = None) -> "_readiness.Reading":
        """Record how much quota a worker kind was seen to have left. The reading is fresh for 15 minutes.

        Args:
            kind: A kind in the roster.
            remaining: In any unit. Zero or less is exhausted.
            until: When an exhausted quota comes back. Its whole `window_group` waits until then, or for a new reading
                of the same kind.

        Raises:
            InputError: `unknown_kind`, `invalid_quota` or `invalid_time`.
        """
        return controls.note_quota(self._store, kind, remaining, until)

    def spend(self, dispatch: str | None, *, cost: Money | None = None, tokens: int | None = None) -> TaskSummary:
        """Set what a job has used so far, in all, for the budgets to count. A repeat changes nothing.

        Args:
            dispatch: The job's id. It may have ended.
            cost: In the one currency of your budgets: a `Decimal`, text such as "2.50", or a number.
            tokens: Input, output and cache writes, without cache reads.

        Raises:
            InputError: `unknown_dispatch`, `invalid_spending`, or `dispatch_final` if the job was never sent.
        """
        return controls.note_spending(self._store, dispatch, cost, tokens)

    @holding
    def supervise(self, name: str = "default") -> Iterator[None]:
        """Within the `with` block, be the executor `name`, so that wipgate can tell that your foreman is alive.

        Args:
            name: The executor's name. One of each name runs at a time.

        Raises:
            InputError: `executor_running` or `controller_unreadable`.
        """
        with supervision.supervising(self._store, name):
            yield

    def record(self, task: str, *, role: str, repository: str | None = None, fix_round: int = 0) -> TaskSummary:
        """Note work that was dispatched elsewhere. It is counted, and never refused for capacity.

        Args:
            task: Its name. It need not be known.
            role: Such as `developer` or `reviewer`.
            repository: Its `owner/name`, if that is known.
            fix_round: The round that the work belongs to; 0 is the first.
        """
        rule = partial(rules.record, role=role, repository=repository, fix_round=fix_round)
        return writing.change_or_add(
            self._store,
            task,
            lambda known, at: rule(known, now=at.now, revision=at.revision, max_rounds=at.max_rounds(known)),
        )

    def enroll(self, task: str, *, dispatch: str | None = None) -> str:
        """Attach a worker to a task. The task counts, even when closed, until the enrollment is resolved.

        Args:
            task: Its name.
            dispatch: The job that the worker does.

        Returns:
            The enrollment's id, for `resolve`.
        """
        id = new_id("e")
        rule = partial(rules.enroll, dispatch=dispatch)
        writing.change_known(self._store, task, lambda known, at: rule(known, id, now=at.now, revision=at.revision))
        return id

    def resolve(self, enrollment: str) -> TaskSummary:
        """End an enrollment. A repeat changes nothing.

        Args:
            enrollment: The id that `enroll` gave.

        Raises:
            InputError: `unknown_enrollment`.
        """
        return writing.change_owner(
            self._store, enrollment, lambda known, at: rules.resolve(known, enrollment, now=at.now), "enrollment"
        )

    def close_task(self, task: str, *, outcome: OutcomeName) -> TaskSummary:
        """Record that a task has ended, which frees its slot. A repeat changes nothing.

        Args:
            task: Its name.
            outcome: `merged` or `abandoned`.

        Returns:
            The task. If it is still in flight, its `claims` say why.

        Raises:
            InputError: `unknown_task`, or `already_closed` if it is closed with the other outcome.
        """
        return writing.change_known(
            self._store, task, lambda known, at: rules.close(known, outcome=outcome, now=at.now), winding_down=True
        )

    def sync(
        self,
        forge_base: str,
        *,
        forge: str | None = None,
        token_file: File | None = None,
        bases: Sequence[str] = (),
        workspace_root: File | None = None,
        issues: str | None = None,
        repositories: Sequence[str] = (),
        issues_profile: ProfileName | None = None,
        land: bool = False,
        dry_run: bool = False,
        timeout: float = SYNC_SECONDS,
    ) -> "_sync.Sync":
        """Let the tasks in flight follow their pull requests.

        An open one that is no draft puts its task in integration, and a merged or closed one closes it. For a week, a
        task that it abandoned is corrected if its request is reopened, replaced or merged. It also reads what stands
        between each open request and its merge, and begins the repairs that are due.

        Args:
            forge_base: The forge's web address or, for plain git, a folder or what git takes as an address.
            forge: `github`, `gitea` or `git`. By default `github` for github.com, and else `gitea`.
            token_file: A file with its token; else `WIPGATE_FORGE_TOKEN`, or on GitHub that of `gh`.
            bases: Branches into which a merge has always landed, as it has in the default branch.
            workspace_root: Where git's copies of the repositories are kept; by default in the user's data folder.
            issues: A label. Admit the open issues that a writer has given it, and follow their edits and closing.
            repositories: Those whose issues are admitted, each as `owner/name`.
            issues_profile: The profile of the tasks that come from issues.
            land: Also write to the forge, as `work` does: merge bases in, post reports and questions, and merge if
                `task_landing` asks for that. A dry run never does.
            dry_run: Say what would change, and write nothing.
            timeout: Read each repository for at most this many seconds.

        Returns:
            What was found for each task. It is false if a request could not be read, several of a branch are live,
            or a write to the forge has failed.
        """
        from wipgate.policy._issues import check_intake

        from .._forge.kinds import open_any_forge
        from .._forge.trial import try_issues
        from .forge.issues import with_issues

        check_timeout(timeout)
        trunks = accepted(_sync.check_bases(bases))
        intake = accepted(check_intake(issues, repositories, issues_profile))
        with open_any_forge(forge_base, token_file, forge) as server:
            if intake:
                try_issues(with_issues(server), intake.repositories, intake.label)
            return sync.sync(
                self._store,
                server,
                bases=trunks,
                root=workspace_root,
                dry_run=dry_run,
                land=land,
                intake=intake,
                timeout=timeout,
            )

    def alert(
        self, *, notify: str | Sequence[str] | None = None, notify_file: File | None = None, flush: bool = False
    ) -> "_alerts.Alerted":
        """Log what has come to need a person, and send the alerts that are due, as `work` does every few seconds.

        Any number of callers may do so: each event is logged once, and sent once to each address. With no address it
        only logs. An address that hangs takes 30 seconds, and one that fails is tried again by a later call.

        Args:
            notify: Apprise's addresses. They need the extra `alerts`.
            notify_file: A file with them; else `WIPGATE_NOTIFY`.
            flush: Send all now. Else an alert waits a minute for others, and an address that has failed gets a rest.

        Raises:
            InputError: `invalid_notify`.
        """
        return sending.alert(self._store, notifiers.notifiers_of(notify, notify_file), flush=flush)

    def status(
        self, *, now: datetime | None = None, all_tasks: bool = False, since: datetime | timedelta | None = None
    ) -> "_status.Status":
        """Counts against limits, every open task's state, and what needs a person.

        It writes nothing, and looks at no file or checkout of a task.

        Args:
            now: Judge today's records as of this time.
            all_tasks: List every task that has not started, not only the first 50.
            since: Add the `recap` since this time, or of this span.
        """
        now = None if now is None else require_zone(now)
        return status.read_status(self._store, now, all_tasks=all_tasks, since=since)

    def show(self, task: str, *, now: datetime | None = None, output: bool = False) -> "_status.TaskDetails":
        """A task's whole story: its state and why, its jobs, holds and events, and the commands to type next.

        Args:
            task: Its name.
            now: Judge today's records as of this time.
            output: Also give each job's `output`: the last 16 KiB that it has printed.

        Raises:
            InputError: `unknown_task`.
        """
        return story.read_details(self._store, task, None if now is None else require_zone(now), output=output)

    def events(
        self,
        task: str | None = None,
        *,
        repository: str | None = None,
        since: datetime | timedelta | None = None,
        after: int | None = None,
        limit: int | None = None,
        until: datetime | timedelta | None = None,
        problems: bool = False,
    ) -> "_log.Events":
        """A page of the log, oldest first: the last events, or with `after` the first past it.

        A reader that goes on from each page's `next_after` gets every event exactly once.

        Args:
            task: Only this task's.
            repository: Only this repository's.
            since: Only those from this time on, or within this span before now.
            after: The `seq` of the last event that you have; 0 for the beginning.
            limit: How many at most, up to 100,000. By default 100 or, with `since`, all.
            until: Only those before this time, or before this span ago.
            problems: Only failures, escalations, pauses and the like.

        Example:
            >>> from wipgate.adapters import Gate
            >>> with Gate.open("log-store", actor="night shift") as gate:
            ...     _ = gate.configure({"schema_version": 9})
            ...     _ = gate.admit("fix-12", repository="acme/api")
            ...     for event in gate.events("fix-12"):
            ...         print(event.seq, event.kind, event.actor)
            2 admitted night shift
        """
        wanted = story.wanted_by_name(task, repository, since=since, until=until, problems=problems)
        return story.read_events(self._store, wanted, after, limit)

    def follow(
        self,
        task: str | None = None,
        *,
        repository: str | None = None,
        since: datetime | timedelta | None = None,
        after: int | None = None,
        limit: int | None = None,
        timeout: float | None = None,
        problems: bool = False,
    ) -> "Iterator[_log.Event]":
        """The page that `events` gives, and then each further event as it happens.

        Args:
            task: As for `events`, and so are `repository`, `since`, `after`, `limit` and `problems`.
            timeout: Stop after this many seconds; by default never.

        Raises:
            StoreError: `store_replaced`, if the store is restored or made anew meanwhile.
        """
        check_timeout(timeout)
        wanted = story.wanted_by_name(task, repository, since=since, problems=problems)
        return story.follow(self._store, wanted, after, limit, timeout)

    def check(self) -> Audit:
        """Check the store for damage, by recomputing every index from the records. It writes nothing.

        Returns:
            The problems found. The result is true if there are none.
        """
        return audit.audit(self._store)
