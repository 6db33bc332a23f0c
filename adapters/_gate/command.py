"""A job that is done by running a command."""

from collections.abc import Callable, Sequence

from wipgate.policy._tasks import Step, TaskSummary, conclude

from .._errors import WipgateError
from .._store.protocol import Store
from .._system.child import CannotRun, forwarding_signals
from . import starting
from .gate import Gate
from .writing import change_owner


def run_job(
    store: Store,
    step: Step,
    command: Sequence[str],
    *,
    worker: str | None,
    close_on: str | None,
    stdout: int | None,
    on_sent: Callable[[], object],
) -> tuple[Step, int | None, TaskSummary | None]:
    """Launch a reserved job, run its command and record the end. Gives the launch, the exit status and the task."""
    dispatch = str(step.dispatch)
    variables = {
        "WIPGATE_TASK": step.task,
        "WIPGATE_DISPATCH": dispatch,
        "WIPGATE_ROLE": str(step.role),
        "WIPGATE_WORKER_KIND": str(step.worker_kind),
        "WIPGATE_WORKER": worker or str(step.worker),
        "WIPGATE_STORE": store.full_location,
    }
    with forwarding_signals() as child:
        if not (launched := starting.launch(store, dispatch, worker=worker)):
            return launched, None, None
        try:
            child.spawn(command, variables, stdout=stdout)
        except CannotRun:
            Gate(store).settle(dispatch, "not_sent")
            raise
        try:
            starting.confirm_sent(store, dispatch)
            on_sent()
        finally:
            status = child.wait()
            task = _record_exit(store, dispatch, status, close_on)
    if child.interrupted:
        raise KeyboardInterrupt
    return launched, status, task


def _record_exit(store: Store, dispatch: str, status: int, close_on: str | None) -> TaskSummary | None:
    if status == 0 and close_on != "exit":
        return None
    try:
        return change_owner(
            store,
            dispatch,
            lambda task, at: conclude(task, dispatch, failed=status != 0, close_on=close_on, now=at.now),
        )
    except WipgateError as error:
        raise type(error)(error.code, f"The command exited {status}, which could not be recorded. {error}") from error
