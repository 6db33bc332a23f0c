"""What `work` does beside its jobs, each in a process of its own, so that a forge that hangs stops no job."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import NamedTuple

from wipgate.policy._tasks import check_bases

from .._errors import WipgateError, accepted
from .._files.paths import File
from .._gate.gate import Gate
from .._store.protocol import Store

COUNT_SECONDS = 2.0


class Counts(NamedTuple):
    states: Mapping[str, int]


class SyncFailed(NamedTuple):
    problem: str


def syncing(
    forge_base: str, token_file: File | None, seconds: float, bases: Sequence[str]
) -> Callable[[Store, Connection], None]:
    """A bad address or token is refused at once. A forge that is down is not."""
    from .._forge.http import Http
    from .._forge.token import read_token

    Http(forge_base, token=read_token(token_file)).close()
    accepted(check_bases(bases))
    return partial(_keep_syncing, bases=bases, forge_base=forge_base, token_file=token_file, seconds=seconds)


def _keep_syncing(
    store: Store, pipe: Connection, *, forge_base: str, token_file: File | None, seconds: float, bases: Sequence[str]
) -> None:
    """It sends each task that a sync has changed, and each problem once."""
    told: set[str] = set()
    while True:
        try:
            found = Gate(store).sync(forge_base, token_file=token_file, bases=bases).tasks
        except WipgateError as error:
            found, problems = (), {str(error)}
        else:
            problems = {f"{each.task}: {each.problem}" for each in found if each.problem}
        for message in (*(each for each in found if each.changed), *map(SyncFailed, sorted(problems - told)), None):
            pipe.send(message)
        told = problems
        if pipe.poll(seconds):
            return


def keep_counting(store: Store, pipe: Connection) -> None:
    last = None
    pipe.send(None)
    while not pipe.poll(COUNT_SECONDS):
        with suppress(WipgateError):
            if (states := Gate(store).status().tasks.states) != last:
                pipe.send(Counts(last := states))
