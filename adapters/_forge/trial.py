"""What `work` tries at its start, so that a plain "no" comes before any agent has run."""

import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from wipgate.policy._workspace import Refused, failure_of

from .._errors import InputError
from .._workspace import Remote, check_git
from .._workspace.git import Git
from .client import ApiForge, as_input
from .forge import Forge, ForgeAway
from .looks import issue_look

TRIAL_SECONDS = 15.0


def try_out(forge: Forge, repositories: Iterable[str]) -> None:
    """It writes nothing to the forge. An outage ends it with no verdict, and so does a forge that is slow."""
    check_git()
    with suppress(ForgeAway):
        forge.try_access(time.monotonic() + TRIAL_SECONDS)
        for repository in repositories:
            forge.try_repository(repository, time.monotonic() + TRIAL_SECONDS)
            _try_pushing(forge.remote(repository), forge.push_advice)


def try_issues(forge: ApiForge, repositories: Iterable[str], label: str) -> None:
    """Raises `InputError` unless each has the label, and issues that the token may read. An outage is no verdict."""
    with suppress(ForgeAway):
        for repository in repositories:
            with as_input(f"Check the name {repository}, and that the token may read that repository and its issues."):
                issue_look(forge, repository, time.monotonic() + TRIAL_SECONDS).require_label(label)


def _try_pushing(remote: Remote, advice: str) -> None:
    """A push of nothing. Only that tells of a token's own rights, which may be fewer than its user's."""
    with tempfile.TemporaryDirectory(prefix="wipgate-") as folder:
        git = Git(Path(folder, "empty.git"), remote.hidden)
        git("init", "--quiet", "--bare", "--template=")
        done = git.attempt(
            ["push", "--dry-run", "--", remote.url, "refs/nothing/*:refs/nothing/*"],
            settings=remote.all_settings(),
            variables=remote.all_variables(),
            seconds=TRIAL_SECONDS,
        )
    if done.status is None:
        raise ForgeAway("forge_away", git.words(done))
    if done.status and isinstance(failure := failure_of(git.words(done)), Refused):
        raise InputError("forge_refused", f"git may not push to {remote.address} ({failure.words}). {advice}")
