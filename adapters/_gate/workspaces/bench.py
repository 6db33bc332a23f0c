"""This host's workspaces, as the tasks of one store have them."""

import json
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wipgate.policy._tasks import KeptWork, Place, Task, left_on, note_copied, note_kept
from wipgate.policy._time import instant
from wipgate.policy._workspace import Kept

from ..._forge.forge import Forge
from ..._forge.kinds import open_any_forge
from ..._store.protocol import Store, Transaction
from ..._store.retry import WHILE_AWAY, retrying
from ..._system.host import host_name
from ..._system.locks import locked
from ..._workspace import BareCopy, Workspace
from ..lookup import known_task
from ..writing import rewrite
from .options import Workspaces
from .root import digest, root_of

# Around its own job, a caller waits so long for another who is publishing the same task.
WAIT_SECONDS = 600


class Owner(NamedTuple):
    """One life of a task. `since` tells it from its namesakes in other stores."""

    task: str
    life: int
    since: int

    @classmethod
    def of(cls, task: Task) -> "Owner":
        return cls(task.name, len(task.earlier), instant(task.admissions[0].at))

    def is_of(self, task: Task) -> bool:
        return any(each.admissions and Owner.of(each).since == self.since for each in task.lives[self.life :][:1])


class Bench:
    """Each owner of files here has a tag. That is its lock, and finds its files once no index has the closed task."""

    def __init__(self, store: Store, forge: Forge, options: Workspaces) -> None:
        self.store, self.forge, self.bases, self._root = store, forge, options.bases, root_of(store, options.root)
        self._tags = self._root / "tags" / digest(forge.base)

    def bare(self, task: Task) -> BareCopy:
        return BareCopy(self._root, self.forge.remote(str(task.repository)))

    @staticmethod
    def workspace(bare: BareCopy, owner: Owner) -> tuple[Workspace, Place]:
        files = Workspace(bare, f"{owner.task} {digest(repr(tuple(owner)))[:4]}")
        return files, Place(host_name(), str(files.path))

    def bring(self, task: Task) -> Task:
        """Copies its work from another root of this host, where another store may go on. The caller holds its tag."""
        if (source := left_on(task, host_name())) is None:
            return task
        files, place = self.workspace(bare := self.bare(task), owner := Owner.of(task))
        if source == place.path:
            return task
        depth = len(files.path.relative_to(bare.home.parent).parts)
        old_bare = BareCopy(Path(*Path(source).parts[:-depth]), bare.remote)
        if not os.path.isdir(old_bare.path):
            return task
        # One root may have two names.
        is_same = os.path.realpath(source) == os.path.realpath(place.path)
        kept = [] if is_same else kept_here(files.copy_from(self.workspace(old_bare, owner)[0]))
        return self.change(task.name, lambda known, _: note_kept(note_copied(known, task, place), kept))

    def owners(self) -> Iterator[Owner]:
        for tag in self._tags.glob("*"):
            # It may be new, or just removed.
            with suppress(FileNotFoundError, ValueError, TypeError):
                yield Owner(*json.loads(tag.read_bytes()))

    @contextmanager
    def holding(self, owner: Owner, seconds: float) -> Iterator[Path]:
        """Gives its tag. Raises `StayedLocked` after so long."""
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._tags.mkdir(parents=True, exist_ok=True)
        with locked(tag := self._tags / digest(text := json.dumps(owner)), seconds):
            if not (tag.exists() and tag.stat().st_size):
                tag.write_text(text)
            yield tag

    def read(self, name: str) -> Task:
        def read() -> Task:
            with self.store.read() as transaction:
                return known_task(transaction, name)

        return retrying(read, WHILE_AWAY)

    def change(self, name: str, rule: Callable[[Task, Transaction], Task], *, quietly: bool = False) -> Task:
        return retrying(partial(rewrite, self.store, name, rule, quietly=quietly), WHILE_AWAY)[1]


@contextmanager
def at_bench(store: Store, options: Workspaces) -> Iterator[Bench]:
    """The token is read each time, since its file may be written anew."""
    with open_any_forge(options.forge_base, options.token_file, options.forge) as forge:
        yield Bench(store, forge, options)


def kept_here(kept: Kept) -> list[KeptWork]:
    copies = (shlex.join(["cp", "-R", folder, f"kept-{Path(folder).parent.name}"]) for folder in kept.set_aside)
    return [KeptWork(host_name(), command) for command in (*kept.commands, *copies)]
