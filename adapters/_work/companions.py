"""What `work` does beside its jobs, each in a process of its own, so that a forge that hangs stops no job."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from multiprocessing.connection import Connection, Pipe
from typing import TYPE_CHECKING, NamedTuple

from wipgate.policy._queue import Selection, TroubleCause
from wipgate.policy._sync import Found, check_bases

from .._errors import StoreError, WipgateError, accepted
from .._gate.gate import SYNC_SECONDS, Gate
from .._gate.workspaces import Workspaces
from .._store.protocol import Store
from .record import Troubles

if TYPE_CHECKING:
    from .._forge.forge import Forge

COUNT_SECONDS = 2.0


class Counts(NamedTuple):
    states: Mapping[str, int]


class SyncFailed(NamedTuple):
    problem: str


def syncing(options: Workspaces, selection: Selection, seconds: float) -> Callable[[Store, Connection], None]:
    """A bad address or token is refused at once, and so is any "no" to what workspaces need. An outage is not."""
    from .._forge.kinds import open_any_forge

    opening = partial(open_any_forge, options.forge_base, options.token_file, options.forge)
    bases = accepted(check_bases(options.bases))
    with opening() as forge:
        if selection.workspace:
            _try_apart(forge, selection)
    return partial(_keep_syncing, options, selection, opening=opening, seconds=seconds, bases=bases)


def _try_apart(forge: "Forge", selection: Selection) -> None:
    """A call that has timed out leaves its thread behind, and the process of the loop must have none."""
    from .._forge.trial import try_out

    def try_it() -> None:
        with suppress(KeyboardInterrupt):
            try:
                try_out(forge, selection.repositories)
            except WipgateError as error:
                theirs.send(error)

    ours, theirs = Pipe()
    with ours, theirs:
        (child := get_context("fork").Process(target=try_it, daemon=True)).start()
        child.join()
        if ours.poll():
            raise ours.recv()


def _keep_syncing(
    options: Workspaces,
    selection: Selection,
    store: Store,
    pipe: Connection,
    *,
    opening: Callable[[], "Forge"],
    seconds: float,
    bases: frozenset[str],
) -> None:
    """It sends each task that a sync has changed, what it has published since, and each problem once."""
    from .._gate.sync import sync

    told: set[str] = set()
    unread: dict[str, str] = {}
    forge = None
    while True:
        try:
            forge = _kept_or_new(forge, opening())
            found = sync(store, forge, bases=bases, root=options.root, dry_run=False, timeout=SYNC_SECONDS).tasks
        except WipgateError as error:
            found, problems = (), {str(error)}
            # A store that fails says nothing of the forge.
            unread = unread if isinstance(error, StoreError) else {options.forge_base: str(error)}
        else:
            problems = {f"{each.task}: {each.problem}" for each in found if each.problem}
            unread = {
                each.repository: str(each.problem)
                for each in found
                if each.repository and each.found is Found.UNREADABLE
            }
        pipe.send(Troubles(TroubleCause.FORGE, unread))
        for followed in found:
            if followed.changed:
                pipe.send(followed)
        if selection.workspace:
            problems |= _catch_up(store, options, selection, pipe)
        for message in (*map(SyncFailed, sorted(problems - told)), None):
            pipe.send(message)
        told = problems
        if pipe.poll(seconds):
            return


def _catch_up(store: Store, options: Workspaces, selection: Selection, pipe: Connection) -> set[str]:
    """After the sync, so that the workspace of a task which that has closed goes at once. Gives the problems."""
    from .._gate.publishing import publish_all

    problems = set()
    try:
        for each in publish_all(store, options, selection):
            if each.problem and not each.refused:
                problems.add(f"{each.task.name}: {each.problem}")
            else:
                pipe.send(each)
    except WipgateError as error:
        problems.add(str(error))
    return problems


def _kept_or_new(kept: "Forge | None", new: "Forge") -> "Forge":
    """The kept one knows the ETags and the rate limit. Both belong to its token, whose file may be written anew."""
    if kept is None:
        return new
    chosen, other = (kept, new) if kept.token == new.token else (new, kept)
    other.close()
    return chosen


def keep_counting(store: Store, pipe: Connection) -> None:
    last = None
    pipe.send(None)
    while not pipe.poll(COUNT_SECONDS):
        with suppress(WipgateError):
            if (states := Gate(store).status().tasks.states) != last:
                pipe.send(Counts(last := states))
