"""The commands that add to a task's record."""

from typing import Any

import click

from wipgate.policy._tasks import BRIEF_BYTES_MAX, Cause, Outcome, OutcomeName, Settlement, TaskSummary

from ..._gate.gate import Gate
from ..._gate.lookup import unknown_among
from ..._messages.reasons import meaning_of
from ..._messages.remedies import freeing_command
from ..._messages.tasks import describe_claim
from ..opening import for_pasting, open_gate, open_named_store
from ..options import command, fix_round_option, link_options, read_input, repository_option, task_argument
from ..output import say, show, warn

_LISTS = {"policy": "policies", "after": "after", "specialist": "specialists", "exclude-kind": "exclude_kinds"}
_TEXTS = ("lane", "brief", "base")


def show_task(summary: TaskSummary, news: str) -> None:
    def as_text(_: TaskSummary) -> None:
        place = "in integration" if summary.integration else "in flight" if summary.in_flight else "holds no slot"
        say(f"{summary.task}: {news}; {'still ' if summary.outcome and summary.in_flight else ''}{place}")
        for claim in summary.claims if summary.outcome else ():
            is_stopping = claim.cause is Cause.RUNNING_JOB and summary.outcome is Outcome.ABANDONED
            typed = for_pasting(freeing_command(summary.task, claim))
            way = "it is being stopped" if is_stopping else f"free it with: {typed}"
            say(f"  {describe_claim(claim)}; {way}")
        for id in set(summary.running).difference(claim.id for claim in summary.claims) if summary.outcome else ():
            say(f"  job {id} has not ended; end it with: {for_pasting(f'wipgate cancel {id}')}")

    show(summary, as_text)


@command()
@task_argument
@repository_option
@click.option("--brief", metavar="TEXT|@FILE", help="What the task is about, for its workers. @- reads standard input.")
@click.option("--priority", type=int, metavar="N", help="Higher goes first in the queue; 0 by default.")
@click.option("--lane", metavar="NAME", help="Tasks of one repository and lane are in flight one at a time.")
@click.option("--again", is_flag=True, help="Admit it anew, as its next generation. This reopens a closed task.")
@click.option(
    "--profile",
    type=click.Choice(["full", "bounded", "reviewed"]),
    help="Take it through review and release; bounded has no tester, and reviewed only a reviewer.",
)
@click.option("--base", metavar="BRANCH", help="What its workspace begins at, if not the default branch.")
@click.option("--checkout", metavar="DIR", help="Its git checkout, which must stay at the accepted head.")
@click.option("--policy", "policies", multiple=True, metavar="FILE", help="A file that must not change. Repeatable.")
@click.option("--contract", metavar="FILE", help="The task's contract, which must not change.")
@click.option("--after", multiple=True, metavar="TASK", help="A task that must be merged first. Repeatable.")
@click.option(
    "--specialist",
    "specialists",
    multiple=True,
    metavar="DOMAIN",
    help="Wait for a specialist's report on this. Repeatable.",
)
@click.option(
    "--exclude-kind",
    "exclude_kinds",
    multiple=True,
    metavar="KIND",
    help="A worker kind that must not get it. Repeatable.",
)
@click.option("--executor", metavar="NAME", help="Who starts it; by default the one that you run under, or default.")
@click.option(
    "--without",
    multiple=True,
    type=click.Choice([*_LISTS, *_TEXTS]),
    help="Drop its lane or brief; with --again, its base or its inputs of this sort.",
)
@link_options
def admit(task: str, without: tuple[str, ...], **request: Any) -> None:
    """Put a task in the queue and capture its inputs, without taking a slot.

    With --again its files are captured anew, and an option that is not given stays as it was.
    --brief, --priority, --lane, --branch and --pull-request may be given at any time, without --again.
    """
    if (brief := request["brief"]) and brief.startswith("@"):
        request["brief"] = read_input(brief[1:], BRIEF_BYTES_MAX)
    request |= {option: request[option] or "" for option in without if option in _TEXTS}
    dropped = {_LISTS.get(option) for option in without}
    given = {name: value for name, value in request.items() if value != () or name in dropped}
    store = open_named_store()
    summary = Gate(store).admit(task, **given)
    closed = f", and closed as {summary.outcome}" if summary.outcome else ""
    show_task(summary, f"admitted to {summary.repository} as generation {summary.generation}{closed}")
    # A task may be named before it is admitted, but a mistyped name would cost the night.
    if unknown := unknown_among(store, request["after"]):
        warn(f"{summary.task}: {meaning_of('dependency_unverified', unknown)}, so it cannot start yet")


@command()
@task_argument
@repository_option
def register(task: str, repository: str | None) -> None:
    """Make a task known before its inputs are.

    It shows in the view, and others can come after it. It starts only after `admit`.
    """
    show_task(open_gate().register(task, repository=repository), "registered")


@command()
@click.argument("dispatch")
@click.argument("status", type=click.Choice(["applied", "not_sent", "sent_but_not_started"]))
def settle(dispatch: str, status: Settlement) -> None:
    """Record whether a reserved job reached its worker.

    applied and not_sent are final. After not_sent the job may be started again.
    """
    show_task(open_gate().settle(dispatch, status), f"{dispatch} is {status}")


@command()
@task_argument
@click.option("--role", required=True, help="Such as developer, reviewer or tester.")
@repository_option
@fix_round_option
def record(task: str, role: str, repository: str | None, fix_round: int) -> None:
    """Count work that was dispatched elsewhere.

    It is never refused for capacity.
    """
    summary = open_gate().record(task, role=role, repository=repository, fix_round=fix_round)
    show_task(summary, f"recorded {role} work")


@command()
@task_argument
@click.option("--dispatch", metavar="ID", help="The job that the worker does.")
def enroll(task: str, dispatch: str | None) -> None:
    """Attach a worker to a task, and print the enrollment's id.

    The task counts, even when closed, until the enrollment is resolved.
    """
    id = open_gate().enroll(task, dispatch=dispatch)
    show({"schema_version": 1, "task": task, "enrollment": id}, lambda _: id)


@command()
@click.argument("enrollment")
def resolve(enrollment: str) -> None:
    """Detach a worker: end its enrollment."""
    show_task(open_gate().resolve(enrollment), f"{enrollment} is resolved")


@command()
@task_argument
@click.option("--outcome", required=True, type=click.Choice(["merged", "abandoned"]), help="How it ended.")
def close(task: str, outcome: OutcomeName) -> None:
    """Record that a task has ended, which frees its slot."""
    show_task(open_gate().close_task(task, outcome=outcome), f"closed as {outcome}")
