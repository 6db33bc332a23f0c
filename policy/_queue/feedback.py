"""What a job is told beside its brief: the reports and the feedback to answer, and how its last attempt failed."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from returns.result import Result, Success

from .._output import JobTexts, fenced
from .._refusal import Refusal, refuse, shown
from .._tasks import FEEDBACK_BYTES_MAX, BoundFile, Dispatch, JobOutcome, Task, Verdict, open_feedback
from .endings import FAILURES
from .result import text_problem

_NO_ATTEMPT = frozenset({JobOutcome.DEFERRED, JobOutcome.CANCELLED})


class Remark(NamedTuple):
    """A text that a job must answer. A `file` with no path is a stored text, with its key as the digest."""

    at: datetime
    title: str
    file: BoundFile


def check_feedback(text: str) -> Result[str, Refusal]:
    problem = text_problem(text, FEEDBACK_BYTES_MAX) or (None if text.strip() else "must not be blank")
    return refuse("invalid_feedback", f"The feedback {problem}.") if problem else Success(text)


def remarks_for(task: Task, job: Dispatch) -> list[Remark]:
    """Oldest first, so that an answer follows its question."""
    reports = [
        Remark(each.report.at, f"The {each.role}'s blocking report", each.report.file)
        for each in task.dispatches
        if each.report and each.report.verdict is Verdict.BLOCKING and _stands(task, each, job.fix_round)
    ]
    given = [Remark(at, "Feedback", BoundFile("", key)) for at, key in open_feedback(task, job.fix_round)]
    return sorted(reports + given, key=lambda each: each.at)


def feedback_for(
    task: Task, dispatch: str, text_of: Callable[[BoundFile], str], *, output: str = "", report: str = ""
) -> str:
    """A job's feedback, as Markdown: the blocking reports and `retry`'s texts to answer, and any failed last attempt.

    Args:
        task: The task.
        dispatch: The id of one of its jobs.
        text_of: Gives a report's text. For feedback the file has no path, and its `sha256` is the key given to `retry`.
        output: What the failed last attempt printed. Its last lines are quoted.
        report: What that attempt reported.
    """
    if (job := task.dispatch(dispatch)) is None:
        raise ValueError(f"{shown(task.name)} has no dispatch {shown(dispatch)}.")
    parts = [(each.title, text_of(each.file)) for each in remarks_for(task, job)]
    if (failed := last_failure(task, job)) and (failure := failed.end):
        status = "" if failure.exit_status is None else f", with exit status {failure.exit_status}"
        parts.append(("The last attempt", f"Its outcome was {failure.outcome}{status}. {failure.problem or ''}"))
        left = {"The last attempt's report": report, "The last attempt's output": fenced(JobTexts(output).last_lines)}
        parts += [(title, text) for title, text in left.items() if text.strip()]
    return "\n".join(f"## {title}\n\n{text.strip()}\n" for title, text in parts)


def _stands(task: Task, blocking: Dispatch, fix_round: int) -> bool:
    """A job that blocked and was dropped asked a question, which the job that took its place has settled."""
    if blocking.fix_round == fix_round:
        return blocking.is_dropped
    return blocking.fix_round == fix_round - 1 and task.job(blocking.role, blocking.fix_round) in (None, blocking)


def last_failure(task: Task, job: Dispatch) -> Dispatch | None:
    """The attempt before this job, if that has failed."""
    same = (each for each in reversed(task.dispatches) if (each.role, each.fix_round) == (job.role, job.fix_round))
    last = next((each for each in same if each.end and each.end.outcome not in _NO_ATTEMPT), None)
    return last if last and last.end and last.end.outcome in FAILURES else None
