"""Any host that git reaches, or a folder, as a forge. Git signs in as the user does."""

import os
import re
from contextlib import suppress
from datetime import datetime

from wipgate.policy._sync import RequestText

from .._errors import InputError
from .._workspace import Remote
from .client import checked_repository
from .forge import Forge, found_at

# As git tells an address from a path.
_ADDRESS = re.compile(r"[^/]*:")
_SECRET_INSIDE = re.compile(r"https?://[^/]*@|[^/]*://[^/@]*:[^/]*@", re.IGNORECASE)


class PlainGit(Forge):
    def __init__(self, base: str) -> None:
        base = base.strip()
        if _SECRET_INSIDE.match(base):
            raise InputError("invalid_url", "The forge's URL must hold no login. Give that to git's credential helper.")
        if not base or base.startswith("-") or not base.isprintable():
            raise InputError("invalid_url", "The forge must be a folder, or an address such as git@host:team.")
        self._is_folder = not _ADDRESS.match(base)
        self.base = os.path.abspath(os.path.expanduser(base)) if self._is_folder else base

    def close(self) -> None:
        """It holds nothing open."""

    def remote(self, repository: str) -> Remote:
        """Git itself tries a name with `.git` too."""
        name = checked_repository(repository)
        remote = Remote(self.base + name if self.base.endswith((":", "/")) else f"{self.base}/{name}")
        return found_at(remote, self._folder_of(name)) if self._is_folder else remote

    def open_request(
        self, repository: str, branch: str, base: str, text: RequestText, *, since: datetime, deadline: float
    ) -> None:
        """The branch stands for it."""

    def try_access(self, deadline: float) -> None:
        if self._is_folder and not os.path.isdir(self.base):
            raise InputError("forge_refused", f"There is no folder {self.base}. Check the forge's address.")

    def try_repository(self, repository: str, deadline: float) -> None:
        """Only git can say more."""

    def _folder_of(self, repository: str) -> str:
        """A repository's name is kept in lower case, and its folder's need not be."""
        path = self.base
        for part in repository.split("/"):
            with suppress(OSError):
                names = sorted(os.listdir(path), reverse=True)
                alike = (name for ending in ("", ".git") for name in names if name.lower() == part.lower() + ending)
                part = part if {part, f"{part}.git"} & set(names) else next(alike, part)
            path = os.path.join(path, part)
        return path
