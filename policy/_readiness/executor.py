"""Whether an executor is alive, and whether the caller is that executor."""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum

from attrs import field, frozen
from returns.result import Result

from .._leases import ProcessId
from .._names import checked, label_problem
from .._refusal import Refusal, refuse, shown
from .._tasks import DEFAULT_EXECUTOR, Binding
from .._time import since_epoch
from .._wire import OPTIONAL

BEAT_SECONDS = 15
SILENCE_SECONDS_MAX = 120
LOCAL = "local"
HERDR = "herdr"


class ExecutorState(StrEnum):
    """Whether a task's executor is `live` and, if that cannot be said, why not."""

    LIVE = "live"
    MISSING = "missing"
    STOPPED = "stopped"
    PROCESS_LOST = "process_lost"
    LEASE_FREE = "lease_free"
    LEASE_OWNER_UNPROVED = "lease_owner_unproved"
    UNRESPONSIVE = "unresponsive"


class Liveness(StrEnum):
    """What was seen of a process. A later process that has the same id does not count."""

    RUNNING = "running"
    SUSPENDED = "suspended"
    GONE = "gone"


@frozen(kw_only=True)
class ExecutorRecord:
    """What is stored of an executor: the process that starts tasks.

    Attributes:
        lease: The lease that it holds while it lives.
        binding: Its identity now.
        first_binding: The identity of the first executor of this name, for tasks that were admitted before it ran.
        beat_at: Its last sign of life.
        foreman: The command that `process` runs, if that is only a wrapper.
        stopped: Whether it has signed off.
    """

    name: str
    process: ProcessId
    lease: str
    binding: Binding
    first_binding: Binding
    beat_at: datetime
    foreman: ProcessId | None = field(default=None, metadata=OPTIONAL)
    stopped: bool = field(default=False, metadata=OPTIONAL)


@frozen(kw_only=True)
class Probe:
    """What was seen of an executor. None is unknown.

    Attributes:
        process: The state of the record's process.
        foreman: The state of the command that it wraps.
        lease_held: Whether its lease is held.
        contains_caller: Whether its process is the caller, or an ancestor of the caller.
    """

    record: ExecutorRecord
    process: Liveness | None = None
    foreman: Liveness | None = None
    lease_held: bool | None = None
    contains_caller: bool | None = None


@frozen(kw_only=True)
class Session:
    """What Herdr says of the caller's pane: the agent's `binding`, if any. Unless `answered`, nothing is known."""

    answered: bool
    binding: Binding | None = None


class ProofReason(StrEnum):
    """Why the caller is, or is not, proved to be an executor."""

    NATIVE_IDENTITY_VERIFIED = "native_identity_verified"
    NATIVE_CONTEXT_UNAVAILABLE = "native_context_unavailable"
    CONTROLLER_UNREADABLE = "controller_unreadable"
    NATIVE_SESSION_ABSENT = "native_session_absent"
    NATIVE_IDENTITY_UNBOUND = "native_identity_unbound"


@frozen
class NativeProof:
    """Whether the caller is proved to be an executor, and why."""

    verified: bool
    reason: ProofReason


def executor_state(probe: Probe | None, now: datetime) -> ExecutorState:
    if probe is None:
        return ExecutorState.MISSING
    if probe.record.stopped or Liveness.SUSPENDED in (probe.process, probe.foreman):
        return ExecutorState.STOPPED
    if Liveness.GONE in (probe.process, probe.foreman):
        return ExecutorState.PROCESS_LOST
    if probe.lease_held is False:
        return ExecutorState.LEASE_FREE
    if probe.process is None or probe.lease_held is None:
        return ExecutorState.LEASE_OWNER_UNPROVED
    # A beat may land just after `now` was read, so only one far in the future is doubted.
    silence = abs(since_epoch(now) - since_epoch(probe.record.beat_at)).total_seconds()
    return ExecutorState.LIVE if silence <= SILENCE_SECONDS_MAX else ExecutorState.UNRESPONSIVE


def new_executor(
    name: str,
    process: ProcessId,
    lease: str,
    local: Binding,
    session: Session | None,
    last: Probe | None,
    now: datetime,
) -> Result[ExecutorRecord, Refusal]:
    """The record of a process that becomes the executor `name`, in place of the `last` one."""
    if last and not last.record.stopped and last.process is not Liveness.GONE and last.lease_held is not False:
        return refuse(
            "executor_running",
            f"The executor {shown(name)} runs already, as process {last.record.process.pid}. "
            "End it, or take another name.",
        )
    if session and not session.answered:
        return refuse(
            "controller_unreadable",
            "Herdr gave no usable answer about this pane, so nothing can be bound. "
            "If the pane was moved, set HERDR_PANE_ID to its new id.",
        )
    binding = (session.binding if session else None) or local
    first = last.record.first_binding if last else binding
    record = ExecutorRecord(name=name, process=process, lease=lease, binding=binding, first_binding=first, beat_at=now)
    return checked("executor", name, label_problem(name)).map(lambda _: record)


def encloses_caller(probe: Probe) -> bool:
    return bool(probe.contains_caller and probe.lease_held and not probe.record.stopped)


def innermost_executor(executors: Mapping[str, Probe]) -> str:
    """Of those around the caller, the one that began last. Unless one is named, a task belongs to it."""
    around = [probe.record for probe in executors.values() if encloses_caller(probe)]
    return max(around, key=lambda record: record.process.started).name if around else DEFAULT_EXECUTOR


def callers_executor(executors: Mapping[str, Probe], session: Session | None) -> str:
    """The one whose tasks the queue gives to the caller."""
    in_pane = [name for name, probe in executors.items() if session and probe.record.binding == session.binding]
    innermost = innermost_executor(executors)
    return min(in_pane) if in_pane and innermost not in in_pane else innermost


def identities(executors: Mapping[str, Probe], session: Session | None) -> set[Binding]:
    """Who the caller is proved to be. The operating system vouches only for a local binding."""
    proved = {
        probe.record.binding
        for probe in executors.values()
        if encloses_caller(probe) and probe.record.binding.controller == LOCAL
    }
    return proved | ({session.binding} if session and session.binding else set())


def native_proof(executors: Mapping[str, Probe], session: Session | None) -> NativeProof:
    if identities(executors, session) & {probe.record.binding for probe in executors.values()}:
        return NativeProof(True, ProofReason.NATIVE_IDENTITY_VERIFIED)
    if session is None:
        return NativeProof(False, ProofReason.NATIVE_CONTEXT_UNAVAILABLE)
    if not session.answered:
        return NativeProof(False, ProofReason.CONTROLLER_UNREADABLE)
    if session.binding is None:
        return NativeProof(False, ProofReason.NATIVE_SESSION_ABSENT)
    return NativeProof(False, ProofReason.NATIVE_IDENTITY_UNBOUND)


def is_wrong_caller(
    binding: Binding | None, own: Probe | None, executors: Mapping[str, Probe], session: Session | None, now: datetime
) -> bool:
    """Only what is proved counts. `own` is the task's executor, and `binding` the one that the task was given."""
    proved = identities(executors, session)
    if binding is None or binding in proved:
        return False
    if binding.controller != LOCAL and session and not session.answered:
        return False
    return bool(proved) or (
        own is not None and own.contains_caller is False and executor_state(own, now) is ExecutorState.LIVE
    )
