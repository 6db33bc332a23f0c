"""What each reason means."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from .text import first_few

NAMES_SHOWN = 5


class Words(NamedTuple):
    """Only a reason whose row may give no remedy has a `next_step` of its own."""

    meaning: str
    next_step: str = "wipgate show {task} says what to do"


REASONS = {
    "task_not_registered": Words("it has recorded work, but was never admitted"),
    "task_not_admitted": Words("it is registered, but not admitted"),
    "policy_changed": Words("a captured policy file has changed"),
    "binding_changed": Words("its executor now runs under another identity"),
    "operator_hold": Words("a hold is in force"),
    "contract_changed": Words("the captured contract has changed"),
    "generation_changed": Words(
        "it has been admitted again since that generation", "ask again with the current generation"
    ),
    "enrollment_owner_unverified": Words("a worker is enrolled with no job"),
    "configuration_unreadable": Words("its configuration cannot be read"),
    "workflow_inputs_unverified": Words("a captured file cannot be read from here", "restore it, or ask on its host"),
    "task_exception": Words("it was handed to a person"),
    "task_complete": Words("it is closed", "admit --again reopens it; wipgate show {task} says what frees its slot"),
    "pending_intent": Words("one of its jobs is reserved or being sent"),
    "release_readback_required": Words("you have not yet confirmed this phase's result"),
    "current_jobs_require_observation": Words("that job has been started already"),
    "specialist_evidence_required": Words("a specialist has not reported"),
    "dependency_unfinished": Words("a task that it comes after is not merged"),
    "dependency_unverified": Words("a task that it comes after is not known"),
    "current_head_changed": Words("its checkout is dirty or has moved"),
    "prerequisite_delivery_unconfirmed": Words(
        "an earlier phase lacks a report", "once no job of it is out, wipgate retry --new-round {task}"
    ),
    "prerequisite_changed": Words("a bound report has changed"),
    "preparation_unverified": Words(
        "its checkout or a report cannot be read from here", "restore it, or retry --new-round"
    ),
    "publish_pending": Words("its work has passed, and is not on the forge yet"),
    "publish_refused": Words("the forge has refused its work"),
    "lane_busy": Words("another task of its repository and lane is in flight"),
    "recorded_plan_invalid": Words("its planned worker kind is no longer configured"),
    "quota_exhausted": Words("its worker kind has no quota left"),
    "task_budget_exhausted": Words("it has used up its own budget", "raise that in task_budgets, or close the task"),
    "budget_exhausted": Words("a budget has no room for its estimate", "wait, or raise it in task_budgets"),
    "start_rate_limit": Words(
        "as many tasks have started lately as a budget allows", "wait, or raise it in task_budgets"
    ),
    "job_limit": Words("as many jobs are out as a budget allows"),
    "worker_selection_failed": Words("its exclusions leave no worker kind"),
    "earlier_job_running": Words("an earlier job of it still runs"),
    "worker_kind_failing": Words("its worker kind is paused, since its jobs fail"),
    "retry_delay": Words("its last attempt failed or was deferred"),
    "measurement_required": Words("no quota reading is fresh", "wipgate quota KIND --remaining N"),
    "quota_unmeasured": Words("its worker kind has no fresh quota reading", "wipgate quota KIND --remaining N"),
    "executor_health_unverified": Words("its executor is not live", "run the foreman under wipgate supervise"),
    "native_foreman_unverified": Words("the caller is not proved to be its executor", "ask from inside the executor"),
    "preparation_ready": Words("every check passed", "wipgate start {task}"),
    "queue_empty": Words("no task has a job to start", "admit one"),
    "wrong_caller": Words("it belongs to another executor", "start it from inside that executor"),
    "worker_lost": Words("a job's process died, and no end is recorded"),
    "worker_overdue": Words("a job is past its time limit"),
    "worker_silent": Words("a job has printed nothing for an hour"),
    "brief_changed": Words("its issue was edited after its work began; retry accepts that work as it is"),
    "nothing_to_land": Words("its job has passed, but it has no pull request"),
    "branch_deleted": Words("its branch was deleted, and no base has its work"),
    "conflict": Words("its pull request conflicts with its base, and no repair follows"),
    "changes_requested": Words("a reviewer asks for changes, and no repair follows"),
    "checks_failed": Words("a check has failed, and no repair follows"),
    "base_failing": Words("for two hours, a check has failed on its base too"),
    "unknown": Words("for two hours, its pull request could not be read in full"),
    "checks_pending": Words("its checks have not ended in two hours"),
    "base_moving": Words("its base has moved on five times while its checks ran"),
    "merge_refused": Words("the forge refuses to merge it"),
    "awaiting_turn": Words("another pull request is repaired or merged first"),
    "dependency_needs_lane": Words("a task that it comes after needs the lane that it holds"),
    "executor_lost": Words("its executor died with a job unsettled"),
    "dependency_cycle": Words("it comes after itself, by way of other tasks"),
    "dependency_abandoned": Words("a task that it comes after was abandoned"),
    "dependency_needs_slot": Words("a task that it comes after needs the slot that it holds"),
    "dispatch_not_reserved": Words("that dispatch was launched or settled before", "do not send it"),
    "worker_not_independent": Words(
        "that worker developed it or holds another job of it", "start the job again, for another worker"
    ),
}


# Where the tasks, files, jobs or checks behind a reason are known. Of the other reasons they follow in brackets.
_NAMING = {
    "dependency_unfinished": "it waits for {} to be merged",
    "dependency_unverified": "it comes after {}, which wipgate does not know",
    "dependency_abandoned": "it comes after {}, which was abandoned",
    "dependency_cycle": "it comes after {}, and so in the end after itself",
    "dependency_needs_slot": "it comes after {}, which needs the slot that it holds",
    "dependency_needs_lane": "it comes after {}, which needs the lane that it holds",
    "lane_busy": "it waits for {} to leave its lane",
    "awaiting_turn": "it waits for {} to be repaired or merged first",
    "quota_exhausted": "there is no quota left for {}",
    "worker_kind_failing": "its worker kind {} is paused, since its jobs fail",
    "specialist_evidence_required": "it waits for a specialist's report on {}",
    "conflict": "its pull request conflicts with its base in {}, and no repair follows",
    "checks_failed": "its pull request fails {}, and no repair follows",
    "base_failing": "for two hours, its base has failed {} too",
}
ESCALATIONS = {
    "attempt_limit": "its job has failed too many times in a row",
    "deferral_limit": "its job has been put off for a whole day",
    "trial_limit": "for a whole day its job has failed, or found no quota",
    "worker_blocked": "its agent cannot go on without an answer",
    "cancelled": "someone has cancelled its job",
    "agent_did_not_exit": "its agent gave a result, but never ended",
    "correction_limit": "it has used up its rounds of reviews and repairs",
}


def describe_escalation(code: str | None) -> str:
    """A code that a user chose is in that user's words."""
    return (
        ESCALATIONS.get(code, f"it was handed to a person ({code.replace('_', ' ')})")
        if code
        else meaning_of("task_exception")
    )


def meaning_of(reason: str, subjects: Sequence[str] = ()) -> str:
    if names := first_few(subjects, NAMES_SHOWN):
        return _NAMING[reason].format(names) if reason in _NAMING else f"{meaning_of(reason)} ({names})"
    if reason in REASONS:
        return REASONS[reason].meaning
    where = "in its repository" if reason.startswith("repository") else "overall"
    if reason == "repository_scope_unverified":
        return "a task in flight has no known repository"
    return f"the tasks in {'integration' if 'integration' in reason else 'flight'} {where} have reached the limit"


def task_argument(task: str) -> str:
    """A task's name as it must be typed."""
    return f"{'-- ' if task.startswith('-') else ''}{shlex.quote(task)}"


def next_step(reason: str, task: str) -> str:
    if reason not in REASONS:
        return "finish a task in flight"
    return REASONS[reason].next_step.format(task=task_argument(task))
