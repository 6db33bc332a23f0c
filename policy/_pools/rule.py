"""Who starts. Within a pool it goes by arrival, and passes over those held by their own lane or repository."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import StrEnum, auto
from typing import TypeVar

from attrs import field, frozen

from .._config import CI, EXECUTOR_KEYS, REVIEW, Config, PoolLimit
from .._refusal import Refusal, shown

DEFAULT_LIMITS = {CI: PoolLimit(1), REVIEW: PoolLimit(2, per_repository=1)}


class PoolReason(StrEnum):
    """Why a run waits.

    Attributes:
        LANE_BUSY: An earlier run in its lane is running or waiting.
        REPOSITORY_POOL_LIMIT: Its repository lacks room in this pool.
        GLOBAL_POOL_LIMIT: The pool lacks room.
        BEHIND_EARLIER_RUN: It would fit, but the room is kept for a heavier run that came first.
    """

    LANE_BUSY = auto()
    REPOSITORY_POOL_LIMIT = auto()
    GLOBAL_POOL_LIMIT = auto()
    BEHIND_EARLIER_RUN = auto()


def _lower(name: str) -> str:
    return name.lower()


@frozen
class Run:
    """A build, review or other piece of work that holds slots in a pool or waits for them.

    Attributes:
        id: Any name that no other run has.
        pool: Its pool, kept in lower case.
        repository: Its repository, kept in lower case.
        lane: Runs in one lane of one pool and repository go one after the other. None shares no lane.
        weight: How many slots it takes.
    """

    id: str
    pool: str = field(converter=_lower)
    repository: str = field(converter=_lower)
    lane: str | None = field(default=None, kw_only=True)
    weight: int = field(default=1, kw_only=True)


R = TypeVar("R", bound=Run)


@frozen(unsafe_hash=False)
class Grants:
    """What `grant` decides for each waiter, by its id.

    Attributes:
        started: Those that start now.
        waiting: Those that wait on, each with the reason.
        refused: Those that can never start under these limits, each with the reason.
    """

    started: tuple[str, ...]
    waiting: Mapping[str, PoolReason]
    refused: Mapping[str, Refusal]


def pool_limits(config: Config) -> dict[str, PoolLimit]:
    """The limit of every pool in a configuration, by its name in lower case. `ci` and `review` are always there."""
    declared = config.executor or {}
    built_in = {}
    for pool, default in DEFAULT_LIMITS.items():
        overall, each = EXECUTOR_KEYS[pool]
        built_in[pool] = PoolLimit(
            declared.get(overall, default.global_), per_repository=declared.get(each, default.per_repository)
        )
    return built_in | dict(config.pools or {})


def grant(limits: Mapping[str, PoolLimit], holders: Iterable[Run], waiters: Iterable[Run]) -> Grants:
    """Decide which waiters start now, by the rule that `Pools` follows.

    Args:
        limits: By pool, as `pool_limits` gives them.
        holders: The runs that hold slots. They may be over a limit that has been lowered.
        waiters: The runs that wait, in order of arrival.

    Example:
        >>> grant({"ci": PoolLimit(1)}, [], [Run("a", "ci", "acme/api"), Run("b", "ci", "acme/web")]).started
        ('a',)
    """
    limits = {name.lower(): limit for name, limit in limits.items()}
    refused: dict[str, Refusal] = {}
    holding: dict[str, list[Run]] = defaultdict(list)
    queues: dict[str, list[Run]] = defaultdict(list)
    for run in holders:
        holding[run.pool].append(run)
    for run in waiters:
        if refusal := misfit(limits, run):
            refused[run.id] = refusal
        else:
            queues[run.pool].append(run)
    found = [each for pool, queue in queues.items() for each in verdicts(limits[pool], holding[pool], queue)]
    return Grants(
        tuple(run.id for run, reason in found if reason is None),
        {run.id: reason for run, reason in found if reason is not None},
        refused,
    )


def misfit(limits: Mapping[str, PoolLimit], run: Run) -> Refusal | None:
    if (limit := limits.get(run.pool)) is None:
        return Refusal("unknown_pool", f"There is no pool {shown(run.pool)}; there are {', '.join(list(limits)[:20])}.")
    if type(run.weight) is not int or run.weight < 1:
        return Refusal("invalid_weight", f"A weight is a whole number from 1, not {shown(run.weight)}.")
    if run.weight > (most := min(limit.global_, limit.per_repository or limit.global_)):
        message = (
            f"A run of weight {shown(run.weight)} can never fit the pool {run.pool}, which gives one at most {most}."
        )
        return Refusal("weight_over_limit", message)
    return None


def verdicts(
    limit: PoolLimit,
    holders: Iterable[Run],
    waiters: Iterable[R],
    *,
    until_blocked: bool = False,
    is_here: Callable[[R], bool] = lambda _: True,
) -> Iterator[tuple[R, PoolReason | None]]:
    """Each waiter of one pool with why it waits, or None if it starts. `until_blocked` stops once no later one can.

    `is_here` is asked of one that is about to start. If it is not, it is left out and holds nobody back.
    """
    used = 0
    used_by: dict[str, int] = defaultdict(int)
    lanes = set()
    for run in holders:
        used += run.weight
        used_by[run.repository] += run.weight
        lanes.add((run.repository, run.lane))
    blocked_repositories, blocked = set(), False
    for run in waiters:
        if until_blocked and (blocked or used >= limit.global_):
            return
        reason = None
        if run.lane is not None and (run.repository, run.lane) in lanes:
            reason = PoolReason.LANE_BUSY
        elif limit.per_repository is not None and used_by[run.repository] + run.weight > limit.per_repository:
            reason = PoolReason.REPOSITORY_POOL_LIMIT
            blocked_repositories.add(run.repository)
        elif run.repository in blocked_repositories:
            reason = PoolReason.BEHIND_EARLIER_RUN
        elif used + run.weight > limit.global_:
            reason, blocked = PoolReason.GLOBAL_POOL_LIMIT, True
        elif blocked:
            reason = PoolReason.BEHIND_EARLIER_RUN
        elif not is_here(run):
            continue
        else:
            used += run.weight
            used_by[run.repository] += run.weight
        lanes.add((run.repository, run.lane))
        yield run, reason
