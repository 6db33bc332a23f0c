"""What a task's record asks to have done with its workspace, and how each thing done is recorded.

Each effect is safe to repeat, and is due until it is recorded. So a crash at any point is made up for.
"""

from collections.abc import Callable
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, NamedTuple

from attrs import evolve
from returns.result import Result

from .._refusal import Refusal
from .admission import link
from .dispatch import Dispatch, Verdict
from .phases import ROLES
from .rounds import send_back
from .summary import is_closed
from .task import Phase, RoundCause, Task
from .workspace import KeptWork, Workspace

PROBLEM_LETTERS_MAX = 2000


class Effect(StrEnum):
    PUSH = auto()
    REQUEST = auto()
    REMOVE = auto()


class Place(NamedTuple):
    """Where a host keeps a task's workspace, or would."""

    host: str
    path: str


def unpublished(task: Task) -> Effect | None:
    """What its finished work still lacks, whoever must do it, and even if that was refused."""
    if (known := task.workspace) is None or known.accepted is None or is_closed(task):
        return None
    if known.unpublished:
        return Effect.PUSH
    return Effect.REQUEST if not known.requested and _has_passed(task) else None


def due(task: Task, life: int, here: Place, *, has_files: bool) -> Effect | None:
    """For the host that asks, which `has_files` of that life or not. Any host can open the request."""
    own = task.lives[life]
    if own is not task or is_closed(task):
        is_in_use = own is task and any(job.attended for job in task.live)
        return Effect.REMOVE if has_files and not is_in_use else None
    if task.workspace is None or task.workspace.refused:
        return None
    effect = unpublished(task)
    return None if effect is Effect.PUSH and not is_at(task, here) else effect


def is_at(task: Task, place: Place) -> bool:
    """If not, whatever unpublished work lies there is superseded."""
    return task.workspace is not None and (task.workspace.host, task.workspace.path) == place


def holder_of(task: Task) -> str | None:
    """The host that has work which no other can see."""
    return task.workspace.host if task.workspace and task.workspace.unpublished else None


def last_report(task: Task) -> Dispatch | None:
    """The developer's job whose work is to be published."""
    return next((job for job in reversed(task.dispatches) if job.role == "developer" and _passes(job)), None)


def begin_work(task: Task, place: Place, *, branch: str, base: str) -> Result[Task, Refusal]:
    """Before a developer's workspace is touched. What was accepted and not pushed goes out with its next pass."""
    had = task.workspace or Workspace(host=place.host, path=place.path, base=base)
    known = evolve(had, **place._asdict(), base=base, unpublished=True, accepted=None, problem=None, refused=False)
    return link(task, branch=branch).map(lambda linked: evolve(linked, workspace=known))


def note_taken_in(task: Task, head: str | None) -> Task:
    """The workspace has been brought up to this head of the branch."""
    return _with(task, published=head)


def note_pushed(task: Task, accepted: str, head: str) -> Task:
    """`head` is another than was `accepted` if others' pushes were taken in."""
    if not _awaits(task, accepted):
        return task
    return _with(task, accepted=head, published=head, unpublished=False, problem=None)


def note_conflict(task: Task, accepted: str, *, now: datetime) -> Task:
    """Its developer finds the conflict in the files. Where no round can begin yet, the next try comes here again."""
    if not _awaits(task, accepted) or task.exception:
        return task
    return send_back(_with(task, accepted=None, problem=None), RoundCause.CONFLICT, now=now).value_or(task)


def note_requested(task: Task, number: int | None) -> Task:
    """On plain git there is no number."""
    return link(_with(task, requested=True, problem=None), pull_request=number).unwrap()


def note_problem(task: Task, effect: Effect, words: str, *, refused: bool) -> Task:
    return _with(task, problem=words[:PROBLEM_LETTERS_MAX], refused=refused) if unpublished(task) is effect else task


def note_kept(task: Task, kept: KeptWork) -> Task:
    known = task.workspace
    return task if known is None or kept in known.kept else _with(task, kept=(*known.kept, kept))


def note_removed(task: Task, place: Place) -> Task:
    """Should `sync` revive it, it goes on from its branch."""
    if (known := task.workspace) is None or not is_at(task, place):
        return task
    accepted = None if known.unpublished else known.accepted
    return _with(task, path=None, unpublished=False, accepted=accepted, problem=None, refused=False)


def in_life(task: Task, life: int, change: Callable[[Task], Task]) -> Task:
    """It may have been closed and admitted again, since the effect was found to be due."""
    if life == len(task.earlier):
        return change(task)
    return evolve(task, earlier=tuple(change(each) if at == life else each for at, each in enumerate(task.earlier)))


def _awaits(task: Task, accepted: str) -> bool:
    return task.workspace is not None and task.workspace.accepted == accepted


def _with(task: Task, **changes: Any) -> Task:
    return evolve(task, workspace=evolve(task.workspace, **changes)) if task.workspace else task


def _has_passed(task: Task) -> bool:
    roles = ("developer", *ROLES[task.inputs.profile].get(Phase.VERIFY, ()))
    return all(_passes(task.job(role, task.round)) for role in roles)


def _passes(job: Dispatch | None) -> bool:
    return job is not None and job.report is not None and job.report.verdict is Verdict.PASS
