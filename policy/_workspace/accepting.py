"""Whether the files that a developer has passed with may be published, and on which parents."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum

from attrs import field, frozen

from .._secrets import masked

FILE_BYTES_MAX = 50 * 1024 * 1024
NEW_FILES_MAX = 5000
NAMED_FILES_MAX = 20


class Fault(StrEnum):
    DAMAGED = "workspace_damaged"
    UNREADABLE = "unreadable_files"
    NESTED = "nested_repository"
    LFS = "lfs_unsupported"
    MARKERS = "conflict_markers"
    DROPPED = "dropped_changes"
    TOO_BIG = "file_too_big"
    TOO_MANY = "too_many_files"
    SECRET = "holds_secret"
    NOTHING = "changed_nothing"


_FEEDBACK = {
    Fault.DAMAGED: "The workspace's repository is damaged. It will be set aside, and the next attempt gets a new one.",
    Fault.UNREADABLE: "git cannot add some files. Mend or remove them, or name them in .gitignore.",
    Fault.NESTED: "Work inside a submodule or another repository cannot be published. Undo it, or move it out of:",
    Fault.LFS: "Git LFS is not supported in a workspace. Take filter=lfs out of:",
    Fault.MARKERS: "Conflict markers are left. Resolve the conflicts in:",
    Fault.DROPPED: "The history was rewritten, and drops changes that the task's branch has. Bring them back in:",
    Fault.TOO_BIG: f"A new file may have {FILE_BYTES_MAX >> 20} MiB at most. Remove these, or name them in .gitignore:",
    Fault.TOO_MANY: f"There are over {NEW_FILES_MAX:,} new files. Remove what is generated, or name it in .gitignore:",
    Fault.SECRET: "The value of a secret variable must not be published. It is in:",
    Fault.NOTHING: "The attempt changed nothing.",
}


@frozen
class Accepted:
    head: str


@frozen
class Rejected:
    """`words` say more, or are git's own."""

    fault: Fault
    files: tuple[str, ...] = ()
    words: str = ""

    @property
    def feedback(self) -> str:
        return " ".join(filter(None, [_FEEDBACK[self.fault], named(self.files), self.words]))


@frozen(kw_only=True)
class Changes:
    """How a workspace's files differ from what the forge has.

    Attributes:
        markers: For each file, how many more lines look like a conflict's than on the forge.
        too_big: The files over `FILE_BYTES_MAX` that the forge does not have at that size.
        unreadable: What git said of files that it could not add.
    """

    changed: bool
    new: tuple[str, ...] = ()
    too_big: tuple[str, ...] = ()
    markers: Mapping[str, int] = field(factory=dict)
    dropped: tuple[str, ...] = ()
    nested: tuple[str, ...] = ()
    lfs: tuple[str, ...] = ()
    unreadable: str = ""


def rejection(changes: Changes) -> Rejected | None:
    if changes.unreadable:
        return Rejected(Fault.UNREADABLE, words=changes.unreadable)
    found = {
        Fault.NESTED: changes.nested,
        Fault.LFS: changes.lfs,
        Fault.MARKERS: tuple(name for name, more in changes.markers.items() if more > 0),
        Fault.DROPPED: changes.dropped,
        Fault.TOO_BIG: changes.too_big,
        Fault.TOO_MANY: changes.new if len(changes.new) > NEW_FILES_MAX else (),
    }
    for fault, files in found.items():
        if files:
            return Rejected(fault, files)
    return None if changes.changed else Rejected(Fault.NOTHING)


def exposure(places: Sequence[str], secrets: Collection[str], *, uncommitted: bool) -> Rejected:
    """`places` are files and commits. An agent that may only edit files could not mend its commits."""
    words = "- take it out of the files, or name them in .gitignore."
    if uncommitted:
        words += " The new commits are put aside, and their changes are in the files. Pass again once those are clean."
    return Rejected(Fault.SECRET, tuple(masked(place, secrets) for place in places), words)


def dropped(changed_by_merging: Iterable[str], conflicts: Collection[str]) -> tuple[str, ...]:
    """What merging the old head into a rewrite would bring back. Lines that conflict were written anew, not lost."""
    return tuple(name for name in changed_by_merging if name not in conflicts)


def parents_for(heads: Sequence[str], line: str, *, rewritten: bool, fit_history: bool) -> tuple[str, ...]:
    """`line` is always an ancestor, so no push needs force. Commits with a file too big are kept, and not published."""
    if not fit_history:
        return (line,)
    return (*heads, line) if rewritten else tuple(heads)


def named(files: Sequence[str]) -> str:
    """Quoted, since a file's name may hold a line end or bytes that are no text."""
    more = len(files) - NAMED_FILES_MAX
    return ", ".join(map(repr, files[:NAMED_FILES_MAX])) + (f" and {more:,} more" if more > 0 else "")
