"""What an operator puts in a task's way, or takes out of it: holds and capacity exceptions."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from attrs import evolve, frozen
from returns.result import Result, Success

from .._capacity import Backpressure, CapacityException
from .._names import checked, label_problem, line_problem, repository_name, task_name
from .._refusal import Refusal, refuse, shown
from .._time import parse_instant, require_zone, since_epoch
from .task import Hold, Task

HOLDS_MAX = 1000
ALLOWANCES_MAX = 1000
SPAN_MAX = timedelta(days=3650)

# When something ends: at a time, or so long from now.
Until = datetime | timedelta


@frozen
class Allowance:
    """A capacity exception that was granted by `allow`, and so is in no configuration.

    Attributes:
        task: The task that may start past the limits.
        until: When that ends.
        reason: Why, in one line.
    """

    task: str
    until: datetime
    reason: str


def end_time(until: Until, now: datetime) -> Result[datetime, Refusal]:
    if not isinstance(until, timedelta) and (not isinstance(until, datetime) or until.utcoffset() is None):
        raise ValueError(f"until must be a timedelta, or a datetime with a time zone, not {until!r}.")
    span = until if isinstance(until, timedelta) else since_epoch(until) - since_epoch(now)
    if not timedelta(0) < span <= SPAN_MAX:
        return refuse("invalid_time", f"The end must lie in the future, by at most {SPAN_MAX.days:,} days.")
    return Success(now.astimezone(UTC) + span)


def new_hold(
    reason: str, now: datetime, *, name: str | None, until: Until | None, repository: str | None = None
) -> Result[Hold, Refusal]:
    nothing: Result[None, Refusal] = Success(None)
    return Result.do(
        Hold(reason, require_zone(now), name=name, until=end, repository=scope)
        for _ in checked("reason", reason, line_problem(reason))
        for _ in check_hold_name(name)
        for end in (nothing if until is None else end_time(until, now))
        for scope in (nothing if repository is None else repository_name(repository))
    )


def check_hold_name(name: str | None) -> Result[str | None, Refusal]:
    if name is not None and (problem := label_problem(name)):
        return refuse("invalid_hold_name", f"The hold's name {shown(name)} {problem}.")
    return Success(name)


def holding(holds: Iterable[Hold], now: datetime) -> list[Hold]:
    """Those that have not ended by themselves."""
    return [each for each in holds if each.until is None or since_epoch(now) < since_epoch(each.until)]


def holds_on(repository: str | None, shared: Iterable[Hold]) -> list[Hold]:
    """Of the holds that are no one task's, those on all tasks and on this repository's."""
    return [each for each in shared if each.repository in (None, repository)]


def with_hold(holds: Sequence[Hold], new: Hold) -> Result[Sequence[Hold], Refusal]:
    """It takes the place of the one with its name. The same hold again keeps its age."""
    if any(evolve(each, at=new.at) == new for each in holds):
        return Success(holds)
    others = without_hold(holding(holds, new.at), new.name, new.repository)
    if len(others) >= HOLDS_MAX:
        return refuse("too_many_holds", f"There are {HOLDS_MAX:,} holds already. Lift some first.")
    return Success([*others, new])


def without_hold(holds: Iterable[Hold], name: str | None, repository: str | None = None) -> list[Hold]:
    return [each for each in holds if (each.name, each.repository) != (name, repository)]


def hold(
    task: Task, *, reason: str, now: datetime, name: str | None = None, until: Until | None = None
) -> Result[Task, Refusal]:
    """Give a task no further job until it is resumed. Jobs that are out go on.

    Args:
        task: The task.
        reason: Why, in one line.
        now: The time, with a zone.
        name: Holds with different names stand side by side.
        until: When the hold ends by itself: a time, or a span from `now`.

    Returns:
        The task, or a refusal: `invalid_reason`, `invalid_hold_name`, `invalid_time` or `too_many_holds`.
    """
    held = new_hold(reason, now, name=name, until=until).bind(lambda new: with_hold(task.holds, new))
    return held.map(lambda holds: _with_holds(task, holds))


def resume(task: Task, *, name: str | None = None) -> Result[Task, Refusal]:
    """Lift the task's hold of that name. Its others stay, and if it has no such hold, nothing changes."""
    return check_hold_name(name).map(lambda _: _with_holds(task, without_hold(task.holds, name)))


def _with_holds(task: Task, holds: Sequence[Hold]) -> Task:
    unnamed = next((each for each in holds if each.name is None), None)
    return evolve(task, hold=unnamed, named_holds=tuple(each for each in holds if each.name is not None))


def new_allowance(task: str, until: Until, reason: str, now: datetime, *, others: int) -> Result[Allowance, Refusal]:
    if others >= ALLOWANCES_MAX:
        return refuse("too_many_exceptions", f"There are {ALLOWANCES_MAX:,} capacity exceptions. Revoke some first.")
    return Result.do(
        Allowance(task, end, reason)
        for _ in task_name(task)
        for _ in checked("reason", reason, line_problem(reason))
        for end in end_time(until, now)
    )


def with_allowance(limits: Backpressure | None, allowance: Allowance | None) -> Backpressure | None:
    """The limits as they hold for that task. If they have a capacity exception for it too, the longer one holds."""
    if allowance is None or limits is None:
        return limits
    declared = limits.exceptions.get(allowance.task)
    if declared and (until := parse_instant(declared.until)) and until >= allowance.until:
        return limits
    granted = CapacityException(allowance.until.isoformat(), allowance.reason)
    return evolve(limits, exceptions={**limits.exceptions, allowance.task: granted})
