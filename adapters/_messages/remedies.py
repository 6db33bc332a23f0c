"""A remedy as words and commands. Every view renders it here."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from attrs import evolve

from wipgate.policy._readiness import FOR_OTHER_TASKS, Action, Offer, Remedy, Setting
from wipgate.policy._status import TaskDetails
from wipgate.policy._tasks import Cause, Claim, LandingStatus, Seen

from .commands import DELIVERIES, OUTCOMES, addressed, command, resume_command
from .text import duration, moment

A = Action


class Saying(NamedTuple):
    """If its command records a fact, its `words` say when that is true.

    A command is not `pasted` if a part must be filled in, or if it ends work that had better finish.
    """

    words: str
    command: Callable[[Remedy], str] | None = None
    pasted: bool = True


def _on(words: str, *more: str, **options: str) -> Callable[[Remedy], str]:
    """A command whose first argument is the remedy's subject."""
    return lambda step: command(words, str(step.subject), *more, **options)


def _resume(step: Remedy) -> str:
    return resume_command(step.subject, step.hold)


def _configure(_: Remedy) -> str:
    return command("configure", "FILE")


def _bind(step: Remedy) -> str:
    return command("evidence", str(step.task), str(step.subject), step.file or "FILE")


def _read_back(step: Remedy) -> str:
    return command("readback", str(step.task), str(step.subject), evidence="Confirmed by the operator.")


def _drop_dependencies(step: Remedy) -> str:
    return command("admit --again", str(step.subject), after=step._kept, without=None if step._kept else "after")


SAYINGS: Mapping[Action, Saying] = {
    A.REGISTER: Saying("if {subject} is the right name, make that task known", _on("register")),
    A.ADMIT: Saying("admit {subject}", _on("admit")),
    A.NAME_REPOSITORY: Saying("admit {subject} to its repository", _on("admit", repo="REPO"), pasted=False),
    A.ADMIT_AGAIN: Saying("accept the inputs of {subject} as they are now", _on("admit --again")),
    A.REOPEN: Saying("reopen {subject}, which was abandoned", _on("admit --again")),
    A.DROP_EXCLUSIONS: Saying("drop the exclusions of {subject}", _on("admit --again", without="exclude-kind")),
    A.DROP_DEPENDENCIES: Saying("let {subject} go without what it waits for", _drop_dependencies),
    A.LEAVE_LANE: Saying("take {subject} out of its lane", _on("admit", without="lane")),
    A.RESTORE: Saying("restore {subject}"),
    A.MAKE_READABLE: Saying("restore {subject}, or ask on its host"),
    A.BIND_EVIDENCE: Saying("bind the report on {subject}", _bind),
    A.RESUME: Saying("lift the hold on {subject}", _resume),
    A.RESUME_ALL: Saying("lift the hold on all tasks", _resume),
    A.RESUME_KIND: Saying(
        "mend what makes the jobs of {subject} fail, then end its pause",
        lambda step: command("resume", kind=step.subject),
    ),
    A.START: Saying("start {subject}", _on("start")),
    A.REPLAN: Saying("start {subject} with a new plan", _on("start --replan")),
    A.START_FROM_EXECUTOR: Saying(
        "start it from inside the executor {subject}", lambda step: command("start", str(step.task))
    ),
    A.RUN_QUEUE: Saying(
        "the job of {subject} is in the queue, and needs a worker", lambda _: "wipgate work -- COMMAND", pasted=False
    ),
    A.RUN_IN_WORKSPACE: Saying(
        "the job of {subject} is in the queue, and needs a worker with workspaces",
        lambda _: "wipgate work --forge-base URL --workspace -- COMMAND",
        pasted=False,
    ),
    A.SETTLE: Saying("record whether {subject} reached its worker", _on("settle", DELIVERIES), pasted=False),
    A.SETTLE_NOT_SENT: Saying("if {subject} never went out, record that", _on("settle", "not_sent")),
    A.FINISH_JOB: Saying(
        "when the job {subject} ends, report it, with --lost if its worker died",
        _on("report", "FILE", verdict="pass|blocking"),
        pasted=False,
    ),
    A.CANCEL_JOB: Saying("end the job {subject}", _on("cancel")),
    A.GIVE_UP: Saying("see that the worker of {subject} is gone, then give it up", _on("report --lost")),
    A.RESOLVE: Saying("once its worker is gone, end the enrollment {subject}", _on("resolve")),
    A.RETRY: Saying("look into what stopped {subject}, then retry it", _on("retry")),
    A.NEW_ROUND: Saying("send {subject} back to implement", _on("retry --new-round")),
    A.GIVE_FEEDBACK: Saying("send {subject} back with your answer", _on("retry", feedback="@FILE"), pasted=False),
    A.READ_BACK: Saying("once you have seen that the {subject} of {task} is done, record that", _read_back),
    A.PUBLISH: Saying("work --workspace on {subject} publishes {task}, once the forge answers"),
    A.OPEN_REQUEST: Saying("open a pull request for {subject}"),
    A.PUSH_AGAIN: Saying("push the branch of {subject} again"),
    A.RESOLVE_CONFLICT: Saying("merge the base into the branch of {subject}, and push that"),
    A.ANSWER_REVIEW: Saying("have the reviewer of {subject} approve it, or withdraw the review or /agent comment"),
    A.MEND_CHECKS: Saying("push a fix to the branch of {subject}, or run its checks again"),
    A.MEND_BASE: Saying("mend the base of {subject}, then see that its branch takes that in"),
    A.FINISH_CHECKS: Saying("run the checks of {subject} again, or correct their names in task_landing.checks"),
    A.MEND_READING: Saying("see that the forge answers, and the token may read the checks and reviews of {subject}"),
    A.MERGE_REQUEST: Saying("review and merge {request}"),
    A.MERGE_BY_HAND: Saying("merge {subject} yourself"),
    A.WAIT_LONGER: Saying("give {subject} two more hours", _on("retry")),
    A.CLOSE_MERGED: Saying("once {subject} is merged, record that", _on("close", outcome="merged")),
    A.ABANDON: Saying("give up {subject}", _on("close", outcome="abandoned")),
    A.FINISH_TASK: Saying("finish {subject}{age}"),
    A.MERGE_DEPENDENCY: Saying("merge {subject}, which it comes after{age}"),
    A.ALLOW: Saying(
        "if {subject} cannot wait for a task in flight to finish, let it past the limits",
        _on("allow", for_="1h", reason="It cannot wait."),
    ),
    A.WAIT: Saying("wait until {until}"),
    A.RECORD_QUOTA: Saying("once {subject} has quota again, record it", _on("quota", remaining="N"), pasted=False),
    A.RAISE_BUDGET: Saying(
        "raise the budget, by putting this in place of task_budgets[{subject}]", _configure, pasted=False
    ),
    A.RAISE_LIMITS: Saying("set these in the configuration", _configure, pasted=False),
    A.ADD_EXCEPTION: Saying(
        "put this in backpressure.exceptions, in place of any other for the task", _configure, pasted=False
    ),
    A.FINISH_RUN: Saying("let {subject} finish{age}, or end it", _on("cancel"), pasted=False),
    A.CANCEL_RUN: Saying("take {subject} out of the queue{age}", _on("cancel")),
    A.CHECK_STORE: Saying("find the damage, then restore the store", lambda _: command("check")),
    A.SHOW: Saying("see what {subject} needs", _on("show")),
}
_AGES = {A.FINISH_RUN: "running", A.CANCEL_RUN: "waiting"}


def _saying(step: Remedy) -> Saying:
    saying = SAYINGS[step.action]
    if step.hold:
        return saying._replace(words="lift the hold ({hold.reason})")
    if isinstance(seen := step._request, Seen) and seen.status is not LandingStatus.AWAITING_REVIEW:
        if seen.status is not LandingStatus.READY_TO_MERGE:
            return saying._replace(words=f"once it is ready, {saying.words}")
        return saying if seen.detail else saying._replace(words="wipgate work merges {request}")
    if step.action is A.FINISH_JOB and step.claims:
        return saying._replace(words="let the job {subject} finish, or end it", command=_on("cancel"))
    return saying._replace(pasted=False) if step.action is A.BIND_EVIDENCE and step.file is None else saying


def words_of(step: Remedy) -> str:
    doing = _AGES.get(step.action, "in flight")
    age = "" if step.age_seconds is None else f" ({doing} for {duration(step.age_seconds)})"
    until = step.until and moment(step.until)
    parts = {"subject": step.subject, "task": step.task, "hold": step.hold, "request": _request(step)}
    return _saying(step).words.format(**parts, age=age, until=until)


def _url(step: Remedy) -> str | None:
    return step._request.url if isinstance(step._request, Seen) else None


def _request(step: Remedy) -> str:
    number = step._request and step._request.pull_request
    url = f" ({address})" if (address := _url(step)) else ""
    return f"{f'pull request #{number}' if number else 'the branch'} of {step.subject}{url}"


def edits_of(step: Remedy) -> list[str]:
    """The lines to put into the configuration."""
    entry = step.budget or step.exception
    return [json.dumps(dict(entry), ensure_ascii=False)] if entry else [_setting(each) for each in step.settings]


def commands_of(step: Remedy) -> list[str]:
    if typed := _saying(step).command:
        return [typed(step)]
    outcome = "merged" if step.action is A.MERGE_DEPENDENCY else OUTCOMES
    # `sync` closes a task that has a request.
    claims = (each for each in step.claims if not (step._request and each.cause is Cause.NOT_CLOSED))
    return [freeing_command(str(step.subject), claim, outcome) for claim in claims]


def freeing_command(task: str, claim: Claim, outcome: str = OUTCOMES) -> str:
    if claim.cause is Cause.NOT_CLOSED:
        return command("close", task, outcome=outcome)
    action = A.CANCEL_JOB if claim.cause is Cause.RUNNING_JOB else A.SETTLE if claim.status else A.RESOLVE
    return commands_of(Remedy(action, claim.id))[0]


def offers(steps: Sequence[Remedy]) -> tuple[Offer, ...]:
    """Only one choice is for pasting: the first that begins with a whole command."""
    choices = [step for step in steps if not step._instead], [step for step in steps if step._instead]
    pasted = set(next(filter(None, (list(takewhile(_can_be_pasted, choice)) for choice in choices)), ()))
    return tuple(dict.fromkeys(offer for step in steps for offer in _offers(step, pasted=step in pasted)))


def for_store(found: Iterable[Offer], store: str | None) -> tuple[Offer, ...]:
    return tuple(evolve(each, command=each.command and addressed(each.command, store)) for each in found)


def with_store(found: TaskDetails, store: str | None) -> TaskDetails:
    commands = tuple(addressed(each, store) for each in found.next)
    return evolve(found, next=commands, offers=for_store(found.offers, store))


def in_a_line(offer: Offer) -> str:
    return ": ".join(filter(None, [offer.text, offer.command]))


def describe_offers(found: Iterable[Offer]) -> Iterator[str]:
    """A line that starts with `$` can be pasted."""
    for each in found:
        yield from (each.text, f"$ {each.command}") if each.pasteable else [in_a_line(each)]


def _can_be_pasted(step: Remedy) -> bool:
    saying = _saying(step)
    return step.action in FOR_OTHER_TASKS or (saying.pasted and saying.command is not None)


def _offers(step: Remedy, *, pasted: bool) -> Iterator[Offer]:
    text = ": ".join([f"{'or ' * step._instead}{words_of(step)}", *edits_of(step)])
    typed = _saying(step).command
    line = typed(step) if typed else None
    yield Offer(step.action, step.subject, text, line, pasted and line is not None, url=_url(step))
    if step.action in FOR_OTHER_TASKS:
        theirs = [each for each in offers(step._through) if each.pasteable or each.action is A.MERGE_REQUEST]
        yield from theirs or offers([Remedy(A.SHOW, step.subject)])


def _setting(setting: Setting) -> str:
    path = ".".join(json.dumps(key) if "/" in key or "." in key else key for key in setting.path)
    return f"{path}: {setting.after}  # {'as now' if setting.after == setting.before else f'now {setting.before}'}"
