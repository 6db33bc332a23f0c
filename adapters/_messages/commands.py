"""The commands that move a task on. Each can be pasted as it is: where that cannot be, there is none."""

import shlex
from collections.abc import Callable, Collection, Iterable, Mapping

from wipgate.policy import _readiness as rules
from wipgate.policy._capacity import CapacityReason
from wipgate.policy._readiness import Case, Reason, Situation, State, StuckReason
from wipgate.policy._status import HoldStatus
from wipgate.policy._tasks import (
    TRANSITIONS,
    Delivery,
    Hold,
    JobState,
    PhaseEnd,
    Task,
    is_closed,
    job_state,
    unended_jobs,
)

# A longer chain of dependencies ends in a `show` of the task that it has reached.
DEPTH_MAX = 20
DEPENDENCIES_MAX = 5

Commands = Iterable[str]


def addressed(line: str, store: str | None) -> str:
    """With the store that the caller named. Pasted without it, the command would go to another."""
    return line if store is None else line.replace("wipgate", f"wipgate --store {shlex.quote(store)}", 1)


def command(words: str, *arguments: str, **options: str | Iterable[str] | None) -> str:
    """Others' text is quoted for the shell, and never passes for an option."""
    parts = ["wipgate", *words.split()]
    for name, values in options.items():
        for value in [values] if isinstance(values, str) else values or ():
            flag = "--" + name.rstrip("_").replace("_", "-")
            parts += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    if any(argument.startswith("-") for argument in arguments):
        return shlex.join([*parts, "--", *arguments])
    verb = len(words.split(" --")[0].split()) + 1
    return shlex.join([*parts[:verb], *arguments, *parts[verb:]])


def next_commands(case: Case, found: Situation, case_of: Callable[[Task], Case], cycles: Collection[str]) -> list[str]:
    """A task that waits for others moves when they do, so their commands are its own."""
    seen = {case.task.name}

    def of_dependency(name: str) -> Commands:
        seen.add(name)
        ahead = case_of(case.facts.dependencies[name])
        there = rules.situation(ahead, cycles)
        if there.state is State.RUNNING and ahead.task.inputs.profile is None and not _is_under_way(ahead.task):
            return [command("close", name, outcome="merged")]
        return (len(seen) <= DEPTH_MAX and list(of(ahead, there))) or [command("show", name)]

    def of(case: Case, found: Situation) -> Commands:
        if found.reason == Reason.DEPENDENCY_UNFINISHED:
            names = rules.unfinished_dependencies(case)[:DEPENDENCIES_MAX]
            return [each for name in names if name not in seen for each in of_dependency(name)]
        if found.state is State.LANDING:
            return _landing(case)
        if found.state is State.WAITING and found.reason is None:
            return [] if _is_for_the_queue(case.task) else [command("start", case.task.name)]
        if found.reason in tuple(CapacityReason):
            return [allow_command(case.task.name)]
        return _BY_REASON[found.reason](case, found.subjects) if found.reason in _BY_REASON else []

    return list(dict.fromkeys(of(case, found)))


def resume_command(task: str | None, hold: Hold | HoldStatus | None) -> str:
    options = {"repo": hold.repository, "name": hold.name} if hold else {}
    return command("resume", *filter(None, [task]), **options)


def _is_for_the_queue(task: Task) -> bool:
    """A bare `start` would reserve its job, which `work` would then pass over and nobody would run."""
    return bool(task.brief) or any(job.attendance and job.attendance.queued for job in task.dispatches)


def _is_under_way(task: Task) -> bool:
    """Whether its work is known not to be done."""
    return bool(task.live)


def allow_command(task: str) -> str:
    return command("allow", task, for_="1h", reason="It cannot wait.")


def _landing(case: Case) -> Commands:
    task = case.task
    if is_closed(task):
        return [command("resolve", each.id) for each in task.active_enrollments]
    if (case.phase, PhaseEnd.READ_BACK) in TRANSITIONS:
        return [command("readback", task.name, case.phase, evidence="Confirmed by the operator.")]
    return [command("close", task.name, outcome="merged")]


def _lift_holds(case: Case, _: object) -> Commands:
    return [resume_command(task, hold) for task, hold in case.scoped_holds]


def _drop_jobs(case: Case, ids: Collection[str]) -> Commands:
    for job in (job for job in case.task.dispatches if job.id in ids):
        if job.status is Delivery.RESERVED:
            yield command("settle", job.id, "not_sent")
        elif job_state(job, case.facts.free_leases, case.facts.now)[0] is JobState.RUNNING:
            yield command("cancel", job.id)
        else:
            yield command("report --lost", job.id)


def _admit(case: Case, _: object) -> Commands:
    return [command("admit", case.task.name)] if case.task.repository else []


def _admit_again(case: Case, _: object) -> Commands:
    return [command("admit --again", case.task.name)]


def _break_cycle(case: Case, names: Collection[str]) -> Commands:
    kept = [name for name in case.task.inputs.after if name not in names]
    return [command("admit --again", case.task.name, after=kept, without=None if kept else "after")]


def _new_round(case: Case, _: object) -> Commands:
    can = case.task.inputs.profile and case.task.name in case.facts.snapshot and not unended_jobs(case.task)
    return [command("retry --new-round", case.task.name)] if can else []


def _prepare_again(case: Case, subjects: object) -> Commands:
    """A new round brings back neither a checkout nor a specialist's report."""
    is_gone = case.task.inputs.checkout and case.facts.worktree is None
    return [] if is_gone or case.unreadable(each.file for each in case.task.evidence) else _new_round(case, subjects)


def _replace_reports(case: Case, subjects: object) -> Commands:
    changed = [each for each in case.task.evidence if case.changed([each.file])]
    return [command("evidence", case.task.name, each.domain, each.file.path) for each in changed] or _new_round(
        case, subjects
    )


def _replan(case: Case, _: object) -> Commands:
    return [command("start --replan", case.task.name)]


def _refill(case: Case, subjects: object) -> Commands:
    eligible = case.eligible
    if not eligible or not all(rules.is_exhausted(case.headroom[kind]) for kind in eligible):
        return _replan(case, subjects)
    readings = rules.exhausting(case, case.planned_kind or eligible[0])
    # Nobody should record quota that is known not to be there.
    return (
        []
        if any(each.until for each in readings)
        else [command("quota", each.kind, remaining="1") for each in readings]
    )


_BY_REASON: Mapping[str | None, Callable[[Case, Collection[str]], Commands]] = {
    Reason.TASK_NOT_REGISTERED: _admit,
    Reason.TASK_NOT_ADMITTED: _admit,
    Reason.POLICY_CHANGED: _admit_again,
    Reason.BINDING_CHANGED: _admit_again,
    Reason.OPERATOR_HOLD: _lift_holds,
    Reason.CONTRACT_CHANGED: _admit_again,
    Reason.ENROLLMENT_OWNER_UNVERIFIED: lambda c, _: [command("resolve", id) for id in rules.ownerless_enrollments(c)],
    Reason.CONFIGURATION_UNREADABLE: lambda c, _: [command("check")],
    Reason.TASK_EXCEPTION: lambda c, _: [command("retry", c.task.name)],
    Reason.DEPENDENCY_UNVERIFIED: lambda c, _: [command("register", name) for name in rules.unknown_dependencies(c)],
    Reason.CURRENT_HEAD_CHANGED: _new_round,
    Reason.PREREQUISITE_DELIVERY_UNCONFIRMED: _new_round,
    Reason.PREREQUISITE_CHANGED: _replace_reports,
    Reason.PREPARATION_UNVERIFIED: _prepare_again,
    Reason.RECORDED_PLAN_INVALID: _replan,
    Reason.QUOTA_EXHAUSTED: _refill,
    Reason.WORKER_SELECTION_FAILED: lambda c, _: [command("admit --again", c.task.name, without="exclude-kind")],
    Reason.LANE_BUSY: lambda c, _: [command("admit", c.task.name, without="lane")],
    Reason.EARLIER_JOB_RUNNING: lambda c, _: [command("cancel", id) for id in rules.earlier_jobs_running(c)],
    Reason.WORKER_KIND_FAILING: lambda c, _: [command("resume", kind=c.kind)],
    StuckReason.WORKER_LOST: _drop_jobs,
    StuckReason.WORKER_OVERDUE: _drop_jobs,
    StuckReason.NOTHING_TO_LAND: lambda c, _: [command("close", c.task.name, outcome="abandoned")],
    StuckReason.DEPENDENCY_NEEDS_LANE: lambda _, names: [command("admit", name, without="lane") for name in names],
    StuckReason.EXECUTOR_LOST: _drop_jobs,
    StuckReason.DEPENDENCY_CYCLE: _break_cycle,
    StuckReason.DEPENDENCY_ABANDONED: lambda _, names: [command("admit --again", name) for name in names],
    StuckReason.DEPENDENCY_NEEDS_SLOT: lambda _, names: map(allow_command, names),
}
