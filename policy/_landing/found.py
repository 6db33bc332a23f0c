"""What the rule is told where no forge's API describes a request, and what a workspace is told of a conflict."""

from .._sync import Finding, Found
from .._tasks import LandingStatus, RoundCause, Task
from .reading import Request


def unread_request(task: Task, finding: Finding) -> Request | None:
    """None if the task is not known to have one."""
    seen, linked = task.landing.seen, task.link.pull_request if task.link else None
    if finding.found is not Found.UNREADABLE or not (seen or linked or (task.workspace and task.workspace.requested)):
        return None
    return Request(number=seen.pull_request if seen else linked, problem=finding.problem)


def branch_request(task: Task, finding: Finding, base: str | None) -> Request:
    """On plain git. Once a branch has been offered for a merge, a further round does not make it a draft again."""
    is_draft = finding.found is Found.DRAFT and task.landing.review_since is None
    return Request(number=None, head=finding.head, base=base, draft=is_draft, checks=(), reviews=(), comments=())


def needs_base(task: Task) -> bool:
    """Whether its developer's workspace gets the base merged in, so that a conflict shows in its files."""
    seen, causes = task.landing.seen, [each.cause for each in task.moves if each.round == task.round]
    return seen is not None and (seen.status is LandingStatus.CONFLICT or RoundCause.CONFLICT in causes)
