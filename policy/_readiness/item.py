from attrs import field, frozen

from .._capacity import Decision
from .._tasks import Phase, Task
from .._wire import OPTIONAL
from .checks import Reason, applying, goes_ahead
from .executor import ExecutorState, is_wrong_caller
from .facts import Case, Facts, case_of


@frozen(kw_only=True)
class Item:
    """One task in the view. None is unmeasured, never no. It is true when a start by this caller would go ahead."""

    task: str
    ready: bool | None
    dispatchable: bool | None
    reason: str
    generation: int | None = field(default=None, metadata=OPTIONAL)
    phase: Phase | None = field(default=None, metadata=OPTIONAL)
    repository: str | None = field(default=None, metadata=OPTIONAL)
    responsibility: str | None = field(default=None, metadata=OPTIONAL)
    worker_kind: str | None = field(default=None, metadata=OPTIONAL)
    executor: ExecutorState | None = field(default=None, metadata=OPTIONAL)
    wrong_caller: bool = field(default=False, metadata=OPTIONAL)
    capacity: Decision | None = field(default=None, metadata=OPTIONAL)

    def __bool__(self) -> bool:
        return goes_ahead(self.ready, self.dispatchable) and not self.wrong_caller


def assess(task: Task, facts: Facts) -> Item:
    """Could this task take a worker now, and if not, why? This claims nothing."""
    return judge(case_of(task, facts))


def judge(case: Case) -> Item:
    task, facts, check = case.task, case.facts, next(applying(case))
    admitted, prepared = bool(task.admissions), check.reason is Reason.PREPARATION_READY
    ahead = goes_ahead(check.ready, check.dispatchable)
    return Item(
        task=task.name,
        ready=check.ready,
        dispatchable=check.dispatchable,
        reason=check.reason_in(case),
        generation=task.generation,
        phase=case.phase if admitted else None,
        repository=task.repository,
        responsibility=case.role if admitted else None,
        worker_kind=case.kind if prepared else None,
        executor=case.executor if check.reason is Reason.EXECUTOR_HEALTH_UNVERIFIED else None,
        wrong_caller=ahead and is_wrong_caller(case.binding, case.probe, facts.executors, facts.session, facts.now),
        capacity=case.capacity if prepared or check.reason is None else None,
    )
