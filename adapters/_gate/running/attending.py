"""Attending a job: its lease, what its worker is told, and the record of its end."""

import os
from contextlib import suppress
from typing import NamedTuple

from wipgate.policy import Snapshot
from wipgate.policy import _queue as rules
from wipgate.policy._output import JobTexts
from wipgate.policy._queue import REPORT_BYTES_MAX, Ending
from wipgate.policy._readiness import Breaker, Facts, Reading
from wipgate.policy._tasks import Attendance, BoundFile, CloseOn, Delivery, Dispatch, Step, Task, must_stop
from wipgate.policy._usage import Usage

from ..._errors import InputError, StoreError, accepted
from ..._files.text import read_prose
from ..._store import notes, revisions, tasks, texts
from ..._store.protocol import CANNOT_LEASE, Store, Transaction
from ..._system.leases import Lease
from ..._system.processes import this_process
from ..._system.room import job_folders, without_room
from ..lookup import known_task, owner_of
from ..writing import save
from .job_folder import RESULT

LEASE_PREFIX = "j-"


class Attendant:
    """This process as the wrapper of one job at a time. With `runs_command` false, the job is the caller's own code."""

    def __init__(
        self,
        store: Store,
        *,
        queued: bool,
        close_on: CloseOn | None,
        runs_command: bool = True,
        logs: str | None = None,
        work: str = "",
    ) -> None:
        self._store, self.queued, self._close_on, self._logs = store, queued, rules.check_close_on(close_on), logs
        self.status = Delivery.SENDING if runs_command else Delivery.APPLIED
        self.lease: Lease | None = None
        # By its name in their leases, the index tells the jobs of a `work`.
        self.name, self._prefix = "", f"{LEASE_PREFIX}{work}"

    def attend(self, dispatch: str = "") -> Attendance:
        """Within the write that reserves the job, so that it is never without its lease."""
        self.close()
        self.name = f"{self._prefix}{os.urandom(10).hex()}"
        try:
            self.lease = self._store.lease(self.name)
        except StoreError as error:
            # A named start ran without a lease before there were any. The queue cannot do without.
            if self.queued or error.code != CANNOT_LEASE:
                raise
        return Attendance(
            lease=self.name if self.lease else None,
            wrapper=this_process(),
            queued=self.queued,
            close_on=self._close_on,
            folder=os.path.join(job_folders(), f"wipgate-{self.name}") if self.queued else None,
            log=self._logs and os.path.join(self._logs, f"{dispatch}.log"),
        )

    def excuse(self, ending: Ending) -> Ending:
        """Once the job's folder is gone, so that one which has filled the disk with that stays to blame."""
        return rules.unless_disk_is_full(ending, lambda: without_room(self._logs).values()) if self.queued else ending

    def close(self) -> None:
        """Let go of the job's lease. Unless its end is recorded, the job is lost."""
        lease, self.lease = self.lease, None
        if lease is not None:
            lease.release()


class Assignment(NamedTuple):
    """A job from the queue, with all that its worker needs of the store. `texts` are its remarks', by digest.

    `failed` is what its last attempt has left, if that has failed. `workspace` is the folder that was prepared for it,
    `notes` are Markdown on what was found there, and `diff` is what a job that is no developer's has to judge.
    `left` is what its task's budgets leave for it.
    """

    step: Step
    task: Task
    job: Dispatch
    brief: str
    texts: dict[str, str]
    failed: JobTexts
    left: Usage
    workspace: str | None = None
    notes: str = ""
    diff: str = ""

    @property
    def folder(self) -> str | None:
        """Where its command runs, unless that is the caller's own."""
        return self.task.inputs.checkout.path if self.task.inputs.checkout else self.workspace

    @property
    def job_folder(self) -> str:
        assert self.job.attendance is not None
        return str(self.job.attendance.folder)

    @property
    def attempt(self) -> int:
        return rules.attempt_of(self.task, self.job.role)

    def feedback(self) -> str:
        told = rules.feedback_for(self.task, self.job.id, self._text, **self.failed._asdict())
        return "\n".join(filter(None, [told, self.notes]))

    def prompt(self, feedback: str) -> str:
        return rules.prompt_for(
            self.task,
            self.job.role,
            brief=self.brief,
            feedback=feedback,
            result_path=os.path.join(self.job_folder, RESULT),
            in_workspace=self.workspace is not None,
            diff=self.diff,
        )

    def _text(self, file: BoundFile) -> str:
        try:
            return read_prose(file.path, REPORT_BYTES_MAX) if file.path else self.texts[file.sha256]
        except InputError as error:
            return str(error)


def assignment_of(transaction: Transaction, task: Task, step: Step, left: Usage) -> Assignment:
    job = task.dispatches[-1]
    files = [each.file for each in rules.remarks_for(task, job)]
    kept = {file.sha256: texts.read(transaction, file.sha256) for file in files if not file.path}
    failed = texts.kept(transaction, last.id) if (last := rules.last_failure(task, job)) else JobTexts()
    return Assignment(step, task, job, texts.read(transaction, task.brief), kept, failed, left)


def is_cancelled(store: Store, dispatch: str) -> bool:
    """A store that fails for a while is no cause to end a job."""
    with suppress(StoreError, InputError), store.read() as transaction:
        task = owner_of(transaction, dispatch, "dispatch")
        return (job := task.dispatch(dispatch)) is not None and must_stop(task, job)
    return False


def record_end(store: Store, dispatch: str, ending: Ending, output: str | None = None) -> Task:
    """A repeat changes nothing. With no `output`, what was last kept of it stays."""
    with store.write(reading=[tasks.by_handle(dispatch), notes.ALL, revisions.NEWEST]) as transaction:
        task, now = owner_of(transaction, dispatch, "dispatch"), transaction.now()
        noted, config = notes.Notes(transaction), revisions.find_in_force(transaction)
        breakers, quota = noted.all(Breaker), list(noted.all(Reading).values())
        facts = Facts(now=now, snapshot=Snapshot.of(), config=config, breakers=breakers, quota=quota)
        known = tasks.sharing_sessions(transaction, ending.result._metering) | {task.name: task}
        for name in {each.task for breaker in breakers.values() for each in breaker.everyone} - {task.name}:
            # One damaged record must not keep every job from ending.
            with suppress(StoreError):
                known[name] = known_task(transaction, name)
        ending = rules.with_default_report(ending, task.dispatch(dispatch))
        changes = accepted(rules.record_end(known.values(), facts, dispatch, ending))
        report = texts.put(transaction, ending.result.report) if ending.result.report else None
        _keep(transaction, task.dispatch(dispatch), changes.tasks.get(task.name, task), output, report)
        for update in rules.updates_of(changes, known, facts):
            save(store, transaction, update)
    return changes.tasks.get(task.name, task)


def _keep(transaction: Transaction, job: Dispatch | None, after: Task, output: str | None, report: str | None) -> None:
    """The record has no place for the report of a job that has not succeeded, so that is kept with its output."""
    if job is None or (attended := job.attended) is None:
        return
    handed_in = attended.handed_in.file.sha256 if attended.handed_in else None
    report = None if (after.dispatch(job.id) or job).report else report or handed_in
    if output or report:
        texts.keep(transaction, job.id, output or texts.kept(transaction, job.id).output, report)
