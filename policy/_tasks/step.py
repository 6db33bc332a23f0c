from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Any

from attrs import field, frozen

from .._capacity import BlockingTasks, Decision
from .._wire import OPTIONAL, UNWRITTEN
from .task import Phase


class StepStatus(StrEnum):
    """How a start ended: it reserved a job, the task must wait, it is escalated, or it is closed."""

    PREPARED = "prepared"
    WAITING = "waiting"
    EXCEPTION = "exception"
    COMPLETE = "complete"


@frozen(kw_only=True)
class Step:
    """The answer to a start. It is true when this call reserved a job, so `if step:` is safe.

    Attributes:
        task: The task's name.
        generation: How often it has been admitted.
        status: How the start ended.
        phase: The task's phase.
        correction: Its round; 0 is the first.
        jobs: The dispatch ids of this round's jobs, by role.
        pending_intent: The dispatch that is reserved or being sent, if there is one.
        reason: Why no job was reserved.
        retry_at: When that reason ends, if time alone will end it.
        exception: The code that the task was escalated with.
        dispatch: The id of the job that this call reserved.
        role: That job's role.
        worker_kind: The kind of worker that is planned for it.
        worker: Its worker's alias or identity.
        job_out: Whether the job is out already, so that there is nothing to start.
        capacity: The capacity decision, where limits are declared.
        dependencies: The tasks that it must come after and that are unfinished or unknown, if that is the reason.
    """

    task: str
    generation: int | None
    status: StepStatus
    phase: Phase
    correction: int
    jobs: Mapping[str, str] = field(hash=False)
    pending_intent: str | None
    reason: str | None
    retry_at: datetime | None = field(default=None, metadata=OPTIONAL)
    exception: str | None = None
    dispatch: str | None = field(default=None, metadata=OPTIONAL)
    role: str | None = field(default=None, metadata=OPTIONAL)
    worker_kind: str | None = field(default=None, metadata=OPTIONAL)
    worker: str | None = field(default=None, metadata=OPTIONAL)
    job_out: bool = field(default=False, metadata=OPTIONAL)
    capacity: Decision | None = field(default=None, metadata=OPTIONAL)
    dependencies: BlockingTasks | None = field(default=None, metadata=OPTIONAL)
    _repository: str | None = field(default=None, alias="_repository", eq=False, repr=False, metadata=UNWRITTEN)

    def __bool__(self) -> bool:
        return self.status is StepStatus.PREPARED

    @property
    def must_wait(self) -> bool:
        """Whether asking again later can reserve the job. If not, and none was reserved, there is nothing to start."""
        return self.status is StepStatus.WAITING and not self.job_out

    def _wrap(self, fields: dict[str, Any]) -> dict[str, Any]:
        data = {**fields, "authorizes_acceptance": False, "authorizes_release": False}
        return {"schema_version": 2, "wake_agent": self.status is StepStatus.EXCEPTION, "data": data}

    @staticmethod
    def _unwrap(wire: dict[str, Any]) -> Any:
        return wire["data"]
