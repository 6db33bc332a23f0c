"""Where a server's token comes from. It is never an argument, and no message shows it."""

import os
import re
from pathlib import Path

from .._errors import InputError
from .._files.paths import File
from .._files.text import MIB, read_text
from .._system.child import HUB_TOKEN_VARIABLE, TOKEN_VARIABLE

_FIT_FOR_A_HEADER = re.compile(r"[!-~]{1,8192}")


def read_token(token_file: File | None) -> str | None:
    if token_file is not None:
        name = os.fspath(token_file)
        return checked_token(read_text(Path(os.path.expanduser(name)), MIB).strip(), f"The token in {name}")
    return from_variables(TOKEN_VARIABLE)


def read_hub_token() -> str | None:
    return from_variables(HUB_TOKEN_VARIABLE)


def from_variables(*names: str) -> str | None:
    """The token in the first that holds one."""
    for name in names:
        if token := os.environ.get(name, "").lstrip("\ufeff").strip():
            return checked_token(token, f"The token in {name}")
    return None


def checked_token(token: str, what: str) -> str:
    if not _FIT_FOR_A_HEADER.fullmatch(token):
        raise InputError("invalid_token", f"{what} must be one word of at most 8,192 printable ASCII characters.")
    return token
