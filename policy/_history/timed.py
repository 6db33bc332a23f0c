"""A history's tasks and runs with their times in ticks, and the intervals in which they count."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._pools import Run
from .history import History, RunSpan
from .intervals import NEVER, Interval, Spread, spread, ticks


class Passage(NamedTuple):
    """What a task and a run have in common: when it began to wait, started and ended."""

    arrived: int
    begin: int
    end: int


class TimedTask(NamedTuple):
    """A task that has started, with its times in ticks. `admitted` is its start if no admission is known."""

    started: int
    admitted: int
    integration: int
    closed: int
    name: str
    repository: str | None
    gated: bool

    @property
    def interval(self) -> Interval:
        return Interval(self.started, self.closed)

    @property
    def passage(self) -> Passage:
        return Passage(self.admitted, self.started, self.closed)

    def moved_to(self, start: int) -> "TimedTask":
        """The same durations from another start."""
        integration, closed = (NEVER if NEVER in (each, start) else each + start - self.started for each in self[2:4])
        return TimedTask(start, self.admitted, integration, closed, self.name, self.repository, self.gated)


def timed_tasks(history: History) -> list[TimedTask]:
    """The tasks that have started, in order of their starts."""
    tasks = [
        TimedTask(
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
    return sorted(tasks, key=lambda task: task.started)


def in_flight(tasks: Iterable[TimedTask]) -> list[Interval]:
    return [task.interval for task in tasks]


def in_development(tasks: Iterable[TimedTask]) -> list[Interval]:
    return [Interval(task.started, min(task.integration, task.closed)) for task in tasks]


def in_integration(tasks: Iterable[TimedTask]) -> list[Interval]:
    return [Interval(task.integration, task.closed) for task in tasks if task.integration < NEVER]


class TimedRun(NamedTuple):
    """A run with its times in ticks."""

    run: Run
    arrived: int
    started: int
    ended: int

    @property
    def wait(self) -> int:
        return self.started - self.arrived

    @property
    def interval(self) -> Interval:
        return Interval(self.started, self.ended, self.run.weight)

    @property
    def passage(self) -> Passage:
        return Passage(self.arrived, self.started, self.ended)


def lead_time(started: Iterable[TimedTask | TimedRun], until: int) -> Spread | None:
    """The times from arrival to end, of those that ended by `until`."""
    return spread(end - arrived for arrived, _, end in (each.passage for each in started) if NEVER > end <= until)


def timed_runs(spans: Sequence[RunSpan]) -> dict[str, list[TimedRun]]:
    """The runs of each pool, in order of arrival."""
    pools: dict[str, list[TimedRun]] = {}
    for span in spans:
        timed = TimedRun(span.run, ticks(span.arrived_at), ticks(span.started_at), ticks(span.ended_at))
        pools.setdefault(span.run.pool, []).append(timed)
    return {pool: sorted(runs, key=lambda timed: timed.arrived) for pool, runs in sorted(pools.items())}


def those_started(runs: Iterable[TimedRun]) -> list[TimedRun]:
    return [timed for timed in runs if timed.started < NEVER]
