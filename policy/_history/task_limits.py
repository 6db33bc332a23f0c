"""The limits on tasks that a history calls for."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean

from attrs import frozen

from .findings import ENDED_MIN, Ground, Knee, Proposed, knee_of
from .knee import Stage, fit
from .lives import Life, in_development, in_flight, in_integration
from .sizing import in_flight_limit, integration_limit, split
from .stays import NEVER, Stay, count_ended, peak, time_at_count, usual_count

# Queues are apart if neighbours of one repository differ in time by less than this share of what other neighbours do.
APART = 0.7


@frozen
class TaskLimits:
    in_flight: Proposed
    integration: Proposed


def task_limits(lives: Sequence[Life], until: int) -> tuple[TaskLimits, dict[str, TaskLimits]]:
    """Over all, and for each repository that has a bottleneck of its own."""
    own = _own_limits(lives, until)
    if not own:
        return _limits_of(lives, until), own
    # Separate queues cannot share their slack, and one's tasks must not take the slots that another needs.
    rest = [life for life in lives if life.repository not in own]
    parts = [*own.values(), *([_limits_of(rest, until)] if rest else [])]
    return _in_flight_only(Proposed(limit=sum(part.in_flight.limit for part in parts), ground=Ground.SUM)), own


def _limits_of(lives: Sequence[Life], until: int) -> TaskLimits:
    stays, integrating = in_flight(lives), in_integration(lives)
    staged = count_ended(integrating) >= ENDED_MIN
    if found := (staged and _by_stage(lives, stays, integrating, until)) or _as_a_whole(stays, until):
        return found
    usual = Proposed(limit=_usual(stays, until), ground=Ground.TRIAL)
    if not staged:
        return _in_flight_only(usual)
    # This limit holds a start back when it is reached, where the other only has to be not passed.
    return TaskLimits(usual, Proposed(limit=min(usual.limit, _usual(integrating, until) + 1), ground=Ground.TRIAL))


def _by_stage(
    lives: Sequence[Life], stays: Sequence[Stay], integrating: Sequence[Stay], until: int
) -> TaskLimits | None:
    first, second = fit(in_development(lives), until), fit(integrating, until)
    if not first.has_knee and not second.has_knee:
        return None
    # A task that is closed before integration takes none of its time.
    reaching = count_ended(integrating) / count_ended(stays)
    networks = [(one, Stage(two.time * reaching, two.servers)) for one, two in zip(first, second, strict=True)]
    overall = _sized(networks, stays)
    return TaskLimits(overall, _from_knees([integration_limit(*network, overall.limit) for network in networks]))


def _as_a_whole(stays: Sequence[Stay], until: int) -> TaskLimits | None:
    if not (found := fit(stays, until)).has_knee:
        return None
    # The first stage's scatter blurs the knee, so it is planned for at the top of its interval.
    return _in_flight_only(_sized([split(stage) for stage in (found.high, found.best, found.low)], stays))


def _sized(networks: Sequence[tuple[Stage, Stage]], stays: Sequence[Stay]) -> Proposed:
    """The first network is planned for, and the second is the likeliest. Far above the counts seen, none is known."""
    most = 2 * peak(stays)
    return _from_knees([in_flight_limit(*network, most) for network in networks], knee_of(networks[1]))


def _from_knees(limits: Sequence[int], knee: Knee | None = None) -> Proposed:
    return Proposed(limit=limits[0], ground=Ground.KNEE, low=min(limits), high=max(limits), knee=knee)


def _in_flight_only(proposed: Proposed) -> TaskLimits:
    return TaskLimits(proposed, Proposed(limit=proposed.limit, ground=Ground.UNMEASURED))


def _own_limits(lives: Sequence[Life], until: int) -> dict[str, TaskLimits]:
    groups: dict[str | None, list[Life]] = defaultdict(list)
    for life in lives:
        groups[life.repository].append(life)
    # With any repository limited, a task whose repository is not known would hold all others back.
    if None in groups or not _queues_are_apart(lives):
        return {}
    found = {
        str(name): _limits_of(own, until) for name, own in groups.items() if count_ended(in_flight(own)) >= ENDED_MIN
    }
    return {name: limits for name, limits in sorted(found.items()) if limits.in_flight.ground is Ground.KNEE}


def _queues_are_apart(lives: Sequence[Life]) -> bool:
    """In a shared queue, two tasks that come one after the other take about as long, whatever their repositories."""
    queue = in_integration if count_ended(in_integration(lives)) >= ENDED_MIN else in_flight
    ended = sorted((stay, life.repository) for life in lives if life.closed < NEVER for stay in queue([life]))
    gaps: dict[bool, list[int]] = {True: [], False: []}
    for (one, home), (other, other_home) in pairwise(ended):
        gaps[home == other_home].append(abs((one.end - one.begin) - (other.end - other.begin)))
    return min(map(len, gaps.values())) >= ENDED_MIN and fmean(gaps[True]) < APART * fmean(gaps[False])


def _usual(stays: Sequence[Stay], until: int) -> int:
    return max(1, usual_count(time_at_count(stays, until)))
