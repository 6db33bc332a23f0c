"""From pull requests to spans. A request's opening is the first that a forge sees of a task, so it is the start."""

from .._tasks import PullRequest
from .history import TaskSpan

FORGE_BLIND_SPOTS = (
    "A task is seen from the opening of its pull request to its merge or closing. Development before that, and work "
    "that had no request, are unseen, so more was in flight, and for longer, than is counted.",
    "With development unseen, integration cannot be told apart from it: open requests, drafts too, count as in "
    "flight, and integration is not measured.",
    "Admissions, waits and runs are unseen. A request that was reopened counts as open throughout.",
)


def span_of_pull_request(repository: str, request: PullRequest) -> TaskSpan:
    return TaskSpan(
        task=f"{repository}#{request.number}",
        repository=repository,
        started_at=request.created_at,
        closed_at=request.closed_at,
    )
