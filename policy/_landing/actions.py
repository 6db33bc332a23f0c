"""What the rule decides."""

from attrs import frozen

from .._config import MergeMethod
from .._tasks import Task
from .reading import Question


@frozen
class Repair:
    """A round has begun. Keep `feedback` under `key`, in the transaction that saves the task."""

    feedback: str
    key: str


@frozen
class UpdateBranch:
    """Merge the commit `base_head` into `head`, save `note_update`, and then push without force."""

    head: str
    base_head: str
    in_line: bool


@frozen
class Merge:
    """Merge the request, if its head is still `head`. That contains `base_head`, the base's newest commit."""

    head: str
    base_head: str
    method: MergeMethod


@frozen
class PostReport:
    """Post the developer's last report with the line `marker`, unless a comment has that. Then `note_reported`."""

    round: int
    marker: str


Action = Repair | UpdateBranch | Merge | PostReport


@frozen
class Plan:
    """What follows for one task.

    Attributes:
        task: The task to save: with what was seen, and in its new round or escalated if that follows.
        actions: What to do, in this order.
        questions: What must be read first. With any, the task is as it was and there is no action.
    """

    task: Task
    actions: tuple[Action, ...] = ()
    questions: tuple[Question, ...] = ()
