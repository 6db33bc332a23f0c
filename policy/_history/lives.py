"""The tasks that have started, in the form that replay and advice work on."""

from collections.abc import Iterable
from typing import NamedTuple

from .history import History
from .stays import NEVER, Stay, ticks


class Life(NamedTuple):
    """`admitted` is its start, if no admission is known."""

    started: int
    admitted: int
    integration: int
    closed: int
    task: str
    repository: str | None
    gated: bool

    def moved_to(self, start: int) -> "Life":
        """The same durations from another start."""
        integration, closed = (NEVER if NEVER in (each, start) else each + start - self.started for each in self[2:4])
        return Life(start, self.admitted, integration, closed, self.task, self.repository, self.gated)


def lives_of(history: History) -> list[Life]:
    """In order of their starts."""
    lives = [
        Life(
            ticks(span.started_at),
            ticks(span.admitted_at or span.started_at),
            ticks(span.integration_at if history.sees_integration else None),
            ticks(span.closed_at),
            span.task,
            span.repository and span.repository.lower(),
            span.gated,
        )
        for span in history.tasks
        if span.started_at
    ]
    return sorted(lives, key=lambda life: life.started)


def in_flight(lives: Iterable[Life]) -> list[Stay]:
    return [Stay(life.started, life.closed) for life in lives]


def in_development(lives: Iterable[Life]) -> list[Stay]:
    return [Stay(life.started, min(life.integration, life.closed)) for life in lives]


def in_integration(lives: Iterable[Life]) -> list[Stay]:
    return [Stay(life.integration, life.closed) for life in lives if life.integration < NEVER]
