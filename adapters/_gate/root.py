"""Where a host keeps its bare copies and workspaces."""

import hashlib
import os
from pathlib import Path

from .._files.paths import File, absolute
from .._store.protocol import Store


def root_of(store: Store, given: File | None = None) -> Path:
    import platformdirs

    if given is not None:
        return Path(absolute(given))
    return platformdirs.user_data_path("wipgate", appauthor=False) / "workspaces" / digest(store.location)


def digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
