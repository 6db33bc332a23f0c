"""When a job's command is ended for what it has printed, or has not, and what that makes of its ending."""

from collections.abc import Collection

from attrs import evolve, frozen

from ._agents import Heard
from ._amounts import money_text
from ._queue import Ending
from ._secrets import masked
from ._tasks import JobOutcome
from ._usage import Usage

OWN_SILENCE_SECONDS = 30 * 60
LINGERING_SECONDS = 60


@frozen
class Stops:
    """What ends a command, beside its deadline.

    Attributes:
        silence_max: How many seconds it may be silent.
        left: What is left of its task's budgets, if it is an agent's own command. Only of that is it known that it
            is one run, with nothing to do after its final event.
    """

    silence_max: float | None = None
    left: Usage | None = None

    def of_own_command(self, left: Usage) -> "Stops":
        return Stops(OWN_SILENCE_SECONDS if self.silence_max is None else self.silence_max, left)


def cause_to_end(stops: Stops, heard: Heard, *, silent_seconds: float, final_seconds: float) -> str | None:
    """In words. It is asked a few times a second while the command runs. `final_seconds` count from the final event."""
    if stops.left is not None and heard.final:
        return "It was ended after its final event." if final_seconds >= LINGERING_SECONDS else None
    if stops.silence_max is not None and silent_seconds >= stops.silence_max:
        return f"It was ended after {stops.silence_max:g} s of silence."
    return _overspent(stops, heard)


def is_over(stops: Stops, heard: Heard, outcome: JobOutcome) -> bool:
    """Whether a command that had to be ended had finished all the same, and so counts as if it had exited 0."""
    return outcome is JobOutcome.TIMED_OUT and stops.left is not None and bool(heard.final)


def with_cause(ending: Ending, stops: Stops, cause: str | None, heard: Heard) -> Ending:
    """With no `cause`, a job that has timed out has met its deadline."""
    if ending.outcome in (JobOutcome.FAILED, JobOutcome.TIMED_OUT) and (spent := _overspent(stops, heard)):
        # That says nothing against its kind. It is the spent budget which keeps the task from another attempt.
        problem = " ".join(filter(None, (spent, ending.problem)))
        return evolve(ending, outcome=JobOutcome.FAILED, problem=problem, rejected=True)
    if ending.outcome is not JobOutcome.TIMED_OUT:
        return ending
    did_not_exit = bool(heard.final) and heard.error is None
    words = ("The agent gave its result, and did not exit." if did_not_exit else None, cause, ending.problem)
    return evolve(ending, problem=" ".join(filter(None, words)) or None, did_not_exit=did_not_exit)


def _overspent(stops: Stops, heard: Heard) -> str | None:
    if (left := stops.left) is None:
        return None
    used = heard.result
    if left.cost is not None and used.cost is not None and used.cost >= left.cost:
        return f"It has used up its task's budget, of which {money_text(left.cost)} was left."
    if left.tokens is not None and used.tokens is not None and used.tokens > left.tokens:
        return f"It has used up its task's budget, of which {left.tokens:,} tokens were left."
    return None


def without_secrets(ending: Ending, secrets: Collection[str]) -> Ending:
    """A job's words tend to quote its output."""
    problem, report = (text and masked(text, secrets) for text in (ending.problem, ending.result.report))
    return evolve(ending, problem=problem, result=evolve(ending.result, report=report))
