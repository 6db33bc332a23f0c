"""No SQLite connection stays open across a fork.

A child inherits SQLite's note that the process holds a database's locks, but not the locks. So even a new connection
takes none, and the next process to close the database removes the log that the child goes on committing to.
"""

import os
import sqlite3
import threading
import time
from weakref import WeakSet

from ..._system.blocks import Block
from ..._system.locks import release_if_mine

WAIT_SECONDS_MAX = 5.0
LOOK_SECONDS = 0.001

_door = threading.RLock()
_uses: dict[object, tuple[int, str]] = {}
_connections: "WeakSet[ClosedAtFork]" = WeakSet()
_left_open: set[str] = set()
_inherited: set[str] = set()


class ClosedAtFork(sqlite3.Connection):
    store, closed = "", False

    def belong_to(self, store: str) -> None:
        self.store = store
        _connections.add(self)

    def __del__(self) -> None:
        """A store may be dropped without `close`, of which Python 3.13 would warn."""
        if self.store:
            self.close()


def is_inherited(store: str) -> bool:
    """Whether this process was forked while the store was in use, and so can never lock it."""
    return store in _inherited


def begin_use(user: object, store: str) -> None:
    """A fork in another thread waits for `end_use`, which must follow even if this is interrupted."""
    _door.acquire()
    _uses[user] = threading.get_ident(), store
    _door.release()


def end_use(user: object) -> None:
    _uses.pop(user, None)
    release_if_mine(_door)


class Using(Block[None]):
    def __init__(self, store: str) -> None:
        self._store = store

    def _begin(self) -> None:
        begin_use(self, self._store)

    def _release(self) -> None:
        end_use(self)


def _before() -> None:
    _door.acquire()
    deadline, forker = time.monotonic() + WAIT_SECONDS_MAX, threading.get_ident()
    while any(thread != forker for thread, _ in _uses.copy().values()) and time.monotonic() < deadline:
        time.sleep(LOOK_SECONDS)
    _left_open.update(store for _, store in _uses.copy().values())
    for connection in list(_connections):
        if connection.store not in _left_open and not is_inherited(connection.store):
            connection.closed = True
            connection.close()


def _in_parent() -> None:
    _left_open.clear()
    _door.release()


def _in_child() -> None:
    _inherited.update(_left_open)
    _uses.clear()
    _in_parent()


os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
