"""What `work` does beside its jobs, each in a process of its own, so that a forge that hangs stops no job."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, NamedTuple

from wipgate.policy._queue import TroubleCause
from wipgate.policy._sync import Found, check_bases

from .._errors import StoreError, WipgateError, accepted
from .._files.paths import File
from .._gate.gate import SYNC_SECONDS, Gate
from .._store.protocol import Store
from .record import Troubles

if TYPE_CHECKING:
    from .._forge.client import ApiForge

COUNT_SECONDS = 2.0


class Counts(NamedTuple):
    states: Mapping[str, int]


class SyncFailed(NamedTuple):
    problem: str


def syncing(
    forge_base: str, kind: str | None, token_file: File | None, seconds: float, bases: Sequence[str]
) -> Callable[[Store, Connection], None]:
    """A bad address or token is refused at once. A forge that is down is not."""
    from .._forge.kinds import open_forge

    opening = partial(open_forge, forge_base, token_file, kind)
    opening().close()
    trunks = accepted(check_bases(bases))
    return partial(_keep_syncing, forge_base, opening=opening, seconds=seconds, bases=trunks)


def _keep_syncing(
    base: str,
    store: Store,
    pipe: Connection,
    *,
    opening: Callable[[], "ApiForge"],
    seconds: float,
    bases: frozenset[str],
) -> None:
    """It sends each task that a sync has changed, and each problem once."""
    from .._gate.sync import sync

    told: set[str] = set()
    unread: dict[str, str] = {}
    forge = None
    while True:
        try:
            forge = _kept_or_new(forge, opening())
            found = sync(store, forge, bases=bases, dry_run=False, timeout=SYNC_SECONDS).tasks
        except WipgateError as error:
            found, problems = (), {str(error)}
            # A store that fails says nothing of the forge.
            unread = unread if isinstance(error, StoreError) else {base: str(error)}
        else:
            problems = {f"{each.task}: {each.problem}" for each in found if each.problem}
            unread = {
                each.repository: str(each.problem)
                for each in found
                if each.repository and each.found is Found.UNREADABLE
            }
        pipe.send(Troubles(TroubleCause.FORGE, unread))
        for message in (*(each for each in found if each.changed), *map(SyncFailed, sorted(problems - told)), None):
            pipe.send(message)
        told = problems
        if pipe.poll(seconds):
            return


def _kept_or_new(kept: "ApiForge | None", new: "ApiForge") -> "ApiForge":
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
