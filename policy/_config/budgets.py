"""The section `task_budgets`: limits on starts, on jobs at once, and on cost and tokens."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from enum import StrEnum, auto
from functools import cached_property
from typing import Any

from attrs import frozen

from .._amounts import TOKENS_MAX, billionths, money_problem, parse_money
from .._capacity import ANY_REPOSITORY
from .._names import label_problem, repository_problem, role_name, role_of, role_problem
from .._refusal import shown
from .._time import parse_span
from .._wire import to_wire
from .node import Node

BUDGETS_MAX = 100
DAYS_MAX = 366
PER_TASK = "task"
ROLES = ("developer", "reviewer", "tester", "release", "judge")


class Measure(StrEnum):
    """What a budget limits: new tasks in a period, jobs out at once, money, or tokens."""

    STARTS = auto()
    JOBS = auto()
    COST = auto()
    TOKENS = auto()


@frozen(kw_only=True)
class Budget:
    """One entry of `task_budgets`. It holds at once for all tasks, also those in flight.

    Attributes:
        measure: What it limits.
        amount: The most that is allowed; a `Decimal` for money.
        per: The length of its sliding window, such as `24h`, or `task`. None for jobs at once.
        estimate: What a job is taken to need. It is 1 for starts and jobs.
        repository: Only jobs in this repository count. With `*`, each repository has the whole amount.
        role: Only jobs of this role count.
        worker_kind: Only jobs of this worker kind count.
    """

    measure: Measure
    amount: Decimal | int
    per: str | None = None
    estimate: Decimal | int = 1
    repository: str | None = None
    role: str | None = None
    worker_kind: str | None = None

    @cached_property
    def _microseconds(self) -> int:
        """The window's length; 0 if it has none."""
        return round((parse_span(self.per) or 0) * 1_000_000)

    @cached_property
    def _amount_units(self) -> int:
        return units(self.measure, self.amount)

    @cached_property
    def _estimate_units(self) -> int:
        return units(self.measure, self.estimate)

    @cached_property
    def _key(self) -> str:
        """Entries with the same key count the same, whatever their amounts."""
        parts = (self.measure, self.per, self.estimate, self.repository, self.role, self.worker_kind)
        return " ".join("" if part is None else str(part) for part in parts)


def units(measure: Measure, amount: Decimal | int) -> int:
    """Money is counted in billionths, so that every sum is one of integers."""
    return billionths(Decimal(amount)) if measure is Measure.COST else int(amount)


_NARROWING = ("repository", "role", "worker_kind")
_NEEDED = {
    Measure.STARTS: ["per"],
    Measure.JOBS: [],
    Measure.COST: ["per", "estimate"],
    Measure.TOKENS: ["per", "estimate"],
}


def read_budgets(node: Node) -> tuple[Budget, ...]:
    if len(items := node.items()) > BUDGETS_MAX:
        node.fault(f"has {len(items):,} entries; the most is {BUDGETS_MAX}")
        return ()
    return tuple(budget for item in items if (budget := _read_entry(item)))


def _read_entry(item: Node) -> Budget | None:
    if len(measures := [each for each in Measure if item[each].present]) != 1:
        before = len(item.faults)
        item.record([], [*Measure, "per", "estimate", *_NARROWING])
        if len(item.faults) == before:
            item.fault(f"needs exactly one of the keys {', '.join(Measure)}; give each measure an entry of its own")
        return None
    (measure,) = measures
    item.record([measure, *_NEEDED[measure]], _NARROWING)
    is_spent, before = "estimate" in _NEEDED[measure], len(item.faults)
    amount, estimate = _amount(item[measure], measure), _amount(item["estimate"], measure) if is_spent else 1
    if item["estimate"].present and len(item.faults) == before and estimate > amount:
        item["estimate"].fault(f"is more than the {to_wire(amount)} that is allowed, so no job could ever start")
    repository, role, kind = (item[key] for key in _NARROWING)
    return Budget(
        measure=measure,
        amount=amount,
        per=_period(item["per"], per_task=is_spent) if "per" in _NEEDED[measure] else None,
        estimate=estimate,
        repository=repository.text(_place_problem).lower() if repository.present else None,
        role=role_name(role.text(_role_problem)) if role.present else None,
        worker_kind=kind.text(label_problem) if kind.present else None,
    )


def _amount(node: Node, measure: Measure) -> Decimal | int:
    if measure is not Measure.COST:
        if (count := node.threshold()) > TOKENS_MAX:
            node.fault(f"must be at most 10^15, not {count:,}")
        return count
    if not (money := parse_money(node.value)):
        node.fault(money_problem(node.value) or "must be above 0")
    return money or 1


def _period(node: Node, *, per_task: bool) -> str:
    if not ((per_task and node.value == PER_TASK) or 0 < (parse_span(node.value) or 0) <= DAYS_MAX * 86_400):
        other = f", or the word {PER_TASK}" if per_task else ""
        node.fault(f"must be a span of at most {DAYS_MAX}d, such as 30m, 24h or 7d{other}, not {shown(node.value)}")
    return str(node.value)


def _place_problem(name: object) -> str | None:
    return None if name == ANY_REPOSITORY else repository_problem(name)


def _role_problem(role: object) -> str | None:
    """A mistyped role would limit nothing."""
    if role_problem(role) is None and role_of(str(role)) in ROLES:
        return None
    return f"must be one of {', '.join(ROLES)}, not {shown(role)}"


def kind_problems(budgets: Sequence[Budget], kinds: Sequence[str]) -> Iterator[str]:
    for place, budget in enumerate(budgets):
        if budget.worker_kind is not None and budget.worker_kind not in kinds:
            named = f"task_budgets[{place}] names the worker kind {shown(budget.worker_kind)}"
            yield f"{named}, and the roster has only {', '.join(kinds[:20])}."


def write_budget(budget: Budget) -> dict[str, Any]:
    keys = [*_NEEDED[budget.measure], *_NARROWING]
    entry = {str(budget.measure): budget.amount} | {key: getattr(budget, key) for key in keys}
    return {key: to_wire(value) for key, value in entry.items() if value is not None}


def write_budgets(budgets: Sequence[Budget]) -> list[dict[str, Any]]:
    return [write_budget(budget) for budget in budgets]
