"""A proposed limit, what it stands on, and how much history it takes."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum, auto
from itertools import pairwise
from statistics import fmean

from attrs import frozen

from .intervals import (
    DAY,
    NEVER,
    SECOND,
    Interval,
    TimedRun,
    TimedTask,
    count_ended,
    in_development,
    in_flight,
    in_integration,
    lengths,
    peak,
    time_at_count,
    usual_count,
)
from .knee import Stage, fit, in_flight_limit, integration_limit, split

ENDED_MIN = 30

# Queues are apart if neighbours of one repository differ in time by less than this share of what other neighbours do.
APART = 0.7


class Ground(StrEnum):
    """What a proposed limit stands on."""

    KNEE = auto()
    # No knee shows, so it is a trial near the usual count.
    TRIAL = auto()
    # Repositories have bottlenecks of their own, and this is what they need together.
    SUM = auto()
    # It is set so that it does not bind.
    UNMEASURED = auto()


@frozen(kw_only=True)
class Knee:
    """At `count`, work that never waited would just fill the bottleneck. A limit needs slack above it."""

    count: float
    unqueued_seconds: float
    capacity_per_day: float


@frozen(kw_only=True)
class Proposed:
    """`low` to `high` is the limit over the 95 % interval of the knee."""

    limit: int
    ground: Ground
    low: int | None = None
    high: int | None = None
    knee: Knee | None = None


def still_needed(intervals: Sequence[Interval]) -> int:
    """How many more must end. One that took no time never counted, and so shows nothing of any count."""
    return max(0, ENDED_MIN - sum(length > 0 for length in lengths(intervals)))


def knee_of(stages: Sequence[Stage]) -> Knee:
    """Of stages that work passes one after the other."""
    time, rate = sum(stage.time for stage in stages), min(stage.rate for stage in stages)
    return Knee(count=round(rate * time, 1), unqueued_seconds=time / SECOND, capacity_per_day=rate * DAY)


@frozen
class TaskLimits:
    in_flight: Proposed
    integration: Proposed


def task_limits(tasks: Sequence[TimedTask], until: int) -> tuple[TaskLimits, dict[str, TaskLimits]]:
    """Over all, and for each repository that has a bottleneck of its own."""
    own = _own_limits(tasks, until)
    if not own:
        return _limits_of(tasks, until), own
    # Separate queues cannot share their slack, and one's tasks must not take the slots that another needs.
    rest = [task for task in tasks if task.repository not in own]
    parts = [*own.values(), *([_limits_of(rest, until)] if rest else [])]
    return _in_flight_only(Proposed(limit=sum(part.in_flight.limit for part in parts), ground=Ground.SUM)), own


def _limits_of(tasks: Sequence[TimedTask], until: int) -> TaskLimits:
    intervals, integrating = in_flight(tasks), in_integration(tasks)
    staged = count_ended(integrating) >= ENDED_MIN
    if found := (staged and _by_stage(tasks, intervals, integrating, until)) or _as_a_whole(intervals, until):
        return found
    usual = Proposed(limit=_usual(intervals, until), ground=Ground.TRIAL)
    if not staged:
        return _in_flight_only(usual)
    # This limit holds a start back when it is reached, where the other only has to be not passed.
    return TaskLimits(usual, Proposed(limit=min(usual.limit, _usual(integrating, until) + 1), ground=Ground.TRIAL))


def _by_stage(
    tasks: Sequence[TimedTask], intervals: Sequence[Interval], integrating: Sequence[Interval], until: int
) -> TaskLimits | None:
    first, second = fit(in_development(tasks), until), fit(integrating, until)
    if not first.has_knee and not second.has_knee:
        return None
    # A task that is closed before integration takes none of its time.
    reaching = count_ended(integrating) / count_ended(intervals)
    networks = [(one, Stage(two.time * reaching, two.servers)) for one, two in zip(first, second, strict=True)]
    overall = _sized(networks, intervals)
    return TaskLimits(overall, _from_knees([integration_limit(*network, overall.limit) for network in networks]))


def _as_a_whole(intervals: Sequence[Interval], until: int) -> TaskLimits | None:
    if not (found := fit(intervals, until)).has_knee:
        return None
    # The first stage's scatter blurs the knee, so it is planned for at the top of its interval.
    return _in_flight_only(_sized([split(stage) for stage in (found.high, found.best, found.low)], intervals))


def _sized(networks: Sequence[tuple[Stage, Stage]], intervals: Sequence[Interval]) -> Proposed:
    """The first network is planned for, and the second is the likeliest. Far above the counts seen, none is known."""
    most = 2 * peak(intervals)
    return _from_knees([in_flight_limit(*network, most) for network in networks], knee_of(networks[1]))


def _from_knees(limits: Sequence[int], knee: Knee | None = None) -> Proposed:
    return Proposed(limit=limits[0], ground=Ground.KNEE, low=min(limits), high=max(limits), knee=knee)


def _in_flight_only(proposed: Proposed) -> TaskLimits:
    return TaskLimits(proposed, Proposed(limit=proposed.limit, ground=Ground.UNMEASURED))


def _own_limits(tasks: Sequence[TimedTask], until: int) -> dict[str, TaskLimits]:
    groups: dict[str | None, list[TimedTask]] = defaultdict(list)
    for task in tasks:
        groups[task.repository].append(task)
    # With any repository limited, a task whose repository is not known would hold all others back.
    if None in groups or not _queues_are_apart(tasks):
        return {}
    found = {
        str(name): _limits_of(own, until) for name, own in groups.items() if count_ended(in_flight(own)) >= ENDED_MIN
    }
    return {name: limits for name, limits in sorted(found.items()) if limits.in_flight.ground is Ground.KNEE}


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
