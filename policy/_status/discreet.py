"""For a reader who may not see what the jobs have printed. A job's `problem` may quote some of that."""

from attrs import evolve

from .._log import Event
from .._output import unquoted
from .._readiness import Why
from .details import TaskDetails


def without_output(found: TaskDetails) -> TaskDetails:
    return evolve(
        found,
        jobs=tuple(evolve(job, last_lines=None, output=None, problem=unquoted(job.problem)) for job in found.jobs),
        events=tuple(map(event_without_output, found.events)),
        why=why_without_output(found._why),
    )


def why_without_output(why: Why) -> Why:
    if why.job is None or (end := why.job.end) is None:
        return why
    return evolve(why, job=evolve(why.job, end=evolve(end, problem=unquoted(end.problem))))


def event_without_output(event: Event) -> Event:
    if not (problem := event.detail.get("problem")):
        return event
    return evolve(event, detail={**event.detail, "problem": unquoted(problem)})
