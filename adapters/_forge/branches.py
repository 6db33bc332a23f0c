"""One look at the branches of a repository on plain git, through the host's bare copy."""

import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from wipgate.policy._sync import BranchHead, Finding, Found, bases_of, match_branch, own_heads, why_not_followed
from wipgate.policy._tasks import Task

from .._errors import WipgateError
from .._workspace import BareCopy
from .._workspace.git import Git

# With more, every commit of the base is tried.
_PATHS_MAX = 200


class Branches:
    def __init__(self, bare: BareCopy, tasks: Collection[Task], trunks: Collection[str], seconds: float) -> None:
        heads = bare.heads()
        self._trunks = {*trunks, heads.default} if heads.default else set(trunks)
        names = {name for task in tasks for name in (_branch(task), *bases_of(task, self._trunks))}
        self.heads = bare.fetch(heads, *names)
        self._tips = self.heads.branches
        self._git, self._deadline = bare.git, time.monotonic() + seconds

    def finding(self, task: Task, now: datetime) -> Finding:
        bases = {name: self._tips[name] for name in bases_of(task, self._trunks) if name in self._tips}
        if problem := why_not_followed(task, bases):
            return Finding(Found.UNREADABLE, problem=problem)
        tips, tip = set(bases.values()), self._tips.get(_branch(task))
        try:
            earlier = [self._head(each, tips) for each in self._latest(own_heads(task)) if each != tip]
            return match_branch(task, self._head(tip, tips) if tip else None, earlier, now)
        except WipgateError as error:
            return Finding(Found.UNREADABLE, problem=str(error))

    def _latest(self, commits: set[str]) -> list[str]:
        """One that is not here may be the later."""
        if (absent := [each for each in sorted(commits) if not self._has(each)]) or len(commits) < 2:
            return absent or list(commits)
        return self._git("merge-base", "--independent", *sorted(commits)).split()

    def _has(self, commit: str) -> bool:
        return self._git.attempt(["cat-file", "-e", f"{commit}^{{commit}}"]).status == 0

    def _head(self, commit: str, bases: Collection[str]) -> BranchHead:
        """If only another host has seen it, no base contains it."""
        if not self._has(commit):
            return BranchHead(commit, None, landed=False)
        seconds, at = self._git("rev-list", "-1", "--timestamp", commit).split()[0], None
        with suppress(ValueError, OverflowError, OSError):
            at = datetime.fromtimestamp(int(seconds), UTC)
        forks = {base: self._git.fork(commit, base) for base in bases}
        if holders := [base for base, fork in forks.items() if fork == commit]:
            return BranchHead(commit, at, landed=True, contained=True, merges=self._merges(commit, holders))
        return BranchHead(commit, at, any(self._is_absorbed(commit, *each, seconds) for each in forks.items()))

    def _merges(self, head: str, bases: Collection[str]) -> tuple[str, ...]:
        listed = self._git("rev-list", "--merges", "--no-commit-header", "--format=%P%x00%s", *bases, f"^{head}", "--")
        merges = (line.partition("\0") for line in listed.split("\n"))
        return tuple(subject for parents, _, subject in merges if head in parents.split()[1:])

    def _is_absorbed(self, head: str, base: str, fork: str | None, seconds: str) -> bool:
        # A branch that changes nothing has nothing that could have landed.
        if fork is None or not (paths := self._git.changed(fork, head)):
            return False
        return any(_absorbs(self._git.folder, each, head) for each in self._candidates(head, base, seconds, paths))

    def _candidates(self, head: str, base: str, seconds: str, paths: Collection[str]) -> Iterator[str]:
        """The base's newest commit, and those that have changed one of the paths since the head was made."""
        only = [f":(literal){path}" for path in paths] if len(paths) <= _PATHS_MAX else []
        later = self._git("rev-list", "--first-parent", f"--max-age={seconds}", base, f"^{head}", "--", *only)
        for commit in (base, *later.split()):
            if time.monotonic() >= self._deadline:
                raise WipgateError("deadline", "Its branch could not be compared with its base in time.")
            yield commit


def _branch(task: Task) -> str:
    return (task.link and task.link.branch) or ""


@lru_cache(maxsize=50_000)
def _absorbs(folder: Path, commit: str, head: str) -> bool:
    """Whether merging the head into the commit changes nothing. `work` would ask again at every sync."""
    git = Git(folder, ())
    merged = git.merge(commit, head)
    return not merged.conflicts and merged.tree == git.tree(commit)
