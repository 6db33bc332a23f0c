from datetime import UTC, datetime

import click

from wipgate.policy import Decision, decide_capacity
from wipgate.policy._names import repository_name, task_name

from ..._errors import accepted
from ..._messages.decision import describe_decision
from .. import exits
from ..opening import open_gate
from ..options import command, now_option, repository_option, task_argument
from ..output import show


@command()
@task_argument
@repository_option
@click.option("--config", "configs", multiple=True, metavar="FILE", help="The foreman's configuration.")
@click.option("--foreman-state", metavar="FILE", help="Decide from this state of a foreman, with no store.")
@now_option
def capacity(
    task: str, repository: str | None, configs: tuple[str, ...], foreman_state: str | None, now: datetime | None
) -> int:
    """Say whether capacity lets a task start, and write nothing.

    Exits 0 if it may start and 75 if it must wait. Only `start` holds a slot.
    """
    if foreman_state is None and not configs:
        decision = open_gate().capacity(task, repository=repository, now=now)
    elif foreman_state is not None and configs and repository is not None:
        decision = _from_foreman(task, repository, configs, foreman_state, now or datetime.now(UTC))
    else:
        raise click.UsageError("To decide from a foreman's files, give all of --config, --foreman-state and --repo")
    verdict = "may start" if decision else "must wait"
    show(decision, lambda _: f"{task}: {verdict} ({decision.reason}): {describe_decision(decision)}")
    return exits.DONE if decision else exits.MUST_WAIT


def _from_foreman(task: str, repository: str, configs: tuple[str, ...], state: str, now: datetime) -> Decision:
    from ..._files.config import load_together
    from ...foreman._files import read_snapshot

    task, repository = accepted(task_name(task)), accepted(repository_name(repository))
    config = load_together(configs)
    return decide_capacity(read_snapshot(state), config.backpressure, task=task, repository=repository, now=now)
