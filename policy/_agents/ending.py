"""What an agent's output changes in the end of its job."""

from attrs import evolve
from returns.result import Result, Success

from .._config import Config, roster_of
from .._queue import Ending, Selection
from .._refusal import Refusal, refuse
from .._tasks import JobOutcome
from .heard import Heard
from .readers import AGENTS

_BY_ITSELF = (JobOutcome.SUCCEEDED, JobOutcome.FAILED)


def with_heard(ending: Ending, heard: Heard) -> Ending:
    """No result file undoes an error."""
    is_unfinished = heard.final is False and ending.outcome in _BY_ITSELF
    error = heard.error or ("The agent began, but its output has no final event." if is_unfinished else None)
    outcome = JobOutcome.FAILED if error and ending.outcome is JobOutcome.SUCCEEDED else ending.outcome
    result = ending.result if heard == Heard() else heard.beside(ending.result)
    return evolve(ending, outcome=outcome, problem=ending.problem or error, result=result)


def unheard(agent: str, ending: Ending, heard: Heard) -> str | None:
    """A warning, if a command ran to its own end and its output told nothing."""
    if heard.final is not None or ending.exit_status is None or ending.outcome not in _BY_ITSELF:
        return None
    return (
        f"The command's output had no result of {agent}'s, so it told of no cost, tokens or spent quota. "
        f"Have it print its JSON stream: {AGENTS[agent].streaming}"
    )


def check_one_program(selection: Selection, config: Config | None) -> Result[Selection, Refusal]:
    """One program's spent quota must never be booked to another."""
    names = [kind.name for kind in roster_of(config)] if config else []
    if selection.kinds or len(names) <= 1:
        return Success(selection)
    return refuse("kind_needed", f"Say which of the worker kinds this agent is: {', '.join(names[:20])}.")
