"""What was done on a forge, for a caller to tell."""

from typing import NamedTuple

from wipgate.policy._landing import Action
from wipgate.policy._tasks import Effect, Task


class Published(NamedTuple):
    """What came of an effect, and the task after it. With a `problem` it is still due, unless that was `refused`."""

    task: Task
    effect: Effect
    problem: str | None = None
    refused: bool = False


class Acted(NamedTuple):
    """What was done to land a task. With a `problem`, it was only tried."""

    task: str
    action: Action
    problem: str | None = None
