"""Publishing an accepted head from the bare copy. It touches no workspace, so a job may be running in one."""

from returns.result import Failure

from wipgate.policy._workspace import Away, Conflict, Joining, Pushed, Refused, check_publishable, joining

from .bare import BareCopy
from .git import Git
from .remote import RemoteAway, RemoteRefused
from .state import State

_TRIES = 5


def joining_for(git: Git, seen: str | None, theirs: str | None) -> Joining:
    return joining(seen, theirs, theirs_has_seen=bool(seen and theirs and git.contains(theirs, seen)))


def merge_message(branch: str) -> str:
    return f"Merge what others have pushed to {branch}"


def publish(bare: BareCopy, state: State, head: str, receipt: str) -> Pushed | Conflict | Refused | Away:
    failure: Refused | Away | None = None
    tried = None
    try:
        for _ in range(_TRIES):
            heads = bare.fetch(bare.heads(), state.branch)
            if isinstance(allowed := check_publishable(heads, state.branch, state.base), Failure):
                return Refused(allowed.failure().message)
            theirs = heads.branches.get(state.branch)
            # If the branch has moved, the push lost a race, or arrived and its answer did not.
            if failure and theirs == tried:
                return failure
            ours = _on_top(bare.git, state, head, theirs)
            if isinstance(ours, Conflict):
                return ours
            if ours == theirs or not (failure := bare.push(ours, state.branch, tried := theirs, receipt=receipt)):
                return Pushed(ours)
    except RemoteAway as error:
        return Away(str(error))
    except RemoteRefused as error:
        return Refused(str(error))
    return Away(f"Others pushed to {state.branch} during each of {_TRIES} tries.")


def _on_top(git: Git, state: State, head: str, theirs: str | None) -> str | Conflict:
    """A commit that descends from `theirs`, and has the changes of `head`."""
    how = joining_for(git, state.seen, theirs)
    if theirs is None or how is Joining.NOTHING:
        return head
    if git.contains(theirs, head):
        return theirs
    if how is Joining.REPLAY:
        assert state.seen is not None
        merged, parents, message = git.replay(state.seen, head, theirs), [theirs], state.message
        if not merged.conflicts and merged.tree == git.tree(theirs):
            return theirs
    elif git.contains(head, theirs):
        return head
    else:
        merged, parents, message = git.merge(head, theirs), [head, theirs], merge_message(state.branch)
    return Conflict(merged.conflicts) if merged.conflicts else git.commit(merged.tree, parents, message)
