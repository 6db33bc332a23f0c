"""All that follows from the end of a job: for its task, for its worker kind, and for tasks that failed before."""

from collections.abc import Callable, Iterable, Sequence

from returns.pipeline import is_successful
from returns.result import Result, Success

from .._amounts import money_problem, tokens_problem
from .._config import max_rounds_of
from .._names import commit_problem
from .._readiness import Facts, Reading, lapses_at, queue_settings, spent_quota
from .._refusal import Refusal, refuse, shown
from .._tasks import Task, link
from .attempts import blame, refund
from .changes import Changes, with_breaker
from .endings import Ending, end_job, unless_task_is_to_blame
from .result import text_problem
from .spending import charged


def record_end(tasks: Iterable[Task], facts: Facts, dispatch: str, ending: Ending) -> Result[Changes, Refusal]:
    """Record how a job from `take_next` has ended. A repeat changes nothing.

    A success moves its task on. A failure uses an attempt and delays the next, until the task is escalated. Failures
    of several tasks open their kind's breaker, and give those attempts back. A spent quota pauses the kind.
    A task that fails where another then succeeds is to blame: it gets nothing back, and pauses nothing.

    Args:
        tasks: The open tasks, and the job's own. Only that and those named in its kind's `Breaker` are needed,
            and any whose agent's session the job has resumed.
        facts: As for `take_next`. Only the time, the configuration, `breakers` and `quota` are read.
        dispatch: The job's id.
        ending: How it ended.

    Returns:
        The `Changes` to save, or a refusal: `unknown_dispatch` or `invalid_result`.
    """
    known = {task.name: task for task in tasks}
    found = [(task, job) for task in known.values() if (job := task.dispatch(dispatch))]
    if not found:
        return refuse("unknown_dispatch", f"None of these tasks has the job {shown(dispatch)}.")
    if problem := _problem(ending):
        return refuse("invalid_result", problem)
    (task, job), config = found[0], facts.in_force or facts.config
    settings, max_rounds = queue_settings(config), max_rounds_of(config, task.repository)
    if job not in task.dispatches:
        task = charged(task, dispatch, ending.result, known.values())
        return Success(Changes({task.name: task} if task != known[task.name] else {}, facts.breakers, facts.quota))
    ending = unless_task_is_to_blame(task, job, ending, facts.now)
    ended = end_job(task, job, ending, facts.breakers.get(job.kind), settings, facts.now, known.values(), max_rounds)
    after = {task.name: ended.task}
    for rule, attempts in ((refund, ended.refunds), (blame, ended.blamed)):
        for attempt in attempts:
            if other := after.get(attempt.task, known.get(attempt.task)):
                after[other.name] = rule(other, attempt.role, facts.now, max_rounds_of(config, other.repository))
    is_spent = ending.result.quota_spent and job.attended
    return Success(
        Changes(
            {name: each for name, each in after.items() if each != known[name]},
            with_breaker(facts, job.kind, ended.breaker),
            _spent(facts, job.kind, ending, settings.breaker_seconds) if is_spent else facts.quota,
        )
    )


def _spent(facts: Facts, kind: str, ending: Ending, pause_seconds: float) -> Sequence[Reading]:
    own = [each for each in facts.quota if each.kind == kind]
    known = max((each for each in own if each.until), key=lapses_at, default=None)
    spent = spent_quota(kind, ending.result.quota_until, known, pause_seconds, facts.now)
    return (*(each for each in facts.quota if each not in own), spent)


def _problem(ending: Ending) -> str | None:
    result = ending.result
    if not is_successful(linked := link(Task(""), branch=result.branch, pull_request=result.pull_request)):
        return linked.failure().message
    given: list[tuple[str, object, Callable[[object], str | None]]] = [
        ("cost", result.cost, money_problem),
        ("tokens", result.tokens, tokens_problem),
        ("report", result.report, text_problem),
        ("head", ending.head, commit_problem),
    ]
    problems = ((name, check(value)) for name, value, check in given if value is not None)
    return next((f"The {name} {problem}." for name, problem in problems if problem), None)
