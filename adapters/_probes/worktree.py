"""A checkout's head and whether it is clean, in two git processes that change and run nothing of it.

git looks into each submodule itself, and there a clean filter that only the submodule defines does run. Not looking
would call a dirty submodule clean.
"""

import os
import re
import time

from wipgate.policy._readiness import Worktree

from .._system.git import OFFLINE, git

GIT_SECONDS_MAX = 10.0

_FILTERS = ["config", "--null", "--show-scope", "--name-only", "--get-regexp", r"^filter\."]
_STATUS = [
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=normal", "--ignore-submodules=none"),
]


def read_worktree(path: str) -> Worktree | None:
    deadline = time.monotonic() + GIT_SECONDS_MAX
    filters = git(path, _FILTERS, seconds=GIT_SECONDS_MAX)
    if filters.status not in (0, 1):
        return None
    settings = _without_own_filters(filters.out)
    status = git(path, _STATUS, seconds=deadline - time.monotonic(), settings=settings, variables=OFFLINE)
    head = re.search(rb"(?:^|\0)# branch\.oid ([0-9a-f]{40,64})\0", status.out)
    if status.status != 0 or head is None:
        return None
    return Worktree(head[1].decode(), all(entry.startswith(b"# ") for entry in status.out.split(b"\0") if entry))


def _without_own_filters(listing: bytes) -> dict[str, str]:
    """A status runs the clean filter on a touched file. The user's own, such as LFS, stay; the checkout's do not."""
    fields = os.fsdecode(listing).split("\0")
    return {
        key: "false" if key.endswith(".required") else ""
        for scope, key in zip(fields[::2], fields[1::2], strict=False)
        if scope in ("local", "worktree")
    }
