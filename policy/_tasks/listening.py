"""What the output of a running job says of it: that it lives, and what it has used so far."""

from datetime import datetime

from attrs import evolve

from .._time import age_seconds
from .dispatch import Dispatch
from .jobs import with_dispatch
from .task import Task

SILENT_SECONDS = 3600


def mind_silence(task: Task, dispatch: str, *, now: datetime) -> Task:
    """For a job whose whole output is heard, and which has no limit on its silence."""
    if (job := task.dispatch(dispatch)) is None or (attended := job.attended) is None:
        return task
    return with_dispatch(task, evolve(job, attendance=evolve(attended, minded_since=now)))


def note_output(task: Task, dispatch: str, at: datetime | None, charged: Task) -> Task:
    """`charged` is the task with what the job has used so far. A job that has ended stays as it is."""
    if (was := task.dispatch(dispatch)) is None or (attended := was.attended) is None:
        return task
    job = charged.dispatch(dispatch) or was
    streamed = attended.streamed or (job.cost, job.tokens, job.partial) != (was.cost, was.tokens, was.partial)
    return with_dispatch(task, evolve(job, attendance=evolve(attended, output_at=at, streamed=streamed)))


def is_silent(job: Dispatch, now: datetime) -> bool:
    """Of a job that nobody listens to, that is unknown."""
    if (attended := job.attended) is None or attended.minded_since is None:
        return False
    return age_seconds(attended.output_at or attended.minded_since, now) >= SILENT_SECONDS
