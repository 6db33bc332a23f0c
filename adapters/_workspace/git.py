"""Questions to one git folder, and new commits in it. No hook runs, and no command here reaches a network."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL

from wipgate.policy._workspace import Merged

from .._errors import InputError, WipgateError
from .._system.capture import Captured
from .._system.git import git

# For `merge-tree --write-tree`, which merges with no files.
LEAST_VERSION = (2, 38)
SECONDS_MAX = 3600
_OUT_BYTES_MAX = 256 * 1024 * 1024
_WORDS_MAX = 2000

_USERS_OWN = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH")
_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "wipgate"), ("EMAIL", "wipgate@localhost"))
}
_SETTINGS = {
    "core.fsync": "committed",
    "core.fsyncMethod": "batch",
    "core.splitIndex": "false",
    "core.safecrlf": "false",
    "protocol.version": "2",
    "submodule.recurse": "false",
    "user.useConfigOnly": "true",
}


class GitFailed(WipgateError):
    pass


def check_git() -> None:
    done = git("/", ["version"], seconds=60)
    found = re.search(rb"(\d+)\.(\d+)", done.out)
    if not found or (int(found[1]), int(found[2])) < LEAST_VERSION:
        least, said = ".".join(map(str, LEAST_VERSION)), done.last_words
        raise InputError("git_too_old", f"Workspaces need git {least} or later on the PATH. Install it. Found: {said}")


class Git:
    """`secrets` are blanked in its environment, and masked in its words."""

    def __init__(self, folder: Path, secrets: Collection[str], files: Path | None = None) -> None:
        self.folder, self.secrets, self._files = folder, secrets, files

    def __call__(self, *arguments: str, ok: Collection[int] = (0,), index: Path | None = None) -> str:
        return os.fsdecode(self.run(*arguments, ok=ok, index=index).out).removesuffix("\n")

    def run(
        self,
        *arguments: str,
        ok: Collection[int] = (0,),
        index: Path | None = None,
        guarded: bool = False,
        stdin: int = DEVNULL,
    ) -> Captured:
        variables = {"GIT_INDEX_FILE": str(index)} if index else {}
        done = self.attempt(arguments, variables=variables, guarded=guarded, stdin=stdin)
        if done.status not in ok:
            # Only a git that ran to its end says anything of the repository.
            kind = GitFailed if (done.status or 0) > 0 else WipgateError
            raise kind("git_failed", f"git {arguments[0]} failed in {self.folder}: {self.words(done)}")
        return done

    def attempt(
        self,
        arguments: Sequence[str],
        *,
        settings: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
        seconds: float = SECONDS_MAX,
        guarded: bool = False,
        stdin: int = DEVNULL,
    ) -> Captured:
        own = {name: os.environ[name] for name in (*_USERS_OWN, *_IDENTITY) if name in os.environ}
        own |= {name: "" for name, value in os.environ.items() if any(each in value for each in self.secrets)}
        own |= {"GIT_DIR": str(self.folder), "GIT_ALLOW_PROTOCOL": "file" if arguments[0] == "fetch" else ""}
        if self._files:
            own["GIT_WORK_TREE"] = str(self._files)
        return git(
            self._files or self.folder.parent,
            arguments,
            seconds=seconds,
            settings=_SETTINGS | dict(settings or {}),
            variables=own | dict(variables or {}),
            guarded=guarded,
            stdin=stdin,
            out_bytes_max=_OUT_BYTES_MAX,
        )

    def init(self, *options: str, like: str) -> None:
        """Its objects are named by the hash that names the commit `like`."""
        self("init", "--quiet", "--template=", f"--object-format={'sha256' if len(like) == 64 else 'sha1'}", *options)

    def words(self, done: Captured, more: bytes = b"") -> str:
        lines = (done.err + b"\n" + more).decode(errors="replace").splitlines()
        words = " ".join(" ".join(line for line in lines if not line.startswith("hint:")).split())
        for secret in self.secrets:
            words = words.replace(secret, "***")
        return words[-_WORDS_MAX:] or "git gave no answer in time."

    def names(self, *arguments: str, ok: Collection[int] = (0,)) -> tuple[str, ...]:
        """The output of a command that is given -z."""
        return tuple(filter(None, self(*arguments, ok=ok).split("\0")))

    def tree(self, commit: str) -> str:
        return self("rev-parse", "--verify", f"{commit}^{{tree}}")

    def contains(self, head: str, commit: str) -> bool:
        return head == commit or self.run("merge-base", "--is-ancestor", commit, head, ok=(0, 1)).status == 0

    def fork(self, one: str, other: str) -> str | None:
        return self("merge-base", one, other, ok=(0, 1)) or None

    def changed(self, old: str, new: str, *options: str) -> tuple[str, ...]:
        return self.names("diff-tree", "-r", "-z", "--name-only", *options, old, new)

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """As the user, if git knows who that is."""
        arguments = ["commit-tree", tree, *(f"-p{each}" for each in dict.fromkeys(parents)), "-m", message]
        done = self.attempt(arguments)
        if done.status != 0:
            done = self.attempt(arguments, variables=_IDENTITY)
        if done.status != 0:
            raise WipgateError("git_failed", f"git cannot commit in {self.folder}: {self.words(done)}")
        return done.out.decode().strip()

    def merge(self, ours: str, theirs: str) -> Merged:
        options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
        done = self.run("merge-tree", *options, ours, theirs, ok=(0, 1))
        if not done.out:
            raise GitFailed("git_failed", f"git cannot merge in {self.folder}: {self.words(done)}")
        tree, *conflicts = filter(None, os.fsdecode(done.out).split("\0"))
        # A conflict between renamed folders may name no file.
        return Merged(tree, tuple(conflicts or ["."] * (done.status == 1)))

    def replay(self, since: str, ours: str, theirs: str) -> Merged:
        """The changes from `since` to `ours`, on `theirs`. Before 2.40, only a common parent names a merge's base."""
        return self.merge(*(self.commit(f"{side}^{{tree}}", [since], "Replay") for side in (ours, theirs)))
