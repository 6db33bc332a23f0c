"""Alerts, for someone who reads them on a phone and knows none of our codes."""

import re
from collections.abc import Iterable, Iterator

from attrs import evolve

from wipgate.policy._alerts import Cause
from wipgate.policy._log import Event, EventKind
from wipgate.policy._readiness import Action, Offer, Remedy, State
from wipgate.policy._status import TaskDetails
from wipgate.policy._tasks import WORKER_BLOCKED, JobOutcome, LandingStatus, StuckReason, Verdict

from .commands import addressed, command
from .events import TROUBLES
from .landing import NAMES_SHOWN
from .reasons import describe_escalation, meaning_of
from .remedies import offers
from .rows import describe_cause
from .text import first_few, printable

QUOTED_LETTERS_MAX = 600
OFFERS_SHOWN = 5
CHANGED = "That has changed since."

AWAITED = {LandingStatus.AWAITING_REVIEW: "awaits your review", LandingStatus.READY_TO_MERGE: "is ready for your merge"}
_ADVICE = {
    Cause.FORGE: "See to the forge and its token; work goes on by itself",
    Cause.DISK: "Make room there; work goes on by itself",
    Cause.BUDGET: "Raise it, or see when it has room again",
    Cause.QUOTA: "See when it is back",
}
# What chat services take for the start of a mention: @everyone, <@U123>, <!here>.
_MENTION = re.compile(r"[@!](?=[\w&])")


def describe_alert(event: Event, task: TaskDetails | None, store: str | None) -> tuple[str, str]:
    """A headline, and the lines below it. `task` is as it stands now, and `store` is for the commands."""
    told, lines = event.detail, list[str | None]()
    if event.kind is EventKind.TROUBLE:
        what, advice = TROUBLES[told["cause"]].capitalize(), _ADVICE.get(told["cause"])
        steps = [Offer(Action.SHOW, None, advice, command("status"), True)] if advice else []
        steps = steps or [*offers([Remedy(Action.RESUME_KIND, told["subject"])])]
        headline, lines = what.format(told["subject"]), [_cut(told.get("problem") or "")]
    elif event.kind is EventKind.AWAITS_PERSON:
        number = f" (pull request {told['pull_request']})" if told["pull_request"] else ""
        headline, steps = f"{event.task}{number} {AWAITED[told['status']]}", []
        branch = task.link.branch if task and task.link else None
        is_past = task is not None and task.state is not State.LANDING
        lines = [CHANGED if is_past else None, told["url"] or (branch and f"Its branch is {branch}.")]
    else:
        is_so = task is not None and (task.state, task.reason) == (State.STUCK, told["reason"])
        headline = f"{event.task} needs you: {_why(event, task if is_so else None)}"
        lines = [*_circumstances(task)] if task and is_so else [CHANGED if task else None]
        steps = _steps(task) if task and is_so else [*offers([Remedy(Action.SHOW, event.task)])]
    said = [_as_text(line) for each in lines if each for line in each.splitlines()]
    return _as_text(headline), "\n".join([*said, *(_as_step(each, store) for each in steps)])


def joined(alerts: Iterable[tuple[str, str]], letters_max: int) -> tuple[str, str, int]:
    """The title and body of one message, and how many of the alerts it has: as many as fit, and at least one."""
    headlines, body = list[str](), ""
    for headline, lines in alerts:
        longer = f"{body}\n\n{headline}.\n{lines}".strip()
        if headlines and len(longer) > letters_max:
            break
        headlines, body = [*headlines, headline], longer
    title = headlines[0] if len(headlines) == 1 else f"{len(headlines)} things need you"
    return f"wipgate: {title}", body, len(headlines)


def _why(event: Event, task: TaskDetails | None) -> str:
    """`task` is given if it is still stuck so. Others' longer words get lines of their own."""
    if task:
        return describe_cause(task._why)
    return describe_escalation(code) if (code := event.detail.get("code")) else meaning_of(event.detail["reason"])


def _circumstances(task: TaskDetails) -> Iterator[str | None]:
    for job in task.jobs[-1:]:
        report = next((each.text for each in task.reports if each.dispatch == job.dispatch), job.report)
        if job.verdict is Verdict.BLOCKING and report:
            yield f"The agent says: {_cut(report)}"
        elif job.outcome is not JobOutcome.SUCCEEDED:
            yield job.problem and _cut(job.problem)
            yield job.last_lines and f"Its last line: {_cut(job.last_lines.splitlines()[-1])}"
    if task.workspace and task.workspace.problem:
        yield _cut(task.workspace.problem)
    if landing := task.landing:
        for what, names in (("Failing checks", landing.failing_checks), ("Conflicts in", landing.conflicts)):
            yield f"{what}: {_cut(first_few(names, NAMES_SHOWN))}" if names else None
        yield landing.detail if task.reason in (landing.status, StuckReason.MERGE_REFUSED) else None
    request = landing.url if landing else None
    yield request
    yield task.issue_url if not request or task.reason == StuckReason.BRIEF_CHANGED else None


def _steps(task: TaskDetails) -> list[Offer]:
    """Where the way on lies outside wipgate, there is still the way out."""
    found = list(task.offers[:OFFERS_SHOWN])
    if task.exception == WORKER_BLOCKED and found and found[0].action is Action.GIVE_FEEDBACK:
        is_posted = task.issue_url or (task.landing and task.landing.url)
        words = "answer there, in a comment that begins with /agent, or type" if is_posted else "answer it"
        return [evolve(found[0], text=words)]
    if not any(each.command for each in found):
        found += offers([Remedy(Action.ABANDON, task.task, instead=bool(found))])
    return found


def _as_step(offer: Offer, store: str | None) -> str:
    """To a shell, two quotes in a word are nothing. So the command still works, and mentions nobody."""
    words = _as_text(offer.text[0].upper() + offer.text[1:])
    if offer.command is None:
        return f"{words}."
    typed = addressed(offer.command, store).replace("--feedback @FILE", "--feedback 'YOUR ANSWER'")
    return f"{words}:\n" + _MENTION.sub(r"\g<0>''", printable(typed))


def _as_text(line: str) -> str:
    return _MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", printable(line.expandtabs()))


def _cut(text: str) -> str:
    """No line of it can pass for another alert, or for a command of ours."""
    short = text if len(text) <= QUOTED_LETTERS_MAX else f"{text[:QUOTED_LETTERS_MAX]}..."
    return "\n> ".join(short.strip().splitlines())
