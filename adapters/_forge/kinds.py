"""What an address says of a forge: its kind, where its API is and whose tokens are meant for it."""

import os
from typing import NamedTuple

from wipgate.policy._config import FORGES

from .._errors import InputError
from .._files.paths import File
from .._system.child import GH_CLOUD_VARIABLES, GH_SERVER_VARIABLES
from .client import ApiForge
from .forge import Forge
from .gitea import Gitea
from .github import GitHub
from .http import base_url
from .plain import PlainGit
from .token import from_variables, read_token


class Address(NamedTuple):
    """`gh_variables` may hold a token for it."""

    kind: str
    web: str
    api: str
    gh_variables: tuple[str, ...] = ()


def address(base: str, kind: str | None) -> Address:
    if kind is not None and kind not in FORGES:
        raise InputError("invalid_option", f"The kind of forge must be {' or '.join(FORGES)}.")
    url = base_url(base, "The forge")
    host = str(url.host).rstrip(".")
    is_dotcom = host in ("github.com", "www.github.com", "api.github.com")
    if kind == "gitea" or (kind is None and not is_dotcom):
        return Address("gitea", url.url, url.url)
    if is_dotcom or host.endswith(".ghe.com"):
        web = "github.com" if is_dotcom else host.removeprefix("api.")
        if url.scheme != "https" or url.port or url.path or host == f"api.{web}":
            raise _not_the_web_address(f"https://{web}")
        return Address("github", f"https://{web}", f"https://api.{web}", GH_CLOUD_VARIABLES)
    if url.url.endswith("/api/v3"):
        raise _not_the_web_address(url.url.removesuffix("/api/v3"))
    return Address("github", url.url, f"{url.url}/api/v3", GH_SERVER_VARIABLES)


def open_forge(base: str, token_file: File | None, kind: str | None = None) -> ApiForge:
    """A bad address or token is refused at once. Nothing is sent yet."""
    found, own = address(base, kind), read_token(token_file)
    if found.kind == "gitea":
        return Gitea(found.web, own)
    return GitHub(found.web, found.api, own or from_variables(*found.gh_variables), borrowed=own is None)


def open_any_forge(base: str, token_file: File | None, kind: str | None = None) -> Forge:
    """For those who need no API."""
    if kind == "git":
        if token_file is not None:
            raise InputError("invalid_option", "Plain git takes no token file. It signs in as your own git does.")
        return PlainGit(base)
    if kind is not None and kind not in FORGES:
        raise InputError("invalid_option", f"The kind of forge must be {', '.join(FORGES)} or git.")
    if kind is None and "://" not in base and (base.startswith(("/", ".", "~", "git@")) or os.path.isdir(base)):
        raise InputError("invalid_url", "A forge's URL looks like https://host. For plain git, choose the forge git.")
    return open_forge(base, token_file, kind)


def _not_the_web_address(right: str) -> InputError:
    return InputError("invalid_url", f"The forge's URL must be its web address alone: {right}")
