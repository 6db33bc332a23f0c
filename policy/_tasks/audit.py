"""What must hold of every stored task."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from attrs import frozen

from .._time import instant
from .summary import markers
from .task import Task


@frozen
class Audit:
    """The result of `check`. It is true when the store is sound.

    Attributes:
        tasks: How many tasks were checked.
        problems: Each piece of damage, in words.
    """

    tasks: int
    problems: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.problems

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {"schema_version": 1, "ok": bool(self), **fields}


def handles(task: Task) -> list[str]:
    """The ids by which a task can be found: those of its dispatches and enrollments, and its agents' sessions."""
    jobs = [job for life in task.lives for job in life.dispatches]
    # Many jobs may share a session. The newest sorts last.
    sessions = [f"{each.handle}{instant(job.at):020} {job.id}" for job in jobs for each in job.sessions]
    return [job.id for job in jobs] + [each.id for life in task.lives for each in life.enrollments] + sessions


def task_problems(task: Task, indexed: tuple[str, str | None, int, bool], revisions: Collection[int]) -> Iterator[str]:
    """`indexed` is the name, repository, standing and openness that the store has noted beside the record."""
    found, is_open = markers(task)
    if indexed != (expected := (task.name, task.repository, int(found), is_open)):
        yield f"it is indexed as {indexed}, but its history gives {expected}"
    if task.started_under is not None and task.started_under not in revisions:
        yield f"it started under revision {task.started_under}, which is missing"
    jobs = Counter((job.role, job.fix_round) for job in task.dispatches if not job.is_dropped)
    for (role, fix_round), count in jobs.items():
        if count > 1:
            yield f"its {role} job of round {fix_round} is reserved {count} times"
