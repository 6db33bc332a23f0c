"""The commands that move a task through its phases."""

import click

from wipgate.policy._queue import REPORT_BYTES_MAX
from wipgate.policy._tasks import FEEDBACK_BYTES_MAX, ReadbackPhase, TaskSummary, VerdictName

from ..._errors import InputError
from ..opening import open_gate
from ..options import command, read_input, task_argument
from .admission import show_task


def _show_phase(summary: TaskSummary, news: str) -> None:
    correction = f", round {summary.correction}" if summary.correction else ""
    show_task(summary, f"{news}; phase {summary.phase}{correction}")


@command()
@click.argument("dispatch")
@click.argument("file", required=False)
@click.option("--verdict", type=click.Choice(["pass", "blocking"]), help="What the report in FILE concludes.")
@click.option("--lost", is_flag=True, help="Give the job up, because its worker died. It can then be started again.")
def report(dispatch: str, file: str | None, verdict: VerdictName | None, lost: bool) -> None:
    """End a job with its report, or give it up.

    The report is bound by its path and bytes, so keep it as it is, outside the checkout. With - as FILE it is
    read from standard input, and the store keeps it.
    """
    if lost and file is None and verdict is None:
        _show_phase(open_gate().give_up(dispatch), f"{dispatch} is given up")
    elif not lost and file is not None and verdict is not None:
        text = read_input(file, REPORT_BYTES_MAX) if file == "-" else None
        summary = open_gate().report(dispatch, None if file == "-" else file, verdict=verdict, text=text)
        _show_phase(summary, f"{dispatch} reported {verdict}")
    else:
        raise click.UsageError("Give either FILE and --verdict, or --lost")


@command()
@task_argument
@click.argument("domain")
@click.argument("file")
def evidence(task: str, domain: str, file: str) -> None:
    """Bind a specialist's report to a task."""
    show_task(open_gate().evidence(task, domain, file), f"bound the report on {domain}")


@command()
@task_argument
@click.argument("phase", type=click.Choice(["merge", "publish", "cleanup"]))
@click.option("--evidence", required=True, metavar="TEXT", help="Your own proof, such as the merge commit.")
def readback(task: str, phase: ReadbackPhase, evidence: str) -> None:
    """Record that a merge, a publication or a clean-up is done.

    The last one closes the task as merged.
    """
    _show_phase(open_gate().readback(task, phase, evidence=evidence), f"{phase} is done")


@command()
@task_argument
@click.option("--code", required=True, help="Why, in a word or two.")
def escalate(task: str, code: str) -> None:
    """Escalate a task: it gets no job until someone retries it."""
    _show_phase(open_gate().escalate(task, code=code), f"escalated as {code}")


@command()
@task_argument
@click.option("--new-round", is_flag=True, help="Go back to implement from any phase, as after a rebase.")
@click.option("--feedback", metavar="TEXT|@FILE", help="A text for its next job. A landing task gets a new round.")
def retry(task: str, new_round: bool, feedback: str | None) -> None:
    """End an escalation, or send a task back to its developer."""
    if feedback and feedback.startswith("@"):
        feedback = read_input(feedback[1:], FEEDBACK_BYTES_MAX)
    try:
        retried = open_gate().retry(task, new_round=new_round, feedback=feedback)
    except InputError as error:
        if error.code != "wrong_phase" or new_round or feedback:
            raise
        raise InputError(error.code, f"{error} For that, add --feedback TEXT or --new-round.") from None
    _show_phase(retried, "retried")
