"""Jobs whose wrapper has died. A free lease proves no death, so their processes are ended and seen to be gone."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from returns.result import Result

from wipgate.policy import Refusal
from wipgate.policy import _tasks as rules
from wipgate.policy._queue import Ending, JobResult, ending_of
from wipgate.policy._readiness import Liveness
from wipgate.policy._refusal import refuse
from wipgate.policy._tasks import Dispatch, JobOutcome, Task, TaskSummary
from wipgate.policy._time import instant

from .._errors import StoreError
from .._store import queue
from .._store.protocol import Store, Transaction
from .._system.folders import remove_tree
from .lookup import owner_of
from .running.attending import LEASE_PREFIX, record_end
from .running.job_folder import read_result
from .writing import Context, change_owner


def suspects(transaction: Transaction) -> set[str]:
    """The jobs from the queue whose lease is free, or whose command should have been ended."""
    now, jobs = instant(transaction.now()), queue.attended(transaction)
    return {
        job.dispatch for job in jobs if job.queued and (job.due <= now or transaction.is_leased(job.lease) is False)
    }


def recover_all(store: Store, dispatches: Iterable[str]) -> None:
    for dispatch in sorted(dispatches):
        recover(store, dispatch)


def recover_passed(store: Store) -> None:
    """The developers that had passed, so that their work can be published. A damaged record holds up no other."""
    with store.read() as transaction:
        lost = suspects(transaction)
    for dispatch in sorted(lost):
        with suppress(StoreError):
            recover(store, dispatch, only_if_passed=True)


def recover(store: Store, dispatch: str, *, only_if_passed: bool = False) -> None:
    """It does nothing while the wrapper lives, or on another host."""
    from .._system.processes import end_all, liveness

    with store.read() as transaction:
        task, now = owner_of(transaction, dispatch, "dispatch"), transaction.now()
        if (job := task.dispatch(dispatch)) is None or (attended := job.attended) is None or attended.lease is None:
            return
        is_free = transaction.is_leased(attended.lease) is False
    if attended.wrapper is None or liveness(attended.wrapper) is not Liveness.GONE:
        return
    if not end_all(attended.command or attended.wrapper, attended.lease):
        return
    if (ending := _if_it_had_passed(task, job)) is None and only_if_passed:
        return
    outcome, said = rules.outcome_of_orphan(task, job, now, lease_is_free=is_free), JobResult()
    if attended.folder:
        said = ending_of(outcome, 0, read_result(Path(attended.folder))).result
        remove_tree(attended.folder)
    spent = JobResult(cost=said.cost, tokens=said.tokens)
    record_end(store, dispatch, ending or Ending(outcome, problem="The process that watched it died.", result=spent))
    with store.write(durable=False) as transaction:
        transaction.forget_lease(attended.lease)


def _if_it_had_passed(task: Task, job: Dispatch) -> Ending | None:
    """A caller with no workspaces loads neither git nor the forges."""
    if task.workspace is None:
        return None
    from .workspaces.accepting import of_orphan

    return of_orphan(task, job)


def sweep_leases(store: Store) -> None:
    """Of wrappers that died before their job's start was recorded, or after its end was. The caller holds one too."""
    with store.write(durable=False) as transaction:
        transaction.sweep_leases(LEASE_PREFIX, lambda: {job.lease for job in queue.attended(transaction)})


def cancel(store: Store, dispatch: str | None) -> JobOutcome | None:
    id = str(dispatch)
    change_owner(store, dispatch, lambda task, _: rules.cancel(task, id))
    recover(store, id)
    with store.read() as transaction:
        job, now = owner_of(transaction, id, "dispatch").dispatch(id), transaction.now()
    return rules.job_state(job, (), now)[1] if job else None


def give_up(store: Store, dispatch: str | None) -> TaskSummary:
    id = str(dispatch)

    def rule(task: Task, at: Context) -> Result[Task, Refusal]:
        if (job := task.dispatch(id)) and (attended := job.attended) and attended.lease:
            if at.transaction.is_leased(attended.lease) is False:
                at.transaction.forget_lease(attended.lease)
            elif attended.queued:
                return refuse("job_running", f"The job {id} holds its lease, so it is not lost. Cancel it instead.")
        return rules.give_up(task, id, now=at.now, max_rounds=at.max_rounds(task))

    return change_owner(store, dispatch, rule)
