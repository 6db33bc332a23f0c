"""What a task's record asks to have done with its workspace, and how each thing done is recorded.

Each effect is safe to repeat, and is due until it is recorded. So a crash at any point is made up for.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, NamedTuple

from attrs import evolve
from returns.result import Result, Success

from .._config import MAX_ROUNDS
from .._refusal import Refusal, refuse, shown
from .admission import link
from .dispatch import Dispatch, Verdict
from .inputs import BoundFile
from .phases import ROLES, at_round_limit, has_round_left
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


def due(task: Task, life: int, here: Place | None) -> Effect | None:
    """For that life's workspace on the host of `here` or, with None, anywhere. Any host can open the request."""
    if life < len(task.earlier):
        return Effect.REMOVE
    if is_closed(task):
        return None if any(job.attended for job in task.live) else Effect.REMOVE
    if task.workspace is None or task.workspace.refused:
        return None
    effect = unpublished(task)
    return None if effect is Effect.PUSH and here and holder_of(task) != here.host else effect


def is_due_on(task: Task, host: str) -> bool:
    """Whether that host could publish what its finished work lacks."""
    return (effect := unpublished(task)) is Effect.REQUEST or (effect is Effect.PUSH and holder_of(task) == host)


def is_elsewhere(task: Task, place: Place) -> bool:
    """Then whatever unpublished work lies at `place` is superseded."""
    return task.workspace is not None and (task.workspace.host, task.workspace.path) != place


def may_be_done(task: Task, job: Dispatch) -> bool:
    """A task that was abandoned goes on from its branch, where all may have been done."""
    return bool(task.issue and task.issue.goes_on_from) and not job.fix_round


def left_on(task: Task, host: str) -> str | None:
    """The folder of its unpublished work on that host. After a store's copy, that is under another root."""
    return task.workspace.path if task.workspace and holder_of(task) == host else None


def note_copied(task: Task, before: Task, place: Place) -> Task:
    """Unless its work has been pushed, or another developer has begun, since `before`."""
    is_same = left_on(task, place.host) == left_on(before, place.host) and unpublished(task) is unpublished(before)
    return _with(task, path=place.path) if is_same else task


def holder_of(task: Task) -> str | None:
    """The host that has work which no other can see."""
    return task.workspace.host if task.workspace and task.workspace.unpublished else None


def last_report(task: Task) -> BoundFile:
    """That of the developer whose work was accepted."""
    return next(job.report.file for job in reversed(task.dispatches) if job.role == "developer" and job.report)


def working_branch(task: Task) -> str | None:
    """None until a developer has begun in a workspace, since a branch that is only linked must still be checked."""
    return task.link.branch if task.workspace and task.link else None


def take_branch(task: Task, branch: str) -> Result[Task, Refusal]:
    """A link that had only a request's number keeps that."""
    return link(task, branch=branch, pull_request=task.link.pull_request if task.link else None)


def has_branch(task: Task, branch: str) -> bool:
    """Whether it has published there, which settles that the branch is its own."""
    return bool(task.workspace and task.workspace.published and task.link and task.link.branch == branch)


def check_own_branch(task: Task, branch: str, others: Iterable[Task], bases: Collection[str]) -> Result[str, Refusal]:
    """`others` are the tasks in flight in its repository. Of two that are linked to one branch, the first has it."""
    rivals = [each for each in others if each.name != task.name]
    if branch in bases or any(each.inputs.base == branch for each in rivals):
        whose = "a base, to which wipgate never publishes"
    elif owner := next((each for each in rivals if each.workspace and each.link and each.link.branch == branch), None):
        whose = f"that of {shown(owner.name)}"
    else:
        return Success(branch)
    return refuse("invalid_branch", f"The branch {shown(branch)} is {whose}. Link the task to another.")


def begin_work(task: Task, place: Place, *, branch: str, base: str) -> Result[Task, Refusal]:
    """Before a developer runs. What was accepted and not pushed goes out with its next pass."""
    had = task.workspace or Workspace(host=place.host, path=place.path, base=base)
    known = evolve(had, **place._asdict(), base=base, unpublished=True, accepted=None, problem=None, refused=False)
    return link(task, branch=branch).map(lambda linked: evolve(linked, workspace=known))


def note_pushed(task: Task, accepted: str, head: str) -> Task:
    """`head` is another than was `accepted` if others' pushes were taken in."""
    if not _awaits(task, accepted):
        return task
    return _with(task, accepted=head, published=head, unpublished=False, problem=None)


def note_conflict(task: Task, accepted: str, *, now: datetime, max_rounds: int = MAX_ROUNDS) -> Task:
    """Its developer finds the conflict in the files. Where no round can begin yet, the next try comes here again."""
    if not _awaits(task, accepted) or task.exception:
        return task
    if not has_round_left(task, max_rounds):
        return at_round_limit(task, now)
    return send_back(_with(task, accepted=None, problem=None), RoundCause.CONFLICT, now=now).value_or(task)


def note_requested(task: Task, base: str, number: int | None) -> Task:
    """On plain git there is no number."""
    requested = _with(task, base=base, requested=True, opener=None, opener_at=None, problem=None)
    return link(requested, pull_request=number).unwrap()


def note_problem(task: Task, effect: Effect, words: str, *, refused: bool) -> Task:
    return _with(task, problem=words[:PROBLEM_LETTERS_MAX], refused=refused) if unpublished(task) is effect else task


def note_kept(task: Task, kept: Iterable[KeptWork]) -> Task:
    return _with(task, kept=tuple(dict.fromkeys([*task.workspace.kept, *kept]))) if task.workspace else task


def note_removed(task: Task, place: Place) -> Task:
    """Should `sync` revive it, it goes on from its branch."""
    if (known := task.workspace) is None or is_elsewhere(task, place):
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
