"""Who starts. Within a pool it goes by arrival, and passes over those held by their own lane or repository."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum, auto

from attrs import field, frozen

from .._config import CI, EXECUTOR_KEYS, REVIEW, Config, PoolLimit
from .._refusal import Refusal, shown

DEFAULT_LIMITS = {CI: PoolLimit(1), REVIEW: PoolLimit(2, per_repository=1)}


class PoolReason(StrEnum):
    LANE_BUSY = auto()
    REPOSITORY_POOL_LIMIT = auto()
    GLOBAL_POOL_LIMIT = auto()
    BEHIND_EARLIER_RUN = auto()


def _lower(name: str) -> str:
    return name.lower()


@frozen
class Run:
    """Runs in one lane of one pool and repository go one after the other. A run with no lane shares none."""

    id: str
    pool: str = field(converter=_lower)
    repository: str = field(converter=_lower)
    lane: str | None = field(default=None, kw_only=True)
    weight: int = field(default=1, kw_only=True)


@frozen(unsafe_hash=False)
class Grants:
    """By the ids of the waiters. One that is `refused` can never start under these limits."""

    started: tuple[str, ...]
    waiting: Mapping[str, PoolReason]
    refused: Mapping[str, Refusal]


def pool_limits(config: Config) -> dict[str, PoolLimit]:
    """Every pool that there is, by its name in lower case."""
    declared = config.executor or {}
    built_in = {}
    for pool, default in DEFAULT_LIMITS.items():
        overall, each = EXECUTOR_KEYS[pool]
        built_in[pool] = PoolLimit(
            declared.get(overall, default.global_), per_repository=declared.get(each, default.per_repository)
        )
    return built_in | dict(config.pools or {})


def grant(limits: Mapping[str, PoolLimit], holders: Iterable[Run], waiters: Iterable[Run]) -> Grants:
    """`waiters` are in order of arrival."""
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
    limit: PoolLimit, holders: Iterable[Run], waiters: Iterable[Run], *, until_blocked: bool = False
) -> Iterator[tuple[Run, PoolReason | None]]:
    """Each waiter of one pool with why it waits, or None if it starts. `until_blocked` stops once no later one can."""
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
        else:
            used += run.weight
            used_by[run.repository] += run.weight
        lanes.add((run.repository, run.lane))
        yield run, reason
