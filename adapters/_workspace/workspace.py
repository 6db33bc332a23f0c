"""The life of one task's workspace. Each step holds its lock, and may be repeated after a kill at any point."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from attrs import evolve

from wipgate.policy._secrets import unmistakable
from wipgate.policy._workspace import (
    Accepted,
    Away,
    Changes,
    Conflict,
    Fault,
    Joining,
    Kept,
    Merged,
    Prepared,
    Pushed,
    Refused,
    Rejected,
    after_rewrite,
    base_for,
    check_publishable,
    exposure,
    is_superseded,
    joining_parents,
    joining_tree,
    parents_for,
    rejection,
)

from .._errors import InputError, WipgateError, accepted
from .._system.folders import remove_tree
from .._system.locks import locked
from . import changes
from .bare import BareCopy, folder_name, holding
from .checkout import Checkout
from .git import GitFailed
from .keeping import Keeper
from .leaks import leaks
from .pushing import joining_for, merge_message, publish
from .state import Move, State, read_state, write_state

_MESSAGE_CHARACTERS_MAX = 10_000


class Workspace:
    """`key` is any text that no other task of the repository has."""

    def __init__(self, bare: BareCopy, key: str) -> None:
        self._bare, self._name = bare, folder_name(key, key)
        self._checkout = Checkout(bare, bare.home / "tasks" / self._name)
        self._git, self.path = self._checkout.git, self._checkout.path
        self._keeper = Keeper(bare, self._checkout, self._name)
        self._state_file = bare.home / "tasks" / f"{self._name}.json"
        self._scratch = bare.home / "scratch" / self._name
        self._lock_file = bare.home / "locks" / self._name
        self._receipts = f"refs/pushed/{self._name}"

    def prepare(
        self,
        branch: str,
        base: str | None,
        published: str | None = None,
        *,
        superseded: bool = False,
        merge_base: bool = False,
    ) -> Prepared:
        """Before a developer. `published` is the record's head, and `superseded` that another host has gone on."""
        with self._lock():
            heads = self._bare.heads()
            heads = self._bare.fetch(heads, base := accepted(base_for(heads, base)), branch)
            accepted(base_for(heads, base).bind(lambda name: check_publishable(heads, branch, name)))
            base_head, theirs = heads.branches[base], heads.branches.get(branch)
            fresh = State(branch=branch, base=base, base_head=base_head, line=theirs or base_head, seen=theirs)
            state = self._state()
            if state and (superseded or is_superseded(published, state.published)):
                self._remove(state)
                state = None
            if state is None:
                state = evolve(fresh, published=(published,) if published else ())
                set_aside = self._create(state)
                prepared = Prepared(path=str(self.path), base=base, head=state.line, set_aside=set_aside)
            else:
                # What was seen of another branch says nothing of this one.
                seen = state.seen if state.branch == branch else None
                prepared = self._resume(evolve(state, branch=branch, base=base, base_head=base_head, seen=seen), fresh)
            prepared = self._with_base(prepared) if merge_base else prepared
            self._checkout.show_forge({base: base_head} | ({branch: theirs} if theirs else {}))
            return evolve(prepared, kept=self._keeper.kept())

    def accept(self, message: str, *, may_be_done: bool = False) -> Accepted | Rejected:
        """After a developer has passed. It needs no forge. The files that are rejected stay as they are.

        If the work `may_be_done`, it is enough that the branch has some already.
        """
        message = message.replace("\0", "").strip()[:_MESSAGE_CHARACTERS_MAX] or "Work"
        with self._lock():
            if (state := read_state(self._state_file)) is None:
                return Rejected(Fault.DAMAGED)
            try:
                return self._accept(evolve(state, message=message), may_be_done)
            except GitFailed as error:
                return Rejected(Fault.DAMAGED, words=str(error))

    def push(self, head: str) -> Pushed | Conflict | Refused | Away:
        with self._lock():
            if (state := self._state()) is None:
                return Refused(f"The workspace {self.path} is gone, and with it the record of what to publish.")
            if state.seen == head and state.published:
                return Pushed(state.published[-1])
            outcome = publish(self._bare, state, head, f"{self._receipts}/{head}")
            if isinstance(outcome, Pushed):
                self._note_pushed(state, head, outcome.head)
            return outcome

    @contextmanager
    def copy_at(self, head: str, branch: str | None = None) -> Iterator[Path]:
        """A repository of its own for one job, which is deleted afterwards. Another host needs the `branch`."""
        self._obtain(head, branch)
        copy = Checkout(self._bare, self._scratch / os.urandom(6).hex())
        in_use = locked(f"{copy.folder}.lock", 0)
        try:
            with self._lock():
                self._sweep()
                self._scratch.mkdir(parents=True, exist_ok=True)
                in_use.take()
                state = read_state(self._state_file)
                copy.create(branch or (state.branch if state else "review"), head)
                copy.show_forge({state.base: state.base_head} if state else {})
            yield copy.path
        finally:
            remove_tree(copy.folder)
            in_use.release()

    def diff(self, head: str, base: str | None) -> str:
        """What `head` changes, as a pull request would show it. Where the task has a workspace, it needs no forge."""
        git, base_head = self._bare.git, self._base_head(base)
        done = git.run("diff-tree", "-p", "-M", git.fork(head, base_head) or base_head, head)
        return done.out.decode(errors="replace")

    def unlike_base(self, files: Path, base: str | None, pathspecs: Sequence[str]) -> list[str]:
        """Of the workspace or a copy: those that are neither as the base has them, nor as it had for this work."""
        checkout, base_head = Checkout(self._bare, files.parent), self._base_head(base)
        forks = (checkout.git.fork(each, base_head) for each in (checkout.head(), *checkout.merging()))
        commits = {base_head, *filter(None, forks)}
        return sorted(set.intersection(*(checkout.unlike(each, pathspecs) for each in commits)))

    def remove(self) -> Kept:
        """When the task is closed. If the forge is away, what was published is kept too."""
        with self._lock():
            self._remove(self._state())
            self._lock_file.unlink(missing_ok=True)
            return self._keeper.kept()

    def copy_from(self, old: "Workspace") -> Kept:
        """Takes on its work, and leaves it as it is. Gives what was kept there."""
        first, second = sorted((self, old), key=lambda each: each.path)
        with first._lock(), second._lock():
            if (state := old._state()) and old.path.exists():
                heads = self._bare.heads()
                self._bare.fetch(heads, state.base, heads.default or state.base)
                commits = filter(None, {state.line, state.base_head, state.seen, *state.published})
                self._bare.take(old._bare.git, *filter(old._bare.has, commits))
                self._remove(self._state())
                (draft := Checkout(self._bare, self._scratch / "draft")).copy(old._checkout)
                self._install(draft, state)
            return old._keeper.kept()

    def _lock(self) -> AbstractContextManager[None]:
        return holding(self._lock_file)

    def _state(self) -> State | None:
        """With a push that arrived after a kill. Else what others have since taken out would go out again."""
        state = read_state(self._state_file)
        for receipt, pushed in self._bare.refs(self._receipts).items():
            if state:
                state = self._note_pushed(state, receipt.rpartition("/")[2], pushed)
            else:
                self._bare.drop(receipt)
        return state

    def _note_pushed(self, state: State, head: str, pushed: str) -> State:
        if not self._bare.contains(pushed, head):
            self._bare.keep(self._name, head)
        state = write_state(self._state_file, evolve(state, seen=head, published=(*state.published, pushed)))
        self._bare.drop(f"{self._receipts}/{head}")
        return state

    def _base_head(self, base: str | None) -> str:
        if state := read_state(self._state_file):
            return state.base_head
        heads = self._bare.heads()
        return self._bare.fetch(heads, name := accepted(base_for(heads, base))).branches[name]

    def _obtain(self, head: str, branch: str | None) -> None:
        if not self._bare.has(head):
            heads = self._bare.heads()
            self._bare.fetch(heads, *([branch] if branch else (n for n, at in heads.branches.items() if at == head)))
        if not self._bare.has(head):
            raise WipgateError("unknown_commit", f"Neither this host nor the task's branch has the commit {head}.")

    def _create(self, state: State) -> str | None:
        """Gives where the folder that was in the way has gone."""
        if found := changes.lfs_attributes(self._bare.git, state.line):
            raise InputError(
                "lfs_unsupported",
                f"{self._bare.remote.address} uses Git LFS, as its {found[0]} says, and a workspace cannot. "
                "Give the task a checkout of your own.",
            )
        self._sweep()
        draft = Checkout(self._bare, self._scratch / "draft")
        draft.create(state.branch, state.line)
        return self._install(draft, state)

    def _install(self, draft: Checkout, state: State) -> str | None:
        set_aside = self._keeper.set_aside()
        self._state_file.parent.mkdir(exist_ok=True)
        write_state(self._state_file, state)
        draft.folder.rename(self._checkout.folder)
        return set_aside

    def _resume(self, state: State, fresh: State) -> Prepared:
        try:
            state, head, dirty = self._look(state)
            set_aside = None
        except GitFailed:
            if self._bare.has(state.line):
                state = evolve(state, move=None, conflicts=())
            else:
                state = evolve(fresh, published=state.published)
            set_aside, head, dirty = self._create(state), state.line, False
        unpublished = dirty or not self._git.contains(state.seen or state.base_head, head)
        how = joining_for(self._git, state.seen, fresh.seen)
        if how is not Joining.NOTHING:
            state, head = self._take_in(state, head, fresh.line, how)
        elif state.seen is None and not unpublished and head != state.base_head and self._is_clean(head):
            state, head = self._go(evolve(state, line=state.base_head), Move(state.base_head, state.base_head))
        else:
            write_state(self._state_file, state)
        return Prepared(
            path=str(self.path),
            base=state.base,
            head=head,
            taken_in=how is not Joining.NOTHING and fresh.seen not in state.published,
            forced=how is Joining.REPLAY,
            conflicts=state.conflicts,
            unpublished=unpublished,
            set_aside=set_aside,
        )

    def _with_base(self, prepared: Prepared) -> Prepared:
        """One merge at a time: markers are never merged into markers."""
        state, head, tree = read_state(self._state_file), prepared.head, self._checkout.snapshot().tree
        assert state is not None
        if self._checkout.merging():
            return evolve(prepared, merging=True)
        if self._git.contains(head, state.base_head) or (state.conflicts and tree != self._git.tree(head)):
            return prepared
        merged = self._git.merge(self._checkout.commit(tree, [head]), state.base_head)
        self._go(evolve(state, conflicts=merged.conflicts), Move(head, merged.tree, state.base_head))
        return evolve(prepared, merging=True, conflicts=merged.conflicts)

    def _is_clean(self, head: str) -> bool:
        """It costs more than `git status`, which a marked file escapes."""
        return self._checkout.snapshot().tree == self._git.tree(head)

    def _look(self, state: State) -> tuple[State, str, bool]:
        """Its head, and whether files differ from that. Raises `GitFailed` if it is damaged."""
        if not (self.path / ".git").is_dir():
            raise GitFailed("git_failed", f"{self.path} is no repository.")
        self._checkout.unlock()
        head = self._checkout.head()
        if state.move:
            # Someone may have written here since the kill.
            self._keeper.keep(self._checkout.commit(self._checkout.snapshot().tree, [head]))
            state, head = self._go(state, state.move)
        elif head != state.line:
            self._bare.take(self._git, head)
        return state, head, self._checkout.is_dirty(head)

    def _take_in(self, state: State, head: str, theirs: str, how: Joining) -> tuple[State, str]:
        git, files = self._git, Merged(self._checkout.snapshot().tree, state.conflicts)
        heads = [head, *self._checkout.merging()]
        work = self._checkout.commit(files.tree, heads)
        if not git.contains(work, state.line):
            files = after_rewrite(files, git.merge(work, state.line), changes.dropped_files(git, work, state.line))
            work = self._checkout.commit(files.tree, heads := [*heads, state.line])
        if how is Joining.REPLAY:
            assert state.seen is not None
            self._keeper.keep(work)
            files = files.then(git.replay(state.seen, work, theirs))
        else:
            files = files.then(git.merge(work, theirs))
        new_head, has_heads = theirs, all(git.contains(theirs, each) for each in heads)
        if parents := joining_parents(how, heads, theirs, theirs_has_heads=has_heads):
            tree = joining_tree(git.merge(head, theirs), git.tree(theirs))
            new_head = git.commit(tree, parents, merge_message(state.branch))
        return self._go(evolve(state, line=theirs, seen=theirs, conflicts=files.conflicts), Move(new_head, files.tree))

    def _go(self, state: State, move: Move) -> tuple[State, str]:
        """From the last snapshot."""
        if tree := self._checkout.with_files_in_the_way(move.files):
            self._keeper.keep(self._checkout.commit(tree, [self._checkout.head()]))
        write_state(self._state_file, evolve(state, move=move))
        self._checkout.put_files(move.files)
        self._put_head(state.branch, move.head)
        if move.merging:
            self._checkout.begin_merge(move.merging)
        return write_state(self._state_file, evolve(state, move=None)), move.head

    def _put_head(self, branch: str, head: str) -> None:
        for old in (*self._checkout.branch_head(branch), *self._checkout.autostashes()):
            if not self._git.contains(head, old):
                self._keeper.keep(old)
        self._checkout.put_head(branch, head)

    def _accept(self, state: State, may_be_done: bool) -> Accepted | Rejected:
        git = self._git
        state, head, _ = self._look(state)
        tree, unreadable = self._checkout.snapshot()
        heads = [head, *self._checkout.merging()]
        work = self._checkout.commit(tree, heads, state.message)
        fork = git.fork(work, state.base_head)
        known = list(dict.fromkeys(filter(None, [state.seen, fork]))) or [state.line]
        rewritten = not git.contains(work, state.line)
        is_done = may_be_done and known[0] != known[-1]
        found = Changes(
            # Merging the base is a change even if no file shows it.
            changed=is_done or tree != git.tree(known[0]) or not git.contains(known[0], known[-1]),
            new=changes.new_files(git, tree, known),
            too_big=changes.big_files(git, tree, known),
            markers=changes.more_markers(git, tree, known),
            dropped=changes.dropped_files(git, work, state.line) if rewritten else (),
            nested=self._checkout.nested_work(tree),
            lfs=changes.lfs_attributes(git, tree),
            unreadable=unreadable,
        )
        if rejected := rejection(found):
            return rejected
        fit = changes.has_fit_history(git, heads, tree, known)
        if not fit:
            self._keeper.keep(work)
        if (parents := parents_for(heads, state.line, rewritten=rewritten, fit_history=fit)) != tuple(heads):
            work = git.commit(tree, parents, state.message)
        if rejected := self._hold_back_secrets(state, work, heads, [*known, state.base_head, state.line]):
            return rejected
        self._bare.take(git, work)
        self._go(evolve(state, line=work, conflicts=()), Move(work, tree))
        return Accepted(work)

    def _hold_back_secrets(self, state: State, work: str, heads: list[str], known: list[str]) -> Rejected | None:
        """Commits that have one are kept and undone, so that mending the files is enough."""
        git, secrets = self._git, self._bare.remote.all_secrets()
        sought, known = unmistakable(secrets), list(dict.fromkeys(known))
        if not (places := leaks(git, [work], known, sought)):
            return None
        if uncommitted := bool(leaks(git, heads, known, sought)):
            self._keeper.keep(work)
            # What was merged of the base stays merged.
            fork = git.fork(work, state.base_head)
            heads = [state.line, *([fork] if fork and not git.contains(state.line, fork) else [])]
        self._go(state, Move(heads[0], git.tree(work), *heads[1:2]))
        return exposure(places, secrets, uncommitted=uncommitted)

    def _remove(self, state: State | None) -> None:
        whole = False
        if state:
            with suppress(GitFailed):
                self._keeper.keep_line(state.line, on_forge := self._keeper.on_forge(state))
                whole = self._keeper.keep_all(self._look(state)[1], on_forge)
        self._sweep()
        if whole:
            # A kill leaves all of it or none, and never a half that looks like the agent's work.
            self._scratch.mkdir(parents=True, exist_ok=True)
            self._checkout.folder.rename(self._scratch / "removed")
        else:
            self._keeper.set_aside()
        self._state_file.unlink(missing_ok=True)
        self._sweep()

    def _sweep(self) -> None:
        """Drafts, and the copies of jobs that are over."""
        for folder in {path.with_suffix("") for path in self._scratch.glob("*")}:
            in_use = locked(f"{folder}.lock", 0)
            try:
                if in_use.try_take():
                    remove_tree(folder)
                    os.unlink(f"{folder}.lock")
            finally:
                in_use.release()
        with suppress(OSError):
            self._scratch.rmdir()
