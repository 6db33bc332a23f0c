"""`Gate`: every operation on tasks. Each method imports what it needs, so that a short command starts quickly."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, TypedDict, Unpack

from attrs import evolve

from wipgate.policy import Decision
from wipgate.policy import _tasks as rules
from wipgate.policy._tasks import Step, TaskSummary
from wipgate.policy._time import check_timeout, require_zone

from .._errors import accepted
from .._files.paths import File
from .._store.location import StoreClient
from .changes import change_known, change_or_add, change_owner
from .lookup import new_id

if TYPE_CHECKING:
    from wipgate.policy._config import Revision
    from wipgate.policy._explain import TaskExplanation
    from wipgate.policy._readiness import Page, Reading
    from wipgate.policy._status import Status
    from wipgate.policy._tasks import Audit, Sync

    from .._files.config import Source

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


class Gate(StoreClient):
    """The gate for tasks over one store. Share it between threads freely; every write is one durable transaction."""

    def configure(self, source: "Source", *more: "Source", allow_removal: bool = False) -> "Revision":
        """Put the configuration in these files, mappings or `Config`s in force. If any is bad, nothing changes."""
        from .configure import configure

        return configure(self._store, (source, *more), allow_removal=allow_removal)

    def register(self, task: str, *, repository: str | None = None) -> TaskSummary:
        """Make a task known before its inputs are. It starts only after `admit`."""
        return change_or_add(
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
        profile: str | None = None,
        exclude_kinds: Sequence[str] | None = None,
        specialists: Sequence[str] | None = None,
        after: Sequence[str] | None = None,
        branch: str | None = None,
        pull_request: int | None = None,
    ) -> TaskSummary:
        """Make a task known and capture its inputs. It takes no slot.

        With `again`, its files are captured anew; an input that is not given stays as it was.
        `branch` and `pull_request` say what `sync` follows. They may be given at any time, without `again`.
        """
        from .admission import Request, admit

        request = Request(executor, policies, contract, checkout, profile, exclude_kinds, specialists, after)
        return admit(
            self._store, task, request, repository=repository, again=again, branch=branch, pull_request=pull_request
        )

    def capacity(self, task: str, *, repository: str | None = None, now: datetime | None = None) -> Decision:
        """Whether capacity would let the task start. This writes nothing, and so holds nothing."""
        from .views import read_decision

        return read_decision(self._store, task, repository, now)

    def ready(
        self,
        *,
        task: str | None = None,
        offset: int = 0,
        limit: int = 10,
        generation: int | None = None,
        now: datetime | None = None,
    ) -> "Page":
        """What `start` would find for a page of the open tasks, or for one. It claims, saves and sends nothing."""
        from .views import read_page

        now = None if now is None else require_zone(now)
        return read_page(self._store, task=task, offset=offset, limit=limit, now=now, generation=generation)

    def explain(self, task: str, *, repository: str | None = None, now: datetime | None = None) -> "TaskExplanation":
        """Every obstacle that `start` would meet, and the smallest ways out. It writes nothing."""
        from .views import read_task_explanation

        return read_task_explanation(self._store, task, repository, None if now is None else require_zone(now))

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
    ) -> Step:
        """Run the checks and reserve the task's next job in one transaction. `repository` admits an unknown task first.

        With `wait`, or a `timeout` in seconds, block while the task must wait.
        """
        from .starting import keep_trying, start

        check_timeout(timeout)
        attempt = partial(
            start,
            self._store,
            task,
            repository=repository,
            role=role,
            fix_round=fix_round,
            generation=generation,
            replan=replan,
            branch=branch,
            pull_request=pull_request,
        )
        step = attempt()
        return keep_trying(self._store, attempt, timeout) if step.must_wait and (wait or timeout is not None) else step

    def launch(self, dispatch: str, *, worker: str | None = None) -> Step:
        """The last check before sending. It raises if the job must not go, so that no script can send it unawares."""
        from .starting import launch, prepared

        return prepared(launch(self._store, dispatch, worker=worker))

    def settle(self, dispatch: str, status: str) -> TaskSummary:
        """Record what became of a dispatch: applied, not_sent or sent_but_not_started."""
        return change_owner(
            self._store,
            dispatch,
            lambda known, at: rules.settle(known, dispatch, status, now=at.now),
            # Dropping a job may move its task on a phase.
            winding_down=status != "not_sent",
        )

    @contextmanager
    def dispatch(self, task: str, *, worker: str | None = None, **request: Unpack[_StartOptions]) -> Iterator[Step]:
        """Reserve and launch a job, let the block send it, and settle it as applied. It takes the options of `start`.

        Raises MustWait or NothingToStart if there is no job. After an exception in the block nobody knows whether
        the job went out, so the dispatch stays `sending`, and counts, until you settle it.
        """
        from wipgate.policy._readiness import check_worker

        from .starting import confirm_sent, prepared

        accepted(check_worker(worker))
        step = prepared(self.start(task, **request))
        id = str(step.dispatch)
        yield evolve(self.launch(id, worker=worker), capacity=step.capacity)
        confirm_sent(self._store, id)

    def report(self, dispatch: str, file: File, *, verdict: str) -> TaskSummary:
        """End a job with its report, which is bound by its bytes. The verdict is pass or blocking."""
        from .progress import report

        return report(self._store, dispatch, file, verdict)

    def give_up(self, dispatch: str) -> TaskSummary:
        """Drop a job whose worker died, so that it can be started again. The task keeps its slot."""
        return change_owner(self._store, dispatch, lambda known, at: rules.give_up(known, dispatch, now=at.now))

    def evidence(self, task: str, domain: str, file: File) -> TaskSummary:
        """Bind a specialist's report."""
        from .._probes.inputs import bind_file

        bound = bind_file(file)
        return change_known(self._store, task, lambda known, _: rules.bind_evidence(known, domain, bound))

    def readback(self, task: str, phase: str, *, evidence: str) -> TaskSummary:
        """Record your own proof that merge, publish or cleanup is done. The last one closes the task as merged."""
        return change_known(
            self._store, task, lambda known, at: rules.readback(known, phase, evidence=evidence, now=at.now)
        )

    def escalate(self, task: str, *, code: str) -> TaskSummary:
        """Put a task in exception, where it gets no job until `retry`."""
        return change_known(self._store, task, lambda known, at: rules.escalate(known, code=code, now=at.now))

    def retry(self, task: str, *, new_round: bool = False) -> TaskSummary:
        """End an exception: grant one more correction round, or restore the phase.

        With `new_round`, send a task back to `implement` from any phase.
        """
        return change_known(self._store, task, lambda known, at: rules.retry(known, now=at.now, new_round=new_round))

    def hold(self, task: str | None = None, *, reason: str) -> None:
        """Give one task, or all, no further job until `resume`."""
        from .progress import hold_all

        if task is None:
            hold_all(self._store, reason)
        else:
            change_known(self._store, task, lambda known, at: rules.hold(known, reason=reason, now=at.now))

    def resume(self, task: str | None = None) -> None:
        """Lift the hold on one task, or the hold on all. Neither lifts the other."""
        from .progress import resume_all

        if task is None:
            resume_all(self._store)
        else:
            change_known(self._store, task, lambda known, _: rules.resume(known))

    def quota(self, kind: str, *, remaining: float) -> "Reading":
        """Record the headroom that a worker kind was seen to have. Zero or less is exhausted."""
        from .progress import note_quota

        return note_quota(self._store, kind, remaining)

    @contextmanager
    def supervise(self, name: str = "default") -> Iterator[None]:
        """Within the block, this process and its children are provably the executor `name`."""
        from .supervision import supervising

        with supervising(self._store, name):
            yield

    def record(self, task: str, *, role: str, repository: str | None = None, fix_round: int = 0) -> TaskSummary:
        """Note work that was dispatched elsewhere. It is counted, and never refused for capacity."""
        rule = partial(rules.record, role=role, repository=repository, fix_round=fix_round)
        return change_or_add(self._store, task, lambda known, at: rule(known, now=at.now, revision=at.revision))

    def enroll(self, task: str, *, dispatch: str | None = None) -> str:
        """Attach a worker, and return the enrollment's id. The task counts until that is resolved."""
        id = new_id("e")
        rule = partial(rules.enroll, dispatch=dispatch)
        change_known(self._store, task, lambda known, at: rule(known, id, now=at.now, revision=at.revision))
        return id

    def resolve(self, enrollment: str) -> TaskSummary:
        """End an enrollment."""
        return change_owner(
            self._store, enrollment, lambda known, at: rules.resolve(known, enrollment, now=at.now), "enrollment"
        )

    def close_task(self, task: str, *, outcome: str) -> TaskSummary:
        """Record that a task was merged or abandoned. If it still counts, the summary's claims say why."""
        return change_known(
            self._store, task, lambda known, at: rules.close(known, outcome=outcome, now=at.now), winding_down=True
        )

    def sync(
        self, forge_base: str, *, token_file: File | None = None, dry_run: bool = False, timeout: float = SYNC_SECONDS
    ) -> "Sync":
        """Let the tasks in flight follow their pull requests, reading each repository for at most `timeout` seconds.

        The result is false if a request could not be read, or a branch matched twice.
        """
        from .sync import sync

        check_timeout(timeout)
        return sync(self._store, forge_base, token_file, dry_run=dry_run, timeout=timeout)

    def status(self, *, now: datetime | None = None) -> "Status":
        """Counts against limits, with who holds each slot and who waits."""
        from .status import read_status

        return read_status(self._store, None if now is None else require_zone(now))

    def check(self) -> "Audit":
        """Recompute every index from the whole history. The result is true if the store is sound."""
        from .audit import audit

        return audit(self._store)
