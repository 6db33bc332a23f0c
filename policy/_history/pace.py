"""Durations that follow the count, for a replay that uses a knee.

A recorded time is what the work needed, stretched by the queue that it met. Take that stretch out, and put in the one
of the queue that it meets in the replay.
"""

from collections.abc import Mapping, Sequence
from heapq import heappop, heappush
from statistics import fmean

from .intervals import NEVER, Interval, counts_met
from .knee import Stage
from .timed import TimedTask


class Pace:
    """One stage. Work is known by its key in `recorded`, and must enter in order of time."""

    def __init__(self, recorded: Mapping[int, Interval], stage: Stage, until: int) -> None:
        self._knee = stage.servers
        keys = sorted(recorded, key=lambda key: recorded[key].begin)
        self._needs = {
            key: (min(interval.end, until) - interval.begin) / self._stretch(count)
            for key, (interval, count) in zip(keys, counts_met([recorded[key] for key in keys]), strict=True)
        }
        self._usual = fmean([self._needs[key] for key in keys if recorded[key].end < NEVER] or [stage.time])
        self._open = {key for key in keys if recorded[key].end == NEVER}
        self._inside: list[tuple[int, int]] = []
        self._count = 0

    def enter(self, key: int, now: int, weight: int = 1) -> int:
        """When it leaves. Work whose end is not recorded needs the usual time, or what it has had if that is more."""
        while self._inside and self._inside[0][0] <= now:
            self._count -= heappop(self._inside)[1]
        self._count += weight
        need = self._needs.get(key, self._usual)
        if key in self._open:
            # It had not ended by the history's end, so it needs more than it has had.
            need = max(need + 1, self._usual)
        end = min(NEVER, now + max(1, round(need * self._stretch(self._count))))
        heappush(self._inside, (end, weight))
        return end

    def _stretch(self, count: int) -> float:
        return max(1.0, count / self._knee)


class WholePace:
    """Tasks that share a queue, with one knee for their whole time in flight."""

    def __init__(self, tasks: Mapping[int, TimedTask], stage: Stage, until: int) -> None:
        self._tasks, self._until = tasks, until
        self._whole = Pace({key: Interval(task.started, task.closed) for key, task in tasks.items()}, stage, until)

    def start(self, key: int, now: int) -> TimedTask:
        task, closed = self._tasks[key], self._whole.enter(key, now)
        integration = NEVER
        if task.integration < NEVER:
            took = max(1, min(task.closed, self._until) - task.started)
            integration = now + (closed - now) * (task.integration - task.started) // took
        return task._replace(started=now, integration=integration, closed=closed)


class StagedPace:
    """Tasks that share a queue, with development and integration fitted apart."""

    def __init__(self, tasks: Mapping[int, TimedTask], stages: Sequence[Stage], until: int) -> None:
        self._tasks = tasks
        first = {key: Interval(task.started, min(task.integration, task.closed)) for key, task in tasks.items()}
        second = {
            key: Interval(task.integration, task.closed) for key, task in tasks.items() if task.integration < NEVER
        }
        self._development, self._integration = Pace(first, stages[0], until), Pace(second, stages[1], until)

    def start(self, key: int, now: int) -> TimedTask:
        """If it goes on to integration, its closure is not known until it gets there."""
        task, end = self._tasks[key], self._development.enter(key, now)
        if task.closed < task.integration:
            return task._replace(started=now, closed=end)
        return task._replace(started=now, integration=end, closed=NEVER)

    def integrate(self, key: int, task: TimedTask) -> TimedTask:
        return task._replace(closed=self._integration.enter(key, task.integration))


TaskPace = WholePace | StagedPace
