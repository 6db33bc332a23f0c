"""The user's command, run in a temporary export of one commit."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from wipgate.policy._freshness import Outcome, hook_outcome

from .._forge.client import Forge
from .._system.capture import capture
from .._system.child import environment
from . import _bare

# Clearing up may go on this long past the deadline.
GRACE_SECONDS = 0.3


def run_hook(
    command: Sequence[str], bare: Path, commit: str, variables: Mapping[str, str], forge: Forge, deadline: float
) -> tuple[Outcome, str, str]:
    """The outcome, with its reason and detail. The caller holds the repository's lock."""
    # A fire that is killed cannot clear up, so the exports have a place that the next one knows.
    exports = bare.with_suffix(".export")
    _remove(exports, deadline)
    exports.mkdir(mode=0o700, exist_ok=True)
    try:
        scratch = tempfile.mkdtemp(dir=exports)
        tree = _bare.export(bare, commit, Path(scratch), deadline)
        # The caller may keep the token under a name of its own too.
        env = {name: value for name, value in environment().items() if not forge.shows_token(value)}
        env |= {f"WIPGATE_{name}": value for name, value in variables.items()}
        env |= {"PWD": str(tree), "GIT_CEILING_DIRECTORIES": scratch}
        done = capture(command, seconds=deadline - time.monotonic(), env=env, cwd=tree, guarded=True)
        late = time.monotonic() >= deadline
    finally:
        _remove(exports, deadline)
    if done.status is not None:
        outcome = hook_outcome(done.status)
        reason, words = f"hook_{outcome}", f"Exit {done.status}." if done.status >= 0 else f"Signal {-done.status}."
    elif late:
        outcome, reason, words = Outcome.FAILED, "deadline", "The command was ended at the deadline."
    else:
        outcome, reason, words = Outcome.FAILED, "hook_failed", "The command could not be run."
    return outcome, reason, f"{words} {forge.redacted(done.last_words)}".strip()


def _remove(folder: Path, deadline: float) -> None:
    """By a child, which a deadline can end. The command may have left folders that are read-only."""
    if os.path.lexists(folder):
        script = 'rm -rf -- "$0" || { chmod -R u+rwx "$0"; rm -rf -- "$0"; }'
        seconds = max(deadline - time.monotonic(), GRACE_SECONDS)
        capture(["/bin/sh", "-c", script, str(folder)], seconds=seconds, env=environment(), guarded=True)
