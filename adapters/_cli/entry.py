import gc
import os
import sys
from typing import NoReturn


def run() -> NoReturn:
    """The console script. Collecting garbage among the imports, and at exit, would take a fifth of a short command."""
    gc.disable()
    _open_closed_streams()
    from . import options  # noqa: F401 (every command needs it)
    from .main import main

    gc.freeze()
    gc.enable()
    status = main()
    gc.freeze()
    sys.exit(status)


def _open_closed_streams() -> None:
    """On the null device. Else a lease or a connection would get the number, and a command would write into it."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # It gets the lowest free number, which is this stream's.
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, errors="backslashreplace"))
