"""How what others have pushed meets a task's own work."""

from collections.abc import Collection, Sequence
from enum import Enum, auto

from attrs import frozen

from .accepting import named


class Joining(Enum):
    NOTHING = auto()
    MERGE = auto()
    # Only the changes since the head that was last seen go onto theirs, so what they took out stays out.
    REPLAY = auto()


@frozen
class Merged:
    """The tree has markers in the files that conflict."""

    tree: str
    conflicts: tuple[str, ...] = ()

    def then(self, later: "Merged") -> "Merged":
        """Markers that an earlier merge has left are still in the files."""
        return Merged(later.tree, tuple(dict.fromkeys([*self.conflicts, *later.conflicts])))


@frozen
class Kept:
    """Work that is not on the forge: the commands that get it back, and the folders that were set aside whole."""

    commands: tuple[str, ...] = ()
    set_aside: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.commands or self.set_aside)


@frozen(kw_only=True)
class Prepared:
    """A workspace that is ready for a developer.

    Attributes:
        merging: Whether a merge of the base is in its files, and not yet committed.
        unpublished: Whether it holds work of an earlier attempt that the forge lacks.
        set_aside: Where a damaged workspace went just now.
        kept: All that has been kept of the task so far.
    """

    path: str
    base: str
    head: str
    taken_in: bool = False
    forced: bool = False
    merging: bool = False
    conflicts: tuple[str, ...] = ()
    unpublished: bool = False
    set_aside: str | None = None
    kept: Kept = Kept()

    @property
    def notes(self) -> tuple[str, ...]:
        said = (
            (self.set_aside, f"The last workspace was damaged, and this is a new one. Its files: {self.set_aside}"),
            (self.unpublished, "The workspace holds unpublished work of an earlier attempt. Go on from there."),
            (self.taken_in and not self.forced, "Others have pushed to the branch. The workspace has their changes."),
            (self.forced, "Someone has rewritten the branch. Do not bring back what they took out."),
            (self.merging, "A merge of the base has begun. Do not abort it: wipgate commits it when you pass."),
            (self.conflicts, f"Resolve the conflicts with what others have pushed, in: {named(self.conflicts)}"),
        )
        return tuple(words for applies, words in said if applies)


def joining(seen: str | None, theirs: str | None, *, theirs_has_seen: bool) -> Joining:
    """`seen` is the branch's head that the work builds on, and `theirs` its head now. None is no such branch."""
    if theirs is None or theirs == seen:
        return Joining.NOTHING
    return Joining.MERGE if seen is None or theirs_has_seen else Joining.REPLAY


def after_rewrite(files: Merged, restored: Merged, dropped: Collection[str]) -> Merged:
    """An agent's rewrite stands for the line. What it has `dropped` comes back, since a merge would hide the loss."""
    return files.then(restored) if dropped else files


def joining_parents(how: Joining, heads: Sequence[str], theirs: str, *, theirs_has_heads: bool) -> tuple[str, ...]:
    """Of the commit that joins the work's `heads` to theirs. With none, the work goes on from `theirs` itself."""
    return () if how is Joining.REPLAY or theirs_has_heads else (*heads, theirs)


def joining_tree(committed: Merged, their_tree: str) -> str:
    """No markers are committed. Until the agent passes, its side of a conflict is among the uncommitted changes."""
    return their_tree if committed.conflicts else committed.tree


def is_superseded(published: str | None, known: Collection[str]) -> bool:
    """Whether the head that the task's record has as published came from another workspace."""
    return published is not None and published not in known
