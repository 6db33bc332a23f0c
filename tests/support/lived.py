"""A simulated history in a real store, and a terminal in which to paste what the advice offers."""

import os
from datetime import UTC, datetime
from pathlib import Path

from wipgate.adapters import Gate

from . import WIPGATE, run
from .postgres import PASSWORD


def live_through(history, store, **config):
    """Its tasks happen again with no limits, so that it ends now."""
    steps = ("started_at", "integration_at", "closed_at")
    events = sorted(
        (at, order, span.task, span.repository)
        for span in history.tasks
        for order, step in enumerate(steps)
        if (at := getattr(span, step))
    )
    shift, now = datetime.now(UTC) - history.until, events[0][0]
    with Gate.open(store, clock=lambda: now + shift) as gate:
        gate.configure(config or {"executor": {"maxConcurrent": 1}})
        for now, order, task, repository in events:  # noqa: B007
            if steps[order] == "closed_at":
                gate.close_task(task, outcome="merged")
            else:
                with gate.dispatch(task, repository=repository, role="reviewer" if order else "developer"):
                    pass


def paste(text, folder):
    """Into a shell in a new folder, where no variable names the store. No printed command has a password."""
    folder.mkdir()
    env = {"PATH": f"{Path(WIPGATE).parent}:{os.environ['PATH']}", "XDG_STATE_HOME": str(folder)}
    env["PGPASSWORD"] = PASSWORD
    return run("env", "-u", "WIPGATE_STORE", "sh", "-ec", text, cwd=folder, env=env)
