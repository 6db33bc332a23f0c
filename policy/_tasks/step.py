from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from attrs import field, frozen

from .._capacity import Decision
from .._wire import OPTIONAL
from .task import Phase


class StepStatus(StrEnum):
    PREPARED = "prepared"
    WAITING = "waiting"
    EXCEPTION = "exception"
    COMPLETE = "complete"


@frozen(kw_only=True)
class Step:
    """The answer to a start: true when this call reserved the job that `dispatch` names."""

    task: str
    generation: int | None
    status: StepStatus
    phase: Phase
    correction: int
    jobs: Mapping[str, str] = field(hash=False)
    pending_intent: str | None
    reason: str | None
    exception: str | None = None
    dispatch: str | None = field(default=None, metadata=OPTIONAL)
    role: str | None = field(default=None, metadata=OPTIONAL)
    worker_kind: str | None = field(default=None, metadata=OPTIONAL)
    worker: str | None = field(default=None, metadata=OPTIONAL)
    job_out: bool = field(default=False, metadata=OPTIONAL)
    capacity: Decision | None = field(default=None, metadata=OPTIONAL)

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
