import gc
import os
import sys
from typing import NoReturn


def run() -> NoReturn:
    """The console script. Collecting garbage as often as Python would, and at exit, takes a fifth of a command."""
    _put_off_first_collection()
    _open_closed_streams()
    from .main import main

    status = main()
    gc.freeze()
    sys.exit(status)


def _put_off_first_collection() -> None:
    """Only the first, or garbage would pile up in `serve` and `work`."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    gc.callbacks.append(lambda *_: gc.set_threshold(*usual))


def _open_closed_streams() -> None:
    """On the null device. Else a lease or a connection would get the number, and a command would write into it."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            # It gets the lowest free number, which is this stream's.
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, errors="backslashreplace"))
