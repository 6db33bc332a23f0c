import os
import re
import warnings
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Self

from .._errors import InputError
from .._files.paths import absolute
from .actor import check_actor
from .protocol import Store
from .sqlite.store import SqliteStore

STORE_VARIABLE = "WIPGATE_STORE"

Location = str | os.PathLike[str]
Clock = Callable[[], datetime]


def state_folder() -> Path:
    import platformdirs

    return platformdirs.user_state_path("wipgate", appauthor=False)


class StoreClient:
    """What `Gate` and `Pools` share: they are opened on a store, and let go of it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @classmethod
    def open(cls, location: Location | None = None, *, clock: Clock | None = None, actor: str | None = None) -> Self:
        """Open a store. Nothing is read or created yet.

        `Gate.configure` creates a store, and so does a first run in a pool.

        Args:
            location: A folder, or a `postgresql://` URL. By default `WIPGATE_STORE`, else the user's state folder.
            clock: Gives the time, with a zone, in place of the real clock. It is meant for tests.
            actor: Who the log names for your changes; else `WIPGATE_ACTOR`, else the job, executor or user.

        Raises:
            InputError: The location is neither a folder's name nor such a URL.
        """
        store = open_store(location, clock)
        store.actor.given = None if actor is None else check_actor(actor)
        return cls(store)

    def close(self) -> None:
        """Close the connections to the store, as leaving a `with` block does. This closes no task."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_store(location: Location | None, clock: Clock | None) -> Store:
    text = os.environ.get(STORE_VARIABLE) if location is None else os.fspath(location)
    if text is None:
        return SqliteStore(state_folder(), clock)
    if not text.strip() or "\0" in text:
        raise InputError(
            "invalid_store", f"The store's name is empty or invalid. Check what was given, and {STORE_VARIABLE}."
        )
    if text.lower().startswith(("postgresql://", "postgres://")):
        from .._extras import require_extra

        require_extra("postgres")
        from .postgres.store import PostgresStore

        return PostgresStore(text, clock)
    # It is not repeated, since it may hold a password.
    if re.search(r"://|(?i:^\s*postgres(ql)?:|(^|\s)(host|dbname|password)=)", text):
        raise InputError("invalid_store", "A store is a folder, or a URL that starts with postgresql://.")
    folder = Path(absolute(text))
    if re.match(r"(file:)?:memory:|file:.*[?&]mode=memory", text):
        words = f"{text} names the folder {folder}. Use a temporary folder or, if you mean this one, write ./{text}"
        warnings.warn(f"No store is kept in memory: {words}", stacklevel=3)
    return SqliteStore(folder, clock)
