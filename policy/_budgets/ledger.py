"""How much of each budget is in use, and when time alone gives room again."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from attrs import field, frozen

from .._amounts import from_billionths
from .._capacity import ANY_REPOSITORY
from .._config import PER_TASK, Budget, Config, Measure, units
from .._tasks import Task
from .._time import FOR_EVER, instant, time_of
from .._usage import Usage
from .._wire import UNWRITTEN
from .charges import Charge, charges_of, lacks_figure, matches, scope_of, since_opened, still_running, weight

# The end of a charge, and its weight.
Share = tuple[int, int]


class Window(NamedTuple):
    """The ended charges in a budget's window: their `total`, and as many of the `oldest` as stand before room."""

    total: int
    oldest: Sequence[Share] = ()
    without_figure: int = 0


@frozen(unsafe_hash=False)
class Ledger:
    """What is charged to the budgets at one moment, as `ledger_of` gives it. Its fields are not public."""

    _out: Sequence[Charge]
    # By a budget's key and scope. One that is missing is unknown.
    _windows: Mapping[tuple[str, str], Window]
    # Each use is worked out once, for however many tasks.
    _uses: "dict[object, BudgetUse]" = field(factory=dict, init=False, eq=False, repr=False)


@frozen(kw_only=True)
class BudgetUse:
    """How much of one budget is taken.

    Attributes:
        entry: Its place in `task_budgets`, from 0.
        measure: What it limits.
        amount: The most that is allowed; a `Decimal` for money.
        per: The length of its window, or `task`. None for jobs at once.
        estimate: What one more job would take.
        repository: The repository whose jobs count, if not all do.
        role: Likewise, the role.
        worker_kind: Likewise, the worker kind.
        used: What is charged, estimates included. None if that is not known, or differs from task to task.
        has_room: Whether one more job fits.
        relief_at: With no room, when time alone gives some; else when the oldest charge leaves the window.
        jobs_without_figure: How many ended jobs gave no figure, and are charged the estimate in `used`.
    """

    entry: int
    measure: Measure
    amount: Decimal | int
    per: str | None
    estimate: Decimal | int
    repository: str | None
    role: str | None
    worker_kind: str | None
    used: Decimal | int | None
    has_room: bool
    relief_at: datetime | None
    jobs_without_figure: int = 0
    _jobs: tuple[Charge, ...] = field(default=(), eq=False, repr=False, metadata=UNWRITTEN)


def budgets_of(config: Config | None) -> Sequence[Budget]:
    return (config.task_budgets if config else None) or ()


def windowed(budgets: Sequence[Budget]) -> list[Budget]:
    """Those with a window. Of several that count the same, the smallest stands for all."""
    by_key = {each._key: each for each in sorted(budgets, key=lambda each: -each._amount_units) if each._microseconds}
    return list(by_key.values())


def window_start(budget: Budget, now: datetime) -> int:
    """A charge that ended at this instant or before has left the window."""
    return instant(now) - budget._microseconds


def window_of(
    budget: Budget, scope: str, total: int, out: Iterable[Charge], ended: Iterable[Charge], at_least: int = 0
) -> Window:
    """`ended` are the charges in the window, oldest first. Only as many are taken as must leave it to give room."""
    excess = total + sum(weight(budget, scope, each) for each in out) - _room(budget)
    shares = ((each.until, taken) for each in ended if (taken := weight(budget, scope, each)))
    oldest: list[Share] = []
    while total and (excess > 0 or len(oldest) < at_least) and (share := next(shares, None)):
        oldest.append(share)
        excess -= share[1]
    return Window(total, oldest)


def ledger_of(tasks: Iterable[Task], config: Config, now: datetime) -> Ledger:
    """Work out what is charged to the budgets, for `Facts.ledger`. A store keeps this up itself.

    Args:
        tasks: The task that is to start, and every one, open or closed, that had a job within the longest window.
        config: The configuration in force.
        now: The time, with a zone.
    """
    tasks = list(tasks)
    charges = sorted((each for task in tasks for each in charges_of(task)), key=lambda each: each.until)
    out, windows = [still_running(each) for each in charges if each.out], {}
    for budget in windowed(budgets_of(config)):
        ended = [each for each in charges if not each.out and each.until > window_start(budget, now)]
        for scope in {scope_of(budget, task.repository) for task in tasks}:
            total = sum(weight(budget, scope, each) for each in ended)
            window = window_of(budget, scope, total, out, ended, at_least=1)
            unknown = sum(lacks_figure(budget, scope, each) for each in ended)
            windows[budget._key, scope] = window._replace(without_figure=unknown)
    return Ledger(out, windows)


def without_job(ledger: Ledger, dispatch: str, now: datetime) -> Ledger:
    """As it would be if that job were cut short now."""
    out = [each._replace(until=instant(now), out=False) if each.id == dispatch else each for each in ledger._out]
    return Ledger(out, ledger._windows)


@frozen(unsafe_hash=False)
class Books:
    """The budgets in force, with what is charged to them."""

    budgets: Sequence[Budget]
    ledger: Ledger | None
    now: datetime

    def shortages(self, task: Task, role: str, kind: str, *, starts: bool) -> list[BudgetUse]:
        """The budgets that have no room for this job. With `starts`, it would start its task."""
        uses = (
            self.of_task(entry, task) if budget.per == PER_TASK else self.use(entry, scope_of(budget, task.repository))
            for entry, budget in enumerate(self.budgets)
            if matches(budget, task.repository, role, kind) and (starts or budget.measure is not Measure.STARTS)
        )
        return [use for use in uses if not use.has_room]

    def left_for(self, task: Task, role: str, kind: str) -> Usage:
        """The least that its own budgets leave for the task's next job. None where it has no such budget."""
        left = [
            (budget.measure, budget._amount_units - units(budget.measure, self.of_task(entry, task).used or 0))
            for entry, budget in enumerate(self.budgets)
            if budget.per == PER_TASK and matches(budget, task.repository, role, kind)
        ]
        cost, tokens = (min((n for each, n in left if each is m), default=None) for m in (Measure.COST, Measure.TOKENS))
        return Usage(cost=None if cost is None else from_billionths(cost), tokens=tokens)

    def all(self, repositories: Collection[str]) -> Iterator[BudgetUse]:
        """An entry for each repository apart is told once for each of these."""
        for entry, budget in enumerate(self.budgets):
            if budget.per == PER_TASK or (budget.repository == ANY_REPOSITORY and not repositories):
                used = None if budget.per == PER_TASK else 0
                yield _use(entry, budget, budget.repository or "", used, has_room=True)
            else:
                scopes = sorted({scope_of(budget, name) for name in repositories or [""]})
                yield from (self.use(entry, scope) for scope in scopes)

    def of_task(self, entry: int, task: Task) -> BudgetUse:
        budget, charges = self.budgets[entry], since_opened(task)
        scope = scope_of(budget, task.repository)
        used = sum(weight(budget, scope, each) for each in charges)
        unknown = sum(lacks_figure(budget, scope, each) for each in charges)
        return _use(entry, budget, scope, used, unknown, has_room=used <= _room(budget))

    def use(self, entry: int, scope: str) -> BudgetUse:
        known = self.ledger._uses if self.ledger else {}
        if (key := (entry, self.budgets[entry], scope, self.now)) not in known:
            known[key] = self._work_out(entry, self.budgets[entry], scope)
        return known[key]

    def _work_out(self, entry: int, budget: Budget, scope: str) -> BudgetUse:
        ledger, start = self.ledger, window_start(budget, self.now)
        window = ledger._windows.get((budget._key, scope)) if ledger and budget._microseconds else Window(0)
        if ledger is None or window is None:
            return _use(entry, budget, scope, None, has_room=False)
        out = [(each.until, weight(budget, scope, each), each) for each in ledger._out]
        out = [(end, taken, each) for end, taken, each in out if taken and end > start]
        gone = sum(taken for end, taken in window.oldest if end <= start)
        used = window.total - gone + sum(taken for _, taken, _ in out)
        shares = sorted([*(each for each in window.oldest if each[0] > start), *(each[:2] for each in out)])
        end = _first_room(shares, max(1, used - _room(budget)))
        relief_at = None if end == FOR_EVER else time_of(end + budget._microseconds)
        jobs = tuple(each for _, _, each in out)
        unknown = window.without_figure
        return _use(entry, budget, scope, used, unknown, has_room=used <= _room(budget), relief_at=relief_at, jobs=jobs)


def _room(budget: Budget) -> int:
    """The most that may be in use, if one more job is to fit."""
    return budget._amount_units - budget._estimate_units


def _first_room(shares: Iterable[Share], excess: int) -> int:
    for end, taken in shares:
        if (excess := excess - taken) <= 0:
            return end
    return FOR_EVER


def _use(
    entry: int,
    budget: Budget,
    scope: str,
    used: int | None,
    without_figure: int = 0,
    *,
    has_room: bool,
    relief_at: datetime | None = None,
    jobs: tuple[Charge, ...] = (),
) -> BudgetUse:
    return BudgetUse(
        entry=entry,
        measure=budget.measure,
        amount=budget.amount,
        per=budget.per,
        estimate=budget.estimate,
        repository=scope or None,
        role=budget.role,
        worker_kind=budget.worker_kind,
        used=from_billionths(used) if used is not None and budget.measure is Measure.COST else used,
        has_room=has_room,
        relief_at=relief_at,
        jobs_without_figure=without_figure,
        jobs=jobs,
    )


def least_amount(use: BudgetUse) -> Decimal | int | None:
    """The amount under which one more job would just fit."""
    if use.used is None:
        return None
    needed = units(use.measure, use.used) + units(use.measure, use.estimate)
    return from_billionths(needed) if use.measure is Measure.COST else needed
