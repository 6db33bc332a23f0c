"""Which kind of forge an address is, and a client for it."""

from .._files.paths import File
from .client import Forge
from .gitea import Gitea
from .http import Http
from .token import read_token


def open_forge(base: str, token_file: File | None) -> Forge:
    """A bad address or token is refused at once. Nothing is sent yet."""
    token = read_token(token_file)
    http = Http(base, token=token)
    return Gitea(http.base, http, token)
