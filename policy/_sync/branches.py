"""Plain git has no pull requests. The branch stands for one, and the commits say what became of it."""

from collections.abc import Collection, Sequence
from datetime import datetime

from attrs import frozen

from .._tasks import Task
from .._time import since_epoch
from .pull_requests import Finding, Found, is_unfinished, since


@frozen
class BranchHead:
    """It has `landed` if a base contains it, or has all its changes, as after a squash.

    `merges` are the subjects of the commits that have merged this very one into a base in which it is `contained`.
    """

    commit: str
    committed_at: datetime | None
    landed: bool
    contained: bool = False
    merges: tuple[str, ...] = ()


def bases_of(task: Task, trunks: Collection[str]) -> set[str]:
    return set(filter(None, [*trunks, task.inputs.base, task.workspace.base if task.workspace else None]))


def why_not_followed(task: Task, bases: Collection[str]) -> str | None:
    """`bases` are those that exist."""
    if task.link is None or task.link.branch is None:
        return "Plain git has no pull requests. Link the task to its branch."
    if not bases:
        return "Its repository has no default branch. Push one and point HEAD at it, or name a base."
    return "Its branch is a base. Link the task to one of its own." if task.link.branch in bases else None


def own_heads(task: Task) -> set[str]:
    """The commits that are known to have held its work on the branch."""
    seen, workspace = task.landing, task.workspace
    heads = {seen.head} if task.link and seen.branch == task.link.branch else set()
    # Until then, what is published may be only what others had pushed.
    if workspace and (workspace.requested or (workspace.accepted and not workspace.unpublished)):
        heads.add(workspace.published)
    return set(filter(None, heads))


def match_branch(task: Task, tip: BranchHead | None, earlier: Sequence[BranchHead], now: datetime) -> Finding:
    """`tip` is None if there is no such branch. `earlier` are the latest of its `own_heads`."""
    if tip and not tip.landed:
        return Finding(Found.DRAFT if is_unfinished(task, now) else Found.OPEN, head=tip.commit)
    if (tip and _is_its_work(task, tip, now)) or any(each.landed for each in earlier):
        return Finding(Found.MERGED)
    return Finding(Found.DELETED, head=earlier[0].commit) if earlier else Finding(Found.NONE)


def _is_its_work(task: Task, tip: BranchHead, now: datetime) -> bool:
    """A base also contains a branch that has no commit of its own yet, or that is left from earlier work."""
    if tip.commit in own_heads(task):
        return True
    # After a fast-forward, git cannot tell it from a branch that was only made from the base.
    if tip.contained and not any(_names(subject, str(task.link and task.link.branch)) for subject in tip.merges):
        return False
    start, at = since(task), tip.committed_at
    return bool(start and at and since_epoch(at) >= since_epoch(start)) and not is_unfinished(task, now)


def _names(subject: str, branch: str) -> bool:
    """A `git pull` merges the base's own commits, as in "Merge branch 'main' of host:acme/api into fix"."""
    words = subject.partition(" of ")[0].partition(" into ")[0].split()
    return any(f"/{word}".endswith(f"/{branch}") for word in (each.strip("',") for each in words))
