"""A mark that a command hands down, by which any process of the host can find what it started.

It goes two ways, since some programs clear their children's environment, and others close their descriptors.
"""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

VARIABLE = "WIPGATE_MARKS"

_changing = threading.Lock()


def marks_in(environment: Mapping[str, str]) -> list[str]:
    """One for each command that it is within, the outermost first."""
    return environment.get(VARIABLE, "").split()


@contextmanager
def marking(mark: str) -> Iterator[dict[str, str]]:
    """A child that is spawned in the block, with these variables, bears the mark."""
    descriptor = _memfd_create()(mark.encode(), 0)
    try:
        yield {VARIABLE: " ".join([*marks_in(os.environ), mark])}
    finally:
        if descriptor >= 0:
            os.close(descriptor)


@cache
def _memfd_create() -> Callable[[bytes, int], int]:
    """The C library's, since some builds of Python for Linux, such as conda's, leave it out. It fails with -1."""
    import ctypes

    return getattr(ctypes.CDLL(None), "memfd_create", lambda *_: -1)


@contextmanager
def marking_all(mark: str) -> Iterator[None]:
    """Every child that this process spawns in the block with its own environment bears the mark."""
    with _changing:
        os.environ[VARIABLE] = " ".join([*marks_in(os.environ), mark])
    try:
        yield
    finally:
        with _changing:
            if rest := [each for each in marks_in(os.environ) if each != mark]:
                os.environ[VARIABLE] = " ".join(rest)
            else:
                os.environ.pop(VARIABLE, None)


def marks_of(process: "psutil.Process") -> list[str]:
    """Those in its environment; none if that cannot be read."""
    import psutil

    try:
        return marks_in(process.environ())
    except (psutil.Error, OSError):
        return []


def bears(process: "psutil.Process", mark: str) -> bool:
    return mark in marks_of(process) or f"/memfd:{mark} (deleted)" in _open_files(process.pid)


def _open_files(pid: int) -> Iterator[str]:
    with suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                yield os.readlink(f"/proc/{pid}/fd/{descriptor}")
