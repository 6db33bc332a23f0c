"""A folder of bare repositories as the target, with the user's command run on each new commit."""

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from wipgate.policy._freshness import NOT_PRIMARY, Answer, Candidate, Identity, Outcome, hook_outcome

from .._errors import WipgateError
from .._files.paths import absolute
from .._forge.client import ApiForge, Head, checked_repository
from .._system.capture import capture
from .._system.child import environment, require_program
from .._system.locks import locked
from . import _bare
from ._target import DEFAULT_LABEL, UNREACHABLE, UNUSED, TargetError, read_marker, write_marker

# Clearing up may go on this long past the deadline.
GRACE_SECONDS = 0.3


class Mirror:
    def __init__(
        self, folder: str, forge: ApiForge, owner: str, label: str | None, command: Sequence[str] | None
    ) -> None:
        self._folder = Path(absolute(folder))
        self._forge, self._owner, self._label = forge, owner, label or DEFAULT_LABEL
        # The command runs in the export, where a relative path would name a file from the forge.
        self._command = [require_program(command), *command[1:]] if command else None
        self._verified: tuple[str, Identity] | None = None

    def identify(self, deadline: float, *, create: bool) -> tuple[str, Identity]:
        try:
            if os.path.lexists(self._folder / ".git"):
                raise TargetError(NOT_PRIMARY, f"{self._folder} is a working checkout. Give the mirror its own folder.")
            if create and read_marker(self._folder) is None:
                write_marker(self._folder, self._label, deadline - time.monotonic())
            self._verified = read_marker(self._folder)
            return self._verified or (UNUSED, Identity(True, self._label))
        except OSError as error:
            cause = error.strerror or "it stayed locked"
            raise TargetError(UNREACHABLE, f"The mirror {self._folder} cannot be used: {cause}.") from error

    def repositories(self, deadline: float) -> list[Candidate]:
        return [Candidate(each.name) for each in self._forge.repositories(self._owner, deadline) if not each.archived]

    def backing_times(self, repositories: list[str], deadline: float) -> dict[str, datetime]:
        return {}

    def reconcile(self, repository: str, head: Head, fire_id: str, deadline: float) -> Answer:
        checked_repository(repository)
        # No forge has such an owner, and its folder could be taken for the marker or for a checkout's .git.
        if repository.startswith("."):
            raise WipgateError("invalid_repository", f"The owner of {repository} must not begin with a dot.")
        self._still_verified()
        place, commit = self._folder / repository, str(head.commit)
        bare = Path(f"{place}.git")
        try:
            place.parent.mkdir(exist_ok=True)
            # Other jobs may share the mirror.
            with locked(f"{place}.lock", deadline - time.monotonic()):
                derived = _bare.fetch(bare, self._forge, head.repository, commit, deadline)
                outcome, reason, detail = Outcome.APPLIED, None, None
                if self._command and derived == commit:
                    variables = {"REPOSITORY": repository, "COMMIT": commit, "BARE": str(bare), "FIRE": fire_id}
                    outcome, reason, detail = _run_hook(self._command, bare, commit, variables, self._forge, deadline)
            return Answer(
                outcome=outcome,
                identity=self._still_verified(),
                reason=reason,
                detail=detail,
                expected_commit=commit,
                derived_commit=derived,
            )
        except OSError as error:
            cause = error.strerror or "another job kept it locked"
            raise WipgateError("mirror_unwritable", f"{bare} cannot be written: {cause}.") from error

    def close(self) -> None:
        pass

    def _still_verified(self) -> Identity:
        marker = read_marker(self._folder)
        if marker is None or marker != self._verified:
            raise TargetError(NOT_PRIMARY, f"The marker of {self._folder} changed during the fire.")
        return marker[1]


def _run_hook(
    command: Sequence[str], bare: Path, commit: str, variables: Mapping[str, str], forge: ApiForge, deadline: float
) -> tuple[Outcome, str, str]:
    """The outcome, reason and detail of the command in an export of the commit. The caller holds the lock."""
    # A fire that is killed cannot clear up, so the exports have a place that the next one knows.
    exports = bare.with_suffix(".export")
    _remove(exports, deadline)
    exports.mkdir(mode=0o700, exist_ok=True)
    try:
        scratch = tempfile.mkdtemp(dir=exports)
        tree = _bare.export(bare, commit, Path(scratch), deadline)
        env = forge.without_token(environment())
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
