"""What the log's page is asked for."""

from datetime import datetime, timedelta
from typing import NamedTuple

from returns.result import Result, Success

from .._names import TASK_BYTES_MAX, line_problem
from .._refusal import Refusal, refuse, shown
from .._time import parse_instant, parse_span
from .reading import Wanted


class LogQuery(NamedTuple):
    """As it was typed. `task` and `repository` are searched for, as on the page of tasks."""

    task: str = ""
    repository: str = ""
    since: str = ""
    until: str = ""
    problems: str = ""


def parse_log_query(query: LogQuery) -> Result[Wanted, Refusal]:
    """All but its tasks and repositories, which only a store can find."""
    for text in filter(None, (query.task, query.repository)):
        if problem := line_problem(text, TASK_BYTES_MAX):
            return refuse("invalid_search", f"The text to search for {problem}.")
    for text in filter(None, (query.since, query.until)):
        if _time(text) is None:
            return refuse(
                "invalid_search", f"{shown(text)} is no span such as 12h, and no time such as 2027-01-05T18:00Z."
            )
    if query.problems not in ("", "yes"):
        return refuse("invalid_search", f"For problems alone, ask for problems=yes, not {shown(query.problems)}.")
    return Success(Wanted(None, None, _time(query.since), _time(query.until), bool(query.problems), for_person=True))


def _time(text: str) -> datetime | timedelta | None:
    return parse_instant(text) if (seconds := parse_span(text)) is None else timedelta(seconds=seconds)
