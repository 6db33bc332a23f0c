"""The recorded tasks, put to the capacity decision again under other limits.

A task asks to start from its recorded start on. Before that it asks only while the limits then in force held it back:
a factory that was slow for its own reasons would have been as slow under any limits.
"""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum, auto
from heapq import heappop, heappush
from itertools import groupby
from typing import NamedTuple

from attrs import evolve

from .._capacity import Backpressure, CapacityReason, Counts, Snapshot, Tally, decide_capacity
from .._time import time_of
from .history import History
from .intervals import NEVER, ticks
from .pace import StagedPace, TaskPace
from .timed import TimedTask

# Each set of limits, with the time from which it was in force.
InForce = Sequence[tuple[int, Backpressure | None]]

_GLOBAL = (CapacityReason.GLOBAL_IN_FLIGHT_LIMIT, CapacityReason.GLOBAL_INTEGRATION_LIMIT)

REMEMBERED_MAX = 20_000

_UNKNOWN_REPOSITORY = "not/known"


class _Event(IntEnum):
    """In the order in which those of one instant happen."""

    LIMITS = auto()
    CLOSED = auto()
    STARTED = auto()
    ADMITTED = auto()
    INTEGRATION = auto()


class ReplayedTasks(NamedTuple):
    """The tasks that start, by index and earliest first; and the first refusals, as recorded and as replayed."""

    started: dict[int, TimedTask]
    held_then: Counter[str]
    held_now: Counter[str]


def limits_in_force(history: History) -> InForce:
    return [(ticks(since), each.backpressure) for since, each in history.configs]


def replay_tasks(
    tasks: Sequence[TimedTask], in_force: InForce, limits: Backpressure | None, paces: Mapping[int, TaskPace]
) -> ReplayedTasks:
    """`tasks` are in order of their recorded starts, which is also the order in which waiting ones are served.

    Each keeps its durations, unless `paces` has its index.
    """
    script = [(time, _Event.LIMITS, index) for index, (time, _) in enumerate(in_force)]
    for index, task in enumerate(tasks):
        script += [(task.started, _Event.STARTED, index), *_later_events(task, index)]
        if task.admitted < task.started:
            script.append((task.admitted, _Event.ADMITTED, index))
    script.sort()
    return _Replayer(tasks, in_force, limits, paces).play(script)


class _Replayer:
    """Two gates side by side: `_then` follows the recorded events, and `_now` the starts that the other limits allow.

    Tasks are known by their index. `_waiting` has a queue for each repository, `_heads` the first of each queue, and
    `_coming` the future events of tasks that have started in the replay.
    """

    def __init__(
        self, tasks: Sequence[TimedTask], in_force: InForce, limits: Backpressure | None, paces: Mapping[int, TaskPace]
    ) -> None:
        self._tasks, self._in_force, self._paces = tasks, in_force, paces
        self._then, self._now = _SimulatedGate(None), _SimulatedGate(limits)
        self._started: dict[int, TimedTask] = {}
        self._held_then: Counter[str] = Counter()
        self._held_now: dict[int, str] = {}
        self._waiting: dict[str | None, list[int]] = defaultdict(list)
        self._heads: list[int] = []
        self._coming: list[tuple[int, _Event, int]] = []

    def play(self, script: Sequence[tuple[int, _Event, int]]) -> ReplayedTasks:
        for time, events in groupby(script, key=lambda event: event[0]):
            self._run_until(time)
            self._play_instant(time, list(events))
        self._run_until(NEVER)
        return ReplayedTasks(self._started, self._held_then, Counter(self._held_now.values()))

    def _run_until(self, end: int) -> None:
        while self._coming and (time := self._coming[0][0]) < end:
            self._play_instant(time, [])

    def _play_instant(self, time: int, events: list[tuple[int, _Event, int]]) -> None:
        asking = []
        for _, event, index in events:
            if event is _Event.LIMITS:
                self._then.configure(self._in_force[index][1])
            elif event is _Event.CLOSED:
                self._then.close(self._tasks[index])
            elif event is _Event.STARTED:
                asking.append(index)
                self._arrive(index, time)
            elif event is _Event.ADMITTED:
                self._arrive(index, time)
        self._apply_coming(time, _Event.CLOSED)
        self._serve(time, early=False)
        for _, event, index in events:
            if event is _Event.STARTED:
                self._then.start(self._tasks[index])
            elif event is _Event.INTEGRATION:
                self._then.integrate(self._tasks[index])
        self._apply_coming(time, _Event.INTEGRATION)
        for _, event, index in events:
            if event is _Event.ADMITTED and (reason := self._then.refusal(self._tasks[index], time)):
                self._held_then[reason] += 1
                asking.append(index)
        if self._in_force:
            self._serve(time, early=True)
        # Those behind the head of a queue ask too, since a task that is not gated or has a capacity exception passes.
        for index in asking:
            if index not in self._started:
                self._ask(index, time)

    def _arrive(self, index: int, time: int) -> None:
        if self._tasks[index].admitted == time:
            queue = self._waiting[self._tasks[index].repository]
            if queue:
                self._heads.remove(queue[0])
            heappush(queue, index)
            insort(self._heads, queue[0])

    def _apply_coming(self, time: int, last: _Event) -> None:
        while self._coming and self._coming[0][:2] <= (time, last):
            _, event, index = heappop(self._coming)
            if event is _Event.CLOSED:
                self._now.close(self._started[index])
            else:
                self._now.integrate(self._started[index])
                if isinstance(pace := self._paces.get(index), StagedPace):
                    self._started[index] = task = pace.integrate(index, self._started[index])
                    heappush(self._coming, (task.closed, _Event.CLOSED, index))

    def _serve(self, time: int, *, early: bool) -> None:
        """The first of each repository asks, in order. Those whose recorded start is still to come, only if `early`."""
        position = 0
        while position < len(self._heads):
            task = self._tasks[index := self._heads[position]]
            if task.started > time and not early:
                return
            asks = index not in self._started and (task.started <= time or self._then.refusal(task, time))
            if asks and self._ask(index, time) in _GLOBAL:
                return
            if index in self._started:
                heappop(queue := self._waiting[task.repository])
                del self._heads[position]
                if queue:
                    insort(self._heads, queue[0])
            else:
                position += 1

    def _ask(self, index: int, time: int) -> CapacityReason | None:
        if (reason := self._now.refusal(self._tasks[index], time)) is None:
            pace = self._paces.get(index)
            self._started[index] = task = pace.start(index, time) if pace else self._tasks[index].moved_to(time)
            self._now.start(task)
            for event in _later_events(task, index):
                heappush(self._coming, event)
        else:
            self._held_now.setdefault(index, reason)
        return reason


def _later_events(task: TimedTask, index: int) -> Iterator[tuple[int, _Event, int]]:
    """The events after a task's start that change a count."""
    if task.started < task.closed < NEVER:
        yield task.closed, _Event.CLOSED, index
    if task.started < task.integration < task.closed:
        yield task.integration, _Event.INTEGRATION, index


class _SimulatedGate:
    """A gate that keeps only counts: [in flight, in integration] for each scope. With no limits it refuses nothing."""

    def __init__(self, limits: Backpressure | None) -> None:
        self._overall = [0, 0]
        self._by_repository: dict[str | None, list[int]] = defaultdict(lambda: [0, 0])
        self.configure(limits)

    def configure(self, limits: Backpressure | None) -> None:
        self._limits = limits
        self._decided: dict[tuple[object, ...], CapacityReason | None] = {}

    def start(self, task: TimedTask) -> None:
        """A task that lasts no time is never counted."""
        if task.started < task.closed:
            self._count(task, 1, task.integration == task.started)

    def integrate(self, task: TimedTask) -> None:
        self._count(task, 0, 1)

    def close(self, task: TimedTask) -> None:
        self._count(task, -1, -(task.integration < task.closed))

    def refusal(self, task: TimedTask, now: int) -> CapacityReason | None:
        if self._limits is None or not task.gated:
            return None
        if task.name in self._limits.exceptions:
            return self._decide(self._limits, task, now)
        # With no capacity exception, a decision rests on the counts alone, so it is remembered: 2.5 times as fast.
        key = (task.repository, *self._overall, *self._by_repository[task.repository], self._by_repository[None][0])
        if key not in self._decided:
            if len(self._decided) > REMEMBERED_MAX:
                self._decided.clear()
            self._decided[key] = self._decide(self._limits, task, now)
        return self._decided[key]

    def _count(self, task: TimedTask, in_flight: int, integration: int) -> None:
        for counts in (self._overall, self._by_repository[task.repository]):
            counts[0] += in_flight
            counts[1] += integration

    def _decide(self, limits: Backpressure, task: TimedTask, now: int) -> CapacityReason | None:
        def tally(counts: list[int]) -> Tally:
            return Tally(Counts(*counts), (), ())

        scopes = {name: tally(self._by_repository[name]) for name in (None, task.repository)}
        # A task whose repository is not known can be held only to the global limits.
        decision = decide_capacity(
            Snapshot({}, tally(self._overall), scopes),
            limits if task.repository else evolve(limits, repositories={}),
            task=task.name,
            repository=task.repository or _UNKNOWN_REPOSITORY,
            now=time_of(now),
        )
        return None if decision else decision.reason
