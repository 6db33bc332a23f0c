"""Tasks written out as values, for tests that compare a whole record before and after a transition."""

from datetime import timedelta

from attrs import evolve
from returns.result import Failure

from wipgate.policy import Refusal, to_wire
from wipgate.policy._config import QueueSettings
from wipgate.policy._leases import ProcessId
from wipgate.policy._queue import Ending, end_job
from wipgate.policy._tasks.dispatch import Attendance, Dispatch, DispatchState, Report, Verdict
from wipgate.policy._tasks.task import Admission, Closure, Move, Outcome, Phase, RoundCause
from wipgate.policy.tasks import BoundFile, Inputs, Task

from support import NOW

# Every record below is older than NOW.
BEFORE = NOW - timedelta(hours=2)
MERGED = (Closure(Outcome.MERGED, NOW - timedelta(hours=1)),)
QUEUED = Attendance(lease="lease", wrapper=ProcessId("here", 7, 1.0), queued=True)


def tick(count):
    """The time of the record that comes `count` after one made at NOW, while the clock stands still."""
    return NOW + timedelta(microseconds=count)


def refused(code, message):
    return Failure(Refusal(code, message))


def file(path):
    return BoundFile(path, "same")


def task(*jobs, inputs=None, **fields):
    """The task `t` of acme/api, admitted once."""
    admission = Admission(1, BEFORE, 1, inputs or Inputs())
    return evolve(Task("t", repository="acme/api", admissions=(admission,), dispatches=jobs, last_at=BEFORE), **fields)


def job(role="developer", status="applied", fix_round=0, **fields):
    """Its id, and its worker's name, are its role and round."""
    name = f"{role}-{fix_round}"
    return changed(Dispatch(name, role, fix_round, DispatchState.OUT, BEFORE, "deep", name), status=status, **fields)


def changed(one, status=None, **fields):
    """The job with these fields, in the state that they amount to."""
    wire = to_wire(other := evolve(one, **fields)) | {"status": str(status or one.status)}
    return evolve(other, state=DispatchState(Dispatch._unwrap(wire)["status"]))


def conclude(before, dispatch, outcome, status, *, now, problem=None):
    """The task after that job's command has ended."""
    one = before.dispatch(dispatch) or job()
    return end_job(before, one, Ending(outcome, exit_status=status, problem=problem), None, QueueSettings(), now).task


def ended(role="developer", verdict="pass", fix_round=0, head="head", **fields):
    """A job with its report, which is the file ROLE-ROUND.md."""
    report = Report(file(f"{role}-{fix_round}.md"), Verdict(verdict), BEFORE, head)
    return job(role, "applied", fix_round, report=report, **fields)


def entered(phase, fix_round=0, *, at=BEFORE, generation=1, code=None, cause=None):
    return Move(Phase(phase), fix_round, generation, at, code, cause and RoundCause(cause))
