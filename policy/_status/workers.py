"""Each `work`, as the status shows it."""

from datetime import datetime

from attrs import frozen

from .._queue import SeenWork, Selection, Trouble, WorkerState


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


def worker_status(work: SeenWork) -> WorkerStatus:
    record = work.record
    about = (record.host, record.process.pid, work.state, record.selection, work.jobs, record.jobs_max)
    return WorkerStatus(*about, record.started_at, record.stopped_at, () if work.has_ended else record.troubles)
