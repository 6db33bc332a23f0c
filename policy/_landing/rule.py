"""The landing rule: what follows for each of a repository's tasks, from what was read of their requests."""

from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import chain

from attrs import evolve

from .._config import SETTLE_SECONDS_MAX, LandingSettings, RepairKind
from .._tasks import (
    Hold,
    LandingStatus,
    Repaired,
    RoundCause,
    StuckReason,
    Task,
    Turn,
    at_round_limit,
    has_round_left,
    holding,
    holds_on,
    is_closed,
    is_from_old_brief,
    send_back,
    stored_text,
)
from .._time import age_seconds
from .actions import Action, Merge, Plan, PostReport, Repair, UpdateBranch
from .case import Case, case_of, check_key, is_landing, repairs
from .checks import is_mended
from .feedback import PARTS_MAX, feedback
from .judging import merges
from .reading import Reading, marker
from .recording import knowing, merges_to, standing_refusal
from .turns import conflict_turns, first_in_line

UPDATES_MAX = 5
REFUSALS_MAX = 3
# Gitea refuses while it looks for conflicts, which under load takes several syncs.
REFUSED_SECONDS_MAX = 120
RETRY_SECONDS_MAX = 15 * 60

_NEEDS_REPAIR = (LandingStatus.CONFLICT, LandingStatus.CHANGES_REQUESTED, LandingStatus.CHECKS_FAILED)


def decide(
    tasks: Iterable[Task],
    reading: Reading,
    settings: LandingSettings | None,
    *,
    now: datetime,
    holds: Iterable[Hold] = (),
    secrets: Collection[str] = (),
) -> list[Plan]:
    """Say what stands between each request of one repository and its merge, and what to do about it.

    While a plan has `questions`, add their answers to the reading and ask again. Then save each plan's task, and do
    its actions. Call this on the tasks as they are when you save: a reading that is late or repeated does no harm.

    Args:
        tasks: All open tasks of the repository. One whose request is not in `reading` stays as it is.
        reading: What was read.
        settings: The section `task_landing`, if there is one.
        now: The time, with a zone.
        holds: The holds on repositories, and on all tasks.
        secrets: Texts to keep out of the feedback.

    Returns:
        A `Plan` for each task, in their order.

    Example:
        >>> from datetime import UTC, datetime
        >>> from wipgate.policy.landing import CheckRun, CheckState, Reading, Request, decide
        >>> from wipgate.policy.tasks import Task
        >>> now, tests = datetime.now(UTC), CheckRun("tests", CheckState.RUNNING)
        >>> request = Request(number=7, head="c0ffee", conflict=False, checks=(tests,), reviews=(), comments=())
        >>> (plan,) = decide([Task("fix-12")], Reading(now, {"fix-12": request}, {}), None, now=now)
        >>> print(plan.task.landing.seen.status, plan.actions)
        checks_pending ()
    """
    tasks, shared = list(tasks), list(holds)
    repository = tasks[0].repository if tasks else None
    section = settings and settings.of(repository)
    settings = section or LandingSettings()
    every = [task for task in tasks if not is_closed(task)]
    held = {task.name for task in every if holding([*task.holds, *holds_on(repository, shared)], now)}
    cases = {task.name: _marked(case, settings) for task in every if (case := case_of(task, reading, section, now))}
    # A turn depends on all the others, so none is given while one of them is in doubt.
    is_in_doubt = any(case.asking.unanswered for case in cases.values())
    free = [case for name, case in cases.items() if case.is_landing and name not in held and not is_in_doubt]
    noted = [cases[task.name].task if task.name in cases else task for task in every]
    going = [task for task in noted if task.name not in held and _is_going(task, now)]

    due = [case for case in free if case.causes]
    in_turn = [case for case in due if _takes_turns(case) and has_round_left(case.task, settings.max_rounds)]
    waits = conflict_turns(in_turn, going, now)
    ready = [case for case in free if _is_ready(case, settings, now)]
    first = first_in_line(ready, going, now)
    waits |= {case.task.name: first for case in ready if first and first != case.task.name}

    plans = {name: Plan(case.task) for name, case in cases.items()}
    for case in free:
        plan = _plan(case, waits.get(case.task.name), settings, now, secrets)
        plans[case.task.name] = evolve(plan, actions=(*_report(case), *plan.actions))
    for task in tasks:
        if task.name in cases and (questions := cases[task.name].asking.unanswered):
            plans[task.name] = Plan(task, questions=tuple(questions))
    return [plans.get(task.name) or Plan(task) for task in tasks]


def _plan(case: Case, ahead: str | None, settings: LandingSettings, now: datetime, secrets: Collection[str]) -> Plan:
    """For a task that is landing and not held. `ahead` is the one whose turn it must wait for."""
    if ahead:
        return Plan(knowing(case.task, seen=evolve(case.seen, waits_for=ahead)))
    if case.causes:
        return _repair(case, settings, now, secrets) if _has_settled(case, settings, now) else Plan(case.task)
    if _is_ready(case, settings, now):
        return Plan(case.task, (_merge(case, settings),))
    return Plan(case.task, _refresh(case, settings, now))


def _marked(case: Case, settings: LandingSettings) -> Case:
    """With why nothing will follow without a person, if so."""
    seen = case.seen
    if seen.status in _NEEDS_REPAIR and not case.causes and case.is_landing:
        seen = evolve(seen, stuck=str(seen.status))
    elif seen.status is LandingStatus.READY_TO_MERGE and merges(case.task, case.request, settings):
        refusal = standing_refusal(case.task, case.head)
        if refusal and refusal.times >= REFUSALS_MAX and age_seconds(refusal.since, refusal.at) >= REFUSED_SECONDS_MAX:
            seen = evolve(seen, stuck=str(StuckReason.MERGE_REFUSED), detail=refusal.words)
        elif _is_out_of_updates(case):
            seen = evolve(seen, stuck=str(StuckReason.BASE_MOVING))
    return evolve(case, task=knowing(case.task, seen=seen), seen=seen)


def _is_out_of_updates(case: Case) -> bool:
    return case.is_behind and sum(each.in_line for each in merges_to(case.task, case.head)) >= UPDATES_MAX


def _is_going(task: Task, now: datetime) -> bool:
    """Whether it is neither stuck nor a draft, and so worth waiting for."""
    seen, is_refused = task.landing.seen, task.workspace and task.workspace.refused
    if seen is None or seen.status is LandingStatus.DRAFT or task.exception or is_refused or is_from_old_brief(task):
        return False
    return not (seen.why_stuck(now) and is_landing(task, now))


def _takes_turns(case: Case) -> bool:
    """A person who has asked for changes is not kept waiting."""
    is_asked = any(each.asks and each.said.writer for each in case.judged.reviews.remarks)
    return RoundCause.CONFLICT in case.causes and not (is_asked and RoundCause.CHANGES_REQUESTED in case.causes)


def _has_settled(case: Case, settings: LandingSettings, now: datetime) -> bool:
    """Whether one round can answer all: nothing is unread, no check runs, and nobody is still writing."""
    judged, last_at = case.judged, case.judged.reviews.last_at
    is_quiet = last_at is None or not settings.settle_seconds or age_seconds(last_at, now) >= settings.settle_seconds
    is_overdue = age_seconds(case.task.landing.causes_since or now, now) >= SETTLE_SECONDS_MAX
    return is_overdue or (judged.is_whole and is_quiet and not judged.checks.running)


def _repair(case: Case, settings: LandingSettings, now: datetime, secrets: Collection[str]) -> Plan:
    task, judged, causes = case.task, case.judged, case.causes
    if not has_round_left(task, settings.max_rounds):
        return Plan(at_round_limit(task, now))
    conflicts = judged.conflicts if RoundCause.CONFLICT in causes else None
    remarks = judged.reviews.remarks if RepairKind.REVIEW in repairs(task, settings) else ()
    keys = dict.fromkeys([*chain(*causes.values()), *(each.key for each in remarks)])
    failed = [each for each in judged.checks.own if check_key(case.request, each) in keys]
    logs = [(each, case.asking.log(each) if at < PARTS_MAX else None) for at, each in enumerate(failed)]
    text = feedback(case.request.base, conflicts, remarks, logs, secrets)
    key = stored_text(text).sha256
    begun = send_back(task, next(iter(causes)), now=now, feedback=key).unwrap()
    remembered = knowing(
        begun,
        answered=(*task.landing.answered, *keys),
        causes_since=None,
        repaired=Repaired(case.head, task.workspace.published if task.workspace else None),
        turn=Turn(conflicts, now) if conflicts is not None else task.landing.turn,
        report_due=begun.round if RoundCause.CHANGES_REQUESTED in causes else task.landing.report_due,
    )
    return Plan(remembered, (Repair(text, key),))


def _report(case: Case) -> tuple[Action, ...]:
    due, request = case.task.landing.report_due, case.request
    if due is None or request.draft or request.comments is None:
        return ()
    return (PostReport(due, marker(f"report {len(case.task.earlier)}.{due}")),)


def _is_ready(case: Case, settings: LandingSettings, now: datetime) -> bool:
    is_wanted = case.seen.status is LandingStatus.READY_TO_MERGE and merges(case.task, case.request, settings)
    return is_wanted and _may_try(case, now) and not _is_out_of_updates(case)


def _may_try(case: Case, now: datetime) -> bool:
    """After a refusal, the next try waits for as long as the refusals have lasted."""
    if (refusal := standing_refusal(case.task, case.head)) is None:
        return True
    return age_seconds(refusal.at, now) >= min(age_seconds(refusal.since, refusal.at), RETRY_SECONDS_MAX)


def _merge(case: Case, settings: LandingSettings) -> Action:
    """What is merged is what was tested."""
    git = case.asking.comparison()
    assert git is not None, "A request that is ready was read whole."
    if git.is_behind:
        return UpdateBranch(case.head, git.base_head, in_line=True)
    return Merge(case.head, git.base_head, settings.merge_method)


def _refresh(case: Case, settings: LandingSettings, now: datetime) -> tuple[Action, ...]:
    """git goes before the agent: where only the forge sees a conflict, or where the base has been mended."""
    task, request, checks = case.task, case.request, case.judged.checks
    kinds = repairs(task, settings) if task.workspace else ()
    may_update = set(RepairKind if merges(task, request, settings) else kinds)
    for_conflict = request.conflict and RepairKind.CONFLICT in may_update
    for_checks = checks.inherited and RepairKind.CHECKS in may_update
    if not (for_conflict or for_checks) or request.draft or request.fork or not _may_try(case, now):
        return ()
    git = case.asking.comparison()
    if git is None or not git.is_behind or git.conflicts or not (for_conflict or is_mended(checks, git, case.asking)):
        return ()
    return (UpdateBranch(case.head, git.base_head, in_line=False),)
