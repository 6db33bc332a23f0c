"""git, kept from the caller's settings and from whatever a checkout would have it run."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL

from .capture import OUTPUT_BYTES_MAX, Captured, capture
from .child import environment

# A partial clone must not fetch what it lacks, and only a recent git knows GIT_NO_LAZY_FETCH.
OFFLINE = {"GIT_ALLOW_PROTOCOL": ""}

# Before 2.36, git would take a monitor of "false" for a program to run.
_QUIET = {"core.hooksPath": os.devnull, "core.fsmonitor": "", "gc.auto": "0", "maintenance.auto": "false"}
# Before 2.31, git ignores settings in the environment without a word. It does refuse this option, which is as old.
_NEW_ENOUGH = "--config-env=core.hooksPath=GIT_CONFIG_VALUE_0"


def git(
    folder: Path | str,
    arguments: Sequence[str],
    *,
    seconds: float,
    settings: Mapping[str, str] | None = None,
    variables: Mapping[str, str] | None = None,
    guarded: bool = False,
    stdin: int = DEVNULL,
    out_bytes_max: int = OUTPUT_BYTES_MAX,
) -> Captured:
    """Run git in the repository at `folder` itself, never in one above it."""
    env = git_environment(folder, settings) | dict(variables or {})
    command = ["git", _NEW_ENOUGH, *arguments]
    done = capture(
        command, seconds=seconds, env=env, cwd=folder, guarded=guarded, stdin=stdin, out_bytes_max=out_bytes_max
    )
    if done.status and _NEW_ENOUGH.encode() in done.err:
        return done._replace(err=b"this git is too old. Install 2.31 or later.")
    return done


def git_environment(folder: Path | str, settings: Mapping[str, str] | None = None) -> dict[str, str]:
    """Settings go by the environment, which other users cannot read."""
    variables = {name: value for name, value in environment().items() if not name.startswith("GIT_")}
    pairs = (_QUIET | dict(settings or {})).items()
    for index, (key, value) in enumerate(pairs):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables | {
        "GIT_CONFIG_COUNT": str(len(pairs)),
        "GIT_CEILING_DIRECTORIES": os.path.dirname(os.path.realpath(folder)),
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_TERMINAL_PROMPT": "0",
        "LC_ALL": "C",
    }
