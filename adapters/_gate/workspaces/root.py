"""Where a host keeps its bare copies and workspaces."""

import hashlib
import os
import tempfile
from pathlib import Path

from ..._errors import InputError
from ..._files.paths import File, absolute
from ..._store.protocol import Store


def root_of(store: Store, given: File | None = None) -> Path:
    import platformdirs

    if given is not None:
        return Path(absolute(given))
    return platformdirs.user_data_path("wipgate", appauthor=False) / "workspaces" / digest(store.location)


def require_root(store: Store, given: File | None) -> None:
    try:
        (root := root_of(store, given)).mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        words = f"{root} cannot hold workspaces: {error.strerror}. Name another workspace root."
        raise InputError("file_unwritable", words) from error


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
