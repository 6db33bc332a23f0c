"""The limits that a history calls for, on tasks and on pools."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum, auto
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from attrs import frozen

from .intervals import DAY, NEVER, SECOND, Interval, count_ended, lengths, peak, time_at_count, usual_count
from .knee import Fit, Stage, fit, in_flight_limit, integration_limit, split
from .timed import TimedRun, TimedTask, in_development, in_flight, in_integration

ENDED_MIN = 30

# Repositories have separate queues if successive tasks of one repository differ in duration by less than this share
# of what successive tasks of different repositories do.
APART = 0.7


class Ground(StrEnum):
    """Why a limit is proposed.

    Attributes:
        KNEE: Time grows with the count past a knee, and the limit follows from that.
        TRIAL: No knee shows, so the limit is a first try, near the usual highest count.
        SUM: Some repositories have a bottleneck of their own, and this is what all need together.
        UNMEASURED: The history cannot tell, so the limit is set to hold nothing back.
    """

    KNEE = auto()
    TRIAL = auto()
    SUM = auto()
    UNMEASURED = auto()


@frozen(kw_only=True)
class Knee:
    """The count past which more work at once finishes no more, and only takes longer.

    Attributes:
        count: Where work that never waited would just fill the bottleneck. A limit on tasks needs slack above it.
        unqueued_seconds: How long one takes with no queue.
        capacity_per_day: How many a day the bottleneck can finish.
    """

    count: float
    unqueued_seconds: float
    capacity_per_day: float


@frozen(kw_only=True)
class Proposed:
    """One proposed limit.

    Attributes:
        limit: The number to configure.
        ground: Why.
        low: The lowest limit that the knee's 95 % interval gives, or None with no knee.
        high: The highest such limit.
        knee: The knee, if there is one. A limit on integration leaves it to the limit in flight.
    """

    limit: int
    ground: Ground
    low: int | None = None
    high: int | None = None
    knee: Knee | None = None


def still_needed(intervals: Sequence[Interval]) -> int:
    """How many more must end before a limit is proposed. One that took no time is no evidence."""
    return max(0, ENDED_MIN - sum(length > 0 for length in lengths(intervals)))


def knee_of(stages: Sequence[Stage]) -> Knee:
    """The knee of stages that work passes one after the other."""
    time, rate = sum(stage.time for stage in stages), min(stage.rate for stage in stages)
    return Knee(count=round(rate * time, 1), unqueued_seconds=time / SECOND, capacity_per_day=rate * DAY)


@frozen
class TaskLimits:
    """The two limits proposed for all tasks, or for one repository's.

    Attributes:
        in_flight: The limit on tasks in flight.
        integration: The limit on tasks in integration.
    """

    in_flight: Proposed
    integration: Proposed


class Queue(NamedTuple):
    """Tasks that wait for one another: a repository's with a bottleneck of its own, or all the rest.

    `fits` are of development and integration, or one of the whole time in flight, or none if no knee shows.
    """

    repository: str | None
    tasks: Sequence[TimedTask]
    fits: tuple[Fit, ...]


def queues_of(tasks: Sequence[TimedTask], until: int) -> list[Queue]:
    own = _own_queues(tasks, until)
    named = {queue.repository for queue in own}
    rest = [task for task in tasks if task.repository not in named]
    return [*own, Queue(None, rest, _fits(rest, until))] if rest else own


def task_limits(queues: Sequence[Queue], until: int) -> tuple[TaskLimits, dict[str, TaskLimits]]:
    """The limits over all tasks, and for each repository that has a bottleneck of its own."""
    parts = {queue.repository: _limits_of(queue, until) for queue in queues}
    own = {name: limits for name, limits in parts.items() if name}
    if not own:
        return parts[None], own
    # Separate queues cannot share their slack, and one's tasks must not take the slots that another needs.
    total = sum(part.in_flight.limit for part in parts.values())
    return _in_flight_only(Proposed(limit=total, ground=Ground.SUM)), own


def _fits(tasks: Sequence[TimedTask], until: int) -> tuple[Fit, ...]:
    if count_ended(integrating := in_integration(tasks)) >= ENDED_MIN:
        first, second = fit(in_development(tasks), until), fit(integrating, until)
        if first.has_knee or second.has_knee:
            return first, second
    return (whole,) if (whole := fit(in_flight(tasks), until)).has_knee else ()


def _limits_of(queue: Queue, until: int) -> TaskLimits:
    intervals, integrating = in_flight(queue.tasks), in_integration(queue.tasks)
    match queue.fits:
        case first, second:
            return _by_stage(first, second, intervals, integrating)
        case (whole,):
            return _as_a_whole(whole, intervals)
    usual = Proposed(limit=_usual(intervals, until), ground=Ground.TRIAL)
    if count_ended(integrating) < ENDED_MIN:
        return _in_flight_only(usual)
    # One more, since the limit on integration refuses every start as soon as it is reached.
    return TaskLimits(usual, Proposed(limit=min(usual.limit, _usual(integrating, until) + 1), ground=Ground.TRIAL))


def _by_stage(first: Fit, second: Fit, intervals: Sequence[Interval], integrating: Sequence[Interval]) -> TaskLimits:
    # A task that is closed before integration takes none of its time.
    reaching = count_ended(integrating) / count_ended(intervals)
    networks = [(one, Stage(two.time * reaching, two.servers)) for one, two in zip(first, second, strict=True)]
    overall = _sized(networks, intervals)
    return TaskLimits(overall, _from_knees([integration_limit(*network, overall.limit) for network in networks]))


def _as_a_whole(found: Fit, intervals: Sequence[Interval]) -> TaskLimits:
    # The first stage's scatter blurs the knee, so it is planned for at the top of its interval.
    return _in_flight_only(_sized([split(stage) for stage in (found.high, found.best, found.low)], intervals))


def _sized(networks: Sequence[tuple[Stage, Stage]], intervals: Sequence[Interval]) -> Proposed:
    """Plan for the first network, and report the knee of the second, the likeliest. Stop at twice the peak."""
    most = 2 * peak(intervals)
    return _from_knees([in_flight_limit(*network, most) for network in networks], knee_of(networks[1]))


def _from_knees(limits: Sequence[int], knee: Knee | None = None) -> Proposed:
    return Proposed(limit=limits[0], ground=Ground.KNEE, low=min(limits), high=max(limits), knee=knee)


def _in_flight_only(proposed: Proposed) -> TaskLimits:
    return TaskLimits(proposed, Proposed(limit=proposed.limit, ground=Ground.UNMEASURED))


def _own_queues(tasks: Sequence[TimedTask], until: int) -> list[Queue]:
    groups: dict[str | None, list[TimedTask]] = defaultdict(list)
    for task in tasks:
        groups[task.repository].append(task)
    # With any repository limited, a task whose repository is not known would hold all others back.
    if None in groups or not _queues_are_apart(tasks):
        return []
    enough = {str(name): own for name, own in groups.items() if count_ended(in_flight(own)) >= ENDED_MIN}
    return [Queue(name, own, fits) for name, own in sorted(enough.items()) if (fits := _fits(own, until))]


def _queues_are_apart(tasks: Sequence[TimedTask]) -> bool:
    """In a shared queue, two tasks that come one after the other take about as long, whatever their repositories."""
    queue = in_integration if count_ended(in_integration(tasks)) >= ENDED_MIN else in_flight
    ended = sorted((interval, task.repository) for task in tasks if task.closed < NEVER for interval in queue([task]))
    gaps: dict[bool, list[int]] = {True: [], False: []}
    for (one, home), (other, other_home) in pairwise(ended):
        gaps[home == other_home].append(abs((one.end - one.begin) - (other.end - other.begin)))
    return min(map(len, gaps.values())) >= ENDED_MIN and fmean(gaps[True]) < APART * fmean(gaps[False])


def _usual(intervals: Sequence[Interval], until: int) -> int:
    return max(1, usual_count(time_at_count(intervals, until)))


def pool_limit(started: Sequence[TimedRun], until: int) -> Proposed:
    """A pool's waiters hold nothing, so it needs no slack: its knee is where runs begin to slow each other down."""
    intervals, heaviest = [timed.interval for timed in started], max(timed.run.weight for timed in started)
    if (found := fit(intervals, until)).has_knee:
        limit, _, low, high = (max(heaviest, round(stage.servers)) for stage in found)
        return Proposed(limit=limit, ground=Ground.KNEE, low=low, high=high, knee=knee_of([found.best]))
    crowded = sum(timed.wait for timed in started) / len(started) > sum(lengths(intervals)) / count_ended(intervals) / 2
    return Proposed(limit=max(heaviest, usual_count(time_at_count(intervals, until)) + crowded), ground=Ground.TRIAL)
