"""One plain sentence for each event. It names neither its task nor its actor, which the views put beside it."""

import json
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from wipgate.policy._log import SETTINGS_TOLD, Event, EventKind, is_chosen
from wipgate.policy._tasks import (
    REVIEW_LABEL,
    ClosureCause,
    Delivery,
    JobOutcome,
    LandingStatus,
    Phase,
    RoundCause,
    Verdict,
)

from .budgets import money
from .landing import NAMES_SHOWN, status_words
from .reasons import ESCALATIONS, describe_escalation, meaning_of
from .text import as_sentence, first_few, moment, plural, with_cause

K = EventKind
Detail = Mapping[str, Any]

ROUND_CAUSES = {
    RoundCause.BLOCKING_REPORT: "a blocking report",
    RoundCause.RETRY: "a retry",
    RoundCause.CONFLICT: "a conflict",
    RoundCause.CHANGES_REQUESTED: "a request for changes",
    RoundCause.CHECKS_FAILED: "a failed check",
}
CLOSURE_CAUSES: Mapping[str, str] = {
    ClosureCause.REQUEST_CLOSED: "its pull request was closed unmerged",
    ClosureCause.ISSUE_CLOSED: "its issue was closed",
    ClosureCause.LABEL_REMOVED: "its issue lost its label",
    ClosureCause.JOB_FAILED: "its job failed",
}
TROUBLES = {
    "breaker": "the worker kind {} is paused, since its jobs fail",
    "forge": "the forge does not let wipgate read {}",
    "disk": "no job starts, since {} takes no writes",
    "budget": "work has waited over an hour for a budget",
    "quota": "work has waited over an hour for quota",
}
_MENDED = {
    "breaker": "the worker kind {} works again",
    "forge": "wipgate can read {} again",
    "disk": "there is room again in {}",
    "budget": "work no longer waits for a budget",
    "quota": "work no longer waits for quota",
}
ENDS = {
    JobOutcome.SUCCEEDED: "succeeded",
    JobOutcome.FAILED: "failed",
    JobOutcome.TIMED_OUT: "ran out of time",
    JobOutcome.CANCELLED: "was stopped",
    JobOutcome.DEFERRED: "was put off",
    JobOutcome.LOST: "was lost",
}
_DELIVERIES = {
    Delivery.APPLIED: "its job reached its worker",
    Delivery.NOT_SENT: "its job never went out",
    Delivery.SENT_BUT_NOT_STARTED: "its job went out, but its worker never began",
}


def tell(event: Event) -> str:
    return as_sentence(SENTENCES[event.kind](event))


def actor_of(event: Event) -> str | None:
    """A code of wipgate's own means that nobody chose to escalate."""
    is_handed_over = event.kind is K.ESCALATED and event.detail.get("code") not in ESCALATIONS
    return event.actor if is_chosen(event) or is_handed_over else None


def describe_blocking(role: str) -> str:
    """A developer blocks both to ask and to give up."""
    return "stopped for an answer" if role == "developer" else "did not pass the work"


def _job(role: str, fix_round: int = 0) -> str:
    return f"the {role} job{f' of round {fix_round}' if fix_round else ''}"


def _until(told: Detail) -> str:
    return f" until {moment(datetime.fromisoformat(told['until']))}" if told.get("until") else ""


def _request(told: Detail) -> str:
    return f"pull request #{told['pull_request']}" if told.get("pull_request") else "its branch"


def _admitted(event: Event) -> str:
    after = (event.detail.get("inputs") or {}).get("after")
    again = " again" if event.detail["generation"] > 1 else ""
    return f"admitted{again}{f', to come after {first_few(after, NAMES_SHOWN)}' if after else ''}"


def _updated(event: Event) -> str:
    changes = [_setting(name, event.detail[name]) for name in SETTINGS_TOLD if name in event.detail]
    return "; ".join(changes) or "wipgate brought its record up to date"


def _setting(name: str, value: Any) -> str:
    if value is None:
        return f"its {name} was removed"
    if name == "link":
        return f"linked to {_request(value) if value.get('pull_request') else 'the branch ' + value['branch']}"
    return "its brief was set" if name == "brief" else f"its {name} is now {value}"


def _spent(event: Event) -> str:
    cost, tokens = event.detail["cost"], event.detail["tokens"]
    parts = [] if cost is None else [f"cost {money(Decimal(cost))}"]
    parts += [] if tokens is None else [f"used {plural(tokens, 'token')}"]
    more = ", or more" if event.detail.get("partial") else ""
    return f"its job has {' and '.join(parts)}{more}" if parts else "what its job has cost is unknown"


def _job_ended(event: Event) -> str:
    told = event.detail
    if told["outcome"] == JobOutcome.SUCCEEDED and told.get("verdict") == Verdict.BLOCKING:
        return with_cause(f"the {told['role']} {describe_blocking(told['role'])}", told.get("problem"))
    has_status = told["outcome"] == JobOutcome.FAILED and told.get("exit_status")
    status = f" with exit status {told['exit_status']}" if has_status else ""
    return with_cause(f"{_job(told['role'])} {ENDS[told['outcome']]}{status}", told.get("problem"))


def _recorded(event: Event) -> str:
    if event.detail["role"] == REVIEW_LABEL:
        return "its pull request was seen open"
    return f"{_job(event.detail['role'], event.detail['fix_round'])} was recorded as done elsewhere"


def _moved(event: Event) -> str:
    told = event.detail
    if cause := told.get("cause"):
        return f"sent back to its developer after {ROUND_CAUSES[cause]}, for round {told['round']}"
    return "its last phase is done" if told["phase"] == Phase.COMPLETE else f"moved on to the phase {told['phase']}"


def _retried(event: Event) -> str:
    told = event.detail
    what = f"sent back to its developer for round {told['round']}" if told.get("cause") else "retried"
    return f"{what}, with feedback" if told.get("feedback") else what


def _closed(event: Event) -> str:
    told = event.detail
    late = len(told.get("did_not_land", ()))
    left = f", before {plural(late, 'job')} had ended, whose work may not have landed" if late else ""
    why = f", since {CLOSURE_CAUSES[told['cause']]}" if "cause" in told else ""
    return f"{'found after all to be' if told.get('corrected') else 'closed as'} {told['outcome']}{why}{left}"


def _reopened(event: Event) -> str:
    if event.detail["afresh"]:
        return "reopened, to start over"
    return (
        f"reopened, since {'its pull request is open again' if event.detail.get('corrected') else 'work on it went on'}"
    )


def _hold(event: Event) -> str:
    name = f" {event.detail['name']}" if event.detail.get("name") else ""
    scope = "it" if event.task else f"the tasks of {event.repository}" if event.repository else "all tasks"
    if event.kind is K.RESUMED:
        return f"the hold{name} on {scope} was lifted"
    return with_cause(
        f"{'the' if name else 'a'} hold{name} was put on {scope}{_until(event.detail)}", event.detail["reason"]
    )


def _quota(event: Event) -> str:
    left = f"{remaining:,.12g}" if (remaining := event.detail["remaining"]) > 0 else "no"
    return f"the worker kind {event.detail['kind']} has {left} quota left{_until(event.detail)}"


def _breaker_opened(event: Event) -> str:
    why = "stays paused, since its trial failed" if event.detail["failed_trials"] else "was paused, since its jobs fail"
    return f"the worker kind {event.detail['worker_kind']} {why}"


def _configured(event: Event) -> str:
    if (revision := event.detail["revision"]) == 1:
        return "the first configuration was put in force"
    changes = first_few([*_changes(event.detail.get("changes", ()))], NAMES_SHOWN)
    return with_cause(f"the configuration was changed, to revision {revision}", changes)


def _changes(changes: list[Detail]) -> Iterator[str]:
    for each in changes:
        if (after := each.get("after")) is None:
            yield f"{each['path']} was removed"
        elif isinstance(after, list | dict):
            yield f"{each['path']} was set anew"
        else:
            yield f"{each['path']} is now {after if isinstance(after, str) else json.dumps(after)}"


def _landing(event: Event) -> str:
    told = event.detail
    names = told.get("conflicts", ()), told.get("failing_checks", ())
    return f"{_request(told)}: {status_words(LandingStatus(told['status']), *names, told.get('waits_for'))}"


def _stuck(event: Event) -> str:
    code = event.detail.get("code")
    return f"it needs a person: {describe_escalation(code) if code else meaning_of(event.detail['reason'])}"


def _said(words: str) -> Callable[[Event], str]:
    return lambda event: words.format_map(event.detail)


SENTENCES: Mapping[EventKind, Callable[[Event], str]] = {
    K.REGISTERED: _said("registered"),
    K.ADMITTED: _admitted,
    K.UPDATED: _updated,
    K.RESERVED: lambda e: f"{_job(e.detail['role'], e.detail['fix_round'])} started on {e.detail['worker_kind']}",
    K.LAUNCHED: _said("its job is being sent"),
    K.SETTLED: lambda e: _DELIVERIES[e.detail["status"]],
    K.REPORTED: lambda e: (
        f"its job handed in a {'passing' if e.detail['verdict'] == Verdict.PASS else 'blocking'} report"
    ),
    K.SPENT: _spent,
    K.JOB_ENDED: _job_ended,
    K.RECORDED: _recorded,
    K.ENROLLED: _said("a worker was enrolled for it"),
    K.RESOLVED: _said("a worker's enrollment was ended"),
    K.EVIDENCE: _said("a specialist's report on {domain} was added"),
    K.READBACK: lambda e: with_cause(f"its {e.detail['phase']} was confirmed", e.detail["evidence"]),
    K.OBSTRUCTED: lambda e: with_cause(
        f"it cannot go on, since {meaning_of(e.detail['reason'])}", e.detail.get("problem")
    ),
    K.MOVED: _moved,
    K.ESCALATED: lambda e: f"stuck: {describe_escalation(e.detail.get('code'))}",
    K.RETRIED: _retried,
    K.CLOSED: _closed,
    K.REOPENED: _reopened,
    K.HELD: _hold,
    K.RESUMED: _hold,
    K.ALLOWED: lambda e: with_cause(f"let past the limits{_until(e.detail)}", e.detail["reason"]),
    K.REVOKED: _said("no longer let past the limits"),
    K.QUOTA: _quota,
    K.BREAKER_OPENED: _breaker_opened,
    K.BREAKER_CLOSED: _said("the pause of the worker kind {worker_kind} has ended"),
    K.CONFIGURED: _configured,
    K.CANCELLED: lambda e: _said(
        "the run {run} in the pool {pool} was cancelled" if e.detail else "its job was cancelled"
    )(e),
    K.PUSHED: _said("its work was pushed to {branch}"),
    K.REQUESTED: lambda e: f"{_request(e.detail)} was put up for a merge into {e.detail['base']}",
    K.WORKSPACE_REMOVED: _said("its workspace on {host} was removed"),
    K.WORK_KEPT: _said("work that never reached the forge was kept on {host}"),
    K.LANDING: _landing,
    K.BASE_MERGED: _said("its base was merged into its branch"),
    K.MERGE_REFUSED: lambda e: with_cause("the forge refused to merge it", e.detail["problem"]),
    K.REPORT_POSTED: _said("the report of round {round} was posted on its pull request"),
    K.STUCK: _stuck,
    K.AWAITS_PERSON: _landing,
    K.TROUBLE: lambda e: with_cause(TROUBLES[e.detail["cause"]].format(e.detail["subject"]), e.detail.get("problem")),
    K.TROUBLE_ENDED: lambda e: _MENDED[e.detail["cause"]].format(e.detail["subject"]),
}
