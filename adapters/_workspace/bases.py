"""A request's head and its base, in the bare copy: how they stand to each other, and the commits that join them."""

from functools import lru_cache
from pathlib import Path

from wipgate.policy._config import MergeMethod
from wipgate.policy._landing import Comparison, Merge, UpdateBranch
from wipgate.policy._workspace import Away, Refused

from .._errors import WipgateError
from .bare import BareCopy
from .git import Git


def compare(bare: BareCopy, head: str, base_head: str) -> Comparison:
    return _compared(bare.path, head, base_head)


def updated(bare: BareCopy, update: UpdateBranch, base: str) -> str:
    """A new commit, which merges the base into the head."""
    merged = bare.merge(update.head, update.base_head)
    if merged.conflicts:
        raise WipgateError("git_failed", f"{base} cannot be merged into {update.head} without a conflict.")
    return bare.git.commit(merged.tree, [update.head, update.base_head], f"Merge {base}")


def merged(bare: BareCopy, merge: Merge, message: str) -> str:
    """A new commit for the base. It has the very files of the head, which contains the base."""
    parents = [merge.base_head] if merge.method is MergeMethod.SQUASH else [merge.base_head, merge.head]
    return bare.git.commit(bare.tree(merge.head), parents, message)


def advance(bare: BareCopy, branch: str, old: str, new: str) -> bool | Refused | Away:
    """Whether the branch went to `new`. It does not if someone has moved it from `old`."""
    if (failure := bare.push(new, branch, old)) is None:
        return True
    now = bare.heads().branches.get(branch)
    return failure if now == old else now == new


@lru_cache(maxsize=4096)
def _compared(folder: Path, head: str, base_head: str) -> Comparison:
    """Commits never change, and `work` asks again at every sync."""
    git = Git(folder, ())
    if (fork := git.fork(head, base_head)) is None:
        raise WipgateError("git_failed", "Its branch has no commit in common with its base.")
    conflicts = () if fork == base_head else git.merge(head, base_head).conflicts
    return Comparison(base_head=base_head, merge_base=fork, conflicts=conflicts, changed=git.changed(fork, head))
