"""A checkout's head and whether it is clean, by git processes that change and run nothing of it."""

import os
import re
import time
import warnings

from wipgate.policy._readiness import Worktree
from wipgate.policy._refusal import shown

from .._system.git import OFFLINE, git

GIT_SECONDS_MAX = 10.0
INDEX_BYTES_MAX = 256 * 1024 * 1024

_FILTERS = ["config", "--null", "--show-scope", "--name-only", "--get-regexp", r"^filter\."]
_STATUS = [
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=normal", "--ignore-submodules=dirty"),
]
# An entry for a file that differs from the index in nothing but its content.
_EDITED = re.compile(rb"1 \.M N\.\.\. (\d+) \1 \1 \w+ \w+ (?P<path>.+)", re.DOTALL)
_SUBMODULE = re.compile(rb"(?:^|\0)160000 \w+ \d\t([^\0]+)")


def read_worktree(path: str) -> Worktree | None:
    """Each submodule is read as a checkout of its own, since git would run the filters that only it defines."""
    deadline = time.monotonic() + GIT_SECONDS_MAX
    whole, folders = None, [path]
    for folder in folders:
        if (part := _without_submodules(folder, deadline)) is None:
            return None
        head = whole.head if whole else part.head
        if not (part.clean or part.in_doubt):
            return Worktree(head, False)
        whole = Worktree(head, False, in_doubt=True) if part.in_doubt else whole or part
        if (inner := _submodules(folder, deadline)) is None:
            return None
        folders += inner
    return whole


def _submodules(path: str, deadline: float) -> list[str] | None:
    """Those that are checked out."""
    seconds = deadline - time.monotonic()
    index = git(path, ["ls-files", "--stage", "-z"], seconds=seconds, variables=OFFLINE, out_bytes_max=INDEX_BYTES_MAX)
    if index.status != 0 or len(index.out) >= INDEX_BYTES_MAX:
        return None
    folders = (os.path.join(path, os.fsdecode(name)) for name in _SUBMODULE.findall(index.out))
    return [folder for folder in folders if os.path.lexists(os.path.join(folder, ".git"))]


def _without_submodules(path: str, deadline: float) -> Worktree | None:
    filters = git(path, _FILTERS, seconds=deadline - time.monotonic())
    if filters.status not in (0, 1):
        return None
    settings = _without_own_filters(filters.out)
    status = git(path, _STATUS, seconds=deadline - time.monotonic(), settings=settings, variables=OFFLINE)
    head = re.search(rb"(?:^|\0)# branch\.oid ([0-9a-f]{40,64})\0", status.out)
    if status.status != 0 or head is None:
        return None
    changes = [entry for entry in status.out.split(b"\0")[:-1] if not entry.startswith(b"# ")]
    if changes and settings and (name := _filter_behind(changes, path, settings, deadline)):
        warnings.warn(
            f"{path}: only its own filter {shown(name)}, which wipgate does not run, can tell whether it is clean. "
            "Run `git status` there: git then remembers the files that were only touched.",
            stacklevel=2,
        )
        return Worktree(head[1].decode(), False, in_doubt=True)
    return Worktree(head[1].decode(), not changes)


def _filter_behind(changes: list[bytes], path: str, settings: dict[str, str], deadline: float) -> str | None:
    """A filter that was switched off, if such filters could account for every change."""
    files = [os.fsdecode(edited["path"]) for edited in map(_EDITED.fullmatch, changes) if edited]
    if len(files) < len(changes):
        return None
    asked = ["check-attr", "-z", "filter", "--", *files]
    found = git(path, asked, seconds=deadline - time.monotonic(), variables=OFFLINE)
    off = {key.removeprefix("filter.").rpartition(".")[0] for key in settings}
    # If git cannot say which files they cover, they may cover all.
    used = set(os.fsdecode(found.out).split("\0")[2::3]) if found.status == 0 else off
    return min(used) if used <= off else None


def _without_own_filters(listing: bytes) -> dict[str, str]:
    """A status runs the clean filter on a touched file. The user's own, such as LFS, stay; the checkout's do not."""
    fields = os.fsdecode(listing).split("\0")
    return {
        key: "false" if key.endswith(".required") else ""
        for scope, key in zip(fields[::2], fields[1::2], strict=False)
        if scope in ("local", "worktree")
    }
