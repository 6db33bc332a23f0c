"""The rule asks only for what it needs, so that a request in good health costs no further read."""

from collections.abc import Mapping

from .._tasks import FromIssue
from .reading import (
    Answer,
    CheckRun,
    Compare,
    Comparison,
    Question,
    ReadBrief,
    ReadChecks,
    ReadLog,
    Request,
    Unreadable,
)


class Asking:
    """The answers for one request. One that is lacking is None, and its question or its problem is noted."""

    def __init__(self, request: Request, answers: Mapping[Question, Answer]) -> None:
        self._request, self._answers = request, answers
        self.unanswered: dict[Question, None] = {}
        self.problem = request.problem

    def comparison(self) -> Comparison | None:
        head, base = self._request.head, self._request.base
        answer = self._ask(Compare(head, base)) if head and base else None
        return answer if isinstance(answer, Comparison) else None

    def checks(self, commit: str) -> tuple[CheckRun, ...] | None:
        answer = self._ask(ReadChecks(commit))
        return answer if isinstance(answer, tuple) else None

    def log(self, check: CheckRun) -> str | None:
        answer = self._ask(ReadLog(check)) if check.log else None
        return answer if isinstance(answer, str) else None

    def brief(self, issue: FromIssue) -> str | None:
        answer = self._ask(ReadBrief(issue.number, issue.label))
        return answer if isinstance(answer, str) else None

    def _ask(self, question: Question) -> Answer | None:
        if (answer := self._answers.get(question)) is None:
            self.unanswered[question] = None
        elif isinstance(answer, Unreadable):
            self.problem = self.problem or answer.problem
        return answer
