"""A developer's question: where it is posted, and which comments answer it."""

from collections.abc import Collection, Sequence
from datetime import datetime

from attrs import evolve, frozen

from .._landing import Comment, command_of, marker
from .._output import shortened
from .._sync import harmless, plain
from .._tasks import FEEDBACK_BYTES_MAX, Asked, Task, asking_job, retry, stored_text
from .hidden import visible


@frozen
class OpenQuestion:
    """That of the job `dispatch`, whose `report` is a digest. It belongs on the request or the issue `number`."""

    dispatch: str
    report: str
    number: int
    is_posted: bool

    @property
    def marker(self) -> str:
        return marker(f"question {self.dispatch}")


def open_question(task: Task) -> OpenQuestion | None:
    """None also if the task has neither a request nor an issue."""
    if (job := asking_job(task)) is None or job.report is None or job.report.file.path:
        return None
    if (asked := task.landing.asked) and asked.dispatch == job.id:
        return OpenQuestion(job.id, job.report.file.sha256, asked.number, is_posted=True)
    seen, link, issue = task.landing.seen, task.link, task.issue
    number = (seen and seen.pull_request) or (link and link.pull_request) or (issue and issue.number)
    return OpenQuestion(job.id, job.report.file.sha256, number, is_posted=False) if number else None


def question_text(report: str, secrets: Collection[str]) -> str:
    """Our words come first, where no open fence of the agent's can swallow them."""
    return (
        "The agent cannot go on without an answer. To give one, begin a comment here with `/agent`. "
        "Only those who may push to this repository are heard.\n\n---\n\n"
        + (harmless(report, secrets) or "It has not said what it needs.")
    )


def note_asked(task: Task, question: OpenQuestion, now: datetime) -> Task:
    if (still := open_question(task)) is None or still.dispatch != question.dispatch or still.is_posted:
        return task
    return evolve(task, landing=evolve(task.landing, asked=Asked(question.dispatch, question.number, now)))


def hear_answer(
    task: Task, question: OpenQuestion, comments: Sequence[Comment], secrets: Collection[str], now: datetime
) -> tuple[Task, str]:
    """The task, retried if a writer has answered since the question was posted; and the text to store for its job."""
    if open_question(task) != question or (asked := task.landing.asked) is None:
        return task, ""
    places = [at for at, each in enumerate(comments) if question.marker in each.body.splitlines()]
    # Someone may have deleted the question.
    later = comments[places[0] + 1 :] if places else [each for each in comments if each.at >= asked.at]
    answers = {f"comment {each.id}": words for each in later if (words := command_of(each)) is not None}
    if not answers:
        return task, ""
    text = shortened(plain("\n\n".join(map(visible, answers.values())), secrets).strip(), FEEDBACK_BYTES_MAX)
    # Else landing would take the same comments for a request for changes.
    heard = evolve(task, landing=evolve(task.landing, answered=(*task.landing.answered, *answers)))
    return retry(heard, now=now, feedback=stored_text(text).sha256 if text else None).value_or(task), text
