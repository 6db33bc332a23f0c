"""An ordinary repository for an agent, and wipgate's way to its files.

The agent may write anything into `.git`. So wipgate's git reads and writes the files through a git folder of its own,
beside them, which shares only the objects, the index and the list of excluded files.
The agent's git folder is asked only about refs.
"""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._system.folders import remove_tree
from .bare import BareCopy
from .git import Git, GitFailed

# What an unfinished merge, rebase or cherry-pick leaves in `.git`.
_UNFINISHED = (
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_AUTOSTASH",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
)
_LEFT_BEHIND = re.compile(r"\tcheckout: moving from ([0-9a-f]{40}|[0-9a-f]{64}) to ")
# Where git signs in as the user does, an agent's `git push` would publish unfinished work, and could be forced.
_NO_PUSH = "/dev/null/do-not-push--wipgate-publishes-your-work"


class Snapshot(NamedTuple):
    """All files that are not ignored. `unreadable` is what git said of those that it could not add."""

    tree: str
    unreadable: str


class Checkout:
    def __init__(self, bare: BareCopy, folder: Path) -> None:
        self.bare, self.folder, self.path = bare, folder, folder / "files"
        self.git = Git(folder / "git", bare.git.secrets, self.path)
        self._agents = Git(self.path / ".git", bare.git.secrets)
        self._index = self._agents.folder / "index"

    def create(self, branch: str, head: str) -> None:
        """A shared clone, by hand: the bare copy has no branch, and from such a one an older git clones no SHA-256."""
        own, agents = self.git.folder, self._agents.folder
        for folder in (own / "refs", own / "info", agents / "info", agents / "hooks"):
            folder.mkdir(parents=True)
        self._agents.init(like=head)
        self._share_objects()
        self._agents.run("fetch", "--quiet", str(self.bare.path), "refs/tags/*:refs/tags/*", guarded=True)
        (own / "HEAD").write_text(f"{head}\n")
        shutil.copy(agents / "config", own)
        with open(own / "config", "a") as config:
            config.write('[filter "lfs"]\n\tclean =\n\tsmudge =\n\tprocess =\n\trequired = false\n')
        for shared in ("objects", "info/exclude"):
            (own / shared).symlink_to(os.path.relpath(agents / shared, (own / shared).parent))
        self._agents("remote", "add", "--", "origin", self.bare.remote.address)
        with open(agents / "config", "a") as config:
            config.write(f'[remote "origin"]\n\tpushurl = {_NO_PUSH}\n')
        self.put_files(head)
        self._point(branch, head)

    def copy(self, source: "Checkout") -> None:
        """With ignored files, and all the objects that it had from its own bare copy, unless it is damaged."""
        shutil.copytree(source.folder, self.folder, symlinks=True, copy_function=_copy_file)
        with suppress(GitFailed):
            self._agents.run("repack", "--quiet", "-a", "-d", "--keep-unreachable", guarded=True)
            self._share_objects()

    def _share_objects(self) -> None:
        alternates = self._agents.folder / "objects" / "info" / "alternates"
        alternates.write_bytes(bytes(self.bare.path / "objects") + b"\n")

    def unlock(self) -> None:
        """No agent runs here now, so any lock is that of a killed git."""
        for folder in (self._agents.folder, self.git.folder):
            for pattern in ("*.lock", "refs/**/*.lock", "logs/**/*.lock"):
                for path in folder.glob(pattern):
                    remove_tree(path)

    def head(self) -> str:
        return self._agents("rev-parse", "--verify", "HEAD^{commit}")

    def merging(self) -> list[str]:
        """The other side of a merge that the agent has not committed."""
        return self._agents("rev-parse", "--quiet", "--verify", "MERGE_HEAD^{commit}", ok=(0, 1)).split()

    def branch_head(self, branch: str) -> list[str]:
        return self._agents("rev-parse", "--quiet", "--verify", f"refs/heads/{branch}^{{commit}}", ok=(0, 1)).split()

    def tips(self) -> list[str]:
        """Of every branch, tag, stash and further worktree that the agent may have made."""
        stashes = self._agents("rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")
        refs = self._agents("rev-list", "--no-walk", "--exclude=refs/remotes/*", "--all")
        return [*refs.split(), *stashes.split(), *self.autostashes(), *self._left_behind()]

    def _left_behind(self) -> list[str]:
        """The heads on no branch that the agent has switched away from. What it amends or resets, it gives up."""
        log = self._agents.folder / "logs" / "HEAD"
        found = _LEFT_BEHIND.findall(os.fsdecode(log.read_bytes())) if log.is_file() else []
        return self._agents("rev-list", "--no-walk", "--ignore-missing", *set(found), "--").split() if found else []

    def autostashes(self) -> list[str]:
        """The uncommitted changes that an unfinished rebase or merge has put by."""
        files = (path for name in ("rebase-*/autostash", "MERGE_AUTOSTASH") for path in self._agents.folder.glob(name))
        return [commit for path in files for commit in re.findall("[0-9a-f]{40,}", os.fsdecode(path.read_bytes()))]

    def has_worktrees(self) -> bool:
        return any(self._agents.folder.glob("worktrees/*"))

    def is_dirty(self, head: str) -> bool:
        (self.git.folder / "HEAD").write_text(f"{head}\n")
        options = ("--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty", "--no-renames")
        return bool(self.git("status", *options, index=self._index))

    def unlike(self, commit: str, pathspecs: Sequence[str]) -> set[str]:
        """The files that are new, changed or gone, even if they are ignored."""
        index = self.git.folder / "compared"
        self.git("read-tree", commit, index=index)
        listed = self.git("ls-files", "-z", "--others", "--modified", "--", *pathspecs, index=index)
        return set(filter(None, listed.split("\0")))

    def snapshot(self) -> Snapshot:
        """Leaves the agent's index as it is."""
        index = self.git.folder / "index"
        if self._index.exists():
            # With its time, by which git knows which files may have changed unseen.
            shutil.copy2(self._index, index)
        else:
            self.git("read-tree", self.head())
        # A file that is marked so would be passed over, and its changes lost.
        marked = [each[2:] for each in self.git.names("ls-files", "-v", "-z") if each[0] in "hsS"]
        if present := [name for name in marked if os.path.lexists(self.path / name)]:
            for unmark in ("--no-assume-unchanged", "--no-skip-worktree"):
                self.git("update-index", unmark, "--", *present)
        done = self.git.run("add", "--all", "--ignore-errors", "--no-warn-embedded-repo", ok=(0, 1), guarded=True)
        return Snapshot(self.git("write-tree"), self.git.words(done) if done.status else "")

    def commit(self, tree: str, heads: Sequence[str], message: str = "Keep unfinished work") -> str:
        """No new commit, if the one head has those files."""
        if len(heads) == 1 and tree == self.git.tree(heads[0]):
            return heads[0]
        return self.git.commit(tree, heads, message)

    def with_files_in_the_way(self, tree: str) -> str | None:
        """The last snapshot with the ignored files that putting `tree` would replace, if there are any."""
        snapshot = self.git("write-tree")
        new = self.git.changed(snapshot, tree, "--diff-filter=A")
        folders = {str(folder) for name in new for folder in Path(name).parents}
        names = [name for name in new if os.path.lexists(self.path / name)]
        names += [name for name in folders if (self.path / name).is_file()]
        if not names:
            return None
        self.git("--literal-pathspecs", "add", "--force", "--ignore-errors", "--", *names, ok=(0, 1, 128))
        return None if (found := self.git("write-tree")) == snapshot else found

    def put_files(self, tree: str) -> None:
        """Replaces the files of the last snapshot. Ignored files stay."""
        self.git.run("read-tree", "--reset", "-u", tree, guarded=True)
        self._hand_over_index()

    def put_head(self, branch: str, head: str) -> None:
        """The files stay, and how they differ from `head` is uncommitted."""
        self.git.run("read-tree", "--reset", head, index=self._index, guarded=True)
        self._point(branch, head)
        for name in _UNFINISHED:
            remove_tree(self._agents.folder / name)

    def begin_merge(self, theirs: str) -> None:
        """With the files that were last put, as `git merge --no-commit` leaves it."""
        self._hand_over_index()
        (self._agents.folder / "MERGE_HEAD").write_text(f"{theirs}\n")

    def show_forge(self, branches: Mapping[str, str]) -> None:
        """As a fetch would. It is a courtesy, which a ref that the agent has put in the way may prevent."""
        for name, commit in branches.items():
            self._agents("update-ref", "--no-deref", f"refs/remotes/origin/{name}", commit, ok=(0, 1, 128))

    def nested_work(self, tree: str) -> tuple[str, ...]:
        """The submodules, and other repositories among the files, that hold work of which no commit here tells."""
        entries = (entry.partition("\t") for entry in self.git.names("ls-tree", "-r", "-d", "-z", tree))
        links = [name for mode, _, name in entries if mode.startswith("160000")]
        if not links:
            return ()
        listing = ("config", "-z", f"--blob={tree}:.gitmodules", "--get-regexp", r"^submodule\..*\.path$")
        declared = {entry.partition("\n")[2] for entry in self.git.names(*listing, ok=(0, 1))}
        return tuple(name for name in links if self._holds_work(self.path / name, name in declared))

    def _holds_work(self, folder: Path, declared: bool) -> bool:
        if not declared or not (folder / ".git").exists():
            return folder.is_dir() and any(folder.iterdir())
        inner = Git(folder / ".git", self.git.secrets, folder)
        try:
            unpushed = inner("rev-list", "-1", "--all", "--not", "--remotes", "--tags")
            return bool(unpushed or inner("status", "--porcelain", "--untracked-files=normal"))
        except GitFailed:
            return True

    def _hand_over_index(self) -> None:
        shutil.copy2(self.git.folder / "index", self._agents.folder / "index.lock")
        (self._agents.folder / "index.lock").replace(self._index)

    def _point(self, branch: str, head: str) -> None:
        self._agents("update-ref", "--no-deref", f"refs/heads/{branch}", head)
        self._agents("symbolic-ref", "HEAD", f"refs/heads/{branch}")


def _copy_file(source: str, target: str) -> None:
    """A socket or a pipe holds no work."""
    if os.path.isfile(source):
        shutil.copy2(source, target)
