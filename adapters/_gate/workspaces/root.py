"""Where a host keeps its bare copies and workspaces."""

import hashlib
import os
import tempfile
from pathlib import Path

from wipgate.policy._tasks import Task

from ..._errors import InputError
from ..._files.paths import File, absolute
from ..._store.protocol import Store
from ..._system.host import host_name


def root_of(store: Store, given: File | None = None) -> Path:
    import platformdirs

    if given is not None:
        return Path(absolute(given))
    return platformdirs.user_data_path("wipgate", appauthor=False) / "workspaces" / digest(store.location)


def earlier_root(store: Store, task: Task) -> Path | None:
    """The default root of the store from which this one was copied, if the task's files are still there."""
    if (known := task.workspace) is None or known.path is None or known.host != host_name():
        return None
    own, path = root_of(store), Path(known.path)
    root = next((each for each in path.parents if each.parent == own.parent), own)
    return root if root != own and path.exists() else None


def require_root(store: Store, given: File | None) -> None:
    try:
        (root := root_of(store, given)).mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        words = f"{root} cannot hold workspaces: {error.strerror}. Name another workspace root."
        raise InputError("file_unwritable", words) from error


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
