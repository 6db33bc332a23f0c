"""Where a task's work goes that is neither on the forge nor in its workspace any more."""

import os
from collections.abc import Sequence
from contextlib import suppress

from wipgate.policy._workspace import Kept

from .._system.folders import remove_tree
from .bare import BareCopy
from .checkout import Checkout
from .remote import RemoteAway, RemoteRefused
from .state import State


class Keeper:
    """The caller holds the workspace's lock."""

    def __init__(self, bare: BareCopy, checkout: Checkout, name: str) -> None:
        self._bare, self._checkout, self._name = bare, checkout, name
        self._shelf = bare.home / "set-aside" / name

    def kept(self) -> Kept:
        return Kept(self._bare.kept(self._name), tuple(map(str, sorted(self._shelf.glob("*/files")))))

    def keep(self, commit: str) -> None:
        self._bare.take(self._checkout.git, commit)
        self._bare.keep(self._name, commit)

    def keep_line(self, line: str, on_forge: Sequence[str]) -> None:
        """The bare copy has it, even if the workspace is damaged."""
        if self._bare.has(line) and self._bare.git("rev-list", "-1", line, "--not", *on_forge):
            self._bare.keep(self._name, line)

    def keep_all(self, head: str, on_forge: Sequence[str]) -> bool:
        """Whether commits could hold all of the workspace's work."""
        checkout, git = self._checkout, self._checkout.git
        tree, unreadable = checkout.snapshot()
        work = checkout.commit(tree, [head, *checkout.merging()])
        tips = {work, *checkout.tips()}
        tags = self._bare.git("rev-list", "--no-walk", "--tags").split()
        if own := tips.intersection(git("rev-list", *tips.difference(tags), work, "--not", *on_forge).split()):
            for tip in git("merge-base", "--independent", *own).split():
                self.keep(tip)
        return not (unreadable or checkout.nested_work(tree) or checkout.has_worktrees())

    def on_forge(self, state: State) -> list[str]:
        """Commits whose work the forge has now. What was published may since have been squashed, or taken off."""
        bare, found = self._bare, [state.base_head]
        if state.seen is None:
            return found
        with suppress(RemoteAway, RemoteRefused):
            heads = bare.heads()
            names = [state.branch, state.base if state.base in heads.branches else heads.default or state.base]
            for tip in filter(None, map(bare.fetch(heads, *names).branches.get, names)):
                merged = bare.merge(tip, state.seen)
                found += [tip] if merged.conflicts or merged.tree != bare.tree(tip) else [tip, state.seen]
        return found

    def set_aside(self) -> str | None:
        """Gives where the workspace's files have gone."""
        if not self._checkout.path.exists():
            remove_tree(self._checkout.folder)
            return None
        self._shelf.mkdir(parents=True, exist_ok=True)
        return str(self._checkout.folder.rename(self._shelf / os.urandom(4).hex()) / "files")
