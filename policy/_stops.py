"""When a job's command is ended for what it has printed, or has not, and what that makes of its ending."""

from collections.abc import Collection

from attrs import evolve

from ._agents import Heard
from ._queue import Ending
from ._secrets import masked
from ._tasks import JobOutcome


def cause_to_end(silent_seconds: float, silence_max: float | None) -> str | None:
    """In words. It is asked a few times a second while the command runs."""
    if silence_max is not None and silent_seconds >= silence_max:
        return f"It was ended after {silence_max:g} s of silence."
    return None


def with_cause(ending: Ending, cause: str | None, heard: Heard) -> Ending:
    """With no `cause`, a job that has timed out has met its deadline."""
    if ending.outcome is not JobOutcome.TIMED_OUT:
        return ending
    did_not_exit = bool(heard.final) and heard.error is None
    words = ("The agent gave its result, and did not exit." if did_not_exit else None, cause, ending.problem)
    return evolve(ending, problem=" ".join(filter(None, words)) or None, did_not_exit=did_not_exit)


def without_secrets(ending: Ending, secrets: Collection[str]) -> Ending:
    """A failure's words tend to quote its output."""
    problem, report = (text and masked(text, secrets) for text in (ending.problem, ending.result.report))
    return evolve(ending, problem=problem, result=evolve(ending.result, report=report))
