"""A host's one copy of a repository. Only its git talks to the forge, and it never drops an object."""

import hashlib
import os
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from wipgate.policy._workspace import Away, Heads, Merged, Refused, failure_of, is_locked_out, safe_name

from .._errors import WipgateError
from .._system.capture import Captured
from .._system.folders import remove_tree
from .._system.locks import StayedLocked, locked
from .git import SECONDS_MAX, Git, GitFailed, check_git
from .remote import LockedOut, Remote, RemoteAway, RemoteRefused

_LOOK_SECONDS = 120
_LITTER_SECONDS = 24 * 3600
_FETCH = ("fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune")

LOOSE_OBJECTS_MAX = 1000
# For loose objects, `gc --auto` packs only those that a ref leads to. A trial merge leaves others.
_PACK = ("maintenance", "run", "--auto", "--quiet", "--task=loose-objects", "--task=gc")
_PACKING = {"maintenance.loose-objects.auto": str(LOOSE_OBJECTS_MAX), "gc.auto": "6700", "gc.autoDetach": "false"}

# A workspace may need any object that was ever here. This also binds a `git gc` that a person runs.
_CONFIG = "[gc]\n\tauto = 0\n\tpruneExpire = never\n\tcruftPacks = true\n"
# If someone has just taken commits off the branch, an ordinary push would put them back. The forge itself refuses
# a push if the branch moves after it has told git where it is.
_PRE_PUSH = """#!/bin/sh
while read -r _ _ _ theirs; do
    [ "$theirs" = "$WIPGATE_EXPECTED_HEAD" ] || { echo "The branch has moved." >&2; exit 1; }
done
"""


def folder_name(readable: str, unique: str) -> str:
    return f"{safe_name(readable)}-{hashlib.sha256(os.fsencode(unique)).hexdigest()[:12]}"


def _tip(branch: str) -> str:
    """Named by a digest, since `a` and `a/b`, or `a` and `A`, may follow each other on the forge."""
    return f"refs/tips/{folder_name(branch, branch)}"


@contextmanager
def holding(lock: Path) -> Iterator[None]:
    """Also names the folder in any fault of the disk."""
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with locked(lock, SECONDS_MAX):
            yield
    except StayedLocked:
        raise WipgateError("workspace_busy", f"Another process has held {lock} for an hour. End it.") from None
    except OSError as error:
        place = error.filename or lock.parent
        raise WipgateError("file_unwritable", f"{place}: cannot be written: {error.strerror}.") from error


class BareCopy:
    def __init__(self, root: Path, remote: Remote) -> None:
        address = remote.address.removesuffix(".git")
        self.remote = remote
        self.home = Path(os.path.abspath(root), folder_name("-".join(address.split("/")[-2:]), address))
        self.path = self.home / "bare.git"
        self.git = Git(self.path, remote.hidden)

    def heads(self) -> Heads:
        """What the forge has now."""
        try:
            self.home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.home.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise WipgateError("file_unwritable", f"{self.home}: cannot be made: {error.strerror}.") from error
        done = self._ask(["ls-remote", "--symref", "--", self.remote.url, "HEAD", "refs/heads/*"], _LOOK_SECONDS)
        if done.status != 0:
            raise self._error(done)
        default, branches = None, {}
        for value, _, ref in (line.partition("\t") for line in os.fsdecode(done.out).split("\n")):
            if value.startswith("ref: "):
                default = value.removeprefix("ref: refs/heads/") if ref == "HEAD" else default
            elif ref.startswith("refs/heads/"):
                branches[ref.removeprefix("refs/heads/")] = value
        return Heads(default if default in branches else None, branches)

    def fetch(self, heads: Heads, *names: str) -> Heads:
        """Get those of the branches that exist. Gives the heads that were fetched, which may be newer."""
        while True:
            wanted = {_tip(name): heads.branches[name] for name in names if name in heads.branches}
            if not wanted or (done := self._fetch(wanted, heads.default)) is None:
                return heads
            before, heads = heads, self.heads()
            if all(before.branches.get(name) == heads.branches.get(name) for name in names):
                raise self._error(done)

    def push(self, head: str, branch: str, expected: str | None, *, receipt: str = "") -> Refused | Away | None:
        """An ordinary push, if the branch is still at `expected`.

        It is left to finish if this process is killed, so git itself notes its arrival, as the ref `receipt`.
        """
        options = ["--porcelain", "--no-follow-tags", "--recurse-submodules=no"]
        done = self._ask(
            ["push", *options, "--", "wipgate-forge", f"{head}:refs/heads/{branch}"],
            settings={
                "core.hooksPath": str(self.path / "hooks"),
                "remote.wipgate-forge.url": self.remote.url,
                **({"remote.wipgate-forge.fetch": f"+refs/heads/{branch}:{receipt}"} if receipt else {}),
            },
            variables={"WIPGATE_EXPECTED_HEAD": expected or "0" * len(head)},
        )
        verdicts = [line.rpartition(b"\t")[2] for line in done.out.splitlines() if line.startswith(b"!")]
        if done.status != 0:
            return failure_of(self.git.words(done, b" ".join(verdicts)))
        # So what was sent from here is not fetched back. That is not worth waiting for another's fetch.
        with suppress(StayedLocked), locked(self.home / "bare.lock", 0):
            self.git.attempt(["update-ref", _tip(branch), head])
        return None

    def has(self, commit: str) -> bool:
        return self.path.exists() and self.git.attempt(["cat-file", "-e", commit]).status == 0

    def contains(self, head: str, commit: str) -> bool:
        return self.git.contains(head, commit)

    def merge(self, ours: str, theirs: str) -> Merged:
        return self.git.merge(ours, theirs)

    def tree(self, commit: str) -> str:
        return self.git.tree(commit)

    def take(self, source: Git, *commits: str) -> None:
        """Copy commits from a workspace. No ref is written, so it waits for no lock, and so for no forge."""
        self.git.run(*_FETCH, "--no-tags", "--", str(source.folder), *commits)

    def keep(self, owner: str, commit: str) -> None:
        """The caller holds the owner's lock."""
        ref = f"refs/kept/{owner}/{commit[:12]}"
        (self.path / f"{ref}.lock").unlink(missing_ok=True)
        self.git("update-ref", ref, commit)

    def drop(self, ref: str) -> None:
        """The caller holds its owner's lock. Only a packed ref needs git, which would lock them all."""
        try:
            (self.path / ref).unlink()
        except FileNotFoundError:
            self.git("update-ref", "-d", ref)

    def kept(self, owner: str) -> tuple[str, ...]:
        """For each kept commit, the newest first, the command that makes it a branch in the user's own clone."""
        if not self.path.exists():
            return ()
        refs = self.git("for-each-ref", "--sort=-committerdate", "--format=%(refname)", f"refs/kept/{owner}").split()
        return tuple(shlex.join(["git", "fetch", str(self.path), f"{ref}:kept-{ref[-12:]}"]) for ref in refs)

    def refs(self, folder: str) -> dict[str, str]:
        if not self.path.exists():
            return {}
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname)", folder).split()
        return dict(zip(listed[::2], listed[1::2], strict=True))

    def _fetch(self, wanted: Mapping[str, str], default: str | None) -> Captured | None:
        """Gives the fetch that failed."""
        if wanted.items() <= (known := self.refs("refs/tips")).items():
            return None
        with holding(self.home / "bare.lock"):
            if not self.path.exists():
                self._create(like=min(wanted.values()))
            self._sweep()
            refspecs = [f"+{commit}:{ref}" for ref, commit in wanted.items()]
            done = self._ask([*_FETCH, "--", self.remote.url, *refspecs], guarded=True)
            # Else each task leaves a ref for ever. One that is still in use comes back, and its objects have stayed.
            if done.status == 0 and any(known.get(ref, commit) != commit for ref, commit in wanted.items()):
                with suppress(GitFailed):
                    for ref in known.keys() - wanted.keys() - {default and _tip(default)}:
                        self.drop(ref)
            # A failure to pack costs only speed.
            self.git.attempt(_PACK, settings=_PACKING, guarded=True)
        return None if done.status == 0 else done

    def _create(self, *, like: str) -> None:
        """It gets its name only when it is whole."""
        check_git()
        draft = self.home / "bare.draft"
        remove_tree(draft)
        Git(draft, self.git.secrets).init("--bare", like=like)
        with open(draft / "config", "a") as config:
            config.write(_CONFIG)
        (draft / "hooks").mkdir()
        (draft / "hooks" / "pre-push").write_text(_PRE_PUSH)
        (draft / "hooks" / "pre-push").chmod(0o700)
        draft.rename(self.path)

    def _sweep(self) -> None:
        """What a killed git has left. A young draft of a pack may be that of `take`."""
        for folder in (".", "refs/tips", "refs/tags/**", "objects", "objects/info/**"):
            for path in self.path.glob(f"{folder}/*.lock"):
                path.unlink(missing_ok=True)
        for path in self.path.glob("objects/pack/tmp_*"):
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - _LITTER_SECONDS:
                    path.unlink()

    def _ask(
        self,
        arguments: Sequence[str],
        seconds: float = SECONDS_MAX,
        *,
        settings: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
        guarded: bool = False,
    ) -> Captured:
        return self.git.attempt(
            arguments,
            settings=self.remote.all_settings() | dict(settings or {}),
            variables=self.remote.all_variables() | dict(variables or {}),
            seconds=seconds,
            guarded=guarded,
        )

    def _error(self, done: Captured) -> WipgateError:
        failure = failure_of(self.git.words(done))
        if isinstance(failure, Refused):
            kind = LockedOut if is_locked_out(failure.words, was_reached=self.path.exists()) else RemoteRefused
            return kind("remote_refused", f"{self.remote.address} refused git: {failure.words}")
        return RemoteAway("remote_away", f"git cannot fetch from {self.remote.address}: {failure.words}")
