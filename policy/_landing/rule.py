"""The landing rule."""

from collections.abc import Collection, Iterable
from datetime import datetime

from .._config import LandingSettings
from .._tasks import Hold, Task
from .actions import Plan
from .reading import Reading


def decide(
    tasks: Iterable[Task],
    reading: Reading,
    settings: LandingSettings | None,
    *,
    now: datetime,
    holds: Iterable[Hold] = (),
    secrets: Collection[str] = (),
) -> list[Plan]:
    raise NotImplementedError
