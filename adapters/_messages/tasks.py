from typing import TYPE_CHECKING

from wipgate.policy import BlockingTasks
from wipgate.policy._readiness import ExecutorState
from wipgate.policy._sync import Followed, Found
from wipgate.policy._tasks import CORRECTION_LIMIT, MERGE_GIVEN_UP, Cause, Claim, Step

from .commands import addressed
from .decision import describe_decision
from .landing import describe_status
from .reasons import REASONS, meaning_of, next_step
from .text import moment, with_more

if TYPE_CHECKING:
    from wipgate.policy._status import ExecutorStatus, HoldStatus, TaskStatus


_FOUND = {
    Found.NONE: "no pull request from {branch} yet",
    Found.DRAFT: "#{number} is a draft",
    Found.OPEN: "#{number} is open",
    Found.MERGED: "#{number} was merged",
    Found.CLOSED: "#{number} was closed unmerged",
    Found.AMBIGUOUS: "several pull requests from {branch} are live",
    Found.OUTDATED: "changed while the forge was read, so left as it is",
}
_FOUND_BRANCH = {
    Found.DRAFT: "{branch} is still being worked on",
    Found.OPEN: "{branch} awaits its merge",
    Found.MERGED: "{branch} was merged",
    Found.DELETED: "{branch} was deleted unmerged",
}
_FOUND_STACKED = {
    Found.STACKED: "#{number} was merged into {base}, which has not landed",
    Found.MERGED: "#{number} was merged into {base}, which has landed",
    Found.CLOSED: "#{number} was merged into {base}, which was given up",
}
_CHANGES = {
    Found.OPEN: "put in integration",
    Found.STACKED: "put in integration",
    Found.MERGED: "closed as merged",
    Found.CLOSED: "closed as abandoned",
    Found.NONE: "stuck, with nothing to land",
    Found.DELETED: "stuck, until a person says what became of it",
    Found.DRAFT: "no longer stuck",
    Found.AMBIGUOUS: "no longer stuck",
}


def describe_followed(each: Followed, *, dry_run: bool) -> str:
    words = (_FOUND_STACKED if each.stacked_on else _FOUND if each.pull_requests else _FOUND | _FOUND_BRANCH)[
        each.found
    ]
    found = words.format(branch=each.link.branch, number=next(iter(each.pull_requests), None), base=each.stacked_on)
    would = "would be " if dry_run else ""
    status = describe_status(each.landing) if each.landing and each.found is Found.OPEN else None
    # That a branch awaits its merge adds nothing to its status.
    parts = [] if status and not each.pull_requests else [found]
    if each.changed and not each._only_landing:
        correction = f"corrected from abandoned to {'merged' if each.found is Found.MERGED else 'landing'}"
        parts.append(would + (correction if each.corrected else _CHANGES[each.found]))
    elif each.found is Found.CLOSED:
        parts.append("not abandoned while its job runs")
    if status:
        parts.append(status)
    if each.repair:
        parts.append(f"{would}sent back to its developer")
    elif each.stuck == CORRECTION_LIMIT:
        parts.append(f"{would}escalated, since it has used up its rounds")
    elif each.stuck:
        parts.append(f"stuck: {meaning_of(each.stuck)}" if each.stuck in MERGE_GIVEN_UP else "it needs a person")
    return f"{each.task}: {'; '.join(parts)}"


def describe_step(step: Step, store: str | None = None) -> str:
    """For a terminal: with what to do next."""
    if step:
        return f"{step.task}: reserved the {step.role} job as {step.dispatch}"
    if not step.task or (step.capacity is not None and not step.capacity):
        return describe_refusal(step)
    return f"{describe_refusal(step)}; {addressed(next_step(_main_reason(step), step.task), store)}"


def describe_refusal(step: Step) -> str:
    if not step.task:
        return f"nothing to start ({step.reason}): {meaning_of(str(step.reason))}"
    if step.capacity is not None and not step.capacity:
        words = describe_decision(step.capacity)
    else:
        words = REASONS[_main_reason(step)].meaning + describe_dependencies(step.dependencies)
    until = f", until {moment(step.retry_at)}" if step.retry_at else ""
    return f"{step.task}: {'must wait' if step.must_wait else 'nothing to start'} ({step.reason}): {words}{until}"


def describe_dependencies(tasks: BlockingTasks | None) -> str:
    return "" if tasks is None else f" ({with_more(tasks.items, tasks.omitted)})"


def _main_reason(step: Step) -> str:
    return f"task_{step.status}" if step.status in ("complete", "exception") else str(step.reason)


def describe_claim(claim: Claim) -> str:
    if claim.cause is Cause.NOT_CLOSED:
        return "started, not closed"
    if claim.cause is Cause.RUNNING_JOB:
        return f"job {claim.id} has not ended"
    return (
        f"dispatch {claim.id} is {claim.status.replace('_', ' ')}"
        if claim.status
        else f"enrollment {claim.id} is active"
    )


def dead_executors(tasks: "TaskStatus") -> "list[ExecutorStatus]":
    """One on another host cannot be examined, but its lease shows that it is there."""
    no_concern = (ExecutorState.LIVE, ExecutorState.LEASE_OWNER_UNPROVED)
    return [each for each in tasks.executors if each.state not in no_concern]


def hold_scope(hold: "HoldStatus") -> str:
    return hold.task or hold.repository or "all tasks"


def describe_hold(hold: "HoldStatus") -> str:
    parts = [hold.reason, hold.name and f"named {hold.name}", f"until {moment(hold.until)}" if hold.until else None]
    return "; ".join(filter(None, parts))
