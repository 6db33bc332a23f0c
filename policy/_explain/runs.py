"""Why a run waits, and which steps would give it its slot."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile

from .._config import EXECUTOR_KEYS, PoolLimit
from .._pools import PoolReason, Run, grant, misfit, verdicts
from .._readiness import Action, Obstacle, Remedy, Setting
from .answers import Answer, Place, RunExplanation, WayOut


def explain_run(
    run: Run,
    limits: Mapping[str, PoolLimit],
    holders: Iterable[Run],
    waiters: Iterable[Run],
    *,
    ages: Mapping[str, float] | None = None,
) -> RunExplanation:
    """Find every obstacle of a waiting run, and the ways out that `grant` confirms.

    Args:
        run: The run to explain.
        limits: The limits by pool, as from `pool_limits`.
        holders: The runs that hold slots, oldest first.
        waiters: The runs that wait, with `run`, in order of arrival.
        ages: Seconds by run id, to show in the steps.

    Example:
        >>> from wipgate.policy.explain import explain_run
        >>> from wipgate.policy.pools import PoolLimit, Run
        >>> first, second = Run("a", "ci", "acme/api"), Run("b", "ci", "acme/web")
        >>> found = explain_run(second, {"ci": PoolLimit(1)}, [first], [second])
        >>> print(found.answer, *(way.steps[0].action for way in found.ways_out))
        must_wait finish_run raise_limits
    """
    limits = {name.lower(): limit for name, limit in limits.items()}
    holding, queue = ([each for each in runs if each.pool == run.pool] for runs in (holders, waiters))
    place = Place.RUNNING if run in holding else Place.QUEUED if run in queue else Place.ABSENT
    explanation = partial(RunExplanation, run=run.id, pool=run.pool, repository=run.repository, place=place)
    if place is not Place.QUEUED:
        return explanation(answer=Answer.NOTHING_TO_START)
    if refusal := misfit(limits, run):
        return explanation(answer=Answer.NOTHING_TO_START, obstacles=(Obstacle(refusal.code, detail=refusal.message),))

    # Later runs never hold up an earlier one, and those that cannot fit are ended.
    limit = limits[run.pool]
    earlier = [each for each in takewhile(lambda each: each != run, queue) if not misfit(limits, each)]

    def starts(gone: set[str], under: PoolLimit) -> bool:
        return run.id in grant({run.pool: under}, _without(holding, gone), [*_without(earlier, gone), run]).started

    def way_out(gone: set[str], under: PoolLimit) -> WayOut:
        # From the back of the queue, so that no waiter starts only to be cancelled.
        groups = ((Action.CANCEL_RUN, earlier[::-1]), (Action.FINISH_RUN, holding))
        steps = [
            Remedy(action, each.id, age_seconds=(ages or {}).get(each.id))
            for action, runs in groups
            for each in runs
            if each.id in gone
        ]
        if settings := _settings(run.pool, limit, under):
            steps.append(Remedy(Action.RAISE_LIMITS, settings=settings))
        return WayOut(tuple(steps))

    if starts(set(), limit):
        return explanation(answer=Answer.MAY_START)
    changes = [(_irreducible(run, limit, holding, earlier), limit)]
    # No limit frees a lane.
    lane = set(_in_lane(run, [*holding, *earlier]))
    if (raised := _least_limit(run, limit, _without(holding, lane), _without(earlier, lane))) != limit:
        changes.append((lane, raised))
    return explanation(
        answer=Answer.MUST_WAIT,
        obstacles=tuple(_obstacles(run, limit, holding, earlier)),
        ways_out=tuple(way_out(*change) for change in changes if starts(*change)),
    )


def _without(runs: Sequence[Run], gone: set[str]) -> list[Run]:
    return [run for run in runs if run.id not in gone]


def _in_lane(run: Run, others: Iterable[Run]) -> tuple[str, ...]:
    lane = (run.repository, run.lane)
    return tuple(each.id for each in others if run.lane is not None and (each.repository, each.lane) == lane)


def _obstacles(run: Run, limit: PoolLimit, holders: Sequence[Run], earlier: Sequence[Run]) -> Iterator[Obstacle]:
    """A waiter that the rule starts counts as a holder."""
    found = list(verdicts(limit, holders, earlier))
    using = [*holders, *(each for each, reason in found if reason is None)]
    if lane := _in_lane(run, [*holders, *earlier]):
        yield Obstacle(str(PoolReason.LANE_BUSY), lane, detail=run.lane)
    for reason, most, repository in (
        (PoolReason.REPOSITORY_POOL_LIMIT, limit.per_repository, run.repository),
        (PoolReason.GLOBAL_POOL_LIMIT, limit.global_, None),
    ):
        users = [each for each in using if repository in (None, each.repository)]
        if most is not None and (used := _slots(users)) + run.weight > most:
            yield Obstacle(str(reason), tuple(each.id for each in users), count=used, limit=most)
        if ahead := tuple(each.id for each, why in found if why is reason and repository in (None, each.repository)):
            yield Obstacle(str(PoolReason.BEHIND_EARLIER_RUN), ahead, detail=repository)


def _irreducible(run: Run, limit: PoolLimit, holders: Sequence[Run], earlier: Sequence[Run]) -> set[str]:
    """End them all, then spare whom the run can bear, newest first. Sparing one may make another bearable."""
    candidates = [each.id for each in (*holders, *earlier)][::-1]
    gone, spared = set(candidates), True
    while spared:
        spared = False
        for id in [each for each in candidates if each in gone]:
            gone.remove(id)
            found = verdicts(limit, _without(holders, gone), [*_without(earlier, gone), run], until_blocked=True)
            if any(each is run and reason is None for each, reason in found):
                spared = True
            else:
                gone.add(id)
    return gone


def _least_limit(run: Run, limit: PoolLimit, holders: Sequence[Run], earlier: Sequence[Run]) -> PoolLimit:
    """Room for the run and all who would start before it. The repository's comes first, as it lets others start too."""
    room_for_all = _slots([*holders, *earlier, run])

    def using(per_repository: int | None) -> list[Run]:
        found = verdicts(PoolLimit(room_for_all, per_repository=per_repository), holders, [*earlier, run])
        return [*holders, *(each for each, reason in found if reason is None)]

    own = _slots(each for each in using(None) if each.repository == run.repository)
    per_repository = limit.per_repository and max(limit.per_repository, own)
    return PoolLimit(max(limit.global_, _slots(using(per_repository))), per_repository=per_repository)


def _slots(runs: Iterable[Run]) -> int:
    return sum(run.weight for run in runs)


def _settings(pool: str, before: PoolLimit, after: PoolLimit) -> tuple[Setting, ...]:
    section = ("executor",) if pool in EXECUTOR_KEYS else ("pools", pool)
    overall, each = EXECUTOR_KEYS.get(pool, ("global", "per_repository"))
    pairs = ((overall, before.global_, after.global_), (each, before.per_repository, after.per_repository))
    return tuple(Setting((*section, key), old, new) for key, old, new in pairs if old and new and old != new)
