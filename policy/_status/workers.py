"""Each `work`, as the status shows it."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from attrs import frozen

from .._queue import (
    SeenWork,
    Selection,
    Trouble,
    WorkerState,
    first_with_lost_worker,
    first_without_worker,
    selected_roles,
)
from .._readiness import Case, Reason, Situation, State

_PAUSES = frozenset({Reason.RETRY_DELAY, Reason.QUOTA_EXHAUSTED, Reason.BUDGET_EXHAUSTED, Reason.START_RATE_LIMIT})


@frozen
class WorkerStatus:
    """A `wipgate work` that runs on this store, or has ended with none begun since.

    Attributes:
        host: The name of its machine.
        pid: Its process there.
        selection: The jobs that it takes.
        jobs: How many that it started have not ended.
        jobs_max: How many it runs at a time.
        stopped_at: When it ended, if in good order.
        troubles: What hinders it now; none once it has ended.
    """

    host: str
    pid: int
    state: WorkerState
    selection: Selection
    jobs: int
    jobs_max: int
    started_at: datetime
    stopped_at: datetime | None
    troubles: tuple[Trouble, ...]


@frozen
class Unserved:
    """The task that has waited longest, of those whose job no `work` that lives would take.

    Attributes:
        since: When that `work` stopped, or else its last sign of life; or when the task came, if that is later.
        worker: The last `work` that would have taken it, if there was one.
    """

    task: str
    since: datetime
    worker: WorkerStatus | None


def unserved(
    cases: Sequence[Case], found: Mapping[str, Situation], works: Sequence[SeenWork], last_job_at: datetime | None
) -> Unserved | None:
    """A `work` that is killed leaves no date, so `last_job_at`, when any job was last taken, stands for it."""
    if not works:
        return None
    oldest = [(case, found[case.task.name]) for case in sorted(cases, key=_last_change)]
    unblocked = (case for case, its in oldest if its.state is not State.WAITING or not its.reason)
    paused = (case for case, its in oldest if its.reason in _PAUSES)
    if (left := first_without_worker(unblocked, works) or first_with_lost_worker(paused, works)) is None:
        return None
    away = [each for each in works if each.state is not WorkerState.LIVE]
    missed = [worker_status(each) for each in away if selected_roles(left.task, each.record.selection)][-1:]
    signs = [_last_change(left), *(each.stopped_at or each.started_at for each in missed)]
    if last_job_at and len(away) == len(works):
        signs.append(last_job_at)
    return Unserved(left.task.name, max(signs), next(iter(missed), None))


def _last_change(case: Case) -> datetime:
    return case.task.last_at or case.facts.now


def worker_status(work: SeenWork) -> WorkerStatus:
    record = work.record
    about = (record.host, record.process.pid, work.state, record.selection, work.jobs, record.jobs_max)
    return WorkerStatus(*about, record.started_at, record.stopped_at, () if work.has_ended else record.troubles)
