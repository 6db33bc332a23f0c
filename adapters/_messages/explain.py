"""An explanation as lines of text. A line that starts with `$` is a command."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from wipgate.policy import CapacityReason, to_wire
from wipgate.policy._explain import (
    WRONG_CALLER,
    Action,
    Obstacle,
    Place,
    Remedy,
    RunExplanation,
    Setting,
    TaskExplanation,
    WayOut,
)
from wipgate.policy._pools import PoolReason
from wipgate.policy._readiness import Reason
from wipgate.policy._tasks import Cause

from .budgets import describe_shortage
from .commands import allow_command, command, resume_command
from .decision import describe_condition, describe_decision
from .reasons import DELIVERIES, REASONS, next_step, task_argument
from .tasks import freeing_command
from .text import duration, first_few, moment, plural

NAMES_SHOWN = 8
CONFIGURE = "wipgate configure FILE"

# What to do, and its command.
_STEPS = {
    Action.RESUME: ("lift its hold", "wipgate resume {argument}"),
    Action.RESUME_ALL: ("lift the hold on all tasks", "wipgate resume"),
    Action.SETTLE: ("record what became of {subject}", f"wipgate settle {{argument}} {DELIVERIES}"),
    Action.SETTLE_NOT_SENT: ("if {subject} never went out, record that", "wipgate settle {argument} not_sent"),
    Action.GIVE_UP: ("see that the worker of {subject} is gone, then give it up", "wipgate report --lost {argument}"),
    Action.RESOLVE: ("end the enrollment {subject}", "wipgate resolve {argument}"),
    Action.ADMIT_AGAIN: ("accept its inputs as they are now", "wipgate admit --again {argument}"),
    Action.DROP_EXCLUSIONS: ("drop its exclusions", "wipgate admit --again --without exclude-kind {argument}"),
    Action.RETRY: ("look into why it was escalated, then retry it", "wipgate retry {argument}"),
    Action.NEW_ROUND: ("send it back to implement", "wipgate retry --new-round {argument}"),
    Action.BIND_EVIDENCE: ("bind the report on {subject}", "wipgate evidence {task} {quoted} FILE"),
    Action.RECORD_QUOTA: ("record quota above zero for {subject}", "wipgate quota --remaining N {argument}"),
    Action.FINISH_JOB: (
        "let the job {subject} finish, or end it",
        "wipgate report {quoted} FILE --verdict 'pass|blocking'",
    ),
    Action.FINISH_RUN: ("let {subject} finish{age}, or end it", "wipgate cancel {argument}"),
    Action.CANCEL_RUN: ("take {subject} out of the queue{age}", "wipgate cancel {argument}"),
    Action.REPLAN: ("start it with a new plan", "wipgate start --replan {argument}"),
    Action.START_FROM_EXECUTOR: ("start it from inside the executor {subject}", "wipgate start {task}"),
}
_AGES = {Action.FINISH_RUN: "running", Action.CANCEL_RUN: "waiting"}
_TITLES = {
    Action.WAIT: "wait",
    Action.RAISE_BUDGET: "raise a budget",
    Action.RAISE_LIMITS: "raise limits",
    Action.ADD_EXCEPTION: "add a capacity exception",
}
_ENDINGS = {Action.FINISH_TASK: "finish {}", Action.FINISH_RUN: "finish {}", Action.CANCEL_RUN: "cancel {}"}
_NOUNS = {Action.FINISH_TASK: "task", Action.FINISH_RUN: "run", Action.CANCEL_RUN: "waiting run"}
_PLACES = {Place.RUNNING: "it is running", Place.ABSENT: "it has ended, or has lost its process"}
_WAITS: dict[str, str] = {
    PoolReason.LANE_BUSY: "its lane {detail} is taken by {runs}",
    PoolReason.REPOSITORY_POOL_LIMIT: "{count} of {limit} slots in this repository are held by {runs}",
    PoolReason.GLOBAL_POOL_LIMIT: "{count} of {limit} slots in the pool are held by {runs}",
    PoolReason.BEHIND_EARLIER_RUN: "the next slots in {scope} are kept for {runs}",
}


def describe_task(found: TaskExplanation) -> Iterator[str]:
    yield f"{found.task}: {found.answer.replace('_', ' ')}"
    yield from _section("Obstacles", [line for each in found.obstacles for line in _obstacle(each, found)])
    notes = [line for each in found.notes if each.reason not in found._unused for line in _obstacle(each, found)]
    if found.capacity is not None and found.capacity.exception:
        notes.append(f"capacity: {describe_decision(found.capacity)}")
    yield from _section("Notes, which stop no start", notes)
    yield from _ways(found.ways_out, found.task)
    if found.unresolved:
        reasons = ", ".join(dict.fromkeys(each.reason for each in found.unresolved))
        yield from ("", f"No way out is offered: no step can be proved to clear {reasons}.")
        hidden = [each for each in found.unresolved if each not in found.obstacles]
        yield from _section("Behind the obstacles above", [line for each in hidden for line in _obstacle(each, found)])


def describe_run(found: RunExplanation) -> Iterator[str]:
    why = f": {_PLACES[found.place]}" if found.place in _PLACES else ""
    yield f"{found.run} ({found.repository}, pool {found.pool}): {found.answer.replace('_', ' ')}{why}"
    yield from _section("Obstacles", [f"{each.reason}: {_wait(each)}" for each in found.obstacles])
    yield from _ways(found.ways_out, "")


def wire_with_commands(found: TaskExplanation | RunExplanation) -> dict[str, Any]:
    wire: dict[str, Any] = to_wire(found)
    task = found.task if isinstance(found, TaskExplanation) else ""
    for way, written in zip(found.ways_out, wire["ways_out"], strict=True):
        for step, fields in zip(way.steps, written["steps"], strict=True):
            fields["commands"] = _commands(step, task)
    return wire


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from ("", title)
        yield from (f"  {line}" for line in lines)


def _names(names: Sequence[str]) -> str:
    return first_few(names, NAMES_SHOWN)


def _wait(each: Obstacle) -> str:
    return _WAITS.get(each.reason, "{detail}").format(
        detail=each.detail,
        scope=each.detail or "the pool",
        count=each.count,
        limit=each.limit,
        runs=_names(each.subjects),
    )


def _obstacle(each: Obstacle, found: TaskExplanation) -> tuple[str, str]:
    more = [describe_shortage(each.budget)] if each.budget else []
    more += [f"until {moment(each.retry_at)}"] if each.retry_at else []
    details = "; ".join(filter(None, [_names(each.subjects), each.detail, *more]))
    step = next_step(each.reason, found.task, found.phase)
    if each.reason == Reason.OPERATOR_HOLD:
        whose = f"the tasks of {each.hold.repository}" if each.hold and each.hold.repository else "all tasks"
        until = f", until {moment(each.hold.until)}" if each.hold and each.hold.until else ""
        meaning, details = "it is held" if each.subjects else f"{whose} are held", f"{each.detail}{until}"
        step = resume_command(found.task if each.subjects else None, each.hold)
    elif each.reason == Reason.DEPENDENCY_UNFINISHED and each.detail:
        meaning = REASONS[each.reason].meaning
        step = f"wipgate show {task_argument(found.task)} has the command that reopens what was abandoned"
    elif each.reason == Reason.WORKER_KIND_FAILING:
        meaning, step = REASONS[each.reason].meaning, f"mend the cause, then {command('resume', kind=each.subjects)}"
    elif each.reason == WRONG_CALLER:
        meaning, step = "it belongs to an executor that this process is not", "start it from there"
    elif each.reason not in REASONS and found.capacity is not None:
        meaning = describe_condition(CapacityReason(each.reason), found.capacity)
        step = "finish those, or name their repositories with wipgate admit --repo" if each.subjects else step
    else:
        meaning = REASONS[each.reason].meaning
    return f"{each.reason}: {meaning}{f' ({details})' if details else ''}", f"  next: {step}"


def _ways(ways: Sequence[WayOut], task: str) -> Iterator[str]:
    for number, way in enumerate(ways, 1):
        title = f"Way out {number} of {len(ways)}" if len(ways) > 1 else "Way out"
        actions = [step.action for step in way.steps]
        gist = [words.format(plural(n, _NOUNS[each])) for each, words in _ENDINGS.items() if (n := actions.count(each))]
        gist += [words for each, words in _TITLES.items() if each in actions]
        lines = [line for step in way.steps for line in _step(step, task)]
        yield from _section(f"{title}: {' and '.join(gist)}" if gist else title, lines)


def _step(step: Remedy, task: str) -> Iterator[str]:
    subject = step.subject or ""
    age = (
        "" if step.age_seconds is None else f" ({_AGES.get(step.action, 'in flight')} for {duration(step.age_seconds)})"
    )
    if step.hold:
        yield f"lift the hold ({step.hold.reason})"
    elif step.action in _STEPS:
        yield _STEPS[step.action][0].format(subject=subject, age=age)
    elif step.until:
        yield f"wait until {moment(step.until)}"
    elif step.budget:
        yield f"put this in place of task_budgets[{subject}]"
        yield f"  {json.dumps(dict(step.budget), ensure_ascii=False)}"
    elif step.settings:
        yield "set these in the configuration"
        yield from (f"  {_setting(each)}" for each in step.settings)
    elif step.exception:
        yield "put this in backpressure.exceptions, in place of any other for the task"
        yield f"  {json.dumps(dict(step.exception), ensure_ascii=False)}"
    elif step.action is Action.MERGE_DEPENDENCY:
        yield f"merge {subject}, which it comes after{age}"
    else:
        yield f"finish {subject}{age}"
    yield from (f"  $ {each}" for each in _commands(step, task))
    if step.exception:
        yield f"or, with no edit of a file: {allow_command(task)}"


def _commands(step: Remedy, task: str) -> list[str]:
    subject = step.subject or ""
    if step.hold:
        return [resume_command(step.subject, step.hold)]
    if step.action is Action.FINISH_JOB and step.claims:
        return [freeing_command(task, claim) for claim in step.claims]
    if step.action in _STEPS:
        typed = {"argument": task_argument(subject), "quoted": shlex.quote(subject), "task": task_argument(task)}
        return [_STEPS[step.action][1].format(**typed)]
    if step.settings or step.exception or step.budget:
        return [CONFIGURE]
    return [
        f"wipgate close --outcome merged {task_argument(subject)}"
        if step.action is Action.MERGE_DEPENDENCY and claim.cause is Cause.NOT_CLOSED
        else freeing_command(subject, claim)
        for claim in step.claims
    ]


def _setting(setting: Setting) -> str:
    path = ".".join(json.dumps(key) if "/" in key or "." in key else key for key in setting.path)
    return f"{path}: {setting.after}  # {'as now' if setting.after == setting.before else f'now {setting.before}'}"
