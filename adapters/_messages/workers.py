"""Each `work`, in words."""

from wipgate.policy._queue import Trouble, TroubleCause, WorkerState
from wipgate.policy._status import WorkerStatus

from .commands import command
from .text import moment

_STATES = {
    WorkerState.DRAINING: "it starts no further job",
    WorkerState.SUSPENDED: "its process is stopped",
    WorkerState.LOST: "it was killed, or its host is out of reach",
    WorkerState.UNKNOWN: "its lease cannot be probed",
}
_EFFECTS = {
    TroubleCause.FORGE: "Cannot sync {} since {}",
    TroubleCause.DISK: "No job has started since {1}",
    TroubleCause.NOTIFIER: "No alert has reached {} since {}",
}


def name_worker(worker: WorkerStatus) -> str:
    return f"{worker.host}, process {worker.pid}"


def describe_worker_state(worker: WorkerStatus) -> str:
    if worker.stopped_at:
        return f"stopped at {moment(worker.stopped_at)}"
    return f"{worker.state}: {_STATES[worker.state]}" if worker.state in _STATES else worker.state


def describe_absence(worker: WorkerStatus) -> str:
    why = f"it stopped at {moment(worker.stopped_at)}" if worker.stopped_at else _STATES[worker.state]
    return f"Its work was on {name_worker(worker)}: {why}."


def work_command(like: WorkerStatus | None) -> str:
    """The agent's command is not on record, since it may hold a secret."""
    if like is None:
        return "wipgate work -- COMMAND"
    chosen, jobs = like.selection, str(like.jobs_max) if like.jobs_max > 1 else None
    line = command("work", jobs=jobs, repo=chosen.repositories, role=chosen.roles, kind=chosen.kinds)
    return f"{line}{' --workspace --forge-base URL' * chosen.workspace} -- COMMAND"


def describe_selection(worker: WorkerStatus) -> str:
    chosen = worker.selection
    filters = {"--repo": chosen.repositories, "--role": chosen.roles, "--kind": chosen.kinds}
    return " ".join(f"{flag} {name}" for flag, names in filters.items() for name in names) or "any job"


def describe_trouble(trouble: Trouble) -> str:
    return f"{_EFFECTS[trouble.cause].format(trouble.subject, moment(trouble.since))}. {trouble.message}"
