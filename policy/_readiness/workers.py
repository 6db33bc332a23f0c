"""Which kind of worker takes a job, and who may judge whose work."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from attrs import field, frozen
from returns.result import Result, Success

from .._config import Config, WorkerKind, roster_of
from .._names import checked, name_problem, role_of
from .._refusal import Refusal, refuse, shown
from .._tasks import Delivery, Dispatch, Task, Until, end_time
from .._time import is_fresh, require_zone
from .._wire import OPTIONAL, Versioned
from .backoff import is_within

FRESH_SECONDS = 900
RESET_MAX = timedelta(days=8)
FLOAT_MAX = math.nextafter(math.inf, 0)
INDEPENDENT_ROLES = frozenset({"reviewer", "tester"})

# Each kind's remaining quota, in roster order. None is unmeasured.
Headroom = Mapping[str, float | None]


@frozen
class Reading(Versioned):
    """The quota that a worker kind had left at a time. Zero or less is exhausted.

    It holds for 15 minutes or, if it is known when an exhausted quota comes back, `until` then.
    """

    kind: str
    remaining: float
    at: datetime = field(converter=require_zone)
    until: datetime | None = field(default=None, kw_only=True, metadata=OPTIONAL)


def check_kind(kind: str, configs: Iterable[Config]) -> Result[str, Refusal]:
    """A mistyped kind would hide an exhaustion or lose an exclusion. The first configuration is the one in force."""
    names: list[str] = []
    for config in configs:
        if any(known.name == kind for known in roster_of(config)):
            return Success(kind)
        names = names or [known.name for known in roster_of(config)]
    return refuse("unknown_kind", f"There is no worker kind {shown(kind)}; the roster has {', '.join(names[:20])}.")


def new_reading(kind: str, remaining: float, now: datetime, until: Until | None = None) -> Result[Reading, Refusal]:
    if type(remaining) not in (int, float) or not abs(remaining) <= FLOAT_MAX:
        return refuse("invalid_quota", f"The remaining quota must be a finite number, not {shown(remaining)}.")
    if until is None:
        return Success(Reading(kind, float(remaining), now))
    if not is_exhausted(remaining):
        return refuse(
            "invalid_quota", "Only a quota that is used up can hold until a time. What remains is soon out of date."
        )
    return end_time(until, now).map(lambda end: Reading(kind, float(remaining), now, until=end))


def spent_quota(
    kind: str, reset: datetime | None, known: Reading | None, pause_seconds: float, now: datetime
) -> Reading:
    """What a job has found. A reset that is unknown or past counts as a pause, and none shortens one that is known."""
    until = reset if reset and now < reset else now + timedelta(seconds=pause_seconds)
    until = min(until, now + RESET_MAX).astimezone(UTC)
    is_longer = known and known.until and is_within(known.at, known.until, now) and known.until >= until
    return known if known and is_longer else Reading(kind, 0.0, now, until=until)


def holds_now(reading: Reading, now: datetime) -> bool:
    return is_within(reading.at, reading.until, now) if reading.until else is_fresh(reading.at, now, FRESH_SECONDS)


def lapses_at(reading: Reading) -> datetime:
    return reading.until or reading.at + timedelta(seconds=FRESH_SECONDS, microseconds=1)


def headroom(kinds: Sequence[WorkerKind], readings: Iterable[Reading], now: datetime) -> Headroom:
    """The lowest fresh reading of an account holds for all its kinds."""
    accounts = {kind.name: (kind.window_group, None if kind.window_group else kind.name) for kind in kinds}
    lowest: dict[tuple[str | None, str | None], float] = {}
    for reading in readings:
        if reading.kind in accounts and holds_now(reading, now):
            account = accounts[reading.kind]
            lowest[account] = min(reading.remaining, lowest.get(account, math.inf))
    return {name: lowest.get(account) for name, account in accounts.items()}


def is_exhausted(remaining: float | None) -> bool:
    return remaining is not None and remaining <= 0


def best_kind(room: Headroom, among: Iterable[str]) -> str | None:
    """The most measured headroom, then the unmeasured, in roster order. Never one that is exhausted."""
    usable = (name for name in among if not is_exhausted(room[name]))
    return max(usable, key=lambda name: room[name] or 0, default=None)


def check_worker(worker: str | None) -> Result[object, Refusal]:
    return Success(None) if worker is None else checked("worker", worker, name_problem(worker))


def is_independent(task: Task, job: Dispatch, worker: str) -> bool:
    """A judge has not developed the task, and holds no other job of it in this round or unfinished."""
    if role_of(job.role) not in INDEPENDENT_ROLES:
        return True

    def is_theirs(other: Dispatch) -> bool:
        return other.worker == worker and other.id != job.id and other.status is not Delivery.NOT_SENT

    ever = (other for life in task.lives for other in life.dispatches)
    developed = any(is_theirs(other) and role_of(other.role) == "developer" for other in ever)
    return not developed and not any(
        is_theirs(other) and not other.is_dropped and (other.fix_round == job.fix_round or other.report is None)
        for other in task.dispatches
    )
