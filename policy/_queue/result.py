"""What a job from the queue may say of itself, in its result file."""

from collections.abc import Mapping

from attrs import frozen
from returns.result import Result, Success

from .._config import Node
from .._names import branch_problem
from .._refusal import Refusal, refuse, shown
from .._tasks import Verdict

REPORT_BYTES_MAX = 1024 * 1024
FAULTS_SHOWN = 3


@frozen(kw_only=True)
class JobResult:
    verdict: Verdict | None = None
    report: str | None = None
    branch: str | None = None
    pull_request: int | None = None


def parse_result(document: object) -> Result[JobResult, Refusal]:
    """Other keys are ignored, but a near miss is refused: a misspelt verdict must not pass for none."""
    if not isinstance(document, Mapping):
        return refuse("invalid_result", f"The result must be one object, not {shown(document)}.")
    root = Node.root(document)
    root.record([], keys := ("verdict", "report", "branch", "pull_request"), shared=True)
    verdict, report, branch, number = (root[key] for key in keys)
    result = JobResult(
        verdict=Verdict(verdict.text(_verdict_problem) or Verdict.BLOCKING) if verdict.is_set else None,
        report=report.text(text_problem) if report.is_set else None,
        branch=branch.text(branch_problem) if branch.is_set else None,
        pull_request=number.threshold() if number.is_set else None,
    )
    if root.faults:
        faults = "; ".join(map(str, root.faults[:FAULTS_SHOWN]))
        return refuse("invalid_result", f"The result is refused: {faults.rstrip('?')}.")
    return Success(result)


def text_problem(text: object, bytes_max: int = REPORT_BYTES_MAX) -> str | None:
    """For a text of any number of lines, which the store keeps."""
    if not isinstance(text, str):
        return f"must be text, not {shown(text)}"
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        return "must be valid Unicode"
    return f"must be at most {bytes_max:,} bytes, not {size:,}" if size > bytes_max else None


def _verdict_problem(verdict: object) -> str | None:
    return None if verdict in tuple(Verdict) else f"must be pass or blocking, not {shown(verdict)}"
