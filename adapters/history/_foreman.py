from datetime import UTC, datetime
from pathlib import Path

from wipgate.policy._history import FOREMAN_BLIND_SPOTS, History, Unusable, spans_of_foreman_task

from .._files.paths import File
from ..foreman._files import read_state, with_repositories
from ..foreman._state import named_tasks
from ._rows import Row, history_of


def from_foreman(state_file: File) -> History:
    """Read the tasks in a Herdr foreman's state, dated by their assignments and closures. It takes no lock.

    Args:
        state_file: The foreman's state file.

    Raises:
        InputError: The file cannot be read, or has no usable task (`history_empty`, `history_unusable`).
    """
    path = Path(state_file)
    state, tasks = read_state(path)
    known = {records.task: records for records in with_repositories(tasks, state, path)}
    rows: list[Row] = []
    for task in sorted(named_tasks(state).union(known)):
        rows += spans_of_foreman_task(known[task]) if task in known else [Unusable(task, "it never started")]
    return history_of(
        rows,
        source=f"the foreman's state {path}",
        until=datetime.now(UTC),
        blind_spots=FOREMAN_BLIND_SPOTS,
        if_empty="It records no task yet.",
    )
